//! From an offset in a module to its function, and by the module's DWARF to lines of source.

use super::table::Source;
use crate::parse::Module;
use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use serde::Serialize;
use std::collections::BTreeMap;
use wasmparser::ExternalKind;

/// A function that was running, and the point that it had reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Position {
    /// The function's name.
    pub function: String,
    /// The instruction's offset from the start of the module, as `wasm-objdump` counts.
    pub offset: Option<u32>,
    /// Whether the module's own compiler had inlined the function into the next.
    pub inlined: bool,
    /// The source file.
    pub file: Option<String>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// The column, counted from 1.
    pub column: Option<u32>,
}

impl<'a> Source<'a> {
    pub fn of(module: &Module<'a>) -> Self {
        let exports = module.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        let exported: BTreeMap<_, _> = exports.map(|export| (export.index, export.name)).collect();
        let name = |index| module.names.functions.get(&index).or(exported.get(&index)).copied();
        let bodies = (0..module.functions.len() as u32)
            .filter_map(|index| Some((module.body_offset(index)?, index, name(index))));
        let is_read =
            |name: &str| !["loc", "pub", "macr", "frame"].iter().any(|it| name.contains(it));
        let dwarf = module.dwarf.iter().copied().filter(|(name, _)| is_read(name)).collect();
        Self { code_start: module.code_start, bodies: bodies.collect(), dwarf }
    }

    /// The body that an offset is in, as where it starts, and its function's name.
    pub(super) fn function_at(&self, offset: u32) -> Option<(u32, String)> {
        let after = self.bodies.partition_point(|&(start, ..)| start <= offset);
        let (start, index, name) = self.bodies[after.checked_sub(1)?];
        let demangled = |name: &str| addr2line::demangle_auto(name.into(), None).into_owned();
        Some((start, name.map_or_else(|| format!("function {index}"), demangled)))
    }
}

/// Reads a module's DWARF as far as it is asked to. What is missing or damaged gives no lines.
pub(super) struct Lines<'a> {
    source: &'a Source<'a>,
    context: Option<Context<EndianSlice<'a, LittleEndian>>>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let section = |id: gimli::SectionId| {
            let found = source.dwarf.iter().find(|(name, _)| *name == id.name());
            gimli::Result::Ok(EndianSlice::new(found.map_or(&[], |it| it.1), LittleEndian))
        };
        Self { source, context: Dwarf::load(section).and_then(Context::from_dwarf).ok() }
    }

    /// The functions that are running at an offset, innermost first. The last is the module's own.
    pub fn at(&self, offset: u32) -> Vec<Position> {
        let mut positions = self.described(offset).unwrap_or_default();
        let mut last = positions.pop().unwrap_or_default();
        if last.function.is_empty() {
            last.function = self.source.function_at(offset).map(|it| it.1).unwrap_or_default();
        }
        positions.push(Position { offset: Some(offset), inlined: false, ..last });
        positions
    }

    fn described(&self, offset: u32) -> Option<Vec<Position>> {
        let address = offset.checked_sub(self.source.code_start)?.into();
        let mut frames = self.context.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut positions = Vec::new();
        while let Some(frame) = frames.next().ok()? {
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let location = frame.location.as_ref();
            positions.push(Position {
                function: name.unwrap_or_default().into(),
                offset: Some(offset),
                inlined: true,
                file: location.and_then(|it| it.file).map(String::from),
                line: location.and_then(|it| it.line),
                column: location.and_then(|it| it.column).filter(|&column| column != 0),
            });
        }
        Some(positions)
    }
}
