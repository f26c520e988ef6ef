//! Barriers and special registers.

use super::{Emitter, R, narrow, r, wide};
use crate::isa::arm32::inst::{Control, Special};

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
        match special.core_register() {
            Some(reg) => self.copy(d, r(reg)),
            None => wide!(self, 0xf3ef_8010 | d.at(8), "mrs"; " {d}, primask"),
        }
    }

    pub(super) fn write_special(&mut self, special: Special, n: R) {
        match special.core_register() {
            Some(reg) => self.copy(r(reg), n),
            None => wide!(self, 0xf380_8810 | n.at(16), "msr"; " primask, {n}"),
        }
    }
}
