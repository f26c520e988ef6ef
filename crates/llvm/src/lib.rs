//! LLVM IR text as an input to cranelift-mcu.
//!
//! [`translate`] reads what clang and rustc write for Arm and MSP430, and gives CLIF. Where
//! the IR is to have a say in the module's target, use [`Ir`].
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
//! let object = module.emit()?;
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
mod linking;
mod offset;
mod parse;
mod section_anchors;
mod signature;
mod subtarget;
mod symbols;
mod vocabulary;

pub use ast::Linkage;
pub use debug::{DebugInfo, DebugLocation};
pub use error::Error;
pub use linking::Symbol;

use cranelift_codegen::ir::Function;
use cranelift_mcu::ext::Attribute;
use cranelift_mcu::{McuModule, Target};
use cranelift_module::{FuncId, FuncOrDataId};
use error::Diag;
use rustc_hash::{FxHashMap, FxHashSet};
use subtarget::{Subtargets, Triple};
use symbols::Unit;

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
    /// What the IR asks to be warned of.
    pub warnings: Vec<Warning>,
    /// The functions whose frames earn a warning if they are over so many bytes.
    pub frame_limits: Vec<(FuncId, u32)>,
}

/// Something for the user to know, which does not stop the file from compiling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The line, counted from 1.
    pub line: u32,
    /// What is wrong.
    pub message: String,
}

/// Declares everything that `source` names in `module`, defines its data, and translates its functions.
///
/// The module's target counts as the one that the user asks for: see [`Ir::target`].
pub fn translate(source: &str, module: &mut McuModule) -> Result<Translation, Error> {
    let asked = module.target().clone();
    Ir::parse(source)?.translate(&asked, module)
}

/// A file of IR that has been parsed.
pub struct Ir<'s> {
    source: &'s str,
    module: ast::Module<'s>,
    anchors: FxHashSet<ast::GlobalId>,
}

impl<'s> Ir<'s> {
    /// Parses the text of a `.ll` file.
    pub fn parse(source: &'s str) -> Result<Self, Error> {
        let module = parse::parse(source).map_err(|error| error.locate(source))?;
        Ok(Self { source, anchors: module.anchors(), module })
    }

    /// Our triple for the IR's `target triple`, if it has one.
    pub fn triple(&self) -> Result<Option<String>, Error> {
        let triple = self.located(Triple::of(&self.module))?;
        self.located(triple.as_ref().map(Triple::checked_name).transpose())
    }

    /// Whether the front end was asked for debugging information. [`Self::translate`] then gives the
    /// module its lines, types and variables.
    pub fn has_debug_info(&self) -> bool {
        self.module.has_debug_info
    }

    /// The target to make the module with, given the one that the user asks for.
    ///
    /// It is an error if the two have different ABIs. Otherwise the IR's CPU and features apply,
    /// and a restriction from either side holds.
    pub fn target(&self, asked: &Target) -> Result<Target, Error> {
        self.located(Subtargets::new(&self.module, asked).and_then(|all| all.module_target()))
    }

    /// As [`translate`], where `asked` is what [`Self::target`] was given.
    pub fn translate(&self, asked: &Target, module: &mut McuModule) -> Result<Translation, Error> {
        self.located(lower(self.source, &self.module, asked, module))
    }

    fn located<T>(&self, result: error::Result<T>) -> Result<T, Error> {
        result.map_err(|error| error.locate(self.source))
    }
}

fn lower(
    text: &str,
    ir: &ast::Module<'_>,
    asked: &Target,
    module: &mut McuModule,
) -> error::Result<Translation> {
    let subtargets = Subtargets::new(ir, asked)?;
    if let Some(level) = ir.flags.pic.or(ir.flags.pie)
        && !module.target().flags().is_pic()
    {
        let message = "this IR is position-independent, so the module needs the setting `is_pic`";
        return Err(Diag::new(message).at(level.offset));
    }
    let unit = Unit::declare(ir, module)?;
    let (mut translation, mut notes) = (Translation::default(), function::Notes::default());
    let metadata = ir.has_debug_info.then(|| debug::Metadata::scan(text)).transpose()?;
    let mut made = debug::Made::default();
    for &global in &ir.order {
        let definition = &ir.globals[global];
        if let (ast::Item::Function(function), symbols::Symbol::Function(id)) =
            (&definition.item, unit.symbols[global])
            && let Some(body) = function.body.as_ref().filter(|_| definition.is_defined())
        {
            let subtarget = subtargets.of(function);
            let source = function::Source { global, id, function, body, subtarget };
            let locate = |error: Diag| error.at(definition.offset).in_function(&definition.name);
            let entries = metadata.as_ref().map(|it| debug::Entries::new(it, &mut made));
            let translated = function::translate(&unit, source, module, &mut notes, entries);
            translation.functions.push((id, translated.map_err(locate)?));
            translation.lines.insert(id, function.line);
            for attribute in ir.attributes(&function.attributes) {
                if let ast::Attribute::FrameLimit(bytes) = *attribute {
                    translation.frame_limits.push((id, bytes));
                }
            }
        }
    }
    if let Some(metadata) = &metadata {
        let mut entries = debug::Entries::new(metadata, &mut made);
        entries.describe_units(&unit, module);
        entries.finish(module);
    }
    let not_inlined: FxHashSet<_> =
        notes.not_inlined.iter().filter_map(|&callee| unit.item(callee).ok()).collect();
    for (id, function) in &mut translation.functions {
        if not_inlined.contains(&FuncOrDataId::Func(*id)) {
            Attribute::NoInline.apply(function);
        }
    }
    Ok(Translation { warnings: notes.warnings, ..translation })
}
