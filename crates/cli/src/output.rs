//! Writing results without harming what is already there.

use anyhow::{Context, Result};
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

/// Whether writing to `output` would replace `input`.
pub fn would_replace(output: &Path, input: &Path) -> bool {
    output.is_file() && fs::canonicalize(output).ok() == fs::canonicalize(input).ok()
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
