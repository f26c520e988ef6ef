//! Writing the sections and symbols of a module's assembly into its object.

use super::SectionGroup;
use super::elf::{Place, Writer};
use super::item::Referent;
use super::sections::{Fragment, Header, Section};
use super::texts::{Linked, Name};
use crate::code::object::{Content, Definition};
use crate::target::Isa;
use cranelift_module::FuncOrDataId::Func;
use cranelift_module::{Linkage, Module};
use cranelift_object::object::write::SymbolSection;
use cranelift_object::object::{SymbolFlags, SymbolKind, SymbolScope, elf};
use rustc_hash::FxHashMap;

/// Where each section of each object has gone.
pub(super) type Places = FxHashMap<(usize, usize), Place>;

impl Writer<'_> {
    pub(super) fn add_assembled_sections(&mut self, linked: &Linked) -> Places {
        let (mut sections, mut numbers) = (Vec::new(), FxHashMap::default());
        for (number, (function, object, contents)) in linked.objects.iter().enumerate() {
            let has_label = |it: &crate::code::object::Symbol| {
                matches!(it.definition, Some(Definition::Label { section: 0, .. }))
            };
            let skips_text = function.is_some()
                || contents[0].size == 0 && !object.symbols.values().any(has_label);
            for (index, section) in object.sections.iter().enumerate().skip(skips_text.into()) {
                let at = *numbers.entry(&section.header).or_insert_with_key(|it| {
                    let group = it.group.clone().map(|(name, is_comdat)| {
                        if is_comdat {
                            SectionGroup::Comdat(name)
                        } else {
                            SectionGroup::Plain(name)
                        }
                    });
                    let header = Header {
                        name: it.name.clone(),
                        kind: it.kind,
                        flags: it.flags,
                        group,
                        owner: None,
                    };
                    sections.push((Section { header, fragments: Vec::new() }, Vec::new()));
                    sections.len() - 1
                });
                let fragment = Fragment {
                    item: None,
                    alignment: section.alignment,
                    contents: &contents[index],
                };
                sections[at].0.fragments.push(fragment);
                sections[at].1.push((number, index));
            }
        }
        let mut places = Places::default();
        for (section, parts) in sections {
            let (id, starts) = self.add_section(&section);
            places.extend(parts.into_iter().zip(starts).map(|(part, start)| (part, (id, start))));
        }
        places
    }

    /// Every item has its symbol by now.
    pub(super) fn add_assembled_symbols(&mut self, linked: &Linked, places: &mut Places) {
        for (number, (function, ..)) in linked.objects.iter().enumerate() {
            places.extend(function.map(|id| ((number, 0), self.places[&Func(id)])));
        }
        // An alias copies its original, which must have its place first.
        let is_alias = |it: &Name| matches!(it.definition, Some((_, Definition::Alias { .. })));
        for aliases in [false, true] {
            let names =
                linked.names.iter().filter(|(_, it)| it.is_wanted && is_alias(it) == aliases);
            names.for_each(|(text, _)| self.define(linked, places, text));
        }
        let is_arm = matches!(self.module.target().isa(), Isa::Arm(_));
        for (number, (function, object, contents)) in linked.objects.iter().enumerate() {
            for (index, section) in object.sections.iter().enumerate() {
                let Some(&(id, start)) = places.get(&(number, index)) else { continue };
                self.add_references((id, start), &contents[index]);
                for &(offset, symbol) in &section.dependencies {
                    self.add_dependency(
                        (id, start + u64::from(offset)),
                        &object.symbols[symbol].name,
                    );
                }
                if let Some(link) = &section.header.link
                    && let symbol = self.symbol(&Referent::Name(link.as_str().into()))
                    && let Some(owner) = self.object.symbol(symbol).section.id()
                {
                    self.link(id, owner);
                }
                // A function has its mapping symbols already, but for code of the other kind.
                let own = function.filter(|_| index == 0).map(|it| {
                    if self.module.is_thumb(Func(it)) { Content::Thumb } else { Content::Code }
                });
                let is_foreign =
                    |it: Content| own.is_none_or(|own| it != own && it != Content::Data);
                let mut was_foreign = false;
                for &(offset, content) in section
                    .contents
                    .iter()
                    .filter(|_| is_arm && section.header.flags & elf::SHF_EXECINSTR != 0)
                {
                    if std::mem::replace(&mut was_foreign, is_foreign(content)) || was_foreign {
                        self.add_label(
                            ["$d", "$t", "$a"][content as usize],
                            (id, start + u64::from(offset)),
                        );
                    }
                }
            }
        }
    }

    fn define(&mut self, linked: &Linked, places: &Places, text: &str) {
        let (text, &Name { definition, mut attributes, .. }) =
            linked.names.get_key_value(text).expect("it is one of them");
        let referent = Referent::Name((*text).into());
        let mut original = None;
        if let Some((_, Definition::Alias { .. })) = definition
            && let Some((name, offset)) = linked.original(text)
        {
            if !linked.names[name].is_wanted {
                self.define(linked, places, name);
            }
            let id = self.symbol(&Referent::Name(name.into()));
            if self.object.symbol(id).is_undefined() {
                let item = self.module.get_name(text).map(Referent::Item);
                return self.symbols.extend([referent].into_iter().chain(item).map(|it| (it, id)));
            }
            let (symbol, flags) = (self.object.symbol(id), self.flags(id));
            original = Some((
                symbol.section,
                symbol.value.wrapping_add_signed(offset),
                symbol.size,
                flags.0 & 0xf,
            ));
        }

        let id = self.symbol(&referent);
        if definition.is_none() && attributes == Default::default() {
            return;
        }
        let (info, other) = self.flags(id);
        let linkage = self.module.get_name(text).map(|it| self.module.items.linkage(it));
        let symbol = self.object.symbol_mut(id);
        let (mut binding, mut kind) = (info >> 4, info & 0xf);
        if let Some((object, definition)) = definition {
            binding = match linkage {
                None | Some(Linkage::Import | Linkage::Local) => elf::STB_LOCAL,
                Some(Linkage::Preemptible) => elf::STB_WEAK,
                Some(_) => elf::STB_GLOBAL,
            };
            let plain = |section, value| (section, value, 0, elf::STT_NOTYPE);
            (symbol.section, symbol.value, symbol.size, kind) = match definition {
                Definition::Label { section, offset, thumb } => {
                    let (section, start) = places[&(object, section)];
                    let bit = thumb && attributes.kind == Some(elf::STT_FUNC);
                    plain(
                        SymbolSection::Section(section),
                        (start + u64::from(offset)) | u64::from(bit),
                    )
                }
                Definition::Constant(value) => plain(SymbolSection::Absolute, value as u64),
                Definition::Common { alignment, .. } => {
                    plain(SymbolSection::Common, alignment.into())
                }
                Definition::Alias { .. } => original.expect("the chain was checked"),
            };
            if let Definition::Label { section, .. } = definition
                && linked.objects[object].1.sections[section].header.flags & elf::SHF_TLS != 0
            {
                (kind, attributes.kind) = (elf::STT_TLS, None);
            }
            let is_thumb = matches!(self.module.target().isa(), Isa::Arm(it) if it.thumb);
            let is_new_function = attributes.kind == Some(elf::STT_FUNC) && kind != elf::STT_FUNC;
            symbol.value |= u64::from(
                is_thumb && is_new_function && !matches!(definition, Definition::Label { .. }),
            );
            symbol.value &= u64::from(u32::MAX);
        }
        if attributes.is_global() {
            binding = binding.max(attributes.binding.unwrap_or(binding));
        }
        symbol.size = attributes.size.map_or(symbol.size, u64::from);
        symbol.kind = if symbol.kind == SymbolKind::Tls { symbol.kind } else { SymbolKind::Label };
        symbol.scope =
            if binding == elf::STB_LOCAL { SymbolScope::Compilation } else { SymbolScope::Dynamic };
        symbol.weak = binding == elf::STB_WEAK;
        let st_info = binding << 4 | attributes.kind.unwrap_or(kind);
        symbol.flags =
            SymbolFlags::Elf { st_info, st_other: attributes.visibility.unwrap_or(other) };
    }

    fn flags(&self, id: cranelift_object::object::write::SymbolId) -> (u8, u8) {
        match self.object.symbol_flags(self.object.symbol(id)) {
            SymbolFlags::Elf { st_info, st_other } => (st_info, st_other),
            _ => (elf::STB_GLOBAL << 4, 0),
        }
    }
}
