//! The Procedure Call Standard for the Arm Architecture: the base standard and its VFP variant.

use super::layout::{Assigner, Location, Locations, Member};
use crate::target::arm::Fpu;
use crate::target::registers::{Class, RegSet};
use cranelift_codegen::ir::{Type, types};

/// The link register, and ip, which a linker's veneer may use.
pub const LINKAGE: RegSet = RegSet::from_mask(Class::Int, 1 << 14 | 1 << 12);

const CORE_REGISTERS: u32 = 4;
const SINGLE_REGISTERS: u32 = 16;

/// The registers that a callee need not preserve.
pub fn scratch(fpu: Option<Fpu>) -> RegSet {
    let floats = match fpu {
        None => 0,
        Some(Fpu { double: false, .. }) => 0xffff,
        Some(Fpu { d32: false, .. } | Fpu { neon: true, .. }) => 0xff,
        Some(_) => 0xffff_00ff,
    };
    let vectors = if fpu.is_some_and(|fpu| fpu.neon) { 0xff } else { 0 };
    LINKAGE
        | RegSet::from_mask(Class::Vector, vectors)
        | RegSet::from_mask(Class::Int, 0xf)
        | RegSet::from_mask(Class::Float, floats)
}

#[derive(Clone)]
pub struct Aapcs {
    vfp: bool,
    next_register: u32,
    next_offset: u32,
    /// A bit for each single-precision register that is taken.
    singles: u32,
}

impl Aapcs {
    pub fn new(vfp: bool) -> Self {
        Self { vfp, next_register: 0, next_offset: 0, singles: 0 }
    }

    /// Whether values of this type go in the floating-point unit's registers.
    fn is_vfp_candidate(&self, ty: Type) -> bool {
        self.vfp
            && (matches!(ty, types::F16 | types::F32 | types::F64)
                || ty.is_vector() && matches!(ty.bits(), 64 | 128))
    }

    /// The members' size in words, if they are one to four candidates of one kind.
    fn homogeneous(&self, members: &[Member]) -> Option<u32> {
        let Member::Value(first) = members[0] else { return None };
        let alike = |member: &Member| matches!(member, Member::Value(ty) if ty.bits() == first.bits() && ty.is_vector() == first.is_vector() && self.is_vfp_candidate(*ty));
        (members.len() <= 4 && members.iter().all(alike)).then(|| words(members[0]))
    }

    /// Takes the lowest free run of `count` registers that are each `size` singles wide.
    fn take_singles(&mut self, size: u32, count: u32) -> Option<u32> {
        let run = (1 << (size * count)) - 1;
        let mut starts = (0..=SINGLE_REGISTERS - size * count).step_by(size as usize);
        let first = starts.find(|first| self.singles & run << first == 0)?;
        self.singles |= run << first;
        Some(first)
    }

    /// Places members one after another: `registers` words in core registers, then on the stack.
    fn spread(&mut self, members: &[Member], mut registers: u32, places: &mut Locations) {
        if registers == 0 && members.iter().any(|&member| is_double_aligned(member)) {
            self.next_offset = self.next_offset.next_multiple_of(8);
        }
        for &member in members {
            let taken = words(member).min(registers);
            let (first, offset) = (self.next_register as u8, self.next_offset);
            places.push(Location::Words { first, registers: taken as u8, offset });
            registers -= taken;
            self.next_register += taken;
            self.next_offset += 4 * (words(member) - taken);
        }
    }
}

impl Assigner for Aapcs {
    const WORD: Type = types::I32;
    const ALIGN: u32 = 8;

    fn argument(&mut self, members: &[Member], _: bool, places: &mut Locations) {
        if let Some(size) = self.homogeneous(members) {
            let count = members.len() as u32;
            if let Some(first) = self.take_singles(size, count) {
                places.extend(
                    (0..count).map(|i| Location::Float { first: (first + i * size) as u8 }),
                );
            } else {
                self.singles = u32::MAX;
                self.spread(members, 0, places);
            }
            return;
        }
        if members.iter().any(|&member| is_double_aligned(member)) {
            self.next_register = self.next_register.next_multiple_of(2);
        }
        let free = CORE_REGISTERS - self.next_register;
        // The standard has no 128-bit scalars. LLVM splits them whatever is on the stack.
        let may_split =
            self.next_offset == 0 || matches!(members, [Member::Value(types::I128 | types::F128)]);
        if may_split || members.iter().copied().map(words).sum::<u32>() <= free {
            self.spread(members, free, places);
        } else {
            self.next_register = CORE_REGISTERS;
            self.spread(members, 0, places);
        }
    }

    fn over_align(&mut self, members: &[Member]) {
        let spills = |size| self.clone().take_singles(size, members.len() as u32).is_none();
        if self.homogeneous(members).is_some_and(spills) {
            self.next_offset = self.next_offset.next_multiple_of(8);
        }
    }

    fn result(&mut self, ty: Type) -> Option<Location> {
        let size = words(Member::Value(ty));
        if self.is_vfp_candidate(ty) {
            return self.take_singles(size, 1).map(|first| Location::Float { first: first as u8 });
        }
        let first = self.next_register as u8;
        self.next_register += size;
        (self.next_register <= CORE_REGISTERS).then_some(Location::Words {
            first,
            registers: size as u8,
            offset: 0,
        })
    }

    fn unnamed(&self) -> Location {
        let registers = (CORE_REGISTERS - self.next_register) as u8;
        Location::Words { first: self.next_register as u8, registers, offset: self.next_offset }
    }

    fn stack_bytes(&self) -> u32 {
        self.next_offset
    }
}

fn words(member: Member) -> u32 {
    match member {
        Member::Value(ty) => ty.bytes().div_ceil(4),
        Member::Struct { size, .. } => size.div_ceil(4),
    }
}

fn is_double_aligned(member: Member) -> bool {
    match member {
        Member::Value(ty) => ty.bytes() >= 8,
        Member::Struct { aligned, .. } => aligned,
    }
}
