//! Linear expressions: sums of multiples of values, in wrapping arithmetic.

use super::Range;
use smallvec::{SmallVec, smallvec};

/// Numbers are kept sign-extended from their width, so that equal sums are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinearExpr<V> {
    /// In the order of their values. No factor is zero.
    pub terms: SmallVec<[(V, i32); 3]>,
    pub constant: i32,
    bits: u32,
}

fn wrap(bits: u32, number: i32) -> i32 {
    number << (32 - bits) >> (32 - bits)
}

impl<V: Copy + Ord> LinearExpr<V> {
    pub fn constant(bits: u32, constant: i32) -> Self {
        Self { terms: SmallVec::new(), constant: wrap(bits, constant), bits }
    }

    pub fn value(bits: u32, value: V) -> Self {
        Self { terms: smallvec![(value, 1)], constant: 0, bits }
    }

    pub fn as_constant(&self) -> Option<i32> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self + other * factor`.
    pub fn plus(&self, other: &Self, factor: i32) -> Self {
        let add = |a: i32, b: i32| wrap(self.bits, a.wrapping_add(b.wrapping_mul(factor)));
        let mut terms = self.terms.clone();
        for &(value, times) in &other.terms {
            match terms.binary_search_by_key(&value, |term| term.0) {
                Ok(index) => terms[index].1 = add(terms[index].1, times),
                Err(index) => terms.insert(index, (value, add(0, times))),
            }
        }
        terms.retain(|term| term.1 != 0);
        Self { terms, constant: add(self.constant, other.constant), bits: self.bits }
    }

    pub fn times(&self, factor: i32) -> Self {
        Self::constant(self.bits, 0).plus(self, factor)
    }

    pub fn offset(self, by: i32) -> Self {
        Self { constant: wrap(self.bits, self.constant.wrapping_add(by)), ..self }
    }

    /// Each value that is added once, with the rest of the sum.
    pub fn summands(&self) -> impl Iterator<Item = (V, Self)> {
        let once = self.terms.iter().filter(|term| term.1 == 1);
        once.map(|&(value, _)| (value, self.plus(&Self::value(self.bits, value), -1)))
    }

    /// The `n` for which this is `unit * n`.
    pub fn ratio(&self, unit: &Self) -> Option<i32> {
        let lead = |sum: &Self| sum.terms.first().map_or(sum.constant, |term| term.1);
        let ratio = lead(self).checked_div(lead(unit))?;
        (unit.times(ratio) == *self).then_some(ratio)
    }

    /// An expression that gives this one when it is multiplied by `divisor`.
    pub fn divided(&self, divisor: i32) -> Option<Self> {
        let divide = |number: i32| {
            (number.checked_rem(divisor)? == 0).then(|| wrap(self.bits, number / divisor))
        };
        let terms = self.terms.iter().map(|&(value, factor)| Some((value, divide(factor)?)));
        let (terms, constant) = (terms.collect::<Option<_>>()?, divide(self.constant)?);
        Some(Self { terms, constant, bits: self.bits })
    }

    /// Its range, given those of its values.
    pub fn range(&self, of: impl Fn(V) -> Range) -> Range {
        let terms = self.terms.iter().map(|&(value, factor)| of(value).scale(factor as u32));
        terms.fold(Range::exactly(self.bits, self.constant as u32), Range::add)
    }
}
