//! The symbols of a text, as this pass and the one before it have defined them.

use super::expression::Sum;
use crate::code::object::{Attributes, Definition, Scope, Symbol, SymbolId};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use object::elf::STT_FUNC;
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_ALIASES: usize = 64;

/// A section, and an offset in it.
pub type Place = (usize, i64);

#[derive(Clone, Default)]
struct History {
    previous: Option<Definition>,
    /// It was assigned, and so may be again.
    is_variable: bool,
    /// This pass has used it.
    is_seen: bool,
}

pub struct Symbols<'a> {
    pub table: PrimaryMap<SymbolId, Symbol>,
    history: SecondaryMap<SymbolId, History>,
    ids: FxHashMap<String, SymbolId>,
    outer: &'a Scope,
    /// Keeps the names that are made up here from those of the module's other texts.
    prefix: String,
    /// How often each numbered label has been defined.
    numbered: FxHashMap<u64, u32>,
    /// The numbered labels that have been looked for ahead.
    awaited: Vec<(u64, SymbolId)>,
    /// The names whose definitions `.lto_discard` drops.
    pub discarded: FxHashSet<String>,
    /// The present statement's number in the pass, and its place.
    pub statement: (usize, Definition),
    /// How often this pass has needed what it has not come to yet.
    pub guesses: u32,
    /// A directive has changed what an earlier statement relied on.
    is_outdated: bool,
}

impl<'a> Symbols<'a> {
    pub fn new(outer: &'a Scope, prefix: String) -> Self {
        let (table, history, ids, numbered, awaited, discarded) = Default::default();
        let (statement, guesses, is_outdated) = ((0, Definition::Constant(0)), 0, false);
        Self {
            table,
            history,
            ids,
            outer,
            prefix,
            numbered,
            awaited,
            discarded,
            statement,
            guesses,
            is_outdated,
        }
    }

    pub fn start_pass(&mut self) {
        for (id, symbol) in &mut self.table {
            self.history[id] = History { previous: symbol.definition.take(), ..History::default() };
            symbol.is_used = false;
        }
        (self.numbered, self.awaited, self.discarded) = Default::default();
        (self.guesses, self.is_outdated) = (0, false);
    }

    /// Whether another pass would find the same, given whether any instruction has moved.
    pub fn is_settled(&self, has_moved: bool) -> bool {
        let is_same = |(id, symbol): (_, &Symbol)| symbol.definition == self.history[id].previous;
        !self.is_outdated && (self.guesses == 0 || !has_moved && self.table.iter().all(is_same))
    }

    pub fn id(&mut self, name: &str) -> SymbolId {
        self.ids.get(name).copied().unwrap_or_else(|| {
            let own = self.outer.renamed.get(name).map_or(name, |it| it).to_owned();
            let id = self.table.push(Symbol { name: own, ..Symbol::default() });
            self.ids.insert(name.to_owned(), id);
            id
        })
    }

    /// A label that the text has no name for.
    pub fn temporary(&mut self, role: &str, number: usize) -> SymbolId {
        self.id(&format!("{}{role}{number}", self.prefix))
    }

    /// The label `.` of the present statement.
    pub fn here(&mut self) -> SymbolId {
        let id = self.temporary("here", self.statement.0);
        self.table[id].definition = Some(self.statement.1);
        id
    }

    pub fn is_defined(&mut self, name: &str) -> bool {
        let own = self.ids.get(name).is_some_and(|&id| self.table[id].definition.is_some());
        own || self.outer.constants.contains_key(name)
    }

    fn instance(&mut self, number: u64, instance: u32) -> SymbolId {
        self.temporary(&format!("{number}_"), instance as usize)
    }

    /// `1f` or `1b`.
    pub fn numbered(&mut self, number: u64, is_ahead: bool) -> Result<Sum, String> {
        let instance = self.numbered.get(&number).copied().unwrap_or(0) + u32::from(is_ahead);
        if instance == 0 {
            return Err(format!("no label `{number}` comes before"));
        }
        let id = self.instance(number, instance);
        if is_ahead && self.history[id].previous.is_none() {
            self.awaited.push((number, id));
        }
        self.definition(id);
        Ok(Sum::address(id, 0))
    }

    /// A numbered label that was looked for since the last call, and that the last pass never met.
    pub fn take_missing(&mut self) -> Option<u64> {
        std::mem::take(&mut self.awaited).first().map(|it| it.0)
    }

