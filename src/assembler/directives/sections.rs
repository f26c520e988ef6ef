//! Choosing the section.

use super::Outcome;
use crate::assembler::passes::Assembler;
use crate::assembler::source;
use crate::code::object::{Header, Section};
use crate::code::sections::{self, FLAG_LETTERS, KINDS};
use object::elf::*;

impl Assembler<'_> {
    pub(super) fn section_directive(&mut self, name: &str, operands: &[&str]) -> Outcome {
        Some(match (name, operands) {
            (".text" | ".data" | ".bss" | ".rodata", []) => self.open_section(&[name]),
            (".section", _) => self.open_section(operands),
            (".pushsection", _) => {
                self.pass.pushed.push(self.pass.section);
                self.open_section(operands)
            }
            (".popsection", []) => {
                let pushed = self.pass.pushed.pop().ok_or("no section has been pushed".into());
                pushed.map(|it| self.pass.section = it)
            }
            (".previous", []) => {
                self.pass.section.reverse();
                Ok(())
            }
            _ => return None,
        })
    }

    /// `name, "flags", %type, entry size, linked symbol, group, comdat, unique, number`.
    fn open_section(&mut self, operands: &[&str]) -> Result<(), String> {
        let mut operands = operands.iter().copied().peekable();
        let name = match operands.next().unwrap_or_default() {
            text if text.starts_with('"') || text.is_empty() => source::only_name(text)?,
            text if text.contains([' ', '\t', '\0']) => return Err("a name is expected".into()),
            text => text.to_owned(),
        };
        let (kind, flags) = sections::implied_by(&name);
        let mut header = Header { name, kind, flags, ..Header::default() };
        let Some(letters) = operands.next() else {
            // Its name is enough to go back to a section.
            let known = self.pass.first_sections.get(&header.name);
            self.enter(known.map_or(header, |&it| self.pass.object.sections[it].header.clone()));
            return Ok(());
        };
        header.flags |= section_flags(letters)?;
        if let Some(kind) = operands.next() {
            let kind = kind.trim_matches(['%', '@', '"']);
            header.kind = match KINDS.iter().find(|it| it.1 == kind) {
                Some(&(kind, _)) => kind,
                None => {
                    self.constant(kind).map_err(|_| format!("`{kind}` is not a section type"))?
                }
            };
            if !KINDS.iter().any(|it| it.0 == header.kind) && header.kind < SHT_LOOS {
                return Err(format!("a section cannot have the type {}", header.kind));
            }
        }
        let mut next = |flag| {
            let is_set = header.flags & flag != 0;
            is_set.then(|| operands.next().ok_or("its flags need another operand")).transpose()
        };
        let (entry_size, link, group) = (next(SHF_MERGE)?, next(SHF_LINK_ORDER)?, next(SHF_GROUP)?);
        // A linker need not merge, and only strings of bytes are worth telling it of.
        if self.constant_or(entry_size.unwrap_or_default(), 0u32)? != 1
            || header.flags & SHF_STRINGS == 0
        {
            header.flags &= !(SHF_MERGE | SHF_STRINGS);
        }
        header.flags &= !(SHF_LINK_ORDER | SHF_GROUP);
        if let Some(link) = link {
            let id = self.symbols.id(&source::only_name(link)?);
            self.symbols.table[id].is_used = true;
            header.link = Some(self.symbols.table[id].name.clone());
        }
        if let Some(group) = group {
            header.group =
                Some((source::only_name(group)?, operands.next_if_eq(&"comdat").is_some()));
        }
        if operands.next_if_eq(&"unique").is_some() {
            header.unique = Some(self.constant(operands.next().unwrap_or_default())?);
        }
        self.enter(header);
        operands.next().map_or(Ok(()), |extra| Err(format!("`{extra}` is unexpected")))
    }

    pub(super) fn enter(&mut self, mut header: Header) {
        // In a function, `.text` leads back to it, unless `.popsection` will.
        if self.is_inline
            && !self.pass.pushed.is_empty()
            && header == self.pass.object.sections[0].header
        {
            header.unique = Some(-1);
        } else if header.group.is_none() && header.unique.is_none() && header.name != ".text" {
            let next = self.pass.section_numbers.get(&header).copied();
            self.pass
                .first_sections
                .entry(header.name.clone())
                .or_insert(next.unwrap_or(self.pass.object.sections.len()));
        }
        let sections = &mut self.pass.object.sections;
        let number = *self.pass.section_numbers.entry(header).or_insert_with_key(|header| {
            sections.push(Section { header: header.clone(), alignment: 1, ..Section::default() });
            sections.len() - 1
        });
        self.pass.section = [number, self.pass.section[0]];
    }
}

fn section_flags(quoted: &str) -> Result<u32, String> {
    let letters = String::from_utf8_lossy(&source::string(quoted)?.0).into_owned();
    if let Some(Ok(flags)) = letters.strip_prefix("0x").map(|it| u32::from_str_radix(it, 16)) {
        return Ok(flags);
    }
    letters.chars().try_fold(0, |flags, letter| {
        let found = FLAG_LETTERS.iter().find(|it| it.1 == letter);
        Ok(flags | found.ok_or(format!("`{letter}` is not a section flag"))?.0)
    })
}
