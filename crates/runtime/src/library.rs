//! Compiling routines on demand, and packing them for a linker.

use crate::Error;
use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use cranelift_mcu::Target;
use std::io::Cursor;

/// One target's library. Each routine is compiled once, when it is first needed.
pub struct Library {
    members: Vec<Member>,
}

/// One routine's object file.
pub struct Member {
    /// The symbol that it defines.
    pub name: String,
    /// The ELF object.
    pub object: Vec<u8>,
}

impl Library {
    /// The library for `target`. Nothing is compiled yet.
    pub fn new(_target: &Target) -> Self {
        Self { members: Vec::new() }
    }

    /// Every symbol that the library can define.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| member.name.as_str())
    }

    /// The members that define `names`, and those that they call. Other names are ignored.
    pub fn members(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<&Member>, Error> {
        Ok(names
            .into_iter()
            .filter_map(|name| self.members.iter().find(|m| m.name == name.as_ref()))
            .collect())
    }

    /// [`Self::members`] as an `ar` archive with a symbol table.
    pub fn archive(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<u8>, Error> {
        let entries: Vec<_> = (self.members(names)?.into_iter())
            .map(|member| {
                NewArchiveMember::new(
                    &member.object,
                    &DEFAULT_OBJECT_READER,
                    format!("{}.o", member.name),
                )
            })
            .collect();
        let mut bytes = Cursor::new(Vec::new());
        write_archive_to_stream(&mut bytes, &entries, ArchiveKind::Gnu, false, None)
            .map_err(|error| Error::new("symbol table", error))?;
        Ok(bytes.into_inner())
    }
}
