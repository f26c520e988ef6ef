//! Jumps, calls and conditional execution.

use super::{Emitter, R, a32, either, narrow, r, wide};
use crate::code::RelocKind;
use crate::ir::Block;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{ARGUMENTS, IP, LR, PC, ints};
use crate::layout::Name;
use crate::machine::{Call, Callee, PhysReg, Reg, RegSet};
use crate::target::arm::Architecture;
use cranelift_codegen::ir::TrapCode;

const R0: PhysReg = PhysReg::int(0);
const BRANCH: u32 = 0xf000_9000;
const BRANCH_AND_LINK: u32 = 0xf000_d000;

/// The offset fields of `b.w` and `bl`.
fn long_offset(distance: i32) -> u32 {
    let bits = distance as u32;
    let sign = bits >> 24 & 1;
    let j = |bit: u32| !(bits >> bit ^ sign) & 1;
    sign << 26 | (bits >> 12 & 0x3ff) << 16 | j(23) << 13 | j(22) << 11 | bits >> 1 & 0x7ff
}

impl Emitter<'_, '_> {
    /// The distance to a block for a jump that starts here, which must fit in `bits` signed bits.
    fn distance(&mut self, to: Block, bits: u32) -> i32 {
        let distance = self.sink.address(to).wrapping_sub(self.sink.offset() + 4) as i32;
        if !(-(1 << (bits - 1))..1 << (bits - 1)).contains(&distance) {
            self.sink.out_of_reach();
        }
        distance
    }

    /// A branch to an offset within this instruction.
    pub(super) fn local_branch(&mut self, code: Code, to: u32, label: &str) {
        let (field, distance) =
            (code as u32, to.wrapping_sub(self.sink.offset() + self.pc_ahead()));
        let a32 = field << 28 | 0x0a00_0000 | distance >> 2 & 0xff_ffff;
        either!(self, 0xd000 | field << 8 | distance >> 1 & 0xff, a32, "b{code}"; " {label}");
    }

    /// An instruction, of `bytes` bytes in Thumb, that is jumped over if the condition holds.
    pub(super) fn skipping(&mut self, code: Code, bytes: u32, emit: impl FnOnce(&mut Self)) {
        self.local_branch(code, self.sink.offset() + self.pick(2 + bytes, 8), "1f");
        emit(self);
        self.sink.put(&[], format_args!("1:"));
    }

    pub(super) fn jump(&mut self, cond: Option<Cond>, to: Block, form: u8) {
        let label = Name::block(to);
        match (cond, form) {
            _ if self.arm.is_a32() => self.a32_jump(cond, to),
            (None, 0) => {
                let distance = self.distance(to, 12) as u32;
                narrow!(self, 0xe000 | distance >> 1 & 0x7ff, "b"; " {label}");
            }
            (None, _) => {
                let offset = long_offset(self.distance(to, 25));
                // A function that may need this on Armv6-M has saved its return address.
                match self.arm.has_movw {
                    true => wide!(self, BRANCH | offset, "b"; ".w {label}"),
                    false => wide!(self, BRANCH_AND_LINK | offset, "bl"; " {label}"),
                }
            }
            (Some(Cond::Zero { code, reg }), 0) => {
                let distance = self.distance(to, 8);
                if distance < 0 {
                    self.sink.out_of_reach();
                }
                let (n, bits, name) =
                    (r(reg), distance as u32, if code == Code::Eq { "cbz" } else { "cbnz" });
                narrow!(self, 0xb100 | (code as u32) << 11 | (bits >> 6 & 1) << 9 | (bits >> 1 & 31) << 3 | n.at(0), "{name}"; " {n}, {label}");
            }
            (Some(Cond::Zero { code, reg }), _) => {
                self.compare(CompareOp::Cmp, reg.into(), Operand::byte(0));
                self.jump(Some(Cond::Flags { code }), to, form - 1);
            }
            (Some(Cond::Flags { code }), 0) => {
                let distance = self.distance(to, 9) as u32;
                narrow!(self, 0xd000 | (code as u32) << 8 | distance >> 1 & 0xff, "b{code}"; " {label}");
            }
            (Some(Cond::Flags { code }), 1) if self.is_thumb2() => {
                let bits = self.distance(to, 21) as u32;
                let offset = (bits >> 20 & 1) << 26
                    | (bits >> 12 & 0x3f) << 16
                    | (bits >> 18 & 1) << 13
                    | (bits >> 19 & 1) << 11
                    | bits >> 1 & 0x7ff;
                wide!(self, 0xf000_8000 | (code as u32) << 22 | offset, "b{code}"; ".w {label}");
            }
            (Some(Cond::Flags { code }), _) => {
                self.skipping(code.invert(), if form == 1 { 2 } else { 4 }, |emitter| {
                    emitter.jump(None, to, form - 1)
                });
            }
        }
    }

