//! Recognises the core modules that wit-component adds to a guest's own.
//!
//! An import that uses the guest's memory cannot be lowered until the guest is instantiated. So the
//! guest imports a function of the *shim*, which calls through a table, and a *fix-up* fills the
//! table in afterwards. Neither is compiled: linking follows them to what is called in the end.

use crate::parse::{self, Item, Module, Origin};
use rustc_hash::FxHashMap;
use wasmparser::{ElementKind, ExternalKind, FuncType, FunctionBody, Operator, TypeRef};

/// A module whose every function passes its arguments to one slot of its table.
pub(super) struct Shim<'a> {
    /// The slot of each exported function.
    pub functions: FxHashMap<&'a str, u32>,
    /// The type with which each slot is called.
    pub slots: FxHashMap<u32, FuncType>,
    pub length: u64,
}

/// A module with no code, which puts what it imports in a table, or calls it.
pub(super) struct Fixup<'a> {
    pub table: Option<Name<'a>>,
    pub fills: Vec<(u32, Name<'a>, FuncType)>,
    pub start: Option<Name<'a>>,
}

/// An import's module and name.
pub(super) type Name<'a> = (&'a str, &'a str);

fn is_stateless(module: &Module) -> bool {
    module.memories.is_empty() && module.globals.is_empty() && module.data.is_empty()
}

impl<'a> Shim<'a> {
    pub fn recognize(module: &Module<'a>) -> Option<Self> {
        let [table] = &module.tables[..] else { return None };
        let is_passive = module.elements.is_empty() && module.start.is_none();
        if !(is_stateless(module) && is_passive && module.imports.is_empty()) {
            return None;
        }
        let (mut functions, mut slots) = (FxHashMap::default(), FxHashMap::default());
        for export in module.exports.iter().filter(|export| export.kind == ExternalKind::Func) {
            let function = &module.functions[export.index as usize];
            let Origin::Defined(body) = &function.origin else { return None };
            let slot = forwarded_slot(module, body, function.ty)?;
            functions.insert(export.name, slot);
            if slots.insert(slot, module.function_type(export.index).clone()).is_some() {
                return None;
            }
        }
        (!slots.is_empty()).then_some(Self { functions, slots, length: table.ty.initial })
    }
}

fn forwarded_slot(module: &Module, body: &FunctionBody, ty: u32) -> Option<u32> {
    let mut operators = body.get_operators_reader().ok()?;
    let mut next = || operators.read().ok();
    for local_index in 0..module.types[ty as usize].params().len() as u32 {
        next().filter(|operator| *operator == Operator::LocalGet { local_index })?;
    }
    match [next()?, next()?, next()?] {
        [
            Operator::I32Const { value },
            Operator::CallIndirect { type_index, .. },
            Operator::End,
        ] if module.canonical[type_index as usize] == ty => Some(value as u32),
        _ => None,
    }
}

impl<'a> Fixup<'a> {
    pub fn recognize(module: &Module<'a>) -> Option<Self> {
        let name = |import: usize| (module.imports[import].module, module.imports[import].name);
        let imported = |function: u32| match module.functions[function as usize].origin {
            Origin::Import(import) => Some(name(import)),
            Origin::Defined(_) => None,
        };
        let is_idle = module.elements.is_empty() && module.start.is_none();
        if !is_stateless(module) || is_idle || !module.exports.is_empty() || module.tables.len() > 1
        {
            return None;
        }
        let table = module.imports.iter().position(|it| matches!(it.ty, TypeRef::Table(_)));
        let mut fills = Vec::new();
        for element in &module.elements {
            let ElementKind::Active { offset_expr, .. } = &element.kind else { return None };
            let first = parse::constant(offset_expr).filter(|_| table.is_some())?;
            for (item, offset) in parse::items(element).into_iter().zip(0..) {
                let Item::Function(function) = item else { return None };
                let ty = module.function_type(function).clone();
                fills.push((first.checked_add(offset)?, imported(function)?, ty));
            }
        }
        let start = match module.start {
            Some(function) => Some(imported(function)?),
            None => None,
        };
        Some(Self { table: table.map(name), fills, start })
    }
}
