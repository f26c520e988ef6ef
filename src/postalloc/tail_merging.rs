//! Tail merging, or cross-jumping. Blocks with the same successors are grouped by their last
//! instruction, once common ones have sunk to the end. Each group's common tail moves to a new
//! block.

use super::simplify_cfg;
use crate::ir::Block;
use crate::machine::{BlockData, Exit, Footprint, Function, Inst, Item, Origin, Pseudo};
use crate::target::model::Goal;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// For speed, a block that runs more often than this is not made to jump to a shared tail.
const WARM: f32 = 0.3;
/// How far from a block's end an instruction may be and still join a shared tail.
const DEPTH: usize = 6;

pub fn run<I: Inst>(func: &mut Function<I>) {
    if func.frame.no_merge {
        return;
    }
    let mut work = group(func.order.iter().copied(), |block| {
        let data = &func.blocks[block];
        (!matches!(data.exit, Exit::Switch(_))).then_some((&data.exit, &data.succs))
    });
    while let Some(mut siblings) = work.pop() {
        if func.goal == Goal::Speed {
            siblings.retain(|&block| {
                func.blocks[block].frequency <= WARM || func.blocks[block].exit == Exit::Leave
            });
        }
        sink_common(func, &siblings);
        for blocks in
            group(siblings.into_iter(), |block| func.blocks[block].items.last().map(merge_key))
        {
            share_tail(func, &blocks);
            work.push(blocks);
        }
    }
    simplify_cfg::run(func);
}

/// Ends each block with the instruction that most of its siblings could end with too.
fn sink_common<I: Inst>(func: &mut Function<I>, siblings: &[Block]) {
    let mut movable: Vec<(Block, usize)> = Vec::new();
    for &block in siblings {
        let data = &mut func.blocks[block];
        let mut later = Footprint::default();
        let depth = if data.exit == Exit::Goto { DEPTH } else { 0 };
        for (index, item) in data.items.iter_mut().enumerate().rev().take(depth) {
            let own = Footprint::of(item);
            movable.extend(own.commutes_with(later).then_some((block, index)));
            later = later.union(own);
        }
    }
    let key = |&(block, index): &(Block, usize)| merge_key(&func.blocks[block].items[index]);
    let mut counts: FxHashMap<_, (u32, Reverse<usize>)> = FxHashMap::default();
    for (rank, place) in movable.iter().enumerate() {
        counts.entry(key(place)).or_insert((0, Reverse(rank))).0 += 1;
    }
    let best = |places: &[(Block, usize)]| {
        places
            .iter()
            .copied()
            .filter(|place| counts[&key(place)].0 > 1)
            .max_by_key(|place| counts[&key(place)])
    };
    let chosen: Vec<_> = movable.chunk_by(|a, b| a.0 == b.0).filter_map(best).collect();
    chosen.into_iter().for_each(|(block, index)| func.blocks[block].items[index..].rotate_left(1));
}

/// What two instructions must agree on for one to do for both.
pub(super) fn merge_key<I: Inst>(item: &Item<I>) -> (&I, Origin) {
    (&item.inst, Origin { location: Default::default(), noted: false, ..item.origin })
}

/// The sets of two or more blocks with one key, in the order of their first members.
fn group<K: std::hash::Hash + Eq>(
    blocks: impl Iterator<Item = Block>,
    key: impl Fn(Block) -> Option<K>,
) -> Vec<Vec<Block>> {
    let mut known: FxHashMap<K, (Block, Option<usize>)> = FxHashMap::default();
    let mut groups: Vec<Vec<Block>> = Vec::new();
    for (key, block) in blocks.filter_map(|block| Some((key(block)?, block))) {
        let (first, place) = known.entry(key).or_insert((block, None));
        if *first != block {
            let place = *place.get_or_insert_with(|| {
                groups.push(vec![*first]);
                groups.len() - 1
            });
            groups[place].push(block);
        }
    }
    groups
}

/// Moves all that `blocks` end with into a new block, which they then go to.
fn share_tail<I: Inst>(func: &mut Function<I>, blocks: &[Block]) {
    let backwards = |block: Block| func.blocks[block].items.iter().rev().map(merge_key);
    let common = |&other: &Block| {
        backwards(blocks[0]).zip(backwards(other)).take_while(|(a, b)| a == b).count()
    };
    let length = blocks[1..].iter().map(common).min().expect("there are two or more");
    let tail = func.blocks.next_key();
    let mut shared = BlockData::default();
    func.merge_notes(blocks, length);
    for &block in blocks {
        let data = &mut func.blocks[block];
        let mut items = data.items.split_off(data.items.len() - length);
        // A back trace must not name one of several calls as if it were the only one.
        for (item, other) in items.iter_mut().zip(&shared.items) {
            let is_call =
                matches!(item.inst.as_pseudo(), Some(Pseudo::Call(_) | Pseudo::Trap { .. }));
            if is_call && func.notes.is_none() && item.origin.location != other.origin.location {
                item.origin.location = Default::default();
            }
        }
        shared = BlockData {
            items,
            exit: std::mem::replace(&mut data.exit, Exit::Goto),
            succs: std::mem::replace(&mut data.succs, [tail].into_iter().collect()),
            frequency: shared.frequency + data.frequency,
            likelihood: data.likelihood,
            location: data.location,
            ..shared
        };
    }
    func.order.push(func.blocks.push(shared));
}
