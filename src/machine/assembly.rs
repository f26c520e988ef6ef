//! Inline assembly as a machine instruction.

use super::{Class, Constraint, PhysReg, Reg, RegSet, Visitor};
use crate::assembler::{self, Bank, Block, Choice};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assembly {
    pub block: Arc<Block>,
    /// One for each of the block's operands.
    pub regs: Vec<Reg>,
    /// Whether a float register is a pair of single-precision ones.
    pub paired: bool,
}

impl Assembly {
    /// The registers that hold any part of one that the template names.
    fn places(&self, bank: Bank, number: u8) -> RegSet {
        let (class, mask) = match (bank, self.paired) {
            (Bank::Core, _) => (Class::Int, 1 << number),
            (Bank::Double, true) if number >= 16 => (Class::Vector, 1 << (number / 2 - 8)),
            (Bank::Single, true) => (Class::Float, 1 << (number / 2)),
            (Bank::Double, false) => (Class::Float, 3 << (2 * number)),
            _ => (Class::Float, 1 << number),
        };
        RegSet::from_mask(class, mask)
    }

    fn fixed_place(&self, operand: &assembler::Operand) -> Option<PhysReg> {
        match operand.choice {
            Choice::Fixed(number) => self.places(operand.bank, number).first(),
            _ => None,
        }
    }

    /// The registers that operands must be in.
    pub fn fixed(&self) -> RegSet {
        self.block.operands.iter().filter_map(|operand| self.fixed_place(operand)).collect()
    }

    pub fn clobbers(&self) -> RegSet {
        self.block
            .clobbers
            .iter()
            .fold(RegSet::EMPTY, |all, &(bank, number)| all | self.places(bank, number))
    }

    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        let operands = &self.block.operands;
        let tied = operands.iter().find_map(|operand| operand.tied_to);
        let is_input = |&index: &usize| matches!(operands[index].role, assembler::Role::Input(_));
        // A tied pair that is not in a fixed register is the only input, so it comes together.
        let outputs = tied
            .into_iter()
            .chain((0..operands.len()).filter(|&index| !is_input(&index) && Some(index) != tied));
        for index in (0..operands.len()).filter(is_input).chain(outputs) {
            let constraint = match (operands[index].role, self.fixed_place(&operands[index])) {
                (assembler::Role::Input(_), Some(place)) => Constraint::FixedUse(place),
                (assembler::Role::Input(_), None) if tied.is_some() => Constraint::TiedUse,
                (assembler::Role::Input(_), None) => Constraint::Use,
                (_, Some(place)) => Constraint::FixedDef(place),
                _ if tied == Some(index) => Constraint::TiedDef,
                (assembler::Role::Output { early: true, .. }, None) => Constraint::EarlyDef,
                _ => Constraint::Def,
            };
            visitor.visit(&mut self.regs[index], constraint);
        }
    }

    /// Each operand's register, as the template counts. Before allocation they are all zero.
    pub fn numbers(&self) -> Vec<u8> {
        let number = |(operand, reg): (&assembler::Operand, &Reg)| {
            reg.as_real().map_or(0, PhysReg::number)
                << u8::from(self.paired && operand.bank == Bank::Single)
        };
        self.block.operands.iter().zip(&self.regs).map(number).collect()
    }
}
