//! What a front end's source locations mean.

use super::McuModule;
use cranelift_codegen::ir::SourceLoc;
use cranelift_module::{FuncId, FuncOrDataId, ModuleResult};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

/// A file that was given to [`McuModule::add_source_file`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile(pub(super) u32);

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    /// The file.
    pub file: SourceFile,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1, or 0 if it is not known.
    pub column: u32,
}

#[derive(Default)]
pub(super) struct Sources {
    pub files: Vec<PathBuf>,
    pub positions: FxHashMap<SourceLoc, SourcePosition>,
}

impl McuModule {
    /// Adds a source file, and so asks for line tables. The first one names the compilation unit.
    pub fn add_source_file(&mut self, path: &Path) -> SourceFile {
        self.sources.files.push(path.to_owned());
        SourceFile(self.sources.files.len() as u32 - 1)
    }

    /// Says what a source location means, in every function of the module.
    pub fn describe_location(&mut self, location: SourceLoc, position: SourcePosition) {
        self.sources.positions.insert(location, position);
    }

    /// Says where a function starts.
    pub fn describe_function(
        &mut self,
        function: FuncId,
        position: SourcePosition,
    ) -> ModuleResult<()> {
        self.items.get_mut(FuncOrDataId::Func(function))?.source = Some(position);
        Ok(())
    }
}
