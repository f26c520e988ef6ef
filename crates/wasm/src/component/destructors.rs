//! Has the core module call its own destructors.
//!
//! A destructor may drop further resources, to any depth. Were the bindings to call it from
//! `resource.drop`, their futures would be recursive. So that import only frees the handle and
//! gives its representation, and a function that takes its place passes that to the destructor.

use crate::parse::{Function, Module, Origin};
use rustc_hash::FxHashMap;
use wasmparser::{BinaryReader, ExternalKind, FuncType, FunctionBody, TypeRef, ValType};

/// Follows each of these imported functions with an export. `bodies` keeps the new code.
pub(super) fn call_after<'a>(
    module: &mut Module<'a>,
    drops: &[(usize, &str)],
    bodies: &'a mut Vec<Vec<u8>>,
) {
    if drops.is_empty() {
        return;
    }
    let signature = FuncType::new([ValType::I32], [ValType::I32]);
    let ty = module.types.iter().position(|ty| *ty == signature).unwrap_or_else(|| {
        module.canonical.push(module.types.len() as u32);
        module.types.push(signature);
        module.types.len() - 1
    }) as u32;
    let functions = module.exports.iter().filter(|it| it.kind == ExternalKind::Func);
    let exports: FxHashMap<_, _> = functions.map(|it| (it.name, it.index)).collect();
    for &(import, destructor) in drops {
        let mut body = wasm_encoder::Function::new([]);
        let moved = module.functions.len() as u32;
        body.instructions().local_get(0).call(moved).call(exports[destructor]).end();
        bodies.push(body.into_raw_body());
        module.imports[import].ty = TypeRef::Func(ty);
        module.functions.push(Function { ty, origin: Origin::Import(import) });
    }
    // Every import is a function, so the two are numbered alike.
    for (&(import, _), body) in drops.iter().zip(&*bodies) {
        module.functions[import].origin =
            Origin::Defined(FunctionBody::new(BinaryReader::new(body, 0)));
    }
}
