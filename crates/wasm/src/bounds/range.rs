//! Sets of 32-bit numbers: intervals that may wrap around, with a power-of-two stride.

use cranelift_codegen::ir::condcodes::IntCC;

const MODULUS: u64 = 1 << 32;

/// The numbers `low + k`, modulo 2^32, for each multiple `k` of `2^zeros` up to `span`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    low: u32,
    span: u32,
    zeros: u32,
}

impl Default for Range {
    fn default() -> Self {
        Self::FULL
    }
}

/// The bits below `zeros`.
fn mask(zeros: u32) -> u32 {
    ((1u64 << zeros) - 1) as u32
}

impl Range {
    pub const FULL: Self = Self { low: 0, span: u32::MAX, zeros: 0 };

    /// From `low`, with a span that may be too large to say anything.
    fn new(low: u32, span: u64, zeros: u32) -> Self {
        let below = mask(zeros.min(32));
        match span.min(u32::MAX.into()) as u32 & !below {
            0 => Self::exactly(low),
            span if span == !below => Self { low: low & below, span, zeros },
            span => Self { low, span, zeros },
        }
    }

    pub fn exactly(value: u32) -> Self {
        Self { low: value, span: 0, zeros: 32 }
    }

    /// The numbers from `least` to `most`, which may be signed or unsigned.
    pub fn between(least: i64, most: i64) -> Self {
        Self::new(least as u32, most.abs_diff(least), 0)
    }

    /// The numbers whose low `zeros` bits are those of `residue`.
    pub fn congruent(residue: u32, zeros: u32) -> Self {
        Self::new(residue, MODULUS, zeros)
    }

    pub fn constant(self) -> Option<u32> {
        (self.span == 0).then_some(self.low)
    }

