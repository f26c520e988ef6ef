//! A no_std loader for cranelift-mcu's WebAssembly module images.
