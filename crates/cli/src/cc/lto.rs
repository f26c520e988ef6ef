//! Link-time optimisation.
//!
//! A first link resolves the symbols, merges and optimises the bitcode, and stops. That module is
//! compiled here, and takes the place of all the bitcode in the final link.

use super::job::Job;
use super::{Driver, backend, options};
use crate::input::Emit;
use anyhow::{Context, Result, ensure};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
use cranelift_mcu_filetests::Level;
use object::read::archive::ArchiveFile;
use object::write::{Object, Symbol, SymbolSection};
use object::{Object as _, ObjectSymbol, SymbolFlags, SymbolKind, SymbolScope};
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::Cursor;
use std::path::Path;

/// How a module of bitcode starts: the magic number, and the head of its identification block.
const MODULE: &[u8] = b"BC\xc0\xde\x35\x14\0\0";
const NAME: &str = "the merged program";

/// What a link finds before it makes any code.
struct Resolution {
    /// Every file that it opens.
    files: BTreeSet<String>,
    /// The optimised modules, one after another.
    bitcode: Vec<u8>,
    /// Each archive member that it takes, as `ARCHIVE(MEMBER)`, with the symbol that it is taken for.
    extracted: Vec<(String, String)>,
    warnings: String,
}

/// A link that does what `link` does, and in which LLD has nothing to compile.
pub fn without_bitcode(driver: &Driver, link: Job) -> Result<Job> {
    let mut resolution = resolve(driver, &link)?;
    if modules(&resolution.bitcode).next().is_none() {
        return Ok(link);
    }
    options::check_llvm(&link)?;
    anstream::eprint!("{}", resolution.warnings);
    let mut object = compile(driver, &resolution.bitcode)?;
    // The code calls helpers that the IR does not name. One that is itself bitcode joins the module.
    let mut needed = BTreeSet::new();
    loop {
        let known = needed.len();
        let file = object::File::parse(&*object)?;
        for symbol in file.symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak()) {
            needed.insert(format!("--undefined={}", symbol.name()?));
        }
        if needed.len() == known {
            break;
        }
        let next = resolve(driver, &link.with(&needed))?;
        if next.bitcode != resolution.bitcode {
            object = compile(driver, &next.bitcode)?;
        }
        resolution = next;
    }

    let (mut remaps, mut merged) = (Vec::new(), HashSet::new());
    for (number, file) in resolution.files.iter().enumerate() {
        let rest =
            native_part(file, &mut merged).with_context(|| format!("cannot read `{file}`"))?;
        if let Some(rest) = rest {
            // It keeps its name, which a linker script may match.
            let folder = driver.scratch.join(number.to_string());
            let path = folder.join(Path::new(file).file_name().unwrap_or_default());
            fs::create_dir(folder)?;
            fs::write(&path, rest)?;
            remaps.push(format!("--remap-inputs={file}={}", path.display()));
        }
    }
    let native = resolution.extracted.iter().filter(|(member, _)| !merged.contains(member));
    let inputs = ["merged.o", "references.o"].map(|name| driver.temporary(name));
    fs::write(&inputs[1], references(&object, native.map(|(_, symbol)| symbol.as_str()))?)?;
    fs::write(&inputs[0], object)?;

    let link = Job::new(&link.program, remaps).with(inputs).with(link.words);
    ensure!(
        modules(&resolve(driver, &link)?.bitcode).next().is_none(),
        "the link has bitcode that cannot be replaced, as in a fat LTO object"
    );
    Ok(link)
}

