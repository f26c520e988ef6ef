//! Assembly outside functions, and how its names meet those of the module and of inline assembly.

use super::item::{Contents, Reference, Referent};
use super::{McuModule, misuse};
use crate::assembler::{self, source};
use crate::code::object::{self as assembled, Attributes, Definition, Object, Scope, Surroundings};
use crate::ext::{Extensions, InlineAssembly, Intrinsic};
use crate::{Error, Result};
use cranelift_codegen::ir::Function;
use cranelift_module::{FuncId, FuncOrDataId, Module, ModuleResult};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Texts {
    /// Each text as it was given, and what it has become.
    pub all: Vec<(String, Object)>,
    /// What those from [`McuModule::add_assembly`] have left, and what each private one has.
    public: Arc<Scope>,
    private: Vec<Arc<Scope>>,
    /// Each function's private scope.
    users: FxHashMap<FuncId, usize>,
    /// How many private texts' files declare each item.
    mentions: FxHashMap<FuncOrDataId, u32>,
    /// The names in the object of the items that a text has another name for.
    pub renamed: FxHashSet<String>,
}

/// All that the module's assembly says of one name.
#[derive(Clone, Copy, Default)]
pub(super) struct Name {
    /// With the number of its object.
    pub definition: Option<(usize, Definition)>,
    pub attributes: Attributes,
    pub is_wanted: bool,
}

/// Every object of the module's assembly, with its names resolved.
#[derive(Default)]
pub(super) struct Linked<'a> {
    /// Each with the function that it is in, and the contents of its sections.
    pub objects: Vec<(Option<FuncId>, &'a Object, Vec<Contents>)>,
    pub names: BTreeMap<&'a str, Name>,
}

impl McuModule {
    /// Assembles a text in GNU syntax into the module, as C's `asm` outside a function does.
    ///
    /// The text and the module see each other's symbols, local ones too. It may define what the
    /// module has only declared. Its macros and constants reach later texts, and the inline assembly
    /// of functions that are defined later. An error is an [`Error::Syntax`].
    pub fn add_assembly(&mut self, text: &str) -> Result<()> {
        let scope = self.texts.public.clone();
        self.texts.public = self.assemble(text, &scope)?.into();
        Ok(())
    }

    /// As [`Self::add_assembly`], for one of several source files that share the module.
    ///
    /// `declared` are all the items that the file declares, each with the name that it has there, and
    /// `functions` those that it defines. Only they see the text's macros, constants and local labels.
    pub fn add_private_assembly(
        &mut self,
        text: &str,
        declared: &[(&str, FuncOrDataId)],
        functions: &[FuncId],
    ) -> Result<()> {
        let number = self.texts.private.len();
        let mut scope = Scope { folders: self.texts.public.folders.clone(), ..Scope::default() };
        for &(name, item) in declared {
            let own = &self.items.get(item)?.name;
            if own != name {
                scope.renamed.insert(name.into(), own.clone());
                self.texts.renamed.insert(own.clone());
            }
            *self.texts.mentions.entry(item).or_default() += 1;
        }
        self.texts.users.extend(functions.iter().map(|&id| (id, number)));
        if !text.is_empty() {
            scope = self.assemble(text, &scope)?;
            let members: FxHashSet<_> = declared.iter().map(|it| it.1).collect();
            let (_, object) = self.texts.all.last_mut().expect("it has just been added");
            for symbol in object.symbols.values_mut() {
                let item = self.items.declarations().get_name(&symbol.name);
                let is_member = item.is_some_and(|it| members.contains(&it));
                if symbol.definition.is_some() && !symbol.attributes.is_global() && !is_member {
                    let new = assembled::private_name(&symbol.name, number);
                    scope.renamed.insert(std::mem::replace(&mut symbol.name, new.clone()), new);
                }
            }
            for link in object.sections.iter_mut().filter_map(|it| it.header.link.as_mut()) {
                *link = scope.renamed.get(link).unwrap_or(link).clone();
            }
        }
        self.texts.private.push(scope.into());
        Ok(())
    }

