//! Proofs of the middle end, by Z3. `docs/proofs.md` says what they cover.
//!
//! Nothing is transcribed: the rules are read from `isle/simplify`, and the Rust from `src`.

mod demanded_bits;
mod folding;
// It compares with rustc's checks for overflow.
#[cfg(debug_assertions)]
mod interpreter;
mod ir;
mod known_bits;
mod planted;
mod ranges;
mod rules;
mod rust;
mod smt;

/// The sizes of a word.
const WIDTHS: [u32; 2] = [16, 32];

/// Fails with every failure.
fn check(outcomes: impl IntoIterator<Item = smt::Outcome>) {
    let failures = Vec::from_iter(outcomes.into_iter().filter_map(Result::err));
    assert!(failures.is_empty(), "{failures:#?}");
}
