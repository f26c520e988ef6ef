//! Writing a module as an ELF object.

use super::item::{Contents, Referent};
use super::sections::{self, Header, Section};
use super::{McuModule, attributes, dwarf, ehabi, stack};
use crate::code::RelocKind;
use crate::target::Isa;
use cranelift_entity::SecondaryMap;
use cranelift_module::FuncOrDataId::{self, Data, Func};
use cranelift_module::{FuncId, Linkage};
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{
    Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection,
};
use cranelift_object::object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;

pub(super) fn machine(isa: &Isa) -> u16 {
    match isa {
        Isa::Arm(_) => elf::EM_ARM,
        Isa::Msp430(_) => elf::EM_MSP430,
    }
}

pub(super) struct Writer<'a> {
    pub module: &'a McuModule,
    pub object: Object<'static>,
    places: FxHashMap<FuncOrDataId, (SectionId, u64)>,
    symbols: FxHashMap<Referent, SymbolId>,
}

/// Whether [`super::link_order`] will see the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    Completed,
    Impossible,
}

pub(super) fn write(module: &McuModule, links: Links) -> ObjectProduct {
    let mut writer = Writer::new(module);
    let sections = sections::place(module);
    let placed: Vec<_> = sections.iter().flat_map(|section| writer.add_section(section)).collect();

    let (mut functions, mut data_objects) = (SecondaryMap::new(), SecondaryMap::new());
    for id in module.items.ids() {
        let entry = Some(writer.add_item_symbol(id));
        match id {
            Func(id) => functions[id] = entry,
            Data(id) => data_objects[id] = entry,
        }
    }
    for (section, start, contents) in placed {
        writer.add_references(section, start, contents);
    }
    match links {
        _ if !module.settings.options.unwind_tables
            && !module.items.ids().any(|id| module.is_unwound(id)) => {}
        Links::Completed => sections.iter().for_each(|section| ehabi::write(&mut writer, section)),
        // A section of no kind is refused by name, which is better than tables that mislead.
        Links::Impossible => {
            writer.add_unloaded(
                ".ARM.exidx: use McuModule::emit",
                SectionKind::Unknown,
                Vec::new(),
            );
        }
    }

    writer.add_retaining_note();
    let (name, bytes) = attributes::section(module.target());
    writer.add_unloaded(name, SectionKind::Elf(attributes::SHT_ATTRIBUTES), bytes);
    // GNU ld warns if only some objects have this note, and those of bare-metal GCC do not.
    if module.target().is_linux() {
        writer.add_unloaded(".note.GNU-stack", SectionKind::Other, Vec::new());
    }
    if module.items.compiled().next().is_some() {
        stack::write(&mut writer, &sections, links);
        dwarf::write(&mut writer).expect("the compiler's frames and lines fit DWARF");
    }
    ObjectProduct { object: writer.object, functions, data_objects }
}

impl<'a> Writer<'a> {
    fn new(module: &'a McuModule) -> Self {
        // Either of the other headers that GNU ld knows for MSP430 would select TI's relocations.
        let (architecture, os_abi, e_flags) = match module.target().isa() {
            Isa::Arm(_) => (Architecture::Arm, elf::ELFOSABI_NONE, elf::EF_ARM_EABI_VER5),
            Isa::Msp430(_) => (Architecture::Msp430, elf::ELFOSABI_STANDALONE, 0),
        };
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        object.flags = FileFlags::Elf { os_abi, abi_version: 0, e_flags };
        object.add_file_symbol(module.settings.name.clone());
        Self { module, object, places: FxHashMap::default(), symbols: FxHashMap::default() }
    }

