//! Searches for an order of blocks whose jumps take fewer bytes, by how far each kind reaches. For
//! each jump that is not as short as it could be, it tries moving either end next to the other.
//! ```text
//! cmp r0, #0; beq.w 1f  =>      cbz r0, 1f
//! ...; bx lr                    ...; bx lr
//! (300 bytes)               1:  ...
//! 1: ...                        (300 bytes)
//! ```

use super::tail_merging::merge_key;
use crate::ir::Block;
use crate::layout::Emit;
use crate::machine::{Exit, Function, Inst};
use cranelift_entity::EntityRef;
use std::ops::Range;

/// How many orders are priced for one function, which keeps the search linear.
const EFFORT: usize = 400;

/// How far a branch that tests a register for zero reaches, and a table of bytes.
const ZERO_TEST_REACH: i32 = 126;
const BYTE_TABLE_REACH: i32 = 510;

/// Costs count sixteenths of a byte, so that a jump which runs often can cost a little more.
const BYTE: i32 = 16;

#[derive(Clone, Copy, Default)]
struct Node {
    /// With the jumps that it has in the first order.
    size: i32,
    /// What it costs in time to jump to each successor.
    delays: [i32; 2],
    tests_zero: bool,
}

struct Search<'a, B: Emit> {
    backend: &'a B,
    func: &'a Function<B::Inst>,
    nodes: Vec<Node>,
    /// The size of a short jump.
    short: i32,
    addresses: Vec<i32>,
}

pub fn run<B: Emit>(backend: &B, func: &mut Function<B::Inst>) {
    if func.order.len() >= 4 {
        reorder(backend, func);
    }
    fall_into_returns(func);
}

/// Drops a copy of a return that has come to lie right before the original.
fn fall_into_returns<I: Inst>(func: &mut Function<I>) {
    if func.frame.no_merge {
        return;
    }
    for position in 1..func.order.len() {
        let pair = [func.order[position - 1], func.order[position]];
        let (block, next) = (&func.blocks[pair[0]], &func.blocks[pair[1]]);
        if block.exit == Exit::Leave
            && next.exit == Exit::Leave
            && let Some(start) = block.items.len().checked_sub(next.items.len())
            && block.items[start..].iter().map(merge_key).eq(next.items.iter().map(merge_key))
            && !next.items.is_empty()
        {
            func.merge_notes(&pair, next.items.len());
            let block = &mut func.blocks[pair[0]];
            block.items.truncate(start);
            (block.exit, block.succs) = (Exit::Goto, [pair[1]].into_iter().collect());
        }
    }
}

fn reorder<B: Emit>(backend: &B, func: &mut Function<B::Inst>) {
    let mut order = std::mem::take(&mut func.order);
    let mut search = Search::new(backend, func, &order);
    let (mut best, mut trial) = (search.cost(&order), Vec::new());
    let mut effort = EFFORT;
    let mut improved = true;
    while std::mem::take(&mut improved) {
        for (from, to) in search.dear_edges(&order) {
            for (moved, place) in search.moves(&order, from, to) {
                if effort == 0
                    || moved.start == 0
                    || place == 0
                    || (moved.start..=moved.end).contains(&place)
                {
                    continue;
                }
                effort -= 1;
                trial.clone_from(&order);
                match place < moved.start {
                    true => trial[place..moved.end].rotate_right(moved.len()),
                    false => trial[moved.start..place].rotate_left(moved.len()),
                }
                let cost = search.cost(&trial);
                if cost < best {
                    (best, improved) = (cost, effort > 0);
                    std::mem::swap(&mut order, &mut trial);
                    break;
                }
            }
        }
    }
    func.order = order;
}

impl<'a, B: Emit> Search<'a, B> {
    fn new(backend: &'a B, func: &'a Function<B::Inst>, order: &[Block]) -> Self {
        let short = backend.size(&Inst::jump(None, order[0])) as i32;
        let mut nodes = vec![Node::default(); func.blocks.len()];
        for (position, &block) in order.iter().enumerate() {
            let data = &func.blocks[block];
            let jumps = match &data.exit {
                Exit::Switch(table) => table.len() as i32,
                _ => {
                    short
                        * data
                            .succs
                            .iter()
                            .filter(|&it| Some(it) != order.get(position + 1))
                            .count() as i32
                }
            };
            let shares = [data.likelihood, 1.0 - data.likelihood];
            nodes[block.index()] = Node {
                size: data.items.iter().map(|it| backend.size(&it.inst) as i32).sum::<i32>()
                    + jumps,
                delays: shares
                    .map(|share| (2.0 * (share * data.frequency).sqrt()).min(64.0) as i32),
                tests_zero: backend.tests_zero(data),
            };
        }
        Self { backend, func, nodes, short, addresses: vec![0; func.blocks.len()] }
    }

