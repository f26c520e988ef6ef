//! Joining the objects' debugging sections.

use super::inputs::{Definition, Inputs, SectionId};
use super::layout::Layout;
use anyhow::{Context, Result};
use object::{CompressionFormat, Object, ObjectSection, RelocationKind, RelocationTarget};
use std::collections::{BTreeMap, HashMap};

/// Each section by its name. An object's are left out if they need more than plain addresses.
pub(super) fn sections<'a>(
    inputs: &Inputs<'a>,
    layout: &Layout,
) -> Result<BTreeMap<&'a str, Vec<u8>>> {
    let (mut joined, mut starts) = (BTreeMap::<_, Vec<u8>>::new(), HashMap::new());
    for (number, object) in inputs.objects.iter().enumerate() {
        let own =
            object.sections().filter(|it| it.name().is_ok_and(|it| it.starts_with(".debug_")));
        let own: Vec<_> = own.collect();
        let is_plain = own.iter().all(|section| {
            section.compressed_file_range().is_ok_and(|it| it.format == CompressionFormat::None)
                && section
                    .relocations()
                    .all(|(_, it)| it.kind() == RelocationKind::Absolute && it.size() == 32)
        });
        if !is_plain
            || !object
                .sections()
                .any(|it| layout.places.contains_key(&SectionId(number, it.index().0)))
        {
            continue;
        }
        for section in &own {
            let bytes = joined.entry(section.name()?).or_default();
            starts.insert(SectionId(number, section.index().0), bytes.len());
            bytes.extend(section.data()?);
        }
        for section in &own {
            let start = starts[&SectionId(number, section.index().0)];
            let bytes = &mut joined.entry(section.name()?).or_default()[start..];
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let field = bytes.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut);
                let field = field.context("a relocation lies outside its section")?;
                let stored =
                    if relocation.has_implicit_addend() { u32::from_le_bytes(*field) } else { 0 };
                let address = match inputs.definition(number, symbol)? {
                    Definition::InSection(id, offset) if let Some(&start) = starts.get(&id) => {
                        Some(start as u32 + offset)
                    }
                    definition => layout.address(definition),
                };
                // What was dropped is at 0, as with GNU ld, or at 1 where 0 would end a list.
                let dropped = u32::from(matches!(section.name()?, ".debug_ranges" | ".debug_loc"));
                let addend = stored.wrapping_add(relocation.addend() as u32);
                *field = address.map_or(dropped, |it| it.wrapping_add(addend)).to_le_bytes();
            }
        }
    }
    Ok(joined)
}
