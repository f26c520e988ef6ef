//! The Rust bindings.

use super::{put, quoted};
use crate::abi::Control;
use crate::layout::{control, region};
use crate::{ExternType, Interface, Place, Trap, types};
use std::mem::offset_of;
use wasmparser::{FuncType, ValType};

fn name_of(ty: ValType) -> &'static str {
    match ty {
        ValType::I32 => "i32",
        ValType::I64 => "i64",
        ValType::F32 => "f32",
        ValType::F64 => "f64",
        ValType::V128 => "[u64; 2]",
        ValType::Ref(_) => "u32",
    }
}

/// Joins what `item` makes of each type and its index.
fn each(types: &[ValType], item: impl Fn(usize, ValType) -> String) -> String {
    types.iter().enumerate().map(|(index, &ty)| item(index, ty)).collect()
}

/// One thing by itself, and any other number as a tuple.
fn tuple(types: &[ValType], item: impl Fn(usize, ValType) -> String) -> String {
    match *types {
        [only] => item(0, only),
        _ => {
            format!("({})", each(types, |index, ty| item(index, ty) + ", ").trim_end_matches(", "))
        }
    }
}

/// `, p0: i32) -> Result<i32, Trap>`.
fn safe_signature(ty: &FuncType) -> String {
    let params = each(ty.params(), |index, ty| format!(", p{index}: {}", name_of(ty)));
    format!("{params}) -> Result<{}, Trap>", tuple(ty.results(), |_, ty| name_of(ty).into()))
}

fn c_parameters(ty: &FuncType, results: &[ValType]) -> String {
    let params =
        each(ty.params(), |index, ty| format!(", p{index}: {}{}", if_vector(ty, "&"), name_of(ty)));
    format!(
        "instance: *mut u8{params}{}",
        each(results, |index, ty| format!(", r{index}: *mut {}", name_of(ty)))
    )
}

fn if_vector(ty: ValType, text: &'static str) -> &'static str {
    if types::is_scalar(ty) { "" } else { text }
}

pub(super) fn module(interface: &Interface) -> String {
    let Interface { name, context_offset, instance_size, least_stack_size, .. } = interface;
    let from_start = |offset: i32| context_offset.wrapping_add_signed(offset);
    let user = from_start(control::START + offset_of!(Control, user) as i32);
    let (size, fuel, interrupt) = (
        from_start(control::MEMORY + region::SIZE),
        from_start(control::FUEL),
        from_start(control::INTERRUPT),
    );
    let (init, trap) = (interface.init_symbol(), interface.trap_symbol());
    let variants: String = Trap::ALL
        .iter()
        .map(|trap| format!("    /// \"{trap}\"\n    {trap:?} = {},\n", *trap as u8))
        .collect();
    let arms: String = Trap::ALL
        .iter()
        .map(|trap| format!("        {} => Err(Trap::{trap:?}),\n", *trap as u8))
        .collect();

    let (mut host, mut shims, mut externs, mut methods) =
        (String::new(), String::new(), String::new(), String::new());
    for (import, ty) in interface.imported_functions() {
        let function = format!("import_{}", import.identifier);
        put!(host, "    /// The import {} {}.", quoted(&import.module), quoted(&import.name));
        put!(host, "    fn {function}(&mut self, memory: &mut [u8]{};", safe_signature(ty));
        let returned = types::returned(ty);
        let stored = if returned.is_some() { &[] } else { ty.results() };
        let arguments = each(ty.params(), |index, ty| format!(", {}p{index}", if_vector(ty, "*")));
        let pattern = tuple(ty.results(), |index, _| format!("v{index}"));
        let finish = if returned.is_some() {
            "v0".into()
        } else {
            format!("{{ {}}}", each(stored, |index, _| format!("*r{index} = v{index}; ")))
        };
        put!(shims, "\n#[unsafe(no_mangle)]\n#[allow(non_snake_case)]");
        put!(
            shims,
            "unsafe extern \"C\" fn {}({}) -> {} {{",
            interface.import_symbol(import),
            c_parameters(ty, stored),
            returned.map_or("()", name_of)
        );
        put!(
            shims,
            "    unsafe {{\n        match host(instance).{function}(memory(instance){arguments}) {{"
        );
        put!(
            shims,
            "            Ok({pattern}) => {finish},\n            Err(trap) => {trap}(instance, trap as usize),\n        }}\n    }}\n}}"
        );
    }
    for (export, ty) in interface.exported_functions() {
        let symbol = interface.export_symbol(export);
        put!(externs, "    fn {symbol}({}) -> usize;", c_parameters(ty, ty.results()));
        let arguments = each(ty.params(), |index, ty| format!(", {}p{index}", if_vector(ty, "&")))
            + &each(ty.results(), |index, _| format!(", &mut r{index}"));
        put!(methods, "\n    /// Calls the export {}.", quoted(&export.name));
        put!(
            methods,
            "    pub fn {}(&mut self, host: &mut dyn Host{} {{",
            format!("call_{}", export.identifier),
            safe_signature(ty)
        );
        methods += &each(ty.results(), |index, _| {
            format!("        let mut r{index} = Default::default();\n")
        });
        put!(
            methods,
            "        self.enter(host, |instance| unsafe {{ {symbol}(instance{arguments}) }})?;"
        );
        put!(
            methods,
            "        Ok({})\n    }}",
            tuple(ty.results(), |index, _| format!("r{index}"))
        );
    }
    for export in &interface.exports {
        if let (ExternType::Global(global), Some(Place::Own(offset))) = (&export.ty, export.place) {
            put!(methods, "\n    /// The exported global {}.", quoted(&export.name));
            put!(
                methods,
                "    pub fn {}(&self) -> {} {{",
                format!("get_{}", export.identifier),
                name_of(global.content_type)
            );
            put!(
                methods,
                "        unsafe {{ self.start.add({}).cast::<{}>().read() }}\n    }}",
                from_start(offset),
                name_of(global.content_type)
            );
        }
    }

    format!(
        include_str!("module.rs.in"),
        name = name,
        instance_size = instance_size,
        least_stack_size = least_stack_size,
        context_offset = context_offset,
        user = user,
        size = size,
        fuel = fuel,
        interrupt = interrupt,
        init = init,
        trap = trap,
        variants = variants,
        arms = arms,
        host = host,
        shims = shims,
        externs = externs,
        methods = methods,
    )
}
