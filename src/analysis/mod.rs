//! Analyses that the passes and the front ends share.

mod range;

pub use range::Range;
