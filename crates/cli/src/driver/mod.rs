//! What `clif-mcu cc` and `clif-mcu rustc` share: running other tools, and compiling the IR that they make.

pub mod ir;
mod job;
pub mod lto;
mod warnings;

use anyhow::{Context, Result};
pub use job::{Job, Reported};
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use tempfile::TempDir;
pub use warnings::Warnings;

/// What the jobs of one command share.
pub struct Session {
    scratch: TempDir,
    folders: AtomicUsize,
    /// Whether each job is printed.
    pub is_verbose: bool,
}

impl Session {
    /// Runs a command, whose temporary files then go.
    pub fn run(command: impl FnOnce(Self) -> Result<()>) -> Result<ExitCode> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        match command(Self { scratch, folders: 0.into(), is_verbose: false }) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) if error.is::<Reported>() => Ok(ExitCode::FAILURE),
            Err(error) => Err(error),
        }
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The name of a temporary file.
    pub fn temporary(&self, name: &str) -> String {
        self.scratch().join(name).display().to_string()
    }

    /// The name of a new temporary file that is called as `file` is, since a linker script may match that.
    pub fn namesake(&self, file: &str) -> Result<String> {
        let folder = self.scratch().join(self.folders.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&folder)?;
        Ok(folder.join(file_name(file)).display().to_string())
    }

    /// Writes a [`Self::namesake`].
    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> Result<String> {
        let path = self.namesake(file)?;
        fs::write(&path, contents)?;
        Ok(path)
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

/// Makes `link` another name of a program.
pub fn link_to(program: &Path, link: &Path) -> Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;

    let program = program.canonicalize()?;
    if link.canonicalize().is_ok_and(|target| target == program) {
        return Ok(());
    }
    let made =
        link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(&program, link));
    made.with_context(|| format!("cannot make `{}`", link.display()))
}

/// Whether a triple names a machine that this compiler is for.
pub fn is_ours(triple: &str) -> bool {
    ["arm", "thumb", "msp430"].iter().any(|start| triple.starts_with(start))
        && !triple.starts_with("arm64")
}

/// Puts the runtime library ahead of each other library of helpers, and last, as GNU ld never looks back.
pub fn with_runtime(words: Vec<String>, archive: &str) -> Vec<String> {
    const OTHERS: [&str; 6] = [
        "-lgcc",
        "libgcc.a",
        "-lmul_",
        "-lclang_rt.builtins",
        "libclang_rt.builtins",
        "libcompiler_builtins-",
    ];
    let mut result = Vec::new();
    for word in words {
        if OTHERS.iter().any(|start| file_name(&word).starts_with(start)) {
            result.push(archive.into());
        }
        result.push(word);
    }
    result.push(archive.into());
    result
}
