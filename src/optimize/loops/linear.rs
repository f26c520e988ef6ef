//! Sums of multiples of values, in the arithmetic of words.

use crate::ir::{Builder, Function, Op, Type, Value};
use crate::isa::Description;
use smallvec::{SmallVec, smallvec};

/// Factors are kept sign-extended from the word's width, so that equal sums are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Linear {
    /// In the order of their values. No factor is zero.
    pub terms: SmallVec<[(Value, i32); 3]>,
    pub constant: i32,
}

impl Linear {
    pub fn constant(constant: i32) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn of(func: &mut Function, value: Value, target: &Description) -> Self {
        let (value, offset) = func.split_offset(value);
        let (base, more) = match func[value].op {
            Op::Const { bits } => return Self::constant(target.signed(bits.wrapping_add(offset))),
            Op::Symbol { symbol, offset } => {
                (func.constant(Op::Symbol { symbol, offset: 0 }, Type::Word), offset)
            }
            Op::Frame { area, offset } => {
                (func.constant(Op::Frame { area, offset: 0 }, Type::Word), offset)
            }
            _ => (value, 0),
        };
        Self {
            terms: smallvec![(base, 1)],
            constant: target.signed(offset.wrapping_add_signed(more)),
        }
    }

    pub fn as_constant(&self) -> Option<i32> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self + other * factor`.
    pub fn plus(&self, other: &Self, factor: i32, target: &Description) -> Self {
        let add =
            |a: i32, b: i32| target.signed(a.wrapping_add(b.wrapping_mul(factor)).cast_unsigned());
        let mut terms = self.terms.clone();
        for &(value, times) in &other.terms {
            match terms.binary_search_by_key(&value, |term| term.0) {
                Ok(index) => terms[index].1 = add(terms[index].1, times),
                Err(index) => terms.insert(index, (value, add(0, times))),
            }
        }
        terms.retain(|term| term.1 != 0);
        Self { terms, constant: add(self.constant, other.constant) }
    }

    pub fn times(&self, factor: i32, target: &Description) -> Self {
        Self::default().plus(self, factor, target)
    }

    pub fn with_constant(&self, constant: i32) -> Self {
        Self { terms: self.terms.clone(), constant }
    }

    /// The `n` for which this is `unit * n`.
    pub fn ratio(&self, unit: &Self, target: &Description) -> Option<i32> {
        let lead = |sum: &Self| sum.terms.first().map_or(sum.constant, |term| term.1);
        let ratio = lead(self).checked_div(lead(unit))?;
        (unit.times(ratio, target) == *self).then_some(ratio)
    }

    /// About how many instructions compute it.
    pub fn instructions(&self, func: &Function, target: &Description) -> u32 {
        let fixed = self.terms.iter().any(|term| func[term.0].op.is_constant());
        let scaling: u32 =
            self.terms.iter().map(|term| scaling_cost(term.1, self.terms.len() > 1, target)).sum();
        scaling
            + (self.terms.len() as u32).saturating_sub(1)
            + u32::from(fixed || self.constant != 0 || self.terms.is_empty())
    }

    pub fn build(&self, builder: &mut Builder) -> Value {
        let mut terms = self.terms.clone();
        let mut sum = builder.word(0);
        let mut constant = self.constant;
        // A fixed address takes the constant for nothing.
        if let Some(index) =
            terms.iter().position(|term| term.1 == 1 && builder.func[term.0].op.is_constant())
        {
            sum = builder.binary_const(
                Op::Add,
                terms.remove(index).0,
                std::mem::take(&mut constant).cast_unsigned(),
            );
        }
        terms.sort_by_key(|term| (term.1 < 0, term.1 != 1));
        for (value, factor) in terms {
            sum = add_multiple(builder, sum, value, factor);
        }
        builder.binary_const(Op::Add, sum, constant.cast_unsigned())
    }
}

/// How many instructions multiply by `factor`. `added` says that the product goes into a sum.
pub(super) fn scaling_cost(factor: i32, added: bool, target: &Description) -> u32 {
    let size = factor.unsigned_abs();
    let negation = u32::from(factor < 0 && !added);
    negation
        + match size {
            0 | 1 => 0,
            _ if !target.multiply => size.ilog2() + size.count_ones() - 1,
            _ if size.is_power_of_two() => u32::from(!(added && target.shifted_operands)),
            _ => 2,
        }
}

/// `sum + value * factor`.
pub(super) fn add_multiple(builder: &mut Builder, sum: Value, value: Value, factor: i32) -> Value {
    let size = factor.unsigned_abs();
    let product = if builder.target.multiply {
        builder.binary_const(Op::Mul, value, size)
    } else {
        let zero = builder.word(0);
        (0..u32::BITS - size.leading_zeros()).rfold(zero, |product, bit| {
            let doubled = builder.binary_const(Op::Shl, product, 1);
            if size >> bit & 1 == 1 { builder.binary(Op::Add, doubled, value) } else { doubled }
        })
    };
    builder.binary(if factor < 0 { Op::Sub } else { Op::Add }, sum, product)
}
