//! An exclusive load, its store and the loop around them, as one instruction.
//!
//! A memory access between the two may clear the reservation on every trip. So the loop is taken
//! apart only as it is emitted, when no pass can put a spill, a call or a literal pool inside.

use super::super::regs::{IP, LOADED_PAIR, OPERAND_PAIR, STORED_PAIR};
use super::{AluOp, Code, Operand};
use crate::ir::Width;
use crate::machine::{Constraint, Reg, Visitor};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    pub width: Width,
    pub address: Reg,
    /// One, or for a doubleword the low one and the high one.
    pub words: SmallVec<[AtomicWord; 2]>,
    /// A temporary.
    pub status: Reg,
}

/// How the new value comes from the old one and the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Alu {
        op: AluOp,
    },
    Nand,
    /// The old value if it is `Lo`, `Hs`, `Lt` or `Ge` than the operand, and else the operand.
    KeepIf {
        code: Code,
    },
    /// The new value is an input, and there is no operand.
    Swap,
    /// The new value is an input, which is stored only if the old one equals the operand.
    CompareSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AtomicWord {
    pub old: Reg,
    pub operand: Option<Operand>,
    pub new: Reg,
}

impl Atomic {
    /// Every input lasts through all trips, so none shares a register with a result.
    pub fn visit(&mut self, visitor: &mut impl Visitor) {
        let is_pair = self.words.len() > 1;
        let input = |place| if is_pair { Constraint::FixedUse(place) } else { Constraint::Use };
        let result =
            |place| if is_pair { Constraint::FixedDef(place) } else { Constraint::EarlyDef };
        let is_given = matches!(self.op, AtomicOp::Swap | AtomicOp::CompareSwap);
        visitor.visit(&mut self.address, input(IP));
        for (index, word) in self.words.iter_mut().enumerate() {
            if let Some(Operand::Reg { reg }) = &mut word.operand {
                visitor.visit(reg, input(OPERAND_PAIR[index]));
            }
            if is_given {
                visitor.visit(&mut word.new, input(STORED_PAIR[index]));
            }
        }
        for (index, word) in self.words.iter_mut().enumerate() {
            visitor.visit(&mut word.old, result(LOADED_PAIR[index]));
            if !is_given {
                visitor.visit(&mut word.new, result(STORED_PAIR[index]));
            }
        }
        visitor.visit(&mut self.status, Constraint::EarlyDef);
    }
}
