//! Questions and small changes that several passes share.

use super::{Block, BlockData, Cfg, Edge, Function, Op, Type, Value, Values};
use cranelift_codegen::ir::SourceLoc;
use cranelift_entity::SecondaryMap;
use std::sync::Arc;

/// The graph that was last asked for, and the edges that it was made from.
#[derive(Clone, Default)]
pub(super) struct CfgCache {
    edges: Vec<(Block, Block)>,
    blocks: usize,
    cfg: Option<Arc<Cfg>>,
}

impl Function {
    /// How many calls it makes, not counting tail calls.
    pub fn call_count(&mut self) -> usize {
        let cfg = self.cached_cfg();
        let insts = cfg.order.iter().flat_map(|&block| &self.blocks[block].insts);
        insts.filter(|&&inst| matches!(self[inst].op, Op::Call { .. })).count()
    }

    /// As [`Self::cfg`], but it is worked out only if the edges have changed.
    pub fn cached_cfg(&mut self) -> Arc<Cfg> {
        let edges = || {
            self.blocks
                .iter()
                .flat_map(|(from, data)| data.edges.iter().map(move |edge| (from, edge.to)))
        };
        let cache = &mut self.cfg_cache;
        if let Some(cfg) = cache.cfg.as_ref().filter(|_| {
            cache.blocks == self.blocks.len() && edges().eq(cache.edges.iter().copied())
        }) {
            return Arc::clone(cfg);
        }
        cache.edges.clear();
        cache.edges.extend(edges());
        cache.blocks = self.blocks.len();
        let cfg = Arc::new(self.cfg());
        Arc::clone(self.cfg_cache.cfg.insert(cfg))
    }

    /// As [`Op::is_pure`], which cannot tell that of a call.
    pub fn is_pure(&self, inst: Value) -> bool {
        match self[inst].op {
            Op::Call { call } => self.calls[call].pure,
            op => op.is_pure(),
        }
    }

    /// Whether `inst` must stay even if its results are unused.
    pub fn has_effect(&self, inst: Value) -> bool {
        self[inst].op.has_effect() && !self.is_pure(inst)
    }

    /// Every operand in `block`, those of its edges included.
    pub fn operands(&self, block: Block) -> impl Iterator<Item = Value> {
        let data = &self.blocks[block];
        let of_edges = data.edges.iter().flat_map(|edge| &edge.args);
        data.insts.iter().flat_map(|&inst| &self[inst].args).chain(of_edges).copied()
    }

    /// Replaces each operand in `block`, those of its edges included.
    pub fn map_operands(&mut self, block: Block, mut replace: impl FnMut(Value) -> Value) {
        let data = &mut self.blocks[block];
        for &inst in &data.insts {
            self.values[inst].args.iter_mut().for_each(|arg| *arg = replace(*arg));
        }
        data.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = replace(*arg));
    }

    pub fn use_counts(&self, cfg: &Cfg) -> SecondaryMap<Value, u32> {
        let mut counts = self.value_map();
        for &block in &cfg.order {
            self.operands(block).for_each(|operand| counts[operand] += 1);
        }
        counts
    }

    /// A map that need not grow to hold the present values.
    pub fn value_map<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        let mut map = SecondaryMap::new();
        map.resize(self.values.len());
        map
    }

    /// The block that defines each value. For a constant, that is the entry.
    pub fn defining_blocks(&self, cfg: &Cfg) -> SecondaryMap<Value, Block> {
        let mut def_blocks = self.value_map();
        for &block in &cfg.order {
            let data = &self.blocks[block];
            data.params.iter().for_each(|&param| def_blocks[param] = block);
            for &inst in &data.insts {
                def_blocks[inst] = block;
                self.results(inst).for_each(|result| def_blocks[result] = block);
            }
        }
        def_blocks
    }

    /// Which values are used outside the block that defines them.
    pub fn used_outside_block(&self, cfg: &Cfg) -> SecondaryMap<Value, bool> {
        let def_blocks = self.defining_blocks(cfg);
        let mut escaping = self.value_map();
        for &block in &cfg.order {
            self.operands(block)
                .for_each(|operand| escaping[operand] |= def_blocks[operand] != block);
        }
        escaping
    }

    /// The blocks that can be reached, breadth first, and how many edges lead to each.
    pub fn pred_counts(&self) -> (Vec<Block>, SecondaryMap<Block, u32>) {
        let mut counts = SecondaryMap::new();
        counts.resize(self.blocks.len());
        let (mut reached, mut next) = (Vec::with_capacity(self.blocks.len()), 0);
        reached.push(Self::ENTRY);
        while let Some(&block) = reached.get(next) {
            next += 1;
            for edge in &self.blocks[block].edges {
                counts[edge.to] += 1;
                reached.extend((counts[edge.to] == 1).then_some(edge.to));
            }
        }
        (reached, counts)
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Op::Const { bits }, Type::Word)
    }

    /// What `block` branches on, if it ends in a branch.
    pub fn branch_condition(&self, block: Block) -> Option<Value> {
        let terminator = &self[self.terminator(block)];
        matches!(terminator.op, Op::Branch).then(|| terminator.args[0])
    }

    /// `value` as a word plus a constant.
    pub fn split_offset(&self, value: Value) -> (Value, u32) {
        let data = &self[value];
        let offset = if matches!(data.op, Op::Add) { self.as_word(data.args[1]) } else { None };
        offset.map_or((value, 0), |offset| (data.args[0], offset))
    }

    /// The one edge that a branch or switch can take, if there is only one.
    pub fn certain_edge(&self, block: Block) -> Option<usize> {
        let (terminator, edges) = (&self[self.terminator(block)], &self.blocks[block].edges);
        let tested = || self.as_word(terminator.args[0]);
        let chosen = match terminator.op {
            Op::Branch => tested().map(|bits| usize::from(bits == 0)),
            Op::Switch { table } => tested()
                .and_then(|index| self.tables[table].get(index as usize))
                .map(|&edge| edge as usize),
            _ => return None,
        };
        chosen.or_else(|| edges.iter().all(|edge| *edge == edges[0]).then_some(0))
    }

    /// Turns the terminator of `block` into a jump along one of its edges.
    pub fn keep_only_edge(&mut self, block: Block, edge: usize) {
        let terminator = self.terminator(block);
        self[terminator].op = Op::Jump;
        self[terminator].args.clear();
        self.blocks[block].edges.swap(0, edge);
        self.blocks[block].edges.truncate(1);
    }

    /// A new block that does nothing but take `edge`.
    pub fn add_jump_block(&mut self, edge: Edge) -> Block {
        let jump = self.add_value(Op::Jump, Type::NONE, &[], SourceLoc::default());
        let cold = self.blocks[edge.to].cold;
        self.blocks.push(BlockData {
            params: Values::new(),
            insts: vec![jump],
            edges: [edge].into_iter().collect(),
            cold,
        })
    }

    /// Puts a new block on one of the edges of `block`.
    pub fn split_edge(&mut self, block: Block, edge: usize) -> Block {
        let between = self.add_jump_block(self.blocks[block].edges[edge].clone());
        self.blocks[between].cold |= self.blocks[block].cold;
        self.blocks[block].edges[edge] = Edge { to: between, args: Values::new() };
        between
    }
}
