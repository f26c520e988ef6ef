//! What a front end with no optimiser writes: variables in slots, pointers that are passed around,
//! copies of structures, and short counted loops.

use super::Generator;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{
    ArgumentPurpose, Block, Function, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind,
    Value,
};
use fastrand::Rng;
use std::collections::HashMap;

/// Makes ordinary parameters of those that lend memory, and keeps most variables in slots.
pub(super) fn plainly_written(func: &mut Function, rng: &mut Rng) {
    let stencil = &mut func.stencil;
    for signature in stencil.dfg.signatures.values_mut().chain([&mut stencil.signature]) {
        signature.params.iter_mut().for_each(|param| param.purpose = ArgumentPurpose::Normal);
    }
    if rng.u8(..4) != 0 {
        demote_params(func, rng);
    }
}

/// Passes the parameters of blocks through slots, some of which hold several.
fn demote_params(func: &mut Function, rng: &mut Rng) {
    let blocks = Vec::from_iter(func.layout.blocks());
    let mut places = HashMap::<Block, Vec<_>>::new();
    for &block in blocks[1..].iter() {
        let params = func.dfg.block_params(block).to_vec();
        if params.is_empty() || rng.u8(..6) == 0 {
            continue;
        }
        func.dfg.detach_block_params(block);
        let (mut at, mut last) = (FuncCursor::new(func).at_first_insertion_point(block), None);
        for param in params {
            let ty = at.func.dfg.value_type(param);
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 2);
            let slot = last
                .filter(|_| rng.bool())
                .unwrap_or_else(|| at.func.create_sized_stack_slot(data));
            let size = &mut at.func.sized_stack_slots[*last.insert(slot)].size;
            let offset = std::mem::replace(size, *size + ty.bytes()) as i32;
            let address = at.ins().stack_addr(I32, slot, 0);
            at.ins().with_result(param).load(ty, MemFlagsData::new(), address, offset);
            places.entry(block).or_default().push((slot, offset));
        }
    }
    for block in blocks {
        let branch = func.layout.last_inst(block).expect("a block has a terminator");
        let (dfg, mut stores) = (&mut func.stencil.dfg, Vec::new());
        // All the edges from one block to another pass the same values.
        for call in dfg.insts[branch]
            .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
        {
            if let Some(places) = places.get(&call.block(&dfg.value_lists)) {
                let values = call.args(&dfg.value_lists).filter_map(|it| it.as_value());
                stores.extend(values.zip(places));
                call.clear(&mut dfg.value_lists);
            }
        }
        let mut at = FuncCursor::new(func).at_inst(branch);
        for (value, &(slot, offset)) in stores {
            let address = at.ins().stack_addr(I32, slot, offset);
            at.ins().store(MemFlagsData::new().with_notrap(), value, address, 0);
        }
    }
}

impl Generator<'_, '_> {
    pub(super) fn naive_statement(&mut self, depth: u32) {
        match self.rng.u8(..8) {
            0..3 if depth > 0 => self.nested(|this, exit| this.short_loop(exit, depth - 1)),
            3 => self.move_pointer(),
            4 => self.copy_or_fill(),
            5 if depth > 0 => self.nested(Self::tested_flag),
            6 if !self.callees.is_empty() => {
                let index = self.rng.usize(..self.callees.len());
                self.call(&self.callees[index]);
            }
            _ => {
                let ty = self.any_type();
                self.load(ty).into_iter().for_each(|value| self.assign(value));
            }
        }
    }

    /// `a && b` as a value, which is then tested.
    fn tested_flag(&mut self, exit: Block) {
        let [second, test, then] = [(); 3].map(|()| self.builder.create_block());
        let ty = self.int_type();
        let (flag, settled) = (self.builder.declare_var(ty), self.rng.u128(..2));
        let settled = self.constant(ty, settled);
        self.builder.def_var(flag, settled);
        self.branch(second, test);
        self.arm(second, 0, |this| {
            let value = this.expression(ty, 1);
            this.builder.def_var(flag, value);
            this.jump(test);
        });
        self.builder.switch_to_block(test);
        let (value, condition) = (self.builder.use_var(flag), self.pick(IntCC::all()));
        let compared = self.builder.ins().icmp_imm_u(condition, value, 0);
        let outcome = self.pick(&[value, compared]);
        self.builder.ins().brif(outcome, then, &[], exit, &[]);
        self.earlier.extend([value, compared]);
        self.arm(then, 0, |this| this.jump(exit));
    }