    /// Lets `.include` and `.incbin` read from a folder. Without one, assembly reads no files.
    pub fn add_assembly_folder(&mut self, folder: impl Into<PathBuf>) {
        Arc::make_mut(&mut self.texts.public).folders.push(folder.into());
    }

    fn assemble(&mut self, text: &str, outer: &Scope) -> Result<Scope> {
        let (object, scope) =
            assembler::assemble(*self.target().isa(), outer, self.texts.all.len(), text).map_err(
                |it| Error::Syntax { line: it.line as usize, column: 1, message: it.message },
            )?;
        self.texts.all.push((text.into(), object));
        Ok(scope)
    }

    fn scope_of(&self, function: FuncId) -> &Arc<Scope> {
        self.texts.users.get(&function).map_or(&self.texts.public, |&it| &self.texts.private[it])
    }

    /// Tells a function what its inline assembly can see, and keeps what that defines for the next.
    pub(super) fn surround(&mut self, id: FuncId, extensions: &mut Extensions) {
        let mut scope = self.scope_of(id).clone();
        extensions.surroundings =
            Some(Surroundings { scope: scope.clone(), function: id.as_u32() });
        let mut has_grown = false;
        for intrinsic in extensions.intrinsics.values() {
            if let Some(Intrinsic::Assembly(it)) = intrinsic
                && [".macro", ".purgem", ".set", ".equ", ".req"]
                    .iter()
                    .any(|word| it.template.contains(word))
                && let text = it.expand(|_, _, _| "\u{1}".into())
                && let Ok((_, new)) = assembler::assemble(*self.target().isa(), &scope, 0, &text)
            {
                (scope, has_grown) = (new.into(), true);
            }
        }
        if has_grown {
            let texts = &mut self.texts;
            *texts.users.get(&id).map_or(&mut texts.public, |&it| &mut texts.private[it]) = scope;
        }
    }

