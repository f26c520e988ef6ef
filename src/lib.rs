//! Cranelift back ends for 32-bit Arm and MSP430.
//!
//! [`lookup`] finds a [`Target`]. Give it to an [`McuModule`] to write an ELF object, or call
//! [`Target::compile_function`] to place the code yourself. What CLIF cannot say (volatile
//! accesses, interrupt handlers, variadics) is in [`ext`].

#![forbid(unsafe_code)]

// Each module may use only those before it. The blank lines keep rustfmt from sorting them.

// What is compiled, and for what.
mod error;
pub mod target;

pub mod debug;

pub mod code;
pub mod ext;

mod abi;
#[doc(hidden)]
pub mod analysis;
mod assembler;
mod stand_in;
mod tracking;

mod ir;

// The stages that all instruction sets share.
mod scalar;

pub mod program;

mod legalize;
mod optimize;

mod machine;

mod lower;
mod regalloc;

mod layout;
mod postalloc;

mod locate;
mod outline;

// The instruction sets, and what drives the stages.
mod isa;

mod pipeline;

mod module;

pub use abi::helpers;
pub use debug::{SourceFile, SourcePosition};
pub use error::{Error, Result};
pub use module::{
    Denormals, FunctionError, McuBuilder, McuModule, SectionGroup, SourceAbi, Temperature,
    Visibility,
};
pub use pipeline::{Assembled, pass_names};
pub use target::{Target, TargetBuilder, TargetError, lookup, lookup_by_name};
