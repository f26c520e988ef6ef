//! Links that have LLVM's bitcode among their inputs.
//!
//! LLD resolves the symbols, optimises the bitcode, and stops. The modules that it gives are compiled
//! here, and take the place of all the bitcode in the real link, whichever linker does that.

pub mod archive;
pub mod bitcode;
pub mod dependencies;
pub mod gnu;
mod resolve;
mod wrap;

use super::ir::Unit;
use super::{Job, Session, Warnings, file_name};
use crate::input::Emit;
use anyhow::{Context, Result, ensure};
use archive::Member;
use bitcode::Disassembler;
use cranelift_mcu_filetests::Level;
use object::write::{Object, Symbol, SymbolSection};
use object::{Object as _, ObjectSection, ObjectSymbol};
use object::{SectionKind, SymbolFlags, SymbolKind, SymbolScope};
use rayon::prelude::*;
use resolve::{Resolution, resolve};
use std::collections::{BTreeSet, HashSet};

/// How the bitcode of a link becomes machine code.
pub struct Lto<'a> {
    pub session: &'a Session,
    /// A run of LLD that resolves symbols as the link does.
    pub resolver: Job,
    pub disassembler: &'a dyn Fn() -> Result<Disassembler>,
    /// What a module is compiled for, given its text.
    pub goal: &'a (dyn Fn(&str) -> Level + Sync),
    pub warnings: Warnings,
}

/// What takes the place of the bitcode.
pub struct Compiled {
    pub units: Vec<Unit>,
    pub objects: Vec<Vec<u8>>,
    resolution: Resolution,
}

/// An input that has bitcode, and the archive of its other members, if it is an archive.
pub struct Replacement {
    pub file: String,
    rest: Option<String>,
}

impl Lto<'_> {
    /// Compiles the link's bitcode, if it has any.
    pub fn compile(&self) -> Result<Option<Compiled>> {
        let resolution = resolve(self.session, &self.resolver)?;
        if bitcode::modules(&resolution.bitcode).is_empty() {
            return Ok(None);
        }
        anstream::eprint!("{}", resolution.warnings);
        let disassembler = (self.disassembler)()?;
        let mut compiled = self.compile_resolved(resolution, &disassembler)?;
        // The code calls helpers that the IR does not name. One that is itself bitcode must join it.
        let mut needed = BTreeSet::new();
        loop {
            let known = needed.len();
            needed.extend(compiled.helpers()?.iter().map(|name| format!("--undefined={name}")));
            if needed.len() == known {
                return Ok(Some(compiled));
            }
            let next = resolve(self.session, &self.resolver.with(&needed))?;
            match next.bitcode == compiled.resolution.bitcode {
                true => compiled.resolution = next,
                false => compiled = self.compile_resolved(next, &disassembler)?,
            }
        }
    }

    fn compile_resolved(&self, resolution: Resolution, tool: &Disassembler) -> Result<Compiled> {
        let units = tool.read(self.session, &bitcode::modules(&resolution.bitcode))?;
        let units = Vec::from_iter(units.into_iter().map(|it| it.with_options_of(&self.resolver)));
        let (goal, warnings) = (self.goal, &self.warnings);
        let wrapped = Vec::from_iter(self.resolver.linker_values("wrap"));
        let compile = |unit: &Unit| {
            wrap::separate_uses(&unit.compile(Emit::Obj, goal(unit.text()), warnings)?, &wrapped)
        };
        let objects: Vec<_> = units.par_iter().map(compile).collect();
        Ok(Compiled { objects: objects.into_iter().collect::<Result<_>>()?, units, resolution })
    }
}

/// Whether any function of a module was compiled for size. A link's own -O does not say.
pub fn is_for_size(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("attributes ") && line.contains(" optsize "))
}

