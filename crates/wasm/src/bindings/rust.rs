//! The Rust bindings.

use super::{each, put, quoted};
use crate::abi::Control;
use crate::layout::{control, region};
use crate::{ExternType, Import, Interface, Place, Trap, types};
use std::mem::offset_of;
use wasmparser::{FuncType, ValType};

pub(super) fn name_of(ty: ValType) -> &'static str {
    match ty {
        ValType::I32 => "i32",
        ValType::I64 => "i64",
        ValType::F32 => "f32",
        ValType::F64 => "f64",
        ValType::V128 => "[u64; 2]",
        ValType::Ref(_) => "u32",
    }
}

/// One thing by itself, and any other number as a tuple.
pub(super) fn tuple(types: &[ValType], item: impl Fn(usize, ValType) -> String) -> String {
    match *types {
        [only] => item(0, only),
        _ => {
            format!("({})", each(types, |index, ty| item(index, ty) + ", ").trim_end_matches(", "))
        }
    }
}

/// `, p0: i32) -> Result<i32, Trap>`.
pub(super) fn safe_signature(ty: &FuncType) -> String {
    let params = each(ty.params(), |index, ty| format!(", p{index}: {}", name_of(ty)));
    format!("{params}) -> Result<{}, Trap>", tuple(ty.results(), |_, ty| name_of(ty).into()))
}

/// What ends the declaration of an import in a trait.
pub(super) fn default_body(import: &Import) -> &'static str {
    if import.is_optional { " {\n        Ok(-1)\n    }" } else { ";" }
}

fn c_parameters(ty: &FuncType, results: &[ValType]) -> String {
    let params =
        each(ty.params(), |index, ty| format!(", p{index}: {}{}", if_vector(ty, "&"), name_of(ty)));
    let results = each(results, |index, ty| format!(", r{index}: *mut {}", name_of(ty)));
    format!("instance: *mut u8{params}{results}")
}

