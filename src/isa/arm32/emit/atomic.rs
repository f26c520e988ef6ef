//! The loop that an atomic update or exchange becomes.

use super::{Emitter, narrow, r, wide};
use crate::ir::Width;
use crate::isa::arm32::inst::*;
use crate::layout::Sink;
use crate::machine::{Inst as _, Reg};

const FLAGS: Flags = Flags::Set;

impl Emitter<'_, '_> {
    pub(super) fn atomic(&mut self, atomic: &Atomic) {
        let &Atomic { op, width, address, ref words, .. } = atomic;
        let start = self.sink.offset();
        self.sink.put(&[], format_args!("2:"));
        let load = match words[..] {
            [low, high] => Inst::LoadExclusivePair { low: low.old, high: high.old, address },
            _ => Inst::LoadExclusive { width, dst: words[0].old, address },
        };
        self.emit(&load, 0);
        self.atomic_body(atomic);
        if op == AtomicOp::CompareSwap {
            let rest = Sink::measure(|sink| Emitter::new(self.arm, sink).atomic_store(atomic, 0));
            self.local_branch(Code::Ne, self.sink.offset() + self.branch_bytes() + rest, "3f");
        }
        self.atomic_store(atomic, start);
        if op == AtomicOp::CompareSwap {
            self.sink.put(&[], format_args!("3:"));
        }
    }

    /// Makes the new value, or for an exchange compares the old one.
    fn atomic_body(&mut self, &Atomic { op, width, ref words, status, .. }: &Atomic) {
        for (index, &AtomicWord { old, operand, new }) in words.iter().enumerate() {
            let Some(rhs) = operand else { continue };
            let compare = Inst::Compare { op: CompareOp::Cmp, lhs: old, rhs };
            match (op, index) {
                (AtomicOp::Alu { op: AluOp::Add }, 1) => self.combine(AluOp::Adc, new, old, rhs),
                (AtomicOp::Alu { op: AluOp::Sub }, 1) => self.combine(AluOp::Sbc, new, old, rhs),
                (AtomicOp::Alu { op }, _) => self.combine(op, new, old, rhs),
                (AtomicOp::Nand, _) => {
                    self.combine(AluOp::And, new, old, rhs);
                    self.move_operand(MoveOp::Mvn, FLAGS, new, Operand::Reg { reg: new });
                }
                (AtomicOp::KeepIf { code }, _) => {
                    if matches!(code, Code::Lt | Code::Ge) && width.bits() < 32 {
                        let op = if width == Width::B8 { UnaryOp::Sxtb } else { UnaryOp::Sxth };
                        self.emit(&Inst::Unary { op, dst: old, src: old }, 0);
                    }
                    self.move_operand(MoveOp::Mov, Flags::Keep, new, rhs);
                    match index {
                        0 => self.emit(&compare, 0),
                        _ => self.alu(AluOp::Sbc, FLAGS, status, old, rhs),
                    }
                }
                (_, 0) => self.emit(&compare, 0),
                _ => self.if_then(Code::Eq, 1, &[compare]),
            }
        }
        if let AtomicOp::KeepIf { code } = op {
            let copies: Vec<_> = words.iter().map(|word| Inst::copy(word.new, word.old)).collect();
            match self.arm.is_thumb1() {
                true => self.skipping(code.invert(), 2, |emitter| emitter.emit(&copies[0], 0)),
                false => self.if_then(code, copies.len(), &copies),
            }
        }
    }

    fn combine(&mut self, op: AluOp, dst: Reg, mut lhs: Reg, rhs: Operand) {
        if self.arm.encoding.is_tied(op, &rhs) {
            self.copy(r(dst), r(std::mem::replace(&mut lhs, dst)));
        }
        self.alu(op, FLAGS, dst, lhs, rhs);
    }

    /// Tries the store, and goes back to `start` if it fails.
    fn atomic_store(
        &mut self,
        &Atomic { width, address, ref words, status, .. }: &Atomic,
        start: u32,
    ) {
        match words[..] {
            [low, high] => self.store_exclusive_pair([status, low.new, high.new, address].map(r)),
            _ => self.emit(&Inst::StoreExclusive { width, status, src: words[0].new, address }, 0),
        }
        let rhs = Operand::Imm { imm: Imm::byte(0) };
        self.emit(&Inst::Compare { op: CompareOp::Cmp, lhs: status, rhs }, 0);
        self.local_branch(Code::Ne, start, "2b");
    }

    fn branch_bytes(&self) -> u32 {
        if self.arm.is_a32() { 4 } else { 2 }
    }

    /// A branch to an offset within this instruction.
    fn local_branch(&mut self, code: Code, to: u32, label: &str) {
        let distance = to.wrapping_sub(self.sink.offset() + 2 * self.branch_bytes());
        let field = code as u32;
        match self.arm.is_a32() {
            true => {
                wide!(self, field << 28 | 0x0a00_0000 | distance >> 2 & 0xff_ffff, "b{code}"; " {label}")
            }
            false => {
                narrow!(self, 0xd000 | field << 8 | distance >> 1 & 0xff, "b{code}"; " {label}")
            }
        }
    }
}