impl Compiled {
    /// What an object refers to, its IR does not, and some bitcode of the link names.
    fn helpers(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for (unit, object) in self.units.iter().zip(&self.objects) {
            let declarations = unit.text().lines().filter_map(|line| {
                let name = line.strip_prefix("declare ").unwrap_or(line);
                (name.len() < line.len() || line.starts_with('@')).then_some(())?;
                name.split_once('@')?.1.trim_start_matches('"').split(['(', ' ', '"']).next()
            });
            let declared: HashSet<_> = declarations.collect();
            for symbol in object::File::parse(&**object)?.symbols() {
                if symbol.is_undefined() && !symbol.is_weak() && !declared.contains(symbol.name()?)
                {
                    names.insert(symbol.name()?.to_owned());
                }
            }
        }
        let mut found = BTreeSet::new();
        for file in self.resolution.files.iter().take_while(|_| !names.is_empty()) {
            for member in Member::all(file)?.iter().filter(|member| member.is_bitcode()) {
                let table = String::from_utf8_lossy(bitcode::names(&member.contents));
                found.extend(names.iter().filter(|name| table.contains(&**name)).cloned());
            }
        }
        Ok(found)
    }

    /// The same link without bitcode, and the inputs that it no longer has.
    pub fn relink(&self, session: &Session, link: &Job) -> Result<(Job, Vec<Replacement>)> {
        let (mut replacements, mut merged) = (Vec::new(), HashSet::new());
        for file in &self.resolution.files {
            let (gone, kept): (Vec<_>, _) =
                Member::all(file)?.into_iter().partition(Member::is_bitcode);
            if let Some(first) = gone.first() {
                let rest = first.name.as_ref().map(|_| session.write(file, archive::write(kept)?));
                replacements.push(Replacement { file: file.clone(), rest: rest.transpose()? });
            }
            merged.extend(
                gone.iter().filter_map(|it| Some(format!("{file}({})", it.name.as_ref()?))),
            );
        }
        let native =
            self.resolution.extracted.iter().filter(|(member, _)| !merged.contains(member));
        let references = references(&self.objects[0], native.map(|(_, symbol)| symbol.as_str()))?;
        let objects = self.objects.iter().chain([&references]);
        let mut objects =
            objects.map(|object| session.write("lto.o", object)).collect::<Result<Vec<_>>>()?;

        let (mut words, mut unseen) = (Vec::new(), Vec::from_iter(&replacements));
        for word in gnu::with_joined_libraries(&link.words) {
            let replacement = replacements.iter().find(|it| it.is_named_by(&word));
            if replacement.is_some() || word == "--start-lib" {
                words.append(&mut objects);
            }
            unseen.retain(|it| !it.is_named_by(&word));
            words.extend(replacement.map_or(Some(word), |it| it.rest.clone()));
        }
        words.append(&mut objects);
        // A script or a response file names these, so only LLD can replace them.
        for Replacement { file, rest } in unseen {
            ensure!(
                link.program == self.resolution.linker,
                "`{file}` has bitcode, so it must be on the linker's command line"
            );
            let nothing = || session.write(file, object::archive::MAGIC);
            words.push(format!("--remap-inputs={file}={}", rest.clone().map_or_else(nothing, Ok)?));
        }
        Ok((Job::new(&link.program, words), replacements))
    }
}

/// Checks that a run of LLD would compile nothing.
pub fn check_native(session: &Session, link: &Job) -> Result<()> {
    ensure!(
        bitcode::modules(&resolve(session, link)?.bitcode).is_empty(),
        "the link has bitcode that cannot be replaced, as in a fat LTO object"
    );
    Ok(())
}

impl Replacement {
    fn is_named_by(&self, word: &str) -> bool {
        word == self.file || gnu::library_name(word).is_some_and(|it| it == file_name(&self.file))
    }
}

/// An object that only names `symbols`, for the same machine as `model`.
///
/// A member that the first link took may hold a constructor or replace a weak handler, so the final one
/// must take it too, even if the optimiser has removed its last use. `-u` would also keep dead code.
fn references<'a>(model: &[u8], symbols: impl Iterator<Item = &'a str>) -> Result<Vec<u8>> {
    let model = object::File::parse(model).context("cannot read the compiled object")?;
    let mut object = Object::new(model.format(), model.architecture(), model.endianness());
    object.flags = model.flags();
    for section in model.sections() {
        // GNU ld compares these in all its inputs.
        let kind = match section.name()? {
            ".ARM.attributes" | ".MSP430.attributes" => section.kind(),
            ".note.GNU-stack" => SectionKind::Other,
            _ => continue,
        };
        let copy = object.add_section(Vec::new(), section.name()?.into(), kind);
        object.append_section_data(copy, section.data()?, 1);
    }
    for name in symbols {
        object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Unknown,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
    }
    Ok(object.write()?)
}
