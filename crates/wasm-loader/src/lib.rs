//! A `no_std` loader for cranelift-mcu's WebAssembly module images.
//!
//! An image runs in place, from any address that is a multiple of 8. [`Image::parse`] checks its
//! format version, CPU and checksum, and [`Image::instantiate`] checks its imports.
//!
//! **An image is trusted native code.** The sandbox is in the instructions that the compiler
//! wrote, and the checksum detects damage, not forgery.
//!
//! ```no_run
//! use cranelift_mcu_wasm_loader::{Cpu, Error, Image, Import, Limits};
//!
//! static IMPORTS: [Import<u32>; 1] = [Import {
//!     module: "env",
//!     name: "set_led",
//!     signature: "i:",
//!     call: |led, _memory, slots| Ok(*led = slots[0] as u32),
//! }];
//!
//! # fn run<'a>(flash: &'a [u8], ram: &'a mut [u64]) -> Result<(), Error<'a>> {
//! let image = Image::parse(flash, Cpu::CORTEX_M4)?;
//! let limits = Limits { stack: 2048, fuel: 10_000 };
//! let mut led = 0;
//! // SAFETY: the image came from the compiler, and lies in memory that can be executed.
//! let mut instance = unsafe { image.instantiate(ram, &IMPORTS, &mut led, limits) }?;
//! let mut slots = [2, 3];
//! instance.call(&mut led, "add", "ii:i", &mut slots)?;
//! assert_eq!(slots[0] as u32, 5);
//! # Ok(()) }
//! ```

#![no_std]

pub mod abi;
mod cpu;
mod image;
#[expect(unsafe_code, reason = "it calls native code")]
mod instance;
#[expect(unsafe_code, reason = "it reaches into an instance")]
mod memory;
#[expect(unsafe_code, reason = "it calls native code")]
mod task;
#[expect(unsafe_code, reason = "it reaches into an instance")]
mod trace;
mod trap;

pub use cpu::Cpu;
pub use image::{Error, Export, Image, ImportName, checksum};
pub use instance::{
    AsyncHost, Binding, HostFunction, Import, Instance, Interrupter, Limits, ReentrantImport,
};
pub use memory::{AnyMemory, GuestMemory};
pub use trace::Backtrace;
pub use trap::Trap;

/// [`Trap`] and the types of [`abi`], in C.
pub const C_TYPES: &str = include_str!("../include/mcu_wasm.h");

/// The source of [`GuestMemory`] and [`AnyMemory`], for a module whose parent has a `Trap`.
pub const RUST_MEMORY: &str = include_str!("memory.rs");

/// The source of [`abi::Task`] and of what runs one, for generated bindings.
pub const RUST_TASK: &str = include_str!("task.rs");

/// The source of [`Backtrace`] and of what it is made from, for generated bindings.
pub const RUST_TRACE: &str = include_str!("trace.rs");
