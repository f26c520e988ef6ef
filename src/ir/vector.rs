//! The operations on [`Type::Vector`], for targets that have a vector unit.

use super::{Function, Op, Type, Value};

/// An operation on the lanes of 128-bit vectors, as `docs/ir.md` defines it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum VectorOp {
    And,
    Or,
    Xor,
    Not,
    Blend,

    Add,
    Sub,
    AddSaturating,
    SubSaturating,
    ShiftLeft,
    ShiftRight,
    Shift,

    Mul,
    Neg,
    Abs,
    Min,
    Max,
    Distance,
    Average,
    Equal,
    Greater,
    AtLeast,
    AddPairs,
    MulFraction,
    CountOnes,

    Widen,
    MulWide,
    AddPairsWide,
    Truncate,
    Narrow,
    NarrowToUnsigned,

    Splat,
    SplatLane,
    Extract,
    Insert,
    Half,
    Join,

    Window,
    Reverse,
    Interleave,
    Deinterleave,
    Transpose,
    Lookup,
    LookupOr,

    FloatAdd,
    FloatSub,
    FloatEqual,
    FloatNeg,
    FloatAbs,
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
