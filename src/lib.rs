//! Cranelift back ends for 32-bit Arm and MSP430.
//!
//! [`lookup`] finds a [`Target`]. Give it to an [`McuModule`] to write an ELF object, or call
//! [`Target::compile_function`] to place the code yourself. What CLIF cannot say (volatile
//! accesses, interrupt handlers, variadics) is in [`ext`].

#![forbid(unsafe_code)]

mod abi;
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
mod regalloc;
pub mod target;

pub use abi::helpers;
pub use error::{Error, Result};
pub use module::{FunctionError, McuBuilder, McuModule, SourceFile, SourcePosition};
pub use target::{Target, TargetBuilder, TargetError, lookup, lookup_by_name};

/// The names by which the pipeline still calls the passes of `postalloc`.
mod polish {
    pub use crate::postalloc::{
        block_placement as order, branch_islands as relays, copy_propagation as copies,
        dce as dead_code, if_conversion as predicate, landing_pads as landings,
        simplify_cfg as flow, speculation as speculate, trap_handlers as traps,
    };

    pub mod tails {
        pub use crate::postalloc::tail_duplication::{
            duplicate_branches as duplicate_tests, duplicate_returns as duplicate_exits,
        };
        pub use crate::postalloc::tail_merging::run as merge;
    }
}
