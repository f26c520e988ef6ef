//! Advanced SIMD.
//!
//! Vectors are allocated to q8-q15. Those are d16-d31, which hold no scalar floats, so that no two
//! allocated registers overlap, and which no callee need preserve.

mod forms;

#[cfg(test)]
mod tests;

pub use forms::{Form, Types};

use super::inst::Inst;
use crate::ir::Width;
use crate::machine::{Class, Pseudo, Reg, Visitor};
use smallvec::SmallVec;

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Neon {
    pub op: NeonOp,
    /// Where lanes of two widths are involved, the greater.
    pub width: Width,
    pub signed: bool,
    /// A shift's count, a lane's number within its half, or a number of bytes.
    pub imm: u8,
    /// In the order of the assembly text.
    pub operands: SmallVec<[NeonOperand; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NeonOperand {
    pub reg: Reg,
    /// Which half of a vector register, if not all of it. A float register is a half by itself.
    pub half: Option<u8>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    Read,
    /// Any half that is not named is left unspecified.
    Write,
    /// The register starts with this value.
    Modify(Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(strum::VariantArray))]
#[rustfmt::skip]
pub enum NeonOp {
    Vand, Vbic, Vorr, Vorn, Veor, Vbsl, Vbit, Vbif, Vmvn, Vmov,
    /// Moves the halves that it names first, and those above them.
    VmovPair,
    Vadd, Vsub, Vqadd, Vqsub, Vrhadd, Vpadd, Vmul, Vmla, Vmls, Vqrdmulh,
    Vmin, Vmax, Vabd, Vaba, Vabs, Vneg, Vcnt, Vceq, Vcgt, Vcge,
    VshlRegister, Vshl, Vshr, Vsra,
    Vmovl, Vaddl, Vsubl, Vaddw, Vsubw, Vmull, Vmlal, Vmlsl, Vabdl, Vabal, Vpaddl, Vpadal,
    Vmovn, Vqmovn, Vqmovun, Vshrn, Vqshrn, Vqshrun,
    Vext, Vrev16, Vrev32, Vrev64, Vzip, Vuzp, Vtrn, Vtbl, Vtbx,
    VdupWord, VdupLane, WordToLane, LaneToWord, WordsToHalf, HalfToWords,
    VaddFloat, VsubFloat, VceqFloat, VabsFloat, VnegFloat, FloatToInt, IntToFloat,
}

/// The number of the double register that is a half of `reg`, or that is all of a float register.
pub fn double(reg: Reg, half: u8) -> u32 {
    let number = reg.allocated().number();
    (if reg.class() == Class::Vector { 16 + 2 * number + half } else { number }).into()
}

impl Neon {
    pub fn copy(dst: Reg, src: Reg) -> Self {
        let whole = |(reg, usage)| NeonOperand { reg, half: None, usage };
        let operands = [(dst, Usage::Write), (src, Usage::Read)].into_iter().map(whole).collect();
        Self { op: NeonOp::Vmov, width: Width::B8, signed: false, imm: 0, operands }
    }

    pub fn visit(&mut self, visitor: &mut impl Visitor) {
        for operand in self.operands.iter_mut().filter(|operand| operand.usage == Usage::Read) {
            visitor.read(&mut operand.reg);
        }
        for NeonOperand { reg, usage, .. } in &mut self.operands {
            match usage {
                Usage::Read => {}
                Usage::Write => visitor.write(reg),
                Usage::Modify(old) => visitor.modify(reg, old),
            }
        }
    }
}

impl From<Neon> for Inst {
    fn from(inst: Neon) -> Self {
        Self::Neon { inst: inst.into() }
    }
}

impl Inst {
    /// Whether it belongs to Advanced SIMD, whose instructions cannot have a condition.
    pub fn is_neon(&self) -> bool {
        match *self {
            Self::Neon { .. } | Self::VectorConst { .. } => true,
            Self::Load { dst: reg, .. }
            | Self::Store { src: reg, .. }
            | Self::Pseudo(Pseudo::Copy { dst: reg, .. }) => reg.class() == Class::Vector,
            _ => false,
        }
    }
}
