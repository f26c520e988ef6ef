//! Components that wit-component makes from one core module.
//!
//! The core module is compiled as any other is. [`link`] finds what its imports and exports stand
//! for in the component's [`world`], and [`bindings`] wraps its Rust bindings in typed ones, which
//! carry out the canonical ABI with the code in the folder `library`.

mod bindings;
mod destructors;
mod glue;
mod link;
mod world;

use crate::parse::{self, Module};
use crate::{Error, Linking, Options, Result};
use link::{Builtin, Canon, Core, Encoding, Linked};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::Display;
use wasmparser::{ExternalKind, Parser, WasmFeatures};
use world::{Direction, Holds, Kind, World, WorldBuilder};

/// A component's world, and how its core module implements it.
#[derive(Clone, Debug)]
pub(crate) struct Component {
    world: World,
    /// What each of the core module's imports is.
    imports: Vec<CoreImport>,
    /// The world's exported functions.
    exports: Vec<Lifted>,
    /// The core exports that finish instantiation.
    initializers: Vec<String>,
    /// A handle's type is an index into these.
    resources: Vec<Resource>,
    encoding: Encoding,
    /// Whether the core module runs code before the shim's table is filled in.
    has_start: bool,
    handles: u16,
}

#[derive(Clone, Debug)]
struct CoreImport {
    callee: Callee,
    through_shim: bool,
}

#[derive(Clone, Debug)]
enum Callee {
    Lowered { function: usize, realloc: Option<String> },
    Builtin { builtin: Builtin, resource: usize },
}

/// A function of the world, and the core exports that it takes.
#[derive(Clone, Debug)]
struct Lifted {
    function: usize,
    core: String,
    realloc: Option<String>,
    post_return: Option<String>,
}

#[derive(Clone, Debug)]
enum Resource {
    Host {
        definition: usize,
    },
    /// It has no definition unless it is exported.
    Guest {
        definition: Option<usize>,
        destructor: Option<String>,
    },
}

fn refuse(what: impl Display) -> Error {
    Error::Unsupported(format!("this part of the component model is not supported: {what}"))
}

/// The core module that is compiled for `wasm`: the guest's own if that is a component, and
/// otherwise `wasm` itself. The offsets in traps and in DWARF count within it.
pub fn core_module(wasm: &[u8]) -> Result<&[u8]> {
    if !Parser::is_component(wasm) {
        return Ok(wasm);
    }
    let options = Options { multi_memory: true, ..Options::default() };
    let types = validate(wasm, &options)?;
    let guest = link::link(wasm, types.as_ref(), &options)?.guest;
    Ok(&wasm[guest.ok_or_else(no_guest)?.1])
}

/// Reads a module, or a component and its core module. `bodies` keeps the code that is added.
pub(crate) fn parse<'a>(
    wasm: &'a [u8],
    bodies: &'a mut Vec<Vec<u8>>,
    options: &Options,
) -> Result<(Module<'a>, Option<Component>)> {
    if !Parser::is_component(wasm) {
        return Ok((Module::parse(wasm, options)?, None));
    }
    if options.linking == Linking::Dynamic {
        let message = "a component is linked statically, through its Rust bindings: \
            it cannot be an image, or be bound dynamically";
        return Err(Error::Unsupported(message.into()));
    }
    if options.wasi {
        let message = "WASI preview 1 is for core modules: a component's imports are its host's";
        return Err(Error::Unsupported(message.into()));
    }
    let types = validate(wasm, options)?;
    let mut linked = link::link(wasm, types.as_ref(), options)?;
    let (mut module, _) = linked.guest.take().ok_or_else(no_guest)?;
    let mut builder = WorldBuilder::new(types.as_ref());
    linked.names.iter().try_for_each(|&(direction, name)| builder.add(direction, name))?;
    let component = Component::new(&linked, builder, module.start.is_some(), options)?;
    let drops = component.imports.iter().enumerate();
    let drops = drops.filter_map(|(index, it)| Some((index, component.destructor(&it.callee)?)));
    destructors::call_after(&mut module, &drops.collect::<Vec<_>>(), bodies);
    let used = component.core_exports();
    module.exports.retain(|it| it.kind == ExternalKind::Memory || used.contains(it.name));
    Ok((module, Some(component)))
}

fn no_guest() -> Error {
    refuse("a component that instantiates no core module")
}

fn validate(wasm: &[u8], options: &Options) -> Result<wasmparser::types::Types> {
    // A name that says which interface it implements is a plain name to the bindings.
    let features =
        parse::features(options) | WasmFeatures::COMPONENT_MODEL | WasmFeatures::CM_IMPLEMENTS;
    parse::validate(wasm, features)
}

