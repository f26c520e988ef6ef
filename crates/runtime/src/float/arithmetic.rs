//! The correctly rounded operations.

use super::format::{Format, Unpacked};
use crate::builder::Int;
use crate::multiply::widening_multiply;
use cranelift_codegen::ir::InstBuilder;
use cranelift_mcu::ext::Unchecked;

pub(crate) fn add<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let (code, format) = (a.code, Format::of(a));
    let (x, y) = (a.magnitude(), b.magnitude());
    let differ = a.top() ^ b.top();
    let [large, small, top] = code.when(x.lt(y), [x, y, a.top()], || [y, x, b.top()]);
    let sign = (top.resize(format.ty) << (a.bits() - top.bits())).sign();
    code.return_if(large.is_not_finite(), || {
        let invalid = large.is_nan() | small.eq(large) & differ.is_negative();
        [code.when(invalid, [large], || [large.quieted()])[0] | sign]
    });

    // Subnormals need not be normalised here. The top bit is left clear for the carry.
    let split = |magnitude: Int<'c>| {
        let exponent = magnitude.stored_exponent();
        let fraction = magnitude << (format.spare_bits() - 1);
        let with_one = (fraction | format.sign() >> 1).magnitude();
        code.when(exponent.eq(0), [with_one, exponent], || {
            [with_one ^ format.sign() >> 1, exponent.like(1)]
        })
    };
    let ([large, exponent], [small, small_exponent]) = (split(large), split(small));
    let small = small.shr_sticky(exponent - small_exponent);
    let subtract = || {
        let difference = large - small;
        code.return_if(difference.eq(0), || [difference]);
        [difference]
    };
    let [significand] = code.either(differ.is_negative(), subtract, || [large + small]);
    Unpacked { significand, exponent: exponent + 1 }.round() | sign
}

/// Subtracts by way of the target's addition, so that a program holds only one copy of it.
pub(crate) fn subtract<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    target_add(a, b ^ Format::of(b).sign())
}

fn target_add<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let (x, y) = (a.as_float(), b.as_float());
    a.code.value(|at| at.ins().fadd(x, y))
}

fn target_multiply<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let (x, y) = (a.as_float(), b.as_float());
    a.code.value(|at| at.ins().fmul(x, y))
}

pub(crate) fn multiply<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let (code, format) = (a.code, Format::of(a));
    let (x, y, sign) = (a.magnitude(), b.magnitude(), (a ^ b).sign());
    code.return_if(x.is_special() | y.is_special(), || {
        let [large, small] = code.when(x.lt(y), [x, y], || [y, x]);
        code.return_if(large.lt(format.infinity()), || [sign]);
        [code.when(large.is_nan() | small.eq(0), [large], || [large.quieted()])[0] | sign]
    });
    let (x, y) = (x.unpack(), y.unpack());
    let exponent = x.exponent + y.exponent - (format.bias() - 1);
    let significand = if !code.model.has_multiplier() {
        let addend = x.significand >> 1;
        let step = |[sum, bits]: [Int<'c>; 2]| {
            let sum = sum.halve_sticky();
            [code.when(bits.is_odd(), [sum], || [sum + addend])[0], bits >> 1]
        };
        code.repeat([a.like(0), y.significand >> format.spare_bits()], step, |[_, bits]| bits.ne(0))
            [0]
    } else {
        let [low, high] = widening_multiply(x.significand, y.significand);
        high.sticky(low)
    };
    Unpacked { significand, exponent }.round() | sign
}

pub(crate) fn divide<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let (code, format) = (a.code, Format::of(a));
    let (x, y, sign) = (a.magnitude(), b.magnitude(), (a ^ b).sign());
    code.return_if(x.is_special() | y.is_special(), || {
        code.return_if(x.eq(y) | x.is_nan() | y.is_nan(), || [a.like(format.nan())]);
        [code.when(x.gt(y), [sign], || [sign | format.infinity()])[0]]
    });
    let (x, y) = (x.unpack(), y.unpack());
    let exponent = x.exponent - y.exponent + format.bias();
    // The quotient gets `places` bits after the point: two more than the format has, or over.
    let (places, [quotient, rest, _]) = if code.model.divide && !a.is_wide() {
        let (spare, digit) = (format.spare_bits(), format.spare_bits() - 1);
        let steps = (format.fraction_bits() + 2).div_ceil(digit);
        let divisor = y.significand >> spare;
        let step = |[quotient, rest, n]: [Int<'c>; 3]| {
            let rest = rest << digit;
            let next = rest.unchecked(Unchecked::Udiv, divisor);
            [(quotient << digit) + next, rest - next * divisor, n - 1]
        };
        let start = [a.like(0), x.significand >> spare, code.word(steps as i32)];
        (steps * digit, code.repeat(start, step, |[.., n]| n.ne(0)))
    } else {
        let places = format.fraction_bits() + 2;
        let divisor = y.significand >> 1;
        let step = |[quotient, rest, n]: [Int<'c>; 3]| {
            let quotient = quotient << 1;
            let [quotient, rest] =
                code.when(rest.ge(divisor), [quotient, rest], || [quotient | 1, rest - divisor]);
            [quotient, rest << 1, n - 1]
        };
        let start = [a.like(0), x.significand >> 1, code.word(places as i32 + 1)];
        (places, code.repeat(start, step, |[.., n]| n.ne(0)))
    };
    let significand = (quotient << (a.bits() - 1 - places)).sticky(rest);
    Unpacked { significand, exponent }.round() | sign
}

