//! Copying, filling and comparing bytes. Those that write give the address that they wrote to.

use crate::builder::Int;
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::I8;

/// Whether every one of the values that were or-ed into `bits` is a multiple of a word's size.
fn is_aligned(bits: Int) -> Int {
    (bits & (bits.ty.bytes() - 1)).eq(0)
}

/// Copies upwards, so `to` may also overlap `from` from below.
pub(crate) fn copy<'c>(to: Int<'c>, from: Int<'c>, length: Int<'c>, alignment: u32) -> Int<'c> {
    let code = to.code;
    let step = |ty: Type| {
        move |[to, from, left]: [Int<'c>; 3]| {
            to.store(from.load(ty));
            [to + ty.bytes(), from + ty.bytes(), left - ty.bytes()]
        }
    };
    let start = [to, from, length];
    let words = || code.repeat_while(start, |[.., n]| n.ge(to.ty.bytes()), step(to.ty));
    let rest = if alignment >= to.ty.bytes() {
        words()
    } else {
        code.when(is_aligned(to | from), start, words)
    };
    code.repeat_while(rest, |[.., n]| n.ne(0), step(I8));
    to
}

/// Copies between ranges that may overlap.
pub(crate) fn copy_overlapping<'c>(to: Int<'c>, from: Int<'c>, length: Int<'c>) -> Int<'c> {
    let code = to.code;
    let downwards = |ty: Type| {
        let step = |[left]: [Int<'c>; 1]| {
            let left = left - ty.bytes();
            (to + left).store((from + left).load(ty));
            [left]
        };
        code.repeat([length], step, |[left]| left.ne(0));
        []
    };
    let upwards = || {
        copy(to, from, length, 1);
        []
    };
    let [] = code.either((to - from).ge(length), upwards, || {
        code.either(is_aligned(to | from | length), || downwards(to.ty), || downwards(I8))
    });
    to
}

pub(crate) fn fill<'c>(to: Int<'c>, value: Int<'c>, length: Int<'c>) -> Int<'c> {
    let (code, byte) = (to.code, value.resize(I8));
    let step = |value: Int<'c>| {
        move |[to, left]: [Int<'c>; 2]| {
            to.store(value);
            [to + value.ty.bytes(), left - value.ty.bytes()]
        }
    };
    let rest = code.when(is_aligned(to), [to, length], || {
        let doublings = [8u32, 16].into_iter().filter(|&places| places < to.bits());
        let word = doublings.fold(byte.to_word(), |word, places| word | word << places);
        code.repeat_while([to, length], |[_, n]| n.ge(to.ty.bytes()), step(word))
    });
    code.repeat_while(rest, |[_, n]| n.ne(0), step(byte));
    to
}

/// The difference of the first bytes that differ, or zero.
pub(crate) fn compare<'c>(a: Int<'c>, b: Int<'c>, length: Int<'c>) -> Int<'c> {
    let code = a.code;
    let step = |[a, b, left]: [Int<'c>; 3]| {
        let difference = a.load(I8).to_word() - b.load(I8).to_word();
        code.return_if(difference.ne(0), || [difference]);
        [a + 1, b + 1, left - 1]
    };
    code.repeat_while([a, b, length], |[.., n]| n.ne(0), step);
    code.word(0)
}
