//! The instruction sets.

mod description;
pub mod msp430;

pub use description::{Description, Goal, MappedMultiplier};
