//! Integers of more than 128 bits, as long bit-fields and `_BitInt` give, one limb at a time.

use super::bits::Bits;
use super::{Builder, Values};
use crate::ast::{IntegerOp, Pair};
use crate::error::{Result, bail};
use crate::layout::{Part, Scalar};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value, types};
use smallvec::smallvec;

impl Builder<'_> {
    pub(super) fn wide_operation(&mut self, op: IntegerOp, pair: Pair) -> Result<Values> {
        let [left, right] = pair;
        let parts = self.unit.layouts.parts(left.ty)?;
        let mut result = match op {
            IntegerOp::And | IntegerOp::Or | IntegerOp::DisjointOr | IntegerOp::Xor => {
                return self.zip_lanes(pair, |this, it| Ok(this.integer(op, Scalar::LIMB, it)));
            }
            IntegerOp::Shl | IntegerOp::Lshr | IntegerOp::Ashr => {
                let (value, count) = (self.values(left)?, self.values(right)?[0]);
                return Ok(self.wide_shift(op, &parts, value, count));
            }
            IntegerOp::Add | IntegerOp::Sub => {
                let mut carry = self.int(types::I8, 0);
                self.zip_lanes(pair, |builder, [left, right]| {
                    let ins = builder.cursor.ins();
                    let limb;
                    (limb, carry) = match op {
                        IntegerOp::Add => ins.uadd_overflow_cin(left, right, carry),
                        _ => ins.usub_overflow_bin(left, right, carry),
                    };
                    Ok(limb)
                })?
            }
            IntegerOp::Mul => {
                let (left, right) = (self.values(left)?, self.values(right)?);
                self.wide_multiply(&left, &right)
            }
            IntegerOp::Divide { .. } | IntegerOp::Remainder { .. } => {
                bail!("division of integers of more than 128 bits is not supported")
            }
        };
        let top = parts.len() - 1;
        result[top] = self.zext_in_reg(result[top], parts[top].scalar);
        Ok(result)
    }

    fn wide_multiply(&mut self, left: &[Value], right: &[Value]) -> Values {
        let zero = self.int(types::I32, 0);
        let mut product: Values = smallvec![zero; left.len()];
        for (row, &left) in left.iter().enumerate() {
            let mut carry = zero;
            for (limb, &right) in product[row..].iter_mut().zip(right) {
                let [left, right, old, carried] = [left, right, *limb, carry]
                    .map(|each| self.ext_or_trunc(each, types::I64, false));
                let sum = self.binary(Opcode::Imul, left, right);
                let sum = self.binary(Opcode::Iadd, sum, old);
                let sum = self.binary(Opcode::Iadd, sum, carried);
                (*limb, carry) = self.cursor.ins().isplit(sum);
            }
        }
        product
    }

    /// A variable shift is one constant shift for each bit of the count, taken or not.
    fn wide_shift(
        &mut self,
        op: IntegerOp,
        parts: &[Part],
        mut value: Values,
        count: Value,
    ) -> Values {
        let width = parts.iter().map(|part| part.scalar.bits).sum::<u32>();
        let shifted = |builder: &mut Self, value: &[Value], count: u32| {
            let mut bits: Bits = parts.iter().copied().zip(value.iter().copied()).collect();
            if op == IntegerOp::Ashr {
                builder.extend_sign(&mut bits, (width + count).into());
            }
            let distance = if op == IntegerOp::Shl { -i64::from(count) } else { count.into() };
            builder.cut(&bits, parts, distance)
        };
        if let Some(count) = self.as_constant(count) {
            return shifted(self, &value, width.min(count as u32));
        }
        for step in (0..).map(|bit| 1 << bit).take_while(|&step| step < width) {
            let taken = self.binary_with(Opcode::Band, count, step.into());
            let moved = shifted(self, &value, step);
            for (limb, moved) in value.iter_mut().zip(moved) {
                *limb = self.cursor.ins().select(taken, moved, *limb);
            }
        }
        value
    }

    /// The highest limbs that differ decide.
    pub(super) fn wide_compare(&mut self, condition: IntCC, [left, right]: Pair) -> Result<Values> {
        let (left, right) = (self.bits(left)?, self.values(right)?);
        let mut result = None;
        for (index, (&(part, one), &other)) in left.iter().zip(&right).enumerate() {
            let condition = if index + 1 == left.len() { condition } else { condition.unsigned() };
            let here = self.icmp(condition, part.scalar, [one, other]);
            result = Some(result.map_or(here, |below| {
                let equal = self.cursor.ins().icmp(IntCC::Equal, one, other);
                self.cursor.ins().select(equal, below, here)
            }));
        }
        Ok(result.into_iter().collect())
    }
}
