//! Differential testing of cranelift-mcu.

pub mod c;
pub mod clif;
pub mod objects;
pub mod setup;
pub mod signatures;
pub mod wasm;