impl Component {
    fn new(
        linked: &Linked,
        builder: WorldBuilder,
        has_start: bool,
        options: &Options,
    ) -> Result<Self> {
        let WorldBuilder { world, resources: mut definitions, .. } = builder;
        let resolve = |core| if let Core::Shim(slot) = core { linked.slots[&slot] } else { core };

        let mut resources = Vec::new();
        for &(id, destructor) in &linked.resources {
            let destructor = destructor.map(|core| link::guest(resolve(core), "a destructor"));
            let destructor = destructor.transpose()?.map(String::from);
            resources
                .push((id, Resource::Guest { definition: definitions.remove(&id), destructor }));
        }
        let mut rest: Vec<_> = definitions.into_iter().collect();
        rest.sort_unstable_by_key(|&(_, definition)| definition);
        for (id, definition) in rest {
            let world::Definition { name, kind, .. } = &world.definitions[definition];
            if !matches!(kind, Kind::Resource(Direction::Import)) {
                return Err(refuse(format!("exporting a resource as an abstract type ({name:?})")));
            }
            resources.push((id, Resource::Host { definition }));
        }
        if resources.len() > u16::MAX.into() {
            return Err(Error::TooLarge("a component may have 65,535 resource types".into()));
        }
        let types: FxHashMap<_, _> = resources.iter().map(|&(id, _)| id).zip(0..).collect();

        let paths = world.functions.iter().map(|it| {
            let interface = it.interface.map(|index| &*world.interfaces[index].name);
            (it.direction, (interface, &*it.name))
        });
        let functions: FxHashMap<_, _> = paths.clone().zip(0..).collect();
        let mut encoding = None;
        let mut adopt = |function: usize, canon: Canon| {
            let has_strings = world.holds(world.functions[function].types()) == Holds::Strings;
            if has_strings && *encoding.get_or_insert(canon.encoding) != canon.encoding {
                return Err(refuse("more than one string encoding"));
            }
            Ok(canon.realloc.map(String::from))
        };

        let mut imports = Vec::new();
        for &argument in linked.arguments.as_ref().ok_or_else(no_guest)? {
            let callee = match resolve(argument) {
                Core::Lowered(path, canon) => {
                    let function = functions[&(Direction::Import, path)];
                    Callee::Lowered { function, realloc: adopt(function, canon)? }
                }
                Core::Resource(builtin, id) => {
                    let resource = types.get(&id).ok_or_else(|| refuse("a nested resource"))?;
                    Callee::Builtin { builtin, resource: *resource }
                }
                _ => return Err(refuse("a core module that imports from a core module")),
            };
            imports.push(CoreImport { callee, through_shim: matches!(argument, Core::Shim(_)) });
        }
        let mut exports = Vec::new();
        for ((_, path), function) in paths.zip(0..).filter(|it| it.0.0 == Direction::Export) {
            let (core, canon) = linked.exports[&path];
            let (realloc, post_return) =
                (adopt(function, canon)?, canon.post_return.map(Into::into));
            exports.push(Lifted { function, core: core.into(), realloc, post_return });
        }

        Ok(Self {
            imports,
            exports,
            initializers: linked.initializers.iter().map(|&name| name.into()).collect(),
            handles: if resources.is_empty() { 0 } else { options.handles },
            resources: resources.into_iter().map(|(_, resource)| resource).collect(),
            encoding: encoding.unwrap_or_default(),
            has_start,
            world,
        })
    }

    /// The guest's destructor that an import is to call.
    fn destructor(&self, callee: &Callee) -> Option<&str> {
        let Callee::Builtin { builtin: Builtin::Drop, resource } = callee else { return None };
        let Resource::Guest { destructor, .. } = &self.resources[*resource] else { return None };
        destructor.as_deref()
    }

    /// The core module's functions that the bindings call.
    fn core_exports(&self) -> FxHashSet<&str> {
        let reallocs = self.imports.iter().filter_map(|import| match &import.callee {
            Callee::Lowered { realloc, .. } => realloc.as_ref(),
            Callee::Builtin { .. } => None,
        });
        let destructors = self.resources.iter().filter_map(|resource| match resource {
            Resource::Guest { destructor, .. } => destructor.as_ref(),
            Resource::Host { .. } => None,
        });
        let lifted = self.exports.iter();
        let lifted =
            lifted.flat_map(|it| it.realloc.iter().chain(&it.post_return).chain([&it.core]));
        reallocs
            .chain(destructors)
            .chain(lifted)
            .chain(&self.initializers)
            .map(|it| &**it)
            .collect()
    }
}
