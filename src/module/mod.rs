//! The `cranelift_module::Module` that writes ELF objects. Only the signatures are here so far.
#![expect(missing_docs, unused_variables)]

use crate::code::CompiledFunction;
use crate::{Error, Target};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, LibCall, Signature, SourceLoc};
use cranelift_codegen::{Context, isa::TargetIsa};
use cranelift_module::*;
use cranelift_object::ObjectProduct;

pub struct McuBuilder {}

impl McuBuilder {
    pub fn new(
        target: Target,
        name: impl Into<Vec<u8>>,
        libcall_names: Box<dyn Fn(LibCall) -> String + Send + Sync>,
    ) -> ModuleResult<Self> {
        unimplemented!()
    }
    /// On by default.
    pub fn per_function_section(&mut self, on: bool) -> &mut Self {
        self
    }
    /// On by default.
    pub fn per_data_object_section(&mut self, on: bool) -> &mut Self {
        self
    }
    /// Keeps the text that [`McuModule::assembly`] needs.
    pub fn listing(&mut self, on: bool) -> &mut Self {
        self
    }
}

/// A function that could not be defined.
#[derive(Debug, thiserror::Error)]
#[error("in function `{name}`: {error}")]
pub struct FunctionError {
    pub function: FuncId,
    pub name: String,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile(u32);

/// Lines and columns count from 1, and 0 means that one is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    pub file: SourceFile,
    pub line: u32,
    pub column: u32,
}

/// `Linkage::Preemptible` is a weak symbol, defined or not. A `%name` in CLIF is the symbol of that name.
pub struct McuModule {}

impl McuModule {
    pub fn new(builder: McuBuilder) -> Self {
        unimplemented!()
    }
    pub fn target(&self) -> &Target {
        unimplemented!()
    }
    /// Compiles functions together, in parallel. Set their sections first.
    pub fn define_functions(
        &mut self,
        functions: Vec<(FuncId, Function)>,
    ) -> Result<(), FunctionError> {
        unimplemented!()
    }
    pub fn compiled(&self, function: FuncId) -> Option<&CompiledFunction> {
        unimplemented!()
    }
    /// For data, use `DataDescription::set_custom_section`.
    pub fn set_section(&mut self, function: FuncId, section: &str) -> ModuleResult<()> {
        unimplemented!()
    }
    pub fn set_alignment(&mut self, function: FuncId, bytes: u32) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Puts the handler's address in the section `__interrupt_vector_{vector}`.
    pub fn set_interrupt_vector(&mut self, handler: FuncId, vector: &str) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Defines the declared `alias` as `offset` bytes into `original`, which this module defines.
    pub fn define_alias(
        &mut self,
        alias: FuncOrDataId,
        original: FuncOrDataId,
        offset: u32,
    ) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Priority 65535 is the default one.
    pub fn add_constructor(&mut self, function: FuncId, priority: u16) -> ModuleResult<()> {
        unimplemented!()
    }
    pub fn add_destructor(&mut self, function: FuncId, priority: u16) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Keeps a symbol through `--gc-sections`, as `llvm.used` does.
    pub fn retain(&mut self, item: FuncOrDataId) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Says that a constant's address does not matter (`unnamed_addr`), so the linker may merge it.
    pub fn allow_merging(&mut self, data: DataId) -> ModuleResult<()> {
        unimplemented!()
    }
    /// Line tables are written if any file is added.
    pub fn add_source_file(&mut self, path: &std::path::Path) -> SourceFile {
        unimplemented!()
    }
    /// Says what a `SourceLoc` means, in every function.
    pub fn describe_location(&mut self, location: SourceLoc, position: SourcePosition) {
        unimplemented!()
    }
    /// Says where a function starts.
    pub fn describe_function(
        &mut self,
        function: FuncId,
        position: SourcePosition,
    ) -> ModuleResult<()> {
        unimplemented!()
    }
    /// The whole module as assembly text. It needs [`McuBuilder::listing`].
    pub fn assembly(&self) -> ModuleResult<String> {
        unimplemented!()
    }
    /// Checks that all that must be defined is.
    pub fn check(&self) -> ModuleResult<()> {
        unimplemented!()
    }
    pub fn finish(self) -> ObjectProduct {
        unimplemented!()
    }
}

impl Module for McuModule {
    fn isa(&self) -> &dyn TargetIsa {
        unimplemented!()
    }
    fn declarations(&self) -> &ModuleDeclarations {
        unimplemented!()
    }
    fn declare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        unimplemented!()
    }
    fn declare_anonymous_function(&mut self, signature: &Signature) -> ModuleResult<FuncId> {
        unimplemented!()
    }
    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        writable: bool,
        tls: bool,
    ) -> ModuleResult<DataId> {
        unimplemented!()
    }
    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        unimplemented!()
    }
    fn define_function_with_control_plane(
        &mut self,
        func: FuncId,
        ctx: &mut Context,
        _: &mut ControlPlane,
    ) -> ModuleResult<()> {
        unimplemented!()
    }
    fn define_function_bytes(
        &mut self,
        func: FuncId,
        alignment: u64,
        bytes: &[u8],
        relocs: &[ModuleReloc],
    ) -> ModuleResult<()> {
        unimplemented!()
    }
    fn define_data(&mut self, id: DataId, data: &DataDescription) -> ModuleResult<()> {
        unimplemented!()
    }
}
