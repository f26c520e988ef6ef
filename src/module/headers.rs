//! Completes the section headers of a written object, with what `object::write::Object` has no way
//! to say: links between sections, groups that are not comdats, and relocations as group members.

use object::LittleEndian as LE;
use object::elf::*;
use object::read::Result;
use object::read::elf::{FileHeader, SectionHeader};
use std::mem::offset_of;

/// What is left to say. Sections and groups are counted in the order in which they were added.
#[derive(Default)]
pub(super) struct Pending {
    /// A section, and the one that a linker must order it by and drop it with.
    pub links: Vec<(usize, usize)>,
    /// Each group's flags.
    pub groups: Vec<u32>,
}

type Header = SectionHeader32<LE>;

/// A word's offset in the file, and its new value.
type Patch = (usize, u32);

impl Pending {
    pub fn complete(&self, file: &mut Vec<u8>) {
        let (fields, appendix) = self.changes(file).expect("the object was just written");
        for (offset, value) in fields {
            file[offset..][..4].copy_from_slice(&value.to_le_bytes());
        }
        file.extend(appendix.into_iter().flat_map(u32::to_le_bytes));
    }

    /// Each field to set, and the groups' longer lists, for the end of the file.
    fn changes(&self, file: &[u8]) -> Result<(Vec<Patch>, Vec<u32>)> {
        let header = FileHeader32::<LE>::parse(file)?;
        let sections = header.section_headers(LE, file)?;
        let is_relocations = |index: usize| {
            sections.get(index).is_some_and(|it| matches!(it.sh_type(LE), SHT_REL | SHT_RELA))
        };
        let (mut fields, mut appendix) = (Vec::new(), Vec::new());
        let mut set = |index: usize, field: usize, value: usize| {
            let start = header.e_shoff(LE) as usize + index * size_of::<Header>();
            fields.push((start + field, value as u32));
        };
        let with_flag = |index: usize, flag: u32| (sections[index].sh_flags(LE) | flag) as usize;

        // The groups come first, and each section's relocations follow it.
        let added: Vec<_> =
            (1 + self.groups.len()..sections.len()).filter(|&it| !is_relocations(it)).collect();
        for &(from, to) in &self.links {
            set(added[from], offset_of!(Header, sh_flags), with_flag(added[from], SHF_LINK_ORDER));
            set(added[from], offset_of!(Header, sh_link), added[to]);
        }
        for (group, &flags) in (1..).zip(&self.groups) {
            let start = appendix.len();
            appendix.push(flags);
            for member in sections[group].group(LE, file)?.map_or(&[][..], |(_, members)| members) {
                let next = member.get(LE) as usize + 1;
                appendix.push(member.get(LE));
                if is_relocations(next) {
                    appendix.push(next as u32);
                    set(next, offset_of!(Header, sh_flags), with_flag(next, SHF_GROUP));
                }
            }
            set(group, offset_of!(Header, sh_offset), file.len() + 4 * start);
            set(group, offset_of!(Header, sh_size), 4 * (appendix.len() - start));
        }
        Ok((fields, appendix))
    }
}
