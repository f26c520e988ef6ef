//! The part of the Rust bindings that is `async`.

use super::rust::{default_body, name_of, safe_signature, tuple};
use super::{each, put, quoted};
use crate::{ExternType, Interface, abi, types};
use wasmparser::ValType;

/// An expression for the place of a value, where `at` is the address of the slots.
fn slot(values: &[ValType], at: &str) -> impl Fn(usize, ValType) -> String {
    let offsets: Vec<_> = types::slots(values).map(|(_, offset)| offset).collect();
    move |index, ty| format!("*(({at} + {}) as *mut {})", offsets[index], name_of(ty))
}

pub(super) fn items(interface: &Interface) -> String {
    let Some(least) = interface.least_task_stack_size else { return String::new() };
    let [mut imports, mut refusals, mut arms, mut methods, mut externs] =
        [const { String::new() }; 5];
    for (import, ty) in interface.imported_functions() {
        let (identifier, signature) = (&import.identifier, safe_signature(ty));
        let head = format!(
            "async fn import_{identifier}(&mut self, instance: &mut Instance<'_>{signature}"
        );
        put!(
            imports,
            "\n    /// The import {}.\n    {head}{}",
            import.quoted(),
            default_body(import)
        );
        put!(refusals, "    {head} {{\n        Err(Trap::Host)\n    }}");
    }
    for (index, import) in interface.imports.iter().enumerate() {
        let ExternType::Function(ty) = &import.ty else { continue };
        let (param, result) = (slot(ty.params(), "slots"), slot(ty.results(), "slots"));
        let arguments =
            each(ty.params(), |index, ty| format!(", unsafe {{ {} }}", param(index, ty)));
        let pattern = tuple(ty.results(), |index, _| format!("v{index}"));
        let stores = each(ty.results(), |index, ty| format!("{} = v{index}; ", result(index, ty)));
        put!(arms, "        {index} => {{");
        put!(
            arms,
            "            let {pattern} = host.import_{}(instance{arguments}).await?;",
            import.identifier
        );
        put!(arms, "            unsafe {{ {stores}}}\n        }}");
    }
    for (export, ty) in interface.exported_functions() {
        let (thunk, count) =
            (interface.thunk_symbol(export), abi::slot_count(types::text(ty).as_bytes()));
        put!(externs, "    fn {thunk}();");
        let at = "slots.as_mut_ptr() as usize";
        let (param, result) = (slot(ty.params(), at), slot(ty.results(), at));
        let stores = each(ty.params(), |index, ty| {
            format!("        unsafe {{ {} = p{index} }};\n", param(index, ty))
        });
        let results =
            tuple(ty.results(), |index, ty| format!("unsafe {{ {} }}", result(index, ty)));
        let (quoted, identifier, signature) =
            (quoted(&export.name), &export.identifier, safe_signature(ty));
        methods += &format!(
            "
    /// Calls the export {quoted} on the instance's stack. Dropping the future cancels the call.
    pub async fn async_{identifier}(&mut self, host: &mut impl AsyncHost{signature} {{
        let mut slots = [0u64; {count}];
{stores}        self.run(host, {thunk}, &mut slots).await?;
        Ok({results})
    }}
"
        );
    }
    format!(
        include_str!("tasks.rs.in"),
        least = least,
        context_offset = interface.context_offset,
        init = interface.init_symbol(),
        start = interface.start_symbol(),
        resume = interface.resume_symbol(),
        task = cranelift_mcu_wasm_loader::RUST_TASK,
        imports = imports,
        refusals = refusals,
        arms = arms,
        methods = methods,
        externs = externs,
    )
}
