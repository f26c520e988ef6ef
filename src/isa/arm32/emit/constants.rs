//! Constants and addresses.

use super::{Emitter, R, r};
use crate::assembler::arm32::Named;
use crate::assembler::arm32::named::{self as forms, Op};
use crate::code::RelocKind;
use crate::ir::SymbolId;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{IP, PC, SP, is_low};
use crate::layout::{Literal, Name};
use crate::machine::{PhysReg, Reg};

/// How far past a 16-bit load, or a floating-point one, its literal can surely be.
pub(super) const SHORT_REACH: u32 = 1022;
const LONG_REACH: u32 = 4094;
const A32_REACH: u32 = 8 + 4092;

impl Emitter<'_, '_> {
    /// A literal's distance from the word-aligned program counter, and its label.
    pub(super) fn literal(&mut self, literal: Literal, reach: u32) -> (u32, Name) {
        let (address, label) = self.sink.literal(literal, reach);
        (address.wrapping_sub((self.sink.offset() & !3) + self.pc_ahead()), label)
    }

    /// How far past an instruction the program counter reads.
    pub(super) fn pc_ahead(&self) -> u32 {
        self.pick(4, 8)
    }

    /// Whether `d` can have the 16-bit load of a literal.
    fn has_short_literal(&self, d: R) -> bool {
        d < 8 && !self.arm.is_a32()
    }

    pub(super) fn load_literal(&mut self, d: R, literal: Literal) {
        let (form, reach) = match self.has_short_literal(d) {
            true => (forms::LITERAL_LOW, SHORT_REACH),
            false => (forms::LITERAL, self.pick(LONG_REACH, A32_REACH)),
        };
        let (distance, label) = self.literal(literal, reach);
        self.put_naming(&label, form, [d, distance]);
    }

