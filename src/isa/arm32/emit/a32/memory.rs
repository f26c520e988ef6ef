//! Loads, stores and the stack.

use super::PC_AHEAD;
use crate::ir::Width;
use crate::isa::arm32::emit::memory::width_suffix;
use crate::isa::arm32::emit::{Emitter, R, list, r, wide};
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::SP;
use crate::layout::Literal;
use crate::machine::{Class, PhysReg, Reg, RegSet};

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
        Address::Stepping { base, step, before } => {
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
fn extra_access(kind: u32, address: Address) -> u32 {
    let (bits, displacement) = addressing(address);
    0xe000_0090
        | kind << 5
        | bits
        | match displacement {
            Displacement::Constant(bytes) => 1 << 22 | bytes >> 4 << 8 | bytes & 15,
            Displacement::Index(m, _) => m.at(0),
        }
}

fn exclusive_size(width: Width) -> u32 {
    [2, 3, 0, 1][width as usize] << 21
}

impl Emitter<'_, '_> {
    pub(in super::super) fn a32_transfer(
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

    pub(in super::super) fn a32_load_literal(&mut self, d: R, literal: Literal) {
        let (distance, label) = self.literal(literal, LITERAL_REACH);
        let sign = if distance >= 0 { ADDS } else { 0 };
        wide!(self, 0xe51f_0000 | sign | d.at(12) | distance.unsigned_abs(), "ldr"; " {d}, {label}");
    }

    pub(super) fn a32_transfer_pair(
        &mut self,
        direction: Direction,
        [first, second]: [R; 2],
        base: PhysReg,
        offset: i32,
    ) {
        let address = Address::Offset { base: base.into(), offset };
        wide!(self, extra_access(3 - direction as u32, address) | first.at(12), "{direction}rd"; " {first}, {second}, {address}");
    }

    pub(super) fn a32_transfer_multiple(
        &mut self,
        direction: Direction,
        regs: RegSet,
        n: R,
        writeback: bool,
    ) {
        let (mode, bang) = if writeback { (WRITES_BACK, "!") } else { (0, "") };
        wide!(self, 0xe880_0000 | mode | (direction as u32) << 20 | n.at(16) | regs.mask(Class::Int), "{direction}m"; " {n}{bang}, {}", list(regs));
    }

    pub(super) fn a32_load_exclusive(&mut self, width: Width, t: R, n: R) {
        let suffix = width_suffix(width);
        wide!(self, 0xe190_0f9f | exclusive_size(width) | n.at(16) | t.at(12), "ldrex{suffix}"; " {t}, [{n}]");
    }

    pub(super) fn a32_store_exclusive(&mut self, width: Width, [d, t, n]: [R; 3]) {
        let suffix = width_suffix(width);
        wide!(self, 0xe180_0f90 | exclusive_size(width) | n.at(16) | d.at(12) | t.at(0), "strex{suffix}"; " {d}, {t}, [{n}]");
    }

    /// Adds `offset` an immediate at a time, and tells `each` of every step.
    fn add_in_steps(&mut self, d: R, mut n: R, offset: i32, each: impl Fn(&mut Self, i32)) {
        let op = if offset < 0 { AluOp::Sub } else { AluOp::Add };
        for imm in rotated_parts(offset.unsigned_abs()) {
            self.a32_alu(op, Flags::Keep, d, n, Operand::Imm { imm });
            each(self, imm.value() as i32 * offset.signum());
            n = d;
        }
    }

    pub(super) fn a32_stack_address(&mut self, dst: Reg, base: PhysReg, offset: i32) {
        match offset {
            0 => self.copy(r(dst), r(base)),
            _ => self.add_in_steps(r(dst), r(base), offset, |_, _| {}),
        }
    }

    pub(in super::super) fn a32_lower_stack(&mut self, bytes: i32) {
        self.add_in_steps(r(SP), r(SP), -bytes, |this, step| this.sink.lower_stack(-step));
    }
}
