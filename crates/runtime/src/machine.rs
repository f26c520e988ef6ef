//! What the routines need to know about the processor.

use cranelift_codegen::ir::Type;
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu::target::arm::Architecture;
use cranelift_mcu::target::msp430::Multiplier;

/// The instructions that a routine may count on. Anything else might be a call to itself.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    /// The type of a register, and of an address.
    pub word: Type,
    pub multiply: Multiply,
    pub divide: bool,
    pub count_zeros: bool,
    /// Whether a shift by many places costs no more than a shift by one.
    pub barrel_shifter: bool,
}

/// How much of the product of two words the hardware gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Multiply {
    Nothing,
    LowWord,
    BothWords,
    /// Both words, from a unit in memory that interrupts may have to be kept away from.
    Peripheral {
        unit: Multiplier,
        guarded: bool,
    },
}

impl Machine {
    pub fn of(target: &Target) -> Self {
        let word = target.pointer_type();
        match target.isa() {
            Isa::Arm(arm) => {
                let thumb1 = arm.thumb && !arm.architecture.has_thumb2();
                Self {
                    word,
                    multiply: if thumb1 { Multiply::LowWord } else { Multiply::BothWords },
                    divide: arm.divide,
                    count_zeros: !thumb1 && arm.architecture != Architecture::V4T,
                    barrel_shifter: true,
                }
            }
            Isa::Msp430(msp430) => Self {
                word,
                multiply: msp430.multiplier.map_or(Multiply::Nothing, |unit| {
                    Multiply::Peripheral { unit, guarded: msp430.guard_multiplier }
                }),
                divide: false,
                count_zeros: false,
                barrel_shifter: false,
            },
        }
    }
}
