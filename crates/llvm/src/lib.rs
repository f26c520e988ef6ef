//! LLVM IR text as an input to cranelift-mcu.