fn resolve(driver: &Driver, link: &Job) -> Result<Resolution> {
    let reasons = driver.temporary("extracted");
    fs::write(&reasons, "")?;
    let job = link
        .with(["--plugin-opt=emit-llvm", "-o", "-", "--threads=1", "--thinlto-jobs=1"])
        .with(["-mllvm", "-vectorize-loops=false", "-mllvm", "-vectorize-slp=false"])
        .with(["--verbose", "--no-demangle", &format!("--why-extract={reasons}")]);
    let output = job.output(driver)?;
    let (mut files, mut warnings) = (BTreeSet::new(), String::new());
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        match line.split_once(": ") {
            Some((_, file)) if Path::new(file).is_file() => drop(files.insert(file.to_owned())),
            _ if !output.status.success() => anstream::eprintln!("{line}"),
            _ if line.contains("warning: ") => warnings.extend([line, "\n"]),
            _ => {}
        }
    }
    job.check(output.status)?;
    let row = |line: &str| {
        let (rest, symbol) = line.rsplit_once('\t')?;
        Some((rest.rsplit_once('\t')?.1.to_owned(), symbol.to_owned()))
    };
    let extracted = fs::read_to_string(reasons)?.lines().skip(1).filter_map(row).collect();
    Ok(Resolution { files, bitcode: output.stdout, extracted, warnings })
}

/// Where each module starts.
fn modules(bytes: &[u8]) -> impl Iterator<Item = usize> {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(MODULE))
}

fn compile(driver: &Driver, bitcode: &[u8]) -> Result<Vec<u8>> {
    let starts = Vec::from_iter(modules(bitcode));
    ensure!(
        starts.len() == 1,
        "the link makes several modules: compile ThinLTO objects again with `clif-mcu cc`, and use no --lto-partitions"
    );
    let (binary, text) = (driver.temporary("merged.bc"), driver.temporary("merged.ll"));
    fs::write(&binary, &bitcode[starts[0]..])?;
    let tool = driver.clang.job(&["-print-prog-name=llvm-dis".into()]).output(driver)?.stdout;
    Job::new(String::from_utf8(tool)?.trim(), [&binary, "-o", &text]).run(driver)?;
    let source = backend::read(&text, NAME)?;
    // The link's own -O does not tell size from speed, but each function does.
    let is_small = |line: &str| line.starts_with("attributes ") && line.contains(" optsize ");
    let is_for_size = String::from_utf8_lossy(&source.bytes).lines().any(is_small);
    backend::compile(&source, NAME, Emit::Obj, if is_for_size { Level::Size } else { Level::Speed })
}

/// What is left of a file without its bitcode, if it has any. `merged` gains the members that go.
fn native_part(file: &str, merged: &mut HashSet<String>) -> Result<Option<Vec<u8>>> {
    let bytes = fs::read(file)?;
    if bytes.starts_with(MODULE) {
        return Ok(Some(object::archive::MAGIC.into()));
    }
    let Ok(archive) = ArchiveFile::parse(&*bytes) else { return Ok(None) };
    let (mut kept, mut has_bitcode) = (Vec::new(), false);
    for member in archive.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let contents = match member.is_thin() {
            true => fs::read(Path::new(file).with_file_name(&name))?,
            false => member.data(&*bytes)?.into(),
        };
        if contents.starts_with(MODULE) {
            has_bitcode = true;
            merged.insert(format!("{file}({name})"));
        } else {
            kept.push(NewArchiveMember::new(contents, &DEFAULT_OBJECT_READER, name));
        }
    }
    if !has_bitcode {
        return Ok(None);
    }
    let mut rest = Cursor::new(Vec::new());
    ar_archive_writer::write_archive_to_stream(&mut rest, &kept, ArchiveKind::Gnu, false, None)?;
    Ok(Some(rest.into_inner()))
}

/// An object that only names `symbols`, for the same machine as `model`.
///
/// A member that the first link took may hold a constructor or replace a weak handler, so the final one
/// must take it too, even if the optimiser has removed its last use. `-u` would also keep dead code.
fn references<'a>(model: &[u8], symbols: impl Iterator<Item = &'a str>) -> Result<Vec<u8>> {
    let model = object::File::parse(model)?;
    let mut object = Object::new(model.format(), model.architecture(), model.endianness());
    object.flags = model.flags();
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
