//! Differential testing of cranelift-mcu.
