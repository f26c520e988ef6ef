//! The instruction sets.

mod description;

pub use description::{Description, Goal, MappedMultiplier};