    /// Adds a section's bytes, and says where each piece went.
    fn add_section(&mut self, section: &Section<'a>) -> Vec<(SectionId, u64, &'a Contents)> {
        let Header { name, kind, flags } = &section.header;
        let kind = match *kind {
            elf::SHT_NOBITS => SectionKind::UninitializedData,
            _ if flags & elf::SHF_STRINGS != 0 => SectionKind::ReadOnlyString,
            other => SectionKind::Elf(other),
        };
        let id = self.object.add_section(Vec::new(), name.clone().into_bytes(), kind);
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_flags: (*flags).into() };
        let pieces = section.pieces.iter().map(|piece| {
            let (contents, alignment) = (piece.contents, piece.alignment.into());
            let start = match contents.bytes.is_empty() {
                _ if kind.is_bss() => {
                    self.object.append_section_bss(id, contents.size.into(), alignment)
                }
                true => {
                    self.object.append_section_data(id, &vec![0; contents.size as usize], alignment)
                }
                false => self.object.append_section_data(id, &contents.bytes, alignment),
            };
            if let Some(item) = piece.item {
                self.places.insert(item, (id, start));
                self.add_mapping_symbols(item, id, start, contents.size);
            }
            (id, start, contents)
        });
        pieces.collect()
    }

    /// Marks which of a function's bytes are instructions, for Arm's linkers and disassemblers.
    fn add_mapping_symbols(
        &mut self,
        item: FuncOrDataId,
        section: SectionId,
        start: u64,
        size: u32,
    ) {
        let Some(features) = self.module.arm_features(item) else { return };
        let instructions = if features.thumb { "$t" } else { "$a" };
        let data =
            self.module.items[item].code().map_or(&[][..], |code| &code.compiled.data_ranges);
        self.add_label(instructions, section, start);
        for (index, range) in data.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            self.add_label("$d", section, start + u64::from(range.start));
            if range.end < data.get(index + 1).map_or(size, |next| next.start) {
                self.add_label(instructions, section, start + u64::from(range.end));
            }
        }
    }

    fn add_label(&mut self, name: &str, section: SectionId, value: u64) -> SymbolId {
        let (kind, scope) = (SymbolKind::Label, SymbolScope::Compilation);
        self.object.add_symbol(Symbol {
            value,
            kind,
            scope,
            section: SymbolSection::Section(section),
            ..undefined(name)
        })
    }

    /// Adds an item's symbol, and says whether it is defined.
    fn add_item_symbol(&mut self, id: FuncOrDataId) -> (SymbolId, bool) {
        let items = &self.module.items;
        let (linkage, definition) = (items.linkage(id), items.definition(id));
        let mut symbol = undefined(&items[id].name);
        symbol.weak = linkage == Linkage::Preemptible;
        symbol.kind = match definition.map_or(id, |(holder, ..)| holder) {
            Func(_) => SymbolKind::Text,
            data if items.is_thread_local(data) => SymbolKind::Tls,
            Data(_) => SymbolKind::Data,
        };
        if let Some((holder, offset, contents)) = definition {
            let (section, start) = self.places[&holder];
            let thumb = self.module.is_thumb(holder);
            symbol.section = SymbolSection::Section(section);
            symbol.value = u64::from((start as u32).wrapping_add(offset) | u32::from(thumb));
            symbol.size = contents.size.saturating_sub(offset).into();
            symbol.scope = match linkage {
                Linkage::Local => SymbolScope::Compilation,
                _ => SymbolScope::Dynamic,
            };
        }
        if items.is_hidden(id) {
            symbol.scope = SymbolScope::Linkage;
        }
        let symbol = self.object.add_symbol(symbol);
        self.symbols.insert(Referent::Item(id), symbol);
        (symbol, definition.is_some())
    }

    /// Adds the relocations of `contents`, which lie at `start`.
    pub fn add_references(&mut self, section: SectionId, start: u64, contents: &Contents) {
        for reference in &contents.references {
            let symbol = self.symbol(&reference.to);
            // Linkers want even an undefined symbol to say that it is thread-local.
            if reference.kind.is_thread_local() {
                self.object.symbol_mut(symbol).kind = SymbolKind::Tls;
            }
            let offset = start + u64::from(reference.offset);
            self.add_relocation(section, offset, reference.kind, symbol, reference.addend);
        }
    }

    pub fn symbol(&mut self, referent: &Referent) -> SymbolId {
        if let Some(&symbol) = self.symbols.get(referent) {
            return symbol;
        }
        let symbol = match (referent, self.module.items.resolve(referent)) {
            (Referent::Start(function), _) => match self.places[&Func(*function)] {
                (section, 0) => self.object.section_symbol(section),
                (section, start) => {
                    self.add_label(&format!(".Lstart{}", function.as_u32()), section, start)
                }
            },
            (_, Some(item)) => self.symbols[&Referent::Item(item)],
            (Referent::Name(name), None) => self.object.add_symbol(undefined(name)),
            (Referent::Item(_), None) => unreachable!("an item resolves to itself"),
        };
        self.symbols.insert(referent.clone(), symbol);
        symbol
    }

    /// GNU ld heeds `SHF_GNU_RETAIN` only under an OS ABI that makes it misread MSP430's
    /// relocations. But it keeps every note, and so whatever a note refers to.
    fn add_retaining_note(&mut self) {
        const HEADER: usize = 16;
        let items = &self.module.items;
        let retained: Vec<_> = items
            .ids()
            .filter(|&id| items[id].retained)
            .filter_map(|id| self.places.get(&id).copied())
            .collect();
        if retained.is_empty() {
            return;
        }
        let mut note =
            [4u32.to_le_bytes(), (4 * retained.len() as u32).to_le_bytes(), [0; 4], *b"mcu\0"]
                .concat();
        note.resize(HEADER + 4 * retained.len(), 0);
        let id =
            self.object.add_section(Vec::new(), b".note.mcu.retained".into(), SectionKind::Note);
        self.object.set_section_data(id, note, 4);
        for (index, (section, _)) in retained.into_iter().enumerate() {
            let symbol = self.object.section_symbol(section);
            self.add_address(id, HEADER + 4 * index, symbol, 0);
        }
    }

    /// A symbol for the first byte of this module's own definition of `function`.
    pub fn start_of(&mut self, function: FuncId) -> SymbolId {
        self.symbol(&Referent::Start(function))
    }

    /// Adds a section that takes no space on the target.
    pub fn add_unloaded(&mut self, name: &str, kind: SectionKind, bytes: Vec<u8>) -> SectionId {
        let id = self.object.add_section(Vec::new(), name.into(), kind);
        self.object.set_section_data(id, bytes, 1);
        id
    }

    /// Adds an empty section of any type.
    pub fn add_table(&mut self, name: &str, kind: u32, flags: u32) -> SectionId {
        let id = self.object.add_section(Vec::new(), name.into(), SectionKind::Elf(kind));
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_flags: flags.into() };
        id
    }

    /// Ends an Arm section with a word that refers to `symbol`, and gives that word's offset.
    pub fn append_reference(
        &mut self,
        section: SectionId,
        kind: RelocKind,
        symbol: SymbolId,
        addend: i32,
    ) -> u64 {
        let offset = self.object.append_section_data(section, &addend.to_le_bytes(), 4);
        self.add_relocation(section, offset, kind, symbol, addend);
        offset
    }

    /// Makes the linker bring in the symbol `name` if it keeps this Arm section.
    pub fn add_dependency(&mut self, section: SectionId, offset: u64, name: &str) {
        let symbol = self.symbol(&Referent::Name(name.into()));
        let flags = RelocationFlags::Elf { r_type: elf::R_ARM_NONE };
        (self.object.add_relocation(section, Relocation { offset, symbol, addend: 0, flags }))
            .expect("an ELF type needs no translation");
    }

    /// Adds a 32-bit address to a section whose bytes are in place.
    pub fn add_address(
        &mut self,
        section: SectionId,
        offset: usize,
        symbol: SymbolId,
        addend: i32,
    ) {
        if let Isa::Arm(_) = self.module.target().isa() {
            self.object.section_mut(section).data_mut()[offset..][..4]
                .copy_from_slice(&addend.to_le_bytes());
        }
        self.add_relocation(section, offset as u64, RelocKind::Abs32, symbol, addend);
    }

    /// Adds a relocation. On Arm, its addend is in the bytes already.
    fn add_relocation(
        &mut self,
        section: SectionId,
        offset: u64,
        kind: RelocKind,
        symbol: SymbolId,
        addend: i32,
    ) {
        let isa = self.module.target().isa();
        let r_type = kind.to_elf(machine(isa)).expect("the kind was checked with its definition");
        let addend = if matches!(isa, Isa::Arm(_)) { 0 } else { addend.into() };
        let relocation =
            Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.object.add_relocation(section, relocation).expect("an ELF type needs no translation");
    }
}

fn undefined(name: &str) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Unknown,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
