//! Literal pools: constants that are kept in the code, within reach of the loads that read them.

use super::{Name, Sink};
use crate::code::RelocKind;
use crate::ir::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Word(u32),
    Double(u64),
    Address(RelocKind, SymbolId, i32),
    /// The distance to an address from a place in the code. An instruction counts that place from
    /// its own start, and a pool from the function's.
    Distance(RelocKind, SymbolId, i32, u32),
}

impl Literal {
    pub fn bytes(self) -> u32 {
        if let Self::Double(_) = self { 8 } else { 4 }
    }
}

#[derive(Clone, Copy)]
pub struct LiteralUse {
    pub literal: Literal,
    pub reach: u32,
    pub address: u32,
    pub label: usize,
}

/// The most that can come between the code and a pool's first literal: a jump, and padding.
const LEAD_IN: u32 = 6;

/// Literals that wait for a place.
#[derive(Default)]
pub struct Pool {
    literals: Vec<Literal>,
    /// Each use, by index, with its literal's offset in the pool.
    uses: Vec<(usize, u32)>,
    bytes: u32,
    /// The last address at which the pool can start.
    deadline: Option<u32>,
}

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.literals.is_empty()
    }

    /// Whether the pool could still be placed at `end`.
    pub fn can_wait(&self, end: u32) -> bool {
        self.deadline.is_none_or(|deadline| end + LEAD_IN <= deadline)
    }

    /// Whether it could also take the literals of an instruction of `size` bytes.
    pub fn has_room(&self, uses: &[LiteralUse], size: u32) -> bool {
        let added: u32 = uses.iter().map(|used| used.literal.bytes()).sum();
        uses.iter().all(|used| size + LEAD_IN + self.bytes + added <= used.reach)
    }

    pub fn add(&mut self, index: usize, used: &LiteralUse, address: u32) {
        let wanted = match used.literal {
            Literal::Distance(kind, symbol, addend, from) => {
                Literal::Distance(kind, symbol, addend, address + from)
            }
            literal => literal,
        };
        let offset = self
            .literals
            .iter()
            .take_while(|&&literal| literal != wanted)
            .map(|literal| literal.bytes())
            .sum();
        if offset == self.bytes {
            self.literals.push(wanted);
            self.bytes += used.literal.bytes();
        }
        self.uses.push((index, offset));
        let deadline = address + used.reach - offset;
        self.deadline = Some(self.deadline.map_or(deadline, |old| old.min(deadline)));
    }

    /// Puts the pool at the first aligned address from `address`, and gives its end.
    /// A literal's label is its word's number, counted from `first_label`.
    pub fn place(&self, address: u32, uses: &mut [LiteralUse], first_label: usize) -> u32 {
        let start = address.next_multiple_of(4);
        for &(index, offset) in &self.uses {
            uses[index].address = start + offset;
            uses[index].label = first_label + (start + offset) as usize / 4;
        }
        start + self.bytes
    }

    pub fn emit(&self, sink: &mut Sink<'_>, first_label: usize) {
        sink.align_function(4);
        if !sink.offset().is_multiple_of(4) {
            sink.put_data(&[0; 2], format_args!(".short 0"));
        }
        for &literal in &self.literals {
            sink.put_label(Name::label(first_label + sink.offset() as usize / 4));
            match literal {
                Literal::Word(bits) => {
                    sink.put_data(&bits.to_le_bytes(), format_args!(".long {bits:#x}"))
                }
                Literal::Double(bits) => {
                    sink.put_data(&bits.to_le_bytes(), format_args!(".quad {bits:#x}"))
                }
                Literal::Distance(kind, symbol, addend, from) => {
                    put_word(sink, kind, symbol, addend.wrapping_add_unsigned(sink.offset() - from))
                }
                Literal::Address(kind, symbol, addend) => put_word(sink, kind, symbol, addend),
            }
        }
    }
}

fn put_word(sink: &mut Sink<'_>, kind: RelocKind, symbol: SymbolId, addend: i32) {
    sink.reloc(0, kind, symbol, addend);
    let (name, sum) = (Name::symbol(symbol, 0), Name::symbol(symbol, addend));
    match (kind, kind.specifier()) {
        (_, Some(specifier)) => {
            sink.put_data(&[0; 4], format_args!(".long {name}{specifier}{addend:+}"))
        }
        (RelocKind::Rel32, _) => sink.put_data(&[0; 4], format_args!(".long {sum}-.")),
        _ => sink.put_data(&[0; 4], format_args!(".long {sum}")),
    }
}
