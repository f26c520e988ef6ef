//! The operations on [`Type::Vector`], for targets that have a vector unit.

use super::{Function, Op, Type, Value};

/// An operation on the lanes of 128-bit vectors, the lowest first.
///
/// [`Op::Vector`] gives it a lane width, a signedness and an immediate. Where two widths are
/// involved, the width is the greater. What does not apply is `B8`, unsigned and zero, so that
/// equal computations look equal.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum VectorOp {
    And,
    Or,
    Xor,
    Not,
    /// `(mask, where set, where clear)`, bit by bit.
    Blend,

    Add,
    Sub,
    AddSaturating,
    SubSaturating,
    /// By the immediate, which is from one to less than the width.
    ShiftLeft,
    ShiftRight,
    /// `(x, counts)`: left by the signed low byte of each count, and so right if that is negative.
    Shift,

    /// From here to [`Self::MulFraction`], lanes have at most 32 bits.
    Mul,
    Neg,
    Abs,
    Min,
    Max,
    /// The absolute difference, which is unsigned whatever the operands are.
    Distance,
    /// Rounds up.
    Average,
    /// Comparisons give all ones or zero.
    Equal,
    Greater,
    AtLeast,
    /// `(a, b)`: the sums of neighbouring lanes, those of `a` first.
    AddPairs,
    /// CLIF's `sqmul_round_sat`.
    MulFraction,
    /// Of bytes.
    CountOnes,

    /// Extends the lanes of the half that the immediate numbers.
    Widen,
    /// `(a, b)`: the whole products of the lanes in that half.
    MulWide,
    /// The whole sums of neighbouring lanes.
    AddPairsWide,
    /// `(a, b)`: the low half of each lane, those of `a` first.
    Truncate,
    /// As [`Self::Truncate`], but it saturates.
    Narrow,
    /// As [`Self::Narrow`], from signed lanes to unsigned ones.
    NarrowToUnsigned,

    /// `(word or F32)`.
    Splat,
    /// Fills the vector with the lane that the immediate numbers.
    SplatLane,
    /// That lane, of at most 32 bits, as a zero-extended word or as an `F32`.
    Extract,
    /// `(vector, word)`: replaces that lane.
    Insert,
    /// The half that the immediate numbers, as an `F64`.
    Half,
    /// `(low, high)`: the vector with the bits of two `F64`s.
    Join,

    /// `(a, b)`: 16 bytes of the two laid end to end, from the immediate on.
    Window,
    /// Reverses the lanes within each group of as many bytes as the immediate says.
    Reverse,
    /// `(a, b)`, giving two vectors: a lane of each in turn.
    Interleave,
    /// `(a, b)`, giving two vectors: the even lanes, and the odd ones.
    Deinterleave,
    /// `(a, b)`, giving two vectors: the even lanes of each in turn, and the odd ones.
    Transpose,
    /// `(table, indices)`: bytes, which are zero for an index of 16 or more.
    Lookup,
    /// `(table, indices, otherwise)`.
    LookupOr,

    /// The rest have `f32` lanes. They round to nearest, may take a subnormal number for zero, and
    /// may give any NaN.
    FloatAdd,
    FloatSub,
    FloatEqual,
    /// These two change the sign bit alone.
    FloatNeg,
    FloatAbs,
    /// As [`Op::FloatToWord`].
    FloatToInt,
    IntToFloat,
}

impl Function {
    /// The one value for the vector with these bits.
    pub fn vector_constant(&mut self, bits: u128) -> Value {
        let index = self.vector_index(bits);
        self.constant(Op::VectorConst { index }, Type::Vector)
    }

    pub(super) fn vector_index(&mut self, bits: u128) -> u32 {
        *self.vector_indices.entry(bits).or_insert_with(|| {
            self.vectors.push(bits);
            self.vectors.len() as u32 - 1
        })
    }

    pub fn as_vector(&self, value: Value) -> Option<u128> {
        match self[value].op {
            Op::VectorConst { index } => Some(self.vectors[index as usize]),
            _ => None,
        }
    }
}