fn if_vector(ty: ValType, text: &'static str) -> &'static str {
    if types::is_scalar(ty) { "" } else { text }
}

pub(super) fn module(interface: &Interface) -> String {
    let Interface { name, context_offset, instance_size, least_stack_size, .. } = interface;
    let from_start = |offset: i32| context_offset.wrapping_add_signed(offset);
    let trap = interface.trap_symbol();
    let [mut variants, mut arms, mut host, mut shims, mut externs, mut methods] =
        [const { String::new() }; 6];
    let [mut reentrant, mut forwards, mut refusals] = [const { String::new() }; 3];
    for &kind in Trap::ALL {
        put!(variants, "    /// \"{kind}\"\n    {kind:?} = {},", kind as u8);
        put!(arms, "        {} => Err(Trap::{kind:?}),", kind as u8);
    }
    for (import, ty) in interface.imported_functions() {
        let [function, serve] =
            ["import", "serve"].map(|verb| format!("{verb}_{}", import.identifier));
        let default = default_body(import);
        put!(host, "    /// The import {}.", import.quoted());
        put!(
            host,
            "    fn {function}(&mut self, memory: &mut Memory{}{default}",
            safe_signature(ty)
        );
        let head =
            format!("fn {serve}(&mut self, instance: &mut Instance<'_>{}", safe_signature(ty));
        let names = each(ty.params(), |index, _| format!(", p{index}"));
        put!(reentrant, "    /// The import {}.\n    {head}{default}", import.quoted());
        put!(
            forwards,
            "    {head} {{\n        Host::{function}(self, instance.memory(){names})\n    }}"
        );
        put!(refusals, "    {head} {{\n        Err(Trap::Host)\n    }}");
        let (returned, stored) = types::import_results(ty);
        let arguments = each(ty.params(), |index, ty| format!(", {}p{index}", if_vector(ty, "*")));
        let pattern = tuple(ty.results(), |index, _| format!("v{index}"));
        let finish = if returned.is_some() {
            "v0".into()
        } else {
            format!("{{ {}}}", each(stored, |index, _| format!("*r{index} = v{index}; ")))
        };
        let (symbol, params) = (interface.import_symbol(import), c_parameters(ty, stored));
        let result = returned.map_or("()", name_of);
        shims += &format!(
            r#"
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
unsafe extern "C" fn {symbol}({params}) -> {result} {{
    unsafe {{
        let (host, mut handle) = caller(instance);
        match host.{serve}(&mut handle{arguments}) {{
            Ok({pattern}) => {finish},
            Err(trap) => {trap}(instance, trap as usize),
        }}
    }}
}}
"#
        );
    }
    for (export, ty) in interface.exported_functions() {
        let symbol = interface.export_symbol(export);
        put!(externs, "    fn {symbol}({}) -> usize;", c_parameters(ty, ty.results()));
        let arguments = each(ty.params(), |index, ty| format!(", {}p{index}", if_vector(ty, "&")))
            + &each(ty.results(), |index, _| format!(", &mut r{index}"));
        let (quoted, identifier, signature) =
            (quoted(&export.name), &export.identifier, safe_signature(ty));
        let places = each(ty.results(), |index, _| {
            format!("        let mut r{index} = Default::default();\n")
        });
        let results = tuple(ty.results(), |index, _| format!("r{index}"));
        methods += &format!(
            "
    /// Calls the export {quoted}.
    pub fn call_{identifier}(&mut self, host: &mut dyn ReentrantHost{signature} {{
{places}        self.enter(host, |instance| unsafe {{ {symbol}(instance{arguments}) }})?;
        Ok({results})
    }}
"
        );
    }
    for export in &interface.exports {
        if let (ExternType::Global(global), Some(Place::Own(offset))) = (&export.ty, export.place) {
            let (ty, at) = (name_of(global.content_type), from_start(offset));
            put!(methods, "\n    /// The exported global {}.", quoted(&export.name));
            put!(methods, "    pub fn get_{}(&self) -> {ty} {{", export.identifier);
            put!(
                methods,
                "        unsafe {{ self.start.add({at}).cast::<{ty}>().read() }}\n    }}"
            );
        }
    }
    let reset = interface.stack_pointer.map_or(String::new(), |it| {
        format!(
            "\n        unsafe {{ *word(self.start, {}) = {} }}\n    ",
            from_start(it.offset),
            it.top
        )
    });

    let (memory_type, memory) = if interface.is_paged {
        ("AnyMemory", format!("AnyMemory::new(word(instance, {}))", from_start(control::MEMORY)))
    } else {
        let size = from_start(control::MEMORY + region::SIZE);
        let slice = format!("instance.add({context_offset}), *word(instance, {size}) as usize");
        ("[u8]", format!("core::slice::from_raw_parts_mut({slice})"))
    };

    format!(
        include_str!("module.rs.in"),
        name = name,
        instance_size = instance_size,
        least_stack_size = least_stack_size,
        memory_type = memory_type,
        memory = memory,
        user = from_start(control::START + offset_of!(Control, user) as i32),
        fuel = from_start(control::FUEL),
        interrupt = from_start(control::INTERRUPT),
        init = interface.init_symbol(),
        trap = trap,
        variants = variants,
        arms = arms,
        host = host,
        shims = shims,
        externs = externs,
        methods = methods,
        reentrant = reentrant,
        forwards = forwards,
        refusals = refusals,
        reset = reset,
        trace = cranelift_mcu_wasm_loader::RUST_TRACE,
        trap_record = from_start(interface.trap_record),
        recorder = interface.recorder_symbol(),
        guest_memory = cranelift_mcu_wasm_loader::RUST_MEMORY,
        stack = if interface.least_task_stack_size.is_some() {
            "core::ops::Range<usize>"
        } else {
            "()"
        },
    ) + &super::rust_tasks::items(interface)
}
