//! Differential testing of cranelift-mcu.

pub mod clif;
pub mod setup;
pub mod signatures;
