//! Casts.

use super::{Builder, Values};
use crate::ast::{Cast, Operand, Type, TypeId};
use crate::error::{Result, ensure};
use crate::layout::{Part, Scalar};
use cranelift_codegen::ir::{Opcode, Value};
use cranelift_mcu::ext::{Intrinsic, Unchecked};

impl Builder<'_> {
    pub(super) fn cast(&mut self, cast: Cast, operand: Operand, ty: TypeId) -> Result<Values> {
        let types = &self.unit.ir.types;
        match cast {
            Cast::Bits => return self.repack(operand, ty, None),
            Cast::Resize { signed } if self.is_wide(operand.ty) || self.is_wide(ty) => {
                return self.repack(operand, ty, Some(signed));
            }
            _ => ensure!(
                types.lanes(operand.ty).1 == types.lanes(ty).1,
                "a cast cannot change the number of lanes"
            ),
        }
        let (from, to) = match cast {
            Cast::FloatResize => (self.float_lane(operand.ty)?, self.float_lane(ty)?),
            Cast::FloatToInteger { .. } => (self.float_lane(operand.ty)?, self.integer_lane(ty)?),
            Cast::IntegerToFloat { .. } => (self.integer_lane(operand.ty)?, self.float_lane(ty)?),
            Cast::Resize { .. } | Cast::Bits => {
                (self.integer_lane(operand.ty)?, self.integer_lane(ty)?)
            }
        };
        let mut values = self.values(operand)?;
        for value in &mut values {
            *value = match cast {
                Cast::FloatResize => self.resize_float(*value, to.ty),
                Cast::FloatToInteger { signed } => {
                    let conversion =
                        if signed { Unchecked::FcvtToSint } else { Unchecked::FcvtToUint };
                    let float = self.promote_half(*value);
                    let integer =
                        self.intrinsic_value(Intrinsic::Unchecked(conversion), &[float], to.ty);
                    self.zext_in_reg(integer, to)
                }
                Cast::IntegerToFloat { signed } => {
                    let integer = self.ext_in_reg(*value, from, signed);
                    let opcode = if signed { Opcode::FcvtFromSint } else { Opcode::FcvtFromUint };
                    let float = self.convert(opcode, super::float::computed_as(to.ty), integer);
                    self.resize_float(float, to.ty)
                }
                _ => self.resize(*value, from, to, cast == Cast::Resize { signed: true }),
            };
        }
        Ok(values)
    }

    pub(super) fn resize(&mut self, value: Value, from: Scalar, to: Scalar, signed: bool) -> Value {
        if signed && from.bits == 1 {
            let value = self.ext_or_trunc(value, to.ty, false);
            let mask = self.unary(Opcode::Ineg, value);
            return self.zext_in_reg(mask, to);
        }
        let value = self.ext_in_reg(value, from, signed && to.bits > from.bits);
        let value = self.ext_or_trunc(value, to.ty, signed);
        if signed || to.bits < from.bits { self.zext_in_reg(value, to) } else { value }
    }

    /// Moves bits into the parts of another type. `extension` says how the width may change.
    fn repack(&mut self, operand: Operand, ty: TypeId, extension: Option<bool>) -> Result<Values> {
        let types = &self.unit.ir.types;
        let fits = |ty| match types[ty] {
            Type::Integer(_) | Type::Pointer => true,
            Type::Float(_) | Type::Vector(..) => extension.is_none(),
            _ => false,
        };
        let (mut bits, parts) = (self.bits(operand)?, self.unit.layouts.parts(ty)?);
        let end =
            |last: Option<&Part>| last.map_or(0, |part| part.offset + u64::from(part.scalar.bits));
        let same_width = end(parts.last()) == end(bits.last().map(|(part, _)| part));
        ensure!(
            fits(operand.ty) && fits(ty) && (same_width || extension.is_some()),
            "`{}` cannot be cast to `{}` in this way",
            types.display(operand.ty),
            types.display(ty)
        );
        if extension == Some(true) {
            self.extend_sign(&mut bits, end(parts.last()));
        }
        Ok(self.cut(&bits, &parts, 0))
    }
}
