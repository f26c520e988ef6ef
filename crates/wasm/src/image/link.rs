//! Laying one object's sections out so that no relocation is left.

use crate::abi::ALIGNMENT;
use crate::{Error, Result};
use cranelift_mcu::code::RelocKind;
use object::elf::EM_ARM;
use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex,
    Symbol,
};
use rustc_hash::FxHashMap;

/// Holds the sections that have been asked for, and those that they refer to.
pub(super) struct Linker<'a> {
    pub file: File<'a>,
    exported: FxHashMap<&'a str, object::SymbolIndex>,
    bytes: Vec<u8>,
    places: FxHashMap<SectionIndex, u32>,
    unrelocated: Vec<SectionIndex>,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::backend(error)
    }
}

impl<'a> Linker<'a> {
    /// Leaves the first `reserved` bytes zero.
    pub fn new(object: &'a [u8], reserved: usize) -> Result<Self> {
        let file = File::parse(object)?;
        let globals = file.symbols().filter(Symbol::is_global);
        let exported =
            globals.map(|symbol| Ok((symbol.name()?, symbol.index()))).collect::<Result<_>>()?;
        Ok(Self {
            file,
            exported,
            bytes: vec![0; reserved],
            places: FxHashMap::default(),
            unrelocated: Vec::new(),
        })
    }

    /// Adds text, and gives its place.
    pub fn text(&mut self, text: &(impl AsRef<[u8]> + ?Sized)) -> Result<u32> {
        let text = text.as_ref();
        let too_long = |_| Error::Unsupported("a name in an image has at most 65535 bytes".into());
        let place = self.bytes.len() as u32;
        self.bytes.extend(u16::try_from(text.len()).map_err(too_long)?.to_le_bytes());
        self.bytes.extend(text);
        Ok(place)
    }

    /// Adds words, and gives their place.
    pub fn words(&mut self, words: &[u32]) -> u32 {
        let place = self.bytes.len().next_multiple_of(4);
        self.bytes.resize(place, 0);
        self.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        place as u32
    }

    /// Adds an exported symbol, and gives its place, with the Thumb bit of a Thumb function.
    pub fn symbol(&mut self, name: &str) -> Result<u32> {
        self.place(self.exported[name])
    }

    /// Where a symbol is, if the image has it.
    pub fn placed(&self, symbol: &Symbol) -> Option<u32> {
        Some(self.places.get(&symbol.section_index()?)? + symbol.address() as u32)
    }

    fn place(&mut self, symbol: object::SymbolIndex) -> Result<u32> {
        let symbol = self.file.symbol_by_index(symbol)?;
        let Some(index) = symbol.section_index() else {
            let name = symbol.name()?;
            return Err(Error::Backend(format!("nothing defines `{name}` for the image")));
        };
        if !self.places.contains_key(&index) {
            let section = self.file.section_by_index(index)?;
            if section.align() > ALIGNMENT as u64 {
                return Err(Error::Unsupported(format!(
                    "an image is aligned to no more than {ALIGNMENT} bytes"
                )));
            }
            self.bytes
                .resize(self.bytes.len().next_multiple_of(section.align().max(1) as usize), 0);
            self.places.insert(index, self.bytes.len() as u32);
            self.bytes.extend(section.data()?);
            self.unrelocated.push(index);
        }
        Ok(self.places[&index] + symbol.address() as u32)
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        while let Some(index) = self.unrelocated.pop() {
            let relocations: Vec<_> = self.file.section_by_index(index)?.relocations().collect();
            for (offset, relocation) in relocations {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    unreachable!("the object is ELF")
                };
                let kind = RelocKind::from_elf(EM_ARM, r_type).filter(|&kind| is_relative(kind));
                let refusal = || format!("an image cannot have a relocation of type {r_type}");
                let kind = kind.ok_or_else(|| Error::Backend(refusal()))?;
                let (place, address) = (self.places[&index] + offset as u32, self.place(symbol)?);
                let field = &mut self.bytes[place as usize..];
                let addend = kind.stored_addend(field).map_err(Error::backend)?;
                kind.apply(field, place, address.wrapping_add_signed(addend))
                    .map_err(Error::backend)?;
            }
        }
        Ok(std::mem::take(&mut self.bytes))
    }
}

fn is_relative(kind: RelocKind) -> bool {
    use RelocKind::*;
    matches!(kind, Rel32 | ThumbCall | ThumbJump24 | ArmCall | ArmJump24)
}
