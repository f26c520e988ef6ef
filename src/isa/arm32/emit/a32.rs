//! What A32 encodes quite unlike Thumb: data processing, addressing modes and jumps. Every other
//! instruction has its two opcodes side by side.

use super::{Emitter, R, r, wide};
use crate::ir::Block;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::PC;
use crate::layout::{Literal, Name};
use crate::machine::Reg;

/// How far past an instruction the program counter reads.
pub(super) const PC_AHEAD: u32 = 8;
pub(super) const BRANCH: u32 = 0xea00_0000;
/// The condition field of an instruction that always runs.
const ALWAYS: u32 = 0xe;
/// For a register field that the instruction does not use.
const UNUSED: R = R(0);
const LITERAL_REACH: u32 = PC_AHEAD + 4092;

const INDEXES_FIRST: u32 = 1 << 24;
const ADDS: u32 = 1 << 23;
const WRITES_BACK: u32 = 1 << 21;

/// What is added to a base register, or taken from it.
enum Displacement {
    Constant(u32),
    Index(R, u8),
}

/// The bits that every kind of access has for an address, and what is left to encode.
fn addressing(address: Address) -> (u32, Displacement) {
    let (base, mode, offset) = match address {
        Address::Offset { base, offset } => (r(base), INDEXES_FIRST, offset),
        Address::Writeback { base, step, before } => {
            (r(base), if before { INDEXES_FIRST | WRITES_BACK } else { 0 }, step)
        }
        Address::Indexed { base, index, shift } => {
            return (INDEXES_FIRST | ADDS | r(base).at(16), Displacement::Index(r(index), shift));
        }
        Address::Frame { .. } => unreachable!("the frame has been built"),
    };
    let sign = if offset >= 0 { ADDS } else { 0 };
    (mode | sign | base.at(16), Displacement::Constant(offset.unsigned_abs()))
}

/// An access to a word or an unsigned byte.
fn plain_access(address: Address) -> u32 {
    let (bits, displacement) = addressing(address);
    0xe400_0000
        | bits
        | match displacement {
            Displacement::Constant(bytes) => bytes,
            Displacement::Index(m, shift) => 1 << 25 | u32::from(shift) << 7 | m.at(0),
        }
}

/// An access of one of the kinds that came later, which have a byte for their offset.
pub(super) fn extra_access(kind: u32, address: Address) -> u32 {
    let (bits, displacement) = addressing(address);
    0xe000_0090
        | kind << 5
        | bits
        | match displacement {
            Displacement::Constant(bytes) => 1 << 22 | bytes >> 4 << 8 | bytes & 15,
            Displacement::Index(m, _) => m.at(0),
        }
}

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

impl Emitter<'_, '_> {
    /// An instruction's halfwords in memory order, under the present condition.
    pub(super) fn a32_halfwords(&self, bits: u32) -> [u16; 2] {
        let bits = self.predicate.map_or(bits, |code| {
            assert_eq!(bits >> 28, ALWAYS, "{bits:#x} cannot have a condition");
            bits & 0x0fff_ffff | (code as u32) << 28
        });
        [bits as u16, (bits >> 16) as u16]
    }

    pub(super) fn a32_alu(&mut self, op: AluOp, flags: Flags, d: R, n: R, rhs: Operand) {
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

    pub(super) fn a32_move(&mut self, op: MoveOp, flags: Flags, d: R, src: Operand) {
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

    pub(super) fn a32_compare(&mut self, op: CompareOp, n: R, rhs: Operand) {
        wide!(self, data_processing([10, 11, 8][op as usize], Flags::Set, UNUSED, n, rhs), "{op}"; " {n}, {rhs}");
    }

    pub(super) fn a32_transfer(
        &mut self,
        direction: Direction,
        datum: Datum,
        t: R,
        address: Address,
    ) {
        let (bits, suffix) = match datum {
            Datum::Word => (plain_access(address), ""),
            Datum::Byte => (plain_access(address) | 1 << 22, "b"),
            Datum::Half => (extra_access(1, address), "h"),
            Datum::SignedByte => (extra_access(2, address), "sb"),
            Datum::SignedHalf => (extra_access(3, address), "sh"),
            _ => unreachable!("floats and vectors have their own accesses"),
        };
        wide!(self, bits | (direction as u32) << 20 | t.at(12), "{direction}r{suffix}"; " {t}, {address}");
    }

    pub(super) fn a32_load_literal(&mut self, d: R, literal: Literal) {
        let (distance, label) = self.literal(literal, LITERAL_REACH);
        let sign = if distance >= 0 { ADDS } else { 0 };
        wide!(self, 0xe51f_0000 | sign | d.at(12) | distance.unsigned_abs(), "ldr"; " {d}, {label}");
    }

    /// Adds `offset` an immediate at a time, and tells `each` of every step.
    pub(super) fn a32_add(&mut self, d: R, mut n: R, offset: i32, each: fn(&mut Self, i32)) {
        let op = if offset < 0 { AluOp::Sub } else { AluOp::Add };
        for imm in rotated_parts(offset.unsigned_abs()) {
            self.a32_alu(op, Flags::Keep, d, n, Operand::Imm { imm });
            each(self, imm.value() as i32 * offset.signum());
            n = d;
        }
    }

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
                self.control(Control::Nop);
                return targets.into_iter().for_each(|to| self.a32_jump(None, to));
            }
        }
        let origin = self.sink.offset() + PC_AHEAD;
        self.a32_alu(AluOp::Add, Flags::Keep, pc, pc, scaled(temp, 2));
        self.distance_table(targets, form, origin, 4);
    }
}
