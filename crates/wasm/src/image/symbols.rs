//! An image as an ELF file at address zero, for `clif-mcu trap` and for debuggers.

use super::link::Linker;
use crate::{Error, Result};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, Object as _, ObjectSection, ObjectSymbol,
    RelocationTarget, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

pub(super) fn write(linker: &Linker, image: &[u8]) -> Result<Vec<u8>> {
    let mut file = Object::new(BinaryFormat::Elf, Architecture::Arm, Endianness::Little);
    file.flags = linker.file.flags();
    let text = file.add_section(Vec::new(), b".text".into(), SectionKind::Text);
    file.set_section_data(text, image, crate::abi::ALIGNMENT as u64);
    for symbol in linker.file.symbols().filter(|it| it.kind() != SymbolKind::Section) {
        let Some(place) = linker.placed(&symbol) else { continue };
        file.add_symbol(Symbol {
            name: symbol.name_bytes()?.into(),
            value: place.into(),
            size: symbol.size(),
            kind: if symbol.kind() == SymbolKind::Unknown {
                SymbolKind::Label
            } else {
                symbol.kind()
            },
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }
    for section in
        linker.file.sections().filter(|it| it.name().is_ok_and(|it| it.starts_with(".debug_")))
    {
        let mut bytes = section.data()?.to_vec();
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            // Zero is the start of another such section, or stands for code that was left out.
            let place = linker.placed(&linker.file.symbol_by_index(symbol)?).unwrap_or(0);
            let field =
                bytes[offset as usize..].first_chunk_mut().expect("addresses have four bytes");
            *field = u32::from_le_bytes(*field).wrapping_add(place).to_le_bytes();
        }
        let id = file.add_section(Vec::new(), section.name_bytes()?.into(), SectionKind::Debug);
        file.set_section_data(id, bytes, 1);
    }
    file.write().map_err(Error::backend)
}
