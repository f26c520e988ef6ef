//! The command line of cranelift-mcu.

fn main() {}
