//! Runs test files in `clif-util`'s format on cranelift-mcu's targets.
//!
//! [`find_tests`] lists the files and [`run`] runs them. [`clif`] reads the format, for other tools too.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/linking.md")]
struct Manual;

pub mod clif;
mod compile;
mod expectations;
mod ir;
mod pass;
mod run;
mod runner;
mod summary;
mod targets;
mod verifier;

pub use runner::{Options, find, find_tests, run};
pub use summary::{Finding, Summary};
pub use targets::{Level, Settings};
