//! Places in the program's own source, from the debug metadata.

use crate::Error;
use crate::error::Result;
use crate::parse::{Cursor, Kind, text_of};
use cranelift_codegen::ir::SourceLoc;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::path::Path;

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

/// The fields of a metadata node that say where something is.
#[derive(Default)]
struct Node<'s> {
    line: u32,
    column: u32,
    scope: Option<u32>,
    file: Option<u32>,
    directory: Cow<'s, str>,
    filename: Cow<'s, str>,
}

impl DebugInfo {
    /// Reads the debug metadata of `source`.
    pub fn read(source: &str) -> std::result::Result<Self, Error> {
        let Metadata { attachments, nodes } =
            Metadata::scan(source).map_err(|error| error.locate(source))?;
        let (mut info, mut files) = (Self::default(), FxHashMap::default());
        for (ir_line, node) in attachments {
            let Some(node) = nodes.get(&node) else { continue };
            let file = node.file.or_else(|| nodes.get(&node.scope?)?.file);
            let Some(file) = file.and_then(|file| nodes.get(&file)) else { continue };
            let file = *files.entry((&file.directory, &file.filename)).or_insert_with(|| {
                info.files
                    .push(Path::new(&*file.directory).join(&*file.filename).display().to_string());
                info.files.len() - 1
            });
            info.locations
                .insert(ir_line, DebugLocation { file, line: node.line, column: node.column });
        }
        Ok(info)
    }

    /// The place of the instruction or the `define` that `location` stands for.
    pub fn location(&self, location: SourceLoc) -> Option<DebugLocation> {
        self.locations.get(&location.bits()).copied()
    }
}

#[derive(Default)]
struct Metadata<'s> {
    /// Each `!dbg`: the line where its instruction starts, and its node.
    attachments: Vec<(u32, u32)>,
    nodes: FxHashMap<u32, Node<'s>>,
}

impl<'s> Metadata<'s> {
    fn scan(source: &'s str) -> Result<Self> {
        let (mut text, mut metadata) = (Cursor::new(source), Self::default());
        // A `switch` spreads its brackets over many lines, and its metadata follows them.
        let (mut line, mut last_line, mut brackets) = (0, 0, 0u32);
        while text.token.kind != Kind::End {
            let token = text.token;
            if token.line != last_line && brackets == 0 {
                line = token.line;
            }
            last_line = token.line;
            text.advance();
            match token.kind {
                Kind::Punctuation(b'[') => brackets += 1,
                Kind::Punctuation(b']') => brackets = brackets.saturating_sub(1),
                Kind::Metadata if token.text == "dbg" => {
                    metadata
                        .attachments
                        .extend(text.token.text.parse().ok().map(|node| (line, node)));
                }
                Kind::Metadata if let (Ok(number), true) = (token.text.parse(), text.eat(b'=')) => {
                    text.eat_word("distinct");
                    text.advance();
                    if text.eat(b'(') {
                        metadata.nodes.insert(number, Node::read(&mut text)?);
                    }
                }
                _ => {}
            }
        }
        Ok(metadata)
    }
}

impl<'s> Node<'s> {
    fn read(text: &mut Cursor<'s>) -> Result<Self> {
        let mut node = Self::default();
        while !text.eat(b')') && text.token.kind != Kind::End {
            let field = text.token;
            text.skip_keyword()?;
            let number = text.token.text.parse().ok();
            match field.text {
                _ if field.kind != Kind::Label => {}
                "line" => node.line = number.unwrap_or(0),
                "column" => node.column = number.unwrap_or(0),
                "scope" => node.scope = number,
                "file" => node.file = number,
                "directory" => node.directory = text_of(text.token)?,
                "filename" => node.filename = text_of(text.token)?,
                _ => {}
            }
        }
        Ok(node)
    }
}
