//! Registers and addressing modes.

use crate::ir::{Area, SymbolId};
use crate::machine::{Constraint, PhysReg, Reg, Visitor};

pub const PC: Reg = Reg::real(PhysReg::int(0));
pub const SP: Reg = Reg::real(PhysReg::int(1));
pub const SR: Reg = Reg::real(PhysReg::int(2));
pub const FRAME_POINTER: PhysReg = PhysReg::int(4);
pub const PINNED: PhysReg = PhysReg::int(5);
/// The one register that holds neither an argument nor anything of the caller's.
pub const SCRATCH: PhysReg = PhysReg::int(11);

/// A byte operation clears the high byte of a register, and leaves that of a word in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Byte,
    Word,
}

impl Size {
    pub fn bytes(self) -> i16 {
        match self {
            Self::Byte => 1,
            Self::Word => 2,
        }
    }
}

/// The part of a [`Constant`] that is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Symbol(SymbolId),
    /// The area's distance from the register that it is reached by, until the frame is built.
    Frame(Area),
}

/// An immediate operand or an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub anchor: Option<Anchor>,
    pub offset: i16,
}

impl Constant {
    pub const fn number(offset: i16) -> Self {
        Self { anchor: None, offset }
    }

    pub fn as_number(self) -> Option<i16> {
        self.anchor.is_none().then_some(self.offset)
    }

    pub fn plus(self, more: i16) -> Self {
        Self { offset: self.offset.wrapping_add(more), ..self }
    }

    /// Whether the constant generators give it, so that it takes no word of code.
    pub fn is_generated(self) -> bool {
        matches!(self.as_number(), Some(-1 | 0 | 1 | 2 | 4 | 8))
    }
}

/// `offset(base)`, or `&offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Option<Reg>,
    pub offset: Constant,
}

impl Address {
    pub const fn indexed(base: Reg, offset: i16) -> Self {
        Self { base: Some(base), offset: Constant::number(offset) }
    }

    pub fn plus(self, more: i16) -> Self {
        Self { offset: self.offset.plus(more), ..self }
    }

    #[inline]
    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        self.base.iter_mut().for_each(|base| visitor.read(base));
    }
}

/// An instruction's first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Src {
    Reg(Reg),
    Imm(Constant),
    Mem(Address),
    /// `@Rn+`, which only allocated code has.
    Next(Reg),
}

impl Src {
    pub const fn number(value: i16) -> Self {
        Self::Imm(Constant::number(value))
    }

    pub fn as_number(self) -> Option<i16> {
        match self {
            Self::Imm(constant) => constant.as_number(),
            _ => None,
        }
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::Mem(_) | Self::Next(_))
    }

    #[inline]
    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Reg(reg) => visitor.visit(reg, Constraint::UseAnywhere),
            Self::Imm(_) => {}
            Self::Mem(address) => address.operands(visitor),
            Self::Next(base) => {
                let mut stepped = *base;
                visitor.modify(&mut stepped, base);
            }
        }
    }
}

/// An instruction's second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dst {
    /// Of `mov`.
    Write(Reg),
    /// Of `cmp` and `bit`.
    Read(Reg),
    /// The result, then the input that it replaces.
    Modify(Reg, Reg),
    Mem(Address),
}

impl Dst {
    pub const fn in_place(reg: Reg) -> Self {
        Self::Modify(reg, reg)
    }

    /// The register or spill slot, in allocated code.
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Write(reg) | Self::Read(reg) | Self::Modify(reg, _) => Some(reg),
            Self::Mem(_) => None,
        }
    }

    /// The same place, as a first operand.
    pub fn as_src(self) -> Src {
        match self {
            Self::Write(reg) | Self::Read(reg) | Self::Modify(_, reg) => Src::Reg(reg),
            Self::Mem(address) => Src::Mem(address),
        }
    }

    #[inline]
    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Write(reg) => visitor.write(reg),
            Self::Read(reg) => visitor.visit(reg, Constraint::UseAnywhere),
            Self::Modify(new, old) => visitor.modify(new, old),
            Self::Mem(address) => address.operands(visitor),
        }
    }
}