    /// The forms are a table of bytes, one of halfwords, and a row of jumps.
    pub(super) fn table_jump(&mut self, index: Reg, temp: Reg, form: u8) {
        if self.arm.is_a32() {
            return self.a32_table_jump(index, temp, form);
        }
        let (targets, t) = (self.sink.table(), r(temp));
        let scaled = |amount| Operand::Shifted { reg: index, op: ShiftOp::Lsl, amount };
        if form > 1 || self.arm.features.execute_only {
            self.move_operand(MoveOp::Mov, Flags::Set, temp, scaled(2));
            self.add_in_place(r(PC), t);
            self.control(Control::Nop);
            return targets.into_iter().for_each(|to| self.jump(None, to, 1));
        }
        // A halfword reaches far enough without being doubled.
        let unit = if form == 0 || self.is_thumb2() { 2 } else { 1 };
        if self.is_thumb2() {
            let m = r(index);
            match form {
                0 => wide!(self, 0xe8df_f000 | m.at(0), "tbb"; " [pc, {m}]"),
                _ => wide!(self, 0xe8df_f010 | m.at(0), "tbh"; " [pc, {m}, lsl #1]"),
            }
        } else {
            match form {
                0 if index == temp => {}
                0 => self.copy(t, r(index)),
                _ => self.move_operand(MoveOp::Mov, Flags::Set, temp, scaled(1)),
            }
            self.add_in_place(t, r(PC));
            let entry = Address::Offset { base: temp, offset: 2 * unit as i32 };
            self.transfer(
                Direction::Load,
                [Datum::Byte, Datum::Half][usize::from(form)],
                temp,
                entry,
            );
            if unit == 2 {
                self.shift_left(temp, 1);
            }
            self.add_in_place(r(PC), t);
        }
        let origin = self.sink.offset() + if self.is_thumb2() { 0 } else { 2 };
        self.distance_table(targets, form, origin, unit);
    }

    /// Each target's distance from `origin`, in steps of `unit` bytes.
    pub(super) fn distance_table(&mut self, targets: Vec<Block>, form: u8, origin: u32, unit: u32) {
        let (size, directive) = [(1, ".byte"), (2, ".short")][usize::from(form)];
        for to in targets {
            let steps = self.sink.address(to).wrapping_sub(origin) / unit;
            if steps >> (8 * size) != 0 {
                self.sink.out_of_reach();
            }
            let past = self.sink.offset().wrapping_sub(origin) as i32;
            self.sink.put_data(
                &steps.to_le_bytes()[..size],
                format_args!("{directive} ({}-.{past:+})/{unit}", Name::block(to)),
            );
        }
        while !self.sink.offset().is_multiple_of(unit) {
            self.sink.put_data(&[0], format_args!(".byte 0"));
        }
    }

    pub(super) fn if_then(&mut self, code: Code, then: usize, insts: &[Inst]) {
        let code_of = |index: usize| if index < then { code } else { code.invert() };
        if !self.arm.is_a32() {
            let mask = (1..insts.len())
                .fold(0, |mask, index| mask | (code_of(index) as u32 & 1) << (4 - index));
            let pattern = format_args!("{}{}", &"ttt"[..then - 1], &"eee"[..insts.len() - then]);
            narrow!(self, 0xbf00 | (code as u32) << 4 | mask | 1 << (4 - insts.len()), "it{pattern}"; " {code}");
        }
        for (index, inst) in insts.iter().enumerate() {
            self.predicate = Some(code_of(index));
            self.emit(inst, 0);
        }
        self.predicate = None;
    }