    pub fn define_label(&mut self, name: &str, label: Definition) -> Result<SymbolId, String> {
        let id = match name.parse() {
            Ok(number) => {
                let instance = *self.numbered.entry(number).and_modify(|it| *it += 1).or_insert(1);
                self.instance(number, instance)
            }
            Err(_) => self.id(name),
        };
        if !self.discarded.contains(name) && self.table[id].definition.replace(label).is_some() {
            return Err(format!("`{name}` is defined already"));
        }
        Ok(id)
    }

    pub fn assign(&mut self, name: &str, sum: Sum) -> Result<SymbolId, String> {
        let id = self.id(name);
        if self.discarded.contains(name) {
            return Ok(id);
        }
        if self.table[id].definition.is_some() && !self.history[id].is_variable {
            return Err(format!("`{name}` is defined already"));
        }
        self.history[id].is_variable = true;
        self.table[id].definition = Some(match sum {
            Sum { plus: Some(original), minus: None, offset, kind: None } if original != id => {
                Definition::Alias { original, offset }
            }
            _ => Definition::Constant(sum.constant()?),
        });
        Ok(id)
    }

    pub fn describe(&mut self, name: &str, change: impl FnOnce(&mut Attributes)) {
        if !self.discarded.contains(name) {
            let id = self.id(name);
            self.describe_id(id, change);
        }
    }

    pub fn describe_id(&mut self, id: SymbolId, change: impl FnOnce(&mut Attributes)) {
        let key = |it: Attributes| (it.is_global(), it.kind == Some(STT_FUNC));
        let old = self.table[id].attributes;
        change(&mut self.table[id].attributes);
        self.is_outdated |= self.history[id].is_seen && key(old) != key(self.table[id].attributes);
    }

    /// As this pass has it, or else as the last had.
    fn definition(&mut self, id: SymbolId) -> Option<Definition> {
        self.history[id].is_seen = true;
        self.table[id].definition.or_else(|| {
            self.guesses += 1;
            self.history[id].previous
        })
    }

    pub fn value(&mut self, name: &str) -> Sum {
        let id = self.id(name);
        if self.table[id].definition.is_none()
            && let Some(&value) = self.outer.constants.get(name)
        {
            return Sum::number(value);
        }
        // Since it may be assigned again, a plain name stands for what it is now.
        let attributes = self.table[id].attributes;
        let is_plain = !attributes.is_global() && attributes.kind.is_none();
        match self.definition(id) {
            Some(Definition::Constant(value)) => Sum::number(value),
            Some(Definition::Alias { original, offset }) if is_plain => {
                Sum::address(original, offset)
            }
            _ => Sum::address(id, 0),
        }
    }

    /// Where a symbol is in this pass, or if `earlier` in the last, and whether it is a Thumb function.
    pub fn place(&self, mut id: SymbolId, earlier: bool) -> Option<(Place, bool)> {
        let (mut total, mut is_function) = (0i64, false);
        for _ in 0..MOST_ALIASES {
            is_function |= self.table[id].attributes.kind == Some(STT_FUNC);
            match if earlier { self.history[id].previous } else { self.table[id].definition }? {
                Definition::Label { section, offset, thumb } => {
                    return Some((
                        (section, total.wrapping_add(offset.into())),
                        is_function && thumb,
                    ));
                }
                Definition::Alias { original, offset } => {
                    (id, total) = (original, total.wrapping_add(offset))
                }
                _ => break,
            }
        }
        None
    }

    /// The distance between two labels of one section, with the Thumb bit of `to`.
    pub fn difference(&mut self, to: SymbolId, from: SymbolId) -> Option<i64> {
        // Places from two passes would give a distance that never was.
        let both = |earlier| self.place(to, earlier).zip(self.place(from, earlier));
        let (((section, end), thumb), ((other, start), _)) = both(false).or_else(|| both(true))?;
        (section == other).then_some(end.wrapping_sub(start) | i64::from(thumb))
    }

    /// The constants that have been assigned, under the names that the text has for them.
    pub fn constants(&self) -> impl Iterator<Item = (String, i64)> {
        self.ids.iter().filter_map(|(name, &id)| match self.table[id].definition? {
            Definition::Constant(value) => Some((name.clone(), value)),
            _ => None,
        })
    }
}
