//! Instantiates a component at compile time, to learn what its one core module is connected to.

use super::glue::{Fixup, Name, Shim};
use super::refuse;
use super::world::Direction;
use crate::parse::Module;
use crate::{Options, Result};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;
use wasmparser::component_types::{ComponentAnyTypeId, ResourceId};
use wasmparser::types::TypesRef;
use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentAlias, ComponentExternalKind as Kind,
    ComponentInstance, ComponentOuterAliasKind, ComponentType, ComponentTypeRef, ExternalKind,
    Instance, Parser, Payload,
};

/// How a function's values cross the boundary. The names are exports of the guest.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Canon<'a> {
    pub encoding: Encoding,
    pub realloc: Option<&'a str>,
    pub post_return: Option<&'a str>,
}

/// How a guest encodes strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Encoding {
    #[default]
    Utf8,
    Utf16,
    Latin1OrUtf16,
}

/// An imported or exported function: its interface, if it has one, and its name.
pub(super) type Path<'a> = (Option<&'a str>, &'a str);

/// A core function, table, memory or global.
#[derive(Clone, Copy, Debug)]
pub(super) enum Core<'a> {
    /// An export of the guest.
    Guest(&'a str),
    /// The function of the shim that calls this slot.
    Shim(u32),
    ShimTable,
    Lowered(Path<'a>, Canon<'a>),
    Resource(Builtin, ResourceId),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Builtin {
    New,
    Rep,
    Drop,
}

#[derive(Clone, Copy)]
enum Function<'a> {
    Imported(Path<'a>),
    Lifted(&'a str, Canon<'a>),
}

#[derive(Clone)]
enum CoreModule<'a> {
    Guest,
    Shim(Rc<Shim<'a>>),
    Fixup(Rc<Fixup<'a>>),
}

enum CoreInstance<'a> {
    Of(CoreModule<'a>),
    Exports(FxHashMap<&'a str, Core<'a>>),
}

#[derive(Clone)]
enum Functions<'a> {
    Imported(&'a str),
    Known(Rc<FxHashMap<&'a str, Function<'a>>>),
}

/// A nested component, as the import that each of its exported functions is.
type Renaming<'a> = Rc<[(&'a str, &'a str)]>;

/// What instantiation leaves.
#[derive(Default)]
pub(super) struct Linked<'a> {
    /// The guest's own core module, and where it is in the component.
    pub guest: Option<(Module<'a>, Range<usize>)>,
    /// What each of the guest's imports is given, once it is instantiated.
    pub arguments: Option<Vec<Core<'a>>>,
    /// The shim's table.
    pub slots: FxHashMap<u32, Core<'a>>,
    /// The exports of the guest that are called to finish instantiation.
    pub initializers: Vec<&'a str>,
    /// The resources that the guest implements, and their destructors.
    pub resources: Vec<(ResourceId, Option<Core<'a>>)>,
    pub names: Vec<(Direction, &'a str)>,
    pub exports: FxHashMap<Path<'a>, (&'a str, Canon<'a>)>,
}

/// The index spaces of the outermost component, but for that of types, which are only counted.
#[derive(Default)]
struct Linker<'a> {
    linked: Linked<'a>,
    shim: Option<Rc<Shim<'a>>>,
    first_memory: Vec<&'a str>,
    modules: Vec<CoreModule<'a>>,
    core_instances: Vec<CoreInstance<'a>>,
    /// By [`space`].
    core: [Vec<Core<'a>>; 4],
    components: Vec<Renaming<'a>>,
    instances: Vec<Functions<'a>>,
    functions: Vec<Function<'a>>,
    types: u32,
}

fn space(kind: ExternalKind) -> usize {
    match kind {
        ExternalKind::Func | ExternalKind::FuncExact => 0,
        ExternalKind::Memory => 1,
        ExternalKind::Table => 2,
        ExternalKind::Global | ExternalKind::Tag => 3,
    }
}

/// Links a valid component.
pub(super) fn link<'a>(wasm: &'a [u8], types: TypesRef, options: &Options) -> Result<Linked<'a>> {
    let mut linker = Linker::default();
    let mut payloads = Parser::new(0).parse_all(wasm);
    while let Some(payload) = payloads.next() {
        let nested = payloads.by_ref().take_while(|it| !matches!(it, Ok(Payload::End(_))));
        match payload? {
            Payload::ModuleSection { unchecked_range: range, .. } => {
                nested.for_each(drop);
                let range = range.start as usize..range.end as usize;
                linker.module(Module::read(&wasm[range.clone()], options)?, range)?;
            }
            Payload::ComponentSection { .. } => linker.components.push(renaming(nested)?),
            payload => linker.section(payload, types)?,
        }
    }
    linker.require_full_table()?;
    Ok(linker.linked)
}

/// wit-component makes each exported interface by instantiating a component that has no code.
fn renaming<'a>(
    payloads: impl Iterator<Item = wasmparser::Result<Payload<'a>>>,
) -> Result<Renaming<'a>> {
    let (mut functions, mut exports) = (Vec::new(), Vec::new());
    let composition = || refuse("composition (a nested component that does more than rename)");
    for payload in payloads {
        match payload? {
            Payload::ComponentImportSection(section) => {
                for import in section {
                    match import? {
                        it if matches!(it.ty, ComponentTypeRef::Func(_)) => {
                            functions.push(it.name.name);
                        }
                        it if matches!(it.ty, ComponentTypeRef::Type(_)) => {}
                        _ => return Err(composition()),
                    }
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    match export? {
                        it if it.kind == Kind::Func => {
                            functions.push(functions[it.index as usize]);
                            exports.push((it.name.name, functions[it.index as usize]));
                        }
                        it if it.kind == Kind::Type => {}
                        _ => return Err(composition()),
                    }
                }
            }
            Payload::Version { .. }
            | Payload::ComponentTypeSection(_)
            | Payload::CustomSection(_) => {}
            _ => return Err(composition()),
        }
    }
    Ok(exports.into())
}

