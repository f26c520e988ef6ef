//! Makes each call that has handlers the last instruction of its block.
//!
//! Earlier passes see such a call return and then branch, and may put code between the two, such as
//! a spill of its result. An unwinder enters a handler directly, so each successor gets a copy.

use crate::machine::{Exit, Function, Inst};

/// Registers are allocated, and the successors of such a block have no other predecessor yet.
pub fn run<I: Inst>(func: &mut Function<I>) {
    for &block in &func.order {
        let data = &mut func.blocks[block];
        if data.exit != Exit::Catch {
            continue;
        }
        let call = data.items.iter().rposition(|item| item.inst.has_handlers());
        let rest = data.items.split_off(call.expect("no pass parts a call from its handlers") + 1);
        for succ in data.succs.clone() {
            func.blocks[succ].items.splice(..0, rest.iter().cloned());
        }
    }
}
