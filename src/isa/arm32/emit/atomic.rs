//! The loop that an atomic update or exchange becomes.

use super::{Emitter, r};
use crate::assembler::arm32::named as forms;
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
        match words[..] {
            [low, high] => {
                self.put(forms::LOAD_EXCLUSIVE_PAIR, [low.old, high.old, address].map(r))
            }
            _ => self.load_exclusive(width, r(words[0].old), r(address)),
        }
        self.atomic_body(atomic);
        if op == AtomicOp::CompareSwap {
            let rest = Sink::measure(|sink| Emitter::new(self.arm, sink).atomic_store(atomic, 0));
            self.local_branch(Code::Ne, self.sink.offset() + self.pick(2, 4) + rest, "3f");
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
            let compare = Inst::cmp(old, rhs);
            match (op, index) {
                (AtomicOp::Alu { op: AluOp::Add }, 1) => self.combine(AluOp::Adc, new, old, rhs),
                (AtomicOp::Alu { op: AluOp::Sub }, 1) => self.combine(AluOp::Sbc, new, old, rhs),
                (AtomicOp::Alu { op }, _) => self.combine(op, new, old, rhs),
                (AtomicOp::Nand, _) => {
                    self.combine(AluOp::And, new, old, rhs);
                    self.move_operand(MoveOp::Mvn, FLAGS, new, new.into());
                }
                (AtomicOp::KeepIf { code }, _) => {
                    if matches!(code, Code::Lt | Code::Ge) && width.bits() < 32 {
                        let op = if width == Width::B8 { UnaryOp::Sxtb } else { UnaryOp::Sxth };
                        self.unary(op, old, old);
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
    fn atomic_store(&mut self, atomic: &Atomic, start: u32) {
        let &Atomic { width, address, ref words, status, .. } = atomic;
        match words[..] {
            [low, high] => {
                self.put(forms::STORE_EXCLUSIVE_PAIR, [status, low.new, high.new, address].map(r))
            }
            _ => self.store_exclusive(width, [status, words[0].new, address].map(r)),
        }
        self.compare(CompareOp::Cmp, status, Operand::byte(0));
        self.local_branch(Code::Ne, start, "2b");
    }
}
