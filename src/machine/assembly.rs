//! Inline assembly as a machine instruction.

use super::{Class, Constraint, PhysReg, Reg, RegSet, Visitor};
use crate::assembler::inline::{Block, Role};
use crate::assembler::registers::{Bank, Register};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assembly {
    pub block: Arc<Block>,
    /// One for each of the block's operands.
    pub regs: Vec<Reg>,
    /// Each operand's register, as the template counts, unless the allocator chooses.
    pub pinned: Option<Vec<u8>>,
    /// Whether a float register is a pair of single-precision ones.
    pub paired: bool,
}

impl Assembly {
    /// The registers that hold any part of one that the template names.
    fn places(&self, (bank, number): Register) -> RegSet {
        let (class, mask) = match (bank, self.paired) {
            (Bank::Core, _) => (Class::Int, 1 << number),
            (Bank::Double, true) if number >= 16 => (Class::Vector, 1 << (number / 2 - 8)),
            (Bank::Single, true) => (Class::Float, 1 << (number / 2)),
            (Bank::Double, false) => (Class::Float, 3u32.unbounded_shl(2 * u32::from(number))),
            _ => (Class::Float, 1 << number),
        };
        RegSet::from_mask(class, mask)
    }

    fn all_places(&self, registers: &[Register]) -> RegSet {
        registers.iter().fold(RegSet::EMPTY, |all, &register| all | self.places(register))
    }

    fn fixed_place(&self, index: usize) -> Option<PhysReg> {
        self.places((self.block.operands[index].bank, self.pinned.as_ref()?[index])).first()
    }

    /// The registers that operands must be in.
    pub fn fixed(&self) -> RegSet {
        (0..self.regs.len()).filter_map(|index| self.fixed_place(index)).collect()
    }

    pub fn clobbers(&self) -> RegSet {
        let outputs = (0..self.regs.len()).filter(|&index| self.block.operands[index].is_output());
        self.all_places(&self.block.clobbers)
            - outputs.filter_map(|it| self.fixed_place(it)).collect()
    }

    /// The registers that its text names. It may change them without a word, if its caller would
    /// not mind under the calling convention.
    pub fn named(&self) -> RegSet {
        self.all_places(&self.block.sketch.named)
    }

    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        let (operands, is_free) = (&self.block.operands, self.pinned.is_none());
        let partner = |index: usize| operands[index].tied_to.filter(|_| is_free);
        let is_tied = |output| (0..operands.len()).any(|index| partner(index) == Some(output));
        // Inputs come first, and a tied pair together.
        let all = || 0..operands.len();
        let inputs = all().filter(|&it| !operands[it].is_output() && partner(it).is_none());
        let pairs = all().filter_map(|input| Some([input, partner(input)?])).flatten();
        let outputs = all().filter(|&it| operands[it].is_output() && !is_tied(it));
        for index in inputs.chain(pairs).chain(outputs) {
            let constraint = match (operands[index].role, self.fixed_place(index)) {
                (Role::Input(_), Some(place)) => Constraint::FixedUse(place),
                (Role::Input(_), None) if partner(index).is_some() => Constraint::TiedUse,
                (Role::Input(_), None) => Constraint::Use,
                (_, Some(place)) => Constraint::FixedDef(place),
                _ if is_tied(index) => Constraint::TiedDef,
                (Role::Output { early: true, .. }, None) => Constraint::EarlyDef,
                _ => Constraint::Def,
            };
            visitor.visit(&mut self.regs[index], constraint);
        }
    }

    /// Each operand's register, as the template counts.
    pub fn numbers(&self) -> Vec<u8> {
        let banks = self.block.operands.iter().map(|operand| operand.bank);
        let number = |(bank, reg): (Bank, &Reg)| {
            reg.as_real().map_or(0, PhysReg::number)
                << u8::from(self.paired && bank == Bank::Single)
        };
        banks.zip(&self.regs).map(number).collect()
    }
}
