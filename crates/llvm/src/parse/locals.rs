//! The names inside one function.

use super::lexer::Token;
use crate::ast::{BlockId, LocalId, Name};
use crate::error::{Diag, Result, ensure};
use cranelift_codegen::entity::PrimaryMap;
use cranelift_codegen::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use std::fmt;

/// Numbers below this index a table. Larger ones, which only odd files have, are hashed.
const DENSE_NUMBERS: u32 = 1 << 16;

#[derive(Default)]
pub struct Locals<'s> {
    numbered: Vec<PackedOption<LocalId>>,
    named: FxHashMap<Name<'s>, LocalId>,
    entries: PrimaryMap<LocalId, Entry<'s>>,
    /// The number of the next value or block that is given no name.
    next_number: u32,
}

struct Entry<'s> {
    name: Name<'s>,
    /// Where it was first mentioned.
    offset: u32,
    uses: u32,
    meaning: Option<Meaning>,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Value,
    Block(BlockId),
}

pub fn name_of(token: Token<'_>) -> Name<'_> {
    match token.text.parse() {
        Ok(number) if !token.quoted => Name::Number(number),
        _ => Name::Text(token.text),
    }
}

impl<'s> Locals<'s> {
    pub fn mention(&mut self, token: Token<'s>) -> LocalId {
        let id = self.find(token);
        self.entries[id].uses += 1;
        id
    }

    /// As [`Self::mention`], but it does not count as a use.
    pub fn find(&mut self, token: Token<'s>) -> LocalId {
        self.intern(name_of(token), token.offset)
    }

    /// Defines a name, or the next number if there is none.
    pub fn define(
        &mut self,
        token: Option<Token<'s>>,
        meaning: Meaning,
    ) -> Result<(LocalId, Name<'s>)> {
        let name = token.map_or(Name::Number(self.next_number), name_of);
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        let id = self.intern(name, 0);
        ensure!(self.entries[id].meaning.replace(meaning).is_none(), "`{name}` is defined twice");
        Ok((id, name))
    }

    fn intern(&mut self, name: Name<'s>, offset: u32) -> LocalId {
        let mut create = || self.entries.push(Entry { name, offset, uses: 0, meaning: None });
        match name {
            Name::Number(number @ ..DENSE_NUMBERS) => {
                let index = number as usize;
                if index >= self.numbered.len() {
                    self.numbered.resize(index * 2 + 64, None.into());
                }
                let id = self.numbered[index].expand().unwrap_or_else(create);
                self.numbered[index] = id.into();
                id
            }
            _ => *self.named.entry(name).or_insert_with(&mut create),
        }
    }

    pub fn block(&self, id: LocalId) -> Result<BlockId> {
        match &self.entries[id] {
            Entry { meaning: Some(Meaning::Block(block)), .. } => Ok(*block),
            Entry { name, .. } => Err(Diag::new(format_args!("`{name}` is not a block"))),
        }
    }

    /// Checks that every name is defined, and returns how often each is used.
    pub fn uses(&self) -> Result<PrimaryMap<LocalId, u32>> {
        match self.entries.values().find(|entry| entry.meaning.is_none()) {
            Some(entry) => {
                Err(Diag::new(format_args!("`{}` is not defined", entry.name)).at(entry.offset))
            }
            None => Ok(self.entries.values().map(|entry| entry.uses).collect()),
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "%{number}"),
            Self::Text(text) => write!(f, "%{text}"),
        }
    }
}
