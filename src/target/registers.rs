//! Real registers, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A bank of registers. No two registers overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Int,
    /// The unit's widest float: an `F32` in a double-precision unit takes the low half of one.
    Float,
    Vector,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Int, Self::Float, Self::Vector];
}

/// One of 16 integer, 32 float or 8 vector registers, or one of [`RegSet::STAND_INS`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysReg(u8);

impl PhysReg {
    pub const COUNT: usize = 64;
    const FIRST: [u8; 4] = [0, 16, 48, 56];

    pub const fn new(class: Class, number: u8) -> Self {
        assert!(Self::FIRST[class as usize] + number < Self::FIRST[class as usize + 1]);
        Self(Self::FIRST[class as usize] + number)
    }

    pub const fn int(number: u8) -> Self {
        Self::new(Class::Int, number)
    }

    pub const fn float(number: u8) -> Self {
        Self::new(Class::Float, number)
    }

    pub const fn class(self) -> Class {
        match self.0 {
            16..48 => Class::Float,
            48..56 => Class::Vector,
            _ => Class::Int,
        }
    }

    /// The inverse of [`Self::index`].
    pub const fn from_index(index: u8) -> Self {
        Self(index)
    }

    /// Its number within its class.
    pub const fn number(self) -> u8 {
        self.0 - Self::FIRST[self.class() as usize]
    }

    /// Its number among all registers, below [`Self::COUNT`].
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for PhysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", ["r", "f", "q"][self.class() as usize], self.number())
    }
}

/// A set of real registers. It iterates from the lowest.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    /// Integer registers that no machine has, which play spill slots while those are recoloured.
    pub const STAND_INS: Self = Self(0xff << 56);

    /// The registers of `class` whose numbers are the bits of `mask`.
    pub const fn from_mask(class: Class, mask: u32) -> Self {
        Self((mask as u64) << PhysReg::FIRST[class as usize])
    }

    pub const fn all(class: Class) -> Self {
        Self::from_mask(class, [0xffff, u32::MAX, 0xff][class as usize])
    }

    /// The inverse of [`Self::from_mask`].
    pub const fn mask(self, class: Class) -> u32 {
        ((self.0 & Self::all(class).0) >> PhysReg::FIRST[class as usize]) as u32
    }

    pub const fn with(self, reg: PhysReg) -> Self {
        Self(self.0 | 1 << reg.0)
    }

    /// It has no branch to mispredict.
    pub const fn with_if(self, reg: PhysReg, wanted: bool) -> Self {
        Self(self.0 | (wanted as u64) << reg.0)
    }

    pub const fn without(self, reg: PhysReg) -> Self {
        Self(self.0 & !(1 << reg.0))
    }

    pub fn insert(&mut self, reg: PhysReg) {
        *self = self.with(reg);
    }

    pub fn remove(&mut self, reg: PhysReg) {
        *self = self.without(reg);
    }

    pub const fn contains(self, reg: PhysReg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub const fn is_single(self) -> bool {
        self.0 != 0 && self.0 & (self.0 - 1) == 0
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn first(self) -> Option<PhysReg> {
        (self.0 != 0).then(|| PhysReg(self.0.trailing_zeros() as u8))
    }

    pub fn last(self) -> Option<PhysReg> {
        self.0.checked_ilog2().map(|index| PhysReg(index as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = PhysReg> + Clone {
        std::iter::from_fn(move || self.first().inspect(|&reg| self.remove(reg)))
    }

    pub fn descending(mut self) -> impl Iterator<Item = PhysReg> {
        std::iter::from_fn(move || self.last().inspect(|&reg| self.remove(reg)))
    }
}

impl BitOr for RegSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<PhysReg> for RegSet {
    fn from_iter<T: IntoIterator<Item = PhysReg>>(regs: T) -> Self {
        regs.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl Extend<PhysReg> for RegSet {
    fn extend<T: IntoIterator<Item = PhysReg>>(&mut self, regs: T) {
        *self |= regs.into_iter().collect();
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
