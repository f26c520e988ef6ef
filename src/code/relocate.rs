//! Putting addresses into code and data, and ELF's names for the ways to do it.

use super::RelocKind::{self, *};
use super::{CompiledFunction, Field20, Symbol};
use cranelift_object::object::elf::{self, EM_ARM, EM_MSP430};

/// Why an address could not be put in place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RelocError {
    /// The field cannot hold the address, or the distance to it.
    #[error("{value:#x} is out of range for a relocation of kind {kind:?}")]
    OutOfRange {
        /// The field.
        kind: RelocKind,
        /// The address or addend.
        value: u32,
    },
    /// The field needs a table or a layout that only a linker makes.
    #[error("a relocation of kind {0:?} needs a linker")]
    NeedsLinker(RelocKind),
    /// The bytes end before the field does.
    #[error("a relocation lies beyond the end of its bytes")]
    Truncated,
    /// No address is known for a symbol.
    #[error("the symbol {0:?} has no address")]
    Unresolved(Symbol),
    /// A direct call from Thumb code leads to an address that lacks the Thumb bit.
    #[error("{0:?} is not Thumb code, so a call to it needs the feature `long-calls`")]
    NotThumb(Symbol),
    /// The function cannot run at this address.
    #[error("the address {address:#x} is not a multiple of {alignment}")]
    Misaligned {
        /// The address that was asked for.
        address: u32,
        /// The function's alignment.
        alignment: u32,
    },
}

/// Each kind's machine and number. MSP430 has GNU's numbering, the only one that LLD knows, and
/// uses the 16-bit type that GNU ld neither relaxes nor refuses for an odd address.
const ELF_TYPES: &[(u16, u32, RelocKind)] = &[
    (EM_ARM, elf::R_ARM_ABS32, Abs32),
    (EM_ARM, elf::R_ARM_REL32, Rel32),
    (EM_ARM, elf::R_ARM_ABS16, Abs16),
    (EM_ARM, elf::R_ARM_THM_PC22, ThumbCall),
    (EM_ARM, elf::R_ARM_THM_JUMP24, ThumbJump24),
    (EM_ARM, elf::R_ARM_THM_JUMP19, ThumbJump19),
    (EM_ARM, elf::R_ARM_THM_PC11, ThumbJump11),
    (EM_ARM, elf::R_ARM_THM_PC9, ThumbJump8),
    (EM_ARM, elf::R_ARM_THM_MOVW_ABS_NC, ThumbMovw),
    (EM_ARM, elf::R_ARM_THM_MOVT_ABS, ThumbMovt),
    (EM_ARM, 132, ThumbByte(0)),
    (EM_ARM, 133, ThumbByte(1)),
    (EM_ARM, 134, ThumbByte(2)),
    (EM_ARM, 135, ThumbByte(3)),
    (EM_ARM, elf::R_ARM_CALL, ArmCall),
    (EM_ARM, elf::R_ARM_JUMP24, ArmJump24),
    (EM_ARM, elf::R_ARM_MOVW_ABS_NC, ArmMovw),
    (EM_ARM, elf::R_ARM_MOVT_ABS, ArmMovt),
    (EM_ARM, elf::R_ARM_GOT_PREL, GotEntry),
    (EM_ARM, elf::R_ARM_TLS_GD32, TlsGeneralDynamic),
    (EM_ARM, elf::R_ARM_TLS_IE32, TlsInitialExec),
    (EM_ARM, elf::R_ARM_TLS_LE32, TlsLocalExec),
    (EM_ARM, elf::R_ARM_PREL31, Rel31),
    (EM_ARM, elf::R_ARM_TARGET2, ExceptionType),
    (EM_ARM, elf::R_ARM_ABS8, Abs8),
    (EM_MSP430, elf::R_MSP430_32, Abs32),
    (EM_MSP430, 2, Msp430Jump),
    (EM_MSP430, elf::R_MSP430_16_BYTE, Abs16),
    (EM_MSP430, elf::R_MSP430_16_BYTE, Low16),
    (EM_MSP430, 6, Rel16),
    (EM_MSP430, 9, Abs8),
];

/// A run of a field's bits: where it starts in the field, where in the bytes, and its length.
type Run = (u32, u32, u32);

