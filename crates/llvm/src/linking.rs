//! What it takes to resolve a file's symbols against other inputs', so that all can share a module.

use crate::Ir;
use crate::ast::{
    Constant, Global, GlobalId, Item, Linkage, Module, Operand, Operation, Properties, Value,
};
use cranelift_mcu::SectionGroup;
use rustc_hash::FxHashSet;

/// A name that a file defines or refers to.
#[non_exhaustive]
pub struct Symbol<'a> {
    /// What [`Ir::rename`] and [`Ir::import`] know it by.
    pub number: u32,
    /// The name, without its `@`.
    pub name: &'a str,
    /// Where it stands in the text.
    pub offset: usize,
    /// [`Linkage::Imported`] for any declaration that is not weak.
    pub linkage: Linkage,
    /// Whether it is a function, or an alias of one.
    pub is_function: bool,
    /// Whether each thread has its own.
    pub is_thread_local: bool,
    /// The comdat that it is dropped with, if an earlier input has one of that name.
    pub comdat: Option<&'a str>,
}

impl<'s> Ir<'s> {
    /// The symbols that the file's object would have, and the intrinsics that it uses.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let globals = self.module.order.iter().map(|&id| (id, &self.module.globals[id]));
        // Each input's `llvm.used` and its kin are its own.
        let is_linked = |it: &Global| {
            it.properties.linkage != Linkage::Appending && (it.used || it.is_defined())
        };
        globals.filter(move |(_, global)| is_linked(global)).map(|(id, global)| {
            let chain = std::iter::successors(Some(global), |global| match global.item {
                Item::Alias(original) => {
                    self.module.base(original).map(|it| &self.module.globals[it])
                }
                _ => None,
            });
            let holder = chain.take(crate::limits::NESTING as usize).last().unwrap_or(global);
            let group =
                holder.properties.comdat.as_ref().and_then(|it| self.module.comdats.get(it));
            Symbol {
                number: id.as_u32(),
                name: &global.name,
                offset: global.offset as usize,
                linkage: match global.properties.linkage {
                    Linkage::Public if !global.is_defined() => Linkage::Imported,
                    linkage => linkage,
                },
                is_function: matches!(holder.item, Item::Function(_)),
                is_thread_local: global.properties.thread_local.is_some(),
                comdat: group
                    .filter(|it| matches!(it, SectionGroup::Comdat(_)))
                    .map(|it| it.name()),
            }
        })
    }

    /// Gives a symbol another name.
    pub fn rename(&mut self, number: u32, name: String) {
        let id = GlobalId::from_u32(number);
        let old = std::mem::replace(&mut self.module.globals[id].name, name.into());
        self.module.old_names.entry(id).or_insert(old);
    }

    /// Makes a symbol a plain reference to another input's. A local one is dropped. With `spare_name`,
    /// a definition that an alias, `!associated` or its section may lead to stays, as a local one.
    pub fn import(&mut self, number: u32, spare_name: Option<String>) {
        let id = GlobalId::from_u32(number);

        let global = &self.module.globals[id];
        if let Some(name) = spare_name
            && global.is_defined()
            && !matches!(global.item, Item::Alias(_))
            && (global.properties.section.is_some() || self.anchors.contains(&id))
        {
            let global = &mut self.module.globals[id];
            let item = std::mem::replace(&mut global.item, Item::Missing);
            let properties = Properties { linkage: Linkage::Local, ..global.properties.clone() };
            let spare = Global { name: name.into(), properties, item, ..*global };
            let spare = self.module.globals.push(spare);
            self.module.order.push(spare);
            self.module.moved.insert(id, spare);
        }
        let global = &mut self.module.globals[id];
        global.used &= global.properties.linkage != Linkage::Local;
        global.properties.linkage = Linkage::Imported;
    }
}

impl Module<'_> {
    /// The globals that an alias or `!associated` refers to.
    pub fn anchors(&self) -> FxHashSet<GlobalId> {
        let aliased = self.globals.values().filter_map(|global| match global.item {
            Item::Alias(original) => self.base(original),
            _ => None,
        });
        aliased.chain(self.global_nodes.values().copied()).collect()
    }

    /// The global that an alias's address is counted from.
    fn base(&self, address: Operand) -> Option<GlobalId> {
        match address.value {
            Value::Global(id) => Some(id),
            Value::Constant(id) => match self.constants[id] {
                Constant::Expression(
                    Operation::GetElementPtr(_, base, _) | Operation::Cast(_, base),
                ) => self.base(base),
                _ => None,
            },
            _ => None,
        }
    }
}
