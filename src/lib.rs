//! Cranelift back ends for 32-bit Arm and MSP430.
//!
//! [`lookup`] finds a [`Target`]. Give it to an [`McuModule`] to write an ELF object, or call
//! [`Target::compile_function`] to place the code yourself. What CLIF cannot say (volatile
//! accesses, interrupt handlers, variadics) is in [`ext`].

#![forbid(unsafe_code)]

mod abi;
#[doc(hidden)]
pub mod analysis;
mod assembler;
pub mod code;
mod error;
pub mod ext;
mod ir;
mod isa;
mod isle;
mod layout;
mod legalize;
mod lower;
mod machine;
mod module;
mod optimize;
mod outline;
mod pipeline;
mod postalloc;
pub mod program;
mod regalloc;
pub mod target;

pub use abi::helpers;
pub use error::{Error, Result};
pub use module::{
    Denormals, FunctionError, McuBuilder, McuModule, SectionGroup, SourceAbi, SourceFile,
    SourcePosition, Temperature, Visibility,
};
pub use pipeline::pass_names;
pub use target::{Target, TargetBuilder, TargetError, lookup, lookup_by_name};
