//! What passes between the assembler's front end and an instruction set's table.
//!
//! A table is one function from a [`Statement`] to an [`Encoded`] instruction, or to a message
//! without a place. The front end assembles its whole source again until no label moves, so a
//! table keeps nothing between statements but the state of an IT block.

use crate::code::RelocKind;
use smallvec::SmallVec;

/// One instruction, without labels or comments, and with macros, `.req` names and the operands of
/// inline assembly replaced.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    /// In lower case, with all of its suffixes.
    pub mnemonic: &'a str,
    /// Trimmed, and in the case that it was written in.
    pub operands: &'a str,
    /// Where it starts. Only the low two bits are sure to hold after linking.
    pub address: u32,
    /// Its size in the last pass, or zero. Shorter forms are passed over, so that passes end.
    pub least_size: u32,
}

/// Gives expressions their values.
pub trait Evaluate {
    /// The value of all of `expression`, which has no `#` or `:lower16:` before it. A name that is
    /// not defined is an address, so registers and keywords have to be tried first.
    fn value(&mut self, expression: &str) -> Result<Value, String>;

    /// The address of a word in the next literal pool that holds `expression`, for `ldr r0, =x`.
    fn literal(&mut self, expression: &str) -> Result<Address, String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(i64),
    Address(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// How far it is from the instruction's first byte, without a Thumb bit or a bias for the
    /// program counter. Without one, only a form with a [`Fixup`] will do: the one of longest reach.
    pub distance: Option<i32>,
    /// Whether it names a Thumb function.
    pub thumb: bool,
    pub reference: Reference,
}

/// Stands for a symbol and an addend that the front end keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reference(pub usize);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    /// In the order of memory. The field of each fixup is zero.
    pub halfwords: SmallVec<[u16; 4]>,
    pub fixups: SmallVec<[Fixup; 2]>,
    pub flow: Flow,
    /// Whether it may do nothing: it has a condition, or is in an IT block.
    pub conditional: bool,
    pub stack: StackEffect,
}

/// A field that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// In bytes from the instruction's start.
    pub offset: u32,
    pub kind: RelocKind,
    pub reference: Reference,
}

/// Where control goes from an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// To an address, or with `None` to one that is computed: any other write to pc.
    Jump(Option<Reference>),
    Call(Option<Reference>),
    /// `bx lr`, `mov pc, lr`, a pop of pc, `ret` or `reti`.
    Return,
}

/// What an instruction does to the stack pointer, besides the return address of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackEffect {
    #[default]
    None,
    /// It goes down by this many bytes, or up if they are negative.
    Lower(i32),
    /// Any other write, or a change of stack: `mov sp, r0`, `msr msp, r0`, `msr control, r0`.
    Unknown,
}

/// The trimmed parts of `text` between the commas that are outside brackets and quotes.
pub fn split_operands(text: &str) -> SmallVec<[&str; 6]> {
    let (mut parts, mut start, mut depth) = (SmallVec::new(), 0, 0);
    for (at, character) in unquoted(text) {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            ',' if depth == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    if !text.trim().is_empty() {
        parts.push(text[start..].trim());
    }
    parts
}

/// The characters of `text` that are in no string or character constant, with their offsets.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(length) = quoted_length(&text[at..]) {
            at += length;
        }
        let character = text[at..].chars().next()?;
        at += character.len_utf8();
        Some((at - character.len_utf8(), character))
    })
}

/// The length of the string or character constant that `text` starts with.
pub fn quoted_length(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|it| matches!(it, '"' | '\''))?;
    let mut rest = text[1..].chars();
    while let Some(character) = rest.next() {
        if character == '\\' {
            rest.next();
        }
        if quote == '\'' {
            // GNU as lets the closing quote be left out.
            return Some(
                text.len() - rest.as_str().strip_prefix('\'').unwrap_or(rest.as_str()).len(),
            );
        }
        if matches!(character, '"' | '\n') {
            break;
        }
    }
    Some(text.len() - rest.as_str().len())
}
