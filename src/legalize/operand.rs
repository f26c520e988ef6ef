//! How a CLIF value is held in word-level values.

use super::Legalizer;
use crate::ir::{self, Op, Value, Values, ones};
use crate::{Error, Result};
use cranelift_codegen::ir::{Type, types};
use smallvec::{SmallVec, smallvec};

/// A CLIF value. A float or a vector that the hardware computes with is one part. Anything else
/// is its bits in words, the lowest first. The unused bits of a word are unspecified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Operand {
    pub ty: Type,
    pub parts: Values,
}

pub(super) type Operands = SmallVec<[Operand; 3]>;

impl Operand {
    pub fn single(ty: Type, part: Value) -> Self {
        Self { ty, parts: smallvec![part] }
    }

    pub fn bits(&self) -> u32 {
        self.ty.bits()
    }
}

/// The integer type of a width that CLIF has.
pub(super) fn int_type(bits: u32) -> Type {
    Type::int(bits as u16).expect("the width is a power of two from 8 to 128")
}

impl Legalizer<'_> {
    /// The type and number of the parts of a value.
    pub(super) fn parts_of(&self, ty: Type) -> (ir::Type, usize) {
        match ty {
            types::F32 if self.model.f32 => (ir::Type::F32, 1),
            types::F64 if self.model.f64 => (ir::Type::F64, 1),
            _ if self.is_simd(ty) => (ir::Type::Vector, 1),
            _ => (ir::Type::Word, self.word_count(ty.bits())),
        }
    }

    /// The word-level type of a float that the hardware computes with.
    pub(super) fn hardware_float(&self, ty: Type) -> Option<ir::Type> {
        Some(self.parts_of(ty).0).filter(|part| matches!(part, ir::Type::F32 | ir::Type::F64))
    }

    pub(super) fn word_count(&self, bits: u32) -> usize {
        bits.div_ceil(self.model.word_bits) as usize
    }

    pub(super) fn word_operand(&self, word: Value) -> Operand {
        Operand::single(int_type(self.model.word_bits), word)
    }

    /// A value's bits.
    pub(super) fn words(&mut self, x: &Operand) -> Values {
        match self.parts_of(x.ty).0 {
            ir::Type::F32 => smallvec![self.b.value(Op::Bitcast, ir::Type::Word, &x.parts)],
            ir::Type::F64 => self.b.tuple(Op::Unpair, &[ir::Type::Word; 2], &x.parts),
            ir::Type::Vector => self.vector_words(x),
            _ => x.parts.clone(),
        }
    }

    /// The value whose bits are the low ones of `words`.
    pub(super) fn operand(&mut self, ty: Type, words: &[Value]) -> Operand {
        let words = &words[..self.word_count(ty.bits())];
        match self.parts_of(ty).0 {
            ir::Type::F32 => Operand::single(ty, self.b.value(Op::Bitcast, ir::Type::F32, words)),
            ir::Type::F64 => Operand::single(ty, self.b.value(Op::Pair, ir::Type::F64, words)),
            ir::Type::Vector => Operand::single(ty, self.vector_of(words)),
            _ => Operand { ty, parts: Values::from_slice(words) },
        }
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u128) -> Operand {
        match self.parts_of(ty) {
            (ir::Type::Word, count) => {
                Operand { ty, parts: self.b.number(bits & ones(ty.bits()), count) }
            }
            (ir::Type::Vector, _) => self.vector_constant(ty, bits),
            (float, _) => {
                Operand::single(ty, self.b.value(Op::FloatConst { bits: bits as u64 }, float, &[]))
            }
        }
    }

    /// The value with these little-endian bytes.
    pub(super) fn constant_bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<Operand> {
        if bytes.len() != ty.bytes() as usize {
            return Err(Error::unsupported(format!(
                "a constant of {} bytes is no `{ty}`",
                bytes.len()
            )));
        }
        let word = |bytes: &[u8]| {
            self.b.word(bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)))
        };
        let words: Values = bytes.chunks(self.model.word_bytes() as usize).map(word).collect();
        Ok(self.operand(ty, &words))
    }

    /// An integer in whole words.
    pub(super) fn extended(&mut self, x: &Operand, signed: bool) -> Values {
        match x.parts[..] {
            [word] => smallvec![self.b.extend(word, x.bits(), signed)],
            _ => x.parts.clone(),
        }
    }

    /// An integer in enough words for `bits` bits, or its low words.
    pub(super) fn extended_to(&mut self, x: &Operand, bits: u32, signed: bool) -> Values {
        let words = self.extended(x, signed);
        self.resize(&words, self.word_count(bits), signed)
    }

    /// Extends or reduces an integer.
    pub(super) fn cast(&mut self, x: &Operand, ty: Type, signed: bool) -> Operand {
        match ty.bits() > x.bits() {
            true => Operand { ty, parts: self.extended_to(x, ty.bits(), signed) },
            false => self.operand(ty, &x.parts),
        }
    }

    /// A word that is zero just when the integer is.
    pub(super) fn is_nonzero(&mut self, x: &Operand) -> Value {
        let words = self.extended(x, false);
        self.any(&words)
    }

    /// The word that an address is.
    pub(super) fn address(&self, x: &Operand) -> Result<Value> {
        self.check_address_type(x.ty).map(|()| x.parts[0])
    }

    /// An address as a value of type `ty`.
    pub(super) fn address_operand(&mut self, ty: Type, address: Value) -> Result<Operand> {
        self.check_address_type(ty)?;
        Ok(self.cast(&self.word_operand(address), ty, false))
    }

    fn check_address_type(&self, ty: Type) -> Result<()> {
        match ty {
            _ if ty == types::I32 || ty == self.target.pointer_type() => Ok(()),
            types::I64 => Err(Error::unsupported("64-bit addresses are not supported")),
            _ => Err(Error::unsupported(format!("`{ty}` is not the type of an address"))),
        }
    }
}
