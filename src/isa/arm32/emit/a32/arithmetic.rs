//! Integer instructions.

use crate::isa::arm32::emit::{Emitter, R, r, wide};
use crate::isa::arm32::inst::*;
use crate::machine::Reg;

/// For a register field that the instruction does not use.
const UNUSED: R = R(0);

fn data_processing(opcode: u32, flags: Flags, d: R, n: R, rhs: Operand) -> u32 {
    let operand = match rhs {
        Operand::Imm { imm } => 1 << 25 | rotated(imm.value()).expect("an `Imm` fits"),
        Operand::Reg { reg } => r(reg).at(0),
        Operand::Shifted { reg, op, amount } => {
            u32::from(amount) << 7 | (op as u32) << 5 | r(reg).at(0)
        }
        Operand::ShiftedBy { reg, op, count } => {
            r(count).at(8) | (op as u32) << 5 | 1 << 4 | r(reg).at(0)
        }
    };
    0xe000_0000 | opcode << 21 | (flags as u32) << 20 | n.at(16) | d.at(12) | operand
}

/// The fields of a multiplication or a division.
fn factors(d: R, n: R, m: R) -> u32 {
    d.at(16) | m.at(8) | n.at(0)
}

impl Emitter<'_, '_> {
    pub(in super::super) fn a32_alu(&mut self, op: AluOp, flags: Flags, d: R, n: R, rhs: Operand) {
        let opcode = match op {
            AluOp::And => 0,
            AluOp::Eor => 1,
            AluOp::Sub => 2,
            AluOp::Rsb => 3,
            AluOp::Add => 4,
            AluOp::Adc => 5,
            AluOp::Sbc => 6,
            AluOp::Rsc => 7,
            AluOp::Orr => 12,
            AluOp::Bic => 14,
            AluOp::Orn => unreachable!("only Thumb-2 has `orn`"),
        };
        wide!(self, data_processing(opcode, flags, d, n, rhs), "{op}{flags}"; " {d}, {n}, {rhs}");
    }

    pub(in super::super) fn a32_move(&mut self, op: MoveOp, flags: Flags, d: R, src: Operand) {
        let bits = data_processing([13, 15][op as usize], flags, d, UNUSED, src);
        match (op, src) {
            (MoveOp::Mov, Operand::Shifted { reg, op, amount }) => {
                wide!(self, bits, "{op}{flags}"; " {d}, {}, #{amount}", r(reg))
            }
            (MoveOp::Mov, Operand::ShiftedBy { reg, op, count }) => {
                wide!(self, bits, "{op}{flags}"; " {d}, {}, {}", r(reg), r(count))
            }
            _ => wide!(self, bits, "{op}{flags}"; " {d}, {src}"),
        }
    }

    pub(super) fn a32_shift(&mut self, op: ShiftOp, flags: Flags, dst: Reg, reg: Reg, count: Reg) {
        self.a32_move(MoveOp::Mov, flags, r(dst), Operand::ShiftedBy { reg, op, count });
    }

    pub(super) fn a32_compare(&mut self, op: CompareOp, n: R, rhs: Operand) {
        wide!(self, data_processing([10, 11, 8][op as usize], Flags::Set, UNUSED, n, rhs), "{op}"; " {n}, {rhs}");
    }

    pub(super) fn a32_mul(&mut self, [d, n, m]: [R; 3]) {
        wide!(self, 0xe000_0090 | factors(d, n, m), "mul"; " {d}, {n}, {m}");
    }

    pub(super) fn a32_mul_add(&mut self, op: MulAddOp, [d, n, m, a]: [R; 4]) {
        let opcode = match op {
            MulAddOp::Mla => 0xe020_0090,
            MulAddOp::Mls => 0xe060_0090,
            MulAddOp::Smlabb => 0xe100_0080,
            MulAddOp::Smlad => 0xe700_0010,
            MulAddOp::Smladx => 0xe700_0030,
        };
        wide!(self, opcode | factors(d, n, m) | a.at(12), "{op}"; " {d}, {n}, {m}, {a}");
    }

