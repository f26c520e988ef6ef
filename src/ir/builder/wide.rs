//! Shrinks wide operations whose words are zero, constant or mere extensions.

use super::Builder;
use crate::ir::{Op, Shift, Type, Value, Values};
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::{SmallVec, smallvec};

impl Builder<'_> {
    pub(super) fn simplify_tuple(&mut self, inst: Value) -> Option<Values> {
        let args = self.func[inst].args.clone();
        let (a, b) = args.split_at(args.len() / 2);
        match self.func[inst].op {
            Op::AddWide => self.simplify_add(a, b),
            Op::SubWide => self.simplify_sub(a, b),
            Op::ShiftWide { shift } => {
                let (&count, words) = args.split_last()?;
                self.simplify_shift(shift, words, count)
            }
            Op::MulWide { signed } => self.simplify_mul(signed, args[0], args[1]),
            Op::Unpair => {
                let pair = &self.func[args[0]];
                let same_type = |half: Value| {
                    self.func.results(inst).all(|result| self.func[result].ty == self.func[half].ty)
                };
                (pair.op == Op::Pair && same_type(pair.args[0])).then(|| pair.args.clone())
            }
            _ => None,
        }
    }

    /// An operation that gives `count` words.
    pub fn wide_to(&mut self, op: Op, count: usize, a: &[Value], b: &[Value]) -> Values {
        let types: SmallVec<[Type; 8]> = smallvec![Type::Word; count];
        let args: SmallVec<[Value; 8]> = a.iter().chain(b).copied().collect();
        self.tuple(op, &types, &args)
    }

    /// An operation that gives as many words as `a` has.
    pub fn wide(&mut self, op: Op, a: &[Value], b: &[Value]) -> Values {
        self.wide_to(op, a.len(), a, b)
    }

    fn is_zero(&self, words: &[Value]) -> bool {
        words.iter().all(|&word| self.func.as_word(word) == Some(0))
    }

    /// The number, if it is a constant below two to the 128th.
    pub fn as_number(&self, words: &[Value]) -> Option<u128> {
        words.iter().try_rfold(0u128, |high, &word| {
            let low = u128::from(self.func.as_word(word)?);
            Some(high.checked_mul(1 << self.target.word_bits)? | low)
        })
    }

    /// The number, if it is a constant whose arithmetic `u128` can do.
    fn wide_constant(&self, words: &[Value]) -> Option<u128> {
        self.as_number(words).filter(|_| words.len() as u32 * self.target.word_bits <= u128::BITS)
    }

    /// The low words of a constant.
    pub fn number(&mut self, bits: u128, words: usize) -> Values {
        let width = self.target.word_bits;
        (0..words as u32).map(|index| self.word(bits.unbounded_shr(index * width) as u32)).collect()
    }

    fn sign_word(&mut self, word: Value) -> Value {
        self.binary_const(Op::Ashr, word, self.target.word_bits - 1)
    }

    /// Whether every bit of `high` is the sign of `low`.
    fn extends_sign(&self, low: Value, high: Value) -> bool {
        let top = self.target.word_bits - 1;
        match (self.func[high].op, self.func.as_word(low)) {
            (Op::Const { bits }, Some(low)) => {
                self.target.signed(bits) == self.target.signed(low) >> top
            }
            (Op::Const { bits: 0 }, None) => self.known_zeros(low) >> top == 1,
            (Op::Ashr, _) if self.func.as_word(self.func[high].args[1]) == Some(top) => {
                let source = self.func[high].args[0];
                low == source || self.func[low].op == Op::Ashr && self.func[low].args[0] == source
            }
            _ => false,
        }
    }

    fn simplify_add(&mut self, a: &[Value], b: &[Value]) -> Option<Values> {
        if let (&[a], &[b]) = (a, b) {
            return Some(smallvec![self.binary(Op::Add, a, b)]);
        }
        if let (Some(x), Some(y)) = (self.wide_constant(a), self.wide_constant(b)) {
            return Some(self.number(x.wrapping_add(y), a.len()));
        }
        // The chain is cut after the first word that no carry can leave.
        let most = |index: usize| {
            u64::from(self.possible_ones(a[index])) + u64::from(self.possible_ones(b[index]))
        };
        let cut = (1..a.len())
            .find(|&cut| most(cut - 1) + u64::from(cut > 1) <= self.target.word_mask().into())?;
        let mut sum = self.wide(Op::AddWide, &a[..cut], &b[..cut]);
        sum.extend(self.wide(Op::AddWide, &a[cut..], &b[cut..]));
        Some(sum)
    }

    fn simplify_sub(&mut self, a: &[Value], b: &[Value]) -> Option<Values> {
        if let (&[a], &[b]) = (a, b) {
            return Some(smallvec![self.binary(Op::Sub, a, b)]);
        }
        if let (Some(x), Some(y)) = (self.wide_constant(a), self.wide_constant(b)) {
            return Some(self.number(x.wrapping_sub(y), a.len()));
        }
        if !self.is_zero(&b[..1]) && a[0] != b[0] {
            return None;
        }
        let mut difference: Values = smallvec![self.binary(Op::Sub, a[0], b[0])];
        difference.extend(self.wide(Op::SubWide, &a[1..], &b[1..]));
        Some(difference)
    }

    fn simplify_mul(&mut self, signed: bool, a: Value, b: Value) -> Option<Values> {
        let width = self.target.word_bits;
        let number =
            |bits| if signed { i128::from(self.target.signed(bits)) } else { i128::from(bits) };
        let factor = self.func.as_word(b).map(number);
        if let (Some(x), Some(y)) = (self.func.as_word(a).map(number), factor) {
            return Some(self.number((x * y) as u128, 2));
        }
        let most = u64::from(self.possible_ones(a)) * u64::from(self.possible_ones(b));
        if most >> (width - u32::from(signed)) == 0 {
            return Some(smallvec![self.binary(Op::Mul, a, b), self.word(0)]);
        }
        let power = u32::try_from(factor?).ok().filter(|factor| factor.is_power_of_two())?.ilog2();
        let high = self.binary_const(if signed { Op::Ashr } else { Op::Lshr }, a, width - power);
        Some(smallvec![self.binary_const(Op::Shl, a, power), high])
    }

    fn simplify_shift(&mut self, shift: Shift, words: &[Value], count: Value) -> Option<Values> {
        let (op, width) = (Op::ShiftWide { shift }, self.target.word_bits);
        let (last, distance) = (words.len() - 1, self.func.as_word(count));
        if let &[word] = words {
            return Some(smallvec![self.binary(shift.op(), word, count)]);
        }
        if distance == Some(0) {
            return Some(words.into());
        }
        if shift == Shift::Arithmetic && self.is_zero(&words[last..]) {
            return Some(self.wide(Op::ShiftWide { shift: Shift::Logical }, words, &[count]));
        }
        let fill = |this: &mut Self| match shift {
            Shift::Arithmetic => this.sign_word(words[last]),
            _ => this.word(0),
        };
        let join = |this: &mut Self, mut rest: Values| {
            rest.insert(if shift == Shift::Left { 0 } else { last }, fill(this));
            Some(rest)
        };
        if let Some(less) = distance.and_then(|distance| distance.checked_sub(width)) {
            let kept = if shift == Shift::Left { &words[..last] } else { &words[1..] };
            let less = self.word(less);
            let rest = self.wide(op, kept, &[less]);
            return join(self, rest);
        }
        if let (Some(bits), Some(distance), Shift::Left | Shift::Logical) =
            (self.wide_constant(words), distance, shift)
        {
            let bits = if shift == Shift::Left { bits << distance } else { bits >> distance };
            return Some(self.number(bits, words.len()));
        }
        // A word that the shift fills anyway need not take part, if the count suits the rest.
        if last > 1 && self.possible_ones(count) >= last as u32 * width {
            return None;
        }
        let kept = match shift {
            Shift::Left if self.is_zero(&words[..1]) => &words[1..],
            Shift::Logical if self.is_zero(&words[last..]) => &words[..last],
            Shift::Arithmetic if self.extends_sign(words[last - 1], words[last]) => &words[..last],
            Shift::Left if self.is_zero(&words[last..]) => {
                distance.filter(|&distance| {
                    self.possible_ones(words[last - 1]) >> (width - distance) == 0
                })?;
                let mut rest = self.wide(op, &words[..last], &[count]);
                rest.push(words[last]);
                return Some(rest);
            }
            _ => return None,
        };
        let rest = self.wide(op, kept, &[count]);
        join(self, rest)
    }

    /// Drops a pair of words that cannot change the outcome of a wide comparison.
    pub(super) fn narrow_compare(&mut self, inst: Value) -> Option<Value> {
        use IntCC::*;
        let Op::Compare { cc } = self.func[inst].op else { return None };
        let mut args = self.func[inst].args.clone();
        let (a, b) = args.split_at(args.len() / 2);
        let (words, top) = (a.len(), a.len() - 1);
        let neutral_low = match cc.unsigned() {
            UnsignedLessThan | UnsignedGreaterThanOrEqual => Some(0),
            UnsignedGreaterThan | UnsignedLessThanOrEqual => Some(self.target.word_mask()),
            _ => None,
        };
        let (dropped, cc) = if a[top] == b[top] {
            (top, cc.unsigned())
        } else if self.extends_sign(a[top - 1], a[top]) && self.extends_sign(b[top - 1], b[top]) {
            (top, cc)
        } else if neutral_low.is_some() && self.func.as_word(b[0]) == neutral_low {
            (0, cc)
        } else {
            ((0..top).find(|&index| a[index] == b[index])?, cc)
        };
        args.remove(words + dropped);
        args.remove(dropped);
        Some(self.value(Op::Compare { cc }, Type::Word, &args))
    }
}
