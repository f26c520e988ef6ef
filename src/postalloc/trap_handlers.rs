//! Sends traps to the handlers that [`Attribute::TrapsTo`] names.

use super::block_offsets::{self, BlockOffsets};
use crate::code::Symbol;
use crate::ext::Attribute;
use crate::ir::Block;
use crate::layout::Emit;
use crate::machine::{Call, Callee, Exit, Function, Inst, Pseudo};
use rustc_hash::FxHashMap;

/// Runs once the frame is built: a handler never returns, so its call needs no frame.
pub fn redirect<I: Inst>(func: &mut Function<I>) {
    let Some(prefix) = &func.frame.traps_to else { return };
    let mut handlers = FxHashMap::default();
    for item in func.blocks.values_mut().filter_map(|block| block.items.last_mut()) {
        if let Some(&Pseudo::Trap { code }) = item.inst.as_pseudo() {
            let name = || Symbol::Named(Attribute::trap_symbol(prefix, code).into());
            let handler = *handlers.entry(code).or_insert_with(|| func.symbols.push(name()));
            let call = Call::to(Callee::Direct(handler));
            item.inst = Pseudo::Call(Box::new(call)).into();
        }
    }
}

/// Repeats the call to a handler wherever that lets several branches to it be short.
pub fn add_islands<B: Emit>(backend: &B, func: &mut Function<B::Inst>) {
    /// Each branch that is short saves two bytes, and an island takes four.
    const LEAST_USERS: usize = 3;
    /// Room for the literals and longer jumps that layout may put between.
    const REACH_TENTHS: u32 = 9;
    if func.frame.traps_to.is_none() {
        return;
    }
    let reach = (backend.short_branch_reach() / 10 * REACH_TENTHS) as i32;
    let offsets = BlockOffsets::estimate(backend, func);
    let mut users = Vec::new();
    for &block in func.order.iter().filter(|&&it| matches!(func.blocks[it].exit, Exit::Branch(_))) {
        let address = offsets.extents[block].end;
        let is_far = |to: Block| (offsets.extents[to].end - address).abs() > reach;
        let handlers =
            func.blocks[block].succs.iter().filter(|&&to| only_calls(func, to) && is_far(to));
        users.extend(handlers.map(|&handler| (handler, address, block)));
    }
    let site = |(_, from, _)| Some((offsets.last_gap(from - reach..=from + reach)?, LEAST_USERS));
    block_offsets::add_islands(func, users, reach, site, |func, to| func.blocks[to].clone());
    super::simplify_cfg::drop_unreachable(func);
}

fn only_calls<I: Inst>(func: &Function<I>, block: Block) -> bool {
    let data = &func.blocks[block];
    // A function with no frame saves its return address first.
    data.exit == Exit::Leave
        && matches!(&data.items[..], [item] | [_, item] if matches!(item.inst.as_pseudo(), Some(Pseudo::Call(_))))
}
