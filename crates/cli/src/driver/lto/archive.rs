//! A linker's input files, as lists of objects.

use super::bitcode;
use anyhow::{Context, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
use object::read::archive::ArchiveFile;
use std::fs;
use std::io::Cursor;
use std::path::Path;

/// A member of an archive, or the whole of any other file.
pub struct Member {
    /// Its name in the archive.
    pub name: Option<String>,
    pub contents: Vec<u8>,
}

impl Member {
    pub fn all(file: &str) -> Result<Vec<Self>> {
        let read = || -> Result<_> {
            let bytes = fs::read(file)?;
            let Ok(archive) = ArchiveFile::parse(&*bytes) else {
                return Ok(vec![Self { name: None, contents: bytes }]);
            };
            let mut members = Vec::new();
            for member in archive.members() {
                let member = member?;
                let name = String::from_utf8_lossy(member.name()).into_owned();
                let contents = match member.is_thin() {
                    true => fs::read(Path::new(file).with_file_name(&name))?,
                    false => member.data(&*bytes)?.into(),
                };
                members.push(Self { name: Some(name), contents });
            }
            Ok(members)
        };
        read().with_context(|| format!("cannot read `{file}`"))
    }

    pub fn is_bitcode(&self) -> bool {
        self.contents.starts_with(bitcode::START)
    }
}

/// An archive. Its index leaves out bitcode, whose symbols LLD reads for itself.
pub fn write(members: Vec<Member>) -> Result<Vec<u8>> {
    let member = |Member { name, contents }| {
        NewArchiveMember::new(contents, &DEFAULT_OBJECT_READER, name.unwrap_or_default())
    };
    let (members, mut bytes) =
        (Vec::from_iter(members.into_iter().map(member)), Cursor::new(Vec::new()));
    ar_archive_writer::write_archive_to_stream(
        &mut bytes,
        &members,
        ArchiveKind::Gnu,
        false,
        None,
    )?;
    Ok(bytes.into_inner())
}
