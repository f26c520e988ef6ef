//! The shape of a function's control flow: order, dominance, and which blocks seldom run.

use super::Builtin;
use crate::ast::{BlockId, Body, Exit, Operation, Place, Tail};
use crate::error::{Fault, Result};
use crate::symbols::Unit;
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use std::ops::Range;

/// An edge is cold when its weight is below one part in this many.
const COLD_ODDS: u64 = 100;

pub struct Flow {
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<BlockId>,
    /// Whether the function calls the like of `setjmp`.
    pub returns_twice: bool,
    /// Where a `musttail` call is, if there is one.
    pub required_tail_call: Option<Place>,
    /// The blocks that trap before they reach their terminator.
    trapping: EntitySet<BlockId>,
    /// Each block's index in `order`.
    position: SecondaryMap<BlockId, Option<u32>>,
    /// By position: the numbers of the blocks that it dominates, in a preorder of the tree.
    dominated: Vec<Range<u32>>,
    cold: EntitySet<BlockId>,
}

impl Flow {
    pub fn new(unit: &Unit<'_>, body: &Body<'_>) -> Result<Self> {
        let mut flow = Self {
            order: Vec::with_capacity(body.blocks.len()),
            returns_twice: false,
            required_tail_call: None,
            trapping: EntitySet::new(),
            position: SecondaryMap::with_capacity(body.blocks.len()),
            dominated: Vec::new(),
            cold: EntitySet::new(),
        };
        for (id, block) in body.blocks.iter() {
            if block.terminator.targets.contains(&BlockId::ENTRY) {
                return Err(
                    Fault::new("nothing may branch to the entry block").at(block.end.offset)
                );
            }
            flow.note_calls(unit, body, id);
        }
        flow.sort(body);
        flow.find_dominators(body);
        flow.spread_cold(unit, body);
        Ok(flow)
    }

    pub fn successors<'b>(&self, body: &'b Body<'_>, block: BlockId) -> &'b [BlockId] {
        if self.trapping.contains(block) { &[] } else { &body.blocks[block].terminator.targets }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block].is_some()
    }

    pub fn is_cold(&self, block: BlockId) -> bool {
        self.cold.contains(block)
    }

    pub fn dominates(&self, upper: BlockId, lower: BlockId) -> bool {
        upper == lower
            || self.dominated[self.index(upper)].contains(&self.dominated[self.index(lower)].start)
    }

    fn index(&self, block: BlockId) -> usize {
        self.position[block].expect("only reachable blocks are asked about") as usize
    }

    fn note_calls(&mut self, unit: &Unit<'_>, body: &Body<'_>, block: BlockId) {
        let mut cold = matches!(body.blocks[block].terminator.kind, Exit::Unreachable);
        for instruction in body.instructions(block) {
            let Operation::Call(call) = &instruction.operation else { continue };
            let traits = unit.call_traits(call);
            cold |= traits.cold;
            self.returns_twice |= traits.returns_twice;
            if call.tail == Tail::Must {
                self.required_tail_call = Some(instruction.place);
            }
            if let Some((Builtin::Trap, _)) = unit.builtin(instruction) {
                self.trapping.insert(block);
            }
        }
        if cold {
            self.cold.insert(block);
        }
    }

    fn sort(&mut self, body: &Body<'_>) {
        let mut seen = EntitySet::with_capacity(body.blocks.len());
        let mut stack = vec![(BlockId::ENTRY, self.successors(body, BlockId::ENTRY).iter())];
        while let Some((block, successors)) = stack.last_mut() {
            match successors.next_back() {
                Some(&next) if seen.insert(next) => {
                    stack.push((next, self.successors(body, next).iter()))
                }
                Some(_) => {}
                None => {
                    self.order.push(*block);
                    stack.pop();
                }
            }
        }
        self.order.reverse();
        for (position, &block) in (0..).zip(&self.order) {
            self.position[block] = Some(position);
        }
    }

    fn find_dominators(&mut self, body: &Body<'_>) {
        // Each edge moves its target's dominator up to what the two ends have in common.
        let mut parent: Vec<Option<usize>> = vec![None; self.order.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, &block) in self.order.iter().enumerate() {
                for to in self.successors(body, block).iter().map(|&to| self.index(to)) {
                    let (mut one, mut other) = (from, parent[to].unwrap_or(from));
                    while one != other {
                        (one, other) = (one.min(other), parent[one.max(other)].unwrap_or(0));
                    }
                    // A forward edge is seen before anything depends on its target.
                    changed |= parent[to].replace(one) != Some(one) && to <= from;
                }
            }
        }
        let mut sizes = vec![1; parent.len()];
        for (child, parent) in parent.iter().enumerate().rev() {
            if let &Some(parent) = parent {
                sizes[parent] += sizes[child];
            }
        }
        let mut next_free = vec![0; parent.len()];
        for (child, parent) in parent.into_iter().enumerate() {
            let start = parent.map_or(0, |parent| next_free[parent]);
            if let Some(parent) = parent {
                next_free[parent] += sizes[child];
            }
            next_free[child] = start + 1;
            self.dominated.push(start..start + sizes[child]);
        }
    }

    /// For each block, the positions of the headers of the loops around it, the innermost last.
    fn loops(&self, body: &Body<'_>) -> SecondaryMap<BlockId, SmallVec<[usize; 4]>> {
        let mut loops = SecondaryMap::<BlockId, SmallVec<_>>::new();
        for (position, &block) in self.order.iter().enumerate().rev() {
            let mut headers = SmallVec::<[usize; 4]>::new();
            for &next in self.successors(body, block) {
                let around = loops[next].iter().copied().chain([self.index(next)]);
                headers.extend(around.filter(|&header| header <= position));
            }
            headers.sort_unstable();
            headers.dedup();
            loops[block] = headers;
        }
        loops
    }

    /// A block is cold if it only leads to cold blocks, or if only cold edges lead to it.
    fn spread_cold(&mut self, unit: &Unit<'_>, body: &Body<'_>) {
        for &block in self.order.iter().rev() {
            let successors = self.successors(body, block);
            if !successors.is_empty() && successors.iter().all(|&next| self.cold.contains(next)) {
                self.cold.insert(block);
            }
        }
        // Where everything is cold, nothing is colder than the rest.
        if self.cold.contains(BlockId::ENTRY) {
            self.cold.clear();
        }
        let has_weights = body.blocks.values().any(|block| block.profile.is_some());
        let loops = if has_weights { self.loops(body) } else { SecondaryMap::new() };
        let mut warm = EntitySet::with_capacity(body.blocks.len());
        warm.insert(BlockId::ENTRY);
        for &block in &self.order {
            if !warm.contains(block) || self.cold.contains(block) {
                self.cold.insert(block);
                continue;
            }
            let weights =
                body.blocks[block].profile.and_then(|node| unit.ir.branch_weights.get(&node));
            let weights = weights.map_or(&[][..], Vec::as_slice);
            let most = weights.iter().copied().max().map_or(0, u64::from);
            for (index, &next) in self.successors(body, block).iter().enumerate() {
                let is_rare =
                    weights.get(index).is_some_and(|&weight| u64::from(weight) * COLD_ODDS < most);
                // However seldom a loop is left, what follows it runs as often as what came before.
                let leaves_loop =
                    loops[block].last().is_some_and(|header| !loops[next].contains(header));
                if !is_rare || leaves_loop {
                    warm.insert(next);
                }
            }
        }
    }
}
