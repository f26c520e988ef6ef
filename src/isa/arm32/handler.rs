//! What an exception handler does around an ordinary frame. On the A and R profiles the hardware
//! saves nothing, and may leave the stack at any multiple of four bytes. On Cortex-M it may have
//! been told not to save the floating-point state.

use super::Arm;
use super::inst::*;
use super::regs::{SP, ints};
use crate::ext::Exception;
use crate::ir::FrameNeeds;
use crate::machine::{Class, Inst as _, PhysReg, Reg, RegSet};
use crate::postalloc::Locals;

/// These two are preserved by the frame within, and by whatever it calls.
const PADDING: PhysReg = PhysReg::int(4);
const FLOAT_STATUS: PhysReg = PhysReg::int(5);

const FPSCR: Special = Special::FloatStatus;

#[derive(Clone, Copy)]
pub struct Handler {
    /// `None` on Cortex-M, where a handler returns as any function does.
    exception: Option<Exception>,
    realigns: bool,
    saves_float_status: bool,
    saves_upper_doubles: bool,
}

impl Handler {
    pub fn new(
        arm: &Arm,
        exception: Option<Exception>,
        locals: &Locals,
        needs: &FrameNeeds,
    ) -> Self {
        let fpu = arm.features.fpu;
        let uses_floats = !(locals.written - RegSet::all(Class::Int)).is_empty();
        Self {
            exception,
            realigns: exception.is_some() && (locals.calls || locals.align > 4 || needs.dynamic),
            saves_float_status: fpu.is_some()
                && (uses_floats || locals.calls || needs.saves_floats),
            // With NEON they are allocated, so the frame within saves them.
            saves_upper_doubles: fpu.is_some_and(|fpu| fpu.d32 && !fpu.neon) && locals.calls,
        }
    }

    /// The registers of which the handler's mode has its own.
    pub fn banked(self) -> RegSet {
        if self.exception == Some(Exception::Fiq) { ints(0x1f00) } else { RegSet::EMPTY }
    }

    fn temporaries(self) -> Option<RegSet> {
        (self.realigns || self.saves_float_status)
            .then_some(RegSet::EMPTY.with(PADDING).with(FLOAT_STATUS))
    }

    pub fn enter(self, code: &mut Vec<Inst>) {
        code.extend(self.temporaries().map(|regs| Inst::Push { regs, saves: regs }));
        if self.saves_float_status {
            code.push(Inst::ReadSpecial { special: FPSCR, dst: FLOAT_STATUS.into() });
        }
        if self.saves_upper_doubles {
            code.push(Inst::UpperDoubles { direction: Direction::Store });
        }
        if self.realigns {
            code.extend([
                Inst::copy(PADDING.into(), SP.into()),
                Inst::in_place(AluOp::And, Flags::Keep, PADDING.into(), Operand::byte(4)),
                Inst::in_place(AluOp::Sub, Flags::Keep, SP.into(), Reg::real(PADDING).into()),
            ]);
        }
    }

    pub fn leave(self, exit: Inst, code: &mut Vec<Inst>) {
        if self.realigns {
            code.push(Inst::in_place(
                AluOp::Add,
                Flags::Keep,
                SP.into(),
                Reg::real(PADDING).into(),
            ));
        }
        if self.saves_upper_doubles {
            code.push(Inst::UpperDoubles { direction: Direction::Load });
        }
        if self.saves_float_status {
            code.push(Inst::WriteSpecial { special: FPSCR, src: FLOAT_STATUS.into() });
        }
        code.extend(self.temporaries().map(|regs| Inst::Pop { regs, results: RegSet::EMPTY }));
        let Some(exception) = self.exception else { return code.push(exit) };
        // An abort runs the instruction again, and `svc` or an undefined one is passed over.
        let back = match exception {
            Exception::Svc | Exception::Undefined => 0,
            Exception::Irq | Exception::Fiq | Exception::PrefetchAbort => 4,
            Exception::DataAbort => 8,
        };
        code.push(Inst::ExceptionReturn { back });
    }
}