static RUNS_20: [[Run; 2]; 5] = {
    use Field20::*;
    const fn runs(field: Field20) -> [Run; 2] {
        [(0, 8 * field.low_word(), 16), (16, field.high_bits(), 4)]
    }
    [
        runs(Source),
        runs(Destination),
        runs(AfterSource),
        runs(AddressSource),
        runs(AddressDestination),
    ]
};

impl RelocKind {
    /// The kind that relocation type `r_type` has in an object for the ELF machine `machine`.
    pub fn from_elf(machine: u16, r_type: u32) -> Option<Self> {
        ELF_TYPES.iter().find(|row| (row.0, row.1) == (machine, r_type)).map(|row| row.2)
    }

    /// The relocation type for the ELF machine `machine`, if it has one.
    pub fn to_elf(self, machine: u16) -> Option<u32> {
        ELF_TYPES.iter().find(|row| (row.0, row.2) == (machine, self)).map(|row| row.1)
    }

    /// How many bytes the instruction or word has.
    pub fn size(self) -> usize {
        match self {
            Abs8 => 1,
            Abs16 | Rel16 | Low16 | High16 | Msp430Jump => 2,
            ThumbByte(_) | ThumbJump11 | ThumbJump8 => 2,
            Abs20(field) | Rel20(field) => field.low_word() as usize + 2,
            _ => 4,
        }
    }

    /// Makes the instruction or word at the start of `bytes`, which will lie at `place`, refer to
    /// `address`: the symbol's value, with the Thumb bit of a Thumb function, plus the addend.
    pub fn apply(self, bytes: &mut [u8], place: u32, address: u32) -> Result<(), RelocError> {
        let distance = |to: u32| to.wrapping_sub(place).wrapping_sub(self.bias());
        let field = match self {
            Abs8 | Abs16 | Abs20(_) | Abs32 => address,
            GotEntry | TlsGeneralDynamic | TlsInitialExec | TlsLocalExec | ExceptionType => {
                return Err(RelocError::NeedsLinker(self));
            }
            Rel32 | Rel31 | ArmCall | ArmJump24 | Msp430Jump => distance(address),
            // These wrap, as the addresses do.
            Rel16 => distance(address) as i16 as u32,
            Rel20(_) => ((distance(address) << 12) as i32 >> 12) as u32,
            ThumbCall | ThumbJump24 | ThumbJump19 | ThumbJump11 | ThumbJump8 => {
                distance(address & !1)
            }
            ThumbMovw | ArmMovw | Low16 => address as i16 as u32,
            ThumbMovt | ArmMovt | High16 => (address as i32 >> 16) as u32,
            ThumbByte(index) => address.checked_shr(8 * u32::from(index)).unwrap_or(0) & 0xff,
        };
        self.write(bytes, field, address)
    }

    /// The addend that an Arm object keeps in the instruction or word at the start of `bytes`,
    /// without the bias for the program counter.
    pub fn stored_addend(self, bytes: &[u8]) -> Result<i32, RelocError> {
        Ok(self.extract(self.word(bytes)?).wrapping_add(self.bias()) as i32)
    }

    /// The inverse of [`Self::stored_addend`].
    pub(crate) fn store_addend(self, bytes: &mut [u8], addend: i32) -> Result<(), RelocError> {
        self.write(bytes, (addend as u32).wrapping_sub(self.bias()), addend as u32)
    }

    /// Leaves the field zero, and the rest of its instruction alone.
    pub(crate) fn clear(self, bytes: &mut [u8]) -> Result<(), RelocError> {
        self.write(bytes, 0, 0)
    }

    /// How far ahead of the instruction the program counter reads.
    fn bias(self) -> u32 {
        match self {
            Msp430Jump => 2,
            Rel20(field) => field.low_word(),
            ThumbCall | ThumbJump24 | ThumbJump19 | ThumbJump11 | ThumbJump8 => 4,
            ArmCall | ArmJump24 => 8,
            _ => 0,
        }
    }

