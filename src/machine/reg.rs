//! An operand: a register, real or virtual, or the spill slot that stands in for one.

use super::{Class, PhysReg};
use std::fmt;

/// Where an operand is: in a real register, a virtual one or a spill slot.
///
/// Slots count as registers so that one set of passes copies, colours and drops them all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);

impl Reg {
    const VIRTUAL: u32 = 1;
    const SLOT: u32 = 2;

    const fn pack(kind: u32, index: usize, class: Class) -> Self {
        Self((index as u32) << 4 | kind << 2 | class as u32)
    }

    fn unpack(self, kind: u32) -> Option<usize> {
        (self.0 >> 2 & 3 == kind).then_some(self.0 as usize >> 4)
    }

    pub const fn real(reg: PhysReg) -> Self {
        Self::pack(0, reg.index(), reg.class())
    }

    pub fn new_virtual(index: usize, class: Class) -> Self {
        Self::pack(Self::VIRTUAL, index, class)
    }

    pub fn new_slot(index: usize, class: Class) -> Self {
        Self::pack(Self::SLOT, index, class)
    }

    pub fn class(self) -> Class {
        match self.0 & 3 {
            0 => Class::Int,
            1 => Class::Float,
            _ => Class::Vector,
        }
    }

    pub fn as_real(self) -> Option<PhysReg> {
        self.unpack(0).map(|index| PhysReg::from_index(index as u8))
    }

    pub fn as_virtual(self) -> Option<usize> {
        self.unpack(Self::VIRTUAL)
    }

    pub fn as_slot(self) -> Option<usize> {
        self.unpack(Self::SLOT)
    }

    /// The real register, once allocation and the frame have left nothing else.
    pub fn allocated(self) -> PhysReg {
        self.as_real().expect("the operand has a register by now")
    }
}

impl From<PhysReg> for Reg {
    fn from(reg: PhysReg) -> Self {
        Self::real(reg)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_real(), self.as_slot()) {
            (Some(reg), _) => reg.fmt(f),
            (_, Some(slot)) => write!(f, "spill{slot}"),
            _ => write!(f, "%{}", self.0 >> 4),
        }
    }
}
