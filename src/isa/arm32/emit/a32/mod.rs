//! The A32 encoding. VFP's instructions, and the sequences that are made of others, are Thumb's.

mod arithmetic;
mod control;
mod memory;

use super::{Emitter, r};
use crate::isa::arm32::inst::{Direction, Inst};

/// How far past an instruction the program counter reads.
pub(super) const PC_AHEAD: u32 = 8;
/// The condition field of an instruction that always runs.
const ALWAYS: u32 = 0xe;

impl Emitter<'_, '_> {
    /// An instruction's halfwords in memory order, under the present condition.
    pub(super) fn a32_halfwords(&self, bits: u32) -> [u16; 2] {
        let bits = match self.predicate {
            Some(code) => {
                assert_eq!(bits >> 28, ALWAYS, "{bits:#x} cannot have a condition");
                bits & 0x0fff_ffff | (code as u32) << 28
            }
            None => bits,
        };
        [bits as u16, (bits >> 16) as u16]
    }

    /// Emits an instruction that no sequence is made of, or says that this is not one.
    pub(super) fn emit_a32(&mut self, inst: &Inst, form: u8) -> bool {
        self.sink.align_function(4);
        match *inst {
            Inst::Shift { op, flags, dst, lhs, count, .. } => {
                self.a32_shift(op, flags, dst, lhs, count)
            }
            Inst::Compare { op, lhs, rhs } => self.a32_compare(op, r(lhs), rhs),
            Inst::Mul { dst, lhs, rhs, .. } => self.a32_mul([dst, lhs, rhs].map(r)),
            Inst::MulAdd { op, dst, lhs, rhs, addend } => {
                self.a32_mul_add(op, [dst, lhs, rhs, addend].map(r))
            }
            Inst::MulLong { op, low, high, lhs, rhs }
            | Inst::MulAddLong { op, low, high, lhs, rhs, .. } => {
                self.a32_mul_long(op, [low, high, lhs, rhs].map(r))
            }
            Inst::Unary { op, dst, src } => self.a32_unary(op, r(dst), r(src)),
            Inst::Binary { op, dst, lhs, rhs } => self.a32_binary(op, [dst, lhs, rhs].map(r)),
            Inst::Extract { signed, dst, src, lowest, width } => {
                self.a32_extract(signed, r(dst), r(src), lowest, width)
            }
            Inst::Insert { dst, src, lowest, width, .. } => {
                self.a32_insert(r(dst), Some(r(src)), lowest, width)
            }
            Inst::Clear { dst, lowest, width, .. } => self.a32_insert(r(dst), None, lowest, width),
            Inst::Saturate { signed, bits, dst, src, shift } => {
                self.a32_saturate(signed, bits, r(dst), r(src), shift)
            }

            Inst::StackAddress { dst, base, offset } => self.a32_stack_address(dst, base, offset),
            Inst::LoadPair { low, high, address, .. } => {
                self.a32_transfer_pair(Direction::Load, [low, high].map(r), address.allocated(), 0)
            }
            Inst::StorePair { low, high, address, .. } => {
                self.a32_transfer_pair(Direction::Store, [low, high].map(r), address.allocated(), 0)
            }
            Inst::TransferPair { direction, first, second, base, offset } => {
                self.a32_transfer_pair(direction, [first, second].map(r), base, offset)
            }
            Inst::TransferMultiple { direction, regs, base, writeback } => {
                self.a32_transfer_multiple(direction, regs, r(base), writeback)
            }
            Inst::LoadExclusive { width, dst, address } => {
                self.a32_load_exclusive(width, r(dst), r(address))
            }
            Inst::StoreExclusive { width, status, src, address } => {
                self.a32_store_exclusive(width, [status, src, address].map(r))
            }

            Inst::Control { op } => self.a32_control(op),
            Inst::Jump { cond, to } => self.a32_jump(cond, to),
            Inst::TableJump { index, temp } => self.a32_table_jump(index, temp, form),
            _ => return false,
        }
        true
    }
}
