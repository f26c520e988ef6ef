//! Analyses that the passes and the front ends share.

mod liveness;
mod packing;
mod range;
mod shared_set;

pub use liveness::{IntervalBuilder, LiveInterval, LiveSets};
pub use packing::Packer;
pub use range::Range;
pub use shared_set::SharedSet;
