//! The helper routines that cranelift-mcu's code calls.
