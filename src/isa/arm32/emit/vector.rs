//! Advanced SIMD instructions, in the instruction set at hand.

use super::{Emitter, wide};
use crate::isa::arm32::inst::*;
use crate::isa::arm32::neon::{self, Field, Neon};
use crate::layout::Literal;
use crate::machine::Reg;
use std::fmt::Display;

/// Thumb's form of an A32 instruction.
fn in_thumb(bits: u32) -> u32 {
    let top = match bits >> 24 {
        0xf2 => 0xef,
        0xf3 => 0xff,
        0xf4 => 0xf9,
        same => same,
    };
    top << 24 | bits & 0xff_ffff
}

impl Emitter<'_, '_> {
    fn put_neon(&mut self, (bits, text): (u32, impl Display)) {
        wide!(self, self.pick(in_thumb(bits), bits), "{text}"; "");
    }

    pub(super) fn neon(&mut self, inst: &Neon) {
        self.put_neon((inst.bits(), inst));
    }

    pub(super) fn vector_const(&mut self, dst: Reg, halves: [u64; 2]) {
        if let Some(whole) = neon::constant(dst, None, halves[0]).filter(|_| halves[0] == halves[1])
        {
            return self.put_neon(whole);
        }
        for (half, bits) in (0..).zip(halves) {
            match neon::constant(dst, Some(half), bits) {
                Some(inst) => self.put_neon(inst),
                None => self.float_literal(Field::new(dst, Some(half)), Literal::Double(bits)),
            }
        }
    }

    pub(super) fn vector_transfer(
        &mut self,
        direction: Direction,
        datum: Datum,
        reg: Reg,
        address: Address,
    ) {
        let half = (datum == Datum::HalfVector).then_some(0);
        match address {
            Address::Offset { base, offset: 0 } => {
                self.put_neon(neon::transfer(direction, reg, half, base, false))
            }
            Address::Writeback { base, before: false, .. } => {
                self.put_neon(neon::transfer(direction, reg, half, base.into(), true))
            }
            Address::Offset { base, offset } => {
                for half in 0..datum.bytes() / 8 {
                    let address = Address::Offset { base, offset: offset + 8 * half };
                    self.float_access(direction, Field::new(reg, Some(half as u8)), address);
                }
            }
            _ => unreachable!("vectors have no other addresses"),
        }
    }
}
