//! Barriers and special registers.

use super::{Emitter, R, r};
use crate::assembler::arm32::named::{self as forms, Op};
use crate::isa::arm32::inst::{Control, Flags, Operand, Special};
use crate::isa::arm32::regs::{LR, PC, PINNED, SP};
use crate::target::arm::Architecture;

/// The undefined instruction that debuggers take for a breakpoint where there is no `bkpt`.
const BREAKPOINT: u32 = 16;
/// The byte of CPSR that masks interrupts.
const CONTROL_BYTE: u32 = 1;

impl Emitter<'_, '_> {
    pub(super) fn control(&mut self, op: Control) {
        let features = self.arm.features;
        match op {
            Control::Nop if !features.thumb && !features.v6k => self.copy(0, 0),
            Control::Nop => self.put(forms::hint(Op::Nop), []),
            Control::Barrier => self.put(forms::barrier(Op::Dmb), [forms::DOMAIN_SY]),
            Control::Breakpoint if features.architecture == Architecture::V4T => {
                self.put(forms::UNDEFINED, [BREAKPOINT])
            }
            Control::Breakpoint => self.put(forms::BREAKPOINT, [0]),
            Control::ClearExclusive => self.put(forms::CLEAR_EXCLUSIVE, []),
            Control::MaskInterrupts => self.put(forms::mask_interrupts(Op::Cpsid), []),
        }
    }

    pub(super) fn read_special(&mut self, special: Special, d: R) {
        match special {
            Special::StackPointer => self.copy(d, r(SP)),
            Special::FramePointer => self.copy(d, r(self.arm.frame_pointer())),
            Special::Pinned => self.copy(d, r(PINNED)),
            Special::FloatStatus => self.put(forms::READ_FLOAT_CONTROL, [d, forms::CONTROL_FPSCR]),
            Special::InterruptMask if self.arm.features.architecture.is_m_profile() => {
                self.put(forms::READ_SPECIAL, [d, forms::SPECIAL_PRIMASK])
            }
            Special::InterruptMask => self.put(forms::READ_STATUS, [d, forms::STATUS_CPSR]),
            Special::Barrier => unreachable!("it is only written"),
        }
    }

    pub(super) fn write_special(&mut self, special: Special, n: R) {
        match special {
            Special::StackPointer => self.copy(r(SP), n),
            Special::FramePointer => self.copy(r(self.arm.frame_pointer()), n),
            Special::Pinned => self.copy(r(PINNED), n),
            Special::FloatStatus => self.put(forms::WRITE_FLOAT_CONTROL, [forms::CONTROL_FPSCR, n]),
            Special::InterruptMask if self.arm.features.architecture.is_m_profile() => {
                self.put(forms::WRITE_SPECIAL, [forms::SPECIAL_PRIMASK, n])
            }
            Special::InterruptMask => self.put(forms::WRITE_STATUS, [CONTROL_BYTE, n]),
            Special::Barrier => self.put(forms::coprocessor_word(Op::Mcr), [15, 0, n, 7, 10, 5]),
        }
    }

    pub(super) fn exception_return(&mut self, back: u8) {
        match self.arm.is_a32() {
            true => self.long_alu(Op::Sub, Flags::Set, r(PC), r(LR), Operand::byte(back)),
            false => self.put_with(Flags::Set, forms::EXCEPTION_RETURN, [back.into()]),
        }
    }
}
