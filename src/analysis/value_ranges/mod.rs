//! Value range analysis of CLIF's integers of up to 32 bits.
//!
//! A walk over the dominator tree gives each value a range, and narrows it by the branches taken
//! and the traps passed. A loop's variables start with no bound but what their steps and the trip
//! count give. Each further walk assumes only what the last one proved, so stopping after any walk
//! is sound. What it finds lets [`Folds`] simplify the function:
//!
//! ```text
//! block1(i):                         block1(i):              ; i is in 0..=9
//!     trapz i < 10                       x = unchecked_ushr y, i
//!     x = ushr y, i                      brif i + 1 != 10, block1(i + 1), block2
//!     brif i + 1 != 10, block1(i + 1), block2
//! ```

mod evaluate;
mod folds;
mod induction;
mod trivial_phis;

pub use folds::Folds;
pub(crate) use folds::run;
pub use induction::{ExitCondition, Induction};
pub use trivial_phis::remove_trivial_phis;
pub(crate) use trivial_phis::{alias_trivial_phis, remove_unreachable, retain_params};

use super::ssa::destinations;
use super::{Loop, Offset, Range, SsaGraph};
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

/// Enough for a pointer that an inner loop advances for an outer one.
const WALKS: usize = 3;

/// The ranges at one point of the walk. Afterwards, those that hold everywhere.
pub struct ValueRanges<'a> {
    pub graph: &'a SsaGraph<'a>,
    pub folds: Folds,
    /// Only roots have ranges, so what is learnt about `x + 4` holds for `x + 8` as well.
    ranges: SecondaryMap<Value, Option<Range>>,
    undo: Vec<(Value, Option<Range>)>,
    /// For each parameter, what this walk has seen on forward edges and on back edges.
    incoming: SecondaryMap<Value, [Option<Range>; 2]>,
    /// For each variable of a loop, how far it gets from its initial value.
    displacements: SecondaryMap<Value, Option<Range>>,
    /// For each loop's header, the most times that it is gone back to.
    trip_counts: SecondaryMap<Block, Option<u32>>,
    /// The blocks that this walk has found a way into.
    reached: EntitySet<Block>,
}

impl<'a> ValueRanges<'a> {
    /// Analyses a reducible function, given the ranges of its first parameters.
    ///
    /// `observe` sees each instruction that can be reached, and may add what it knows. Its notes
    /// start afresh with each walk.
    pub fn compute<Notes: Default>(
        graph: &'a SsaGraph<'a>,
        params: &[Range],
        mut observe: impl FnMut(&mut Self, &mut Notes, Block, Inst),
    ) -> (Self, Notes) {
        assert!(graph.cfg.is_reducible, "a cycle with no header would be taken for a line");
        let (folds, ranges, undo, incoming, displacements, trip_counts, reached, mut notes) =
            Default::default();
        let mut this =
            Self { graph, folds, ranges, undo, incoming, displacements, trip_counts, reached };
        this.ranges.resize(graph.func.dfg.num_values());
        let order = graph.cfg.dominator_preorder();
        for (&param, &range) in graph.func.dfg.block_params(order[0]).iter().zip(params) {
            this.define(param, range);
        }
        for _ in 0..if graph.cfg.loops.is_empty() { 1 } else { WALKS } {
            (this.folds, this.reached, notes) = Default::default();
            let mut scopes: Vec<(Block, usize)> = Vec::new();
            for &block in &order {
                while let Some((_, mark)) = scopes.pop_if(|it| !graph.cfg.dominates(it.0, block)) {
                    this.forget(mark);
                }
                scopes.push((block, this.undo.len()));
                if this.reached.contains(block) {
                    this.enter(block);
                } else if block != order[0] {
                    continue;
                }
                for inst in graph.func.layout.block_insts(block) {
                    this.visit(block, inst);
                    observe(&mut this, &mut notes, block, inst);
                }
            }
            this.forget(0);
        }
        (this, notes)
    }

    /// For a value that the walk has not reached, this is what the last walk found at its definition.
    /// Of a value that is not analysed, it is every number of 32 bits.
    pub fn range(&self, value: Value) -> Range {
        let Offset { root, offset } = self.graph.offset(value);
        let bits = || self.graph.width(value).unwrap_or(32);
        match root {
            Some(root) => {
                self.ranges[root].map_or_else(|| Range::full(bits()), |it| it.offset(offset))
            }
            None => Range::exactly(bits(), offset),
        }
    }

