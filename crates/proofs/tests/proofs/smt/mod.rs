//! Formulas, and the solver that decides them.

mod lemmas;
mod script;
mod solver;
mod term;

pub use lemmas::Lemma;
pub use solver::{Claim, Failure, Outcome};
pub use term::{EXACT, Sort, Term};
