//! Jumps, calls, and instructions that act on the processor.

use super::PC_AHEAD;
use crate::code::RelocKind;
use crate::ir::Block;
use crate::isa::arm32::emit::{Emitter, R, r, wide};
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{IP, LR, PC};
use crate::layout::Name;
use crate::machine::{Call, Callee, Reg};
use crate::target::arm::Architecture;

const BRANCH: u32 = 0xea00_0000;
const BRANCH_AND_LINK: u32 = 0xeb00_0000;
/// The undefined instruction that debuggers take for a breakpoint where there is no `bkpt`.
const BREAKPOINT: u32 = 16;

impl Emitter<'_, '_> {
    pub(super) fn a32_jump(&mut self, cond: Option<Cond>, to: Block) {
        let words = self.sink.address(to).wrapping_sub(self.sink.offset() + PC_AHEAD) as i32 >> 2;
        if !matches!(words >> 23, -1 | 0) {
            self.sink.out_of_reach();
        }
        self.predicate = cond.map(|cond| match cond {
            Cond::Flags { code } => code,
            Cond::Zero { .. } => unreachable!("only Thumb has `cbz`"),
        });
        wide!(self, BRANCH | words as u32 & 0xff_ffff, "b"; " {}", Name::block(to));
        self.predicate = None;
    }

    /// Jumps over the next instruction if the condition holds.
    pub(in super::super) fn a32_skip(&mut self, code: Code) {
        wide!(self, BRANCH & 0x0fff_ffff | (code as u32) << 28, "b{code}"; " 1f");
    }

    /// The forms are a table of bytes, one of halfwords, and a row of jumps.
    pub(super) fn a32_table_jump(&mut self, index: Reg, temp: Reg, form: u8) {
        let (targets, pc) = (self.sink.table(), r(PC));
        let scaled = |reg, amount| Operand::Shifted { reg, op: ShiftOp::Lsl, amount };
        let entry = |index| Address::Indexed { base: PC.into(), index, shift: 0 };
        match form {
            0 => self.a32_transfer(Direction::Load, Datum::Byte, r(temp), entry(index)),
            1 => {
                self.a32_move(MoveOp::Mov, Flags::Keep, r(temp), scaled(index, 1));
                self.a32_transfer(Direction::Load, Datum::Half, r(temp), entry(temp));
            }
            _ => {
                self.a32_alu(AluOp::Add, Flags::Keep, pc, pc, scaled(index, 2));
                self.a32_control(Control::Nop);
                return targets.into_iter().for_each(|to| self.a32_jump(None, to));
            }
        }
        let origin = self.sink.offset() + PC_AHEAD;
        self.a32_alu(AluOp::Add, Flags::Keep, pc, pc, scaled(temp, 2));
        self.distance_table(targets, form, origin, 4);
    }

    pub(in super::super) fn a32_undefined(&mut self, number: u32) {
        wide!(self, 0xe7f0_00f0 | number >> 4 << 8 | number & 15, "udf"; " #{number}");
    }

    pub(in super::super) fn a32_jump_to(&mut self, m: R) {
        wide!(self, 0xe12f_ff10 | m.at(0), "bx"; " {m}");
    }

    /// The register that holds a callee's address, unless a branch reaches it.
    fn callee_register(&mut self, call: &Call) -> Result<R, crate::ir::SymbolId> {
        match call.callee {
            Callee::Indirect(address) => Ok(r(address)),
            Callee::Direct(symbol) if self.arm.features.long_calls => {
                self.symbol_address(Flags::Keep, r(IP), symbol, 0);
                Ok(r(IP))
            }
            Callee::Direct(symbol) => Err(symbol),
        }
    }

    pub(in super::super) fn a32_call(&mut self, call: &Call) {
        match self.callee_register(call) {
            Ok(mut m) if self.arm.features.architecture == Architecture::V4T => {
                if m == r(LR) {
                    m = r(IP);
                    self.copy(m, r(LR));
                }
                self.copy(r(LR), r(PC));
                self.sink.call(call, 4, 0);
                self.a32_jump_to(m);
            }
            Ok(m) => {
                self.sink.call(call, 4, 0);
                wide!(self, 0xe12f_ff30 | m.at(0), "blx"; " {m}");
            }
            Err(symbol) => {
                self.sink.call(call, 4, 0);
                self.sink.reloc(0, RelocKind::ArmCall, symbol, 0);
                wide!(self, BRANCH_AND_LINK, "bl"; " {}", Name::symbol(symbol, 0));
            }
        }
    }

    pub(in super::super) fn a32_tail_call(&mut self, call: &Call) {
        let callee = self.callee_register(call);
        self.sink.call(call, 4, 0);
        match callee {
            Ok(m) => self.a32_jump_to(m),
            Err(symbol) => {
                self.sink.reloc(0, RelocKind::ArmJump24, symbol, 0);
                wide!(self, BRANCH, "b"; " {}", Name::symbol(symbol, 0));
            }
        }
    }

    pub(super) fn a32_control(&mut self, op: Control) {
        let features = self.arm.features;
        match op {
            Control::Nop if features.v6k => wide!(self, 0xe320_f000, "nop"; ""),
            Control::Nop => self.copy(R(0), R(0)),
            Control::Barrier => wide!(self, 0xf57f_f05f, "dmb"; " sy"),
            Control::Breakpoint if features.architecture == Architecture::V4T => {
                self.a32_undefined(BREAKPOINT)
            }
            Control::Breakpoint => wide!(self, 0xe120_0070, "bkpt"; " #0"),
            Control::ClearExclusive => wide!(self, 0xf57f_f01f, "clrex"; ""),
            Control::MaskInterrupts => wide!(self, 0xf10c_0080, "cpsid"; " i"),
        }
    }
}
