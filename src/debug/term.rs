//! Expressions that a debugger can compute.

use cranelift_codegen::ir::{StackSlot, Value};
use cranelift_module::FuncOrDataId;
use std::sync::Arc;

/// A number in two's complement. Above the width of a value or a load, its bits are unspecified.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term<V = Value> {
    /// A value that the code computes.
    Value(V),
    /// These bits.
    Constant(u128),
    /// The address of a function or of data.
    Symbol(FuncOrDataId),
    /// The address of a stack slot.
    Slot(StackSlot),
    /// So many bytes, at most four, from an address.
    Load(Arc<Self>, u8),
    /// The low bits of a term, extended.
    Extend {
        /// The term.
        of: Arc<Self>,
        /// How many bits.
        bits: u32,
        /// Whether by their sign, or by zeros.
        signed: bool,
    },
    /// An operation on two terms.
    Binary(Operator, Arc<[Self; 2]>),
}

/// From [`Self::Shl`] on, they look at the low 32 bits of their operands, and give 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    LogicalShr,
    ArithmeticShr,
    SignedDiv,
    Equal,
    SignedLess,
}

impl<V: Clone> Term<V> {
    /// The operation, folded if it only adds a constant.
    pub fn binary(self, operator: Operator, other: Self) -> Self {
        match (operator, &other) {
            (Operator::Add, &Self::Constant(number)) => self.plus(number as i128),
            (Operator::Sub, &Self::Constant(number)) => self.plus((number as i128).wrapping_neg()),
            (Operator::Mul, Self::Constant(1)) => self,
            _ => Self::Binary(operator, Arc::new([self, other])),
        }
    }

    /// The sum with a constant.
    pub fn plus(self, offset: i128) -> Self {
        let (base, known) = self.split_offset();
        match (base, known.wrapping_add(offset)) {
            (&Self::Constant(bits), sum) => Self::Constant(bits.wrapping_add_signed(sum)),
            (_, 0) => base.clone(),
            (_, sum) => {
                Self::Binary(Operator::Add, Arc::new([base.clone(), Self::Constant(sum as u128)]))
            }
        }
    }

    /// The term as another plus a constant.
    pub fn split_offset(&self) -> (&Self, i128) {
        match self {
            Self::Binary(Operator::Add, pair) if let [base, Self::Constant(offset)] = &**pair => {
                (base, *offset as i128)
            }
            _ => (self, 0),
        }
    }

    /// Its low `bits` bits, extended.
    pub fn extend(self, bits: u32, signed: bool) -> Self {
        let spare = 128 - bits.clamp(1, 128);
        match self {
            Self::Constant(number) if signed => {
                Self::Constant(((number << spare) as i128 >> spare) as u128)
            }
            Self::Constant(number) => Self::Constant(number << spare >> spare),
            _ => Self::Extend { of: Arc::new(self), bits, signed },
        }
    }

    /// The term with another for each value and each slot, if there is one for all of them.
    pub(crate) fn substitute<W: Clone>(
        &self,
        value: &mut dyn FnMut(&V) -> Option<Term<W>>,
        slot: &dyn Fn(StackSlot) -> Option<Term<W>>,
    ) -> Option<Term<W>> {
        Some(match self {
            Self::Value(leaf) => value(leaf)?,
            &Self::Constant(bits) => Term::Constant(bits),
            &Self::Symbol(symbol) => Term::Symbol(symbol),
            &Self::Slot(leaf) => slot(leaf)?,
            Self::Load(address, bytes) => {
                Term::Load(Arc::new(address.substitute(value, slot)?), *bytes)
            }
            Self::Extend { of, bits, signed } => of.substitute(value, slot)?.extend(*bits, *signed),
            Self::Binary(operator, pair) => {
                pair[0].substitute(value, slot)?.binary(*operator, pair[1].substitute(value, slot)?)
            }
        })
    }

    /// Visits the terms that are not made of others.
    pub(crate) fn for_leaves(&self, visit: &mut dyn FnMut(&Self)) {
        match self {
            Self::Load(of, _) | Self::Extend { of, .. } => of.for_leaves(visit),
            Self::Binary(_, pair) => pair.iter().for_each(|term| term.for_leaves(visit)),
            leaf => visit(leaf),
        }
    }

    pub(crate) fn for_values(&self, mut visit: impl FnMut(&V)) {
        self.for_leaves(&mut |leaf| {
            if let Self::Value(value) = leaf {
                visit(value);
            }
        });
    }
}
