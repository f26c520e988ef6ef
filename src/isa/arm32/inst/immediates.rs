//! Which constants each encoding can hold.

use super::{AluOp, Datum, Flags, Operand};
use crate::isa::arm32::Encoding;
use crate::target::model::arm::{rotated, thumb_modified};

/// A constant that has been found to fit the instruction that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Imm(u32);

impl Imm {
    /// Every encoding has a byte for `mov`, `cmp`, `add` and `sub`, and a zero for `rsb`.
    pub const fn byte(value: u8) -> Self {
        Self(value as u32)
    }

    pub fn value(self) -> u32 {
        self.0
    }
}

/// A32 immediates with no bit in common that make up `value`, the highest first.
pub fn rotated_parts(mut value: u32) -> impl Iterator<Item = Imm> {
    std::iter::from_fn(move || {
        let part = value & 0xff00_0000u32.checked_shr(value.leading_zeros() & !1)?;
        value -= part;
        Some(Imm(part))
    })
}

impl Encoding {
    /// As the flexible second operand.
    pub fn operand_imm(self, value: u32) -> Option<Imm> {
        match self {
            Self::Thumb1 => None,
            Self::Thumb2 => thumb_modified(value).map(|_| Imm(value)),
            Self::A32 => rotated(value).map(|_| Imm(value)),
        }
    }

    /// As much of the top of `value` as one addition can take.
    pub fn leading_part(self, value: u32) -> Imm {
        let part = match self {
            Self::A32 => rotated_parts(value).next(),
            _ => self.operand_imm(value & 0xff00_0000u32.unbounded_shr(value.leading_zeros())),
        };
        part.unwrap_or(Imm(value.min(255)))
    }

    pub fn compare_imm(self, value: u32) -> Option<Imm> {
        u8::try_from(value).ok().map(Imm::byte).or_else(|| self.operand_imm(value))
    }

    pub fn alu_imm(self, op: AluOp, flags: Flags, value: u32) -> Option<Imm> {
        let plain_limit = match (self, op, flags) {
            (Self::A32, AluOp::Orn, _) => return None,
            (Self::Thumb2, AluOp::Add | AluOp::Sub, Flags::Keep) => 4096,
            (_, AluOp::Add | AluOp::Sub, _) => 256,
            (_, AluOp::Rsb, _) => 1,
            _ => 0,
        };
        if value < plain_limit { Some(Imm(value)) } else { self.operand_imm(value) }
    }

    /// Whether the result must replace the first operand.
    pub fn is_tied(self, op: AluOp, rhs: &Operand) -> bool {
        let has_three_operands = matches!(op, AluOp::Add | AluOp::Sub | AluOp::Rsb)
            && rhs.as_imm().is_none_or(|value| value < 8);
        self == Self::Thumb1 && !has_three_operands
    }

    /// How far an index register can be shifted left.
    pub fn index_shift(self, datum: Datum) -> u8 {
        match self {
            Self::Thumb1 => 0,
            Self::Thumb2 => 3,
            Self::A32 if matches!(datum, Datum::Word | Datum::Byte) => 31,
            Self::A32 => 0,
        }
    }

    /// Whether a load or store can add `offset` to its base, which may be the stack pointer.
    pub fn offset_fits(self, datum: Datum, from_sp: bool, offset: i32) -> bool {
        match self {
            // With an offset it is `vldr` or `vstr`, which need an aligned address.
            _ if datum.is_vector() => {
                offset == 0 || from_sp && offset % 4 == 0 && (0..=1012).contains(&offset)
            }
            _ if datum.is_float() => offset % 4 == 0 && (-1020..=1020).contains(&offset),
            Self::Thumb2 => (-255..4096).contains(&offset),
            Self::A32 if matches!(datum, Datum::Word | Datum::Byte) => offset.unsigned_abs() < 4096,
            Self::A32 => offset.unsigned_abs() < 256,
            Self::Thumb1 => narrow_offset_fits(datum, from_sp, offset),
        }
    }
}

pub fn narrow_offset_fits(datum: Datum, from_sp: bool, offset: i32) -> bool {
    let steps = match datum {
        Datum::Word if from_sp => 256,
        Datum::Byte | Datum::Half | Datum::Word if !from_sp => 32,
        _ => 0,
    };
    offset % datum.bytes() == 0 && (0..steps).contains(&(offset / datum.bytes()))
}
