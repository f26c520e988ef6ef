//! Reading ELF files, on their own or in archives.

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile32;
use object::{Architecture, FileKind, LittleEndian, Object, ObjectKind};
use std::path::{Path, PathBuf};

pub struct File {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// An object or an image.
pub struct Input<'a> {
    pub path: &'a Path,
    pub elf: ElfFile32<'a, LittleEndian>,
    pub in_archive: bool,
}

pub fn read(paths: &[PathBuf]) -> Result<Vec<File>> {
    paths
        .iter()
        .map(|path| Ok(File { path: path.clone(), bytes: crate::input::read(path)? }))
        .collect()
}

pub fn parse(files: &[File]) -> Result<Vec<Input<'_>>> {
    let mut inputs = Vec::new();
    for file in files {
        inputs.extend(file.parse().with_context(|| {
            format!(
                "`{}` is not an object, archive or image for Arm or MSP430",
                file.path.display()
            )
        })?);
    }
    Ok(inputs)
}

impl File {
    fn parse(&self) -> Result<Vec<Input<'_>>> {
        let input = |bytes, in_archive| {
            let elf = ElfFile32::parse(bytes)?;
            ensure!(
                matches!(elf.architecture(), Architecture::Arm | Architecture::Msp430),
                "it is for another processor"
            );
            Ok(Input { path: &self.path, elf, in_archive })
        };
        let bytes = &self.bytes[..];
        match FileKind::parse(bytes)? {
            FileKind::Archive => ArchiveFile::parse(bytes)?
                .members()
                .map(|member| input(member?.data(bytes)?, true))
                .collect(),
            _ => Ok(vec![input(bytes, false)?]),
        }
    }
}

impl Input<'_> {
    pub fn is_image(&self) -> bool {
        self.elf.kind() != ObjectKind::Relocatable
    }
}
