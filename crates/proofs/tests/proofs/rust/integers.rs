//! The operators and methods of the integer types.

use super::{Int, IntType, Machine, Val};
use crate::smt::{EXACT, Term};
use syn::BinOp;

impl IntType {
    pub(super) fn constant(self, name: &str) -> Val {
        let least = u128::from(self.signed) << (self.bits - 1);
        let value = match name {
            "MIN" => least,
            "MAX" => !least,
            "BITS" => return Val::u32(self.bits),
            _ => panic!("the proofs do not know the constant `{name}`"),
        };
        Val::Int(Int { term: Term::bits(value, self.bits), signed: self.signed, typed: true })
    }
}

impl Int {
    fn with(self, term: Term) -> Val {
        Val::Int(Self { term, ..self })
    }

    /// The wrapped sum, difference or product, and whether it is the true one.
    fn overflowing(self, op: &'static str, other: Self) -> (Term, Term) {
        let (bits, signed) = (self.term.width(), self.signed);
        let wide = if op == "bvmul" { EXACT.max(2 * bits) } else { bits + 1 };
        let exact = self.term.resize(wide, signed).apply(op, other.term.resize(wide, signed));
        let is_fixed = self.term.constant().and(other.term.constant()).is_some();
        let wrapped = match op == "bvmul" && !is_fixed {
            true => exact.resize(bits, signed),
            false => self.term.apply(op, other.term),
        };
        (wrapped, wrapped.resize(wide, signed).equals(exact))
    }

    /// The quotient or remainder, and whether there is one.
    fn divide(self, other: Self, remainder: bool) -> (Term, Term) {
        let least = self.ty().constant("MIN").term();
        let overflows = self.term.equals(least) & other.term.has_value(u128::MAX);
        let result = self.term.divide(other.term, self.signed, remainder);
        let exists = !(other.term.has_value(0) | Term::truth(self.signed) & overflows);
        (result.resize(self.term.width(), false), exists)
    }

    /// Shifts every bit out if the count is the width or more.
    fn shift(self, left: bool, count: Self) -> Val {
        let limit = count.term.like(self.term.width().into());
        let count = count.term.least(limit, false).resize(self.term.width(), false);
        self.with(if left { self.term << count } else { self.term.shift_right(count, self.signed) })
    }
}

impl Machine {
    /// Gives an integer its type, which it may have already.
    pub fn give_type(&mut self, int: Int, ty: IntType) -> Int {
        assert!(!int.typed || int.ty() == ty, "{int:?} is no {ty:?}");
        // The complement of a literal is negative here, whatever its type turns out to be.
        let complemented = int.term.constant().is_some() && int.term.is_negative().is(true);
        if !int.typed {
            self.require(int.fits(IntType { signed: ty.signed || complemented, ..ty }));
        }
        int.cast(ty)
    }

    fn unify(&mut self, a: Int, b: Int) -> (Int, Int) {
        match (a.typed, b.typed) {
            (true, _) => (a, self.give_type(b, a.ty())),
            (false, true) => (self.give_type(a, b.ty()), b),
            (false, false) => (a, b),
        }
    }

    pub(super) fn operate(&mut self, op: BinOp, a: Int, b: Int) -> Val {
        if let BinOp::Shl(_) | BinOp::Shr(_) = op {
            self.require(b.term.less(b.term.like(a.term.width().into()), false));
            return a.shift(matches!(op, BinOp::Shl(_)), b);
        }
        let (a, b) = self.unify(a, b);
        let (x, y, signed, always) = (a.term, b.term, a.signed, Term::truth(true));
        let (result, fine) = match op {
            BinOp::Eq(_) => return Val::Bool(x.equals(y)),
            BinOp::Lt(_) => return Val::Bool(x.less(y, signed)),
            BinOp::Le(_) => return Val::Bool(x.at_most(y, signed)),
            BinOp::Gt(_) => return Val::Bool(y.less(x, signed)),
            BinOp::Ge(_) => return Val::Bool(y.at_most(x, signed)),
            BinOp::BitAnd(_) => (x & y, always),
            BinOp::BitOr(_) => (x | y, always),
            BinOp::BitXor(_) => (x ^ y, always),
            BinOp::Add(_) => a.overflowing("bvadd", b),
            BinOp::Sub(_) => a.overflowing("bvsub", b),
            BinOp::Mul(_) => a.overflowing("bvmul", b),
            BinOp::Div(_) => a.divide(b, false),
            BinOp::Rem(_) => a.divide(b, true),
            _ => panic!("the proofs cannot run {op:?}"),
        };
        self.require(fine);
        a.with(result)
    }

    pub(super) fn integer_method(&mut self, a: Int, name: &str, args: &[Val]) -> Val {
        let (x, signed) = (a.term, a.signed);
        assert!(a.typed || name == "into", "`{name}` of an integer whose type is not known");
        match (name, args) {
            ("into", []) => Val::Int(Int::untyped(x, signed)),
            ("cast_signed", []) => Val::signed(x),
            ("cast_unsigned", []) => Val::unsigned(x),
            ("wrapping_neg", []) => a.with(-x),
            ("unsigned_abs", []) => Val::unsigned(x.abs()),
            ("leading_zeros", []) => Val::word(x.leading_zeros()),
            ("leading_ones", []) => Val::word((!x).leading_zeros()),
            ("trailing_zeros", []) => Val::word(x.trailing_zeros()),
            ("trailing_ones", []) => Val::word((!x).trailing_zeros()),
            ("swap_bytes", []) => a.with(x.reverse(8)),
            ("reverse_bits", []) => a.with(x.reverse(1)),
            ("is_power_of_two", []) => {
                Val::Bool(!x.has_value(0) & (x & (x - x.like(1))).has_value(0))
            }
            ("abs", []) => {
                self.require(!x.abs().is_negative());
                a.with(x.abs())
            }
            ("ilog2", []) => {
                self.require(x.like(0).less(x, signed));
                Val::word(Term::bits((x.width() - 1).into(), 8) - x.leading_zeros())
            }
            ("unbounded_shl" | "unbounded_shr", [count]) => {
                let count = self.give_type(count.as_int(), IntType { bits: 32, signed: false });
                a.shift(name == "unbounded_shl", count)
            }
            ("clamp", [low, high]) => {
                let [low, high] = [low, high].map(|it| self.give_type(it.as_int(), a.ty()).term);
                self.require(low.at_most(high, signed));
                a.with(x.greatest(low, signed).least(high, signed))
            }
            (_, [b]) => binary_method(a, name, self.give_type(b.as_int(), a.ty())),
            _ => panic!("the proofs do not know the integer method `{name}`"),
        }
    }
}

fn binary_method(a: Int, name: &str, b: Int) -> Val {
    let (x, y, signed) = (a.term, b.term, a.signed);
    let checked = |(result, exists)| Val::some_if(exists, a.with(result));
    match name {
        "min" => a.with(x.least(y, signed)),
        "max" => a.with(x.greatest(y, signed)),
        "abs_diff" => Val::unsigned(x.less(y, signed).select(y - x, x - y)),
        "wrapping_add" => a.with(x + y),
        "wrapping_sub" => a.with(x - y),
        "wrapping_mul" => a.with(x * y),
        "checked_add" => checked(a.overflowing("bvadd", b)),
        "checked_sub" => checked(a.overflowing("bvsub", b)),
        "checked_div" => checked(a.divide(b, false)),
        "saturating_add" if !signed => a.with(x + y.least(!x, false)),
        "saturating_sub" if !signed => a.with(x - y.least(x, false)),
        _ => panic!("the proofs do not know the integer method `{name}`"),
    }
}
