//! Arithmetic on numbers that fill whole words, and what is known about them.

use super::Legalizer;
use crate::ir::{Op, Type, Value, Values};
use cranelift_codegen::ir::condcodes::IntCC;

/// The most words that a target adds as one operation: an `i128` of 16-bit words, and a carry.
const LONGEST_CHAIN: usize = 9;

impl Legalizer<'_> {
    pub(super) fn unary(&mut self, op: Op, a: Value) -> Value {
        self.b.value(op, Type::Word, &[a])
    }

    pub(super) fn op(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.b.binary(op, a, b)
    }

    pub(super) fn op_constant(&mut self, op: Op, a: Value, bits: u32) -> Value {
        self.b.binary_const(op, a, bits)
    }

    pub(super) fn subtract_from(&mut self, bits: u32, b: Value) -> Value {
        let a = self.b.word(bits);
        self.op(Op::Sub, a, b)
    }

    pub(super) fn is_zero(&self, word: Value) -> bool {
        self.b.func.as_word(word) == Some(0)
    }

    /// How many of the lowest words are zero.
    pub(super) fn low_zeros(&self, words: &[Value]) -> usize {
        words.iter().take_while(|&&word| self.is_zero(word)).count()
    }

    pub(super) fn width(&self, words: &[Value]) -> u32 {
        words.len() as u32 * self.model.word_bits
    }

    /// How many bits certainly hold the number, taken as unsigned.
    pub(super) fn unsigned_bits(&self, words: &[Value]) -> u32 {
        let bits_up_to = |index: usize| {
            let highest =
                (!self.b.known_zeros(words[index]) & self.model.word_mask()).checked_ilog2()?;
            Some(self.width(&words[..index]) + highest + 1)
        };
        (0..words.len()).rev().find_map(bits_up_to).unwrap_or(0)
    }

    /// How many bits certainly hold the number, taken as signed.
    pub(super) fn signed_bits(&self, words: &[Value]) -> u32 {
        let (word_bits, mask) = (self.model.word_bits, self.model.word_mask());
        let known = |word| self.b.func.as_word(word);
        let mut rest = words;
        while let [.., low, high] = *rest
            && (self.signs.contains(&(low, high))
                || low == high && self.b.sign_bits(high) == word_bits
                || known(high) == Some(mask) && known(low).is_some_and(|low| low > mask / 2))
        {
            rest = &rest[..rest.len() - 1];
        }
        let by_signs = self.width(rest) + 1 - self.b.sign_bits(rest[rest.len() - 1]);
        by_signs.min(self.unsigned_bits(words) + 1)
    }

    pub(super) fn significant_bits(&self, words: &[Value], signed: bool) -> u32 {
        if signed { self.signed_bits(words) } else { self.unsigned_bits(words) }
    }

    /// A word filled with the number's sign.
    pub(super) fn sign(&mut self, words: &[Value]) -> Value {
        let top = words[words.len() - 1];
        let sign = self.op_constant(Op::Ashr, top, self.model.word_bits - 1);
        self.signs.extend([(top, sign), (sign, sign)]);
        sign
    }

    /// Extends or reduces a number to `count` words.
    pub(super) fn resize(&mut self, words: &[Value], count: usize, signed: bool) -> Values {
        let mut result = Values::from_slice(&words[..count.min(words.len())]);
        if count > words.len() {
            result.resize(count, if signed { self.sign(words) } else { self.b.word(0) });
        }
        result
    }

    pub(super) fn bitwise(&mut self, op: Op, a: &[Value], b: &[Value]) -> Values {
        a.iter().zip(b).map(|(&a, &b)| self.op(op, a, b)).collect()
    }

    /// Combines each word of `a` with one word.
    pub(super) fn bitwise_each(&mut self, op: Op, a: &[Value], b: Value) -> Values {
        a.iter().map(|&a| self.op(op, a, b)).collect()
    }

    /// The bits of `set` where `mask` has ones, and those of `clear` elsewhere.
    pub(super) fn blend(&mut self, mask: Value, set: Value, clear: Value) -> Value {
        let differing = self.op(Op::Xor, set, clear);
        let flips = self.op(Op::And, differing, mask);
        self.op(Op::Xor, clear, flips)
    }

    /// A word that is zero just when all of these are.
    pub(super) fn any(&mut self, words: &[Value]) -> Value {
        words[1..].iter().fold(words[0], |any, &word| self.op(Op::Or, any, word))
    }

    pub(super) fn add(&mut self, a: &[Value], b: &[Value]) -> Values {
        if a.len() > LONGEST_CHAIN {
            let [(a_low, a_high), (b_low, b_high)] = [a, b].map(|x| x.split_at(x.len() / 2));
            let low = self.add(a_low, b_low);
            let carry = self.compare(IntCC::UnsignedLessThan, &low, a_low);
            let (high, carry) =
                (self.add(a_high, b_high), self.resize(&[carry], a_high.len(), false));
            return join(&low, &self.add(&high, &carry));
        }
        match self.low_zeros(a) > self.low_zeros(b) {
            true => self.carry_chain(Op::Add, Op::AddWide, b, a),
            false => self.carry_chain(Op::Add, Op::AddWide, a, b),
        }
    }

    pub(super) fn subtract(&mut self, a: &[Value], b: &[Value]) -> Values {
        self.carry_chain(Op::Sub, Op::SubWide, a, b)
    }

    pub(super) fn negate(&mut self, a: &[Value]) -> Values {
        let zero = self.b.number(0, a.len());
        self.subtract(&zero, a)
    }

    /// The chain starts at the first word of `b` that is not zero.
    fn carry_chain(&mut self, single: Op, wide: Op, a: &[Value], b: &[Value]) -> Values {
        let start = self.low_zeros(b);
        let mut result = Values::from_slice(&a[..start]);
        match a.len() - start {
            0 => {}
            1 => result.push(self.op(single, a[start], b[start])),
            _ => result.extend(self.b.wide(wide, &a[start..], &b[start..])),
        }
        result
    }

    /// 1 or 0.
    pub(super) fn compare(&mut self, cc: IntCC, a: &[Value], b: &[Value]) -> Value {
        let (mut cc, mut count) = (cc, a.len());
        if count > 1 {
            let bits =
                |signed| self.significant_bits(a, signed).max(self.significant_bits(b, signed));
            let needed = |signed| self.word_count(bits(signed)).max(1);
            let (as_unsigned, as_signed) = (needed(false), needed(true));
            // Sign extension keeps both orders, and zero extension makes them the same.
            if as_unsigned < count.min(as_signed) {
                cc = cc.unsigned();
            }
            count = count.min(as_unsigned).min(as_signed);
        }
        self.b.value(Op::Compare { cc }, Type::Word, &join(&a[..count], &b[..count]))
    }

    pub(super) fn compare_constant(&mut self, cc: IntCC, a: &[Value], bits: u128) -> Value {
        let b = self.b.number(bits, a.len());
        self.compare(cc, a, &b)
    }

    /// The parts of `a` if `condition` is nonzero, and else those of `b`.
    pub(super) fn select(&mut self, condition: Value, a: &[Value], b: &[Value]) -> Values {
        a.iter()
            .zip(b)
            .map(|(&a, &b)| self.b.value(Op::Select, self.b.func[a].ty, &[condition, a, b]))
            .collect()
    }
}

pub(super) fn join(low: &[Value], high: &[Value]) -> Values {
    low.iter().chain(high).copied().collect()
}