    /// The items that assembly may name, in the module or in functions that are yet to be defined.
    pub(super) fn named_by_assembly(&self, functions: &[(FuncId, Function)]) -> Vec<FuncOrDataId> {
        let symbols = self.objects().flat_map(|(_, object)| object.symbols.values());
        let mut found: Vec<_> = symbols.filter_map(|it| self.get_name(&it.name)).collect();
        let mut heads = FxHashSet::default();
        for (id, func) in functions {
            for source in InlineAssembly::all_in(func) {
                let scope = self.scope_of(*id);
                for name in source::names(&source.template) {
                    // A macro may paste any name together.
                    let is_macro = |it: &str| {
                        scope.macros.contains_key(it)
                            || [".macro", ".irp", ".irpc", ".include"].contains(&it)
                    };
                    if is_macro(&name.to_ascii_lowercase()) {
                        return self.items.ids().collect();
                    }
                    found.extend(self.get_name(scope.renamed.get(name).map_or(name, |it| it)));
                }
                // So may an operand.
                let before = source.template.rsplit('$').skip(1);
                let last_words =
                    before.filter_map(|it| it.rsplit(|it| !source::is_in_word(it)).next());
                heads.extend(last_words.filter(|it| it.len() > 1).map(str::to_owned));
            }
        }
        let is_pasted =
            |name: &str| name.char_indices().any(|(end, _)| heads.contains(&name[..end]));
        found.extend(
            self.items.ids().filter(|&id| !heads.is_empty() && is_pasted(&self.items[id].name)),
        );
        found
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (Option<FuncId>, &Object)> {
        let inline = self
            .items
            .compiled()
            .filter_map(|(id, _, code)| Some((Some(id), &code.compiled.assembly.as_ref()?.object)));
        self.texts.all.iter().map(|(_, object)| (None, object)).chain(inline)
    }

    pub(super) fn link_assembly(&self) -> ModuleResult<Linked<'_>> {
        let mut linked = Linked::default();
        let refusal = |name: &str, problem: &str| {
            misuse(format!("assembly: `{}` {problem}", assembled::plain_name(name)))
        };
        for (number, (function, object)) in self.objects().enumerate() {
            for symbol in object.symbols.values() {
                let name = linked.names.entry(&symbol.name).or_default();
                name.attributes = symbol.attributes.or(name.attributes);
                let is_stated =
                    symbol.definition.is_some() || symbol.attributes != Attributes::default();
                name.is_wanted |= symbol.is_used
                    || is_stated && !symbol.is_temporary()
                    || symbol.attributes.is_global();
                let Some(new) = symbol.definition else { continue };
                match (name.definition.replace((number, new)), new) {
                    (None, _) | (Some((_, Definition::Constant(_))), Definition::Constant(_)) => {}
                    (Some((_, Definition::Alias { .. })), Definition::Alias { .. }) => {}
                    _ => return Err(refusal(&symbol.name, "is defined twice")),
                }
            }
            let contents = object.sections.iter().map(|section| {
                let references = section.relocs.iter().map(|it| {
                    let to = Referent::Name(object.symbols[it.symbol].name.as_str().into());
                    Reference { offset: it.offset, kind: it.kind, to, addend: it.addend }
                });
                let contents =
                    Contents::new(self.target().isa(), section.bytes.clone(), references.collect());
                let contents = contents
                    .map_err(|error| refusal(&section.header.name, &format!("has {error}")))?;
                Ok(Contents { size: section.size, ..contents })
            });
            linked.objects.push((function, object, contents.collect::<ModuleResult<_>>()?));
        }
        for (&text, name) in &linked.names {
            let item = self.get_name(text);
            let is_defined = item.is_some_and(|it| self.items.is_defined(it));
            let problem = match name.definition {
                Some(_) if is_defined => "is defined twice",
                Some(_)
                    if !name.attributes.is_global()
                        && item.is_some_and(|it| self.texts.mentions.get(&it) > Some(&1)) =>
                {
                    "is local, but another input has that name too, so they must be compiled apart"
                }
                None if item.is_none() && name.is_wanted && text.starts_with(".L") => {
                    "is not defined"
                }
                Some((_, Definition::Alias { .. })) => match linked.original(text) {
                    None => "is defined by way of itself",
                    Some((original, offset)) => {
                        let is_here = linked.names[original].definition.is_some()
                            || self
                                .get_name(original)
                                .is_some_and(|it| self.items.definition(it).is_some());
                        let is_needed =
                            name.attributes.is_global() || offset != 0 && item.is_some();
                        if is_here || !is_needed {
                            continue;
                        } else {
                            "stands for a symbol that is not defined here"
                        }
                    }
                },
                _ => continue,
            };
            return Err(refusal(text, problem));
        }
        for link in linked
            .objects
            .iter()
            .flat_map(|it| &it.1.sections)
            .filter_map(|it| it.header.link.as_ref())
        {
            let is_label =
                matches!(linked.names[&**link].definition, Some((_, Definition::Label { .. })));
            if !is_label && self.get_name(link).is_none_or(|it| self.items.definition(it).is_none())
            {
                return Err(refusal(link, "has no section here for another to be linked to"));
            }
        }
        Ok(linked)
    }
}

impl<'a> Linked<'a> {
    /// The name at the end of a chain of aliases, and the offset from it.
    pub fn original(&self, mut name: &'a str) -> Option<(&'a str, i64)> {
        let mut total = 0i64;
        for _ in 0..64 {
            let Some((object, Definition::Alias { original, offset })) =
                self.names[name].definition
            else {
                return Some((name, total));
            };
            (name, total) =
                (&self.objects[object].1.symbols[original].name, total.wrapping_add(offset));
        }
        None
    }
}
