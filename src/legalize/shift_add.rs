//! Multiplication by shifts and additions, for a factor that is constant or known to be narrow.

use super::Legalizer;
use super::multiword::join;
use crate::ir::{Op, Shift, Value, Values, ones};
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::{SmallVec, smallvec};

/// A factor of up to this many bits takes so few steps that they are made in place.
pub(super) const NARROW_FACTOR: u32 = 8;

/// One term of a constant: plus or minus a power of two.
#[derive(Clone, Copy)]
struct Digit {
    word: usize,
    bit: u32,
    negative: bool,
}

type Digits = SmallVec<[Digit; 8]>;

impl Legalizer<'_> {
    /// The low words of a product, if this way serves the goal. Only `b` may be a constant.
    pub(super) fn multiply_by_shifts(&mut self, a: &[Value], b: &[Value]) -> Option<Values> {
        let (model, width) = (self.model, self.width(a));
        if let (Some(factor), ..=128) = (self.b.as_number(b), width) {
            let digits = self.digits(factor, width);
            let pays = self.cost_of_digits(&digits, a.len()) <= self.cost_of_multiplying(a.len());
            return pays.then(|| self.multiply_by_digits(a, &digits));
        }
        let in_helper = self.extensions.helper_abi;
        if model.has_multiplier() || !(self.wants_speed() || in_helper) {
            return None;
        }
        let choices = [(a, b, false), (b, a, false), (a, b, true), (b, a, true)];
        let (x, factor, signed) = choices
            .into_iter()
            .min_by_key(|&(_, factor, signed)| self.significant_bits(factor, signed))?;
        let bits = self.significant_bits(factor, signed);
        if bits <= NARROW_FACTOR && width <= 64 {
            return Some(self.multiply_by_bits(x, factor[0], bits, signed));
        }
        match a.len() {
            1 if self.wants_speed() => Some(smallvec![self.op(Op::Mul, x[0], factor[0])]),
            2 | 4 if in_helper && self.significant_bits(x, signed).max(bits) <= width / 2 => {
                let half = a.len() / 2;
                Some(self.multiply_halves(&x[..half], &factor[..half], signed))
            }
            _ => None,
        }
    }

    /// The whole product. A signed one is the unsigned, less each factor if the other is negative.
    pub(super) fn multiply_halves(&mut self, a: &[Value], b: &[Value], signed: bool) -> Values {
        let product = self.b.wide_to(Op::MulLong { first: a.len() as u8 }, 2 * a.len(), a, b);
        let (low, high) = product.split_at(a.len());
        let mut high = Values::from_slice(high);
        for (x, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let negative =
                self.compare_constant(IntCC::SignedLessThan, &other[other.len() - 1..], 0);
            high = self.if_then(negative, &high, |this| this.subtract(&high, x));
        }
        join(low, &high)
    }

    /// Horner's rule over the few bits of a variable factor.
    fn multiply_by_bits(&mut self, x: &[Value], factor: Value, bits: u32, signed: bool) -> Values {
        (0..bits).rev().fold(self.b.number(0, x.len()), |total, bit| {
            let set = self.op_constant(Op::And, factor, 1 << bit);
            let step = if signed && bit + 1 == bits { Self::subtract } else { Self::add };
            let total = self.shift_constant(Shift::Left, &total, 1);
            self.if_then(set, &total, |this| step(this, &total, x))
        })
    }

    /// Few powers of two whose sum is `factor`, modulo two to the `bits`. Those that are
    /// highest within their word come first.
    fn digits(&self, mut factor: u128, bits: u32) -> Digits {
        let word_bits = self.model.word_bits;
        let mut digits = Digits::new();
        while factor != 0 {
            let position = factor.trailing_zeros();
            let odd = factor >> position;
            let negative = odd & 3 == 3 && (odd != 3 || position + 2 == bits);
            digits.push(Digit {
                word: (position / word_bits) as usize,
                bit: position % word_bits,
                negative,
            });
            factor = if negative {
                factor.wrapping_add(1 << position)
            } else {
                factor - (1 << position)
            } & ones(bits);
        }
        digits.sort_by_key(|digit| (std::cmp::Reverse(digit.bit), digit.negative));
        digits
    }

    /// Horner's rule over all the factor's words at once, so that no shift is by a whole word.
    fn multiply_by_digits(&mut self, x: &[Value], digits: &[Digit]) -> Values {
        let mut total = self.b.number(0, x.len());
        let Some(&Digit { mut bit, negative: mut negated, .. }) = digits.first() else {
            return total;
        };
        for digit in digits {
            total = self.shift_constant(Shift::Left, &total, bit - digit.bit);
            bit = digit.bit;
            let term = join(&self.b.number(0, digit.word), &x[..x.len() - digit.word]);
            total = match (negated, digit.negative) {
                (true, false) => self.subtract(&term, &total),
                (false, true) => self.subtract(&total, &term),
                _ => self.add(&total, &term),
            };
            negated &= digit.negative;
        }
        total = self.shift_constant(Shift::Left, &total, bit);
        if negated { self.negate(&total) } else { total }
    }

    /// Roughly how many instructions [`Self::multiply_by_digits`] takes.
    fn cost_of_digits(&self, digits: &[Digit], count: usize) -> u32 {
        let (model, words) = (self.model, count as u32);
        let shift = |by: u32, feeds_sum: bool| match by {
            0 => 0,
            _ if !model.barrel_shifter => {
                words * by.min(by.abs_diff(8) + if by < 8 { 8 } else { 2 })
            }
            _ if model.shifted_operands => 2 * words - 1 - u32::from(feeds_sum),
            _ => 3 * words - 2,
        };
        let [_, .., last] = digits else { return 0 };
        let steps = digits
            .windows(2)
            .map(|pair| shift(pair[0].bit - pair[1].bit, true) + words - pair[1].word as u32);
        let negation = if digits.iter().all(|digit| digit.negative) { 2 * words - 1 } else { 0 };
        steps.sum::<u32>() + shift(last.bit, self.wants_speed() && last.bit == 0) + negation
    }

    /// What multiplying by a constant costs otherwise, in the same unit.
    fn cost_of_multiplying(&self, count: usize) -> u32 {
        let (model, words) = (self.model, count as u32);
        match (self.wants_speed(), model.mapped_multiplier) {
            (false, _) if model.multiply_wide => words,
            _ if model.multiply_wide || model.multiply && words == 1 => words + 1,
            (false, _) => 3 + 3 * words,
            (true, None) if !model.multiply => 160,
            (true, _) => 8 + 6 * words * words,
        }
    }
}
