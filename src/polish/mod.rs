//! Improves allocated code, builds its frame and orders its blocks.

mod frame;

pub use frame::Locals;
