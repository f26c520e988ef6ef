//! A control-flow graph's order, predecessors, dominator tree and loop forest.
//!
//! It serves LLVM IR, CLIF, the word-level form and machine code alike. A block's immediate
//! dominator is the nearest common dominator of its predecessors (Cooper, Harvey and Kennedy), and
//! a loop is all that reaches a back edge without passing its header.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

/// A natural loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData<B> {
    pub header: B,
    /// The last block that every trip goes through: the nearest common dominator of the latches.
    pub bottom: B,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// Where its blocks are in [`Cfg::order`].
    pub span: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
struct Node<B> {
    position: u32,
    idom: B,
    /// A dominator further up, and how many levels. As in a skew-binary list, these make any climb
    /// logarithmic.
    skip: (B, u32),
    innermost: Option<Loop>,
    /// The numbers of this block's subtree in a preorder walk of the dominator tree.
    subtree: (u32, u32),
}

const UNREACHED: u32 = u32::MAX;

/// Facts about the blocks that can be reached from the entry.
pub struct Cfg<B> {
    /// A reverse postorder in which each loop's blocks are together.
    pub order: Vec<B>,
    /// Inner loops come before the loops that hold them.
    pub loops: PrimaryMap<Loop, LoopData<B>>,
    /// Whether every cycle is a natural loop, which has one way in.
    pub is_reducible: bool,
    nodes: Vec<Node<B>>,
    pred_starts: Vec<u32>,
    preds: Vec<B>,
}

impl<B: EntityRef> Cfg<B> {
    /// For a graph whose entry is block zero.
    pub fn new<I: DoubleEndedIterator<Item = B>>(
        blocks: usize,
        successors: impl Fn(B) -> I,
    ) -> Self {
        Self::with_entry(B::new(0), blocks, successors)
    }

    pub fn with_entry<I: DoubleEndedIterator<Item = B>>(
        entry: B,
        blocks: usize,
        successors: impl Fn(B) -> I,
    ) -> Self {
        let (position, skip) = (UNREACHED, (entry, 0));
        let node = Node { position, idom: entry, skip, innermost: None, subtree: (0, 1) };
        let mut cfg = Self {
            order: Vec::with_capacity(blocks),
            loops: PrimaryMap::new(),
            is_reducible: true,
            nodes: vec![node; blocks],
            pred_starts: vec![0; blocks + 1],
            preds: Vec::new(),
        };
        cfg.find_order(entry, &successors);
        cfg.find_predecessors(&successors);
        cfg.find_dominators();
        cfg.find_loops();
        cfg.gather_loops();
        cfg
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.nodes[block.index()].position != UNREACHED
    }

    /// The block's index in [`Self::order`].
    pub fn position(&self, block: B) -> usize {
        self.nodes[block.index()].position as usize
    }

    /// One entry for each edge that leads here.
    pub fn preds(&self, block: B) -> &[B] {
        &self.preds
            [self.pred_starts[block.index()] as usize..self.pred_starts[block.index() + 1] as usize]
    }

    /// The immediate dominator. The entry's is itself.
    pub fn idom(&self, block: B) -> B {
        self.nodes[block.index()].idom
    }

    /// Every block dominates itself.
    pub fn dominates(&self, above: B, below: B) -> bool {
        let (start, size) = self.nodes[above.index()].subtree;
        self.nodes[below.index()].subtree.0.wrapping_sub(start) < size
    }

    pub fn common_dominator(&self, mut a: B, mut b: B) -> B {
        while a != b {
            if self.position(a) < self.position(b) {
                std::mem::swap(&mut a, &mut b);
            }
            let Node { idom, skip: (skip, _), .. } = self.nodes[a.index()];
            a = if self.position(skip) >= self.position(b) { skip } else { idom };
        }
        a
    }

