//! Integer instructions.

use super::{Emitter, R, all_low, narrow, r, wide};
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::is_low;
use crate::machine::Reg;

/// In the place of a register, it makes a move or a comparison of a data-processing instruction.
const NONE: R = R(15);

impl AluOp {
    /// The opcodes of the 32-bit form, and of the 16-bit form on two registers.
    fn opcodes(self) -> (u32, Option<u32>) {
        match self {
            Self::And => (0, Some(0)),
            Self::Bic => (1, Some(14)),
            Self::Orr => (2, Some(12)),
            Self::Orn => (3, None),
            Self::Eor => (4, Some(1)),
            Self::Add => (8, None),
            Self::Adc => (10, Some(5)),
            Self::Sbc => (11, Some(6)),
            Self::Sub => (13, None),
            Self::Rsb => (14, None),
            Self::Rsc => unreachable!("only A32 has `rsc`"),
        }
    }
}

/// Twelve bits, scattered over their three fields.
pub(super) fn imm12(bits: u32) -> u32 {
    bits >> 11 << 26 | (bits >> 8 & 7) << 12 | bits & 0xff
}

/// A shift count or a bit's number, in its two fields.
fn imm5(bits: u8) -> u32 {
    u32::from(bits >> 2) << 12 | u32::from(bits & 3) << 6
}

fn data_processing(op: AluOp, flags: Flags, dst: R, lhs: R, rhs: Operand) -> u32 {
    let operand = match rhs {
        Operand::Imm { imm } => {
            0xf000_0000 | imm12(thumb_modified(imm.value()).expect("an `Imm` fits"))
        }
        Operand::Reg { reg } => 0xea00_0000 | r(reg).at(0),
        Operand::Shifted { reg, op, amount } => {
            0xea00_0000 | imm5(amount) | (op as u32) << 4 | r(reg).at(0)
        }
        Operand::ShiftedBy { .. } => unreachable!("only A32 shifts an operand by a register"),
    };
    operand | op.opcodes().0 << 21 | (flags as u32) << 20 | lhs.at(16) | dst.at(8)
}

fn two_low(opcode: u32, first: R, second: R) -> u32 {
    0x4000 | opcode << 6 | second.at(3) | first.at(0)
}

impl Emitter<'_, '_> {
    pub(super) fn copy(&mut self, dst: R, src: R) {
        if self.arm.is_a32() {
            return wide!(self, 0xe1a0_0000 | dst.at(12) | src.at(0), "mov"; " {dst}, {src}");
        }
        narrow!(self, 0x4600 | dst.split() | src.at(3), "mov"; " {dst}, {src}");
    }

