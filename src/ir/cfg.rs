//! The shape of a control-flow graph: order, predecessors, dominators and loops.

use super::Block;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

/// A natural loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// Where its blocks are in [`Cfg::order`].
    pub span: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
struct Node {
    position: u32,
    idom: Block,
    innermost: Option<Loop>,
    /// The numbers of this block's subtree in a preorder walk of the dominator tree.
    subtree: (u32, u32),
}

const UNREACHED: u32 = u32::MAX;

/// Facts about the blocks that can be reached from block zero. It serves machine code too.
pub struct Cfg {
    /// A reverse postorder in which each loop's blocks are together.
    pub order: Vec<Block>,
    /// Inner loops come before the loops that hold them.
    pub loops: PrimaryMap<Loop, LoopData>,
    nodes: Vec<Node>,
    pred_starts: Vec<u32>,
    preds: Vec<Block>,
}

impl Cfg {
    pub fn new<I: DoubleEndedIterator<Item = Block>>(
        blocks: usize,
        successors: impl Fn(Block) -> I,
    ) -> Self {
        let node =
            Node { position: UNREACHED, idom: Block::new(0), innermost: None, subtree: (0, 1) };
        let mut cfg = Self {
            order: Vec::with_capacity(blocks),
            loops: PrimaryMap::new(),
            nodes: vec![node; blocks],
            pred_starts: vec![0; blocks + 1],
            preds: Vec::new(),
        };
        cfg.find_order(&successors);
        cfg.find_predecessors(&successors);
        cfg.find_dominators();
        cfg.find_loops();
        cfg.gather_loops();
        cfg
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block.index()].position != UNREACHED
    }

    /// The block's index in [`Self::order`].
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block.index()].position as usize
    }

    /// One entry for each edge that leads here.
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.preds
            [self.pred_starts[block.index()] as usize..self.pred_starts[block.index() + 1] as usize]
    }

    /// The immediate dominator. The entry's is itself.
    pub fn idom(&self, block: Block) -> Block {
        self.nodes[block.index()].idom
    }

    /// Every block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, size) = self.nodes[above.index()].subtree;
        self.nodes[below.index()].subtree.0.wrapping_sub(start) < size
    }

    pub fn common_dominator(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.idom(a);
        }
        a
    }

    pub fn innermost_loop(&self, block: Block) -> Option<Loop> {
        self.nodes[block.index()].innermost
    }

    /// The loop that `block` is the header of.
    pub fn headed_loop(&self, block: Block) -> Option<Loop> {
        self.innermost_loop(block).filter(|&lp| self.loops[lp].header == block)
    }

    pub fn loop_depth(&self, block: Block) -> u32 {
        self.innermost_loop(block).map_or(0, |lp| self.loops[lp].depth)
    }

    pub fn in_loop(&self, block: Block, lp: Loop) -> bool {
        self.loops[lp].span.contains(&self.position(block))
    }

    /// The header first, and inner loops' blocks included.
    pub fn loop_blocks(&self, lp: Loop) -> &[Block] {
        &self.order[self.loops[lp].span.clone()]
    }

    fn number_blocks(&mut self) {
        for (position, block) in self.order.iter().enumerate() {
            self.nodes[block.index()].position = position as u32;
        }
    }

    fn find_order<I: DoubleEndedIterator<Item = Block>>(
        &mut self,
        successors: impl Fn(Block) -> I,
    ) {
        let entry = Block::new(0);
        self.nodes[0].position = 0;
        let mut stack = vec![(entry, successors(entry))];
        while let Some((block, rest)) = stack.last_mut() {
            match rest.rfind(|next| !self.is_reachable(*next)) {
                Some(next) => {
                    self.nodes[next.index()].position = 0;
                    stack.push((next, successors(next)));
                }
                None => {
                    self.order.push(*block);
                    stack.pop();
                }
            }
        }
        self.order.reverse();
        self.number_blocks();
    }

    fn find_predecessors<I: Iterator<Item = Block>>(&mut self, successors: impl Fn(Block) -> I) {
        for to in self.order.iter().flat_map(|&block| successors(block)) {
            self.pred_starts[to.index()] += 1;
        }
        let mut total = 0;
        for start in &mut self.pred_starts {
            total += *start;
            *start = total;
        }
        self.preds = vec![Block::new(0); total as usize];
        for &block in self.order.iter().rev() {
            for to in successors(block) {
                self.pred_starts[to.index()] -= 1;
                self.preds[self.pred_starts[to.index()] as usize] = block;
            }
        }
    }

    /// Cooper, Harvey and Kennedy's iteration over the reverse postorder.
    fn find_dominators(&mut self) {
        let (mut first_round, mut again) = (true, true);
        while std::mem::take(&mut again) {
            for position in 1..self.order.len() {
                let block = self.order[position];
                // Latest first, so that a long chain of predecessors is climbed only once.
                let known = self.preds(block).iter().rev().copied().filter(|&pred| {
                    let skip = first_round && self.position(pred) >= position;
                    again |= skip;
                    !skip
                });
                let idom = known.reduce(|a, b| self.meet(a, b)).expect("the block was reached");
                again |= !first_round && idom != self.idom(block);
                self.nodes[block.index()].idom = idom;
            }
            first_round = false;
        }
        for block in self.order[1..].iter().rev() {
            let Node { idom, subtree, .. } = self.nodes[block.index()];
            self.nodes[idom.index()].subtree.1 += subtree.1;
        }
        let mut next_child = vec![1; self.nodes.len()];
        for block in &self.order[1..] {
            let node = &mut self.nodes[block.index()];
            node.subtree.0 = next_child[node.idom.index()];
            next_child[node.idom.index()] += node.subtree.1;
            next_child[block.index()] = node.subtree.0 + 1;
        }
    }

    fn meet(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if self.position(a) > self.position(b) { a = self.idom(a) } else { b = self.idom(b) }
        }
        a
    }

    fn find_loops(&mut self) {
        let mut work = Vec::new();
        for position in (1..self.order.len()).rev() {
            let header = self.order[position];
            work.extend(self.preds(header).iter().filter(|&&pred| self.dominates(header, pred)));
            if work.is_empty() {
                continue;
            }
            let lp = self.loops.push(LoopData { header, parent: None, depth: 1, span: 0..1 });
            self.nodes[header.index()].innermost = Some(lp);
            while let Some(block) = work.pop() {
                let Some(mut inner) = self.innermost_loop(block) else {
                    self.nodes[block.index()].innermost = Some(lp);
                    self.loops[lp].span.end += 1;
                    work.extend(self.preds(block));
                    continue;
                };
                while let Some(parent) = self.loops[inner].parent {
                    inner = parent;
                }
                if inner != lp {
                    self.loops[inner].parent = Some(lp);
                    self.loops[lp].span.end += self.loops[inner].span.end;
                    work.extend(self.preds(self.loops[inner].header));
                }
            }
        }
    }

    /// Gives each loop a run of places where its header stood, and fills the runs in order.
    fn gather_loops(&mut self) {
        let mut next_place = vec![0; self.loops.len() + 1];
        let counter = |lp: Option<Loop>| lp.map_or(0, |lp| lp.index() + 1);
        for block in self.order.clone() {
            if let Some(lp) = self.headed_loop(block) {
                let (parent, size) = (self.loops[lp].parent, self.loops[lp].span.end);
                let start = next_place[counter(parent)];
                next_place[counter(parent)] += size;
                next_place[counter(Some(lp))] = start;
                self.loops[lp].span = start..start + size;
                self.loops[lp].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            }
            let place = &mut next_place[counter(self.innermost_loop(block))];
            self.order[*place] = block;
            *place += 1;
        }
        self.number_blocks();
    }
}
