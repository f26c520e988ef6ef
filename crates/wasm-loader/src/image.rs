//! Reading and checking an image.

use crate::abi::{
    ALIGNMENT, Control, Extension, Header, ImportedFunction, MAGIC, PAGED_VERSION, VERSION,
};
use crate::{Cpu, Trap};
use core::fmt;

/// Why an image cannot be loaded, or a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<'image> {
    /// The bytes do not start as an image does.
    NotAnImage,
    /// The image has this format version, which is newer than the loader.
    Version(u32),
    /// The image is cut short, or its checksum is wrong.
    Damaged,
    /// The image's address is not a multiple of 8.
    Misaligned,
    /// The image uses these features, which the processor lacks.
    Cpu(Cpu),
    /// The host has no function with this import's name and signature.
    Import(ImportName<'image>),
    /// The module exports no function with the name and signature, or too few slots were given.
    Export,
    /// The image was not compiled to be suspendable.
    NotSuspendable,
    /// The image's memory is paged, and an [`Import`](crate::Import) takes it as a slice.
    Paged,
    /// The module trapped.
    Trap(Trap),
}

impl From<Trap> for Error<'_> {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

impl fmt::Display for Error<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnImage => f.write_str("not a module image"),
            Self::Version(version) => write!(f, "the image has the unknown version {version}"),
            Self::Damaged => f.write_str("the image is damaged"),
            Self::Misaligned => f.write_str("the image's address is not a multiple of 8"),
            Self::Cpu(Cpu(bits)) => write!(f, "the processor lacks the features {bits:#x}"),
            Self::Import(ImportName { module, name, signature }) => {
                let [module, name, signature] = [module, name, signature].map(|b| b.escape_ascii());
                write!(f, "the host has no import {module}.{name} of type {signature}")
            }
            Self::Export => f.write_str("no such export"),
            Self::NotSuspendable => f.write_str("the image is not suspendable"),
            Self::Paged => f.write_str("an image compiled with --ram needs `ReentrantImport`s"),
            Self::Trap(trap) => trap.fmt(f),
        }
    }
}

impl core::error::Error for Error<'_> {}

/// A function that an image needs. The text is UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImportName<'image> {
    /// The module that it is imported from.
    pub module: &'image [u8],
    /// Its name there.
    pub name: &'image [u8],
    /// Its type, as [`slot_count`](crate::abi::slot_count) describes.
    pub signature: &'image [u8],
}

/// A function that an image offers. The text is UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct Export<'image> {
    /// Its name.
    pub name: &'image [u8],
    /// Its type, as [`slot_count`](crate::abi::slot_count) describes.
    pub signature: &'image [u8],
    pub(crate) thunk: usize,
}

/// An image whose version, processor and checksum are right.
#[derive(Clone, Copy, Debug)]
pub struct Image<'image>(&'image [u8], pub(crate) Cpu);

/// The CRC-32 of zlib and Ethernet, computed without a table.
pub fn checksum(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| crc >> 1 ^ 0xedb8_8320 & (crc & 1).wrapping_neg();
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}

impl<'image> Image<'image> {
    /// Checks the image at the start of `bytes`, for a processor with the features `cpu`.
    pub fn parse(bytes: &'image [u8], cpu: Cpu) -> Result<Self, Error<'image>> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotAnImage);
        }
        if bytes.len() < Header::SIZE {
            return Err(Error::Damaged);
        }
        let version = Self(bytes, cpu).word(Header::Version.offset());
        if version != VERSION && version != PAGED_VERSION {
            return Err(Error::Version(version));
        }
        let image =
            Self(bytes.get(..Self(bytes, cpu).field(Header::Length)).ok_or(Error::Damaged)?, cpu);
        let covered = image.0.get(Header::Length.offset()..).ok_or(Error::Damaged)?;
        let below_context = (image.field(Header::Imports))
            .saturating_mul(size_of::<ImportedFunction>())
            .saturating_add(size_of::<Control>());
        if checksum(covered) != image.word(Header::Checksum.offset())
            || !(below_context..=image.instance_size())
                .contains(&image.field(Header::ContextOffset))
        {
            return Err(Error::Damaged);
        }
        match Cpu(image.word(Header::Cpu.offset())).without(cpu) {
            Cpu(0) if bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) => Ok(image),
            Cpu(0) => Err(Error::Misaligned),
            lacking => Err(Error::Cpu(lacking)),
        }
    }

    /// The image, without whatever followed it.
    pub fn bytes(&self) -> &'image [u8] {
        self.0
    }

    /// The bytes of RAM in the smallest instance. `memory.grow` can use any more that are given.
    pub fn instance_size(&self) -> usize {
        self.field(Header::InstanceSize)
    }

    /// Whether it was compiled with `--ram`, so that its memory is not one slice.
    pub fn is_paged(&self) -> bool {
        self.word(Header::Version.offset()) == PAGED_VERSION
    }

    /// The functions that the image needs.
    pub fn imports(self) -> impl Iterator<Item = ImportName<'image>> {
        (0..self.field(Header::Imports)).map(move |index| {
            let [module, name, signature] = self.entry(index).map(|place| self.text(place));
            ImportName { module, name, signature }
        })
    }

    /// The functions that the image offers.
    pub fn exports(self) -> impl Iterator<Item = Export<'image>> {
        self.entries().filter(|export| export.name != Extension::NAME)
    }

    /// If the image is suspendable, the bytes of stack with which every `async` call succeeds that
    /// does not recurse.
    pub fn least_task_stack_size(&self) -> Option<usize> {
        self.extension(Extension::LeastTaskStackSize)
    }

    pub(crate) fn extension(&self, word: Extension) -> Option<usize> {
        let words = self.entries().find(|export| export.name == Extension::NAME)?.thunk;
        let present = (word as u32) < self.word(words);
        Some(self.word(words + 4 * word as usize) as usize).filter(|&it| present && it != 0)
    }

    fn entries(self) -> impl Iterator<Item = Export<'image>> {
        (0..self.field(Header::Exports)).map(move |index| {
            let [name, signature, thunk] = self.entry(self.field(Header::Imports) + index);
            Export { name: self.text(name), signature: self.text(signature), thunk }
        })
    }

    pub(crate) fn field(&self, field: Header) -> usize {
        self.word(field.offset()) as usize
    }

    fn entry(&self, index: usize) -> [usize; 3] {
        [0, 4, 8].map(|word| self.word(Header::SIZE + index * Header::ENTRY_SIZE + word) as usize)
    }

    fn word(&self, place: usize) -> u32 {
        let word = self.0.get(place..).and_then(<[u8]>::first_chunk);
        word.map_or(0, |word| u32::from_le_bytes(*word))
    }

    fn text(&self, place: usize) -> &'image [u8] {
        let text = self.0.get(place..).and_then(<[u8]>::split_first_chunk);
        text.and_then(|(length, rest)| rest.get(..u16::from_le_bytes(*length).into()))
            .unwrap_or_default()
    }
}
