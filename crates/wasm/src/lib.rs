//! Sandboxed WebAssembly for microcontrollers, with no runtime.
//!
//! [`compile`] turns a module into an ELF object that firmware links, with a C header and Rust
//! bindings for it. [`compile_image`] makes an image that firmware loads while it runs. Either
//! takes the place of the Wasmtime runtime on the device; Wasmtime loads neither.
//!
//! From a build script:
//!
//! ```no_run
//! # fn build(target: &cranelift_mcu::Target) -> Result<(), Box<dyn std::error::Error>> {
//! let mut options = cranelift_mcu_wasm::Options::default();
//! options.name = "app".into();
//! let compiled = cranelift_mcu_wasm::compile(&std::fs::read("app.wasm")?, target, &options)?;
//!
//! let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
//! std::fs::write(out.join("app.o"), compiled.object())?;
//! std::fs::write(out.join("app.rs"), compiled.interface().rust_bindings()?)?;
//! println!("cargo::rustc-link-arg={}", out.join("app.o").display());
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

pub mod backtrace;
mod bindings;
mod bounds;
mod component;
mod emit;
mod error;
mod glue;
mod image;
mod interface;
mod layout;
mod names;
mod options;
mod paging;
mod parse;
mod pipeline;
mod program;
mod stack;
mod stack_pointer;
mod summary;
mod translate;
mod types;
mod wasi;

pub use bounds::Statistics;
pub use component::core_module;
pub use cranelift_mcu_wasm_loader::{Trap, abi};
pub use error::{Error, Result, TextError};
pub use image::{compile_image, compile_image_with_symbols};
pub use interface::{Export, ExternType, Import, Interface};
pub use layout::Place;
pub use options::{Helpers, Linking, Options};
pub use pipeline::{Compiled, compile, validate};
pub use stack_pointer::StackPointer;
pub use wasmparser;
