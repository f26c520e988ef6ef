//! Advanced SIMD instructions.

use super::{Emitter, r};
use crate::assembler::arm32::named::{self as forms, Op};
use crate::assembler::arm32::{byte_mask, lane_type};
use crate::ir::Width;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::neon::{Form, Neon, NeonOperand, Types, double};
use crate::layout::Literal;
use crate::machine::{Class, Reg};

/// Whether it is a quad register, and its number among its kind.
fn vector_register(reg: Reg, half: Option<u8>) -> (bool, u32) {
    let is_quad = reg.class() == Class::Vector && half.is_none();
    (is_quad, double(reg, half.unwrap_or(0)) >> u32::from(is_quad))
}

/// The double registers that make up such a register, as a mask.
fn doubles((is_quad, number): (bool, u32)) -> u32 {
    if is_quad { 3 << (2 * number) } else { 1 << number }
}

impl Emitter<'_, '_> {
    pub(super) fn neon(&mut self, inst: &Neon) {
        let (op, form, types) = inst.op.row();
        let registers @ [(is_quad, a), (_, b), (_, c)] = std::array::from_fn(|index| {
            let NeonOperand { reg, half, .. } = inst.operands[index.min(inst.operands.len() - 1)];
            match form {
                Form::CopyPair => (true, double(reg, half.unwrap_or(0)) / 2),
                _ => vector_register(reg, half),
            }
        });
        let widens = matches!(form, Form::Long | Form::Wide | Form::Pairs | Form::Lengthen);
        let t = lane_type(
            inst.width.bits() >> u32::from(widens),
            types == Types::Signed && !inst.signed,
        );
        let op = match types {
            Types::Conversion { unsigned } if !inst.signed => unsigned,
            _ => op,
        };
        let is_typed = matches!(types, Types::Width | Types::Signed);
        let (q, imm, is_word) = (usize::from(is_quad), inst.imm.into(), inst.width == Width::B32);
        match form {
            Form::Same if is_typed => self.put(forms::vector_same(op)[q], [t, a, b, c]),
            Form::Same => self.put(forms::vector_untyped(op)[q], [a, b, c]),
            Form::Halves | Form::Long | Form::Wide => {
                self.put(forms::vector_mixed(op), [t, a, b, c])
            }
            Form::Unary | Form::Pairs if is_typed => {
                self.put(forms::vector_unary(op)[q], [t, a, b])
            }
            Form::Unary | Form::Pairs | Form::Copy | Form::CopyPair => {
                self.put(forms::vector_plain(op)[q], [a, b])
            }
            Form::Shuffle | Form::Narrow | Form::Lengthen => {
                self.put(forms::vector_resize(op), [t, a, b])
            }
            Form::Shift => self.put(forms::vector_shift(op)[q], [t, a, b, imm]),
            Form::RightNarrow => self.put(forms::vector_narrowing_shift(op), [t, a, b, imm]),
            Form::Window => self.put(forms::VECTOR_WINDOW, [a, b, c, imm]),
            Form::Table => self.put(forms::vector_table(op), [a, doubles(registers[1]), c]),
            Form::DupWord => self.put(forms::DUPLICATE_WORD[q], [t, a, b]),
            Form::DupLane => self.put(forms::DUPLICATE_LANE[q], [t, a, b, imm]),
            Form::ToLane if is_word => self.put(forms::word_to_lane(Op::Vmov32), [a, imm, b]),
            Form::ToLane => self.put(forms::SMALL_TO_LANE, [t, a, imm, b]),
            Form::FromLane if is_word => self.put(forms::word_from_lane(Op::Vmov32), [a, b, imm]),
            Form::FromLane => self.put(forms::SMALL_FROM_LANE, [t, a, b, imm]),
            Form::ToHalf => self.put(forms::DOUBLE_FROM_WORDS, [a, b, c]),
            Form::FromHalf => self.put(forms::WORDS_FROM_DOUBLE, [a, b, c]),
        }
    }

    pub(super) fn vector_const(&mut self, dst: Reg, halves: [u64; 2]) {
        if halves[0] == halves[1] && self.fill(vector_register(dst, None), halves[0]) {
            return;
        }
        for (half, bits) in (0..).zip(halves) {
            if !self.fill(vector_register(dst, Some(half)), bits) {
                self.float_literal(Precision::Double, double(dst, half), Literal::Double(bits));
            }
        }
    }

    /// Fills a register with copies of `bits`, if one `vmov` or `vmvn` can.
    fn fill(&mut self, (is_quad, d): (bool, u32), bits: u64) -> bool {
        let q = usize::from(is_quad);
        let lane = |bits: u64, width: u32| {
            (bits.rotate_left(width) == bits).then_some((bits >> (64 - width)) as u32)
        };
        let placed = |this: &mut Self, op: Op, bits: u64, width: u32| {
            let form = forms::vector_constant(op)[q];
            lane(bits, width).is_some_and(|it| this.try_put(form, [lane_type(width, false), d, it]))
        };
        placed(self, Op::Vmov, bits, 32)
            || lane(bits, 8).is_some_and(|byte| self.try_put(forms::VECTOR_OF_BYTES[q], [d, byte]))
            || placed(self, Op::Vmov, bits, 16)
            || placed(self, Op::Vmvn, !bits, 32)
            || placed(self, Op::Vmvn, !bits, 16)
            || byte_mask(bits)
                .is_some_and(|mask| self.try_put(forms::VECTOR_OF_MASKS[q], [d, mask]))
            || lane(bits, 32).is_some_and(|it| self.try_put(forms::VECTOR_OF_FLOATS[q], [d, it]))
    }

    pub(super) fn vector_transfer(
        &mut self,
        direction: Direction,
        datum: Datum,
        reg: Reg,
        address: Address,
    ) {
        let list = doubles(vector_register(reg, (datum == Datum::HalfVector).then_some(0)));
        // Bytes may be at any alignment.
        let (op, t) = (direction.pick(Op::Vst1, Op::Vld1), lane_type(8, false));
        match address {
            Address::Offset { base, offset: 0 } => {
                self.put(forms::vector_access(op), [t, list, r(base)])
            }
            Address::Writeback { base, before: false, .. } => {
                self.put(forms::vector_access_stepping(op), [t, list, r(base)])
            }
            Address::Offset { base, offset } => {
                for half in 0..datum.bytes() / 8 {
                    let address = Address::Offset { base, offset: offset + 8 * half };
                    self.float_access(
                        direction,
                        Precision::Double,
                        double(reg, half as u8),
                        address,
                    );
                }
            }
            _ => unreachable!("vectors have no other addresses"),
        }
    }
}