    fn place(&mut self, order: &[Block]) {
        let mut address = 0;
        for block in order {
            self.addresses[block.index()] = address;
            address += self.nodes[block.index()].size;
        }
    }

    fn cost(&mut self, order: &[Block]) -> i32 {
        self.place(order);
        let exits = order.iter().enumerate();
        exits
            .map(|(position, &block)| self.exit_cost(block, order.get(position + 1).copied()))
            .sum()
    }

    fn distance(&self, from: Block, to: Block) -> i32 {
        self.addresses[to.index()] - self.addresses[from.index()] - self.nodes[from.index()].size
    }

    fn jump_bytes(&self, from: Block, to: Block) -> i32 {
        let reach =
            self.backend.short_branch_reach() as i32 * if B::JUMPS_ARE_SHORT { 1 } else { 8 };
        if self.distance(from, to).abs() < reach { self.short } else { 2 * self.short }
    }

    fn branch_bytes(&self, from: Block, to: Block) -> i32 {
        match self.distance(from, to) {
            0..ZERO_TEST_REACH if self.nodes[from.index()].tests_zero => 0,
            distance if distance.unsigned_abs() + 4 < self.backend.short_branch_reach() => {
                self.short
            }
            _ if self.backend.far_branch_skips() => self.short + self.jump_bytes(from, to),
            _ => 2 * self.short,
        }
    }

    fn exit_cost(&self, block: Block, next: Option<Block>) -> i32 {
        let (data, delays) = (&self.func.blocks[block], self.nodes[block.index()].delays);
        let jump = |index: usize| match data.succs[index] {
            to if Some(to) == next => 0,
            to => BYTE * self.jump_bytes(block, to) + delays[index],
        };
        match &data.exit {
            Exit::Leave => 0,
            Exit::Goto | Exit::Catch => jump(0),
            Exit::Branch(_) => {
                let taken = data.taken_successor(next);
                BYTE * self.branch_bytes(block, data.succs[taken]) + delays[taken] + jump(1 - taken)
            }
            Exit::Switch(_) if B::JUMPS_ARE_SHORT => 0,
            // A table reaches back through a jump.
            Exit::Switch(table) => {
                let distances = || data.succs.iter().map(|&to| self.distance(block, to));
                let is_long = distances().any(|it| it + table.len() as i32 > BYTE_TABLE_REACH);
                let detours = distances().filter(|&it| it < 0).count() as i32;
                BYTE * (self.short * detours + if is_long { table.len() as i32 } else { 0 })
            }
        }
    }

    /// The edges out of each block whose exit could be shorter.
    fn dear_edges(&mut self, order: &[Block]) -> Vec<(Block, Block)> {
        self.place(order);
        let mut edges = Vec::new();
        for (position, &block) in order.iter().enumerate() {
            let (data, next) = (&self.func.blocks[block], order.get(position + 1).copied());
            let branches =
                matches!(data.exit, Exit::Branch(_)) && !self.nodes[block.index()].tests_zero;
            let delay: i32 = self.nodes[block.index()].delays.iter().sum();
            if self.exit_cost(block, next)
                > BYTE * self.short * i32::from(branches) + delay.min(BYTE)
            {
                let succs =
                    data.succs.iter().filter(|&&to| Some(to) != next || data.succs.len() == 2);
                edges.extend(succs.map(|&to| (block, to)));
            }
        }
        edges
    }

    /// Runs of blocks, each with the position that it could move in front of.
    fn moves(&self, order: &[Block], from: Block, to: Block) -> [(Range<usize>, usize); 7] {
        let falls_into = |position: usize| {
            let before = &self.func.blocks[order[position - 1]];
            !matches!(before.exit, Exit::Switch(_)) && before.succs.contains(&order[position])
        };
        let [(from, source), (to, target)] = [from, to].map(|block| {
            let at = order.iter().position(|&it| it == block).expect("it is in use");
            let start = (1..=at).rev().find(|&it| !falls_into(it)).unwrap_or(0);
            (at, start..(at + 1..order.len()).find(|&it| !falls_into(it)).unwrap_or(order.len()))
        });
        [
            (target.clone(), source.end),
            (source.clone(), target.start),
            (to..target.end, from + 1),
            (source.start..from + 1, to),
            (target.clone(), source.start),
            (source.clone(), target.end),
            (from + 1..source.end, target.end),
        ]
    }
}
