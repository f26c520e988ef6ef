//! From what a trap recorded on the device to a back trace.
//!
//! The device keeps a return address and, if the host gives it room, a copy of the native stack.
//! All that gives them meaning is in a section of the linked firmware that is never loaded.

mod debugger;
mod places;
mod source;
mod table;
mod unwind;

pub(crate) use debugger::describe_lines;
pub(crate) use places::{Places, locations};
pub use source::Position;
pub use table::SECTION;
pub(crate) use table::Source;

use crate::Trap;
use crate::abi::Trace;
use object::{Object, ObjectSection};
use serde::Serialize;
use source::Lines;
use std::fmt::{self, Display, Formatter};
use std::mem::offset_of;
use std::str::FromStr;
use table::{Callee, INLINED, Origin, Place, Role, Table, UNKNOWN};
use unwind::{Activation, End, Linked};

/// Why there is no back trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not what a host prints.
    #[error(
        "expected an address in hexadecimal, or the whole word that the host printed for a trap"
    )]
    Record,
    /// The file cannot be read.
    #[error("its tables of WebAssembly calls are damaged, not linked, or from another version")]
    Tables,
}

/// What a host prints of a trap: `ADDRESS`, or `ADDRESS:BASE:STATUS:DEPTH:STACK`, in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    address: u32,
    base: u32,
    status: Option<u32>,
    depth: Option<u32>,
    stack: Vec<u8>,
}

impl Record {
    /// From the bytes of a linked module's buffer, which starts with a [`Trace`].
    pub fn from_trace(buffer: &[u8]) -> Option<Self> {
        let word = |offset: usize| Some(u32::from_le_bytes(*buffer.get(offset..)?.first_chunk()?));
        let (status, depth) = (word(offset_of!(Trace, status)), word(offset_of!(Trace, depth)));
        let stack = buffer.iter().skip(size_of::<Trace>()).take(depth? as usize).copied().collect();
        Some(Self { address: word(offset_of!(Trace, address))?, base: 0, status, depth, stack })
    }

    /// The native address, counted from the start of an image if the module is one.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// Whether it is more than an address.
    pub fn has_stack(&self) -> bool {
        self.depth.is_some()
    }
}

impl FromStr for Record {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // A terminal or a log may have broken the word into lines.
        let text: String = text.split_whitespace().collect();
        let number = |text: &str| {
            u32::from_str_radix(text.trim_start_matches("0x"), 16).or(Err(Error::Record))
        };
        match *text.split(':').collect::<Vec<_>>() {
            [address] => Ok(Self { address: number(address)?, ..Self::default() }),
            [address, base, status, depth, stack] if stack.is_ascii() => {
                let bytes =
                    (0..stack.len() / 2).map(|index| Ok(number(&stack[2 * index..][..2])? as u8));
                Ok(Self {
                    address: number(address)?,
                    base: number(base)?,
                    status: Some(number(status)?),
                    depth: Some(number(depth)?),
                    stack: bytes.collect::<Result<_, _>>()?,
                })
            }
            _ => Err(Error::Record),
        }
    }
}

/// The calls that were in progress at a trap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Backtrace {
    /// The name that the module was compiled with.
    pub module: String,
    /// The trap's number, if the record or its place tells it.
    pub code: Option<u32>,
    /// What happened.
    pub name: &'static str,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Whether the frames reach back to the host's call.
    pub complete: bool,
}

/// One function's part in a [`Backtrace`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Frame {
    /// The function, and the point that it had reached if that is certain.
    #[serde(flatten)]
    pub position: Position,
    /// If it is not, the points that it may have been at. Each is given with any functions that were
    /// inlined there, innermost first.
    pub candidates: Vec<Vec<Position>>,
}

/// The tables of the modules in a linked ELF file, or in an image's file of symbols.
pub struct Symbols<'a>(Vec<Linked<'a>>);

impl<'a> Symbols<'a> {
    /// Reads them. There are none if the file holds no module, or has been stripped.
    pub fn parse(elf: &'a [u8]) -> Result<Self, Error> {
        let file = object::File::parse(elf).or(Err(Error::Tables))?;
        let mut tables = Vec::new();
        for section in file.sections().filter(|it| it.name() == Ok(SECTION)) {
            let is_linked = file.kind() != object::ObjectKind::Relocatable
                || section.relocations().next().is_none();
            let mut rest = section.data().ok().filter(|_| is_linked).ok_or(Error::Tables)?;
            while !rest.is_empty() {
                let (table, addresses) = Table::read(&mut rest).ok_or(Error::Tables)?;
                tables.push(Linked::new(table, &addresses));
            }
        }
        Ok(Self(tables))
    }

