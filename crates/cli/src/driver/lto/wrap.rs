//! `--wrap` after link-time optimisation.
//!
//! GNU ld redirects only undefined symbols, but the merged object defines what its parts took from
//! each other. So each wrapped symbol gets an undefined twin, which takes over its relocations.

use anyhow::Result;
use object::elf::{self, FileHeader32, SectionHeader32, Sym32};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex, U32, pod};
use std::collections::HashMap;

pub fn separate_uses(object: &[u8], wrapped: &[&str]) -> Result<Vec<u8>> {
    let header = FileHeader32::<LE>::parse(object)?;
    let sections = header.sections(LE, object)?;
    let table = sections.symbols(LE, object, elf::SHT_SYMTAB)?;
    let (mut symbols, mut twins) = (table.symbols().to_vec(), HashMap::new());
    for (index, symbol) in
        table.enumerate().filter(|(_, it)| !it.is_local() && !it.is_undefined(LE))
    {
        let name = table.symbol_name(LE, symbol)?;
        if wrapped.iter().any(|it| it.as_bytes() == name) {
            twins.insert(index.0 as u32, symbols.len() as u32);
            symbols.push(Sym32 {
                st_name: symbol.st_name,
                st_info: elf::STB_GLOBAL << 4,
                ..Sym32::default()
            });
        }
    }
    let mut result = object.to_vec();
    if twins.is_empty() {
        return Ok(result);
    }

    for section in
        sections.iter().filter(|it| matches!(it.sh_type(LE), elf::SHT_REL | elf::SHT_RELA))
    {
        // Debugging information and unwind tables describe the definition itself.
        let flags = sections.section(SectionIndex(section.sh_info(LE) as usize))?.sh_flags(LE);
        if flags & (elf::SHF_ALLOC | elf::SHF_LINK_ORDER) == elf::SHF_ALLOC {
            let entries =
                &mut result[section.sh_offset(LE) as usize..][..section.sh_size(LE) as usize];
            for entry in entries.chunks_exact_mut(section.sh_entsize(LE) as usize) {
                // The symbol's number is in the upper three bytes of the second word.
                if let Some(twin) =
                    twins.get(&u32::from_le_bytes([entry[5], entry[6], entry[7], 0]))
                {
                    entry[5..8].copy_from_slice(&twin.to_le_bytes()[..3]);
                }
            }
        }
    }
    // The longer table goes at the end of the file.
    let (offset, symbols) = (result.len().next_multiple_of(4), pod::bytes_of_slice(&symbols));
    let moved = SectionHeader32 {
        sh_offset: U32::new(LE, offset as u32),
        sh_size: U32::new(LE, symbols.len() as u32),
        ..*sections.section(table.section())?
    };
    let place = header.e_shoff(LE) as usize + table.section().0 * size_of_val(&moved);
    result[place..][..size_of_val(&moved)].copy_from_slice(pod::bytes_of(&moved));
    result.resize(offset, 0);
    result.extend(symbols);
    Ok(result)
}
