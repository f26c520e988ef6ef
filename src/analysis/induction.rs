//! Finds basic induction variables and their steps, in CLIF and in the word-level form alike.
//!
//! A parameter of a loop's header is one if every way back from its next value ends at the
//! parameter. If that value is `(select c, i + 1, i + n) + 2`, the steps of `i` are 3 and `n + 2`.

use super::{LinearExpr, Range};

/// How many definitions one search may look at.
const EFFORT: u32 = 48;

/// A linear expression plus some member of a range, which is what inner loops add.
pub type Amount<V> = (LinearExpr<V>, Range);

/// What is added to `variable` along each way to each of `ends`, within one trip.
///
/// `define` gives all that a value may be in terms of others, or nothing if it is invariant, a
/// parameter of the header, or not understood. `spent` counts the effort, from zero.
pub fn steps<V: Copy + Ord, I: Iterator<Item = Amount<V>>>(
    variable: V,
    ends: impl Iterator<Item = Amount<V>>,
    define: &impl Fn(V) -> I,
    spent: &mut u32,
) -> Option<Vec<Amount<V>>> {
    let mut found = Vec::new();
    for (sum, inner) in ends {
        *spent = Some(*spent + 1).filter(|&spent| spent <= EFFORT)?;
        found.extend(sum.summands().find_map(|(value, rest)| {
            if value == variable {
                return Some(vec![(rest, inner)]);
            }
            let earlier = steps(variable, define(value), define, spent)?;
            Some(earlier.iter().map(|it| (rest.plus(&it.0, 1), inner.add(it.1))).collect())
        })?);
    }
    (!found.is_empty()).then_some(found)
}