    /// The values that can only be one number, though they are not written as one.
    pub(crate) fn constants(&self) -> Vec<(Value, u32)> {
        let (func, order) = (self.graph.func, &self.graph.cfg.order);
        let blocks =
            order.iter().filter(|&&block| block == order[0] || self.reached.contains(block));
        let values = blocks.flat_map(|&block| {
            let computes = |&inst: &Inst| func.dfg.insts[inst].opcode() != Opcode::Iconst;
            let insts = func.layout.block_insts(block).filter(computes);
            func.dfg
                .block_params(block)
                .iter()
                .chain(insts.flat_map(|it| func.dfg.inst_results(it)))
        });
        let known = |&value: &Value| {
            Some((value, self.graph.width(value).and_then(|_| self.range(value).constant())?))
        };
        values.filter_map(known).collect()
    }

    /// Sets what holds for a root wherever it is used.
    pub fn define(&mut self, root: Value, range: Range) {
        self.ranges[root] = Some(range);
    }

    /// Learns that a value is within a range, from here on in the blocks that this one dominates.
    pub fn narrow(&mut self, value: Value, range: Range) {
        if let Offset { root: Some(root), offset } = self.graph.offset(value) {
            self.undo.push((root, self.ranges[root]));
            self.define(root, self.range(root).meet(range.offset(offset.wrapping_neg())));
            // C compares a narrow value by its extension.
            if let Some(InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Sextend, arg }) =
                self.graph.definition(root)
                && let Some(bits) = self.graph.width(arg)
            {
                self.narrow(arg, self.range(root).resize(bits, false));
            }
        }
    }

    /// A loop, with the ranges of this point.
    pub fn induction(&self, lp: Loop) -> Induction<'_> {
        Induction { ranges: self, lp }
    }

    /// The most times that a loop goes back to its header, by all that is known on the way into it.
    pub fn trip_count(&self, lp: Loop) -> Option<u32> {
        self.trip_counts[self.graph.cfg.loops[lp].header]
    }

    fn forget(&mut self, mark: usize) {
        for (value, range) in self.undo.drain(mark..).rev() {
            self.ranges[value] = range;
        }
    }

    fn enter(&mut self, block: Block) {
        let graph = self.graph;
        if let &[only] = graph.cfg.preds(block)
            && let Some((condition, [then, _])) = graph.branch(only)
        {
            self.assume(condition, block == then);
        }
        let params = graph.func.dfg.block_params(block).iter();
        let params = params.filter_map(|&param| Some((param, Range::full(graph.width(param)?))));
        let lp = graph.cfg.headed_loop(block);
        if let Some(lp) = lp {
            let trips = self.induction(lp).trip_count();
            self.trip_counts[block] = trips;
            for (param, _) in params.clone() {
                self.displacements[param] =
                    self.induction(lp).step(param).map(|step| match trips {
                        Some(trips) => step.repeated(trips),
                        None => Range::aligned(step.bits(), step.trailing_zeros()),
                    });
            }
        }
        for (param, any) in params {
            let [first, later] =
                std::mem::take(&mut self.incoming[param]).map(|it| it.unwrap_or(any));
            let displaced =
                || first.add(self.displacements[param].unwrap_or(any)).meet(first.join(later));
            self.define(param, if lp.is_some() { displaced() } else { first });
        }
    }

    fn visit(&mut self, block: Block, inst: Inst) {
        let (graph, dfg) = (self.graph, &self.graph.func.dfg);
        if let [result] = *dfg.inst_results(inst)
            && let Some(bits) = graph.width(result)
            && graph.offset(result).root == Some(result)
        {
            let range = self.evaluate(inst, bits);
            self.define(result, range);
            self.folds.unchecked.extend(self.without_edge_cases(inst).map(|it| (inst, it)));
        }
        let condition = match dfg.insts[inst] {
            InstructionData::CondTrap { opcode, arg, .. } => {
                let traps_if = opcode == Opcode::Trapnz;
                self.folds.redundant_traps.extend((!self.allows(arg, traps_if)).then_some(inst));
                return self.assume(arg, !traps_if);
            }
            InstructionData::Brif { arg, .. } => Some(arg),
            InstructionData::Jump { .. } | InstructionData::BranchTable { .. } => None,
            _ => return,
        };
        let calls = destinations(graph.func, inst);
        let only = condition.and_then(|it| (0..2).find(|&edge| !self.allows(it, edge == 1)));
        self.folds.constant_branches.extend(only.map(|edge| (inst, calls[edge])));
        for (edge, call) in
            calls.iter().enumerate().filter(|it| only.is_none_or(|only| only == it.0))
        {
            let (to, mark) = (call.block(&dfg.value_lists), self.undo.len());
            self.reached.insert(to);
            if let Some(condition) = condition.filter(|_| call.len(&dfg.value_lists) > 0) {
                self.assume(condition, edge == 0);
            }
            for (param, value) in graph.passed(call) {
                let range = self.range(value);
                let seen = &mut self.incoming[param][usize::from(graph.cfg.dominates(to, block))];
                *seen = Some(seen.map_or(range, |seen| seen.join(range)));
            }
            self.forget(mark);
        }
    }
}