    /// A loop of up to 40 trips, unless its counter wraps or misses its bound. The oracle drops the
    /// runs that do not end.
    fn short_loop(&mut self, exit: Block, depth: u32) {
        let ty = self.type_where(|ty| ty.is_int() && ty.bits() <= 32).unwrap_or(I32);
        let step = self.pick(&[1, 1, 1, 1, -1, -1, 2, -2, 4, -4, 3, -7]);
        let trips = if self.chance(2) {
            let trips = self.pick(&[0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 40]);
            self.constant(ty, trips)
        } else {
            let (any, mask) = (self.expression(ty, 0), self.pick(&[1, 7, 15, 31]));
            self.builder.ins().band_imm_u(any, mask)
        };
        let first = match self.rng.u8(..4) {
            0 => self.expression(ty, 0),
            1 => self.random_constant(ty),
            2 if step < 0 => self.builder.ins().imul_imm_s(trips, -step),
            _ => self.constant(ty, 0),
        };
        let span = self.builder.ins().imul_imm_s(trips, step);
        let bound = self.builder.ins().iadd(first, span);
        use IntCC::*;
        let going_on = self.pick(&[
            NotEqual,
            NotEqual,
            UnsignedLessThan,
            UnsignedLessThan,
            SignedLessThan,
            SignedLessThan,
            UnsignedLessThanOrEqual,
            SignedLessThanOrEqual,
        ]);
        let going_on = if step > 0 { going_on } else { going_on.swap_args() };
        // C does its sums and comparisons in an `int`.
        let (int, extension) = (self.pick(&[I16, I32]), self.pick(&[Uextend, Sextend]));
        let widened = |this: &mut Self, value: Value, is_wanted: bool| match is_wanted {
            true if ty.bits() < int.bits() => this.unary(extension, int, value),
            _ => value,
        };
        let [promotes, is_negated, leaves_early] = [2, 3, 5].map(|times| self.chance(times));
        let [head, body] = [(); 2].map(|()| self.builder.create_block());
        let test = |this: &mut Self, value: Value| {
            let [value, bound] = [value, bound].map(|it| widened(this, it, promotes));
            if is_negated {
                let is_over = this.builder.ins().icmp(going_on.complement(), value, bound);
                this.builder.ins().brif(is_over, exit, &[], body, &[]);
            } else {
                let mut again = this.builder.ins().icmp(going_on.swap_args(), bound, value);
                if leaves_early {
                    let other = this.comparison(0);
                    again = this.builder.ins().band(again, other);
                }
                this.builder.ins().brif(again, body, &[], exit, &[]);
            }
        };

        let (counter, shape) = (self.builder.declare_var(ty), self.rng.u8(..4));
        self.builder.def_var(counter, first);
        match shape {
            0 => self.jump(body),
            1 => test(self, first),
            _ => {
                self.jump(head);
                self.builder.switch_to_block(head);
                let value = self.builder.use_var(counter);
                test(self, value);
            }
        }
        self.builder.switch_to_block(body);
        let value = self.builder.use_var(counter);
        let (wide, sum) = (widened(self, value, true), widened(self, value, promotes));
        self.earlier.extend([value, wide]);
        let seen = self.pick(&[value, wide]);
        self.assign(seen);
        if self.chance(2) {
            let depth = self.pick(&[0, 0, depth]);
            self.statement(depth);
        }
        let next = self.builder.ins().iadd_imm_s(sum, step);
        let next = self.resize(next, ty);
        self.builder.def_var(counter, next);
        let tested = self.pick(&[next, next, next, value]);
        if shape < 2 { test(self, tested) } else { self.jump(head) }
    }
}
