//! Comparisons.

use crate::builder::Int;
use crate::shared::Shared;
use cranelift_codegen::ir::condcodes::FloatCC;

/// What [`order`] gives when an operand is a NaN.
const UNORDERED: i32 = 2;

/// -1, 0 or 1 as `a` is below, equal to or above `b`, or else [`UNORDERED`].
pub(crate) fn order<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    a.code.call::<1>(Shared::Order(a.ty), &[a, b])[0]
}

/// The body of [`order`].
pub(crate) fn order_here<'c>(a: Int<'c>, b: Int<'c>) -> Int<'c> {
    let code = a.code;
    let key = |value: Int<'c>| {
        let magnitude = value.magnitude();
        code.return_if(magnitude.is_nan(), || [code.word(UNORDERED)]);
        magnitude.negate_if(value.is_negative())
    };
    let (a, b) = (key(a), key(b));
    code.return_if(a.signed_lt(b), || [code.word(-1)]);
    a.ne(b).to_word()
}

/// Whether `condition` holds.
pub(crate) fn test<'c>(condition: FloatCC, a: Int<'c>, b: Int<'c>) -> Int<'c> {
    match condition {
        FloatCC::Equal => order(a, b).eq(0),
        FloatCC::LessThan => order(a, b).signed_lt(0),
        FloatCC::LessThanOrEqual => order(a, b).signed_lt(1),
        FloatCC::GreaterThan => order(a, b).eq(1),
        FloatCC::GreaterThanOrEqual => order(a, b).le(1),
        FloatCC::Unordered => order(a, b).eq(UNORDERED),
        _ => unreachable!("the table of helpers has no `fcmp {condition}`"),
    }
}
