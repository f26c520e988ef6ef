//! Writing results without harming what is already there.

use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Writes `bytes` to `path`, or to standard output for `-`. A file changes wholly or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_all(&[(path, bytes)])
}

/// As [`write()`], for several outputs. No file is replaced until all have been written.
pub fn write_all(outputs: &[(&Path, &[u8])]) -> Result<()> {
    let cannot = |path: &Path| format!("cannot write `{}`", path.display());
    let mut staged = Vec::new();
    for &(path, bytes) in outputs {
        staged.extend(stage(path, bytes).with_context(|| cannot(path))?);
    }
    for (file, path) in staged {
        file.persist(&path).map_err(|failure| failure.error).with_context(|| cannot(&path))?;
    }
    Ok(())
}

/// Prints text. A reader that has gone away, as `head` does, is not an error.
pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Refuses outputs that would replace an input, or each other.
pub fn check_apart(outputs: &[&Path], inputs: &[PathBuf]) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().filter_map(|path| file_at(path)).collect();
    let mut seen = HashSet::new();
    for &path in outputs {
        let Some(file) = file_at(path) else { continue };
        ensure!(!inputs.contains(&file), "the output `{}` is the input", path.display());
        ensure!(seen.insert(file), "`{}` is named for two outputs", path.display());
    }
    Ok(())
}

/// The one name of a file, which need not exist yet. Streams and devices have none.
fn file_at(path: &Path) -> Option<PathBuf> {
    match fs::canonicalize(path) {
        _ if path == "-" => None,
        Ok(path) => path.is_file().then_some(path),
        Err(_) => {
            let folder = fs::canonicalize(std::path::absolute(path).ok()?.parent()?).ok()?;
            Some(folder.join(path.file_name()?))
        }
    }
}

/// Writes a file beside the one that it is to replace. Streams and devices are written at once.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    if path == "-" {
        return print(bytes).map(|()| None);
    }
    let path = match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return fs::write(path, bytes).map(|()| None),
        Ok(metadata) if metadata.permissions().readonly() => {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Ok(_) if path.is_symlink() => fs::canonicalize(path)?,
        _ => path.to_owned(),
    };
    // The file is made here so that it gets the usual permissions, and an error names no other path.
    let mut cause = None;
    let create =
        |path: &Path| fs::File::create_new(path).inspect_err(|error| cause = error.raw_os_error());
    let made = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create);
    let mut file = made.map_err(|error| cause.map_or(error, io::Error::from_raw_os_error))?;
    file.as_file_mut().write_all(bytes)?;
    Ok(Some((file, path)))
}
