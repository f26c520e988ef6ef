//! Improves allocated code, lays out its frame and orders its blocks.

pub mod copies;
pub mod dead_code;
pub mod flow;
mod frame;
pub mod landings;
pub mod order;
pub mod predicate;
pub mod relays;
pub mod speculate;
mod survey;
pub mod tails;
pub mod traps;

pub use frame::Locals;
