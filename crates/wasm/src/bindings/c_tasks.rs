//! The part of the C header that starts tasks.

use super::c::name_of;
use super::{each, put, quoted};
use crate::{Interface, abi, types};
use wasmparser::ValType;

/// A statement for each value, given its index and its place in the task's slots.
fn statements(values: &[ValType], statement: impl Fn(usize, ValType, String) -> String) -> String {
    let offsets: Vec<_> = types::slots(values).map(|(_, offset)| offset / types::SLOT).collect();
    each(values, |index, ty| {
        let member = match ty {
            ValType::Ref(_) => "ref".into(),
            _ => ty.to_string(),
        };
        let slot = match types::is_scalar(ty) {
            true => format!("mcu_wasm_slots(task)[{}].{member}", offsets[index]),
            false => format!("*(mcu_wasm_v128 *)&mcu_wasm_slots(task)[{}]", offsets[index]),
        };
        format!("    {};\n", statement(index, ty, slot))
    })
}

pub(super) fn declarations(interface: &Interface) -> String {
    let Some(least) = interface.least_task_stack_size else { return String::new() };
    let (name, upper) = (&interface.name, interface.name.to_uppercase());
    let (resume, start) = (interface.resume_symbol(), interface.start_symbol());
    let (init, trap) = (interface.init_symbol(), interface.trap_symbol());
    let begin = |thunk: &str, slots: usize| {
        format!(
            "    if (!mcu_wasm_prepare(task, (uintptr_t){resume}, &instance->control, (uintptr_t){thunk}, {slots}))
        return MCU_WASM_STACK_OVERFLOW;\n"
        )
    };
    let mut text = format!(
        r#"
/* The size of a task's stack with which every call succeeds that does not recurse. */
#define {upper}_LEAST_TASK_STACK_SIZE {least}

/* These and each export's thunk are for the functions below. */
mcu_wasm_resumer {resume};
mcu_wasm_thunk {start};

/* Only from within an import that a task has called: leaves the import, as longjmp would, and
   suspends the task. Resuming calls the import again, with the same arguments. */
__attribute__((noreturn)) static inline void {name}_suspend({name}_t *instance) {{
    {trap}(instance, MCU_WASM_SUSPENDED);
}}

/* As `{init}`, but the start function runs in `task`, and may be suspended. */
static inline mcu_wasm_trap {init}_task({name}_t *instance, mcu_wasm_task *task, size_t size, size_t stack_size) {{
    if ({init}(instance, size, 0) == MCU_WASM_TOO_SMALL) return MCU_WASM_TOO_SMALL;
{}    mcu_wasm_slots(task)[0].ref = size;
    mcu_wasm_slots(task)[1].ref = stack_size;
    return mcu_wasm_resume(task);
}}
"#,
        begin(&start, 2)
    );
    for (export, ty) in interface.exported_functions() {
        let (identifier, thunk) = (&export.identifier, interface.thunk_symbol(export));
        let indirect = |ty| if types::is_scalar(ty) { ("", "") } else { ("const ", "*") };
        let params = each(ty.params(), |index, ty| {
            format!(", {}{} {}p{index}", indirect(ty).0, name_of(ty), indirect(ty).1)
        });
        put!(
            text,
            "\n/* Calls the export {} in `task`, until it ends or is suspended. */",
            quoted(&export.name)
        );
        put!(text, "mcu_wasm_thunk {thunk};");
        put!(
            text,
            "static inline mcu_wasm_trap {name}_start_{identifier}({name}_t *instance, mcu_wasm_task *task{params}) {{"
        );
        text += &begin(&thunk, abi::slot_count(types::text(ty).as_bytes()));
        text += &statements(ty.params(), |index, ty, slot| {
            format!("{slot} = {}p{index}", indirect(ty).1)
        });
        put!(text, "    return mcu_wasm_resume(task);\n}}");
        if !ty.results().is_empty() {
            let results =
                each(ty.results(), |index, ty| format!(", {} *result{index}", name_of(ty)));
            put!(text, "\n/* Gives its results, once it has ended without a trap. */");
            put!(
                text,
                "static inline void {name}_finish_{identifier}(const mcu_wasm_task *task{results}) {{"
            );
            text += &statements(ty.results(), |index, _, slot| format!("*result{index} = {slot}"));
            put!(text, "}}");
        }
    }
    text
}
