//! Running LLD up to where it would make machine code.

use crate::driver::{Job, Session};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// What a link finds before it makes any code.
pub struct Resolution {
    /// The program that found it.
    pub linker: String,
    /// Every file that it opens.
    pub files: BTreeSet<String>,
    /// The optimised modules, one after another.
    pub bitcode: Vec<u8>,
    /// Each archive member that it takes, as `ARCHIVE(MEMBER)`, with the symbol that it is taken for.
    pub extracted: Vec<(String, String)>,
    pub warnings: String,
}

pub fn resolve(session: &Session, link: &Job) -> Result<Resolution> {
    let reasons = session.write("extracted", "")?;
    let job = link
        .with(["--plugin-opt=emit-llvm", "-o", "-", "--threads=1", "--thinlto-jobs=1"])
        // A module from the cache would not be written, and parts of one would each keep less local.
        .with(["--thinlto-cache-dir=", "--lto-partitions=1", "--dependency-file="])
        .with(["-mllvm", "-vectorize-loops=false", "-mllvm", "-vectorize-slp=false"])
        .with(["--verbose", "--no-demangle", &format!("--why-extract={reasons}")]);
    let output = job.output(session)?;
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
    Ok(Resolution { linker: job.program, files, bitcode: output.stdout, extracted, warnings })
}
