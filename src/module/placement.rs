//! What a front end can say about linking, beyond the `Module` trait.

use super::item::{Body, Contents, Reference, Referent};
use super::{McuModule, SectionGroup, check_name};
use crate::target::{Isa, arm};
use cranelift_module::FuncOrDataId::{self, Data, Func};
use cranelift_module::{DataId, FuncId, ModuleResult};

/// An address in a table that the linker gathers from all objects.
pub(super) struct TableEntry {
    pub section: String,
    pub group: Option<SectionGroup>,
    pub contents: Contents,
}

impl McuModule {
    /// Puts a function in a section, such as one that start-up code copies to RAM.
    ///
    /// Call it before defining the function, which is then compiled as
    /// [`Attribute::OwnSection`](crate::ext::Attribute::OwnSection) says.
    /// For data, use `DataDescription::set_custom_section`.
    pub fn set_section(&mut self, function: FuncId, section: &str) -> ModuleResult<()> {
        check_name("section", section)?;
        if self.items.get(Func(function))?.section.is_none() && self.uses_shared_code(function) {
            let problem = "it calls shared code, so its section must be set before it is defined";
            return Err(self.about(Func(function), problem));
        }
        self.items.get_mut(Func(function))?.section = Some(section.to_owned());
        Ok(())
    }

    /// Aligns a function to at least `bytes`.
    pub fn set_alignment(&mut self, function: FuncId, bytes: u32) -> ModuleResult<()> {
        self.items.get(Func(function))?;
        let alignment = self.checked_alignment(Func(function), bytes.into())?;
        let item = self.items.get_mut(Func(function))?;
        item.alignment = item.alignment.max(alignment);
        Ok(())
    }

    /// Puts the handler's address in the section `__interrupt_vector_{vector}`.
    pub fn set_interrupt_vector(&mut self, handler: FuncId, vector: &str) -> ModuleResult<()> {
        check_name("vector", vector)?;
        self.items.get(Func(handler))?;
        let section = format!("__interrupt_vector_{vector}");
        if self.table_entries.iter().any(|entry| entry.section == section) {
            let problem = format!("interrupt vector {vector} has a handler already");
            return Err(self.about(Func(handler), problem));
        }
        self.add_table_entry(section, handler, None)
    }

    /// Has start-up code call `function`. Lower priorities run first; C's default is `u16::MAX`.
    pub fn add_constructor(&mut self, function: FuncId, priority: u16) -> ModuleResult<()> {
        self.add_constructor_in(None, function, priority)
    }

    /// Has `exit` call `function`. Lower priorities run last; C's default is `u16::MAX`.
    pub fn add_destructor(&mut self, function: FuncId, priority: u16) -> ModuleResult<()> {
        self.add_destructor_in(None, function, priority)
    }

    /// As [`Self::add_constructor`], but the call goes if the linker drops `group`.
    pub fn add_constructor_in(
        &mut self,
        group: Option<SectionGroup>,
        function: FuncId,
        priority: u16,
    ) -> ModuleResult<()> {
        self.add_table_entry(with_priority(".init_array", priority), function, group)
    }

    /// As [`Self::add_destructor`], but the call goes if the linker drops `group`.
    pub fn add_destructor_in(
        &mut self,
        group: Option<SectionGroup>,
        function: FuncId,
        priority: u16,
    ) -> ModuleResult<()> {
        self.add_table_entry(with_priority(".fini_array", priority), function, group)
    }

    /// Defines `alias` as the address `offset` bytes into `original`, which this module defines.
    pub fn define_alias(
        &mut self,
        alias: FuncOrDataId,
        original: FuncOrDataId,
        offset: u32,
    ) -> ModuleResult<()> {
        self.items.check_definable(alias)?;
        self.items.check_nameable(original)?;
        if self.items.unalias(original).0 == alias {
            return Err(self.about(alias, "it is an alias of itself"));
        }
        if self.items.is_thread_local(alias) != self.items.is_thread_local(original) {
            return Err(self
                .about(alias, "an alias and its original must both be thread-local, or neither"));
        }
        self.note_alias(alias, original).map_err(|error| self.about(original, error))?;
        self.items.get_mut(original)?.has_alias = true;
        let item = self.items.get_mut(alias)?;
        item.body = Body::Alias { original, offset };
        if item.retained { self.retain(original) } else { Ok(()) }
    }

    /// Keeps a definition through `--gc-sections`, even if nothing refers to it.
    pub fn retain(&mut self, item: FuncOrDataId) -> ModuleResult<()> {
        self.items.get(item)?;
        self.items.get_mut(self.items.unalias(item).0)?.retained = true;
        Ok(())
    }

    /// Has [`Self::optimize_program`] keep a local definition as it is, as C's `used` asks.
    pub fn mark_used(&mut self, item: FuncOrDataId) -> ModuleResult<()> {
        self.items.get_mut(item).map(|item| item.used = true)
    }

    /// Says that a constant's address does not matter, so that the linker may merge equal strings.
    pub fn allow_merging(&mut self, data: DataId) -> ModuleResult<()> {
        self.items.get_mut(Data(data))?.mergeable = true;
        Ok(())
    }

    fn add_table_entry(
        &mut self,
        section: String,
        function: FuncId,
        group: Option<SectionGroup>,
    ) -> ModuleResult<()> {
        self.items.check_nameable(Func(function))?;
        group.iter().try_for_each(|group| check_name("group", group.name()))?;
        let kind = self.pointer_reloc();
        let references =
            vec![Reference { offset: 0, kind, to: Referent::Item(Func(function)), addend: 0 }];
        let contents =
            Contents { bytes: vec![0; kind.size()], size: kind.size() as u32, references };
        self.table_entries.push(TableEntry { section, group, contents });
        Ok(())
    }

    /// The Arm features that a function was compiled with. Data has none.
    pub(super) fn arm_features(&self, id: FuncOrDataId) -> Option<arm::Features> {
        let own = self.items[id].code().and_then(|code| code.compiled.own_target);
        match (id, own.map_or(*self.target().isa(), |(_, isa)| isa)) {
            (Func(_), Isa::Arm(features)) => Some(features),
            _ => None,
        }
    }

    /// Whether this is a function in Thumb, so that its address has bit 0 set.
    pub(super) fn is_thumb(&self, id: FuncOrDataId) -> bool {
        self.arm_features(id).is_some_and(|features| features.thumb)
    }

    /// Whether this is a function that belongs in Arm's unwind tables.
    pub(super) fn is_unwound(&self, id: FuncOrDataId) -> bool {
        matches!(id, Func(_)) && self.settings.options.unwind_tables
            || self.items[id].code().is_some_and(|code| code.compiled.unwound)
    }

    pub(super) fn least_function_alignment(&self) -> u32 {
        let is_a32 = matches!(self.target().isa(), Isa::Arm(features) if !features.thumb);
        let instruction = if is_a32 { 4 } else { 2 };
        u32::max(instruction, 1 << self.target().flags().log2_min_function_alignment())
    }

    pub(super) fn checked_alignment(&self, id: FuncOrDataId, bytes: u64) -> ModuleResult<u32> {
        let limit = 1 << (self.target().pointer_type().bits() - 1).min(24);
        match bytes.is_power_of_two() && bytes <= limit {
            true => Ok(bytes as u32),
            false => Err(self.about(
                id,
                format_args!("the alignment {bytes} is not a power of two up to {limit}"),
            )),
        }
    }
}

fn with_priority(section: &str, priority: u16) -> String {
    if priority == u16::MAX { section.to_owned() } else { format!("{section}.{priority:05}") }
}
