//! What the assembler makes of a text: sections and symbols, which a module adds to its own.

use super::RelocKind;
use cranelift_entity::{PrimaryMap, entity_impl};
use gimli::write::CallFrameInstruction;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// The first is where the text starts: `.text`, or the function that it is a part of.
    pub sections: Vec<Section>,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub frames: Vec<Frame>,
    /// Arm's build attributes, by tag.
    pub attributes: Vec<(u32, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section {
    pub header: Header,
    pub alignment: u32,
    pub size: u32,
    /// Empty if the section takes no room in the file.
    pub bytes: Vec<u8>,
    pub relocs: Vec<Reloc>,
    /// Symbols that the linker must bring in with the section, and the offsets that need them.
    pub dependencies: Vec<(u32, SymbolId)>,
    /// What the bytes are, from each offset on.
    pub contents: Vec<(u32, Content)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Header {
    pub name: String,
    pub kind: u32,
    pub flags: u32,
    /// Its name, and whether it is a comdat.
    pub group: Option<(String, bool)>,
    /// The symbol whose section this one is kept and dropped with.
    pub link: Option<String>,
    /// Tells it from other sections of its name.
    pub unique: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Data,
    Thumb,
    /// A32, or MSP430's instructions.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    pub offset: u32,
    pub kind: RelocKind,
    pub symbol: SymbolId,
    pub addend: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub definition: Option<Definition>,
    pub attributes: Attributes,
    /// Whether a relocation or a table needs it.
    pub is_used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// With whether it stands in Thumb code.
    Label {
        section: usize,
        offset: u32,
        thumb: bool,
    },
    Constant(i64),
    Alias {
        original: SymbolId,
        offset: i64,
    },
    Common {
        size: u32,
        alignment: u32,
    },
}

/// What directives have said of a symbol, in ELF's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub binding: Option<u8>,
    pub visibility: Option<u8>,
    pub kind: Option<u8>,
    pub size: Option<u32>,
}

/// How to find the caller's frame, from each offset in the section onwards.
pub type Rules = Vec<(u32, CallFrameInstruction)>;

/// The code between `.cfi_startproc` and `.cfi_endproc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub start: SymbolId,
    pub range: Range<u32>,
    pub rules: Rules,
}

/// What a function's inline assembly has beyond its bytes, relocations and calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inline {
    /// The function's own section is left empty.
    pub object: Object,
    /// The function's bytes that are assembly. They are exact if it has calls, labels or rules.
    pub ranges: Vec<Range<u32>>,
    pub has_calls: bool,
    pub rules: Rules,
    pub unwinding: Unwinding,
}

/// What Arm's unwind tables say of a function that has assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unwinding {
    AsCompiled,
    Opcodes(Vec<u8>),
    Impossible,
}

/// What assembly leaves for the assembly that follows it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// `None` has been purged.
    pub macros: FxHashMap<String, Option<Arc<Macro>>>,
    pub constants: FxHashMap<String, i64>,
    /// The names that `.req` has given to registers, in lower case.
    pub registers: FxHashMap<String, String>,
    /// The labels that are known by another name, to keep them from other files'.
    pub renamed: FxHashMap<String, String>,
    /// Where `.include` and `.incbin` look.
    pub folders: Vec<PathBuf>,
}

/// What a module tells the inline assembly of one function.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub scope: Arc<Scope>,
    /// Tells the function from the module's others.
    pub function: u32,
}

#[derive(Debug)]
pub struct Macro {
    pub parameters: Vec<Parameter>,
    pub body: String,
}

#[derive(Debug, Default)]
pub struct Parameter {
    pub name: String,
    pub default: String,
    pub is_required: bool,
    /// It takes all the arguments that are left.
    pub is_variadic: bool,
}

impl Symbol {
    /// Whether its name is one that an object leaves out, unless something needs it.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with(".L")
    }
}

impl Attributes {
    /// Whether other objects see it.
    pub fn is_global(self) -> bool {
        self.binding.is_some_and(|binding| binding != object::elf::STB_LOCAL)
    }

    /// These, and for what they do not say, `earlier`.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            binding: self.binding.max(earlier.binding),
            visibility: self.visibility.or(earlier.visibility),
            kind: self.kind.or(earlier.kind),
            size: self.size.or(earlier.size),
        }
    }
}

/// A name that no other file's text can have.
pub fn private_name(name: &str, file: usize) -> String {
    format!("{name}\u{1}{file}")
}

/// A name as the object has it.
pub fn plain_name(name: &str) -> &str {
    name.split_once('\u{1}')
        .filter(|it| !it.0.is_empty() && it.1.parse::<usize>().is_ok())
        .map_or(name, |it| it.0)
}
