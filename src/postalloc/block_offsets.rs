//! Guesses where ordered blocks will lie, and puts islands between them. Layout corrects any
//! guess that is wrong.

use crate::ir::Block;
use crate::layout::Emit;
use crate::machine::{BlockData, Exit, Function, Inst};
use cranelift_entity::SecondaryMap;
use std::ops::{Range, RangeInclusive};

/// A place that control does not fall through, so that a new block can stand there.
#[derive(Clone, Copy)]
pub struct Gap {
    pub address: i32,
    /// The position of the block before it.
    position: usize,
}

pub struct BlockOffsets {
    pub extents: SecondaryMap<Block, Range<i32>>,
    gaps: Vec<Gap>,
}

impl BlockOffsets {
    pub fn estimate<B: Emit>(backend: &B, func: &Function<B::Inst>) -> Self {
        let mut offsets = Self { extents: SecondaryMap::new(), gaps: Vec::new() };
        let mut address = 0;
        for (position, &block) in func.order.iter().enumerate() {
            let (data, next, start) = (&func.blocks[block], func.order.get(position + 1), address);
            let jumps = data.succs.iter().filter(|&succ| Some(succ) != next).count();
            address += data.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>() as i32;
            match &data.exit {
                Exit::Switch(table) => address += table.len() as i32,
                _ => {
                    address += 2 * jumps as i32;
                    // The back end has chosen how the function ends.
                    let is_gap = jumps == data.succs.len() && next.is_some();
                    offsets.gaps.extend(is_gap.then_some(Gap { address, position }));
                }
            }
            offsets.extents[block] = start..address;
        }
        offsets
    }

    pub fn last_gap(&self, within: RangeInclusive<i32>) -> Option<Gap> {
        let before = &self.gaps[..self.gaps.partition_point(|gap| gap.address <= *within.end())];
        before.last().copied().filter(|gap| within.contains(&gap.address))
    }
}

/// A branch that falls short: its target, its address and its block.
pub type FarBranch = (Block, i32, Block);

/// Leads runs of `far` branches to islands within their `reach`. For the first of a run, `site`
/// gives a gap and how many branches make an island there worthwhile. `island` stands in for a target.
pub fn add_islands<I: Inst>(
    func: &mut Function<I>,
    mut far: Vec<FarBranch>,
    reach: i32,
    site: impl Fn(FarBranch) -> Option<(Gap, usize)>,
    island: impl Fn(&Function<I>, Block) -> BlockData<I>,
) {
    far.sort_unstable();
    let mut placed: Vec<_> = func.order.iter().copied().enumerate().collect();
    let mut rest = &far[..];
    while let Some(&first @ (target, ..)) = rest.first() {
        let reaching =
            |gap: Gap| rest.partition_point(|it| (it.0, it.1) <= (target, gap.address + reach));
        let Some((gap, _)) = site(first).filter(|&(gap, least)| reaching(gap) >= least) else {
            rest = &rest[1..];
            continue;
        };
        let island = func.blocks.push(island(func, target));
        let (served, later) = rest.split_at(reaching(gap));
        for &(.., block) in served {
            let succs = func.blocks[block].succs.iter_mut();
            succs.filter(|succ| **succ == target).for_each(|succ| *succ = island);
        }
        placed.push((gap.position, island));
        rest = later;
    }
    placed.sort_by_key(|&(position, _)| position);
    func.order = placed.into_iter().map(|(_, block)| block).collect();
}
