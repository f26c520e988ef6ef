//! MSP430's status register.

use super::Legalizer;
use super::memory::Place;
use super::operand::Operand;
use crate::ext::Status;
use crate::ir::{Area, Op, System, Value};
use crate::target::Isa;
use crate::{Error, Result};

/// GIE.
const INTERRUPTS_ON: u32 = 0x08;
/// CPUOFF.
const CPU_OFF: u32 = 0x10;
/// CPUOFF, OSCOFF, SCG0 and SCG1.
const LOW_POWER: u32 = 0xf0;

impl Legalizer<'_> {
    /// The operation's result, if it has one. It has the arguments that it should.
    pub(super) fn status(&mut self, operation: Status, args: &[Operand]) -> Result<Option<Value>> {
        if !matches!(self.target.isa(), Isa::Msp430(_)) {
            return Err(Error::unsupported(format!("`mcu_msp430_{operation}` is for MSP430")));
        }
        let bits = match operation {
            Status::ReadStatus => return Ok(Some(self.system(System::GetStatus, &[]))),
            Status::Dint | Status::Eint => self.b.word(INTERRUPTS_ON),
            Status::Sleep => self.b.word(CPU_OFF | INTERRUPTS_ON),
            Status::Wake => self.b.word(LOW_POWER),
            _ => self.extended(&args[0], false)[0],
        };
        match operation {
            Status::SetStatus | Status::Eint | Status::Sleep => {
                self.system_effect(System::SetStatusBits, &[bits]);
            }
            Status::ClearStatus | Status::Dint => {
                self.system_effect(System::ClearStatusBits, &[bits]);
            }
            _ if self.extensions.interrupt.is_none() => {
                let message = format!("`mcu_msp430_{operation}` is outside an interrupt handler");
                return Err(Error::unsupported(message));
            }
            _ => {
                // The CPU pushed the interrupted code's status last.
                let saved = Place::volatile(self.frame_address(Area::Incoming, 0));
                let (op, bits) = match operation {
                    Status::SetStatusOnReturn => (Op::Or, bits),
                    _ => (Op::And, self.op_constant(Op::Xor, bits, 0xffff)),
                };
                let old = self.load_piece(saved, 2);
                let new = self.op(op, old, bits);
                self.store_piece(saved, new, 2);
            }
        }
        Ok(None)
    }
}
