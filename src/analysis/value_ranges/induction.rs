//! How far the variables of a loop can move: their steps, times the most trips that it can make.
//!
//! In `p = 0; for i in 0..8 { p += if c { 4 } else { 8 } }` the [`steps`] of `p` are in `4..=8`,
//! the back edge is taken 7 times, and so `p` is in `0..=56` at the header.

use super::ValueRanges;
use super::evaluate::comparisons;
use crate::analysis::{Amount, ExitTest, LinearExpr, Loop, Range, steps};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstructionData, Opcode, Value};

/// How many of a loop's blocks are searched for exit tests. All would make deep nests quadratic.
const TESTED_BLOCKS: usize = 64;

/// The induction variables of one loop, with the ranges that hold where it starts.
pub struct Induction<'a> {
    pub ranges: &'a ValueRanges<'a>,
    pub lp: Loop,
}

/// A test that keeps a loop going: `variable + offset` compares so with `bound`, which is invariant.
pub struct ExitCondition {
    pub variable: Value,
    pub offset: Range,
    pub condition: IntCC,
    /// `None` is zero.
    pub bound: Option<Value>,
}

impl Induction<'_> {
    /// What one trip adds to a parameter of the loop's header.
    pub fn step(&self, variable: Value) -> Option<Range> {
        self.distance(variable, self.ranges.graph.sources(variable, true))
    }

    /// The same as a sum, if it is one sum whichever way the trip goes.
    pub fn stride(&self, variable: Value) -> Option<LinearExpr<Value>> {
        let mut amounts = self.amounts(variable, self.ranges.graph.sources(variable, true))?;
        let last = amounts.pop().filter(|last| last.1.constant() == Some(0))?;
        amounts.iter().all(|other| *other == last).then_some(last.0)
    }

    /// How far each of `ends` is from `variable`, within one trip.
    fn distance(&self, variable: Value, ends: impl Iterator<Item = Value>) -> Option<Range> {
        let range = |(sum, rest): Amount<Value>| sum.range(|it| self.ranges.range(it)).add(rest);
        self.amounts(variable, ends)?.into_iter().map(range).reduce(Range::join)
    }

    fn amounts(
        &self,
        variable: Value,
        ends: impl Iterator<Item = Value>,
    ) -> Option<Vec<Amount<Value>>> {
        let graph = self.ranges.graph;
        let zero = Range::exactly(graph.width(variable)?, 0);
        let ends = ends.map(|end| (graph.expand(end, 0), zero));
        steps(variable, ends, &|root| self.define(root, zero), &mut 0)
    }

    /// An inner loop's variable is its initial value plus its displacement.
    fn define(&self, root: Value, zero: Range) -> impl Iterator<Item = Amount<Value>> {
        let graph = self.ranges.graph;
        let displacement = match graph.carrying_loop(root) {
            _ if graph.is_invariant(root, self.lp) => None,
            Some(lp) => self.ranges.displacements[root].filter(|_| lp != self.lp),
            None => Some(zero),
        };
        let arms = match graph.definition(root) {
            Some(InstructionData::Ternary { opcode: Opcode::Select, args }) => Some(args),
            _ => None,
        };
        let choices =
            arms.into_iter().flat_map(|[_, a, b]| [a, b]).chain(graph.sources(root, false));
        let sums = choices.map(|value| graph.expand(value, 0)).chain(graph.operation(root, 0));
        sums.map_while(move |sum| Some((sum, displacement?)))
    }

    /// The tests of a variable against a bound that every complete trip passes.
    pub fn exit_conditions(&self) -> Vec<ExitCondition> {
        let (graph, cfg) = (self.ranges.graph, &self.ranges.graph.cfg);
        let mut exit_conditions = Vec::new();
        let mut consider = |condition, moving: Value, bound: Option<Value>| {
            if bound.is_none_or(|bound| graph.is_invariant(bound, self.lp)) {
                let terms = graph.linear(moving).terms.into_iter().map(|term| term.0);
                let variables = terms.filter(|&value| graph.carrying_loop(value) == Some(self.lp));
                exit_conditions.extend(variables.filter_map(|variable| {
                    let offset = self.distance(variable, std::iter::once(moving))?;
                    // Either way, the tested value moves by one step a trip.
                    let is_next = || graph.sources(variable, true).all(|next| next == moving);
                    let steady =
                        offset.constant().is_some() || condition != IntCC::NotEqual && is_next();
                    steady.then_some(ExitCondition { variable, offset, condition, bound })
                }));
            }
        };
        let inside = |block| cfg.in_loop(block, self.lp);
        let upwards =
            std::iter::successors(Some(cfg.loops[self.lp].bottom), |&it| Some(cfg.idom(it)));
        let blocks = upwards.take_while(|&block| inside(block)).take(TESTED_BLOCKS);
        for (test, [then, otherwise]) in blocks.filter_map(|block| graph.branch(block)) {
            if inside(then) != inside(otherwise) {
                comparisons(graph, test, inside(then), |condition, a, b| {
                    consider(condition, a, b);
                    b.into_iter().for_each(|b| consider(condition.swap_args(), b, Some(a)));
                });
            }
        }
        exit_conditions
    }

    /// The most times that the loop goes back to its header, if that fits.
    pub(super) fn trip_count(&self) -> Option<u32> {
        let count = self.exit_conditions().iter().filter_map(|it| self.most_passes(it)).min()?;
        u32::try_from(count).ok()
    }

    /// `bound - first`, where `first` is what the counter's test sees in the first trip.
    pub fn gap(&self, exit: &ExitCondition) -> Option<LinearExpr<Value>> {
        let graph = self.ranges.graph;
        let first = graph.linear(graph.initial(exit.variable)?);
        let first = first.offset(exit.offset.constant()? as i32);
        Some(exit.bound.map_or_else(|| first.times(-1), |it| graph.linear(it).plus(&first, -1)))
    }

    fn most_passes(&self, exit: &ExitCondition) -> Option<i64> {
        let (ranges, step) = (self.ranges, self.step(exit.variable)?);
        let (initial, bound) = ranges.operands(ranges.graph.initial(exit.variable)?, exit.bound);
        let (first, condition, sum) = (initial.add(exit.offset), exit.condition, self.gap(exit));
        let range = |sum: &LinearExpr<Value>| sum.range(|value| ranges.range(value));
        let gap = sum.iter().map(range).fold(bound.add(first.negate()), Range::meet);
        // If the gap is `step * n`, the variable is at the bound after `n` trips.
        let exact = step.constant().filter(|_| condition == IntCC::NotEqual);
        let quotient = exact.and_then(|_| sum?.divided(step.signed().0 as i32));
        let by_ranges = ExitTest { first, step, condition, bound, gap }.most_passes();
        quotient.map(|it| range(&it).most()).into_iter().chain(by_ranges).min()
    }
}
