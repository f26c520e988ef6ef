//! What the tables of instructions are made of.

use super::slots::Slot;
use crate::assembler::Run;
use crate::target::arm::{Architecture, Features};
use Needs::*;

/// Instructions with the same operands, whose encodings are `step` apart.
pub(in crate::assembler) struct Family {
    /// `-` is a gap.
    pub names: &'static str,
    /// For a 32-bit Thumb instruction, the first halfword is the high one.
    pub bits: u32,
    pub step: u32,
    pub needs: Needs,
    pub slots: &'static [Slot],
}

#[derive(Clone, Copy)]
pub(in crate::assembler) enum Needs {
    Always,
    V5,
    V6,
    V6K,
    /// What Armv8-M Baseline took from Thumb-2.
    Baseline,
    Thumb2,
    Dsp,
    V8,
    V8Main,
    Fpu,
    DoubleFpu,
}

impl Needs {
    pub fn is_met(self, features: &Features) -> bool {
        let architecture = features.architecture;
        match self {
            Always => true,
            V5 => architecture != Architecture::V4T,
            V6 => architecture.has_v6(),
            V6K => features.v6k,
            Baseline => architecture != Architecture::V6M,
            Thumb2 => architecture.has_thumb2(),
            Dsp => features.dsp,
            V8 => matches!(architecture, Architecture::V8MBase | Architecture::V8MMain),
            V8Main => architecture == Architecture::V8MMain,
            Fpu => features.fpu.is_some(),
            DoubleFpu => features.fpu.is_some_and(|fpu| fpu.double),
        }
    }
}

pub(super) const fn family(
    names: &'static str,
    bits: u32,
    step: u32,
    needs: Needs,
    slots: &'static [Slot],
) -> Family {
    Family { names, bits, step, needs, slots }
}

pub(super) const fn run(from: u8, to: u8, length: u8) -> Run {
    Run { from, to, length }
}

/// The operands of an access to the system control coprocessor, which both instruction sets encode alike.
pub(super) const MCR: &[Slot] = &[
    Slot::Word("p15"),
    Slot::Number { least: 0, runs: &[run(0, 21, 3)] },
    Slot::Wide(&[run(0, 12, 4)]),
    Slot::Coprocessor(&[run(0, 16, 4)]),
    Slot::Coprocessor(&[run(0, 0, 4)]),
    Slot::Number { least: 0, runs: &[run(0, 5, 3)] },
];

/// A float result and its source, which both encode alike too.
pub(super) const TWO_SINGLES: &[Slot] =
    &[Slot::Single(&[run(1, 12, 4), run(0, 22, 1)]), Slot::Single(&[run(1, 0, 4), run(0, 5, 1)])];
pub(super) const TWO_DOUBLES: &[Slot] =
    &[Slot::Double(&[run(0, 12, 4)]), Slot::Double(&[run(0, 0, 4)])];