    pub(super) fn a32_mul_long(&mut self, op: LongOp, [low, high, n, m]: [R; 4]) {
        let opcode = match op {
            LongOp::Umaal => 0xe040_0090,
            LongOp::Umull => 0xe080_0090,
            LongOp::Umlal => 0xe0a0_0090,
            LongOp::Smull => 0xe0c0_0090,
            LongOp::Smlal => 0xe0e0_0090,
            LongOp::Smlald => 0xe740_0010,
            LongOp::Smlaldx => 0xe740_0030,
        };
        wide!(self, opcode | factors(high, n, m) | low.at(12), "{op}"; " {low}, {high}, {n}, {m}");
    }

    pub(super) fn a32_unary(&mut self, op: UnaryOp, d: R, m: R) {
        let opcode = match op {
            UnaryOp::Sxtb => 0xe6af_0070,
            UnaryOp::Sxth => 0xe6bf_0070,
            UnaryOp::Uxtb => 0xe6ef_0070,
            UnaryOp::Uxth => 0xe6ff_0070,
            UnaryOp::Rev => 0xe6bf_0f30,
            UnaryOp::Rev16 => 0xe6bf_0fb0,
            UnaryOp::Revsh => 0xe6ff_0fb0,
            UnaryOp::Rbit => 0xe6ff_0f30,
            UnaryOp::Clz => 0xe16f_0f10,
            UnaryOp::Rrx => 0xe1a0_0060,
        };
        wide!(self, opcode | d.at(12) | m.at(0), "{op}"; " {d}, {m}");
    }

    pub(super) fn a32_binary(&mut self, op: BinaryOp, [d, n, m]: [R; 3]) {
        let extension = n.at(16) | d.at(12) | m.at(0);
        let bits = match op {
            BinaryOp::Sdiv => 0xe710_f010 | factors(d, n, m),
            BinaryOp::Udiv => 0xe730_f010 | factors(d, n, m),
            BinaryOp::Smulbb => 0xe160_0080 | factors(d, n, m),
            BinaryOp::Sxtab => 0xe6a0_0070 | extension,
            BinaryOp::Sxtah => 0xe6b0_0070 | extension,
            BinaryOp::Uxtab => 0xe6e0_0070 | extension,
            BinaryOp::Uxtah => 0xe6f0_0070 | extension,
        };
        wide!(self, bits, "{op}"; " {d}, {n}, {m}");
    }

    pub(super) fn a32_extract(&mut self, signed: bool, d: R, n: R, lowest: u8, width: u8) {
        let (opcode, sign) = if signed { (0xe7a0_0050, 's') } else { (0xe7e0_0050, 'u') };
        wide!(self, opcode | bit_field(width - 1, d, lowest, n), "{sign}bfx"; " {d}, {n}, #{lowest}, #{width}");
    }

    pub(super) fn a32_insert(&mut self, d: R, src: Option<R>, lowest: u8, width: u8) {
        let bits = 0xe7c0_0010 | bit_field(lowest + width - 1, d, lowest, src.unwrap_or(R(15)));
        match src {
            Some(n) => wide!(self, bits, "bfi"; " {d}, {n}, #{lowest}, #{width}"),
            None => wide!(self, bits, "bfc"; " {d}, #{lowest}, #{width}"),
        }
    }

    pub(super) fn a32_saturate(&mut self, signed: bool, bits: u8, d: R, n: R, shift: u8) {
        let (opcode, sign) = if signed { (0xe6a0_0010, 's') } else { (0xe6e0_0010, 'u') };
        let opcode = opcode | bit_field(bits - u8::from(signed), d, shift, n);
        match shift {
            0 => wide!(self, opcode, "{sign}sat"; " {d}, #{bits}, {n}"),
            _ => wide!(self, opcode | 1 << 6, "{sign}sat"; " {d}, #{bits}, {n}, asr #{shift}"),
        }
    }
}

/// The fields of an instruction that takes two bit numbers.
fn bit_field(upper: u8, d: R, lower: u8, n: R) -> u32 {
    u32::from(upper) << 16 | d.at(12) | u32::from(lower) << 7 | n.at(0)
}
