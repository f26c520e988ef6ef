//! The instruction sets.

pub mod arm32;
pub mod msp430;
