//! Integer instructions.

use super::{Emitter, R, all_low, r};
use crate::assembler::arm32::named::{self as forms, Op};
use crate::assembler::arm32::shift;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::is_low;
use crate::machine::Reg;

impl Emitter<'_, '_> {
    pub(super) fn copy(&mut self, dst: R, src: R) {
        self.put(forms::COPY, [dst, src]);
    }

    /// Adds any register to any other, and keeps the flags.
    pub(super) fn add_in_place(&mut self, dst: R, src: R) {
        match self.arm.is_a32() {
            true => self.put(forms::alu_register(Op::Add), [dst, src, dst, 0]),
            false => self.put(forms::ADD_IN_PLACE, [dst, src]),
        }
    }

    pub(super) fn alu(
        &mut self,
        op: AluOp,
        flags: Flags,
        dst: Reg,
        mut lhs: Reg,
        mut rhs: Operand,
    ) {
        if self.arm.is_a32() {
            return self.long_alu(op.into(), flags, r(dst), r(lhs), rhs);
        }
        if op.is_commutative() && rhs.as_reg() == Some(dst) {
            (lhs, rhs) = (dst, lhs.into());
        }
        let (op, d, n) = (Op::from(op), r(dst), r(lhs));
        let is_narrow =
            self.suits_narrow(flags) && all_low([dst, lhs]) && rhs.as_reg().is_none_or(is_low);
        match (op, rhs.as_reg().map(r), rhs.as_imm()) {
            (Op::Add | Op::Sub, Some(m), _) if is_narrow => {
                self.put_with(flags, forms::add_low(op), [d, n, m])
            }
            (Op::Add | Op::Sub, _, Some(imm @ 0..256)) if is_narrow && d == n => {
                self.put_with(flags, forms::add_byte(op), [d, imm])
            }
            (Op::Add | Op::Sub, _, Some(imm @ 0..8)) if is_narrow => {
                self.put_with(flags, forms::add_tiny(op), [d, n, imm])
            }
            (Op::Rsb, _, Some(0)) if is_narrow => self.put_with(flags, forms::NEGATE_LOW, [d, n]),
            (_, Some(m), _) if is_narrow && d == n && self.has(forms::two_low(op)) => {
                self.put_with(flags, forms::two_low(op), [d, m])
            }
            (Op::Add, Some(m), _) if flags == Flags::Keep && d == n => self.add_in_place(d, m),
            (Op::Add | Op::Sub, _, Some(imm)) if thumb_modified(imm).is_none() => {
                let op = if op == Op::Add { Op::Addw } else { Op::Subw };
                self.put(forms::add_twelve_bits(op), [d, n, imm])
            }
            _ => self.long_alu(op, flags, d, n, rhs),
        }
    }

    pub(super) fn long_alu(&mut self, op: Op, flags: Flags, d: R, n: R, rhs: Operand) {
        match rhs {
            Operand::Imm { imm } => {
                self.put_with(flags, forms::alu_constant(op), [d, n, imm.value()])
            }
            Operand::Reg { reg } => {
                self.put_with(flags, forms::alu_register(op), [d, n, r(reg), 0])
            }
            Operand::Shifted { reg, op: kind, amount } => {
                self.put_with(flags, forms::alu_register(op), [d, n, r(reg), shifted(kind, amount)])
            }
            Operand::ShiftedBy { reg, op: kind, count } => self.put_with(
                flags,
                forms::alu_shifted_by(op),
                [d, n, r(reg), kind as u32, r(count)],
            ),
        }
    }

    pub(super) fn move_operand(&mut self, op: MoveOp, flags: Flags, dst: Reg, src: Operand) {
        let (op, d) = (Op::from(op), r(dst));
        let is_narrow = self.suits_narrow(flags) && is_low(dst);
        match (op, src) {
            (Op::Mov, Operand::Imm { imm }) if is_narrow && imm.value() < 256 => {
                self.put_with(flags, forms::MOVE_BYTE, [d, imm.value()])
            }
            (_, Operand::Imm { imm }) => {
                self.put_with(flags, forms::move_constant(op), [d, imm.value()])
            }
            (Op::Mov, Operand::Reg { reg }) if flags == Flags::Keep => self.copy(d, r(reg)),
            (_, Operand::Reg { reg }) if is_narrow && is_low(reg) => {
                let form = if op == Op::Mov { forms::MOVE_LOW } else { forms::INVERT_LOW };
                self.put_with(flags, form, [d, r(reg)])
            }
            (_, Operand::Reg { reg }) => {
                self.put_with(flags, forms::move_register(op), [d, r(reg), 0])
            }
            (Op::Mov, Operand::Shifted { reg, op, amount }) => {
                let form = match is_narrow && is_low(reg) && op != ShiftOp::Ror {
                    true => forms::shift_low(op.into()),
                    false => forms::shift_constant(op.into()),
                };
                self.put_with(flags, form, [d, r(reg), amount.into()])
            }
            (_, Operand::Shifted { reg, op: kind, amount }) => {
                self.put_with(flags, forms::move_register(op), [d, r(reg), shifted(kind, amount)])
            }
            (Op::Mov, Operand::ShiftedBy { reg, op, count }) => {
                self.shift(op, flags, [dst, reg, count])
            }
            (_, Operand::ShiftedBy { reg, op, count }) => {
                self.put_with(flags, forms::INVERT_SHIFTED_BY, [d, r(reg), op as u32, r(count)])
            }
        }
    }

