//! What an object says about its calls, in a section that is never loaded.
//!
//! A table is three little-endian words (its length, [`VERSION`] and the number of functions), each
//! function's address, and then a [`Table`] as `postcard` writes it. The linker joins those of
//! several modules.

use serde::{Deserialize, Serialize};

/// The section that holds the tables. Linkers treat it as debugging information, by its name.
pub const SECTION: &str = ".debug_mcu_wasm";

const VERSION: u32 = 1;
const HEADER_WORDS: usize = 3;

/// The bits of a `SourceLoc`: an offset in the module, or with [`INLINED`] one of [`Table::inlined`].
pub(super) type Place = u32;

pub(super) const INLINED: Place = 1 << 31;
pub(super) const UNKNOWN: Place = Place::MAX;

#[derive(Serialize, Deserialize)]
pub(super) struct Table<'a> {
    pub name: &'a str,
    /// The bytes in an address, and whether a call pushes one.
    pub word: u8,
    pub calls_push: bool,
    pub functions: Vec<Function<'a>>,
    /// An offset in a function that was inlined, and the place of the call.
    pub inlined: Vec<(u32, Place)>,
    /// Sets of places, any of which a call may be for.
    pub candidates: Vec<Vec<Place>>,
    #[serde(borrow)]
    pub source: Source<'a>,
}

/// What offsets in the module mean.
#[derive(Serialize, Deserialize)]
pub(crate) struct Source<'a> {
    /// Where the code section's contents start, which is where DWARF's addresses count from.
    pub(super) code_start: u32,
    /// Where each body starts, in order, and its function's index and name.
    #[serde(borrow)]
    pub(super) bodies: Vec<(u32, u32, Option<&'a str>)>,
    /// The DWARF sections that lines and inlined frames come from.
    pub(super) dwarf: Vec<(&'a str, &'a [u8])>,
}

/// A native function.
#[derive(Serialize, Deserialize)]
pub(super) struct Function<'a> {
    #[serde(borrow)]
    pub role: Role<'a>,
    /// In order.
    pub calls: Vec<Call>,
    /// Where its tail calls go.
    pub jumps: Vec<Callee>,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq, Eq)]
pub(super) enum Role<'a> {
    /// The module's function whose body starts at this offset.
    Body(u32),
    /// What stands for an import, with that one's module and name.
    Import(&'a str, &'a str),
    /// The routine with which an import ends a call.
    HostTrap,
    Glue,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub return_offset: u32,
    /// From the callee's first stack pointer up to the caller's.
    pub depth: u32,
    /// From that down to the caller's own return address.
    pub saved: Option<u32>,
    pub callee: Callee,
    pub origin: Origin,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    /// One of [`Table::functions`].
    Function(u32),
    /// The handler for the trap with this number.
    Trap(u8),
    Host,
    Unknown,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Origin {
    Exact(Place),
    /// One of [`Table::candidates`].
    OneOf(u32),
}

impl<'a> Table<'a> {
    /// The offset of a function's address, which is left zero.
    pub fn address_offset(function: usize) -> u32 {
        4 * (HEADER_WORDS + function) as u32
    }

    pub fn write(&self) -> Vec<u8> {
        let count = self.functions.len();
        let bytes = vec![0; Self::address_offset(count) as usize];
        let mut bytes = postcard::to_extend(self, bytes).expect("a vector takes any bytes");
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        let header = [bytes.len() as u32, VERSION, count as u32].map(u32::to_le_bytes);
        bytes[..4 * HEADER_WORDS].copy_from_slice(header.as_flattened());
        bytes
    }

    /// Takes the first table off a section, and gives it with the addresses of its functions.
    pub fn read(section: &mut &'a [u8]) -> Option<(Self, Vec<u32>)> {
        let mut words = section.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let [length, VERSION, count] = [words.next()?, words.next()?, words.next()?] else {
            return None;
        };
        let addresses: Vec<_> = words.take(count as usize).collect();
        let own = section.split_off(..length as usize)?;
        let table: Self =
            postcard::from_bytes(own.get(Self::address_offset(addresses.len()) as usize..)?)
                .ok()?;
        (table.functions.len() == addresses.len()).then_some((table, addresses))
    }
}
