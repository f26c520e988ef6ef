//! What a front end's source locations mean, and what it says of its types and variables.

use super::dwarf::Units;
use super::{McuModule, misuse};
use crate::debug::{Contents, Entry, FunctionInfo, Piece, Scope, SourceFile, SourcePosition, Term};
use crate::tracking::Tracker;
use cranelift_codegen::ir::{Function, SourceLoc};
use cranelift_module::{FuncId, FuncOrDataId, ModuleResult};
use gimli::write::{Dwarf, FileId, UnitId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub(super) struct Sources {
    pub units: Units,
    pub sections: Vec<DebugSection>,
    pub positions: FxHashMap<SourceLoc, SourcePosition>,
    described: FxHashMap<FuncId, FunctionInfo>,
    /// For the functions that have been through the program stage.
    pub trackers: FxHashMap<FuncId, Tracker>,
}

impl Sources {
    /// Takes what is known of the variables of a function.
    pub fn tracker(&mut self, id: FuncId, func: &Function) -> Option<Tracker> {
        self.trackers.remove(&id).or_else(|| Tracker::new(func, self.described.remove(&id)))
    }
}

/// What was given to [`McuModule::add_debug_section`].
pub(super) struct DebugSection {
    pub name: String,
    pub bytes: Vec<u8>,
    pub addresses: Vec<(u32, FuncId)>,
}

impl McuModule {
    /// Adds a source file, and so asks for line tables. The first one names the compilation unit.
    pub fn add_source_file(&mut self, path: &Path) -> SourceFile {
        self.sources.units.files.push(path.to_owned());
        SourceFile(self.sources.units.files.len() as u32 - 1)
    }

    /// Says what a source location means, in every function of the module.
    pub fn describe_location(&mut self, location: SourceLoc, position: SourcePosition) {
        self.sources.positions.insert(location, position);
    }

    /// Adds a section that is not loaded, with the 32-bit address of a function's code at each of
    /// some offsets. If its name starts with `.debug_`, linkers may still drop those functions.
    ///
    /// # Panics
    ///
    /// Writing the module panics unless each function is defined, and each address is within `bytes`.
    pub fn add_debug_section(&mut self, name: &str, bytes: Vec<u8>, addresses: Vec<(u32, FuncId)>) {
        self.sources.sections.push(DebugSection { name: name.into(), bytes, addresses });
    }

    /// Says where a function starts.
    pub fn describe_function(
        &mut self,
        function: FuncId,
        position: SourcePosition,
    ) -> ModuleResult<()> {
        self.items.get_mut(FuncOrDataId::Func(function))?.source = Some(position);
        Ok(())
    }

    /// Starts a compilation unit in [`Self::dwarf`], for the main file `name`.
    pub fn add_debug_unit(
        &mut self,
        name: &Path,
        directory: &Path,
        producer: Option<&str>,
    ) -> UnitId {
        self.sources.units.add(name, directory, producer)
    }

    /// Where a front end writes its types, namespaces, and the entries of its functions and globals.
    pub fn dwarf(&mut self) -> &mut Dwarf {
        &mut self.sources.units.dwarf
    }

    /// What a unit's entries call a source file.
    pub fn debug_file(&mut self, unit: UnitId, file: SourceFile) -> Option<FileId> {
        self.sources.units.file(unit, file)
    }

    /// Says where the pieces of a global variable of `size` bits are, in terms of symbols and constants.
    pub fn describe_global(
        &mut self,
        entry: Entry,
        size: u32,
        pieces: Vec<(Range<u32>, Contents)>,
    ) {
        let fixed = |term: Term| term.substitute(&mut |_| None, &|_| None);
        let piece = |(bits, contents)| match contents {
            Contents::Value(term) => Some(Piece { bits, contents: Contents::Value(fixed(term)?) }),
            Contents::Memory(at) => Some(Piece { bits, contents: Contents::Memory(fixed(at)?) }),
        };
        let mut pieces: Vec<_> = pieces.into_iter().filter_map(piece).collect();
        pieces.sort_by_key(|piece| piece.bits.start);
        pieces.dedup_by(|later, earlier| later.bits.start < earlier.bits.end);
        self.sources.units.globals.push((entry, size, pieces));
    }

    /// Describes the scopes, lines and variables of a function that is about to be defined. Its
    /// CLIF must stay as it is until then, but for its source locations.
    pub fn describe_variables(&mut self, function: FuncId, info: FunctionInfo) -> ModuleResult<()> {
        self.items.check_definable(FuncOrDataId::Func(function))?;
        let is_in_order = info.scopes.iter().all(|(id, scope)| match *scope {
            Scope::Function(_) => id == FunctionInfo::OUTERMOST,
            Scope::Block(parent) | Scope::Inlined { parent, .. } => parent < id,
        });
        let mut places = info.places.values().flatten();
        if info.start.is_none() || !is_in_order || !places.all(|it| info.scopes.is_valid(it.0)) {
            return Err(misuse(
                "a function's scopes must start with its own, and follow their parents",
            ));
        }
        self.sources.described.insert(function, info);
        Ok(())
    }
}
