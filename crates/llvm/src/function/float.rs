//! Floating-point arithmetic.

use super::{Builder, Values};
use crate::ast::{FloatOp, Operand, Pair};
use crate::error::Result;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Type, Value, types};
use std::cmp::Ordering;

/// Halves are computed as singles, which are precise enough that rounding twice does no harm.
pub fn computed_as(ty: Type) -> Type {
    if ty == types::F16 { types::F32 } else { ty }
}

/// The C library's name for a function at a type.
pub fn math_name(base: &str, ty: Type) -> String {
    let suffix = match ty {
        types::F64 => "",
        types::F128 => "f128",
        _ => "f",
    };
    format!("{base}{suffix}")
}

impl Builder<'_> {
    pub(super) fn float_operation(&mut self, op: FloatOp, pair: Pair) -> Result<Values> {
        self.float_lane(pair[0].ty)?;
        self.zip_lanes(pair, |builder, pair| builder.float(op, pair))
    }

    pub(super) fn float(&mut self, op: FloatOp, pair: Pair<Value>) -> Result<Value> {
        let ty = self.type_of(pair[0]);
        let [left, right] = pair.map(|value| self.promote_half(value));
        let result = match op {
            FloatOp::Add => self.binary(Opcode::Fadd, left, right),
            FloatOp::Sub => self.binary(Opcode::Fsub, left, right),
            FloatOp::Mul => self.binary(Opcode::Fmul, left, right),
            FloatOp::Div => self.binary(Opcode::Fdiv, left, right),
            FloatOp::Rem => {
                self.library_call(&math_name("fmod", ty), &[left, right], &[computed_as(ty)])?[0]
            }
        };
        Ok(self.resize_float(result, ty))
    }

    pub(super) fn negate(&mut self, operand: Operand) -> Result<Values> {
        self.float_lane(operand.ty)?;
        Ok(self.values(operand)?.into_iter().map(|value| self.unary(Opcode::Fneg, value)).collect())
    }

    pub(super) fn float_compare(&mut self, condition: FloatCC, pair: Pair) -> Result<Values> {
        self.float_lane(pair[0].ty)?;
        self.zip_lanes(pair, |builder, pair| {
            let [left, right] = pair.map(|value| builder.promote_half(value));
            Ok(builder.cursor.ins().fcmp(condition, left, right))
        })
    }

    pub(super) fn promote_half(&mut self, value: Value) -> Value {
        self.resize_float(value, computed_as(self.type_of(value)))
    }

    pub(super) fn resize_float(&mut self, value: Value, ty: Type) -> Value {
        match ty.bits().cmp(&self.type_of(value).bits()) {
            Ordering::Equal => value,
            Ordering::Less => self.convert(Opcode::Fdemote, ty, value),
            Ordering::Greater => self.convert(Opcode::Fpromote, ty, value),
        }
    }
}
