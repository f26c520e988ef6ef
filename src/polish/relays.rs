//! Sends a conditional branch that is out of short reach to a jump nearby, which others can share.

use crate::ir::Block;
use crate::isa::Goal;
use crate::machine::{Backend, BlockData, Exit, Function};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

/// Blocks are in their final order. Addresses are guesses, and layout corrects any that are wrong.
pub fn run<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
    if func.items().count() < backend.short_branch_reach() as usize / 8 {
        return;
    }
    let (addresses, ends) = guess_addresses(backend, func);
    let falls_to = |position: usize| func.order.get(position + 1).copied();
    // Where control does not fall through, so that a relay can stand: addresses and positions.
    let mut gaps: Vec<(i32, usize)> = Vec::new();
    // For each target, the branches that fall short of it: addresses, blocks and successors.
    let mut far: FxHashMap<Block, Vec<(i32, Block, usize)>> = FxHashMap::default();
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        let next = data.succs.iter().position(|&succ| Some(succ) == falls_to(position));
        if let Exit::Branch(_) = data.exit {
            let taken = usize::from(next == Some(0));
            let share = if taken == 0 { data.likelihood } else { 1.0 - data.likelihood };
            let is_affordable = func.goal == Goal::Size
                || share * data.frequency < 0.5
                || backend.far_branch_skips() && share < 0.5;
            if is_affordable
                && (addresses[data.succs[taken].index()] - ends[position]).abs()
                    > backend.short_branch_reach() as i32
            {
                far.entry(data.succs[taken]).or_default().push((ends[position], block, taken));
            }
        }
        // The back end has chosen how the function ends.
        if next.is_none() && falls_to(position).is_some() && !matches!(data.exit, Exit::Switch(_)) {
            gaps.push((ends[position], position));
        }
    }

    let mut far: Vec<_> = far.into_iter().collect();
    far.sort_unstable_by_key(|&(target, _)| target);
    let mut relays: Vec<(usize, Block)> = Vec::new();
    let reach = backend.short_branch_reach() as i32 - 30;
    for (target, branches) in far {
        let mut rest = branches.as_slice();
        while let [(first, ..), ..] = *rest {
            // Two short jumps take fewer bytes than a long one.
            let to = addresses[target.index()];
            let midway = last_within(&gaps, first.max(to) - reach..=first.min(to) + reach)
                .filter(|_| B::JUMPS_ARE_SHORT);
            let Some(&(address, position)) =
                midway.or(last_within(&gaps, first - reach..=first + reach))
            else {
                rest = &rest[1..];
                continue;
            };
            let served = rest.partition_point(|&(at, ..)| at <= address + reach);
            if served > 1
                || midway.is_some()
                || func.goal == Goal::Speed && backend.far_branch_skips()
            {
                let relay = func.blocks.push(BlockData {
                    exit: Exit::Goto,
                    succs: [target].into_iter().collect(),
                    ..BlockData::default()
                });
                rest[..served]
                    .iter()
                    .for_each(|&(_, block, succ)| func.blocks[block].succs[succ] = relay);
                relays.push((position, relay));
            }
            rest = &rest[served..];
        }
    }
    let mut placed: Vec<(usize, Block)> =
        func.order.iter().copied().enumerate().chain(relays).collect();
    placed.sort_by_key(|&(position, _)| position);
    func.order = placed.into_iter().map(|(_, block)| block).collect();
}

fn last_within(gaps: &[(i32, usize)], range: RangeInclusive<i32>) -> Option<&(i32, usize)> {
    gaps[..gaps.partition_point(|gap| gap.0 <= *range.end())]
        .last()
        .filter(|gap| range.contains(&gap.0))
}

/// Each block's address, and by position its end.
fn guess_addresses<B: Backend>(backend: &B, func: &Function<B::Inst>) -> (Vec<i32>, Vec<i32>) {
    let (mut addresses, mut ends) = (vec![0; func.blocks.len()], Vec::new());
    let mut address = 0;
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        addresses[block.index()] = address;
        address += data.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>() as i32;
        address += match &data.exit {
            Exit::Switch(table) => table.len(),
            _ => {
                2 * data
                    .succs
                    .iter()
                    .filter(|&succ| Some(succ) != func.order.get(position + 1))
                    .count()
            }
        } as i32;
        ends.push(address);
    }
    (addresses, ends)
}
