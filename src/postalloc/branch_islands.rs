//! Sends a conditional branch that is out of short reach to a jump nearby, which others can share.

use super::block_offsets::{self, BlockOffsets};
use crate::ir::Block;
use crate::isa::Goal;
use crate::machine::{Backend, BlockData, Exit, Function};
use rustc_hash::FxHashMap;

/// Blocks are in their final order.
pub fn run<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
    if func.items().count() < backend.short_branch_reach() as usize / 8 {
        return;
    }
    let offsets = BlockOffsets::estimate(backend, func);
    // For each target, the branches that fall short of it: addresses, blocks and successors.
    let mut far: FxHashMap<Block, Vec<(i32, Block, usize)>> = FxHashMap::default();
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        if let Exit::Branch(_) = data.exit {
            let taken = usize::from(func.order.get(position + 1) == data.succs.first());
            let (from, to) = (offsets.extents[block].end, offsets.extents[data.succs[taken]].start);
            let share = if taken == 0 { data.likelihood } else { 1.0 - data.likelihood };
            let is_affordable = func.goal == Goal::Size
                || share * data.frequency < 0.5
                || backend.far_branch_skips() && share < 0.5;
            if is_affordable && (to - from).abs() > backend.short_branch_reach() as i32 {
                far.entry(data.succs[taken]).or_default().push((from, block, taken));
            }
        }
    }

    let mut far: Vec<_> = far.into_iter().collect();
    far.sort_unstable_by_key(|&(target, _)| target);
    let mut islands = Vec::new();
    let reach = backend.short_branch_reach() as i32 - 30;
    for (target, branches) in far {
        let mut rest = branches.as_slice();
        while let [(first, ..), ..] = *rest {
            // Two short jumps take fewer bytes than a long one.
            let to = offsets.extents[target].start;
            let midway = offsets
                .last_gap(first.max(to) - reach..=first.min(to) + reach)
                .filter(|_| B::JUMPS_ARE_SHORT);
            let Some(gap) = midway.or(offsets.last_gap(first - reach..=first + reach)) else {
                rest = &rest[1..];
                continue;
            };
            let served = rest.partition_point(|&(at, ..)| at <= gap.address + reach);
            if served > 1
                || midway.is_some()
                || func.goal == Goal::Speed && backend.far_branch_skips()
            {
                let island = func.blocks.push(BlockData {
                    exit: Exit::Goto,
                    succs: [target].into_iter().collect(),
                    ..BlockData::default()
                });
                rest[..served]
                    .iter()
                    .for_each(|&(_, block, succ)| func.blocks[block].succs[succ] = island);
                islands.push((gap, island));
            }
            rest = &rest[served..];
        }
    }
    block_offsets::fill(func, islands);
}
