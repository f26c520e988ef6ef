//! Sandboxed WebAssembly for microcontrollers, with no runtime.
