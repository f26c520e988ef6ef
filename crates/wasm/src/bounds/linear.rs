//! Values as sums of multiples of other values, modulo 2^32.

use super::flow::{Flow, definition};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};
use smallvec::SmallVec;

/// How many operations deep a value is taken apart.
const DEPTH: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Linear {
    /// Values in order, each with a factor that is not zero.
    pub terms: SmallVec<[(Value, u32); 4]>,
    pub constant: u32,
}

impl Linear {
    pub fn of(func: &Function, flow: &Flow, value: Value) -> Self {
        let mut linear = Self::default();
        linear.add(func, flow, value, 1);
        linear
    }

    /// Adds a multiple of a value.
    pub fn add(&mut self, func: &Function, flow: &Flow, value: Value, factor: u32) {
        self.expand(func, flow, value, factor, DEPTH);
    }

    fn expand(&mut self, func: &Function, flow: &Flow, value: Value, factor: u32, depth: u32) {
        let split = flow.offset(value);
        self.constant = self.constant.wrapping_add(split.offset.wrapping_mul(factor));
        let Some(root) = split.root else { return };
        let mut part =
            |value, by: u32| self.expand(func, flow, value, factor.wrapping_mul(by), depth - 1);
        match definition(func, root).filter(|_| depth > 0) {
            Some(InstructionData::Binary { opcode, args: [a, b] }) => {
                match (opcode, flow.constant(b)) {
                    (Opcode::Iadd | Opcode::Isub, _) => {
                        part(a, 1);
                        part(b, if opcode == Opcode::Iadd { 1 } else { u32::MAX });
                    }
                    (Opcode::Imul, Some(by)) => part(a, by),
                    (Opcode::Ishl, Some(count)) => part(a, 1 << (count % 32)),
                    _ => self.add_term(root, factor),
                }
            }
            _ => self.add_term(root, factor),
        }
    }

    pub fn add_term(&mut self, value: Value, factor: u32) {
        match self.terms.binary_search_by_key(&value, |term| term.0) {
            Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(factor),
            Err(index) => self.terms.insert(index, (value, factor)),
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// A sum that gives this one when it is multiplied by `divisor`.
    pub fn divided(&self, divisor: i32) -> Option<Self> {
        let divide = |factor: u32| match (factor as i32).checked_rem(divisor)? {
            0 => Some((factor as i32 / divisor) as u32),
            _ => None,
        };
        let terms = self.terms.iter().map(|&(value, factor)| Some((value, divide(factor)?)));
        Some(Self { terms: terms.collect::<Option<_>>()?, constant: divide(self.constant)? })
    }
}
