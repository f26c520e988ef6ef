//! Analyses that the passes and this project's front ends share. They are not a stable interface.

mod cfg;
mod induction;
mod linear;
mod liveness;
mod packing;
mod persistent_set;
mod range;
mod ssa;
mod trip_count;
pub mod value_ranges;

pub use cfg::{Cfg, Loop};
pub(crate) use induction::{Amount, steps};
pub use linear::LinearExpr;
pub use liveness::{IntervalBuilder, LiveInterval, LiveSets};
pub use packing::Packer;
pub use persistent_set::PersistentSet;
pub use range::Range;
pub(crate) use ssa::destinations;
pub use ssa::{Offset, SsaGraph};
pub use trip_count::ExitTest;