    pub(super) fn shift(&mut self, op: ShiftOp, flags: Flags, regs: [Reg; 3]) {
        let [d, n, m] = regs.map(r);
        if self.suits_narrow(flags) && d == n && all_low(regs) {
            self.put_with(flags, forms::two_low(op.into()), [d, m]);
        } else {
            self.put_with(flags, forms::shift_register(op.into()), [d, n, m]);
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, lhs: Reg, rhs: Operand) {
        let (op, n, is_thumb) = (Op::from(op), r(lhs), !self.arm.is_a32());
        match rhs {
            Operand::Imm { imm }
                if is_thumb && op == Op::Cmp && is_low(lhs) && imm.value() < 256 =>
            {
                self.put(forms::COMPARE_BYTE, [n, imm.value()])
            }
            Operand::Imm { imm } => self.put(forms::compare_constant(op), [n, imm.value()]),
            Operand::Reg { reg } if is_thumb && all_low([lhs, reg]) => {
                self.put(forms::compare_low(op), [n, r(reg)])
            }
            Operand::Reg { reg } if is_thumb && op == Op::Cmp => {
                self.put(forms::COMPARE_ANY, [n, r(reg)])
            }
            Operand::Reg { reg } => self.put(forms::compare_register(op), [n, r(reg), 0]),
            Operand::Shifted { reg, op: kind, amount } => {
                self.put(forms::compare_register(op), [n, r(reg), shifted(kind, amount)])
            }
            Operand::ShiftedBy { reg, op: kind, count } => {
                self.put(forms::compare_shifted_by(op), [n, r(reg), kind as u32, r(count)])
            }
        }
    }

    /// Only the 16-bit form can set the flags.
    pub(super) fn mul(&mut self, flags: Flags, regs: [Reg; 3]) {
        let [d, n, m] = regs.map(r);
        let (n, m) = if d == n && !self.arm.is_a32() { (m, n) } else { (n, m) };
        if self.suits_narrow(flags) && d == m && all_low(regs) {
            self.put_with(flags, forms::MULTIPLY_LOW, [d, n]);
        } else {
            self.put(forms::MULTIPLY, [d, n, m]);
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, dst: Reg, src: Reg) {
        let (op, d, m) = (Op::from(op), r(dst), r(src));
        match op {
            _ if all_low([dst, src]) && self.has(forms::unary_low(op)) => {
                self.put(forms::unary_low(op), [d, m])
            }
            Op::Sxth | Op::Sxtb | Op::Uxth | Op::Uxtb => self.put(forms::extend(op), [d, m, 0]),
            _ => self.put(forms::unary(op), [d, m]),
        }
    }

    pub(super) fn binary(&mut self, op: Op, [d, n, m]: [R; 3]) {
        match self.has(forms::extend_add(op)) {
            true => self.put(forms::extend_add(op), [d, n, m, 0]),
            false => self.put(forms::binary(op), [d, n, m]),
        }
    }

    pub(super) fn saturate(&mut self, signed: bool, bits: u8, d: R, n: R, shift: u8) {
        let op = if signed { Op::Ssat } else { Op::Usat };
        let form = if shift == 0 { forms::saturate(op) } else { forms::shift_and_saturate(op) };
        self.put(form, [d, bits.into(), n, shift.into()]);
    }

    pub(super) fn set_if(&mut self, code: Code, dst: Reg) {
        self.if_then(code, 1, &[1, 0].map(|value| Inst::Const { flags: Flags::Keep, dst, value }));
    }
}

pub(super) fn shifted(op: ShiftOp, amount: u8) -> u32 {
    shift(op as u32, amount.into())
}
