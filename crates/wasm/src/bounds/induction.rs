//! How far the variables of a loop can move: their steps, times the most turns that it can take.

use super::facts::{Comparison, Facts, comparisons};
use super::flow::{defining_block, definition};
use super::linear::Linear;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstructionData, Opcode, Value, ValueDef};
use cranelift_codegen::loop_analysis::Loop;
use cranelift_mcu::analysis::Range;

/// How many values one search for a step may look at.
const EFFORT: u32 = 48;

/// One loop, with the facts that hold where it starts.
pub(super) struct Induction<'a> {
    pub facts: &'a Facts<'a>,
    /// For the variables of inner loops, how far they get from their initial values.
    pub drifts: &'a SecondaryMap<Value, Range>,
    pub of: Loop,
}

/// A test that keeps a loop going: `variable + offset` compares so with `bound`, which is invariant.
pub(super) struct Counter {
    pub variable: Value,
    pub offset: Range,
    pub condition: IntCC,
    /// `None` is zero.
    pub bound: Option<Value>,
}

impl Counter {
    pub fn is_signed(&self) -> bool {
        self.condition != self.condition.unsigned()
    }

    /// If the test fails once the variable has moved far enough: 1 if the bound itself passes, or 0.
    pub fn inclusive(&self, rising: bool) -> Option<i64> {
        let upwards = if rising { self.condition } else { self.condition.swap_args() };
        match upwards.unsigned() {
            IntCC::UnsignedLessThan => Some(0),
            IntCC::UnsignedLessThanOrEqual => Some(1),
            _ => None,
        }
    }
}