    pub(super) fn trap(&mut self, code: TrapCode) {
        self.sink.trap(code);
        self.undefined(code.as_raw().get().into());
    }

    pub(super) fn undefined(&mut self, number: u32) {
        either!(self, 0xde00 | number, 0xe7f0_00f0 | number >> 4 << 8 | number & 15, "udf"; " #{number}");
    }

    pub(super) fn jump_to(&mut self, m: R) {
        either!(self, 0x4700 | m.at(3), 0xe12f_ff10 | m.at(0), "bx"; " {m}");
    }

    fn call_through(&mut self, call: &Call, mut m: R) {
        if self.arm.features.architecture != Architecture::V4T {
            self.sink.call(call, self.pick(2, 4), 0);
            return either!(self, 0x4780 | m.at(3), 0xe12f_ff30 | m.at(0), "blx"; " {m}");
        }
        if m == r(LR) {
            m = r(IP);
            self.copy(m, r(LR));
        }
        self.copy(r(LR), r(PC));
        self.sink.call(call, 4, 0);
        self.jump_to(m);
    }

    pub(super) fn call(&mut self, call: &Call) {
        match call.callee {
            Callee::Indirect(address) => self.call_through(call, r(address)),
            _ if let Some(reg) = call.through => self.call_through(call, r(reg)),
            Callee::Direct(symbol) if !self.arm.features.long_calls => {
                self.sink.call(call, 4, 0);
                self.sink.reloc(0, self.pick(RelocKind::ThumbCall, RelocKind::ArmCall), symbol, 0);
                let bits = self.pick(BRANCH_AND_LINK | long_offset(0), 0xeb00_0000);
                wide!(self, bits, "bl"; " {}", Name::symbol(symbol, 0));
            }
            Callee::Direct(symbol) if !self.arm.is_v6m() => {
                self.symbol_address(Flags::Set, r(IP), symbol, 0);
                self.call_through(call, r(IP));
            }
            Callee::Direct(symbol) => {
                self.copy(r(IP), r(R0));
                self.symbol_address(Flags::Set, r(R0), symbol, 0);
                self.copy(r(LR), r(R0));
                self.copy(r(R0), r(IP));
                self.call_through(call, r(LR));
            }
        }
        self.sink.lower_stack(-(call.popped as i32));
        self.lower_stack(call.popped as i32, None);
    }

    pub(super) fn tail_call(&mut self, call: &Call) {
        let m = match call.callee {
            Callee::Indirect(address) => r(address),
            _ if let Some(reg) = call.through => r(reg),
            Callee::Direct(symbol) if !self.arm.is_v6m() && !self.arm.features.long_calls => {
                let kind = self.pick(RelocKind::ThumbJump24, RelocKind::ArmJump24);
                let (bits, w) = self.pick((BRANCH | long_offset(0), ".w"), (a32::BRANCH, ""));
                self.sink.call(call, 4, 0);
                self.sink.reloc(0, kind, symbol, 0);
                return wide!(self, bits, "b"; "{w} {}", Name::symbol(symbol, 0));
            }
            Callee::Direct(symbol) if !self.arm.is_v6m() => {
                self.symbol_address(Flags::Set, r(IP), symbol, 0);
                r(IP)
            }
            // Armv6-M has no far jump, and perhaps no free low register.
            Callee::Direct(symbol) => {
                let spare =
                    (ARGUMENTS & call.clobbers) - call.args.iter().map(|&(_, reg)| reg).collect();
                if let Some(spare) = spare.last() {
                    self.symbol_address(Flags::Set, r(spare), symbol, 0);
                    r(spare)
                } else {
                    self.push(ints(1), RegSet::EMPTY);
                    self.symbol_address(Flags::Set, r(R0), symbol, 0);
                    self.copy(r(IP), r(R0));
                    self.pop(ints(1));
                    r(IP)
                }
            }
        };
        self.sink.call(call, self.pick(2, 4), 0);
        self.jump_to(m);
    }
}
