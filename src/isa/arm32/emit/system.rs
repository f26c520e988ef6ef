//! Barriers and special registers.

use super::{Emitter, R, either, r, wide};
use crate::isa::arm32::inst::{Control, Special};
use crate::isa::arm32::regs::{PINNED, SP};
use crate::target::arm::Architecture;

/// The undefined instruction that debuggers take for a breakpoint where there is no `bkpt`.
const BREAKPOINT: u32 = 16;

impl Emitter<'_, '_> {
    pub(super) fn control(&mut self, op: Control) {
        let features = self.arm.features;
        match op {
            Control::Nop if !features.thumb && !features.v6k => self.copy(R(0), R(0)),
            Control::Nop => either!(self, 0xbf00, 0xe320_f000, "nop"; ""),
            Control::Barrier => wide!(self, self.pick(0xf3bf_8f5f, 0xf57f_f05f), "dmb"; " sy"),
            Control::Breakpoint if features.architecture == Architecture::V4T => {
                self.undefined(BREAKPOINT)
            }
            Control::Breakpoint => either!(self, 0xbe00, 0xe120_0070, "bkpt"; " #0"),
            Control::ClearExclusive => {
                wide!(self, self.pick(0xf3bf_8f2f, 0xf57f_f01f), "clrex"; "")
            }
            Control::MaskInterrupts => either!(self, 0xb672, 0xf10c_0080, "cpsid"; " i"),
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
                wide!(self, self.pick(0xf3ef_8000 | d.at(8), 0xe10f_0000 | d.at(12)), "mrs"; " {d}, cpsr")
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
                wide!(self, self.pick(0xf380_8100 | n.at(16), 0xe121_f000 | n.at(0)), "msr"; " cpsr_c, {n}")
            }
            Special::Barrier => {
                wide!(self, 0xee07_0fba | n.at(12), "mcr"; " p15, #0, {n}, c7, c10, #5")
            }
        }
    }

    pub(super) fn exception_return(&mut self, back: u32) {
        wide!(self, self.pick(0xf3de_8f00, 0xe25e_f000) | back, "subs"; " pc, lr, #{back}");
    }
}
