//! The module's compilation units, while they are being filled.

use super::ENCODING;
use crate::debug::{Entry, Piece, SourceFile, SourcePosition};
use gimli::DwAt;
use gimli::write::{
    AttributeValue, DebugInfoRef, Dwarf, FileId, LineProgram, LineString, Unit, UnitId,
};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Units {
    pub dwarf: Dwarf,
    directories: FxHashMap<UnitId, PathBuf>,
    pub files: Vec<PathBuf>,
    /// The entries of global variables, each with its size and its pieces.
    pub globals: Vec<(Entry, u32, Vec<Piece>)>,
}

/// A path as DWARF can hold it: not empty, and with no null byte.
fn path_bytes(path: &Path) -> Vec<u8> {
    let text = path.to_string_lossy().replace('\0', "\u{fffd}");
    if text.is_empty() { b"<unnamed>".into() } else { text.into() }
}

impl Units {
    pub fn add(&mut self, name: &Path, home: &Path, front_end: Option<&str>) -> UnitId {
        let [name, directory] = [name, home].map(path_bytes);
        let [file, folder] = [&name, &directory].map(|it| LineString::String(it.clone()));
        let lines = LineProgram::new(ENCODING, Default::default(), folder, None, file, None);
        let mut unit = Unit::new(ENCODING, lines);
        let root = unit.get_mut(unit.root());
        // GDB goes by the first word in deciding whether to trust the end of a prologue.
        let ours = concat!("cranelift-mcu ", env!("CARGO_PKG_VERSION"));
        let producer =
            front_end.map_or(ours.into(), |it| format!("{it}, {ours}").replace('\0', ""));
        root.set(gimli::DW_AT_producer, AttributeValue::String(producer.into()));
        root.set(gimli::DW_AT_name, AttributeValue::String(name));
        root.set(gimli::DW_AT_comp_dir, AttributeValue::String(directory));
        let unit = self.dwarf.units.add(unit);
        self.directories.insert(unit, home.into());
        unit
    }

    /// The file's index in a unit's line table, unless it is another module's.
    pub fn file(&mut self, unit: UnitId, file: SourceFile) -> Option<FileId> {
        let path = self.files.get(file.0 as usize)?;
        let within = self.directories.get(&unit).and_then(|it| path.strip_prefix(it).ok());
        let path = LineString::String(path_bytes(within.unwrap_or(path)));
        let lines = &mut self.dwarf.units.get_mut(unit).line_program;
        Some(lines.add_file(path, lines.default_directory(), None))
    }

    pub fn add_entry(&mut self, (unit, parent): Entry, tag: gimli::DwTag) -> Entry {
        (unit, self.dwarf.units.get_mut(unit).add(parent, tag))
    }

    pub fn set(&mut self, (unit, entry): Entry, name: DwAt, value: AttributeValue) {
        self.dwarf.units.get_mut(unit).get_mut(entry).set(name, value);
    }

    pub fn set_reference(&mut self, entry: Entry, name: DwAt, (unit, target): Entry) {
        let reference = match unit == entry.0 {
            true => AttributeValue::UnitRef(target),
            false => AttributeValue::DebugInfoRef(DebugInfoRef::Entry(unit, target)),
        };
        self.set(entry, name, reference);
    }

    /// Sets the attributes for a file and a line.
    pub fn set_position(&mut self, entry: Entry, [file, line]: [DwAt; 2], at: SourcePosition) {
        let index = self.file(entry.0, at.file);
        self.set(entry, file, AttributeValue::FileIndex(index));
        self.set(entry, line, AttributeValue::Udata(at.line.into()));
    }
}
