//! A loop's trip count, as code that runs before the loop.

use super::checks::{Linear, Writer};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_mcu::analysis::value_ranges::{ExitCondition, Induction};
use cranelift_mcu::analysis::{ExitTest, Loop, Range};

/// How to compute the most times that a loop goes back to its start.
pub(super) enum TripCount {
    Known(u32),
    /// The counter moves by `step` until it has covered `gap` exactly.
    Exact {
        gap: Linear,
        step: i32,
    },
    /// The counter moves by `step` until it has covered `gap` or more. It does not wrap around if
    /// `safe` holds: the bound compares so with the constant.
    AtLeast {
        gap: Linear,
        step: i32,
        safe: Option<(IntCC, Value, u32)>,
    },
}

impl TripCount {
    /// The count in terms of what is invariant in `nest`, which holds the loop or is the loop.
    pub fn of(induction: &Induction, nest: Loop) -> Option<Self> {
        /// Up to here, assuming the worst costs a guard little of its chance to pass.
        const FEW: u32 = 64;
        let known = induction.ranges.trip_count(induction.lp);
        let is_invariant = |value| induction.ranges.graph.is_invariant(value, nest);
        let by = |exit| Self::by(induction, &exit).filter(|it| it.operands().all(is_invariant));
        let computed = || induction.exit_conditions().into_iter().find_map(by);
        known.filter(|&trips| trips <= FEW).map(Self::Known).or_else(computed)
    }

    fn by(induction: &Induction, exit: &ExitCondition) -> Option<Self> {
        let step = induction
            .step(exit.variable)
            .filter(|it| it.bits() == 32)?
            .constant()
            .filter(|&step| step != 0)? as i32;
        let gap = induction.gap(exit)?;
        if exit.condition == IntCC::NotEqual {
            return Some(Self::Exact { gap, step });
        }
        let signed = exit.condition != exit.condition.unsigned();
        let overshoot = i64::from(step).abs() - 1 + ExitTest::inclusive(exit.condition, step > 0)?;
        let (floor, ceiling) = Range::full(32).bounds(signed);
        let (least, most) = induction.ranges.operands(exit.variable, exit.bound).1.bounds(signed);
        let (proved, condition, edge) = match step > 0 {
            true => {
                (most <= ceiling - overshoot, IntCC::SignedLessThanOrEqual, ceiling - overshoot)
            }
            false => {
                (least >= floor + overshoot, IntCC::SignedGreaterThanOrEqual, floor + overshoot)
            }
        };
        let condition = if signed { condition } else { condition.unsigned() };
        let outside = |bound| {
            let split = induction.ranges.graph.offset(bound);
            split.root.filter(|_| split.offset == 0)
        };
        let safe =
            if proved { None } else { Some((condition, outside(exit.bound?)?, edge as u32)) };
        Some(Self::AtLeast { gap, step, safe })
    }

    fn operands(&self) -> impl Iterator<Item = Value> {
        let (terms, safe) = match self {
            Self::Known(_) => (&[][..], None),
            Self::Exact { gap, .. } => (&gap.terms[..], None),
            Self::AtLeast { gap, safe, .. } => (&gap.terms[..], *safe),
        };
        terms.iter().map(|term| term.0).chain(safe.map(|test| test.1))
    }

    /// The largest count that [`Self::emit`] is sure to get right.
    pub fn most(&self) -> u32 {
        match *self {
            Self::Exact { step, .. } => u32::MAX >> step.trailing_zeros(),
            _ => u32::MAX,
        }
    }

    /// The count is right if the tests pass.
    pub fn emit(&self, writer: &mut Writer, tests: &mut Vec<Value>) -> Value {
        match *self {
            Self::Known(trips) => writer.int(trips),
            Self::Exact { ref gap, step } => {
                // Division by the odd part is exact modulo 2^32, and a remainder rotates to the top.
                let (gap, shift) = (writer.sum(gap), step.trailing_zeros());
                let odd = (step >> shift) as u32;
                let inverse =
                    (0..5).fold(odd, |x, _| x.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(x))));
                let scaled = writer.cursor.ins().imul_imm_u(gap, i64::from(inverse));
                writer.cursor.ins().rotr_imm_u(scaled, i64::from(shift))
            }
            Self::AtLeast { ref gap, step, safe } => {
                tests.extend(safe.map(|(condition, bound, edge)| {
                    writer.cursor.ins().icmp_imm_u(condition, bound, i64::from(edge))
                }));
                let gap = writer.sum(gap);
                let gap = writer.cursor.ins().imul_imm_u(gap, i64::from(step.signum() as u32));
                let whole =
                    writer.cursor.ins().ushr_imm_u(gap, i64::from(step.unsigned_abs().ilog2()));
                tests.push(writer.cursor.ins().icmp_imm_u(IntCC::SignedGreaterThanOrEqual, gap, 0));
                writer.offset(Some(whole), 1)
            }
        }
    }
}
