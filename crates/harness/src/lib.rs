//! Links cranelift-mcu's objects and runs them on simulators.
