//! Reading `.clif` files.
//!
//! `cranelift-reader` parses the functions. It rejects our triples, so the header is read here.

mod directives;
mod header;
mod module;

pub use header::{Header, Line};
pub use module::declare;

use crate::expectations::Case;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{self, ExternalName, GlobalValueData, SourceLoc, UserFuncName};
use cranelift_codegen::isa::CallConv;
use cranelift_module::Linkage;
use cranelift_reader::{Details, ParseOptions};
use directives::{Data, Item, Placement};
use std::collections::HashSet;
use std::fmt;

/// A fault in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
}

impl Error {
    pub(crate) fn new(line: usize, message: impl fmt::Display) -> Self {
        Self { line, message: message.to_string() }
    }

    /// Whether it is the compiler's fault, and not the file's.
    pub(crate) fn is_internal(&self) -> bool {
        self.message.contains(crate::compile::INTERNAL)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for Error {}

/// A parsed file.
pub struct File {
    /// The lines before the first function.
    pub header: Header,
    /// The comments before the first function.
    pub preamble: Vec<Comment>,
    /// The functions, in order.
    pub functions: Vec<Function>,
    data: Vec<Data>,
    /// The lines of assembly outside functions, each with its number.
    assembly: Vec<(usize, String)>,
}

/// A function and the comments in and after it.
///
/// Each instruction's `SourceLoc` is its line, and every symbol is named as `%name` is.
#[derive(Clone)]
pub struct Function {
    /// Its symbol: `name` for `%name`, and `u0:1` for `u0:1`.
    pub name: String,
    /// The line where it starts.
    pub line: usize,
    /// Its CLIF.
    pub clif: ir::Function,
    /// Its comments.
    pub comments: Vec<Comment>,
    placement: Placement,
}

/// A comment.
#[derive(Clone)]
pub struct Comment {
    /// Its line.
    pub line: usize,
    /// What it follows.
    pub entity: AnyEntity,
    /// Its text, from the `;` on.
    pub text: String,
}

impl Comment {
    /// The rest of a comment of the form `; keyword: rest`.
    pub fn directive(&self, keyword: &str) -> Option<&str> {
        let text = self.text.trim_start_matches(';').trim_start();
        Some(text.strip_prefix(keyword)?.strip_prefix(':')?.trim())
    }
}

/// A name that a file defines or refers to.
pub struct Symbol<'a> {
    /// The name, without its `%`.
    pub name: &'a str,
    /// The line of its definition, or of the first definition that refers to it.
    pub line: usize,
    /// `Import` if the file does not define it.
    pub linkage: Linkage,
    /// Whether it is defined as a function.
    pub is_function: bool,
    /// Whether it is defined as a thread-local variable.
    pub is_thread_local: bool,
}

impl File {
    /// Its definitions, and then each other name that they use.
    pub fn symbols(&self) -> Vec<Symbol<'_>> {
        let functions = self.functions.iter().map(|it| (&it.name, it.line, &it.placement, true));
        let data = self.data.iter().map(|it| (&it.name, it.line, &it.placement, false));
        let mut symbols =
            Vec::from_iter(functions.chain(data).map(|(name, line, placement, is_function)| {
                let &Placement { linkage, thread_local, .. } = placement;
                Symbol { name, line, linkage, is_function, is_thread_local: thread_local }
            }));
        let in_code = self.functions.iter().flat_map(|function| {
            function
                .references()
                .filter_map(|name| Some((str::from_utf8(name).ok()?, function.line)))
        });
        let in_data = self.data.iter().flat_map(|data| {
            data.items.iter().filter_map(|item| match item {
                Item::Address(name, _) => Some((&**name, data.line)),
                _ => None,
            })
        });
        let mut seen: HashSet<_> = symbols.iter().map(|symbol| symbol.name).collect();
        for (name, line) in in_code.chain(in_data).filter(|&(name, _)| seen.insert(name)) {
            let linkage = Linkage::Import;
            symbols.push(Symbol {
                name,
                line,
                linkage,
                is_function: false,
                is_thread_local: false,
            });
        }
        symbols
    }

    /// Keeps only the definitions whose names pass a test.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.functions.retain(|function| keep(&function.name));
        self.data.retain(|data| keep(&data.name));
    }

    /// Whether it defines nothing.
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.data.is_empty() && self.assembly.is_empty()
    }

    /// Parses a file's text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (header, body) = Header::split(&text);
        check_numbers(&body)?;
        // Tests of the mid-end are written against `clif-util`'s default, which shows in their text.
        let mid_end = header.tests.iter().any(|test| test.words[0] == "optimize");
        let default_calling_convention = if mid_end { CallConv::Fast } else { CallConv::SystemV };
        let options = ParseOptions { default_calling_convention, ..ParseOptions::default() };
        let parsed = cranelift_reader::parse_test(&body, options)
            .map_err(|error| Error::new(error.location.line_number.max(1), error.message))?;

        let newlines: Vec<_> = body.match_indices('\n').map(|(offset, _)| offset).collect();
        let locate = |comments: &[cranelift_reader::Comment]| {
            let comment = |comment: &cranelift_reader::Comment| {
                let offset = comment.text.as_ptr().addr() - body.as_ptr().addr();
                let line = 1 + newlines.partition_point(|&newline| newline < offset);
                Comment { line, entity: comment.entity, text: comment.text.trim_end().into() }
            };
            comments.iter().map(comment).collect::<Vec<_>>()
        };
        let functions: Vec<_> = (parsed.functions.into_iter())
            .map(|(clif, details)| Function::new(clif, &details, locate(&details.comments)))
            .collect::<Result<_, _>>()?;
        let preamble = locate(&parsed.preamble_comments);
        let comments =
            preamble.iter().chain(functions.iter().flat_map(|function| &function.comments));
        let statement = |it: &Comment| Some((it.line, it.directive("asm")?.to_owned()));
        let assembly = comments.clone().filter_map(statement).collect();
        let data = comments.filter_map(Data::parse).collect::<Result<_, _>>()?;
        Ok(Self { header, preamble, functions, data, assembly })
    }
}

