//! Intrinsic functions on integers.

use super::ill_typed;
use super::names::Integer;
use crate::ast::{IntegerOp, Pair};
use crate::error::Result;
use crate::function::{Builder, Values};
use crate::layout::Scalar;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstBuilder, Opcode, Value, types};
use cranelift_mcu::ext::{Intrinsic, Unchecked};
use smallvec::smallvec;

impl Builder<'_> {
    /// If `flag` is set, zero gives poison.
    fn count_zeros(&mut self, opcode: Opcode, value: Value, flag: Value) -> Value {
        let unchecked = if opcode == Opcode::Clz { Unchecked::Clz } else { Unchecked::Ctz };
        match self.as_constant(flag) {
            Some(1) if !self.freezes => {
                self.intrinsic_value(Intrinsic::Unchecked(unchecked), &[value], self.type_of(value))
            }
            _ => self.unary(opcode, value),
        }
    }

    pub(super) fn integer_builtin(
        &mut self,
        op: Integer,
        scalar: Scalar,
        arguments: &[Value],
        results: &[Scalar],
    ) -> Result<Values> {
        // These have a flag as well, which says whether an edge case matters.
        if !matches!(op, Integer::Abs | Integer::LeadingZeros | Integer::TrailingZeros) {
            self.check_alike(arguments)?;
        }
        let spare = scalar.spare_bits();
        let result = match (op, arguments) {
            (Integer::Abs, &[value, _]) => {
                let value = self.ext_in_reg(value, scalar, true);
                self.unary(Opcode::Iabs, value)
            }
            (Integer::MinMax(opcode), &[a, b]) => self.min_max(opcode, scalar, [a, b]),
            (Integer::LeadingZeros, &[value, flag]) => {
                let count = self.count_zeros(Opcode::Clz, value, flag);
                self.add_constant(count, -i128::from(spare))
            }
            (Integer::LeadingSigns, &[value]) if spare == 0 => {
                let count = self.unary(Opcode::Cls, value);
                self.ext_or_trunc(count, types::I32, false)
            }
            (Integer::TrailingZeros, &[value, flag]) => {
                let value = match spare {
                    0 => value,
                    _ => self.binary_with(Opcode::Bor, value, 1 << scalar.bits),
                };
                self.count_zeros(Opcode::Ctz, value, flag)
            }
            (Integer::Popcount, &[value]) => self.unary(Opcode::Popcnt, value),
            (Integer::Reverse(opcode), &[value])
                if opcode == Opcode::Bitrev || scalar.bits.is_multiple_of(16) =>
            {
                let reversed = self.unary(opcode, value);
                self.shift_by(Opcode::Ushr, reversed, spare)
            }
            (Integer::Funnel { left }, &[high, low, count]) => {
                self.funnel(left, scalar, [high, low], count)
            }
            (Integer::Overflow { op, signed }, &[left, right]) => {
                let (result, overflow) = self.overflowing(op, signed, scalar, [left, right]);
                return Ok(smallvec![result, overflow]);
            }
            (Integer::Saturate { op, signed }, &[left, right]) => {
                self.saturating(op, signed, scalar, [left, right])
            }
            (Integer::ThreeWay { signed }, &[left, right]) if results[0].ty.is_int() => {
                let greater =
                    if signed { IntCC::SignedGreaterThan } else { IntCC::UnsignedGreaterThan };
                let [above, below] = [greater, greater.swap_args()].map(|condition| {
                    let holds = self.icmp(condition, scalar, [left, right]);
                    self.ext_or_trunc(holds, results[0].ty, false)
                });
                self.integer(IntegerOp::Sub, results[0], [above, below])
            }
            _ => return Err(ill_typed()),
        };
        Ok(smallvec![result])
    }

    pub(super) fn min_max(&mut self, opcode: Opcode, scalar: Scalar, pair: Pair<Value>) -> Value {
        let signed = matches!(opcode, Opcode::Smin | Opcode::Smax);
        let [left, right] = pair.map(|value| self.ext_in_reg(value, scalar, signed));
        let result = self.binary(opcode, left, right);
        self.zext_in_reg(result, scalar)
    }

    /// Shifts the number that `high` and `low` make together, and keeps the half that was shifted into.
    fn funnel(
        &mut self,
        left: bool,
        scalar: Scalar,
        [high, low]: Pair<Value>,
        count: Value,
    ) -> Value {
        if high == low && scalar.spare_bits() == 0 {
            let ty = if scalar.ty == types::I128 { self.word } else { scalar.ty };
            let count = self.ext_or_trunc(count, ty, false);
            return self.binary(if left { Opcode::Rotl } else { Opcode::Rotr }, high, count);
        }
        let (kept, towards, other, away) = if left {
            (high, Opcode::Ishl, low, Opcode::Ushr)
        } else {
            (low, Opcode::Ushr, high, Opcode::Ishl)
        };
        let bits = scalar.bits;
        let (kept, other) = match self
            .as_constant(count)
            .map(|count| (count % u128::from(bits)) as u32)
        {
            Some(0) => return kept,
            Some(by) => (self.shift_by(towards, kept, by), self.shift_by(away, other, bits - by)),
            None => {
                let [width, last] = [bits, bits - 1].map(|it| self.int(scalar.ty, it.into()));
                let count =
                    self.integer(IntegerOp::Remainder { signed: false }, scalar, [count, width]);
                // In two steps, since a count of zero would need a shift by the whole width.
                let (other, rest) =
                    (self.shift_by(away, other, 1), self.binary(Opcode::Isub, last, count));
                (self.shift(towards, kept, count), self.shift(away, other, rest))
            }
        };
        let result = self.binary(Opcode::Bor, kept, other);
        self.zext_in_reg(result, scalar)
    }

    /// The wrapped result, and whether it differs from the true one.
    fn overflowing(
        &mut self,
        op: IntegerOp,
        signed: bool,
        scalar: Scalar,
        [left, right]: Pair<Value>,
    ) -> (Value, Value) {
        let opcode = match (op, signed) {
            (IntegerOp::Add, true) => Opcode::SaddOverflow,
            (IntegerOp::Add, false) => Opcode::UaddOverflow,
            (IntegerOp::Sub, true) => Opcode::SsubOverflow,
            (IntegerOp::Sub, false) => Opcode::UsubOverflow,

            (IntegerOp::Mul, true) => Opcode::SmulOverflow,
            (IntegerOp::Mul, false) => Opcode::UmulOverflow,
            _ => {
                let result = self.integer(IntegerOp::Shl, scalar, [left, right]);
                let undo = if signed { IntegerOp::Ashr } else { IntegerOp::Lshr };
                let back = self.integer(undo, scalar, [result, right]);
                return (result, self.cursor.ins().icmp(IntCC::NotEqual, back, left));
            }
        };
        // At the top of its CLIF type, an odd width overflows when that type does.
        let left = self.shift_by(Opcode::Ishl, left, scalar.spare_bits());
        let right = match op {
            IntegerOp::Mul => self.ext_in_reg(right, scalar, signed),
            _ => self.shift_by(Opcode::Ishl, right, scalar.spare_bits()),
        };
        // CLIF's overflowing multiplications stop at 64 bits, but its high ones do not.
        let (result, overflow) = if op == IntegerOp::Mul && scalar.ty == types::I128 {
            let low = self.binary(Opcode::Imul, left, right);
            let high =
                self.binary(if signed { Opcode::Smulhi } else { Opcode::Umulhi }, left, right);
            let expected =
                if signed { self.shift_by(Opcode::Sshr, low, 127) } else { self.int(scalar.ty, 0) };
            (low, self.cursor.ins().icmp(IntCC::NotEqual, high, expected))
        } else {
            let (inst, dfg) = self.cursor.ins().Binary(opcode, scalar.ty, left, right);
            (dfg.inst_results(inst)[0], dfg.inst_results(inst)[1])
        };
        (self.shift_by(Opcode::Ushr, result, scalar.spare_bits()), overflow)
    }

    /// Brings a number into the range of a narrower type.
    pub(super) fn clamp(&mut self, value: Value, range: Scalar, signed: bool) -> Value {
        if !signed {
            return self.binary_with(Opcode::Umin, value, range.mask());
        }
        let value = self.binary_with(Opcode::Smax, value, range.sign_bit().wrapping_neg());
        self.binary_with(Opcode::Smin, value, range.sign_bit() - 1)
    }

    fn saturating(
        &mut self,
        op: IntegerOp,
        signed: bool,
        scalar: Scalar,
        pair: Pair<Value>,
    ) -> Value {
        // A register has room for a narrow sum, but no flag for its overflow.
        if scalar.bits < self.word.bits() && matches!(op, IntegerOp::Add | IntegerOp::Sub) {
            let word = Scalar::of(self.word);
            let words = pair.map(|value| self.resize(value, scalar, word, signed));
            let exact = self.integer(op, word, words);
            let clamped = match (signed, op) {
                (false, IntegerOp::Sub) => self.binary_with(Opcode::Smax, exact, 0),
                _ => self.clamp(exact, scalar, signed),
            };
            return self.resize(clamped, word, scalar, false);
        }
        let (result, overflow) = self.overflowing(op, signed, scalar, pair);
        let limit = if signed {
            // An overflow always goes the way of the left operand's sign.
            let sign = self.shift_by(Opcode::Ushr, pair[0], scalar.bits - 1);
            self.binary_with(Opcode::Iadd, sign, scalar.sign_bit() - 1)
        } else {
            self.constant(scalar, if op == IntegerOp::Sub { 0 } else { u128::MAX })
        };
        self.cursor.ins().select(overflow, limit, result)
    }
}
