//! Where each Advanced SIMD operation is in the table of instructions.

use super::NeonOp;
use crate::assembler::arm32::named::Op;

/// What an instruction's operands are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Three registers of one size.
    Same,
    /// Two or three halves.
    Halves,
    /// A vector from two halves.
    Long,
    /// A vector from a vector and a half.
    Wide,
    /// Two registers of one size.
    Unary,
    /// Two vectors, which both change.
    Shuffle,
    Copy,
    CopyPair,
    Pairs,
    Narrow,
    Shift,
    Lengthen,
    RightNarrow,
    Table,
    // Each of the rest is one kind of move, which needs no `Op` to tell it from another.
    Window,
    DupWord,
    DupLane,
    ToLane,
    FromLane,
    ToHalf,
    FromHalf,
}

/// What the mnemonic says of the lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Types {
    Fixed,
    Width,
    /// Their width, and whether they are signed.
    Signed,
    /// Whether they are signed, by another operation.
    Conversion {
        unsigned: Op,
    },
}

impl NeonOp {
    pub fn row(self) -> (Op, Form, Types) {
        use {Form::*, NeonOp::*, Types::*};
        match self {
            Vand => (Op::Vand, Same, Fixed),
            Vbic => (Op::Vbic, Same, Fixed),
            Vorr => (Op::Vorr, Same, Fixed),
            Vorn => (Op::Vorn, Same, Fixed),
            Veor => (Op::Veor, Same, Fixed),
            Vbsl => (Op::Vbsl, Same, Fixed),
            Vbit => (Op::Vbit, Same, Fixed),
            Vbif => (Op::Vbif, Same, Fixed),
            Vmvn => (Op::Vmvn, Unary, Fixed),
            Vmov => (Op::Vmov, Copy, Fixed),
            VmovPair => (Op::Vmov, CopyPair, Fixed),
            Vadd => (Op::Vadd, Same, Width),
            Vsub => (Op::Vsub, Same, Width),
            Vqadd => (Op::Vqadd, Same, Signed),
            Vqsub => (Op::Vqsub, Same, Signed),
            Vrhadd => (Op::Vrhadd, Same, Signed),
            Vpadd => (Op::Vpadd, Halves, Width),
            Vmul => (Op::Vmul, Same, Width),
            Vmla => (Op::Vmla, Same, Width),
            Vmls => (Op::Vmls, Same, Width),
            Vqrdmulh => (Op::Vqrdmulh, Same, Width),
            Vmin => (Op::Vmin, Same, Signed),
            Vmax => (Op::Vmax, Same, Signed),
            Vabd => (Op::Vabd, Same, Signed),
            Vaba => (Op::Vaba, Same, Signed),
            Vabs => (Op::Vabs, Unary, Width),
            Vneg => (Op::Vneg, Unary, Width),
            Vcnt => (Op::Vcnt8, Unary, Fixed),
            Vceq => (Op::Vceq, Same, Width),
            Vcgt => (Op::Vcgt, Same, Signed),
            Vcge => (Op::Vcge, Same, Signed),
            VshlRegister => (Op::Vshl, Same, Signed),
            Vshl => (Op::Vshl, Shift, Width),
            Vshr => (Op::Vshr, Shift, Signed),
            Vsra => (Op::Vsra, Shift, Signed),
            Vmovl => (Op::Vmovl, Lengthen, Signed),
            Vaddl => (Op::Vaddl, Long, Signed),
            Vsubl => (Op::Vsubl, Long, Signed),
            Vaddw => (Op::Vaddw, Wide, Signed),
            Vsubw => (Op::Vsubw, Wide, Signed),
            Vmull => (Op::Vmull, Long, Signed),
            Vmlal => (Op::Vmlal, Long, Signed),
            Vmlsl => (Op::Vmlsl, Long, Signed),
            Vabdl => (Op::Vabdl, Long, Signed),
            Vabal => (Op::Vabal, Long, Signed),
            Vpaddl => (Op::Vpaddl, Pairs, Signed),
            Vpadal => (Op::Vpadal, Pairs, Signed),
            Vmovn => (Op::Vmovn, Narrow, Width),
            Vqmovn => (Op::Vqmovn, Narrow, Signed),
            Vqmovun => (Op::Vqmovun, Narrow, Width),
            Vshrn => (Op::Vshrn, RightNarrow, Width),
            Vqshrn => (Op::Vqshrn, RightNarrow, Signed),
            Vqshrun => (Op::Vqshrun, RightNarrow, Width),
            Vext => (Op::Vmov, Window, Fixed),
            Vrev16 => (Op::Vrev16, Unary, Width),
            Vrev32 => (Op::Vrev32, Unary, Width),
            Vrev64 => (Op::Vrev64, Unary, Width),
            Vzip => (Op::Vzip, Shuffle, Width),
            Vuzp => (Op::Vuzp, Shuffle, Width),
            Vtrn => (Op::Vtrn, Unary, Width),
            Vtbl => (Op::Vtbl8, Table, Fixed),
            Vtbx => (Op::Vtbx8, Table, Fixed),
            VdupWord => (Op::Vmov, DupWord, Width),
            VdupLane => (Op::Vmov, DupLane, Width),
            WordToLane => (Op::Vmov, ToLane, Width),
            LaneToWord => (Op::Vmov, FromLane, Signed),
            WordsToHalf => (Op::Vmov, ToHalf, Fixed),
            HalfToWords => (Op::Vmov, FromHalf, Fixed),
            VaddFloat => (Op::VaddF32, Same, Fixed),
            VsubFloat => (Op::VsubF32, Same, Fixed),
            VceqFloat => (Op::VceqF32, Same, Fixed),
            VabsFloat => (Op::VabsF32, Unary, Fixed),
            VnegFloat => (Op::VnegF32, Unary, Fixed),
            FloatToInt => (Op::VcvtS32F32, Unary, Conversion { unsigned: Op::VcvtU32F32 }),
            IntToFloat => (Op::VcvtF32S32, Unary, Conversion { unsigned: Op::VcvtF32U32 }),
        }
    }
}
