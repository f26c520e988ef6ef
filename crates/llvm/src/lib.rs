//! LLVM IR text as an input to cranelift-mcu.
//!
//! [`translate`] reads what clang and rustc write for Arm and MSP430, and gives CLIF.
//!
//! ```
//! use cranelift_codegen::settings::{self, Flags};
//! use cranelift_mcu::{McuBuilder, McuModule};
//!
//! let target = cranelift_mcu::lookup_by_name("thumbv7m-none-eabi")?.finish(Flags::new(settings::builder()))?;
//! let mut module = McuModule::new(McuBuilder::new(target, "twice", cranelift_module::default_libcall_names())?);
//! let source = "define i32 @twice(i32 %x) { %y = shl i32 %x, 1  ret i32 %y }";
//! let translation = cranelift_mcu_llvm::translate(source, &mut module)?;
//! module.define_functions(translation.functions)?;
//! let object = module.finish().emit()?;
//! # assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ast;
mod data;
mod debug;
mod error;
mod function;
mod layout;
mod limits;
mod offset;
mod parse;
mod signature;
mod symbols;
mod vocabulary;

pub use debug::{DebugInfo, DebugLocation};
pub use error::Error;

use cranelift_codegen::ir::Function;
use cranelift_mcu::McuModule;
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;
use symbols::{Symbol, Unit};

/// The functions of a file of IR, ready for [`McuModule::define_functions`].
///
/// The bits of each instruction's `SourceLoc` are its line in the IR, counted from 1.
#[derive(Default)]
#[non_exhaustive]
pub struct Translation {
    /// Every function that the file defines, in order.
    pub functions: Vec<(FuncId, Function)>,
    /// The line of each function's `define`.
    pub lines: FxHashMap<FuncId, u32>,
}

/// Declares everything that `source` names in `module`, defines its data, and translates its functions.
pub fn translate(source: &str, module: &mut McuModule) -> Result<Translation, Error> {
    parse::parse(source).and_then(|ir| lower(&ir, module)).map_err(|fault| fault.locate(source))
}

fn lower(ir: &ast::Module<'_>, module: &mut McuModule) -> error::Result<Translation> {
    let unit = Unit::declare(ir, module)?;
    let mut translation = Translation::default();
    for &global in &ir.order {
        let definition = &ir.globals[global];
        if let (ast::Item::Function(function), Symbol::Function(id)) =
            (&definition.item, unit.symbols[global])
            && let Some(body) = function.body.as_ref().filter(|_| definition.is_defined())
        {
            let source = function::Source { global, id, function, body };
            let locate =
                |fault: error::Fault| fault.at(definition.offset).in_function(&definition.name);
            translation
                .functions
                .push((id, function::translate(&unit, source, module).map_err(locate)?));
            translation.lines.insert(id, function.line);
        }
    }
    Ok(translation)
}
