//! Ties each section that describes code to that code's section, so that a linker orders them alike
//! and drops them together. `object::write::Object` has no way to say this.

use object::elf::{FileHeader32, SHF_LINK_ORDER, SectionHeader32};
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader};
use object::read::{Result, SymbolIndex};
use object::{LittleEndian as LE, U32};
use std::mem::offset_of;

/// Links each `SHF_LINK_ORDER` section of `file` to the one that its first relocation refers to.
pub(super) fn complete(file: &mut [u8]) {
    for (field, link) in links(file).expect("the object was just written") {
        file[field..][..size_of::<U32<LE>>()].copy_from_slice(&link.to_le_bytes());
    }
}

/// The offset of each `sh_link` to set, and its value.
fn links(file: &[u8]) -> Result<Vec<(usize, u32)>> {
    let header = FileHeader32::<LE>::parse(file)?;
    let sections = header.sections(LE, file)?;
    let symbols = sections.symbols(LE, file, object::elf::SHT_SYMTAB)?;
    let mut links = Vec::new();
    for section in sections.iter() {
        let first = match (section.rel(LE, file)?, section.rela(LE, file)?) {
            (Some(([first, ..], _)), _) => Rel::r_sym(first, LE),
            (_, Some(([first, ..], _))) => Rela::r_sym(first, LE, false),
            _ => continue,
        };
        let (subject, symbol) = (section.info_link(LE), SymbolIndex(first as usize));
        if sections.section(subject)?.sh_flags(LE) & SHF_LINK_ORDER != 0
            && let Some(code) = symbols.symbol_section(LE, symbols.symbol(symbol)?, symbol)?
        {
            let start = header.e_shoff(LE) as usize + subject.0 * size_of::<SectionHeader32<LE>>();
            links.push((start + offset_of!(SectionHeader32<LE>, sh_link), code.0 as u32));
        }
    }
    Ok(links)
}
