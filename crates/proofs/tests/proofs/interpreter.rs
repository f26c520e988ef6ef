//! The symbolic interpreter gives what rustc's code gives, and panics when that does.

use crate::rust::{Machine, Sources, Val};
use crate::smt::{Claim, Term};
use std::panic::catch_unwind;

/// Compiles functions of two words, and keeps their text.
macro_rules! samples {
    ($(fn $name:ident($a:ident, $b:ident) $body:block)*) => {
        [$((
            concat!("fn sample(", stringify!($a), ": u32, ", stringify!($b), ": u32) -> u64", stringify!($body)),
            (|$a: u32, $b: u32| -> u64 { $body }) as fn(u32, u32) -> u64,
        )),*]
    };
}

#[test]
fn it_agrees_with_rustc() {
    let samples = samples! {
        fn checked(a, b) { (a + b - 7).into() }
        fn product(a, b) { (a * b).into() }
        fn signed_product(a, b) { (i64::from(a as i32) * i64::from(b) - 1) as u64 }
        fn quotient(a, b) { (a as i32 / b as i32) as u64 ^ u64::from(a % b) }
        fn shifts(a, b) { u64::from(a << b | 1 << b) + (a.cast_signed() >> b) as u8 as u64 }
        fn unbounded(a, b) { u64::from(a.unbounded_shl(b) ^ (a as i32).unbounded_shr(b) as u32) }
        fn wrapping(a, b) { a.wrapping_mul(b).wrapping_sub(a).wrapping_add(b.wrapping_neg()).into() }
        fn saturating(a, b) { u64::from(a.saturating_add(b)) << 32 | u64::from(a.saturating_sub(b)) }
        fn counts(a, b) {
            let counts = [a.leading_zeros(), b.leading_ones(), b.trailing_zeros(), a.trailing_ones()];
            counts.iter().fold(0, |all, &count| all << 8 | u64::from(count))
        }
        fn reversals(a, b) { u64::from(a.swap_bytes() ^ b.reverse_bits() & !0xff) }
        fn logarithm(a, b) { if a.is_power_of_two() || b < 9 { a.ilog2().into() } else { 99 } }
        fn order(a, b) {
            let (x, y) = (a as i32, b as i32);
            u64::from(x.abs_diff(y) ^ a.min(b)) + (x.max(y).clamp(-8, y).abs() / 2) as u64
        }
        fn options(a, b) {
            let sum = a.checked_add(b).filter(|&sum| sum != 2).map(u64::from);
            let Some(rest) = a.checked_sub(b) else { return sum.unwrap_or(5) };
            u8::try_from(rest).ok().map_or(u64::from(a.checked_div(b).is_some()), u64::from)
        }
        fn early_return(a, b) {
            let less = |word: u32| -> Option<u64> { Some(word.checked_sub(b)?.into()) };
            less(a).and_then(|rest| (rest != 1).then_some(rest)).unwrap_or(77)
        }
        fn keys(a, b) {
            let key = |word: &u32| word & 1;
            u64::from(std::cmp::min_by_key(a, b, key)) << 32 | u64::from(std::cmp::max_by_key(a, b, key))
        }
        fn patterns(a, b) {
            let mut total = 1;
            match (a, b > a) {
                (0 | 2, true) => return 7,
                (3..32, _) if let Some(less) = b.checked_sub(1) => total = u64::from(less),
                (_, false) => total = 3,
                _ => {}
            }
            total + [1, 8, 16].into_iter().filter(|&size| size > a).find(|&size| size != b).map_or(0, u64::from)
        }
    };
    let words = [0, 1, 2, 8, 31, 32, 0xffff, 0x1234_5678, 1 << 31, u32::MAX];
    crate::check(samples.map(|(text, compiled)| {
        let run = |a: Term, b: Term| {
            let mut machine = Machine::new(&Sources::of_text(text));
            let result = machine.call("sample", &[Val::word(a), Val::word(b)]);
            (result, machine.panics)
        };
        let (a, b) = (Term::any("a", 32), Term::any("b", 32));
        let symbolic = run(a, b);
        words.into_iter().flat_map(|x| words.map(|y| (x, y))).enumerate().try_for_each(
            |(index, (x, y))| {
                let agrees = |(result, panics): &(Val, Term)| match catch_unwind(|| compiled(x, y))
                {
                    Ok(expected) => !*panics & result.term().has_value(expected.into()),
                    Err(_) => *panics,
                };
                // Constants are folded without the solver, so both ways are tried.
                let fixed = run(a.like(x.into()), b.like(y.into()));
                let claim = Claim::new(format!("{text} of {x} and {y}"));
                claim.never(!agrees(&fixed))?;
                let claim = claim.given(a.has_value(x.into()) & b.has_value(y.into()));
                if index % 7 == 0 { claim.never(!agrees(&symbolic)) } else { Ok(()) }
            },
        )
    }));
}
