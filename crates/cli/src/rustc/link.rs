//! Making the machine code of a Rust program or static library.

use super::inputs;
use crate::driver::lto::archive::{self, Member};
use crate::driver::lto::bitcode::{self, Disassembler};
use crate::driver::lto::{self, Compiled, Lto, dependencies, gnu};
use crate::driver::{Job, Session, Warnings, file_name, with_runtime};
use crate::output;
use anyhow::{Context, Result};
use cranelift_mcu_filetests::Level;
use object::read::archive::ArchiveFile;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;

const LLD_FLAVOR: [&str; 2] = ["-flavor", "gnu"];

/// What the run of rustc tells the link.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// The name by which rustc starts this program.
    pub stand_in: String,
    /// The user's linker.
    pub linker: String,
    pub opt_level: String,
    /// Whether rustc has merged and optimised all the crates.
    pub is_merged: bool,
}

/// The LLD that reads what this rustc writes.
struct Tools<'a> {
    lld: Job,
    version: u32,
    folder: &'a Path,
}

impl<'a> Tools<'a> {
    /// Rustup puts its tools in `folder`. A distribution's rustc uses the distribution's LLVM.
    fn find(session: &Session, folder: &'a Path) -> Result<Self> {
        let found = [&folder.join("rust-lld").display().to_string(), "ld.lld"]
            .map(|name| Job::new(name, LLD_FLAVOR))
            .into_iter()
            .find_map(|lld| {
                Some(Self { version: bitcode::version(session, &lld, "LLD ")?, lld, folder })
            });
        found.context("the link needs `rust-lld` or `ld.lld`: install LLD")
    }
}

impl Settings {
    pub fn link(&self, session: &Session, words: Vec<String>) -> Result<()> {
        // Rustc has put its tools on the path.
        let tools = Tools::find(session, Path::new(""))?;
        let asked = gnu::without_plugin(&Job::new(&self.linker, words).expanded());
        let words = asked.words.iter().map(|word| inputs::as_bitcode(session, word));
        let link = Job::new(&self.linker, words.collect::<Result<Vec<_>>>()?);
        let is_lld = link.words.starts_with(&LLD_FLAVOR.map(String::from));
        let direct = if is_lld { link.clone() } else { gnu::behind_driver(session, &link)? };
        let resolver = match is_lld {
            true => tools.lld.with(&link.words[LLD_FLAVOR.len()..]),
            false => gnu::resolver(session, &tools.lld, &direct)?,
        };
        let compiled = self.compile(session, &tools, resolver, Warnings::of_link(&direct.words))?;

        let (mut native, replaced) = compiled.relink(session, &link)?;
        let runtime = compiled.units[0].runtime(self.goal(""))?;
        native.words = with_runtime(native.words, &session.write("libclif-mcu.a", runtime)?);
        native.run(session)?;
        let exposed = asked.words.iter().zip(&link.words).filter(|(old, new)| old != new);
        let originals = exposed.map(|(old, _)| old).chain(replaced.iter().map(|it| &it.file));
        dependencies::correct(session, &direct, originals)
    }

    /// Replaces the Rust objects of a static library, keeping what C can call.
    pub fn compile_library(&self, session: &Session, library: &str, tools: &Path) -> Result<()> {
        let (tools, mut members) = (Tools::find(session, tools)?, Member::all(library)?);
        inputs::expose(library, &mut members)?;
        let (bitcode, mut native): (Vec<_>, _) = members.into_iter().partition(Member::is_bitcode);
        let bytes = fs::read(library)?;
        let (index, mut roots) = (ArchiveFile::parse(&*bytes)?, Vec::new());
        for symbol in index.symbols()?.into_iter().flatten() {
            let symbol = symbol?;
            let (name, owner) =
                (str::from_utf8(symbol.name())?, index.member(symbol.offset())?.name());
            let is_mangled = ["_R", "_ZN", "anon."].iter().any(|start| name.starts_with(start));
            if !is_mangled
                && bitcode
                    .iter()
                    .any(|it| it.name.as_ref().is_some_and(|it| it.as_bytes() == owner))
            {
                roots.push(format!("--undefined={name}"));
            }
        }
        let input = session.write(library, archive::write(bitcode)?)?;
        let resolver = tools.lld.with(["--no-warnings", "--whole-archive", &input]).with(roots);
        let compiled = self.compile(session, &tools, resolver, Warnings::default())?;

        let runtime = compiled.units[0].runtime(self.goal(""))?;
        let object = |(number, contents)| Member {
            name: Some(format!("{}.{number}.o", file_name(library))),
            contents,
        };
        let mut members = Vec::from_iter(compiled.objects.into_iter().enumerate().map(object));
        members.extend(Member::all(&session.write("libclif-mcu.a", runtime)?)?);
        members.append(&mut native);
        output::write(library.as_ref(), &archive::write(members)?)
    }

    fn compile(
        &self,
        session: &Session,
        tools: &Tools,
        resolver: Job,
        warnings: Warnings,
    ) -> Result<Compiled> {
        let level = match &*self.opt_level {
            _ if self.is_merged => "0",
            "s" | "z" => "2",
            level => level,
        };
        let disassembler = || {
            let likely = tools.folder.join("llvm-dis").display().to_string();
            Disassembler::find(
                session,
                tools.version,
                &likely,
                "run `rustup component add llvm-tools`",
            )
        };
        let lto = Lto {
            session,
            resolver: resolver.with([format!("--lto-O{level}")]),
            disassembler: &disassembler,
            goal: &|text| self.goal(text),
            warnings,
        };
        lto.compile()?.context("rustc gave the linker no bitcode")
    }

    /// What a module is compiled for. Its crate may have a profile of its own, as `core` has.
    fn goal(&self, text: &str) -> Level {
        let is_for_debugger =
            |line: &str| line.contains("!DICompileUnit(") && line.contains("isOptimized: false");
        match &*self.opt_level {
            _ if lto::is_for_size(text) => Level::Size,
            "0" if text.lines().any(is_for_debugger) => Level::None,
            "0" | "s" | "z" => Level::Size,
            _ => Level::Speed,
        }
    }
}