    /// The back trace, unless no module can trap at the record's address.
    pub fn describe(&self, record: &Record) -> Option<Backtrace> {
        let (linked, first) =
            self.0.iter().find_map(|it| Some((it, it.returning_to(record.address, 0)?)))?;
        let (calls, end) = linked.walk(record, first);
        let lines = Lines::new(&linked.table.source);
        let mut frames = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            // A function that left by a tail call has no frame, but its caller names it.
            if let (Callee::Function(callee), Some(inner)) =
                (call.call.callee, index.checked_sub(1))
                && callee != calls[inner].function
            {
                frames.extend(unplaced(linked, callee));
            }
            frames.extend(frames_of(linked, &lines, call));
        }
        let code = record.status.or(match first.call.callee {
            Callee::Trap(number) => Some(number.into()),
            _ => None,
        });
        let name =
            code.and_then(|code| Trap::check(code as usize).err()).map_or("a trap", Trap::message);
        Some(Backtrace {
            module: linked.table.name.into(),
            code,
            name,
            frames,
            complete: end == End::Entry,
        })
    }
}

/// The frame of a native function, as far as that alone tells.
fn unplaced(linked: &Linked, function: u32) -> Option<Frame> {
    let function = match linked.role(function) {
        Role::Body(offset) => linked.table.source.function_at(offset)?.1,
        Role::Import(module, name) => format!("import {module}.{name}"),
        Role::HostTrap => "an import".into(),
        Role::Glue => return None,
    };
    Some(Frame { position: Position { function, ..Position::default() }, candidates: Vec::new() })
}

fn frames_of(linked: &Linked, lines: &Lines, call: &Activation) -> Vec<Frame> {
    let table = &linked.table;
    let own = unplaced(linked, call.function);
    let Role::Body(body) = linked.role(call.function) else { return Vec::from_iter(own) };
    let places = match &call.call.origin {
        Origin::Exact(place) => std::slice::from_ref(place),
        Origin::OneOf(set) => table.candidates.get(*set as usize).map_or(&[][..], Vec::as_slice),
    };
    let positions =
        |place| offsets(table, place).flat_map(|offset| lines.at(offset)).collect::<Vec<_>>();
    match *places {
        _ if places.contains(&UNKNOWN) => Vec::from_iter(own),
        [place] => {
            let outermost =
                offsets(table, place).last().and_then(|it| table.source.function_at(it));
            let is_whole = outermost.is_some_and(|it| it.0 == body);
            let frames = positions(place)
                .into_iter()
                .map(|position| Frame { position, candidates: Vec::new() });
            frames.chain(own.filter(|_| !is_whole)).collect()
        }
        _ => Vec::from_iter(own.map(|own| Frame {
            candidates: places.iter().copied().map(positions).collect(),
            ..own
        })),
    }
}

/// A place's offset, and then those of the calls that it was inlined through.
fn offsets(table: &Table, place: Place) -> impl Iterator<Item = u32> {
    let split = |place: Place| match place.checked_sub(INLINED) {
        None => Some((place, None)),
        Some(index) => {
            table.inlined.get(index as usize).map(|&(offset, call)| (offset, Some(call)))
        }
    };
    let chain = std::iter::successors(split(place), move |&(_, call)| split(call?));
    chain.take(table.inlined.len() + 1).map(|it| it.0)
}

/// Writes a module's text so that it cannot move a terminal's cursor or start a line.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '\'' | '"' | '\\' => c.fmt(f),
            _ => c.escape_debug().fmt(f),
        })
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Escaped(&self.function).fmt(f)?;
        match self.offset {
            _ if self.inlined => f.write_str(", inlined")?,
            Some(offset) => write!(f, ", offset {offset:#x}")?,
            None => {}
        }
        let Some(file) = &self.file else { return Ok(()) };
        write!(f, ", at {}", Escaped(file))?;
        [self.line, self.line.and(self.column)]
            .iter()
            .flatten()
            .try_for_each(|it| write!(f, ":{it}"))
    }
}

impl Display for Backtrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MOST_CANDIDATES: usize = 8;
        writeln!(f, "{} in module {}", self.name, Escaped(&self.module))?;
        for (number, Frame { position, candidates }) in self.frames.iter().enumerate() {
            if candidates.is_empty() {
                writeln!(f, "{number:4}: {position}")?;
                continue;
            }
            writeln!(
                f,
                "{number:4}: {position}, at one of {} places (--exact-traps tells which):",
                candidates.len()
            )?;
            for positions in candidates.iter().take(MOST_CANDIDATES) {
                let texts: Vec<_> = positions.iter().map(Position::to_string).collect();
                writeln!(f, "        {}", texts.join("; from "))?;
            }
            if let more @ 1.. = candidates.len().saturating_sub(MOST_CANDIDATES) {
                writeln!(f, "        and {more} more")?;
            }
        }
        if self.complete {
            Ok(())
        } else {
            writeln!(f, "      (the record shows no further callers)")
        }
    }
}
