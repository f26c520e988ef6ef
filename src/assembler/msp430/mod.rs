//! The instructions of MSP430 and MSP430X, as bits and as GNU assembly.
//!
//! The back end builds an [`Instruction`] and the assembler parses one. Both encode it by the rows
//! of [`table`], which also print it.

mod encode;
mod parse;
mod print;
mod table;
#[cfg(test)]
mod tests;

pub use encode::jump_reaches;
pub use parse::assemble;
pub use table::{Op, generator};

use table::Mode;

const PC: u8 = 0;
const SP: u8 = 1;
const SR: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Byte,
    Word,
    /// 20 bits.
    Address,
}

/// An address that an instruction names.
pub trait Label: Copy + PartialEq {
    /// How far it is from the instruction's first byte, if that is known before linking.
    fn distance(self) -> Option<i32>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term<L> {
    Number(i32),
    Label(L),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<L> {
    Register(u8),
    /// `x(Rn)`.
    Indexed(Term<L>, u8),
    /// A bare label, which is reached from the program counter.
    Symbolic(L),
    /// `&x`.
    Absolute(Term<L>),
    /// `@Rn`.
    Indirect(u8),
    /// `@Rn+`.
    Increment(u8),
    /// `#x`.
    Immediate(Term<L>),
    /// `#n` in a word of its own, even if the constant generators could give it.
    Long(i32),
}

/// MSP430X's extension word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prefix {
    #[default]
    None,
    /// It only widens the operands.
    Extended,
    /// `rpt #n`, for 1 to 16 times.
    Repeat(u8),
    /// `rpt Rn`, for one time more than the register's low four bits say.
    RepeatBy(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<L> {
    pub op: Op,
    pub size: Size,
    pub prefix: Prefix,
    pub operands: [Option<Operand<L>>; 2],
}

impl Prefix {
    /// Whether an `rpt` waits for its instruction.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Repeat(_) | Self::RepeatBy(_))
    }
}

impl<L: Label> Operand<L> {
    pub const fn number(value: i32) -> Self {
        Self::Immediate(Term::Number(value))
    }

    /// The same as a first operand, which needs no word for an index of zero.
    #[inline]
    pub fn as_source(self) -> Self {
        match self {
            Self::Indexed(Term::Number(0), base) => Self::Indirect(base),
            _ => self,
        }
    }

    /// The same, without the constant generators.
    #[inline]
    pub fn long(self) -> Self {
        match self {
            Self::Immediate(Term::Number(value)) => Self::Long(value),
            _ => self,
        }
    }

    /// Erratum CPU4: the base CPU pushes 4 and 8 wrongly from the constant generator.
    #[inline]
    pub fn safe_to_push(self) -> Self {
        if matches!(self, Self::Immediate(Term::Number(4 | 8))) { self.long() } else { self }
    }

    fn mode(self) -> Mode {
        match self {
            Self::Register(_) => Mode::Register,
            Self::Indexed(..) => Mode::Indexed,
            Self::Symbolic(_) => Mode::Symbolic,
            Self::Absolute(_) => Mode::Absolute,
            Self::Indirect(_) => Mode::Indirect,
            Self::Increment(_) => Mode::Increment,
            Self::Immediate(_) | Self::Long(_) => Mode::Immediate,
        }
    }
}

impl<L: Label> Instruction<L> {
    /// At the size that needs no suffix, and without an extension word.
    #[inline]
    pub fn new<const N: usize>(op: Op, operands: [Operand<L>; N]) -> Self {
        let operands = [operands.first().copied(), operands.get(1).copied()];
        Self { op, size: op.row().sizes[0], prefix: Prefix::None, operands }
    }
}
