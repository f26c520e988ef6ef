//! Constants and addresses.

use super::arithmetic::imm12;
use super::{Emitter, R, narrow, r, wide};
use crate::code::RelocKind;
use crate::ir::SymbolId;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{IP, PC, SP};
use crate::layout::{Literal, Name};
use crate::machine::{PhysReg, Reg};

/// How far past a 16-bit load, or a floating-point one, its literal can surely be.
pub(super) const SHORT_REACH: u32 = 1022;
const LONG_REACH: u32 = 4094;

impl Emitter<'_, '_> {
    /// A literal's distance from the word-aligned program counter, and its label.
    pub(super) fn literal(&mut self, literal: Literal, reach: u32) -> (i32, Name) {
        let (address, label) = self.sink.literal(literal, reach);
        (address.wrapping_sub((self.sink.offset() & !3) + self.pc_ahead()) as i32, label)
    }

    /// How far past an instruction the program counter reads.
    pub(super) fn pc_ahead(&self) -> u32 {
        self.pick(4, super::a32::PC_AHEAD)
    }

    pub(super) fn load_literal(&mut self, d: R, literal: Literal) {
        if self.arm.is_a32() {
            self.a32_load_literal(d, literal);
        } else if d.is_low() {
            let (distance, label) = self.literal(literal, SHORT_REACH);
            narrow!(self, 0x4800 | d.at(8) | (distance as u32 / 4), "ldr"; " {d}, {label}");
        } else {
            let (distance, label) = self.literal(literal, LONG_REACH);
            wide!(self, 0xf8df_0000 | d.at(12) | distance as u32, "ldr"; ".w {d}, {label}");
        }
    }

    pub(super) fn constant(&mut self, flags: Flags, dst: Reg, value: u32) {
        let (d, encoding) = (r(dst), self.arm.encoding);
        let is_narrow = self.suits_narrow(flags) && d.is_low();
        let in_two_steps = is_narrow && !self.is_thumb2();
        let half = |value: u32| value >> 12 << 16 | imm12(value & 0xfff) | d.at(8);
        if is_narrow && value < 256 {
            self.move_operand(MoveOp::Mov, flags, dst, Operand::byte(value as u8));
        } else if let Some(imm) = encoding.operand_imm(value) {
            self.move_operand(MoveOp::Mov, Flags::Keep, dst, imm.into());
        } else if let Some(imm) = encoding.operand_imm(!value) {
            self.move_operand(MoveOp::Mvn, Flags::Keep, dst, imm.into());
        } else if self.arm.has_movw && value <= 0xffff && self.arm.is_a32() {
            wide!(self, 0xe300_0000 | value >> 12 << 16 | d.at(12) | value & 0xfff, "movw"; " {d}, #{value}");
        } else if self.arm.has_movw && (value <= 0xffff || self.arm.features.execute_only) {
            let (low, high) = (value & 0xffff, value >> 16);
            wide!(self, 0xf240_0000 | half(low), "movw"; " {d}, #{low}");
            if high != 0 {
                wide!(self, 0xf2c0_0000 | half(high), "movt"; " {d}, #{high}");
            }
        } else if in_two_steps && value >> value.trailing_zeros() < 256 {
            self.constant(flags, dst, value >> value.trailing_zeros());
            self.shift_left(dst, value.trailing_zeros() as u8);
        } else if in_two_steps && !value < 256 {
            self.constant(flags, dst, !value);
            self.move_operand(MoveOp::Mvn, flags, dst, dst.into());
        } else if in_two_steps && value <= 510 {
            self.constant(flags, dst, 255);
            self.alu(AluOp::Add, flags, dst, dst, Operand::byte((value - 255) as u8));
        } else if self.arm.features.execute_only {
            self.byte_by_byte(flags, d, |emitter, place, (opcode, name)| {
                let byte = value >> (8 * place) & 0xff;
                narrow!(emitter, opcode | d.at(8) | byte, "{name}"; " {d}, #{byte}");
            });
        } else {
            self.load_literal(d, Literal::Word(value));
        }
    }

    pub(super) fn shift_left(&mut self, reg: Reg, amount: u8) {
        let shifted = Operand::Shifted { reg, op: ShiftOp::Lsl, amount };
        self.move_operand(MoveOp::Mov, Flags::Set, reg, shifted);
    }

