//! What CLIF text cannot say about symbols, written in comments that `cranelift-reader` passes over.
//!
//! ```text
//! ; data: %table section=.vectors align=8 = %start %buffer+4 i16 1 -2 0x30 zeros 8
//! function %start() { ; mcu: weak section=.ramfunc
//! ```

use super::{Comment, Error};
use cranelift_codegen::ir::{Type, types};
use cranelift_module::Linkage;

/// The most bytes in all of a variable's `zeros`.
const MOST_ZEROS: u32 = 1 << 24;

/// Where a definition goes, and who sees it.
#[derive(Clone)]
pub(super) struct Placement {
    pub linkage: Linkage,
    pub section: Option<String>,
    pub alignment: Option<u32>,
    pub vector: Option<String>,
    pub writable: bool,
    pub thread_local: bool,
}

/// A data object.
pub(super) struct Data {
    pub name: String,
    pub line: usize,
    pub placement: Placement,
    pub items: Vec<Item>,
}

pub(super) enum Item {
    Integer(Type, i128),
    Zeros(u32),
    Address(String, i32),
}

impl Placement {
    const DEFAULT: Self = Self {
        linkage: Linkage::Export,
        section: None,
        alignment: None,
        vector: None,
        writable: false,
        thread_local: false,
    };

    /// Reads a function's `mcu:` comments.
    pub fn of_function(comments: &[Comment]) -> Result<Self, Error> {
        let mut placement = Self::DEFAULT;
        for comment in comments {
            for word in comment.directive("mcu").unwrap_or_default().split_whitespace() {
                match word.strip_prefix("vector=") {
                    Some(vector) => placement.vector = Some(vector.into()),
                    None => placement
                        .set(word, "vector=N")
                        .map_err(|error| Error::new(comment.line, error))?,
                }
            }
        }
        Ok(placement)
    }

    /// Applies an option that functions and data share. `other` is the one that they do not.
    fn set(&mut self, word: &str, other: &str) -> Result<(), String> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("local", "") => self.linkage = Linkage::Local,
            ("weak", "") => self.linkage = Linkage::Preemptible,
            ("section", name) if !name.is_empty() => self.section = Some(name.into()),
            ("align", bytes) => {
                let bytes = number(bytes).filter(|bytes: &u32| bytes.is_power_of_two());
                self.alignment = Some(bytes.ok_or(format!("`{word}` is not a power of two"))?);
            }
            _ => {
                return Err(format!(
                    "unknown option `{word}`: there are local, weak, section=NAME, align=N, {other}"
                ));
            }
        }
        Ok(())
    }
}

impl Data {
    /// Reads a comment, if it is a `data:` one.
    pub fn parse(comment: &Comment) -> Option<Result<Self, Error>> {
        let text = comment.directive("data").filter(|text| text.starts_with('%'))?;
        Some(
            Self::from_words(comment.line, text[1..].split_whitespace())
                .map_err(|error| Error::new(comment.line, error)),
        )
    }

    fn from_words<'a>(
        line: usize,
        mut words: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let name = words.next().ok_or("the data has no name")?.into();
        let mut data = Self { name, line, placement: Placement::DEFAULT, items: Vec::new() };
        for word in words.by_ref().take_while(|&word| word != "=") {
            match word {
                "writable" => data.placement.writable = true,
                "tls" => data.placement.thread_local = true,
                _ => data.placement.set(word, "writable, tls")?,
            }
        }
        let (mut ty, mut room) = (types::I8, MOST_ZEROS);
        while let Some(word) = words.next() {
            let bad = || format!("`{word}` is not a type, an {ty} number, an address or `zeros N`");
            let integers = [types::I8, types::I16, types::I32, types::I64];
            if let Some(named) = integers.into_iter().find(|ty| ty.to_string() == word) {
                ty = named;
            } else if word == "zeros" {
                let count = words.next().and_then(number).filter(|&count| count <= room);
                let count = count
                    .ok_or(format!("`zeros` needs a count, of at most {MOST_ZEROS} in all"))?;
                room -= count;
                data.items.push(Item::Zeros(count));
            } else if let Some(address) = word.strip_prefix('%') {
                let (name, addend) =
                    address.split_at(address.find(['+', '-']).unwrap_or(address.len()));
                let addend = if addend.is_empty() { Some(0) } else { number(addend) };
                data.items.push(Item::Address(name.into(), addend.ok_or_else(bad)?));
            } else {
                let range = -(1 << (ty.bits() - 1))..1 << ty.bits();
                data.items.push(Item::Integer(
                    ty,
                    number(word).filter(|value| range.contains(value)).ok_or_else(bad)?,
                ));
            }
        }
        Ok(data)
    }
}

/// A decimal or `0x` number, with an optional sign.
fn number<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let radix = if text.trim_start_matches(['+', '-']).starts_with("0x") { 16 } else { 10 };
    i128::from_str_radix(&text.replacen("0x", "", usize::from(radix == 16)), radix)
        .ok()?
        .try_into()
        .ok()
}
