//! Sends traps to the handlers that [`Attribute::TrapsTo`] names.

use crate::code::Symbol;
use crate::ext::Attribute;
use crate::machine::{Call, Callee, Function, Inst, Pseudo, RegSet};
use rustc_hash::FxHashMap;

/// Runs once the frame is built: a handler never returns, so its call needs nothing saved.
pub fn redirect<I: Inst>(func: &mut Function<I>) {
    let Some(prefix) = &func.frame.traps_to else { return };
    let mut handlers = FxHashMap::default();
    for item in func.blocks.values_mut().filter_map(|block| block.items.last_mut()) {
        if let Some(&Pseudo::Trap { code }) = item.inst.as_pseudo() {
            let name = || Symbol::Named(Attribute::trap_symbol(prefix, code).into());
            let handler = *handlers.entry(code).or_insert_with(|| func.symbols.push(name()));
            let call = Call {
                callee: Callee::Direct(handler),
                args: Vec::new(),
                results: Vec::new(),
                clobbers: RegSet::EMPTY,
                popped: 0,
                stack_map: Vec::new(),
            };
            item.inst = Pseudo::Call(Box::new(call)).into();
        }
    }
}