    /// How many low bits are zero in every member.
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.min(self.low.trailing_zeros())
    }

    /// The least and greatest member.
    pub fn unsigned(self) -> (i64, i64) {
        match self.low.checked_add(self.span) {
            Some(high) => (self.low.into(), high.into()),
            None => (0, u32::MAX.into()),
        }
    }

    pub fn signed(self) -> (i64, i64) {
        let (least, most) = self.offset(1 << 31).unsigned();
        (least - (1 << 31), most - (1 << 31))
    }

    pub fn bounds(self, signed: bool) -> (i64, i64) {
        if signed { self.signed() } else { self.unsigned() }
    }

    pub fn most(self) -> i64 {
        self.unsigned().1
    }

    pub fn offset(self, by: u32) -> Self {
        Self::new(self.low.wrapping_add(by), self.span.into(), self.zeros)
    }

    pub fn add(self, other: Self) -> Self {
        let span = u64::from(self.span) + u64::from(other.span);
        Self::new(self.low.wrapping_add(other.low), span, self.zeros.min(other.zeros))
    }

    pub fn negate(self) -> Self {
        Self::new(self.low.wrapping_add(self.span).wrapping_neg(), self.span.into(), self.zeros)
    }

    pub fn scale(self, factor: u32) -> Self {
        let (range, factor) = match factor as i32 {
            0 => return Self::exactly(0),
            1.. => (self, factor),
            _ => (self.negate(), factor.wrapping_neg()),
        };
        let span = u64::from(range.span) * u64::from(factor);
        Self::new(range.low.wrapping_mul(factor), span, range.zeros + factor.trailing_zeros())
    }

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
                Self::between(least, most).meet(Self::congruent(0, zeros))
            }
        }
    }

    /// The sums of up to `count` members.
    pub fn repeated(self, count: u32) -> Self {
        let (least, most) = self.signed();
        let [least, most] = [least.min(0), most.max(0)].map(|step| step * i64::from(count));
        Self::new(least as u32, most.abs_diff(least), self.trailing_zeros())
    }

    pub fn shift_right(self, count: Self, signed: bool) -> Self {
        let (least, most) = self.bounds(signed);
        let (fewest, greatest) = if count.most() < 32 { count.unsigned() } else { (0, 31) };
        let shifted = |bound: i64| [bound >> fewest, bound >> greatest];
        let ([a, b], [c, d]) = (shifted(least), shifted(most));
        let zeros = self.trailing_zeros().saturating_sub(greatest as u32);
        Self::between(a.min(b), c.max(d)).meet(Self::congruent(0, zeros))
    }

    pub fn and(self, other: Self) -> Self {
        let zeros = self.trailing_zeros().max(other.trailing_zeros());
        let below = Self::new(0, self.most().min(other.most()) as u64, zeros);
        match other.constant() {
            // Rounding down takes off no more than the bits that it clears.
            Some(bits) if (!bits).wrapping_add(1).is_power_of_two() => {
                below.meet(self.add(Self::between(-i64::from(!bits), 0)))
            }
            _ => below,
        }
    }

    /// Holds for `or` and for `xor`.
    pub fn or(self, other: Self) -> Self {
        let disjoint = |a: Self, b: Self| b.most() <= mask(a.trailing_zeros()).into();
        if disjoint(self, other) || disjoint(other, self) {
            return self.add(other);
        }
        let bits = 64 - (self.most() | other.most()).leading_zeros();
        let most = i64::from(mask(bits)).min(self.most() + other.most());
        Self::new(0, most as u64, self.trailing_zeros().min(other.trailing_zeros()))
    }

    pub fn divide(self, divisor: Self, signed: bool) -> Self {
        match (self.bounds(signed), divisor.bounds(signed)) {
            ((least, most), (smallest @ 0.., _)) => {
                Self::between(least.min(0) / smallest.max(1), most.max(0) / smallest.max(1))
            }
            _ => Self::FULL,
        }
    }

    pub fn remainder(self, divisor: Self, signed: bool) -> Self {
        let ((least, most), (a, b)) = (self.bounds(signed), divisor.bounds(signed));
        let limit = (a.abs().max(b.abs()) - 1).max(0);
        Self::between(least.clamp(-limit, 0), most.clamp(0, limit))
    }

    /// A range that holds both.
    pub fn join(self, other: Self) -> Self {
        let zeros = self.zeros.min(other.zeros).min((self.low ^ other.low).trailing_zeros());
        let from = |a: Self, b: Self| {
            let reach = u64::from(b.low.wrapping_sub(a.low)) + u64::from(b.span);
            Self::new(a.low, reach.max(a.span.into()), zeros)
        };
        std::cmp::min_by_key(from(self, other), from(other, self), |range| range.span)
    }

    /// A range that holds what is in both. If nothing is, any answer is right.
    pub fn meet(self, other: Self) -> Self {
        let start = u64::from(other.low.wrapping_sub(self.low));
        let (end, span) = (start + u64::from(other.span), u64::from(self.span));
        let (low, span) = match (start <= span, end >= MODULUS) {
            (true, false) => (other.low, end.min(span) - start),
            (false, true) => (self.low, (end - MODULUS).min(span)),
            (true, true) if other.span < self.span => (other.low, other.span.into()),
            _ => (self.low, span),
        };
        let finer = std::cmp::max_by_key(self, other, |range| range.zeros);
        let skipped = finer.low.wrapping_sub(low) & mask(finer.zeros);
        Self::new(low.wrapping_add(skipped), span.saturating_sub(skipped.into()), finer.zeros)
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

    fn contains(self, value: u32) -> bool {
        let distance = value.wrapping_sub(self.low);
        distance <= self.span && distance & mask(self.zeros) == 0
    }

    /// The members that compare so with some member of `other`.
    pub fn compared(self, condition: IntCC, other: Self) -> Self {
        use IntCC::*;
        let signed = condition != condition.unsigned();
        let ((floor, ceiling), (least, most)) = (Self::FULL.bounds(signed), other.bounds(signed));
        self.meet(match condition {
            Equal => other,
            NotEqual if other.span == 0 => Self::new(other.low.wrapping_add(1), MODULUS - 2, 0),
            NotEqual => return self,
            SignedLessThan | UnsignedLessThan => Self::between(floor, (most - 1).max(floor)),
            SignedLessThanOrEqual | UnsignedLessThanOrEqual => Self::between(floor, most),
            SignedGreaterThan | UnsignedGreaterThan => {
                Self::between((least + 1).min(ceiling), ceiling)
            }
            SignedGreaterThanOrEqual | UnsignedGreaterThanOrEqual => Self::between(least, ceiling),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// Numbers near the places where arithmetic wraps.
    fn number(rng: &mut Rng) -> u32 {
        let near = [0, 0, 1 << 31, 1 << rng.u32(..32), rng.u32(..)][rng.usize(..5)];
        let distance = rng.i32(..) >> rng.u32(16..32);
        near.wrapping_add_signed(distance)
    }

    /// A random range that holds `value`.
    fn around(rng: &mut Rng, value: u32) -> Range {
        let zeros = [0, 0, 2, rng.u32(..=32)][rng.usize(..4)];
        let [below, above] =
            [(); 2].map(|()| if rng.bool() { 0 } else { number(rng) & !mask(zeros) });
        Range::new(value.wrapping_sub(below), u64::from(below) + u64::from(above), zeros)
    }

    #[test]
    fn every_operation_holds_the_true_result() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..100_000 {
            let (x, y) = (number(&mut rng), number(&mut rng));
            let (a, also_a, b) = (around(&mut rng, x), around(&mut rng, x), around(&mut rng, y));
            let (sx, sy, count) = (x as i32, y as i32, number(&mut rng));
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
                ("ushr", a.shift_right(b, false), Some(x.wrapping_shr(y))),
                ("sshr", a.shift_right(b, true), Some(sx.wrapping_shr(y) as u32)),
                ("and", a.and(b), Some(x & y)),
                ("or", a.or(b), Some(x | y)),
                ("xor", a.or(b), Some(x ^ y)),
                ("udiv", a.divide(b, false), x.checked_div(y)),
                ("sdiv", a.divide(b, true), sx.checked_div(sy).map(|q| q as u32)),
                ("urem", a.remainder(b, false), x.checked_rem(y)),
                ("srem", a.remainder(b, true), (y != 0).then(|| sx.wrapping_rem(sy) as u32)),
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
        let byte = Range::FULL.and(Range::exactly(255));
        assert_eq!(byte.scale(4).offset(1024).unsigned(), (1024, 2044));
        assert_eq!(Range::FULL.compared(IntCC::UnsignedLessThan, byte).unsigned(), (0, 254));
        assert_eq!(byte.compared(IntCC::NotEqual, Range::exactly(0)).unsigned(), (1, 255));
        assert_eq!(Range::exactly(-4i32 as u32).repeated(3).signed(), (-12, 0));
    }
}