    /// Armv6-M's only way to a word without reading one. The flags are put aside in r12.
    fn byte_by_byte(&mut self, flags: Flags, d: R, add: impl Fn(&mut Self, u8, (u32, &str))) {
        if flags == Flags::Keep {
            wide!(self, 0xf3ef_8c00, "mrs"; " r12, apsr");
        }
        for place in (0..4).rev() {
            add(self, place, if place == 3 { (0x2000, "movs") } else { (0x3000, "adds") });
            if place > 0 {
                self.shift_left(PhysReg::int(d.0 as u8).into(), 8);
            }
        }
        if flags == Flags::Keep {
            wide!(self, 0xf38c_8800, "msr"; " apsr_nzcvq, r12");
        }
    }

    pub(super) fn symbol_address(&mut self, flags: Flags, d: R, symbol: SymbolId, offset: i32) {
        let name = Name::symbol(symbol, offset);
        if self.arm.position_independent {
            self.load_distance(d, RelocKind::Rel32, symbol, offset);
            self.add_in_place(d, r(PC));
        } else if self.arm.has_movw
            && (self.arm.features.execute_only || !d.is_low() && self.arm.is_thumb1())
        {
            // The addend is kept in the instructions, which have 16 bits for it.
            if i16::try_from(offset).is_err() && self.arm.features.execute_only {
                self.symbol_address(flags, d, symbol, 0);
                return self.add_without_literal(d, offset as u32);
            }
            self.sink.reloc(0, RelocKind::ThumbMovw, symbol, offset);
            wide!(self, 0xf240_0000 | d.at(8), "movw"; " {d}, #:lower16:({name})");
            self.sink.reloc(0, RelocKind::ThumbMovt, symbol, offset);
            wide!(self, 0xf2c0_0000 | d.at(8), "movt"; " {d}, #:upper16:({name})");
        } else if self.arm.features.execute_only {
            // Each instruction has 8 bits for the addend, so a larger one is added byte by byte.
            let (addend, rest) = if offset as u32 <= 0xff { (offset, 0) } else { (0, offset) };
            let name = Name::symbol(symbol, addend);
            self.byte_by_byte(flags, d, |emitter, place, (opcode, mnemonic)| {
                let part = ["lower0_7", "lower8_15", "upper0_7", "upper8_15"][usize::from(place)];
                emitter.sink.reloc(0, RelocKind::ThumbByte(place), symbol, addend);
                narrow!(emitter, opcode | d.at(8), "{mnemonic}"; " {d}, #:{part}:({name})");
                if let byte @ 1.. = rest as u32 >> (8 * place) & 0xff {
                    narrow!(emitter, 0x3000 | d.at(8) | byte, "adds"; " {d}, #{byte}");
                }
            });
        } else {
            self.load_literal(d, Literal::Address(RelocKind::Abs32, symbol, offset));
        }
    }

    /// Loads a distance from the program counter, as the next instruction reads that.
    pub(super) fn load_distance(&mut self, d: R, kind: RelocKind, symbol: SymbolId, offset: i32) {
        let load_bytes = if d.is_low() && !self.arm.is_a32() { 2 } else { 4 };
        let from = self.sink.offset() + load_bytes + self.pc_ahead();
        self.load_literal(d, Literal::Distance(kind, symbol, offset, from));
    }

    /// Adds any value to `d` in execute-only code. It keeps the flags.
    fn add_without_literal(&mut self, d: R, value: u32) {
        if !self.is_thumb2() {
            self.constant(Flags::Keep, IP.into(), value);
            return self.add_in_place(d, r(IP));
        }
        let reg = PhysReg::int(d.0 as u8).into();
        for part in (0..4).map(|place| value & 0xff << (8 * place)).filter(|&part| part != 0) {
            let imm = self.arm.encoding.operand_imm(part).expect("a shifted byte is an immediate");
            self.alu(AluOp::Add, Flags::Keep, reg, reg, imm.into());
        }
    }

    /// It keeps the flags.
    pub(super) fn stack_address(&mut self, dst: Reg, base: PhysReg, offset: i32) {
        let d = r(dst);
        let imm = self.arm.encoding.alu_imm(AluOp::Add, Flags::Keep, offset as u32);
        if offset == 0 {
            self.copy(d, r(base));
        } else if self.arm.is_a32() {
            self.a32_add(d, r(base), offset, |_, _| {});
        } else if base == SP && d.is_low() && narrow_offset_fits(Datum::Word, true, offset) {
            narrow!(self, 0xa800 | d.at(8) | (offset as u32 / 4), "add"; " {d}, sp, #{offset}");
        } else if let Some(imm) = imm.filter(|_| self.is_thumb2()) {
            self.alu(AluOp::Add, Flags::Keep, dst, base.into(), imm.into());
        } else {
            self.constant(Flags::Keep, dst, offset as u32);
            self.add_in_place(d, r(base));
        }
    }
}