pub(crate) fn square_root<'c>(a: Int<'c>) -> Int<'c> {
    let (code, format) = (a.code, Format::of(a));
    code.return_if(a.is_special(), || {
        [code.when(a.magnitude().ne(0) & a.ne(format.infinity()), [a], || [a.like(format.nan())])
            [0]]
    });
    let x = a.unpack();
    let exponent = x.exponent + format.bias();
    let rest = x.significand >> (format.spare_bits() - 1);
    let [rest] = code.when(exponent.is_odd(), [rest], || [rest << 1]);
    // One bit a step. Trying `bit` adds `bit * (2 * root + bit)` to the square.
    let step = |[twice_root, rest, bit]: [Int<'c>; 3]| {
        let trial = twice_root | bit;
        let [twice_root, rest] =
            code.when(rest.ge(trial), [twice_root, rest], || [trial + bit, rest - trial]);
        [twice_root, rest << 1, bit >> 1]
    };
    let start = [a.like(0), rest, a.like(2u128 << format.fraction_bits())];
    let [twice_root, rest, _] = code.repeat(start, step, |[.., bit]| bit.ne(0));
    let significand = (twice_root << (format.spare_bits() - 2)).sticky(rest);
    Unpacked { significand, exponent: exponent >> 1 }.round()
}

/// `a * b + c`, rounded once.
pub(crate) fn fused_multiply_add<'c>(a: Int<'c>, b: Int<'c>, c: Int<'c>) -> Int<'c> {
    let (code, format, width) = (a.code, Format::of(a), a.bits());
    let (x, y, z) = (a.magnitude(), b.magnitude(), c.magnitude());
    code.return_if(x.is_special() | y.is_special(), || [target_add(target_multiply(a, b), c)]);
    code.return_if(z.is_not_finite(), || [target_add(c, c)]);
    code.return_if(z.eq(0), || [target_multiply(a, b)]);

    // Both terms have twice the format's width, with two bits clear for the carry and the sign.
    let (x, y, z) = (x.unpack(), y.unpack(), z.unpack());
    let [low, high] = widening_multiply(x.significand >> 1, y.significand >> 1);
    let exponent = x.exponent + y.exponent - (format.bias() - 1);
    let (addend, zero) = (z.significand >> 2, a.like(0));
    let gap = exponent - z.exponent;
    let [low, high, other_low, other_high, exponent, gap, sign] = code.when(
        gap.is_negative(),
        [low, high, zero, addend, exponent, gap, (a ^ b).sign()],
        || [zero, addend, low, high, z.exponent, -gap, c.sign()],
    );
    let [other_low, other_high, _] = code.repeat_while(
        [other_low, other_high, gap],
        |[low, high, n]| n.ne(0) & (low >> 1 | high).ne(0),
        |[low, high, n]| [low.halve_sticky() | high << (width - 1), high >> 1, n - 1],
    );

    let negate = |low: Int<'c>, high: Int<'c>| [-low, !high + low.eq(0).resize(format.ty)];
    let differ = (a.top() ^ b.top() ^ c.top()).is_negative();
    let [other_low, other_high] =
        code.when(differ, [other_low, other_high], || negate(other_low, other_high));
    let low = low + other_low;
    let high = high + other_high + low.lt(other_low).resize(format.ty);
    code.return_if((low | high).eq(0), || [zero]);
    let [low, high, sign] = code.when(high.is_negative(), [low, high, sign], || {
        let [low, high] = negate(low, high);
        [low, high, sign ^ format.sign()]
    });
    let [low, high, exponent] = code.repeat_while(
        [low, high, exponent],
        |[_, high, _]| high.lt(format.sign() >> 2),
        |[low, high, exponent]| [low << 1, high << 1 | low >> (width - 1), exponent - 1],
    );
    Unpacked { significand: high.sticky(low), exponent: exponent + 2 }.round() | sign
}

/// C's `fmod`, which is exact.
pub(crate) fn remainder<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let code = a.code;
    let (x, y) = (a.magnitude(), b.magnitude());
    code.return_if(x.is_not_finite() | y.is_nan() | y.eq(0), || [a.like(Format::of(a).nan())]);
    code.return_if(x.lt(y), || [a]);
    let (x, y) = (x.unpack(), y.unpack());
    let divisor = y.significand >> 1;
    let step = |[rest, n]: [Int<'c>; 2]| {
        [code.when(rest.ge(divisor), [rest], || [rest - divisor])[0] << 1, n - 1]
    };
    let [significand, _] =
        code.repeat([x.significand >> 1, x.exponent - y.exponent], step, |[_, n]| {
            n.is_not_negative()
        });
    Unpacked { significand, exponent: y.exponent }.round() | a.sign()
}
