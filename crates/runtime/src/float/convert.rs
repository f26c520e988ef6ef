//! Conversions between formats, to and from integers, and to whole numbers.

use super::format::{Format, Unpacked};
use crate::builder::Int;
use cranelift_codegen::ir::Type;

/// Gives `value` the type `ty` with its top bits still on top, keeping a trace of those dropped.
fn realign(value: Int, ty: Type) -> Int {
    match ty.bits().checked_sub(value.bits()) {
        Some(added) => value.resize(ty) << added,
        None => (value >> (value.bits() - ty.bits())).resize(ty).sticky(value << ty.bits()),
    }
}

pub(crate) fn change_format(a: Int, to: Format) -> Int {
    let (code, from) = (a.code, Format::of(a));
    let x = a.magnitude();
    let sign = (a.top() >> (a.top().bits() - 1)).resize(to.ty) << (to.ty.bits() - 1);
    code.return_if(x.is_special(), || {
        code.return_if(x.eq(0), || [sign]);
        let infinity = sign | to.infinity();
        code.when(x.is_nan(), [infinity], || [infinity.quieted()])
    });
    let Unpacked { significand, exponent } = x.unpack();
    let significand = realign(significand, to.ty);
    // Even the widest format's exponents fit in 16 bits.
    let exponent =
        exponent.signed_resize(to.exponent_type(code.model.word_type())) + to.bias() - from.bias();
    if to.ty.bits() < from.ty.bits() {
        return Unpacked { significand, exponent }.round() | sign;
    }
    (((exponent - 1).resize(to.ty) << to.fraction_bits()) + (significand >> to.spare_bits())) | sign
}

pub(crate) fn from_unsigned(value: Int, to: Format) -> Int {
    let (code, width) = (value.code, to.ty.bits());
    let top_place = to.bias() + value.bits().min(width) - 1;
    let exponent = code.constant(to.exponent_type(code.model.word_type()), top_place.into());
    if value.bits() <= width {
        return Unpacked { significand: realign(value, to.ty), exponent }.round();
    }
    let [value, exponent] = code.repeat_while(
        [value, exponent],
        |[value, _]| (value >> width).ne(0),
        |[value, exponent]| [(value >> 4).sticky(value.bottom() & 15), exponent + 4],
    );
    Unpacked { significand: value.resize(to.ty), exponent }.round()
}

pub(crate) fn from_signed(value: Int, to: Format) -> Int {
    let sign = (value.top() >> (value.top().bits() - 1)).resize(to.ty) << (to.ty.bits() - 1);
    from_unsigned(value.negate_if(value.is_negative()), to) | sign
}

/// Rounds towards zero, and saturates. A NaN gives zero.
pub(crate) fn to_integer(a: Int, ty: Type, signed: bool) -> Int {
    let (code, format) = (a.code, Format::of(a));
    let (x, zero) = (a.magnitude(), code.constant(ty, 0));
    let power = x.stored_exponent() - format.bias();
    code.return_if(
        if signed { power.is_negative() } else { power.is_negative() | a.is_negative() },
        || [zero],
    );
    code.return_if(power.ge((ty.bits() - u32::from(signed)).min(format.bias() + 1)), || {
        code.return_if(x.is_nan(), || [zero]);
        let largest = !zero >> u32::from(signed);
        if signed { code.when(a.is_negative(), [largest], || [!largest]) } else { [largest] }
    });
    let significand = a << format.spare_bits() | format.sign();
    let significand = match a.bits().checked_sub(ty.bits()) {
        Some(dropped) => (significand >> dropped).resize(ty),
        None => realign(significand, ty),
    };
    let magnitude = significand >> (power.like(ty.bits() - 1) - power).to_word();
    if signed { magnitude.negate_if(a.is_negative()) } else { magnitude }
}

/// Which whole number a value between two goes to.
#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Down,
    Up,
    ToZero,
    ToEven,
}

pub(crate) fn to_whole(a: Int, direction: Direction) -> Int {
    let (code, format) = (a.code, Format::of(a));
    let x = a.magnitude();
    let power = x.stored_exponent() - format.bias();
    code.return_if(power.is_negative(), || {
        let half = format.one() - (1 << format.fraction_bits());
        let grows = match direction {
            Direction::Down => a.gt(format.sign()),
            Direction::Up => a.signed_gt(0),
            Direction::ToZero => return [a.sign()],
            Direction::ToEven => x.gt(half),
        };
        code.when(grows, [a.sign()], || [a.sign() | format.one()])
    });
    code.return_if(power.ge(format.fraction_bits()), || {
        code.when(x.is_nan(), [a], || [a.quieted()])
    });
    let fraction = a.like((1u128 << format.fraction_bits()) - 1) >> power.to_word();
    let nudged = match direction {
        Direction::Down => code.when(a.is_negative(), [a], || [a + fraction])[0],
        Direction::Up => code.when(a.is_not_negative(), [a], || [a + fraction])[0],
        Direction::ToZero => a,
        // Between one and two the units bit is the exponent's lowest, which is set, as it should be.
        Direction::ToEven => a + (fraction >> 1) + (a & (fraction + 1)).ne(0).resize(a.ty),
    };
    nudged & !fraction
}
