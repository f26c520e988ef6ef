//! Facts about products and quotients, for [`Claim::by_lemmas`]. Each is proved before it is used.

use super::{Claim, EXACT, Sort, Term};
use std::sync::Mutex;

/// An instance of a proved statement.
#[derive(Clone, Copy)]
pub struct Lemma(Term);

fn within(low: Term, value: Term, high: Term) -> Term {
    low.at_most(value, true) & value.at_most(high, true)
}

impl Lemma {
    pub(super) fn instance(self) -> Term {
        self.0
    }

    fn new<const N: usize>(
        name: &str,
        sort: Sort,
        args: [Term; N],
        statement: impl Fn([Term; N]) -> Term,
    ) -> Self {
        static PROVED: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let name = format!("the lemma `{name}` for {sort:?}");
        if !PROVED.lock().unwrap().contains(&name) {
            let general = statement([(); N].map(|()| Term::variable("x", sort)));
            let claim = Claim::new(&name);
            if sort == Sort::Integer {
                claim.prove_of_integers(general)
            } else {
                claim.never(!general)
            }
            .unwrap();
            PROVED.lock().unwrap().push(name);
        }
        Self(statement(args))
    }

    /// A statement about integers. It carries over to small numbers at the width [`EXACT`], where
    /// nothing in it overflows.
    fn of_integers<const N: usize>(
        name: &str,
        args: [Term; N],
        statement: impl Fn([Term; N]) -> Term,
    ) -> Self {
        let small = Term::all(args.map(|arg| arg.resize(40, true).resize(EXACT, true).equals(arg)));
        Self(small.implies(Self::new(name, Sort::Integer, args, statement).0))
    }

    /// A product of natural numbers grows with its factors.
    pub fn product_grows(factors: [Term; 2], limits: [Term; 2]) -> Self {
        let args = [factors[0], factors[1], limits[0], limits[1]];
        Self::of_integers("product grows", args, |[x, y, a, b]| {
            let zero = x.like(0);
            (within(zero, x, a) & within(zero, y, b)).implies(within(zero, x * y, a * b))
        })
    }

    /// `x * y` lies between the products of the bounds.
    pub fn corners([a, x, b]: [Term; 3], [c, y, d]: [Term; 3]) -> Self {
        Self::of_integers("corners", [a, x, b, c, y, d], |[a, x, b, c, y, d]| {
            let corners = [a * c, a * d, b * c, b * d];
            let above = Term::some(corners.map(|corner| corner.at_most(x * y, true)));
            let below = Term::some(corners.map(|corner| (x * y).at_most(corner, true)));
            (within(a, x, b) & within(c, y, d)).implies(above & below)
        })
    }

    /// A product is no further from zero than that of bounds on its factors' magnitudes.
    pub fn magnitude(factors: [Term; 2], limits: [Term; 2]) -> Self {
        let args = [factors[0], factors[1], limits[0], limits[1]];
        Self::of_integers("magnitude", args, |[x, y, a, b]| {
            (within(-a, x, a) & within(-b, y, b)).implies(within(-(a * b), x * y, a * b))
        })
    }

    /// Two to the power of a five-bit number.
    pub fn power(exponent: Term) -> Term {
        (Term::bits(1, 32) << exponent.resize(32, false)).resize(EXACT, false)
    }

    /// The product of two such powers.
    pub fn powers(i: Term, j: Term) -> Self {
        Self::new("powers", Sort::Bits(5), [i, j], |[i, j]| {
            let [a, b] = [i, j].map(Self::power);
            (a * b).equals(a << j.resize(EXACT, false))
        })
    }

    /// A product with a power of two is a shift.
    pub fn shift(x: Term, count: Term) -> Self {
        Self::new("shift", x.sort(), [x, count], |[x, count]| {
            (x * (x.like(1) << count)).equals(x << count)
        })
    }

    /// The low bits of a product are the product of the low bits.
    pub fn truncation(x: Term, y: Term, bits: u32) -> Self {
        Self::new(&format!("truncation to {bits}"), x.sort(), [x, y], |[x, y]| {
            (x * y).extract(0, bits).equals(x.extract(0, bits) * y.extract(0, bits))
        })
    }

    /// A product has the trailing zeros of both factors.
    pub fn trailing_zeros(x: Term, y: Term) -> Self {
        Self::new("trailing zeros", x.sort(), [x, y], |[x, y]| {
            let zeros = (x.trailing_zeros() + y.trailing_zeros()).resize(x.width(), false);
            ((x * y) & !(x.like(u128::MAX) << zeros)).has_value(0)
        })
    }

    /// `x * factor`, by way of the distance from `base` to `x`.
    pub fn distribution(base: Term, x: Term, factor: Term) -> Self {
        Self::new("distribution", x.sort(), [base, x, factor], |[base, x, factor]| {
            (x * factor).equals(base * factor + (x - base) * factor)
        })
    }

    /// The factors may be exchanged, or both negated, and zero times anything is zero.
    pub fn symmetries(x: Term, y: Term) -> Self {
        Self::new("symmetries", x.sort(), [x, y], |[x, y]| {
            let zero = (x.has_value(0) | y.has_value(0)).implies((x * y).has_value(0));
            (x * y).equals(y * x) & (x * y).equals(-x * -y) & zero
        })
    }

    /// A quotient by a positive number has the dividend's sign, and is no further from zero.
    pub fn quotient_shrinks(x: Term, y: Term) -> Self {
        Self::of_integers("quotient shrinks", [x, y], |[x, y]| {
            let (zero, quotient) = (x.like(0), x.apply("bvsdiv", y));
            let shrinks = within(x.least(zero, true), quotient, x.greatest(zero, true));
            zero.less(y, true).implies(shrinks & y.has_value(1).implies(quotient.equals(x)))
        })
    }

    /// `x / y` is nearer zero than `far / small`, if `far` is beyond `x` and `small` below `y`.
    pub fn quotient_grows([x, y]: [Term; 2], [far, small]: [Term; 2]) -> Self {
        Self::of_integers("quotient grows", [x, y, far, small], |[x, y, far, small]| {
            let (zero, near, limit) = (x.like(0), x.apply("bvsdiv", y), far.apply("bvsdiv", small));
            within(x.like(1), small, y).implies(
                within(zero, x, far).implies(near.at_most(limit, true))
                    & within(far, x, zero).implies(limit.at_most(near, true)),
            )
        })
    }

    /// A remainder lies between zero and the dividend, and is smaller than the divisor.
    pub fn remainder(x: Term, y: Term) -> Self {
        Self::of_integers("remainder", [x, y], |[x, y]| {
            let (zero, rest) = (x.like(0), x.apply("bvsrem", y));
            let shrinks = within(x.least(zero, true), rest, x.greatest(zero, true));
            (!y.has_value(0)).implies(shrinks & rest.abs().less(y.abs(), true))
        })
    }
}
