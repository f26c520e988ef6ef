//! What an instruction gives, and what a condition implies.

use super::ValueRanges;
use crate::analysis::{Range, SsaGraph};
use crate::ext::Unchecked;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Value};
use smallvec::{SmallVec, smallvec};

/// How many of a condition's operations are looked at.
const CONDITION_SIZE: usize = 8;

/// Finds the comparisons that follow from a condition being true or false. One with no second
/// operand is with zero.
pub(super) fn comparisons(
    graph: &SsaGraph,
    condition: Value,
    truth: bool,
    mut found: impl FnMut(IntCC, Value, Option<Value>),
) {
    let mut pending: SmallVec<[_; 4]> = smallvec![condition];
    let holding = |cond: IntCC| if truth { cond } else { cond.complement() };
    for _ in 0..CONDITION_SIZE {
        let Some(value) = pending.pop() else { return };
        match graph.definition(value) {
            Some(InstructionData::IntCompare { cond, args: [a, b], .. })
                if graph.width(a).is_some() =>
            {
                found(holding(cond), a, Some(b));
                continue;
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => pending.push(arg),
            Some(InstructionData::Binary { opcode: Opcode::Band, args }) if truth => {
                pending.extend(args)
            }
            Some(InstructionData::Binary { opcode: Opcode::Bor, args }) if !truth => {
                pending.extend(args)
            }
            _ => {}
        }
        if graph.width(value).is_some() {
            found(holding(IntCC::NotEqual), value, None);
        }
    }
}

/// Whichever of two values compares so with the other.
fn either(a: Range, condition: IntCC, b: Range) -> Range {
    a.compared(condition, b).join(b.compared(condition, a))
}

impl ValueRanges<'_> {
    /// The ranges of a comparison's operands.
    pub fn operands(&self, a: Value, b: Option<Value>) -> (Range, Range) {
        let left = self.range(a);
        (left, b.map_or(Range::exactly(left.bits(), 0), |b| self.range(b)))
    }

    /// Whether a condition can be true, or false.
    pub(super) fn allows(&self, condition: Value, truth: bool) -> bool {
        let mut possible = true;
        comparisons(self.graph, condition, truth, |cond, a, b| {
            let (left, right) = self.operands(a, b);
            possible &= !left.always(cond.complement(), right);
        });
        possible
    }

    /// Learns that a condition is true or false.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        comparisons(self.graph, condition, truth, |cond, a, b| {
            let (left, right) = self.operands(a, b);
            self.narrow(a, left.compared(cond, right));
            b.into_iter().for_each(|b| self.narrow(b, right.compared(cond.swap_args(), left)));
        });
    }

    /// The range of an instruction's result, which has `bits` bits.
    pub(super) fn evaluate(&mut self, inst: Inst, bits: u32) -> Range {
        use Opcode::*;
        let (result, any) = (self.graph.func.dfg.first_result(inst), Range::full(bits));
        match self.graph.func.dfg.insts[inst] {
            InstructionData::Binary { opcode, args } => {
                let [a, b] = args.map(|value| self.range(value));
                match opcode {
                    Iadd => a.add(b),
                    // The distance between two pointers into one array is known better than they are.
                    Isub => {
                        a.add(b.negate()).meet(self.graph.linear(result).range(|it| self.range(it)))
                    }
                    Imul => a.multiply(b),
                    Ishl => a.shift_left(b.resize(bits, false)),
                    Ushr | Sshr => a.shift_right(b.resize(bits, false), opcode == Sshr),
                    Band => a.and(b),
                    Bor => a.or(b),
                    Bxor => a.xor(b),
                    Udiv | Sdiv => a.divide(b, opcode == Sdiv),
                    Urem | Srem => a.remainder(b, opcode == Srem),
                    Umin => either(a, IntCC::UnsignedLessThanOrEqual, b),
                    Umax => either(a, IntCC::UnsignedGreaterThanOrEqual, b),
                    Smin => either(a, IntCC::SignedLessThanOrEqual, b),
                    Smax => either(a, IntCC::SignedGreaterThanOrEqual, b),
                    _ => any,
                }
            }
            InstructionData::Ternary { opcode: Select, args: [condition, a, b] } => {
                let arms = [(true, a), (false, b)].into_iter().filter_map(|(truth, value)| {
                    let (mark, possible) = (self.undo.len(), self.allows(condition, truth));
                    self.assume(condition, truth);
                    let range = self.range(value);
                    self.forget(mark);
                    possible.then_some(range)
                });
                arms.reduce(Range::join).unwrap_or(any)
            }
            InstructionData::Load { opcode: opcode @ (Uload8 | Sload8), .. } => {
                Range::full(8).resize(bits, opcode == Sload8)
            }
            InstructionData::Load { opcode: opcode @ (Uload16 | Sload16), .. } => {
                Range::full(16).resize(bits, opcode == Sload16)
            }
            InstructionData::Unary { opcode: Clz | Ctz | Popcnt, .. } => {
                Range::between(bits, 0, bits.into())
            }
            InstructionData::Unary { opcode: opcode @ (Uextend | Sextend | Ireduce), arg } => {
                self.range(arg).resize(bits, opcode == Sextend)
            }
            InstructionData::IntCompare { cond, args: [a, b], .. }
                if self.graph.width(a).is_some() =>
            {
                let always = |cond| self.range(a).always(cond, self.range(b));
                Range::between(bits, always(cond).into(), (!always(cond.complement())).into())
            }
            InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. } => {
                Range::between(bits, 0, 1)
            }
            _ => any,
        }
    }

    /// What a shift or division by a variable can become, if that is always in its plain range.
    pub(super) fn without_edge_cases(&self, inst: Inst) -> Option<Unchecked> {
        let InstructionData::Binary { opcode, args: [value, by] } = self.graph.func.dfg.insts[inst]
        else {
            return None;
        };
        let is_count =
            || self.graph.width(value).is_some_and(|it| self.range(by).most() < it.into());
        let is_divisor = || self.range(by).signed().0 > 0;
        let operation = match opcode {
            Opcode::Ishl if is_count() => Unchecked::Ishl,
            Opcode::Ushr if is_count() => Unchecked::Ushr,
            Opcode::Sshr if is_count() => Unchecked::Sshr,
            Opcode::Udiv if self.range(by).unsigned().0 > 0 => Unchecked::Udiv,
            Opcode::Urem if self.range(by).unsigned().0 > 0 => Unchecked::Urem,
            Opcode::Sdiv if is_divisor() => Unchecked::Sdiv,
            Opcode::Srem if is_divisor() => Unchecked::Srem,
            _ => return None,
        };
        self.graph.constant(by).is_none().then_some(operation)
    }
}
