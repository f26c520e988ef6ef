//! LLVM's bitcode, which only `llvm-dis` reads beyond its outermost blocks.

use crate::driver::ir::Unit;
use crate::driver::{Job, Session};
use anyhow::{Result, bail};
use std::{env, iter};

/// How a module starts: the magic number, and the head of its identification block.
pub const START: &[u8] = b"BC\xc0\xde\x35\x14\0\0";
const MAGIC_BYTES: usize = 4;
const STRING_TABLE_BLOCK: u32 = 23;
const VARIABLE: &str = "CLIF_MCU_LLVM_DIS";

/// The kind and the bytes of each outermost block of the module that `bytes` starts with.
fn blocks(bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let mut rest = &bytes[MAGIC_BYTES..];
    iter::from_fn(move || {
        let word = |index: usize| Some(u32::from_le_bytes(*rest.get(4 * index..)?.first_chunk()?));
        // The low bits of a block's head are 1, which those of the next magic number are not.
        let (head, words) = (word(0).filter(|head| head & 3 == 1)?, word(1)?);
        let block;
        (block, rest) = rest.split_at_checked((words as usize + 2) * 4)?;
        Some((head >> 2 & 0xff, block))
    })
}

/// The modules in what a linker printed.
pub fn modules(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut modules = Vec::new();
    while let Some(start) = bytes.windows(START.len()).position(|window| window == START) {
        let size: usize = blocks(&bytes[start..]).map(|(_, block)| block.len()).sum();
        let module;
        (module, bytes) = bytes[start..].split_at(MAGIC_BYTES + size);
        modules.push(module);
    }
    modules
}

/// The names of a module's symbols, run together.
pub fn names(module: &[u8]) -> &[u8] {
    blocks(module).find(|&(kind, _)| kind == STRING_TABLE_BLOCK).map_or(&[], |(_, block)| block)
}

/// The major version that follows `before` in what a program prints for `--version`.
pub fn version(session: &Session, program: &Job, before: &str) -> Option<u32> {
    let text = String::from_utf8(program.with(["--version"]).output(session).ok()?.stdout).ok()?;
    text.split_once(before)?.1.split('.').next()?.parse().ok()
}

/// An `llvm-dis`.
pub struct Disassembler(Job);

impl Disassembler {
    /// One that reads the bitcode of LLVM `needed`. `likely` is tried first.
    pub fn find(session: &Session, needed: u32, likely: &str, advice: &str) -> Result<Self> {
        let names = match env::var(VARIABLE) {
            Ok(name) => vec![name],
            Err(_) => vec![likely.into(), format!("llvm-dis-{needed}")],
        };
        let mut too_old = String::new();
        for name in &names {
            let job = Job::new(name, None::<&str>);
            match version(session, &job, "LLVM version ") {
                Some(version) if version >= needed => return Ok(Self(job)),
                Some(version) => too_old = format!(" (`{name}` is from LLVM {version})"),
                None => {}
            }
        }
        bail!(
            "the link needs an `llvm-dis` from LLVM {needed} or later{too_old}: {advice}, or set {VARIABLE} to its path"
        )
    }

    pub fn read(&self, session: &Session, modules: &[&[u8]]) -> Result<Vec<Unit>> {
        let files = modules.iter().map(|module| session.write("module.bc", module));
        let files = files.collect::<Result<Vec<_>>>()?;
        self.0.with(&files).run(session)?;
        let read = |file: &String| {
            Unit::read(&format!("{}ll", file.trim_end_matches("bc")), "the linked program")
        };
        files.iter().map(read).collect()
    }
}
