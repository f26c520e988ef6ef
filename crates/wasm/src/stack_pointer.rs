//! Finding the global in which a module's compiler keeps its stack pointer.

use crate::layout::{Layout, Place};
use crate::parse::{self, Module, Origin};
use wasmparser::{ExternalKind, FunctionBody, Operator, ValType};

/// The global that points into the stack which a module keeps in its own memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackPointer {
    /// Its offset from the context.
    pub offset: i32,
    /// Its value while no call is in progress.
    pub top: u32,
}

impl StackPointer {
    /// It has the name that LLVM and AssemblyScript give it, or else frames are made from it.
    pub(crate) fn find(module: &Module, layout: &Layout) -> Option<Self> {
        let candidate = |index: u32| {
            let global = module.globals.get(index as usize)?;
            let (Origin::Defined(expr), Some(Place::Own(offset))) =
                (&global.origin, layout.globals[index as usize])
            else {
                return None;
            };
            let fits = global.ty.mutable && global.ty.content_type == ValType::I32;
            Some(Self { offset, top: parse::constant(expr).filter(|_| fits)? })
        };
        let exports = module.exports.iter().filter(|export| export.kind == ExternalKind::Global);
        let names = module.names.globals.iter().map(|(&index, &name)| (index, name));
        let mut named = (names.chain(exports.map(|export| (export.index, export.name))))
            .filter(|(_, name)| name.ends_with("__stack_pointer"));
        let bodies = module.functions.iter().filter_map(|function| match &function.origin {
            Origin::Defined(body) => Some(body),
            Origin::Import(_) => None,
        });
        let by_use = || {
            (0..module.globals.len() as u32).find_map(candidate)?;
            bodies.filter_map(makes_frame).find_map(candidate)
        };
        named.find_map(|(index, _)| candidate(index)).or_else(by_use)
    }
}

/// The global that a function lowers before it does anything else, and keeps a frame's address from
/// or raises again.
fn makes_frame(body: &FunctionBody) -> Option<u32> {
    use Operator::*;
    let operators = body.get_operators_reader().ok()?.into_iter().map_while(Result::ok);
    let mut operators = operators.peekable();
    let GlobalGet { global_index: global } = operators.next()? else { return None };
    // Without optimisation, LLVM passes each value through a local.
    let mut through_local = false;
    let mut next = || {
        let is_move = |it: &_| matches!(it, LocalGet { .. } | LocalSet { .. } | LocalTee { .. });
        while operators.next_if(is_move).is_some() {
            through_local = true;
        }
        operators.next()
    };
    let frame = match (next()?, next()?) {
        (I32Const { value }, I32Sub) => value,
        (I32Const { value }, I32Add) => value.checked_neg()?,
        _ => return None,
    };
    let is_set =
        |operator| matches!(operator, GlobalSet { global_index } if global_index == global);
    let lowers = frame > 0 && frame % 4 == 0 && is_set(next()?);
    (lowers && (through_local && frame % 16 == 0 || operators.any(is_set))).then_some(global)
}
