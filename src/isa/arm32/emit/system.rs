//! Barriers and special registers.

use super::{Emitter, R, narrow, r, wide};
use crate::isa::arm32::inst::{Control, Special};
use crate::isa::arm32::regs::{PINNED, SP};

impl Emitter<'_, '_> {
    pub(super) fn control(&mut self, op: Control) {
        match op {
            Control::Nop => narrow!(self, 0xbf00, "nop"; ""),
            Control::Barrier => wide!(self, 0xf3bf_8f5f, "dmb"; " sy"),
            Control::Breakpoint => narrow!(self, 0xbe00, "bkpt"; " #0"),
            Control::ClearExclusive => wide!(self, 0xf3bf_8f2f, "clrex"; ""),
            Control::MaskInterrupts => narrow!(self, 0xb672, "cpsid"; " i"),
        }
    }

    pub(super) fn read_special(&mut self, special: Special, d: R) {
        match special {
            Special::StackPointer => self.copy(d, r(SP)),
            Special::FramePointer => self.copy(d, r(self.arm.frame_pointer())),
            Special::Pinned => self.copy(d, r(PINNED)),
            Special::FloatStatus => wide!(self, 0xeef1_0a10 | d.at(12), "vmrs"; " {d}, fpscr"),
            Special::InterruptMask if self.arm.features.architecture.is_m_profile() => {
                wide!(self, 0xf3ef_8010 | d.at(8), "mrs"; " {d}, primask")
            }
            Special::InterruptMask => {
                let bits =
                    if self.arm.is_a32() { 0xe10f_0000 | d.at(12) } else { 0xf3ef_8000 | d.at(8) };
                wide!(self, bits, "mrs"; " {d}, cpsr")
            }
            Special::Barrier => unreachable!("it is only written"),
        }
    }

    pub(super) fn write_special(&mut self, special: Special, n: R) {
        match special {
            Special::StackPointer => self.copy(r(SP), n),
            Special::FramePointer => self.copy(r(self.arm.frame_pointer()), n),
            Special::Pinned => self.copy(r(PINNED), n),
            Special::FloatStatus => wide!(self, 0xeee1_0a10 | n.at(12), "vmsr"; " fpscr, {n}"),
            Special::InterruptMask if self.arm.features.architecture.is_m_profile() => {
                wide!(self, 0xf380_8810 | n.at(16), "msr"; " primask, {n}")
            }
            Special::InterruptMask => {
                let bits =
                    if self.arm.is_a32() { 0xe121_f000 | n.at(0) } else { 0xf380_8100 | n.at(16) };
                wide!(self, bits, "msr"; " cpsr_c, {n}")
            }
            Special::Barrier => {
                wide!(self, 0xee07_0fba | n.at(12), "mcr"; " p15, #0, {n}, c7, c10, #5")
            }
        }
    }

    pub(super) fn exception_return(&mut self, back: u32) {
        let opcode = if self.arm.is_a32() { 0xe25e_f000 } else { 0xf3de_8f00 };
        wide!(self, opcode | back, "subs"; " pc, lr, #{back}");
    }
}
