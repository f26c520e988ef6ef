//! Values seen as strings of bits, which can be cut up anew.

use super::{Builder, Values};
use crate::ast::Operand;
use crate::error::Result;
use crate::layout::{Part, Scalar};
use cranelift_codegen::ir::{Opcode, Value};

/// Scalars in the order of their offsets. All bits outside them are zero.
pub type Bits = Vec<(Part, Value)>;

impl Builder<'_> {
    pub(super) fn bits(&mut self, operand: Operand) -> Result<Bits> {
        Ok(self.unit.layouts.parts(operand.ty)?.into_iter().zip(self.values(operand)?).collect())
    }

    /// Repeats the top bit until there are at least `length`.
    pub(super) fn extend_sign(&mut self, bits: &mut Bits, length: u64) {
        let Some((top, value)) = bits.last_mut() else { return };
        *value = self.ext_in_reg(*value, top.scalar, true);
        top.scalar = Scalar::of(top.scalar.ty);
        let Part { scalar, offset } = *top;
        let fill = self.shift_by(Opcode::Sshr, *value, scalar.bits - 1);
        let offsets = (offset..length).step_by(scalar.bits as usize).skip(1);
        bits.extend(offsets.map(|offset| (Part { scalar, offset }, fill)));
    }

    /// Fills `parts` with the bits that lie `shift` above them.
    pub(super) fn cut(&mut self, bits: &[(Part, Value)], parts: &[Part], shift: i64) -> Values {
        parts.iter().map(|part| self.slice(bits, part.offset as i64 + shift, part.scalar)).collect()
    }

    /// The scalar that starts at bit `start`.
    pub(super) fn slice(&mut self, bits: &[(Part, Value)], start: i64, scalar: Scalar) -> Value {
        let (ty, end) = (scalar.ty.as_int(), start + i64::from(scalar.bits));
        let end_of = |part: &Part| part.offset as i64 + i64::from(part.scalar.bits);
        let first = bits.partition_point(|(part, _)| end_of(part) <= start);
        let mut result = None;
        for &(part, value) in
            bits[first..].iter().take_while(|(part, _)| (part.offset as i64) < end)
        {
            let distance = part.offset as i64 - start;
            let piece = self.reinterpret(value, part.scalar.ty.as_int());
            let piece = self.shift_by(Opcode::Ushr, piece, (-distance).max(0) as u32);
            let piece = self.ext_or_trunc(piece, ty, false);
            let piece = self.shift_by(Opcode::Ishl, piece, distance.max(0) as u32);
            let piece = if end_of(&part) > end { self.zext_in_reg(piece, scalar) } else { piece };
            result = Some(result.map_or(piece, |others| self.binary(Opcode::Bor, others, piece)));
        }
        let result = result.unwrap_or_else(|| self.int(ty, 0));
        self.reinterpret(result, scalar.ty)
    }
}
