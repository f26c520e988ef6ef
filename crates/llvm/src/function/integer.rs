//! Arithmetic and comparison of integers of up to 128 bits.

use super::{Builder, Values};
use crate::ast::{IntegerOp, Pair};
use crate::error::Result;
use crate::layout::Scalar;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};
use cranelift_mcu::ext::{Intrinsic, Unchecked};

impl Builder<'_> {
    pub(super) fn integer_operation(&mut self, op: IntegerOp, pair: Pair) -> Result<Values> {
        if self.is_wide(pair[0].ty) {
            return self.wide_operation(op, pair);
        }
        let scalar = self.integer_lane(pair[0].ty)?;
        self.zip_lanes(pair, |builder, pair| Ok(builder.integer(op, scalar, pair)))
    }

    pub(super) fn integer(&mut self, op: IntegerOp, scalar: Scalar, pair: Pair<Value>) -> Value {
        let [left, right] = pair;
        let result = match op {
            IntegerOp::And => return self.binary(Opcode::Band, left, right),
            // An addition folds into addresses and into other additions.
            IntegerOp::DisjointOr
                if scalar.spare_bits() == 0 && self.as_constant(right).is_some() =>
            {
                return self.binary(Opcode::Iadd, left, right);
            }
            IntegerOp::Or | IntegerOp::DisjointOr => return self.binary(Opcode::Bor, left, right),
            IntegerOp::Xor if self.as_constant(right) == Some(Scalar::of(scalar.ty).mask()) => {
                self.unary(Opcode::Bnot, left)
            }
            IntegerOp::Xor => return self.binary(Opcode::Bxor, left, right),
            IntegerOp::Add => self.binary(Opcode::Iadd, left, right),
            IntegerOp::Sub if self.as_constant(left) == Some(0) => self.unary(Opcode::Ineg, right),
            IntegerOp::Sub => self.binary(Opcode::Isub, left, right),
            IntegerOp::Mul => self.binary(Opcode::Imul, left, right),
            IntegerOp::Shl => self.shift(Opcode::Ishl, left, right),
            IntegerOp::Lshr => self.shift(Opcode::Ushr, left, right),
            IntegerOp::Ashr => {
                let left = self.ext_in_reg(left, scalar, true);
                self.shift(Opcode::Sshr, left, right)
            }
            IntegerOp::Divide { signed, .. } | IntegerOp::Remainder { signed } => {
                let [left, right] = pair.map(|value| self.ext_in_reg(value, scalar, signed));
                self.divide(op, left, right)
            }
        };
        self.zext_in_reg(result, scalar)
    }

    /// A shift whose count is known to be below the width.
    pub(super) fn shift(&mut self, opcode: Opcode, value: Value, count: Value) -> Value {
        let ty = self.type_of(value);
        let unchecked = match opcode {
            _ if ty.bits() <= 64 && self.as_constant(count).is_some() => {
                return self.binary(opcode, value, count);
            }
            _ if let Some(count) = self.as_constant(count) => {
                return self.shift_by(opcode, value, count as u32 % ty.bits());
            }
            Opcode::Ishl => Unchecked::Ishl,
            Opcode::Ushr => Unchecked::Ushr,
            _ => Unchecked::Sshr,
        };
        let is_long = self.type_of(count).bits() > self.word.bits();
        let count = if is_long { self.ext_or_trunc(count, self.word, false) } else { count };
        self.intrinsic_value(Intrinsic::Unchecked(unchecked), &[value, count], ty)
    }

    fn divide(&mut self, op: IntegerOp, dividend: Value, divisor: Value) -> Value {
        let ty = self.type_of(dividend);
        let unchecked = match (op, self.as_constant(divisor)) {
            (IntegerOp::Divide { signed: false, .. }, Some(divisor))
                if divisor.is_power_of_two() =>
            {
                return self.shift_by(Opcode::Ushr, dividend, divisor.ilog2());
            }
            (IntegerOp::Remainder { signed: false }, Some(divisor))
                if divisor.is_power_of_two() =>
            {
                return self.binary_with(Opcode::Band, dividend, divisor - 1);
            }
            // With no remainder, dividing by an odd number is multiplying by its inverse.
            (IntegerOp::Divide { signed, exact: true }, Some(divisor @ 1..)) => {
                let zeros = divisor.trailing_zeros();
                let (shift, odd) = match signed {
                    true => (Opcode::Sshr, (Scalar::of(ty).signed(divisor) >> zeros) as u128),
                    false => (Opcode::Ushr, divisor >> zeros),
                };
                let shifted = self.shift_by(shift, dividend, zeros);
                return self.scale(shifted, inverse(odd));
            }
            (IntegerOp::Divide { signed: true, .. }, _) => Unchecked::Sdiv,
            (IntegerOp::Divide { .. }, _) => Unchecked::Udiv,
            (IntegerOp::Remainder { signed: true }, _) => Unchecked::Srem,
            _ => Unchecked::Urem,
        };
        self.intrinsic_value(Intrinsic::Unchecked(unchecked), &[dividend, divisor], ty)
    }

    pub(super) fn compare(&mut self, condition: IntCC, pair: Pair) -> Result<Values> {
        if self.is_wide(pair[0].ty) {
            return self.wide_compare(condition, pair);
        }
        let scalar = self.integer_lane(pair[0].ty)?;
        self.zip_lanes(pair, |builder, pair| Ok(builder.icmp(condition, scalar, pair)))
    }

    pub(super) fn icmp(&mut self, condition: IntCC, scalar: Scalar, pair: Pair<Value>) -> Value {
        let signed = condition != condition.unsigned();
        let [left, right] = pair.map(|value| self.ext_in_reg(value, scalar, signed));
        self.cursor.ins().icmp(condition, left, right)
    }
}

/// The inverse of an odd number modulo 2^128. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: u128) -> u128 {
    (0..6).fold(odd, |guess, _| guess.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(guess))))
}
