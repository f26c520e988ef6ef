//! Integer instructions.

use super::{Emitter, R, all_low, either, narrow, r, wide};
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
        either!(self, 0x4600 | dst.split() | src.at(3), 0xe1a0_0000 | dst.at(12) | src.at(0), "mov"; " {dst}, {src}");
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
            (lhs, rhs) = (dst, lhs.into());
        }
        let (d, n) = (r(dst), r(lhs));
        let is_narrow =
            self.suits_narrow(flags) && all_low([dst, lhs]) && rhs.as_reg().is_none_or(is_low);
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
        let is_narrow = self.suits_narrow(flags) && d.is_low();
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

    pub(super) fn shift(&mut self, op: ShiftOp, flags: Flags, regs @ [_, reg, count]: [Reg; 3]) {
        let [d, n, m] = regs.map(r);
        if self.arm.is_a32() {
            self.a32_move(MoveOp::Mov, flags, d, Operand::ShiftedBy { reg, op, count });
        } else if self.suits_narrow(flags) && d == n && all_low(regs) {
            narrow!(self, two_low([2, 3, 4, 7][op as usize], d, m), "{op}{flags}"; " {d}, {m}");
        } else {
            wide!(self, 0xfa00_f000 | (op as u32) << 21 | (flags as u32) << 20 | n.at(16) | d.at(8) | m.at(0), "{op}{flags}"; ".w {d}, {n}, {m}");
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, lhs: Reg, rhs: Operand) {
        let n = r(lhs);
        let (long, short) = [(AluOp::Sub, 10), (AluOp::Add, 11), (AluOp::And, 8)][op as usize];
        match (op, rhs.as_reg().map(r), rhs.as_imm()) {
            _ if self.arm.is_a32() => self.a32_compare(op, n, rhs),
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

    /// The fields of a multiplication or a division.
    fn factors(&self, d: R, n: R, m: R) -> u32 {
        self.pick(n.at(16) | d.at(8) | m.at(0), d.at(16) | m.at(8) | n.at(0))
    }

    /// Only the 16-bit form can set the flags.
    pub(super) fn mul(&mut self, flags: Flags, d: R, n: R, m: R) {
        let (n, m) = if d == n && !self.arm.is_a32() { (m, n) } else { (n, m) };
        if self.suits_narrow(flags) && d == m && d.is_low() && n.is_low() {
            narrow!(self, two_low(13, d, n), "mul{flags}"; " {d}, {n}, {d}");
        } else {
            wide!(self, self.pick(0xfb00_f000, 0xe000_0090) | self.factors(d, n, m), "mul"; " {d}, {n}, {m}");
        }
    }

    pub(super) fn mul_add(&mut self, op: MulAddOp, [d, n, m, a]: [R; 4]) {
        let opcode = match op {
            MulAddOp::Mla => self.pick(0xfb00_0000, 0xe020_0090),
            MulAddOp::Mls => self.pick(0xfb00_0010, 0xe060_0090),
            MulAddOp::Smlabb => self.pick(0xfb10_0000, 0xe100_0080),
            MulAddOp::Smlad => self.pick(0xfb20_0000, 0xe700_0010),
            MulAddOp::Smladx => self.pick(0xfb20_0010, 0xe700_0030),
        };
        wide!(self, opcode | self.factors(d, n, m) | a.at(12), "{op}"; " {d}, {n}, {m}, {a}");
    }

    pub(super) fn mul_long(&mut self, op: LongOp, [low, high, n, m]: [R; 4]) {
        let opcode = match op {
            LongOp::Smull => self.pick(0xfb80_0000, 0xe0c0_0090),
            LongOp::Umull => self.pick(0xfba0_0000, 0xe080_0090),
            LongOp::Smlal => self.pick(0xfbc0_0000, 0xe0e0_0090),
            LongOp::Smlald => self.pick(0xfbc0_00c0, 0xe740_0010),
            LongOp::Smlaldx => self.pick(0xfbc0_00d0, 0xe740_0030),
            LongOp::Umlal => self.pick(0xfbe0_0000, 0xe0a0_0090),
            LongOp::Umaal => self.pick(0xfbe0_0060, 0xe040_0090),
        };
        wide!(self, opcode | self.factors(high, n, m) | low.at(12), "{op}"; " {low}, {high}, {n}, {m}");
    }

    pub(super) fn unary(&mut self, op: UnaryOp, d: R, m: R) {
        let (short, long, a32) = match op {
            UnaryOp::Sxth => (Some(0xb200), 0xfa0f_f080, 0xe6bf_0070),
            UnaryOp::Sxtb => (Some(0xb240), 0xfa4f_f080, 0xe6af_0070),
            UnaryOp::Uxth => (Some(0xb280), 0xfa1f_f080, 0xe6ff_0070),
            UnaryOp::Uxtb => (Some(0xb2c0), 0xfa5f_f080, 0xe6ef_0070),
            UnaryOp::Rev => (Some(0xba00), 0xfa90_f080, 0xe6bf_0f30),
            UnaryOp::Rev16 => (Some(0xba40), 0xfa90_f090, 0xe6bf_0fb0),
            UnaryOp::Revsh => (Some(0xbac0), 0xfa90_f0b0, 0xe6ff_0fb0),
            UnaryOp::Rbit => (None, 0xfa90_f0a0, 0xe6ff_0f30),
            UnaryOp::Clz => (None, 0xfab0_f080, 0xe16f_0f10),
            UnaryOp::Rrx => (None, 0xea4f_0030, 0xe1a0_0060),
        };
        // Thumb names the source twice, where the opcode does not fill that field.
        let bits = self.pick(long | m.at(16) | d.at(8), a32 | d.at(12)) | m.at(0);
        match short.filter(|_| d.is_low() && m.is_low()) {
            Some(short) => either!(self, short | m.at(3) | d.at(0), bits, "{op}"; " {d}, {m}"),
            None => wide!(self, bits, "{op}"; " {d}, {m}"),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, [d, n, m]: [R; 3]) {
        let extension = n.at(16) | d.at(self.pick(8, 12)) | m.at(0);
        let bits = match op {
            BinaryOp::Sdiv => self.pick(0xfb90_f0f0, 0xe710_f010) | self.factors(d, n, m),
            BinaryOp::Udiv => self.pick(0xfbb0_f0f0, 0xe730_f010) | self.factors(d, n, m),
            BinaryOp::Smulbb => self.pick(0xfb10_f000, 0xe160_0080) | self.factors(d, n, m),
            BinaryOp::Sxtah => self.pick(0xfa00_f080, 0xe6b0_0070) | extension,
            BinaryOp::Uxtah => self.pick(0xfa10_f080, 0xe6f0_0070) | extension,
            BinaryOp::Sxtab => self.pick(0xfa40_f080, 0xe6a0_0070) | extension,
            BinaryOp::Uxtab => self.pick(0xfa50_f080, 0xe6e0_0070) | extension,
        };
        wide!(self, bits, "{op}"; " {d}, {n}, {m}");
    }

    /// The fields of an instruction that takes two bit numbers.
    fn bit_field(&self, d: R, n: R, lower: u8, upper: u8) -> u32 {
        let thumb = n.at(16) | d.at(8) | imm5(lower) | u32::from(upper);
        self.pick(thumb, u32::from(upper) << 16 | d.at(12) | u32::from(lower) << 7 | n.at(0))
    }

    pub(super) fn extract(&mut self, signed: bool, d: R, n: R, lowest: u8, width: u8) {
        let (opcode, sign) = match signed {
            true => (self.pick(0xf340_0000, 0xe7a0_0050), 's'),
            false => (self.pick(0xf3c0_0000, 0xe7e0_0050), 'u'),
        };
        wide!(self, opcode | self.bit_field(d, n, lowest, width - 1), "{sign}bfx"; " {d}, {n}, #{lowest}, #{width}");
    }

    pub(super) fn insert(&mut self, d: R, src: Option<R>, lowest: u8, width: u8) {
        let fields = self.bit_field(d, src.unwrap_or(NONE), lowest, lowest + width - 1);
        let bits = self.pick(0xf360_0000, 0xe7c0_0010) | fields;
        match src {
            Some(n) => wide!(self, bits, "bfi"; " {d}, {n}, #{lowest}, #{width}"),
            None => wide!(self, bits, "bfc"; " {d}, #{lowest}, #{width}"),
        }
    }

    pub(super) fn saturate(&mut self, signed: bool, bits: u8, d: R, n: R, shift: u8) {
        let (opcode, sign) = match signed {
            true => (self.pick(0xf300_0000, 0xe6a0_0010), 's'),
            false => (self.pick(0xf380_0000, 0xe6e0_0010), 'u'),
        };
        let opcode = opcode | self.bit_field(d, n, shift, bits - u8::from(signed));
        let asr = 1 << self.pick(21, 6);
        match shift {
            0 => wide!(self, opcode, "{sign}sat"; " {d}, #{bits}, {n}"),
            _ => wide!(self, opcode | asr, "{sign}sat"; " {d}, #{bits}, {n}, asr #{shift}"),
        }
    }

    pub(super) fn set_if(&mut self, code: Code, dst: Reg) {
        self.if_then(code, 1, &[1, 0].map(|value| Inst::Const { flags: Flags::Keep, dst, value }));
    }
}