    /// Adds any register to any other, and keeps the flags.
    pub(super) fn add_in_place(&mut self, dst: R, src: R) {
        if self.arm.is_a32() {
            return wide!(self, 0xe080_0000 | src.at(16) | dst.at(12) | dst.at(0), "add"; " {dst}, {src}, {dst}");
        }
        narrow!(self, 0x4400 | dst.split() | src.at(3), "add"; " {dst}, {src}");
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
            return self.a32_alu(op, flags, r(dst), r(lhs), rhs);
        }
        if op.is_commutative() && rhs.as_reg() == Some(dst) {
            (lhs, rhs) = (dst, Operand::Reg { reg: lhs });
        }
        let (d, n) = (r(dst), r(lhs));
        let is_narrow =
            flags == self.narrow_flags() && all_low([dst, lhs]) && rhs.as_reg().is_none_or(is_low);
        let subtracts = u32::from(op == AluOp::Sub);
        match (op, rhs.as_reg().map(r), rhs.as_imm(), op.opcodes().1) {
            (AluOp::Add | AluOp::Sub, Some(m), ..) if is_narrow => {
                narrow!(self, 0x1800 | subtracts << 9 | m.at(6) | n.at(3) | d.at(0), "{op}{flags}"; " {d}, {n}, {m}")
            }
            (AluOp::Add | AluOp::Sub, _, Some(imm @ 0..256), _) if is_narrow && d == n => {
                narrow!(self, 0x3000 | subtracts << 11 | d.at(8) | imm, "{op}{flags}"; " {d}, #{imm}")
            }
            (AluOp::Add | AluOp::Sub, _, Some(imm @ 0..8), _) if is_narrow => {
                narrow!(self, 0x1c00 | subtracts << 9 | imm << 6 | n.at(3) | d.at(0), "{op}{flags}"; " {d}, {n}, #{imm}")
            }
            (AluOp::Rsb, _, Some(0), _) if is_narrow => {
                narrow!(self, two_low(9, d, n), "rsb{flags}"; " {d}, {n}, #0")
            }
            (_, Some(m), _, Some(opcode)) if is_narrow && d == n => {
                narrow!(self, two_low(opcode, d, m), "{op}{flags}"; " {d}, {m}")
            }
            (AluOp::Add, Some(m), ..) if flags == Flags::Keep && d == n => self.add_in_place(d, m),
            (AluOp::Add | AluOp::Sub, _, Some(imm), _) if thumb_modified(imm).is_none() => {
                wide!(self, 0xf200_0000 | (subtracts * 0xa0_0000) | imm12(imm) | n.at(16) | d.at(8), "{op}w"; " {d}, {n}, #{imm}");
            }
            // Assemblers take no `.w` where there is no narrow form to tell it from.
            _ => {
                let bare = op == AluOp::Orn
                    || (op == AluOp::Rsb) != rhs.as_imm().is_some()
                        && !matches!(op, AluOp::Add | AluOp::Sub);
                wide!(self, data_processing(op, flags, d, n, rhs), "{op}{flags}"; "{} {d}, {n}, {rhs}", if bare { "" } else { ".w" });
            }
        }
    }

    pub(super) fn move_operand(&mut self, op: MoveOp, flags: Flags, dst: Reg, src: Operand) {
        let d = r(dst);
        if self.arm.is_a32() {
            return self.a32_move(op, flags, d, src);
        }
        let is_narrow = flags == self.narrow_flags() && d.is_low();
        let long = |op| data_processing(op, flags, d, NONE, src);
        match (op, src) {
            (MoveOp::Mov, Operand::Imm { imm }) if is_narrow && imm.value() < 256 => {
                narrow!(self, 0x2000 | d.at(8) | imm.value(), "mov{flags}"; " {d}, {src}")
            }
            (MoveOp::Mov, Operand::Reg { reg }) if flags == Flags::Keep => self.copy(d, r(reg)),
            (MoveOp::Mov, Operand::Reg { reg }) if is_narrow && is_low(reg) => {
                narrow!(self, r(reg).at(3) | d.at(0), "movs"; " {d}, {src}")
            }
            (MoveOp::Mov, Operand::Shifted { reg, op, amount })
                if is_narrow && is_low(reg) && op != ShiftOp::Ror =>
            {
                narrow!(self, (op as u32) << 11 | u32::from(amount) << 6 | r(reg).at(3) | d.at(0), "{op}{flags}"; " {d}, {}, #{amount}", r(reg));
            }
            (MoveOp::Mov, Operand::Shifted { reg, op, amount }) => {
                wide!(self, long(AluOp::Orr), "{op}{flags}"; ".w {d}, {}, #{amount}", r(reg))
            }
            (MoveOp::Mov, _) => wide!(self, long(AluOp::Orr), "mov{flags}"; ".w {d}, {src}"),
            (MoveOp::Mvn, Operand::Reg { reg }) if is_narrow && is_low(reg) => {
                narrow!(self, two_low(15, d, r(reg)), "mvn{flags}"; " {d}, {src}")
            }
            (MoveOp::Mvn, Operand::Imm { .. }) => {
                wide!(self, long(AluOp::Orn), "mvn{flags}"; " {d}, {src}")
            }
            (MoveOp::Mvn, _) => wide!(self, long(AluOp::Orn), "mvn{flags}"; ".w {d}, {src}"),
        }
    }

    pub(super) fn shift(&mut self, op: ShiftOp, flags: Flags, d: R, n: R, m: R) {
        if flags == self.narrow_flags() && d == n && d.is_low() && m.is_low() {
            narrow!(self, two_low([2, 3, 4, 7][op as usize], d, m), "{op}{flags}"; " {d}, {m}");
        } else {
            wide!(self, 0xfa00_f000 | (op as u32) << 21 | (flags as u32) << 20 | n.at(16) | d.at(8) | m.at(0), "{op}{flags}"; ".w {d}, {n}, {m}");
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, lhs: Reg, rhs: Operand) {
        let n = r(lhs);
        let (long, short) = [(AluOp::Sub, 10), (AluOp::Add, 11), (AluOp::And, 8)][op as usize];
        match (op, rhs.as_reg().map(r), rhs.as_imm()) {
            (CompareOp::Cmp, _, Some(imm @ 0..256)) if n.is_low() => {
                narrow!(self, 0x2800 | n.at(8) | imm, "cmp"; " {n}, {rhs}")
            }
            (_, Some(m), _) if n.is_low() && m.is_low() => {
                narrow!(self, two_low(short, n, m), "{op}"; " {n}, {m}")
            }
            (CompareOp::Cmp, Some(m), _) => {
                narrow!(self, 0x4500 | n.split() | m.at(3), "cmp"; " {n}, {m}")
            }
            _ => {
                wide!(self, data_processing(long, Flags::Set, NONE, n, rhs), "{op}"; ".w {n}, {rhs}")
            }
        }
    }

    /// Only the 16-bit form can set the flags.
    pub(super) fn mul(&mut self, flags: Flags, d: R, n: R, m: R) {
        let (n, m) = if d == n { (m, n) } else { (n, m) };
        if flags == self.narrow_flags() && d == m && d.is_low() && n.is_low() {
            narrow!(self, two_low(13, d, n), "mul{flags}"; " {d}, {n}, {d}");
        } else {
            wide!(self, 0xfb00_f000 | n.at(16) | d.at(8) | m.at(0), "mul"; " {d}, {n}, {m}");
        }
    }

    pub(super) fn mul_add(&mut self, op: MulAddOp, [d, n, m, a]: [R; 4]) {
        let opcode = match op {
            MulAddOp::Mla => 0xfb00_0000,
            MulAddOp::Mls => 0xfb00_0010,
            MulAddOp::Smlabb => 0xfb10_0000,
            MulAddOp::Smlad => 0xfb20_0000,
            MulAddOp::Smladx => 0xfb20_0010,
        };
        wide!(self, opcode | n.at(16) | a.at(12) | d.at(8) | m.at(0), "{op}"; " {d}, {n}, {m}, {a}");
    }

    pub(super) fn mul_long(&mut self, op: LongOp, [low, high, n, m]: [R; 4]) {
        let opcode = match op {
            LongOp::Smull => 0xfb80_0000,
            LongOp::Umull => 0xfba0_0000,
            LongOp::Smlal => 0xfbc0_0000,
            LongOp::Smlald => 0xfbc0_00c0,
            LongOp::Smlaldx => 0xfbc0_00d0,
            LongOp::Umlal => 0xfbe0_0000,
            LongOp::Umaal => 0xfbe0_0060,
        };
        wide!(self, opcode | n.at(16) | low.at(12) | high.at(8) | m.at(0), "{op}"; " {low}, {high}, {n}, {m}");
    }

    pub(super) fn unary(&mut self, op: UnaryOp, d: R, m: R) {
        let (short, long) = match op {
            UnaryOp::Sxth => (Some(0xb200), 0xfa0f_f080),
            UnaryOp::Sxtb => (Some(0xb240), 0xfa4f_f080),
            UnaryOp::Uxth => (Some(0xb280), 0xfa1f_f080),
            UnaryOp::Uxtb => (Some(0xb2c0), 0xfa5f_f080),
            UnaryOp::Rev => (Some(0xba00), 0xfa90_f080),
            UnaryOp::Rev16 => (Some(0xba40), 0xfa90_f090),
            UnaryOp::Revsh => (Some(0xbac0), 0xfa90_f0b0),
            UnaryOp::Rbit => (None, 0xfa90_f0a0),
            UnaryOp::Clz => (None, 0xfab0_f080),
            UnaryOp::Rrx => (None, 0xea4f_0030),
        };
        match short {
            Some(opcode) if d.is_low() && m.is_low() => {
                narrow!(self, opcode | m.at(3) | d.at(0), "{op}"; " {d}, {m}")
            }
            // The source is named twice, where the opcode does not fill that field.
            _ => wide!(self, long | m.at(16) | d.at(8) | m.at(0), "{op}"; " {d}, {m}"),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, [d, n, m]: [R; 3]) {
        let opcode = match op {
            BinaryOp::Sdiv => 0xfb90_f0f0,
            BinaryOp::Udiv => 0xfbb0_f0f0,
            BinaryOp::Smulbb => 0xfb10_f000,
            BinaryOp::Sxtah => 0xfa00_f080,
            BinaryOp::Uxtah => 0xfa10_f080,
            BinaryOp::Sxtab => 0xfa40_f080,
            BinaryOp::Uxtab => 0xfa50_f080,
        };
        wide!(self, opcode | n.at(16) | d.at(8) | m.at(0), "{op}"; " {d}, {n}, {m}");
    }

    pub(super) fn extract(&mut self, signed: bool, d: R, n: R, lowest: u8, width: u8) {
        let (opcode, sign) = if signed { (0xf340_0000, 's') } else { (0xf3c0_0000, 'u') };
        wide!(self, opcode | n.at(16) | d.at(8) | imm5(lowest) | u32::from(width - 1), "{sign}bfx"; " {d}, {n}, #{lowest}, #{width}");
    }

    pub(super) fn insert(&mut self, d: R, src: Option<R>, lowest: u8, width: u8) {
        let bits = 0xf360_0000
            | src.unwrap_or(NONE).at(16)
            | d.at(8)
            | imm5(lowest)
            | u32::from(lowest + width - 1);
        match src {
            Some(n) => wide!(self, bits, "bfi"; " {d}, {n}, #{lowest}, #{width}"),
            None => wide!(self, bits, "bfc"; " {d}, #{lowest}, #{width}"),
        }
    }

    pub(super) fn saturate(&mut self, signed: bool, bits: u8, d: R, n: R, shift: u8) {
        let (opcode, sign) = if signed { (0xf300_0000, 's') } else { (0xf380_0000, 'u') };
        let opcode = opcode | n.at(16) | d.at(8) | u32::from(bits - u8::from(signed));
        match shift {
            0 => wide!(self, opcode, "{sign}sat"; " {d}, #{bits}, {n}"),
            _ => {
                wide!(self, opcode | 1 << 21 | imm5(shift), "{sign}sat"; " {d}, #{bits}, {n}, asr #{shift}")
            }
        }
    }

    pub(super) fn borrow_mask(&mut self, dst: Reg) {
        self.alu(AluOp::Sbc, Flags::Set, dst, dst, Operand::Reg { reg: dst });
    }

    pub(super) fn set_if(&mut self, code: Code, dst: Reg) {
        self.if_then(code, 1, &[1, 0].map(|value| Inst::Const { flags: Flags::Keep, dst, value }));
    }
}
