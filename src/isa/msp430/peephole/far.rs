//! Lets jumps that fall short go by way of one that is near, which several can share.

use super::super::Msp430;
use super::super::inst::Inst;
use crate::ir::Block;
use crate::isa::Goal;
use crate::machine::{Backend, BlockData, Exit, Function};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

/// How far a jump goes, less room for what is added here and by layout.
const REACH: u32 = 940;
/// Beyond this a jump is sure to need its long form.
const TOO_FAR: u32 = 1024;

pub fn run(backend: &Msp430, func: &mut Function<Inst>) {
    let order = func.order.clone();
    // Where each block starts and ends, and the positions and addresses that nothing falls into.
    let (mut spans, mut gaps, mut address) = (vec![(0, 0); func.blocks.len()], Vec::new(), 0);
    for (position, &block) in order.iter().enumerate() {
        let (data, start) = (&func.blocks[block], address);
        let falls = matches!(data.exit, Exit::Goto | Exit::Branch(_))
            && order.get(position + 1).is_some_and(|next| data.succs.contains(next));
        address += data.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>();
        address += match &data.exit {
            Exit::Switch(table) => 2 * table.len() as u32,
            _ => 2 * (data.succs.len() as u32 - u32::from(falls)),
        };
        spans[block.index()] = (start, address);
        gaps.extend((!falls).then_some((position, address)));
    }
    if address <= TOO_FAR {
        return;
    }

    // For each target, the latest block that does nothing but jump to it, and its address.
    let mut relays: FxHashMap<Block, (Block, u32)> = FxHashMap::default();
    let mut added: Vec<(usize, Block)> = Vec::new();
    for &block in &order {
        let data = &func.blocks[block];
        let is_hot = func.goal == Goal::Speed && data.frequency > 1.0;
        let (is_branch, from) = (matches!(data.exit, Exit::Branch(_)), spans[block.index()].1);
        if is_hot || !(is_branch || data.exit == Exit::Goto) {
            continue;
        }
        for succ in 0..data.succs.len() {
            let target = func.blocks[block].succs[succ];
            let to = spans[target.index()].0;
            if from.abs_diff(to) <= TOO_FAR {
                continue;
            }
            let near = relays.get(&target).filter(|(_, at)| at.abs_diff(from) <= REACH).copied();
            let relay = near.or_else(|| {
                // The last gap in reach serves the most jumps after this one.
                let first = gaps.partition_point(|&(_, at)| at + REACH < from);
                let within = &gaps[first..gaps.partition_point(|&(_, at)| at <= from + REACH)];
                let bridging = within.iter().rfind(|(_, at)| at.abs_diff(to) <= REACH);
                let &(position, at) = bridging.or(within.last().filter(|_| is_branch))?;
                let succs = [target].into_iter().collect();
                let relay =
                    func.blocks.push(BlockData { exit: Exit::Goto, succs, ..BlockData::default() });
                added.push((position, relay));
                relays.insert(target, (relay, at));
                Some((relay, at))
            });
            func.blocks[block].succs[succ] = relay.map_or(target, |(relay, _)| relay);
        }
    }
    let mut placed: Vec<(usize, Block)> = order.into_iter().enumerate().chain(added).collect();
    placed.sort_by_key(|&(position, _)| position);
    func.order = placed.into_iter().map(|(_, block)| block).collect();
}