impl Induction<'_> {
    /// What one turn adds to a parameter of the loop's first block.
    pub fn step(&self, variable: Value) -> Option<Range> {
        let mut effort = EFFORT;
        let back = self.facts.flow.sources[variable].iter().filter(|source| source.back);
        join_all(back.map(|source| self.distance(source.value, variable, &mut effort)))
    }

    /// `value - variable`, within one turn.
    fn distance(&self, value: Value, variable: Value, effort: &mut u32) -> Option<Range> {
        let Facts { func, flow, .. } = *self.facts;
        *effort = effort.checked_sub(1)?;
        let split = flow.offset(value);
        let root = split.root.filter(|_| !flow.is_invariant(func, value, self.of))?;
        let distance = match (func.dfg.value_def(root), definition(func, root)) {
            _ if root == variable => Range::exactly(32, 0),
            (ValueDef::Param(block, _), _) => match flow.loops.is_loop_header(block) {
                Some(header_of) if header_of == self.of => return None,
                Some(_) => {
                    self.distance(flow.initial(root)?, variable, effort)?.add(self.drifts[root])
                }
                None => join_all(
                    flow.sources[root].iter().map(|it| self.distance(it.value, variable, effort)),
                )?,
            },
            (_, Some(InstructionData::Binary { opcode: Opcode::Iadd, args: [a, b] })) => {
                let mut by =
                    |a, b| Some(self.distance(a, variable, effort)?.add(self.facts.range(b)));
                by(a, b).or_else(|| by(b, a))?
            }
            (_, Some(InstructionData::Binary { opcode: Opcode::Isub, args: [a, b] })) => {
                self.distance(a, variable, effort)?.add(self.facts.range(b).negate())
            }
            (_, Some(InstructionData::Ternary { opcode: Opcode::Select, args: [_, a, b] })) => {
                self.distance(a, variable, effort)?.join(self.distance(b, variable, effort)?)
            }
            _ => return None,
        };
        Some(distance.offset(split.offset))
    }

    /// The tests of a variable against a bound that every complete turn passes.
    pub fn counters(&self) -> Vec<Counter> {
        let Facts { func, flow, .. } = *self.facts;
        let header = flow.loops.loop_header(self.of);
        let mut counters = Vec::new();
        let mut consider = |condition, moving: Value, bound: Option<Value>| {
            if bound.is_none_or(|bound| flow.is_invariant(func, bound, self.of)) {
                let terms = Linear::of(func, flow, moving).terms;
                let variables = terms.iter().map(|term| term.0).filter(|&value| {
                    definition(func, value).is_none() && defining_block(func, value) == header
                });
                counters.extend(variables.filter_map(|variable| {
                    let offset = self.distance(moving, variable, &mut { EFFORT })?;
                    // Either way, the tested value moves by one step a turn.
                    let mut back = flow.sources[variable].iter().filter(|source| source.back);
                    let steady = offset.constant().is_some() || back.all(|it| it.value == moving);
                    steady.then_some(Counter { variable, offset, condition, bound })
                }));
            }
        };
        for (test, stays) in flow.exit_tests(func, self.of) {
            comparisons(func, test, stays, &mut |Comparison(condition, a, b)| {
                consider(condition, a, b);
                b.into_iter().for_each(|b| consider(condition.swap_args(), b, Some(a)));
            });
        }
        counters
    }

    /// The most times that the loop goes back to its start, if that is less than `u32::MAX`.
    pub fn turns(&self) -> Option<u32> {
        let turns = self.counters().iter().filter_map(|counter| self.turns_by(counter)).min()?;
        u32::try_from(turns).ok()
    }

    /// `bound - first`, where `first` is what the counter's test sees on the first turn.
    pub fn gap(&self, counter: &Counter) -> Option<Linear> {
        let Facts { func, flow, .. } = *self.facts;
        let mut gap =
            counter.bound.map_or_else(Linear::default, |bound| Linear::of(func, flow, bound));
        gap.add(func, flow, flow.initial(counter.variable)?, u32::MAX);
        gap.constant = gap.constant.wrapping_sub(counter.offset.constant()?);
        Some(gap)
    }

    fn turns_by(&self, counter: &Counter) -> Option<i64> {
        let facts = self.facts;
        let step = self.step(counter.variable)?;
        let first = facts.range(facts.flow.initial(counter.variable)?).add(counter.offset);
        let (bound, sum) = (facts.range_or_zero(counter.bound), self.gap(counter));
        let gap = bound
            .add(first.negate())
            .meet(sum.as_ref().map_or(Range::full(32), |sum| facts.range_of_sum(sum)));

        // From here on, count as if upwards.
        let (rising, (least, most)) = (step.signed().0 > 0, step.signed());
        let (shortest, longest, gap) =
            if rising { (least, most, gap) } else { (-most, -least, gap.negate()) };
        if shortest <= 0 {
            return None;
        }
        if counter.condition == IntCC::NotEqual {
            let step = step.constant().filter(|_| counter.offset.constant().is_some())?;
            let lands = gap.constant().is_some_and(|gap| i64::from(gap) % shortest == 0)
                || (shortest as u32).is_power_of_two()
                    && gap.trailing_zeros() >= shortest.trailing_zeros();
            let quotient = sum.and_then(|sum| sum.divided(step as i32));
            let by_sum = quotient.map(|quotient| facts.range_of_sum(&quotient).most());
            return by_sum.into_iter().chain(lands.then(|| gap.most() / shortest)).min();
        }
        let (inclusive, signed) = (counter.inclusive(rising)?, counter.is_signed());
        let upwards = |range: Range| match range.bounds(signed) {
            (least, most) if rising => (least, most),
            (least, most) => (-most, -least),
        };
        let (start, end) = (upwards(first).0, upwards(bound).1 + inclusive);
        // A value that passed the test must not wrap around with its next step, and pass again.
        let wraps = end - 1 + longest > upwards(Range::full(32)).1;
        let distance = (end - start).min(gap.most() + inclusive).max(0);
        (!wraps).then(|| (distance + shortest - 1) / shortest)
    }
}

fn join_all(mut ranges: impl Iterator<Item = Option<Range>>) -> Option<Range> {
    let first = ranges.next()??;
    ranges.try_fold(first, |all, range| Some(all.join(range?)))
}
