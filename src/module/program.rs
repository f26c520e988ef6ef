//! Gives the program stage a module's functions, with the attributes of their symbols.

use super::item::{Body, Reference, Referent};
use super::{FunctionError, McuModule};
use crate::code::RelocKind;
use crate::ext::{Attribute, Extensions};
use crate::helpers::Helper;
use crate::program::{Definition, Inlined, Program};
use crate::scalar::{Constant, ConstantData, Facts};
use cranelift_codegen::ir::{ExternalName, Function, UserExternalName};
use cranelift_codegen::settings::OptLevel;
use cranelift_module::FuncOrDataId::{self, Data, Func};
use cranelift_module::{FuncId, Linkage};
use rustc_hash::FxHashSet;

/// Loads from larger objects are not folded.
const MOST_CONSTANT_BYTES: u32 = 1 << 15;

fn user_name(id: FuncOrDataId) -> UserExternalName {
    match id {
        Func(id) => UserExternalName::new(0, id.as_u32()),
        Data(id) => UserExternalName::new(1, id.as_u32()),
    }
}

impl McuModule {
    /// Runs the passes across functions, before [`Self::define_functions`]: a local function may be
    /// inlined, lose parameters, or be taken out of `functions` and of the module.
    ///
    /// So data, aliases and sections must be in place, and `functions` must hold all the remaining
    /// code that names a local function, unless that has [`Attribute::NoIpa`]. The result says where
    /// each inlined instruction came from, in order. After an error `functions` is empty.
    pub fn optimize_program(
        &mut self,
        functions: &mut Vec<(FuncId, Function)>,
    ) -> Result<Vec<Inlined>, FunctionError> {
        if self.target().flags().opt_level() == OptLevel::None {
            return Ok(Vec::new());
        }
        let (escaping, ids) =
            (self.escaping(functions), Vec::from_iter(functions.iter().map(|it| it.0)));
        let trackers =
            Vec::from_iter(functions.iter().map(|(id, func)| self.sources.tracker(*id, func)));
        let definitions = functions.drain(..).zip(trackers).map(|((id, func), tracker)| {
            self.items.check_definable(Func(id)).map_err(|error| self.blame(id, error.into()))?;
            let (item, mut attributes) =
                (&self.items[Func(id)], Vec::from_iter(Attribute::of(&func)));
            let mut seen = FxHashSet::default();
            attributes.retain(|attribute| seen.insert(attribute.clone()));
            attributes.extend(item.section.as_ref().map(|_| Attribute::OwnSection));
            let escapes = escaping.contains(&Func(id))
                || item.retained
                || item.used
                || item.section.is_some()
                || Helper::named(self.target(), &item.name).is_some();
            let extensions = Extensions::decode(&func).map_err(|error| self.blame(id, error))?;
            let replaceable = self.is_replaceable(id);
            Ok(Definition {
                id,
                func,
                tracker,
                attributes,
                extensions,
                is_naive: false,
                is_inlined: false,
                replaceable,
                escapes,
            })
        });
        let mut program = Program {
            functions: definitions.collect::<Result<_, _>>()?,
            model: *self.target().model(),
            facts: self.facts(),
            inlined: Vec::new(),
        };
        (self.target().optimize_program(&mut program, &self.settings.options))
            .map_err(|(index, error)| self.blame(ids[index], error))?;

        let left: FxHashSet<_> = program.functions.iter().map(|it| it.id).collect();
        for &id in ids.iter().filter(|id| !left.contains(id)) {
            self.items.get_mut(Func(id)).expect("it was checked above").body = Body::Removed;
        }
        for Definition { id, func, tracker, .. } in program.functions {
            self.sources.trackers.extend(tracker.map(|tracker| (id, tracker)));
            functions.push((id, func));
        }
        Ok(program.inlined)
    }

    /// What is known of the local objects.
    fn facts(&self) -> Facts {
        let (items, declarations) = (&self.items, self.items.declarations());
        let address = |reference: &Reference| {
            let id = items
                .resolve(&reference.to)
                .filter(|_| !matches!(reference.to, Referent::Start(_)))?;
            let is_word = matches!(
                (reference.kind, self.target().model().word_bits),
                (RelocKind::Abs32, 32) | (RelocKind::Abs16, 16)
            );
            let (name, colocated) = (is_word.then(|| user_name(id))?, items.linkage(id).is_final());
            match id {
                Data(_) => {
                    Some(Constant::Data { name, offset: reference.addend.into(), colocated })
                }
                Func(id) => {
                    let signature = declarations.get_function_decl(id).signature.clone();
                    (reference.addend == 0).then_some(Constant::Function {
                        name,
                        signature,
                        colocated,
                    })
                }
            }
        };
        let objects = declarations.get_data_objects().filter_map(|(id, declaration)| {
            let item = &items[Data(id)];
            let is_fixed =
                declaration.linkage == Linkage::Local && !declaration.writable && !declaration.tls;
            // A tool may fill in a section of its own after the link.
            let contents = item.contents().filter(|it| {
                is_fixed && item.section.is_none() && it.size <= MOST_CONSTANT_BYTES
            })?;
            let addresses = contents.references.iter().map(|it| (it.offset, address(it))).collect();
            Some((
                user_name(Data(id)),
                ConstantData { bytes: contents.all_bytes().into_owned(), addresses },
            ))
        });
        let is_private = |&id: &FuncOrDataId| {
            items.linkage(id) == Linkage::Local
                && !items[id].has_alias
                && items[id].contents().is_some()
                && items[id].section.is_none()
        };
        let private_data = declarations
            .get_data_objects()
            .map(|it| Data(it.0))
            .filter(is_private)
            .map(user_name)
            .collect();
        Facts { constants: objects.collect(), private_data, ..Facts::default() }
    }

    /// What is named in a way that the call graph does not show.
    fn escaping(&self, functions: &[(FuncId, Function)]) -> FxHashSet<FuncOrDataId> {
        let (items, mut found) = (&self.items, FxHashSet::default());
        let mut contents = Vec::from_iter(self.table_entries.iter().map(|entry| &entry.contents));
        for (id, item) in items.ids().map(|id| (id, &items[id])) {
            contents.extend(item.contents());
            contents.extend(item.personality.as_ref().map(|it| &it.data));
            found.extend(item.personality.as_ref().map(|it| Func(it.routine)));
            found.extend(item.associated.into_iter().flat_map(|owner| [id, owner]));
        }
        let references = contents.into_iter().flat_map(|it| &it.references).map(|it| &it.to);
        found.extend(references.filter_map(|to| items.resolve(to)));
        found.extend(self.named_by_assembly(functions));
        let mut trap_prefixes = FxHashSet::default();
        for (_, func) in functions {
            let by_text =
                super::names_in(func).filter(|name| !matches!(name, ExternalName::User(_)));
            found.extend(by_text.filter_map(|name| items.named(&func.params, name)));
            trap_prefixes.extend(Attribute::of(func).filter_map(|attribute| match attribute {
                Attribute::TrapsTo(prefix) => Some(prefix),
                _ => None,
            }));
        }
        let is_handler =
            |&id: &_| trap_prefixes.iter().any(|prefix| items[id].name.starts_with(prefix));
        found.extend(items.ids().filter(is_handler));
        found
    }
}
