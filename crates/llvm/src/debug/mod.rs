//! The debug metadata: places in the program's own source, its types and its variables.

mod entries;
mod expression;
mod globals;
mod metadata;
mod scopes;

pub use entries::{Entries, Made};
pub use expression::{Computed, Operand, evaluate, fragment, is_plain};
pub use metadata::{Field, Metadata, Node};
pub use scopes::Scopes;

use crate::Error;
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

/// The debug locations of a file of IR.
#[derive(Debug, Default)]
pub struct DebugInfo {
    /// The paths of the source files.
    pub files: Vec<String>,
    locations: FxHashMap<u32, DebugLocation>,
}

impl DebugInfo {
    /// Reads the debug metadata of `source`.
    pub fn read(source: &str) -> Result<Self, Error> {
        let metadata = Metadata::scan(source).map_err(|error| error.locate(source))?;
        let (mut info, mut files) = (Self::default(), FxHashMap::default());
        let mut attachments = Vec::from_iter(&metadata.locations);
        attachments.sort_unstable();
        for (&ir_line, &node) in attachments {
            let node = metadata.get(node);
            let Some(file) = metadata.file_of(node) else { continue };
            let file = *files.entry(metadata.get(file).path()).or_insert_with_key(|path| {
                info.files.push(path.display().to_string());
                info.files.len() - 1
            });
            let [line, column] = ["line", "column"].map(|name| node.word(name));
            info.locations.insert(ir_line, DebugLocation { file, line, column });
        }
        Ok(info)
    }

    /// The place of the instruction or the `define` that `location` stands for.
    pub fn location(&self, location: SourceLoc) -> Option<DebugLocation> {
        self.locations.get(&location.bits()).copied()
    }
}
