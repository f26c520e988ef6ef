//! Sends traps to the handlers that [`Attribute::TrapsTo`] names.

use crate::code::Symbol;
use crate::ext::Attribute;
use crate::ir::Block;
use crate::machine::{Backend, Call, Callee, Exit, Function, Inst, Pseudo};
use rustc_hash::FxHashMap;

/// Runs once the frame is built: a handler never returns, so its call needs nothing saved.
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
pub fn add_islands<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
    /// Each branch that is short saves two bytes, and an island takes four.
    const LEAST_USERS: usize = 3;
    /// Room for the literals and longer jumps that layout may put between.
    const REACH_PERCENT: u32 = 90;
    if func.frame.traps_to.is_none() {
        return;
    }
    let reach = backend.short_branch_reach() * REACH_PERCENT / 100;
    // Where each block ends, the ends that control does not run past, and each handler's users.
    let (mut ends, mut barriers, mut users) = (FxHashMap::default(), Vec::new(), Vec::new());
    let mut address = 0;
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        let falls = matches!(data.exit, Exit::Goto | Exit::Branch(_))
            && func.order.get(position + 1).is_some_and(|next| data.succs.contains(next));
        address += data.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>();
        address += 2 * (data.succs.len() as u32 - u32::from(falls));
        ends.insert(block, address);
        barriers.extend((!falls).then_some((address, position)));
        if let Exit::Branch(_) = data.exit {
            let handlers = data.succs.iter().filter(|&&to| only_calls(func, to));
            users.extend(handlers.map(|&handler| (handler, address, block)));
        }
    }
    users.retain(|(handler, address, _)| ends[handler].abs_diff(*address) > reach);
    users.sort_unstable();

    let (mut rest, mut islands) = (&users[..], Vec::new());
    while let Some(&(handler, first, _)) = rest.first() {
        let barrier = barriers[..barriers.partition_point(|it| it.0 <= first + reach)].last();
        let near = |&&(to, address, _): &&(Block, u32, Block)| {
            to == handler && barrier.is_some_and(|barrier| barrier.0.abs_diff(address) <= reach)
        };
        let (served, later) = rest.split_at(rest.iter().take_while(near).count());
        let Some(&(_, position)) = barrier.filter(|_| served.len() >= LEAST_USERS) else {
            rest = &rest[1..];
            continue;
        };
        let island = func.blocks.push(func.blocks[handler].clone());
        for &(.., user) in served {
            func.blocks[user]
                .succs
                .iter_mut()
                .filter(|to| **to == handler)
                .for_each(|to| *to = island);
        }
        islands.push((position + 1, island));
        rest = later;
    }
    let placed = func.order.iter().enumerate().map(|(position, &block)| (position, true, block));
    let mut order: Vec<_> = placed.chain(islands.iter().map(|&(at, it)| (at, false, it))).collect();
    order.sort_unstable();
    func.order = order.into_iter().map(|(.., block)| block).collect();
    super::flow::drop_unreachable(func);
}

fn only_calls<I: Inst>(func: &Function<I>, block: Block) -> bool {
    let data = &func.blocks[block];
    data.exit == Exit::Leave
        && matches!(&data.items[..], [item] if matches!(item.inst.as_pseudo(), Some(Pseudo::Call(_))))
}