impl<'a> Linker<'a> {
    fn section(&mut self, payload: Payload<'a>, types: TypesRef) -> Result<()> {
        let resource = |index| match types.component_any_type_at(index) {
            ComponentAnyTypeId::Resource(id) => id.resource(),
            _ => unreachable!("the validator wants a resource here"),
        };
        match payload {
            Payload::InstanceSection(section) => {
                section.into_iter().try_for_each(|it| self.core_instance(it?))?;
            }
            Payload::ComponentInstanceSection(section) => {
                section.into_iter().try_for_each(|it| it.map(|it| self.instance(it)))?;
            }
            Payload::ComponentAliasSection(section) => {
                section.into_iter().try_for_each(|it| self.alias(it?))?;
            }
            Payload::ComponentCanonicalSection(section) => {
                section.into_iter().try_for_each(|it| self.canonical(it?, resource))?;
            }
            Payload::ComponentTypeSection(section) => {
                for ty in section {
                    if let ComponentType::Resource { dtor, .. } = ty? {
                        let destructor = dtor.map(|index| self.core(ExternalKind::Func, index));
                        self.linked.resources.push((resource(self.types), destructor));
                    }
                    self.types += 1;
                }
            }
            Payload::ComponentImportSection(section) => {
                for import in section {
                    let import = import?;
                    self.import(import.name.name, import.ty.kind())?;
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    let export = export?;
                    self.export(export.name.name, export.kind, export.index as usize)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn core(&self, kind: ExternalKind, index: u32) -> Core<'a> {
        self.core[space(kind)][index as usize]
    }

    fn module(&mut self, module: Module<'a>, range: Range<usize>) -> Result<()> {
        let glue = (Shim::recognize(&module).map(|shim| CoreModule::Shim(shim.into())))
            .or_else(|| Fixup::recognize(&module).map(|fixup| CoreModule::Fixup(fixup.into())));
        if glue.is_none() {
            let exports = module.exports.iter();
            let memories = exports.filter(|it| it.kind == ExternalKind::Memory && it.index == 0);
            self.first_memory = memories.map(|it| it.name).collect();
            let imports_memory = module.memories.iter().any(|memory| memory.import.is_some());
            if self.linked.guest.replace((module, range)).is_some() {
                return Err(refuse(
                    "more than one core module (a WASI adapter, a shared library or a task hook)",
                ));
            }
            if imports_memory {
                return Err(refuse("a core module that imports its memory (--import-memory)"));
            }
        }
        self.modules.push(glue.unwrap_or(CoreModule::Guest));
        Ok(())
    }

    fn core_export(&self, instance: u32, name: &'a str) -> Core<'a> {
        match &self.core_instances[instance as usize] {
            CoreInstance::Exports(exports) => exports[name],
            CoreInstance::Of(CoreModule::Shim(shim)) => {
                shim.functions.get(name).map_or(Core::ShimTable, |&slot| Core::Shim(slot))
            }
            CoreInstance::Of(_) => Core::Guest(name),
        }
    }

    fn core_instance(&mut self, instance: Instance<'a>) -> Result<()> {
        let (module, arguments) = match instance {
            Instance::Instantiate { module_index, args } => {
                (self.modules[module_index as usize].clone(), args)
            }
            Instance::FromExports(exports) => {
                let exports = exports.iter().map(|it| (it.name, self.core(it.kind, it.index)));
                self.core_instances.push(CoreInstance::Exports(exports.collect()));
                return Ok(());
            }
        };
        let instances: FxHashMap<_, _> = arguments.iter().map(|it| (it.name, it.index)).collect();
        let argument =
            |linker: &Self, (module, name): Name<'a>| linker.core_export(instances[module], name);
        let is_second = match &module {
            CoreModule::Guest => {
                let imports = self.linked.guest.iter().flat_map(|(guest, _)| &guest.imports);
                let arguments = imports.map(|it| argument(self, (it.module, it.name))).collect();
                self.linked.arguments.replace(arguments).is_some()
            }
            CoreModule::Shim(shim) => self.shim.replace(shim.clone()).is_some(),
            CoreModule::Fixup(fixup) => self.fix_up(fixup, argument).map(|()| false)?,
        };
        if is_second {
            return Err(refuse("more than one instance of a core module"));
        }
        self.core_instances.push(CoreInstance::Of(module));
        Ok(())
    }

    fn fix_up(
        &mut self,
        fixup: &Fixup<'a>,
        argument: impl Fn(&Self, Name<'a>) -> Core<'a>,
    ) -> Result<()> {
        let is_shims = matches!(fixup.table.map(|it| argument(self, it)), Some(Core::ShimTable));
        let is_late = self.linked.arguments.is_some();
        for (slot, name, ty) in &fixup.fills {
            let shim = self.shim.as_ref().filter(|shim| u64::from(*slot) < shim.length);
            let fits = shim.is_some_and(|shim| shim.slots.get(slot) == Some(ty));
            let function = argument(self, *name);
            if !(is_shims && is_late && fits) || self.linked.slots.insert(*slot, function).is_some()
            {
                return Err(refuse("a fix-up module that is not as wit-component makes it"));
            }
        }
        if let Some(start) = fixup.start {
            self.require_full_table()?;
            self.linked.initializers.push(guest(argument(self, start), "a start function")?);
        }
        Ok(())
    }

    fn require_full_table(&self) -> Result<()> {
        match &self.shim {
            Some(shim) if shim.slots.len() != self.linked.slots.len() => {
                Err(refuse("a shim module whose table is not filled in"))
            }
            _ => Ok(()),
        }
    }

    fn instance(&mut self, instance: ComponentInstance<'a>) {
        let function = |(name, kind, index): (&'a str, Kind, u32)| {
            (kind == Kind::Func).then(|| (name, self.functions[index as usize]))
        };
        let functions = match instance {
            ComponentInstance::FromExports(exports) => exports
                .iter()
                .filter_map(|it| function((it.name.name, it.kind, it.index)))
                .collect(),
            ComponentInstance::Instantiate { component_index, args } => {
                let given: FxHashMap<_, _> =
                    args.iter().filter_map(|it| function((it.name, it.kind, it.index))).collect();
                let exports = self.components[component_index as usize].iter();
                exports.map(|&(export, import)| (export, given[import])).collect()
            }
        };
        self.instances.push(Functions::Known(Rc::new(functions)));
    }

    fn alias(&mut self, alias: ComponentAlias<'a>) -> Result<()> {
        match alias {
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let export = self.core_export(instance_index, name);
                self.core[space(kind)].push(export);
            }
            ComponentAlias::InstanceExport { kind: Kind::Func, instance_index, name } => {
                self.functions.push(match &self.instances[instance_index as usize] {
                    Functions::Imported(interface) => Function::Imported((Some(interface), name)),
                    Functions::Known(functions) => functions[name],
                });
            }
            ComponentAlias::InstanceExport { kind: Kind::Type, .. }
            | ComponentAlias::Outer { kind: ComponentOuterAliasKind::Type, .. } => self.types += 1,
            ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreType, .. } => {}
            _ => return Err(refuse("an alias of an instance, a component or a core module")),
        }
        Ok(())
    }

    fn canonical(
        &mut self,
        function: CanonicalFunction,
        resource_at: impl Fn(u32) -> ResourceId,
    ) -> Result<()> {
        let builtin = |builtin, index| Core::Resource(builtin, resource_at(index));
        let core = match function {
            CanonicalFunction::Lift { core_func_index, options, .. } => {
                let core = self.core(ExternalKind::Func, core_func_index);
                let lifted =
                    Function::Lifted(guest(core, "lifting a function")?, self.canon(&options)?);
                self.functions.push(lifted);
                return Ok(());
            }
            CanonicalFunction::Lower { func_index, options } => {
                let Function::Imported(path) = self.functions[func_index as usize] else {
                    return Err(refuse("lowering a function that the component has lifted"));
                };
                Core::Lowered(path, self.canon(&options)?)
            }
            CanonicalFunction::ResourceNew { resource } => builtin(Builtin::New, resource),
            CanonicalFunction::ResourceRep { resource } => builtin(Builtin::Rep, resource),
            CanonicalFunction::ResourceDrop { resource } => builtin(Builtin::Drop, resource),
            other => return Err(refuse(format!("the built-in `{other:?}`"))),
        };
        self.core[space(ExternalKind::Func)].push(core);
        Ok(())
    }

    fn canon(&self, options: &[CanonicalOption]) -> Result<Canon<'a>> {
        let function = |index, what| guest(self.core(ExternalKind::Func, index), what).map(Some);
        let mut canon = Canon::default();
        for &option in options {
            match option {
                CanonicalOption::UTF8 => canon.encoding = Encoding::Utf8,
                CanonicalOption::UTF16 => canon.encoding = Encoding::Utf16,
                CanonicalOption::CompactUTF16 => canon.encoding = Encoding::Latin1OrUtf16,
                CanonicalOption::Realloc(index) => canon.realloc = function(index, "a `realloc`")?,
                CanonicalOption::PostReturn(index) => {
                    canon.post_return = function(index, "a `post-return`")?;
                }
                CanonicalOption::Memory(index) => {
                    let name = guest(self.core(ExternalKind::Memory, index), "a memory")?;
                    if !self.first_memory.contains(&name) {
                        return Err(refuse("passing values in any memory but the first"));
                    }
                }
                other => return Err(refuse(format!("the canonical option `{other:?}`"))),
            }
        }
        Ok(canon)
    }

    fn import(&mut self, name: &'a str, kind: Kind) -> Result<()> {
        match kind {
            Kind::Func => self.functions.push(Function::Imported((None, name))),
            Kind::Instance => self.instances.push(Functions::Imported(name)),
            Kind::Type => self.types += 1,
            _ => return Err(refuse(format!("importing a {} ({name:?})", kind.desc()))),
        }
        self.linked.names.push((Direction::Import, name));
        Ok(())
    }

    fn export(&mut self, name: &'a str, kind: Kind, index: usize) -> Result<()> {
        let passed_on = || refuse(format!("exporting an import ({name:?})"));
        let mut export = |path, function| match function {
            Function::Lifted(core, canon) => {
                self.linked.exports.insert(path, (core, canon));
                Ok(())
            }
            Function::Imported(_) => Err(passed_on()),
        };
        match kind {
            Kind::Func => {
                export((None, name), self.functions[index])?;
                self.functions.push(self.functions[index]);
            }
            Kind::Instance => {
                let Functions::Known(functions) = &self.instances[index] else {
                    return Err(passed_on());
                };
                functions
                    .iter()
                    .try_for_each(|(&it, &function)| export((Some(name), it), function))?;
                self.instances.push(self.instances[index].clone());
            }
            Kind::Type => self.types += 1,
            _ => return Err(refuse(format!("exporting a {} ({name:?})", kind.desc()))),
        }
        self.linked.names.push((Direction::Export, name));
        Ok(())
    }
}

/// The name of something that only the guest may supply.
pub(super) fn guest<'a>(core: Core<'a>, what: &str) -> Result<&'a str> {
    match core {
        Core::Guest(name) => Ok(name),
        _ => Err(refuse(format!("{what} that the core module does not export"))),
    }
}
