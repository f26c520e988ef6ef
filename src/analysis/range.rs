//! Value ranges: sets of integers, as intervals that may wrap around, with a power-of-two stride.
//!
//! Each transfer function gives a range that holds every result of CLIF's operation on members of
//! its operands, which have one width. `x & 255` is in `0..=255`, four times that is in `0..=1020`
//! by fours, and that less 8 is in `-8..=1012` by fours, which is one interval because it may wrap.

use cranelift_codegen::ir::condcodes::IntCC;

/// The numbers `low + k`, modulo `2^bits`, for each multiple `k` of `2^zeros` up to `span`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    low: u32,
    span: u32,
    zeros: u32,
    bits: u32,
}

/// The lowest `count` bits.
fn mask(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

#[expect(clippy::should_implement_trait, reason = "all transfer functions are methods alike")]
impl Range {
    /// From `low`, with a span that may be too large to say anything.
    fn new(bits: u32, low: u32, span: u64, zeros: u32) -> Self {
        let (low, steps) = (low & mask(bits), mask(bits) & !mask(zeros));
        match span.min(mask(bits).into()) as u32 & steps {
            0 => Self::exactly(bits, low),
            span if span == steps => Self { low: low & !steps, span, zeros, bits },
            span => Self { low, span, zeros, bits },
        }
    }

    /// Every number of `bits` bits, which are at most 32.
    pub fn full(bits: u32) -> Self {
        Self { low: 0, span: mask(bits), zeros: 0, bits }
    }

    /// One number.
    pub fn exactly(bits: u32, value: u32) -> Self {
        Self { low: value & mask(bits), span: 0, zeros: bits, bits }
    }

    /// The numbers from `least` to `most`, which may be signed or unsigned.
    pub fn between(bits: u32, least: i64, most: i64) -> Self {
        Self::new(bits, least as u32, most.abs_diff(least), 0)
    }

    /// The multiples of `2^zeros`.
    pub fn aligned(bits: u32, zeros: u32) -> Self {
        Self::new(bits, 0, u64::MAX, zeros)
    }

    /// The members' width.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The only member.
    pub fn constant(self) -> Option<u32> {
        (self.span == 0).then_some(self.low)
    }

    /// Whether `value` is a member.
    pub fn contains(self, value: u32) -> bool {
        let distance = self.distance_to(value);
        distance <= self.span.into() && distance as u32 & mask(self.zeros) == 0
    }

    fn distance_to(self, value: u32) -> u64 {
        (value.wrapping_sub(self.low) & mask(self.bits)).into()
    }

    /// How many low bits are zero in every member.
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.min(self.low.trailing_zeros())
    }

    /// Bounds on the members, as unsigned numbers.
    pub fn unsigned(self) -> (i64, i64) {
        let (low, ceiling) = (i64::from(self.low), i64::from(mask(self.bits)));
        let high = low + i64::from(self.span);
        if high <= ceiling { (low, high) } else { (0, ceiling) }
    }

    /// Bounds on the members, as signed numbers.
    pub fn signed(self) -> (i64, i64) {
        let half = 1 << (self.bits - 1);
        let (least, most) = self.offset(half).unsigned();
        (least - i64::from(half), most - i64::from(half))
    }

    /// [`Self::signed`] or [`Self::unsigned`].
    pub fn bounds(self, signed: bool) -> (i64, i64) {
        if signed { self.signed() } else { self.unsigned() }
    }

    /// The unsigned upper bound.
    pub fn most(self) -> i64 {
        self.unsigned().1
    }

    /// `iadd` of a constant.
    pub fn offset(self, by: u32) -> Self {
        Self::new(self.bits, self.low.wrapping_add(by), self.span.into(), self.zeros)
    }

    /// `iadd`.
    pub fn add(self, other: Self) -> Self {
        let span = u64::from(self.span) + u64::from(other.span);
        Self::new(self.bits, self.low.wrapping_add(other.low), span, self.zeros.min(other.zeros))
    }

    /// `ineg`.
    pub fn negate(self) -> Self {
        let low = self.low.wrapping_add(self.span).wrapping_neg();
        Self::new(self.bits, low, self.span.into(), self.zeros)
    }

    /// `imul` by a constant.
    pub fn scale(self, factor: u32) -> Self {
        let negative = factor >> (self.bits - 1) & 1 == 1;
        let (range, factor) =
            if negative { (self.negate(), factor.wrapping_neg()) } else { (self, factor) };
        let factor = factor & mask(self.bits);
        let span = u64::from(range.span) * u64::from(factor);
        let zeros = range.zeros + factor.trailing_zeros();
        Self::new(self.bits, range.low.wrapping_mul(factor), span, zeros)
    }

    /// `imul`.
    pub fn multiply(self, other: Self) -> Self {
        match (self.constant(), other.constant()) {
            (_, Some(factor)) => self.scale(factor),
            (Some(factor), _) => other.scale(factor),
            _ => {
                let ((a, b), (c, d)) = (self.signed(), other.signed());
                let corners = [a * c, a * d, b * c, b * d];
                let (least, most) =
                    corners.iter().fold((i64::MAX, i64::MIN), |(l, m), &x| (l.min(x), m.max(x)));
                let zeros = self.trailing_zeros() + other.trailing_zeros();
                Self::between(self.bits, least, most).meet(Self::aligned(self.bits, zeros))
            }
        }
    }

    /// The sums of up to `count` members.
    pub fn repeated(self, count: u32) -> Self {
        let (least, most) = self.signed();
        let [least, most] = [least.min(0), most.max(0)].map(|step| step * i64::from(count));
        Self::new(self.bits, least as u32, most.abs_diff(least), self.trailing_zeros())
    }

    /// `ishl`.
    pub fn shift_left(self, count: Self) -> Self {
        match count.unsigned() {
            (fewest, most) if most < i64::from(self.bits - 1) => {
                self.multiply(Self::between(self.bits, 1 << fewest, 1 << most))
            }
            _ => Self::full(self.bits),
        }
    }

    /// `sshr` or `ushr`.
    pub fn shift_right(self, count: Self, signed: bool) -> Self {
        let ((least, most), last) = (self.bounds(signed), i64::from(self.bits - 1));
        let (fewest, greatest) = if count.most() <= last { count.unsigned() } else { (0, last) };
        let shifted = |bound: i64| [bound >> fewest, bound >> greatest];
        let ([a, b], [c, d]) = (shifted(least), shifted(most));
        let zeros = self.trailing_zeros().saturating_sub(greatest as u32);
        Self::between(self.bits, a.min(b), c.max(d)).meet(Self::aligned(self.bits, zeros))
    }

    /// `band`.
    pub fn and(self, other: Self) -> Self {
        let zeros = self.trailing_zeros().max(other.trailing_zeros());
        let below = Self::new(self.bits, 0, self.most().min(other.most()) as u64, zeros);
        match other.constant().map(|kept| !kept & mask(self.bits)) {
            // Rounding down takes off no more than the bits that it clears.
            Some(cleared) if cleared.wrapping_add(1).is_power_of_two() => {
                below.meet(self.add(Self::between(self.bits, -i64::from(cleared), 0)))
            }
            _ => below,
        }
    }

    /// `bor`. It holds for `bxor` too.
    pub fn or(self, other: Self) -> Self {
        let disjoint = |a: Self, b: Self| b.most() <= mask(a.trailing_zeros()).into();
        if disjoint(self, other) || disjoint(other, self) {
            return self.add(other);
        }
        let width = 64 - (self.most() | other.most()).leading_zeros();
        let most = i64::from(mask(width)).min(self.most() + other.most());
        Self::new(self.bits, 0, most as u64, self.trailing_zeros().min(other.trailing_zeros()))
    }

    /// `bxor`.
    pub fn xor(self, other: Self) -> Self {
        let complements = other.constant() == Some(mask(self.bits));
        if complements { self.negate().offset(u32::MAX) } else { self.or(other) }
    }

    /// `sdiv` or `udiv`, where that does not trap.
    pub fn divide(self, divisor: Self, signed: bool) -> Self {
        let ((least, most), (smallest, _)) = (self.bounds(signed), divisor.bounds(signed));
        if smallest < 0 {
            return Self::full(self.bits);
        }
        Self::between(self.bits, least.min(0) / smallest.max(1), most.max(0) / smallest.max(1))
    }

    /// `srem` or `urem`, where that does not trap.
    pub fn remainder(self, divisor: Self, signed: bool) -> Self {
        let ((least, most), (a, b)) = (self.bounds(signed), divisor.bounds(signed));
        let limit = (a.abs().max(b.abs()) - 1).max(0);
        Self::between(self.bits, least.clamp(-limit, 0), most.clamp(0, limit))
    }

    /// `ireduce` to fewer bits, or `sextend` or `uextend` to more.
    pub fn resize(self, bits: u32, signed: bool) -> Self {
        if bits <= self.bits {
            return Self::new(bits, self.low, self.span.into(), self.zeros);
        }
        let (least, most) = self.bounds(signed);
        Self::between(bits, least, most).meet(Self::aligned(bits, self.trailing_zeros()))
    }

    /// A range that holds both.
    pub fn join(self, other: Self) -> Self {
        let zeros = self.zeros.min(other.zeros).min((self.low ^ other.low).trailing_zeros());
        let from = |a: Self, b: Self| {
            let reach = a.distance_to(b.low) + u64::from(b.span);
            Self::new(a.bits, a.low, reach.max(a.span.into()), zeros)
        };
        std::cmp::min_by_key(from(self, other), from(other, self), |range| range.span)
    }

    /// A range that holds what is in both. If nothing is, any answer is right.
    pub fn meet(self, other: Self) -> Self {
        let (start, modulus) = (self.distance_to(other.low), 1 << self.bits);
        let (end, span) = (start + u64::from(other.span), u64::from(self.span));
        let (low, span) = match (start <= span, end >= modulus) {
            (true, false) => (other.low, end.min(span) - start),
            (false, true) => (self.low, (end - modulus).min(span)),
            (true, true) if other.span < self.span => (other.low, other.span.into()),
            _ => (self.low, span),
        };
        let finer = std::cmp::max_by_key(self, other, |range| range.zeros);
        let skipped = finer.low.wrapping_sub(low) & mask(finer.zeros);
        let span = span.saturating_sub(skipped.into());
        Self::new(self.bits, low.wrapping_add(skipped), span, finer.zeros)
    }

    /// Whether every member compares so with every member of `other`.
    pub fn always(self, condition: IntCC, other: Self) -> bool {
        use IntCC::*;
        let signed = condition != condition.unsigned();
        let ((least, most), (other_least, other_most)) =
            (self.bounds(signed), other.bounds(signed));
        match condition.unsigned() {
            Equal => self.span == 0 && self == other,
            NotEqual => !self.add(other.negate()).contains(0),
            UnsignedLessThan => most < other_least,
            UnsignedLessThanOrEqual => most <= other_least,
            UnsignedGreaterThan => least > other_most,
            _ => least >= other_most,
        }
    }

    /// The members that compare so with some member of `other`.
    pub fn compared(self, condition: IntCC, other: Self) -> Self {
        use IntCC::*;
        let (bits, signed) = (self.bits, condition != condition.unsigned());
        let ((floor, ceiling), (least, most)) =
            (Self::full(bits).bounds(signed), other.bounds(signed));
        self.meet(match condition.unsigned() {
            Equal => other,
            NotEqual if other.span == 0 => {
                Self::new(bits, other.low.wrapping_add(1), (mask(bits) - 1).into(), 0)
            }
            NotEqual => return self,
            UnsignedLessThan => Self::between(bits, floor, (most - 1).max(floor)),
            UnsignedLessThanOrEqual => Self::between(bits, floor, most),
            UnsignedGreaterThan => Self::between(bits, (least + 1).min(ceiling), ceiling),
            _ => Self::between(bits, least, ceiling),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// Numbers near the places where arithmetic wraps.
    fn number(rng: &mut Rng, bits: u32) -> u32 {
        let near = [0, 0, 1 << (bits - 1), 1 << rng.u32(..bits), rng.u32(..)][rng.usize(..5)];
        let distance = rng.i32(..) >> rng.u32(32 - bits / 2..32);
        near.wrapping_add_signed(distance) & mask(bits)
    }

    /// A random range that holds `value`.
    fn around(rng: &mut Rng, bits: u32, value: u32) -> Range {
        let zeros = [0, 0, 2, rng.u32(..=bits)][rng.usize(..4)];
        let [below, above] =
            [(); 2].map(|()| if rng.bool() { 0 } else { number(rng, bits) & !mask(zeros) });
        Range::new(bits, value.wrapping_sub(below), u64::from(below) + u64::from(above), zeros)
    }

    #[test]
    fn every_operation_holds_the_true_result() {
        let rng = &mut Rng::with_seed(1);
        for bits in [8, 16, 32].repeat(30_000) {
            let (x, y, count) = (number(rng, bits), number(rng, bits), number(rng, bits));
            let [a, also_a, b] = [x, x, y].map(|value| around(rng, bits, value));
            let [sx, sy] = [x, y].map(|value| ((value << (32 - bits)) as i32) >> (32 - bits));
            let condition = IntCC::all()[rng.usize(..IntCC::all().len())];
            let holds = match condition {
                IntCC::Equal => x == y,
                IntCC::NotEqual => x != y,
                IntCC::SignedLessThan => sx < sy,
                IntCC::SignedLessThanOrEqual => sx <= sy,
                IntCC::SignedGreaterThan => sx > sy,
                IntCC::SignedGreaterThanOrEqual => sx >= sy,
                IntCC::UnsignedLessThan => x < y,
                IntCC::UnsignedLessThanOrEqual => x <= y,
                IntCC::UnsignedGreaterThan => x > y,
                IntCC::UnsignedGreaterThanOrEqual => x >= y,
            };
            assert!(holds || !a.always(condition, b), "{a:?} {condition} {b:?}");
            let cases = [
                ("add", a.add(b), Some(x.wrapping_add(y))),
                ("negate", a.negate(), Some(x.wrapping_neg())),
                ("multiply", a.multiply(b), Some(x.wrapping_mul(y))),
                ("repeated", a.repeated(count), Some(x.wrapping_mul(rng.u32(..=count)))),
                ("ishl", a.shift_left(b), Some(x << (y % bits))),
                ("ushr", a.shift_right(b, false), Some(x >> (y % bits))),
                ("sshr", a.shift_right(b, true), Some((sx >> (y % bits)) as u32)),
                ("and", a.and(b), Some(x & y)),
                ("or", a.or(b), Some(x | y)),
                ("xor", a.xor(b), Some(x ^ y)),
                ("udiv", a.divide(b, false), x.checked_div(y)),
                ("sdiv", a.divide(b, true), sx.checked_div(sy).map(|q| q as u32)),
                ("urem", a.remainder(b, false), x.checked_rem(y)),
                ("srem", a.remainder(b, true), (y != 0).then(|| sx.wrapping_rem(sy) as u32)),
                ("ireduce", a.resize(8, false), Some(x)),
                ("uextend", a.resize(32, false), Some(x)),
                ("sextend", a.resize(32, true), Some(sx as u32)),
                ("join", a.join(b), Some(if rng.bool() { x } else { y })),
                ("meet", a.meet(also_a), Some(x)),
                ("compared", a.compared(condition, b), holds.then_some(x)),
            ];
            for (name, range, value) in cases {
                let right = value.is_none_or(|value| range.contains(value));
                assert!(
                    right,
                    "{name} {condition} of {x} in {a:?} and {y} in {b:?} gave {range:?}"
                );
            }
        }
    }

    #[test]
    fn common_indices_stay_narrow() {
        let (full, number) = (Range::full(32), |value| Range::exactly(32, value));
        let byte = full.and(number(255));
        assert_eq!(byte.scale(4).offset(1024).unsigned(), (1024, 2044));
        assert_eq!(full.compared(IntCC::UnsignedLessThan, byte).unsigned(), (0, 254));
        assert_eq!(byte.compared(IntCC::NotEqual, number(0)).unsigned(), (1, 255));
        assert_eq!(number(-4i32 as u32).repeated(3).signed(), (-12, 0));
    }
}