    /// The dominator tree in preorder. A block follows its predecessors, but for back edges.
    pub fn dominator_preorder(&self) -> Vec<B> {
        let mut preorder = self.order.clone();
        for &block in &self.order {
            preorder[self.nodes[block.index()].subtree.0 as usize] = block;
        }
        preorder
    }

    pub fn innermost_loop(&self, block: B) -> Option<Loop> {
        self.nodes[block.index()].innermost
    }

    /// The loop that `block` is the header of.
    pub fn headed_loop(&self, block: B) -> Option<Loop> {
        self.innermost_loop(block).filter(|&lp| self.loops[lp].header == block)
    }

    pub fn loop_depth(&self, block: B) -> u32 {
        self.innermost_loop(block).map_or(0, |lp| self.loops[lp].depth)
    }

    pub fn in_loop(&self, block: B, lp: Loop) -> bool {
        self.loops[lp].span.contains(&self.position(block))
    }

    /// The header first, and inner loops' blocks included.
    pub fn loop_blocks(&self, lp: Loop) -> &[B] {
        &self.order[self.loops[lp].span.clone()]
    }

    /// The blocks from which a loop is entered, one for each edge.
    pub fn loop_entries(&self, lp: Loop) -> impl Iterator<Item = B> {
        self.preds(self.loops[lp].header).iter().copied().filter(move |&it| !self.in_loop(it, lp))
    }

    /// The loops with at most `height` levels inside them, inner ones first.
    pub fn low_loops(&self, height: u32) -> Vec<Loop> {
        let mut heights = vec![0; self.loops.len()];
        for (lp, data) in &self.loops {
            if let Some(parent) = data.parent {
                heights[parent.index()] = heights[parent.index()].max(heights[lp.index()] + 1);
            }
        }
        self.loops.keys().filter(|lp| heights[lp.index()] <= height).collect()
    }

    fn number_blocks(&mut self) {
        for (position, block) in self.order.iter().enumerate() {
            self.nodes[block.index()].position = position as u32;
        }
    }

    fn find_order<I: DoubleEndedIterator<Item = B>>(
        &mut self,
        entry: B,
        successors: impl Fn(B) -> I,
    ) {
        self.nodes[entry.index()].position = 0;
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

    fn find_predecessors<I: Iterator<Item = B>>(&mut self, successors: impl Fn(B) -> I) {
        for to in self.order.iter().flat_map(|&block| successors(block)) {
            self.pred_starts[to.index()] += 1;
        }
        let mut total = 0;
        for start in &mut self.pred_starts {
            total += *start;
            *start = total;
        }
        self.preds = vec![B::new(0); total as usize];
        for &block in self.order.iter().rev() {
            for to in successors(block) {
                self.pred_starts[to.index()] -= 1;
                self.preds[self.pred_starts[to.index()] as usize] = block;
            }
        }
    }

    /// One round is enough for a reducible graph, in which back edges change nothing.
    fn find_dominators(&mut self) {
        for position in 1..self.order.len() {
            let idom = self.dominator_of_preds(position, position);
            let (above, levels) = self.nodes[idom.index()].skip;
            let (beyond, more) = self.nodes[above.index()].skip;
            let node = &mut self.nodes[self.order[position].index()];
            node.idom = idom;
            node.skip = if levels == more { (beyond, levels + more + 1) } else { (idom, 1) };
        }
        self.number_dominator_tree();
        self.is_reducible = self.order.iter().all(|&block| {
            let mut preds = self.preds(block).iter();
            preds.all(|&it| self.position(it) < self.position(block) || self.dominates(block, it))
        });
        if self.is_reducible {
            return;
        }
        self.nodes.iter_mut().for_each(|it| (it.skip, it.subtree) = ((it.idom, 1), (0, 1)));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for position in 1..self.order.len() {
                let idom = self.dominator_of_preds(position, self.order.len());
                let node = &mut self.nodes[self.order[position].index()];
                changed |= idom != node.idom;
                (node.idom, node.skip) = (idom, (idom, 1));
            }
        }
        self.number_dominator_tree();
    }

