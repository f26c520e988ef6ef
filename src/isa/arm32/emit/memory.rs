//! Loads, stores and the stack.

use super::{Emitter, R, a32, all_low, list, narrow, r, wide};
use crate::ir::Width;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{BASE, LOW, LR, PC, SP, is_low};
use crate::machine::{Class, PhysReg, Reg, RegSet};
use std::fmt::{self, Display, Formatter};

/// The most that a 16-bit instruction moves the stack pointer by.
const NARROW_STEP: u32 = 508;

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Offset { base, offset: 0 } => write!(f, "[{}]", r(base)),
            Self::Offset { base, offset } => write!(f, "[{}, #{offset}]", r(base)),
            Self::Indexed { base, index, shift: 0 } => write!(f, "[{}, {}]", r(base), r(index)),
            Self::Indexed { base, index, shift } => {
                write!(f, "[{}, {}, lsl #{shift}]", r(base), r(index))
            }
            Self::Writeback { base, step, before: true } => write!(f, "[{}, #{step}]!", r(base)),
            Self::Writeback { base, step, before: false } => write!(f, "[{}], #{step}", r(base)),
            Self::Frame { .. } => write!(f, "{self:?}"),
        }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn transfer(
        &mut self,
        direction: Direction,
        datum: Datum,
        reg: Reg,
        address: Address,
    ) {
        if self.arm.is_a32() && !datum.is_float() {
            return self.a32_transfer(direction, datum, r(reg), address);
        }
        // The 16-bit opcodes with an offset and with an index, as stores.
        let (suffix, with_offset, with_index) = match datum {
            Datum::Byte => ("b", 0x7000, 0x5400),
            Datum::Half => ("h", 0x8000, 0x5200),
            Datum::Word => ("", 0x6000, 0x5000),
            Datum::SignedByte => ("sb", 0, 0x5600),
            Datum::SignedHalf => ("sh", 0, 0x5e00),
            Datum::HalfVector | Datum::Vector => {
                return self.vector_transfer(direction, datum, reg, address);
            }
            Datum::Single | Datum::Double => {
                let precision =
                    if datum == Datum::Double { Precision::Double } else { Precision::Single };
                return self.float_access(direction, self.v(precision, reg), address);
            }
        };
        let (t, loads) = (r(reg), direction as u32);
        let short_loads = if datum.is_signed() { 0 } else { loads << 11 };
        let long = 0xf800_0000
            | u32::from(datum.is_signed()) << 24
            | datum.bytes().ilog2() << 21
            | loads << 20
            | t.at(12);
        let (bits, qualifier) = match address {
            Address::Offset { base, offset }
                if is_low(reg)
                    && (is_low(base) || base == SP.into())
                    && narrow_offset_fits(datum, base == SP.into(), offset) =>
            {
                let steps = (offset / datum.bytes()) as u32;
                let bits = if is_low(base) {
                    with_offset | steps << 6 | r(base).at(3) | t.at(0)
                } else {
                    0x9000 | t.at(8) | steps
                };
                return narrow!(self, bits | short_loads, "{direction}r{suffix}"; " {t}, {address}");
            }
            Address::Indexed { base, index, shift: 0 } if all_low([reg, base, index]) => {
                return narrow!(self, with_index | short_loads | r(index).at(6) | r(base).at(3) | t.at(0), "{direction}r{suffix}"; " {t}, {address}");
            }
            Address::Offset { base, offset: offset @ 0.. } => {
                (1 << 23 | r(base).at(16) | offset as u32, ".w")
            }
            Address::Offset { base, offset } => {
                (r(base).at(16) | 0xc00 | offset.unsigned_abs(), "")
            }
            Address::Indexed { base, index, shift } => {
                (r(base).at(16) | u32::from(shift) << 4 | r(index).at(0), ".w")
            }
            Address::Writeback { base, step, before } => (
                r(base).at(16)
                    | 0x900
                    | u32::from(before) << 10
                    | u32::from(step >= 0) << 9
                    | step.unsigned_abs(),
                "",
            ),
            Address::Frame { .. } => unreachable!("the frame has been built"),
        };
        wide!(self, long | bits, "{direction}r{suffix}"; "{qualifier} {t}, {address}");
    }

    pub(super) fn transfer_pair(&mut self, direction: Direction, regs: [Reg; 3], offset: i32) {
        let [first, second, n] = regs.map(r);
        if self.arm.is_a32() {
            let address = Address::Offset { base: regs[2], offset };
            return wide!(self, a32::extra_access(3 - direction as u32, address) | first.at(12), "{direction}rd"; " {first}, {second}, {address}");
        }
        let address = u32::from(offset >= 0) << 23 | n.at(16) | (offset.unsigned_abs() / 4);
        wide!(self, 0xe940_0000 | (direction as u32) << 20 | first.at(12) | second.at(8) | address, "{direction}rd"; " {first}, {second}, [{n}, #{offset}]");
    }

    pub(super) fn transfer_multiple(
        &mut self,
        direction: Direction,
        regs: RegSet,
        base: PhysReg,
        writeback: bool,
    ) {
        let (n, mask, bang) = (r(base), regs.mask(Class::Int), if writeback { "!" } else { "" });
        if !self.arm.is_a32()
            && (regs.with(base) - LOW).is_empty()
            && writeback != (direction == Direction::Load && regs.contains(base))
        {
            narrow!(self, 0xc000 | (direction as u32) << 11 | n.at(8) | mask, "{direction}m"; " {n}{bang}, {}", list(regs));
        } else {
            wide!(self, 0xe880_0000 | u32::from(writeback) << 21 | (direction as u32) << 20 | n.at(16) | mask, "{direction}m"; "{} {n}{bang}, {}", self.pick(".w", ""), list(regs));
        }
    }

    pub(super) fn load_exclusive(&mut self, width: Width, t: R, n: R) {
        let (opcode, suffix) = match width {
            Width::B8 => (self.pick(0xe8d0_0f4f, 0xe1d0_0f9f), "b"),
            Width::B16 => (self.pick(0xe8d0_0f5f, 0xe1f0_0f9f), "h"),
            _ => (self.pick(0xe850_0f00, 0xe190_0f9f), ""),
        };
        wide!(self, opcode | n.at(16) | t.at(12), "ldrex{suffix}"; " {t}, [{n}]");
    }

    pub(super) fn store_exclusive(&mut self, width: Width, [d, t, n]: [R; 3]) {
        let (thumb, a32, suffix) = match width {
            Width::B8 => (0xe8c0_0f40 | d.at(0), 0xe1c0_0f90, "b"),
            Width::B16 => (0xe8c0_0f50 | d.at(0), 0xe1e0_0f90, "h"),
            _ => (0xe840_0000 | d.at(8), 0xe180_0f90, ""),
        };
        let bits = self.pick(thumb | t.at(12), a32 | d.at(12) | t.at(0));
        wide!(self, bits | n.at(16), "strex{suffix}"; " {d}, {t}, [{n}]");
    }

    pub(super) fn load_exclusive_pair(&mut self, [low, high, n]: [R; 3]) {
        let opcode = self.pick(0xe8d0_007f | high.at(8), 0xe1b0_0f9f);
        wide!(self, opcode | n.at(16) | low.at(12), "ldrexd"; " {low}, {high}, [{n}]");
    }

    pub(super) fn store_exclusive_pair(&mut self, [d, low, high, n]: [R; 4]) {
        let thumb = 0xe8c0_0070 | low.at(12) | high.at(8) | d.at(0);
        let opcode = self.pick(thumb, 0xe1a0_0f90 | d.at(12) | low.at(0));
        wide!(self, opcode | n.at(16), "strexd"; " {d}, {low}, {high}, [{n}]");
    }

    pub(super) fn push(&mut self, regs: RegSet, saves: RegSet) {
        if regs.mask(Class::Int) == 0 {
            return self.float_stack(Direction::Store, regs);
        }
        self.stack_transfer(Direction::Store, regs);
        for (reg, words) in saves.iter().zip((1..=saves.len()).rev()) {
            self.sink.saved(reg.number().into(), 4 * words);
        }
        self.sink.lower_stack(4 * regs.len() as i32);
    }

    pub(super) fn pop(&mut self, regs: RegSet) {
        if regs.mask(Class::Int) == 0 {
            return self.float_stack(Direction::Load, regs);
        }
        self.stack_transfer(Direction::Load, regs);
        if !regs.contains(PC) {
            self.sink.lower_stack(-4 * regs.len() as i32);
        }
    }

    fn stack_transfer(&mut self, direction: Direction, regs: RegSet) {
        let (name, link, short, long, step) = match direction {
            Direction::Store => ("push", LR, 0xb400, 0xe92d_0000, -4),
            Direction::Load => ("pop", PC, 0xbc00, 0xe8bd_0000, 4),
        };
        let mask = regs.mask(Class::Int);
        let top = Address::Writeback { base: SP, step, before: step < 0 };
        match regs.first().filter(|_| regs.len() == 1) {
            _ if (regs.without(link) - LOW).is_empty() && !self.arm.is_a32() => {
                narrow!(self, short | u32::from(regs.contains(link)) << 8 | mask & 0xff, "{name}"; " {}", list(regs))
            }
            Some(only) => self.transfer(direction, Datum::Word, only.into(), top),
            None => wide!(self, long | mask, "{name}"; "{} {}", self.pick(".w", ""), list(regs)),
        }
    }

    pub(super) fn lower_stack(&mut self, bytes: i32, temp: Option<PhysReg>) {
        if self.arm.is_a32() {
            return self.a32_add(r(SP), r(SP), -bytes, |this, step| this.sink.lower_stack(-step));
        }
        let mut left = bytes.unsigned_abs();
        if let Some(temp) = temp.filter(|_| left > 3 * NARROW_STEP) {
            self.constant(Flags::Set, temp.into(), bytes.wrapping_neg() as u32);
            self.add_in_place(r(SP), r(temp));
            return self.sink.lower_stack(bytes);
        }
        let op = if bytes > 0 { AluOp::Sub } else { AluOp::Add };
        while left > 0 {
            let top_byte = left & 0xff00_0000 >> left.leading_zeros();
            let long = [left, top_byte]
                .into_iter()
                .find_map(|step| self.arm.encoding.alu_imm(op, Flags::Keep, step));
            let step = match long.filter(|_| self.is_thumb2() && left > NARROW_STEP) {
                Some(imm) => {
                    self.alu(op, Flags::Keep, SP.into(), SP.into(), imm.into());
                    imm.value()
                }
                None => {
                    let step = left.min(NARROW_STEP);
                    narrow!(self, 0xb000 | u32::from(bytes > 0) << 7 | (step / 4), "{op}"; " sp, #{step}");
                    step
                }
            };
            self.sink.lower_stack(step as i32 * bytes.signum());
            left -= step;
        }
    }

    pub(super) fn base_pointer(&mut self, direction: Direction) {
        match direction {
            Direction::Store => self.copy(r(BASE), r(SP)),
            Direction::Load => self.copy(r(SP), r(BASE)),
        }
        self.sink.set_frame_base((direction == Direction::Store).then_some(BASE.number().into()));
    }
}
