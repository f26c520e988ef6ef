//! LLVM IR text as an input to cranelift-mcu.

mod debug;
mod error;

pub use debug::{DebugInfo, DebugLocation};
pub use error::Error;

use cranelift_codegen::ir::Function;
use cranelift_mcu::McuModule;
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;

/// The functions of a file of IR, ready for `McuModule::define_functions`.
///
/// The bits of each instruction's `SourceLoc` are its line in the IR, counted from 1.
#[non_exhaustive]
pub struct Translation {
    /// Every function that the file defines, in order.
    pub functions: Vec<(FuncId, Function)>,
    /// The line of each function's `define`.
    pub lines: FxHashMap<FuncId, u32>,
}

/// Declares everything that `source` names in `module`, defines its data, and translates its functions.
pub fn translate(_source: &str, _module: &mut McuModule) -> Result<Translation, Error> {
    Err(Error { message: "LLVM IR cannot be read yet".into(), line: 1, column: 1, offset: 0, function: None })
}