    /// What dominates a block's predecessors, of those that come before `limit`.
    fn dominator_of_preds(&self, position: usize, limit: usize) -> B {
        // Latest first, so that a long chain of predecessors is climbed only once.
        let preds = self.preds(self.order[position]).iter().rev().copied();
        let known = preds.filter(|&pred| self.position(pred) < limit);
        known.reduce(|a, b| self.common_dominator(a, b)).expect("the block was reached")
    }

    fn number_dominator_tree(&mut self) {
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

    fn find_loops(&mut self) {
        // For each loop, one around it: a union-find forest whose roots are outermost so far.
        let (mut work, mut outer) = (Vec::new(), PrimaryMap::<Loop, Loop>::new());
        for position in (1..self.order.len()).rev() {
            let header = self.order[position];
            work.extend(self.preds(header).iter().filter(|&&pred| self.dominates(header, pred)));
            let latches = work.iter().rev().copied();
            let Some(bottom) = latches.reduce(|a, b| self.common_dominator(a, b)) else { continue };
            let lp =
                self.loops.push(LoopData { header, bottom, parent: None, depth: 1, span: 0..1 });
            outer.push(lp);
            self.nodes[header.index()].innermost = Some(lp);
            while let Some(block) = work.pop() {
                let Some(mut inner) = self.innermost_loop(block) else {
                    self.nodes[block.index()].innermost = Some(lp);
                    self.loops[lp].span.end += 1;
                    work.extend(self.preds(block));
                    continue;
                };
                while outer[inner] != inner {
                    outer[inner] = outer[outer[inner]];
                    inner = outer[inner];
                }
                if inner != lp {
                    (self.loops[inner].parent, outer[inner]) = (Some(lp), lp);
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

#[cfg(test)]
mod tests {
    use super::*;
    use cranelift_codegen::ir::Block;

    /// The blocks that `from` leads to without going through `avoided`.
    fn reached(edges: &[Vec<usize>], from: usize, avoided: usize) -> Vec<bool> {
        let (mut seen, mut pending) = (vec![false; edges.len()], vec![from]);
        while let Some(block) = pending.pop() {
            if block != avoided && !std::mem::replace(&mut seen[block], true) {
                pending.extend(&edges[block]);
            }
        }
        seen
    }

    #[test]
    fn dominators_and_loops_meet_their_definitions() {
        let (mut rng, mut reducible) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..500 {
            let count = rng.usize(2..30);
            let mut near =
                |from: usize| (from + rng.usize(..6)).saturating_sub(2).clamp(1, count - 1);
            let edges: Vec<Vec<_>> =
                (0..count).map(|from| vec![(from + 1).min(count - 1), near(from)]).collect();
            let cfg =
                Cfg::new(count, |it: Block| edges[it.index()].iter().map(|&to| Block::new(to)));
            reducible += usize::from(cfg.is_reducible);
            for &above in &cfg.order {
                let without = reached(&edges, 0, above.index());
                let is_latch = |it: usize| !without[it] && edges[it].contains(&above.index());
                for &block in &cfg.order {
                    assert_eq!(cfg.dominates(above, block), !without[block.index()], "{edges:?}");
                    let onward = reached(&edges, block.index(), above.index());
                    let inside =
                        (0..count).any(|it| is_latch(it) && (onward[it] || block == above));
                    let found = cfg.headed_loop(above).is_some_and(|lp| cfg.in_loop(block, lp));
                    assert_eq!(found, inside, "{edges:?}");
                    let both = |it: &Block| cfg.dominates(*it, above) && cfg.dominates(*it, block);
                    let nearest = cfg.order.iter().copied().rfind(both);
                    assert_eq!(Some(cfg.common_dominator(above, block)), nearest, "{edges:?}");
                }
            }
        }
        assert!((50..450).contains(&reducible), "{reducible} graphs were reducible");
    }
}