impl Function {
    fn new(
        mut clif: ir::Function,
        details: &Details,
        comments: Vec<Comment>,
    ) -> Result<Self, Error> {
        let line = details.location.line_number;
        let name = match &clif.name {
            UserFuncName::User(name) => name.to_string(),
            UserFuncName::Testcase(name) => String::from_utf8_lossy(name.raw()).into(),
        };
        let instructions: Vec<_> =
            (clif.layout.blocks()).flat_map(|block| clif.layout.block_insts(block)).collect();

        // A module gives `u0:1` a meaning of its own, so the file's use of it becomes a plain name.
        let numbered = std::mem::replace(&mut clif.params, ir::Function::new().params);
        for symbol in symbols(&mut clif) {
            if let ExternalName::User(reference) = *symbol {
                let name = numbered.user_named_funcs().get(reference);
                let name =
                    name.ok_or_else(|| Error::new(line, format!("{reference} has no name")))?;
                *symbol = ExternalName::testcase(name.to_string());
            }
        }
        for instruction in instructions {
            let place = details.map.location(instruction.into()).unwrap_or(details.location);
            clif.set_srcloc(instruction, SourceLoc::new(place.line_number as u32));
        }
        Ok(Self { name, line, clif, placement: Placement::of_function(&comments)?, comments })
    }

    /// The line of its last instruction.
    pub(crate) fn last_line(&self) -> usize {
        let last =
            self.clif.layout.last_block().and_then(|block| self.clif.layout.last_inst(block));
        last.map_or(self.line, |instruction| self.clif.srcloc(instruction).bits() as usize)
    }

    pub(crate) fn case(&self) -> Case<'_> {
        let Self { name, line, comments, .. } = self;
        Case { name, line: *line, last_line: self.last_line(), comments }
    }

    /// The symbols that it names, in `%name` form without the `%`.
    pub(crate) fn references(&self) -> impl Iterator<Item = &[u8]> {
        let data = self.clif.global_values.values().filter_map(|value| match value {
            GlobalValueData::Symbol { name, .. } => Some(name),
            _ => None,
        });
        let functions = self.clif.dfg.ext_funcs.values().map(|function| &function.name);
        functions.chain(data).filter_map(|name| match name {
            ExternalName::TestCase(name) => Some(name.raw()),
            _ => None,
        })
    }

    /// The line and the text of an error from compiling this function.
    pub fn explain(&self, error: &cranelift_mcu::Error) -> Error {
        let place = |entity| match entity {
            AnyEntity::Inst(instruction) => self.clif.srcloc(instruction),
            _ => SourceLoc::default(),
        };
        let (location, message) = match error {
            cranelift_mcu::Error::Unsupported { location, .. } => (*location, error.to_string()),
            cranelift_mcu::Error::Verifier(errors) if !errors.is_empty() => {
                (place(errors.0[0].location), errors.0[0].message.clone())
            }
            _ => (SourceLoc::default(), error.to_string()),
        };
        let line = if location.is_default() { self.line } else { location.bits() as usize };
        Error::new(line, format!("in function `{}`: {message}", self.name))
    }
}

/// Refuses an entity such as `v4000000000`, for which the reader would make all the ones before it.
fn check_numbers(text: &str) -> Result<(), Error> {
    const LIMIT: u64 = 4_000_000;
    const ENTITIES: [&str; 12] = [
        "v",
        "ss",
        "dss",
        "dt",
        "gv",
        "fn",
        "sig",
        "const",
        "block",
        "region",
        "tag",
        "userextname",
    ];
    for (line, number) in text.lines().zip(1..) {
        let code = line.split(';').next().unwrap_or_default();
        for word in code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '%') {
            let (entity, digits) =
                word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            if digits.parse().is_ok_and(|index: u64| index >= LIMIT) && ENTITIES.contains(&entity) {
                return Err(Error::new(
                    number,
                    format!("`{word}` is over the limit: numbers must be below {LIMIT}"),
                ));
            }
        }
    }
    Ok(())
}

/// Every place where a function names a symbol.
fn symbols(clif: &mut ir::Function) -> impl Iterator<Item = &mut ExternalName> {
    let data = clif.stencil.global_values.values_mut().filter_map(|value| match value {
        GlobalValueData::Symbol { name, .. } => Some(name),
        _ => None,
    });
    clif.stencil.dfg.ext_funcs.values_mut().map(|function| &mut function.name).chain(data)
}