    pub(super) fn constant(&mut self, flags: Flags, dst: Reg, value: u32) {
        let (d, encoding) = (r(dst), self.arm.encoding);
        let is_narrow = self.suits_narrow(flags) && is_low(dst);
        let in_two_steps = is_narrow && !self.is_thumb2();
        if is_narrow && value < 256 {
            self.move_operand(MoveOp::Mov, flags, dst, Operand::byte(value as u8));
        } else if let Some(imm) = encoding.operand_imm(value) {
            self.move_operand(MoveOp::Mov, Flags::Keep, dst, imm.into());
        } else if let Some(imm) = encoding.operand_imm(!value) {
            self.move_operand(MoveOp::Mvn, Flags::Keep, dst, imm.into());
        } else if self.arm.has_movw && (value <= 0xffff || self.arm.features.execute_only) {
            self.put(forms::move_half(Op::Movw), [d, value & 0xffff]);
            if value > 0xffff {
                self.put(forms::move_half(Op::Movt), [d, value >> 16]);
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
            self.byte_by_byte(flags, dst, |emitter, place, form| {
                emitter.put_with(Flags::Set, form, [d, value >> (8 * place) & 0xff]);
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
    fn byte_by_byte(&mut self, flags: Flags, dst: Reg, add: impl Fn(&mut Self, u8, Named<2>)) {
        if flags == Flags::Keep {
            self.put(forms::READ_SPECIAL, [r(IP), forms::SPECIAL_APSR]);
        }
        add(self, 3, forms::MOVE_BYTE);
        for place in (0..3).rev() {
            self.shift_left(dst, 8);
            add(self, place, forms::add_byte(Op::Add));
        }
        if flags == Flags::Keep {
            self.put(forms::WRITE_FLAGS, [forms::FLAGS_APSR_NZCVQ, r(IP)]);
        }
    }

    pub(super) fn symbol_address(&mut self, flags: Flags, dst: Reg, symbol: SymbolId, offset: i32) {
        let d = r(dst);
        let name = Name::symbol(symbol, offset);
        if self.arm.position_independent {
            self.load_distance(d, RelocKind::Rel32, symbol, offset);
            self.add_in_place(d, r(PC));
        } else if self.arm.has_movw
            && (self.arm.features.execute_only || !is_low(dst) && self.arm.is_thumb1())
        {
            // The addend is kept in the instructions, which have 16 bits for it.
            if i16::try_from(offset).is_err() && self.arm.features.execute_only {
                self.symbol_address(flags, dst, symbol, 0);
                return self.add_without_literal(dst, offset as u32);
            }
            for (kind, op, part) in [
                (RelocKind::ThumbMovw, Op::Movw, "lower16"),
                (RelocKind::ThumbMovt, Op::Movt, "upper16"),
            ] {
                self.sink.reloc(0, kind, symbol, offset);
                self.put_naming(&format_args!("#:{part}:({name})"), forms::move_half(op), [d, 0]);
            }
        } else if self.arm.features.execute_only {
            // Each instruction has 8 bits for the addend, so a larger one is added byte by byte.
            let (addend, rest) = if offset as u32 <= 0xff { (offset, 0) } else { (0, offset) };
            let name = Name::symbol(symbol, addend);
            self.byte_by_byte(flags, dst, |emitter, place, form| {
                let part = ["lower0_7", "lower8_15", "upper0_7", "upper8_15"][usize::from(place)];
                emitter.sink.reloc(0, RelocKind::ThumbByte(place), symbol, addend);
                let text = format_args!("#:{part}:({name})");
                emitter.put_form(emitter.form(form), Flags::Set, &[d, 0], Some(&text));
                if let byte @ 1.. = rest as u32 >> (8 * place) & 0xff {
                    emitter.put_with(Flags::Set, forms::add_byte(Op::Add), [d, byte]);
                }
            });
        } else {
            self.load_literal(d, Literal::Address(RelocKind::Abs32, symbol, offset));
        }
    }

    /// Loads a distance from the program counter, as the next instruction reads that.
    pub(super) fn load_distance(&mut self, d: R, kind: RelocKind, symbol: SymbolId, offset: i32) {
        let load_bytes = if self.has_short_literal(d) { 2 } else { 4 };
        let from = self.sink.offset() + load_bytes + self.pc_ahead();
        self.load_literal(d, Literal::Distance(kind, symbol, offset, from));
    }

    /// Adds any value in execute-only code. It keeps the flags.
    fn add_without_literal(&mut self, reg: Reg, value: u32) {
        if !self.is_thumb2() {
            self.constant(Flags::Keep, IP.into(), value);
            return self.add_in_place(r(reg), r(IP));
        }
        for part in (0..4).map(|place| value & 0xff << (8 * place)).filter(|&part| part != 0) {
            let imm = self.arm.encoding.operand_imm(part).expect("a shifted byte is an immediate");
            self.alu(AluOp::Add, Flags::Keep, reg, reg, imm.into());
        }
    }

    /// Adds `offset` an A32 immediate at a time, and tells `each` of every step.
    pub(super) fn add_in_parts(&mut self, d: R, mut n: R, offset: i32, each: fn(&mut Self, i32)) {
        let op = if offset < 0 { Op::Sub } else { Op::Add };
        for imm in rotated_parts(offset.unsigned_abs()) {
            self.put(forms::alu_constant(op), [d, n, imm.value()]);
            each(self, imm.value() as i32 * offset.signum());
            n = d;
        }
    }

    /// It keeps the flags.
    pub(super) fn stack_address(&mut self, dst: Reg, base: PhysReg, offset: i32) {
        let d = r(dst);
        let imm = self.arm.encoding.alu_imm(AluOp::Add, Flags::Keep, offset as u32);
        if offset == 0 {
            self.copy(d, r(base));
        } else if self.arm.is_a32() {
            self.add_in_parts(d, r(base), offset, |_, _| {});
        } else if base == SP && is_low(dst) && narrow_offset_fits(Datum::Word, true, offset) {
            self.put(forms::STACK_ADDRESS, [d, offset as u32]);
        } else if let Some(imm) = imm.filter(|_| self.is_thumb2()) {
            self.alu(AluOp::Add, Flags::Keep, dst, base.into(), imm.into());
        } else {
            self.constant(Flags::Keep, dst, offset as u32);
            self.add_in_place(d, r(base));
        }
    }
}