    /// Where the field lies in the bytes, read as a little-endian word, from its lowest bit up.
    fn runs(self) -> &'static [Run] {
        match self {
            Abs16 | Rel16 | Low16 | High16 => &[(0, 0, 16)],
            Msp430Jump => &[(1, 0, 10)],
            Abs20(field) | Rel20(field) => &RUNS_20[field as usize],
            Abs32 | Rel32 | GotEntry | TlsGeneralDynamic | TlsInitialExec | TlsLocalExec
            | ExceptionType => &[(0, 0, 32)],
            Rel31 => &[(0, 0, 31)],
            ThumbCall | ThumbJump24 => {
                &[(1, 16, 11), (12, 0, 10), (22, 27, 1), (23, 29, 1), (24, 10, 1)]
            }
            ThumbJump19 => &[(1, 16, 11), (12, 0, 6), (18, 29, 1), (19, 27, 1), (20, 10, 1)],
            ThumbJump11 => &[(1, 0, 11)],
            ThumbJump8 => &[(1, 0, 8)],
            ThumbMovw | ThumbMovt => &[(0, 16, 8), (8, 28, 3), (11, 10, 1), (12, 0, 4)],
            Abs8 | ThumbByte(_) => &[(0, 0, 8)],
            ArmCall | ArmJump24 => &[(2, 0, 24)],
            ArmMovw | ArmMovt => &[(0, 0, 12), (12, 16, 4)],
        }
    }

    /// A Thumb branch stores the two bits below its sign inverted, unless the sign is set.
    fn scramble(self, field: u32) -> u32 {
        if matches!(self, ThumbCall | ThumbJump24) && field & 1 << 24 == 0 {
            field ^ 3 << 22
        } else {
            field
        }
    }

    fn extract(self, word: u64) -> u32 {
        let (mut field, mut spare) = (0, 0);
        for &(from, to, length) in self.runs() {
            field |= ((word >> to) as u32 & mask(length)) << from;
            spare = 32 - from - length;
        }
        match self {
            ThumbByte(_) => field,
            _ => ((self.scramble(field) << spare) as i32 >> spare) as u32,
        }
    }

    fn write(self, bytes: &mut [u8], field: u32, value: u32) -> Result<(), RelocError> {
        let bits = self.scramble(field);
        let word = self.runs().iter().fold(self.word(bytes)?, |word, &(from, to, length)| {
            word & !(u64::from(mask(length)) << to) | u64::from(bits >> from & mask(length)) << to
        });
        let fits_unsigned =
            matches!((self, field), (Abs8, ..=0xff) | (Abs16, ..=0xffff) | (Abs20(_), ..=0xf_ffff));
        if self.extract(word) != field && !fits_unsigned {
            return Err(RelocError::OutOfRange { kind: self, value });
        }
        bytes[..self.size()].copy_from_slice(&word.to_le_bytes()[..self.size()]);
        Ok(())
    }

    fn word(self, bytes: &[u8]) -> Result<u64, RelocError> {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(bytes.get(..self.size()).ok_or(RelocError::Truncated)?);
        Ok(u64::from_le_bytes(word))
    }
}

fn mask(length: u32) -> u32 {
    u32::MAX >> (32 - length)
}

impl CompiledFunction {
    /// The bytes to put at `address`, with every relocation applied.
    ///
    /// `resolve` gives a symbol's address, with bit 0 set for a Thumb function. It is not asked
    /// for [`Symbol::Start`]. A callee that is out of a branch's reach, or in the other of A32 and
    /// Thumb, is an error. The feature `long-calls` removes both limits.
    pub fn relocate(
        &self,
        address: u32,
        mut resolve: impl FnMut(&Symbol) -> Option<u32>,
    ) -> Result<Vec<u8>, RelocError> {
        if !address.is_multiple_of(self.alignment.max(1)) {
            return Err(RelocError::Misaligned { address, alignment: self.alignment });
        }
        let mut bytes = self.bytes.clone();
        for reloc in &self.relocs {
            let base = match &reloc.symbol {
                Symbol::Start => address,
                symbol => resolve(symbol).ok_or_else(|| RelocError::Unresolved(symbol.clone()))?,
            };
            let is_thumb_branch = matches!(
                reloc.kind,
                ThumbCall | ThumbJump24 | ThumbJump19 | ThumbJump11 | ThumbJump8
            );
            if is_thumb_branch && base & 1 == 0 && base != address {
                return Err(RelocError::NotThumb(reloc.symbol.clone()));
            }
            let field = bytes.get_mut(reloc.offset as usize..).ok_or(RelocError::Truncated)?;
            reloc.kind.apply(
                field,
                address.wrapping_add(reloc.offset),
                base.wrapping_add_signed(reloc.addend),
            )?;
        }
        Ok(bytes)
    }
}
