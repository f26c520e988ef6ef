//! The instruction sets.

pub mod arm32;
mod description;
pub mod msp430;

pub use description::{Description, Goal, MappedMultiplier};
