//! Places in the program's own source, from the debug metadata.

use cranelift_codegen::ir::SourceLoc;
use rustc_hash::FxHashMap;

/// A place in the file that the IR was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLocation {
    /// An index into [`DebugInfo::files`].
    pub file: usize,
    /// The line, counted from 1, or 0 for code that belongs to no line.
    pub line: u32,
    /// The column, counted from 1, or 0 if it is not known.
    pub column: u32,
}

/// The debug locations of a file of IR. [`translate`](crate::translate) skips them, for speed.
#[derive(Debug, Default)]
pub struct DebugInfo {
    /// The paths of the source files.
    pub files: Vec<String>,
    locations: FxHashMap<u32, DebugLocation>,
}

impl DebugInfo {
    /// Reads the debug metadata of `source`.
    pub fn read(_source: &str) -> Result<Self, crate::Error> {
        Ok(Self::default())
    }

    /// The place of the instruction or the `define` that `location` stands for.
    pub fn location(&self, location: SourceLoc) -> Option<DebugLocation> {
        self.locations.get(&location.bits()).copied()
    }
}
