//! What a front end can say about a symbol and its section, for which `Linkage` has no words.

use super::item::Body;
use super::{McuModule, check_name};
use cranelift_codegen::ir::Signature;
use cranelift_module::FuncOrDataId::{self, Data, Func};
use cranelift_module::{DataId, FuncId, Linkage, Module, ModuleResult};

/// Who sees a global symbol beyond the program or shared library that it is linked into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// Everyone sees it, and the dynamic linker may replace it.
    #[default]
    Default,
    /// Everyone sees it, but references from within are never led elsewhere.
    Protected,
    /// Nobody does.
    Hidden,
}

/// Sections that a linker keeps or drops together, known by a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SectionGroup {
    /// Of all the objects that have a group of this name, the first one's is kept.
    Comdat(String),
    /// Every object's is kept.
    Plain(String),
}

impl SectionGroup {
    /// The name, which ELF calls the signature.
    pub fn name(&self) -> &str {
        let (Self::Comdat(name) | Self::Plain(name)) = self;
        name
    }
}

/// How often a function runs. Linker scripts gather like functions by the name of their section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Temperature {
    /// `.text`
    #[default]
    Ordinary,
    /// `.text.hot`
    Hot,
    /// `.text.unlikely`
    Unlikely,
}

impl McuModule {
    /// As `declare_function`, but as with a linker, an earlier declaration may have another signature.
    pub fn redeclare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        signature: &Signature,
    ) -> ModuleResult<FuncId> {
        let Some(Func(id)) = self.get_name(name) else {
            return self.declare_function(name, linkage, signature);
        };
        let signature = self.declarations().get_function_decl(id).signature.clone();
        self.declare_function(name, linkage, &signature)
    }

    /// Narrows the visibility of a definition or of an import. It never widens it.
    pub fn set_visibility(
        &mut self,
        item: FuncOrDataId,
        visibility: Visibility,
    ) -> ModuleResult<()> {
        let item = self.items.get_mut(item)?;
        item.visibility = item.visibility.max(visibility);
        Ok(())
    }

    /// Gives a weak symbol hidden visibility.
    pub fn hide_weak(&mut self, item: FuncOrDataId) -> ModuleResult<()> {
        self.items.get(item)?;
        if self.items.linkage(item) != Linkage::Preemptible {
            return Err(self.about(item, "it is not weak"));
        }
        self.set_visibility(item, Visibility::Hidden)
    }

    /// Promises that a symbol is defined in the program that this object is linked into, so that
    /// position-independent code needs no global offset table to find it.
    pub fn assume_dso_local(&mut self, item: FuncOrDataId) -> ModuleResult<()> {
        self.items.get_mut(item).map(|item| item.dso_local = true)
    }

    /// Puts a definition in a group, with its relocations, unwind tables and frame size. Do it before
    /// a function is compiled. Only [`Self::emit`] can write a [`SectionGroup::Plain`].
    pub fn set_group(&mut self, item: FuncOrDataId, group: SectionGroup) -> ModuleResult<()> {
        check_name("group", group.name())?;
        self.items.get_mut(item).map(|item| item.group = Some(group))
    }

    /// Has `--gc-sections` keep `item` exactly if it keeps `owner`, which this module defines. Only
    /// [`Self::emit`] can write this.
    pub fn set_associated(&mut self, item: FuncOrDataId, owner: FuncOrDataId) -> ModuleResult<()> {
        self.items.get(owner)?;
        self.items.get_mut(item).map(|item| item.associated = Some(owner))
    }

    /// Says that the custom section of a variable takes no room in the file if it is all zeros, as
    /// `.bss` takes none.
    pub fn set_nobits(&mut self, data: DataId) -> ModuleResult<()> {
        self.items.get_mut(Data(data)).map(|item| item.nobits = true)
    }

    /// Chooses how the name of a function's section begins, if it is given no section.
    pub fn set_temperature(&mut self, function: FuncId, value: Temperature) -> ModuleResult<()> {
        self.items.get_mut(Func(function)).map(|item| item.temperature = value)
    }

    /// Defines a variable as a common symbol: zeros, which the linker makes as large and as aligned
    /// as anyone asks, and which give way to a real definition. It may be done more than once.
    pub fn define_common(&mut self, data: DataId, size: u32, alignment: u32) -> ModuleResult<()> {
        let id = Data(data);
        let earlier = match self.items.get(id)?.body {
            Body::Common(size) => size,
            _ => self.items.check_definable(id).map(|()| 0)?,
        };
        if !matches!(self.items.linkage(id), Linkage::Export | Linkage::Hidden)
            || self.items.is_thread_local(id)
        {
            return Err(self.about(id, "a common symbol cannot be local, weak or thread-local"));
        }
        self.check_size("its", size.into()).map_err(|error| self.about(id, error))?;
        let alignment = self.checked_alignment(id, alignment.into())?;
        let item = self.items.get_mut(id)?;
        (item.alignment, item.body) =
            (item.alignment.max(alignment), Body::Common(size.max(earlier)));
        Ok(())
    }
}
