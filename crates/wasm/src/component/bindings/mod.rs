//! Typed Rust bindings for a component's world.
//!
//! They are one file that needs no crate: the core module's own bindings, the library, and the
//! world's types and functions. They are `async` throughout if the module can be suspended.

mod exports;
mod imports;
mod names;
mod types;

use super::link::Encoding;
use super::world::{Function, World};
use super::{Component, Resource};
use crate::Interface;
use crate::bindings::{put, quoted};
use names::{Names, Namespace, snake};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use wasmparser::{FuncType, ValType};

macro_rules! library {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../library/", $name, ".rs")))),*] };
}

const LIBRARY: [(&str, &str); 11] = library![
    "error",
    "handles",
    "layout",
    "lift",
    "list",
    "lower",
    "scheduler",
    "state",
    "utf16",
    "utf8",
    "value"
];

/// The text in which plain and `async` bindings differ.
struct Mode {
    fn_: &'static str,
    await_: &'static str,
    /// What the core bindings put before the names of exports, and of imports.
    call: &'static str,
    serve: &'static str,
    /// Their trait for the imports, and its methods that are not imports.
    core_host: &'static str,
    scheduling: &'static str,
    constructor: &'static str,
}

const PLAIN: Mode = Mode {
    fn_: "fn",
    await_: "",
    call: "call",
    serve: "serve",
    core_host: "ReentrantHost",
    scheduling: "",
    constructor: include_str!("plain.rs.in"),
};

const ASYNC: Mode = Mode {
    fn_: "async fn",
    await_: ".await",
    call: "async",
    serve: "import",
    core_host: "AsyncHost",
    scheduling: include_str!("scheduling.rs.in"),
    constructor: include_str!("async.rs.in"),
};

struct Generator<'a> {
    interface: &'a Interface,
    component: &'a Component,
    world: &'a World,
    mode: Mode,
    names: Names,
    /// The identifier and type of each function that the core module exports.
    core_exports: FxHashMap<&'a str, (&'a str, &'a FuncType)>,
    /// The number of each `realloc` that has been used.
    allocators: FxHashMap<String, usize>,
    /// The lengths of the tuples that have been spelled.
    tuples: BTreeSet<usize>,
    long_tuples: BTreeSet<usize>,
}

impl Component {
    /// Wraps `core`, which are the bindings of the core module.
    pub(crate) fn rust_bindings(&self, interface: &Interface, core: &str) -> String {
        let mode = match interface.least_task_stack_size {
            Some(_) => ASYNC,
            None => PLAIN,
        };
        let functions = interface.exported_functions();
        let generator = Generator {
            interface,
            component: self,
            world: &self.world,
            mode,
            names: Names::new(&self.world),
            core_exports: functions.map(|(it, ty)| (&*it.name, (&*it.identifier, ty))).collect(),
            allocators: FxHashMap::default(),
            tuples: BTreeSet::new(),
            long_tuples: BTreeSet::new(),
        };
        generator.file(core)
    }
}

impl Generator<'_> {
    fn file(mut self, core: &str) -> String {
        let (types, imports, exports) = (self.types(), self.imports(), self.exports());
        let mut initializers = String::new();
        for export in &self.component.initializers {
            let call = self.core_call("core", "&mut host", export, |_| unreachable!());
            put!(
                initializers,
                "        let outcome = {call};\n        host.state.catch(outcome)?;"
            );
        }
        let mut allocators: Vec<_> = self.allocators.iter().collect();
        allocators.sort_unstable_by_key(|&(_, &number)| number);
        let mut reallocs = String::new();
        for (export, number) in allocators {
            let call = self.core_call("instance", "self", export, |i| format!("arguments[{i}]"));
            put!(reallocs, "            {number} => {call},");
        }
        let guest_implements = |it: &Resource| matches!(it, Resource::Guest { .. });
        let is_held = self.component.resources.iter().any(guest_implements);
        format!(
            include_str!("component.rs.in"),
            name = self.interface.name,
            fn_ = self.mode.fn_,
            await_ = self.mode.await_,
            guest_handles = self.component.handles,
            host_handles = if is_held { self.component.handles } else { 0 },
            has_latin1 = self.component.encoding == Encoding::Latin1OrUtf16,
            string = if self.component.encoding == Encoding::Utf8 { "" } else { ", Str" },
            host = imports.host,
            linked = imports.linked,
            confined = imports.confined,
            releases = imports.releases,
            methods = exports.methods,
            post_returns = exports.post_returns,
            tuples = self.tuples(),
            library = self.library(),
            types = types,
            initializers = initializers,
            reallocs = reallocs,
            constructor = self.mode.constructor,
            core_host = self.mode.core_host,
            scheduling = self.mode.scheduling,
            core = core,
        )
    }

    /// The modules of the library that this component needs. They are written to be `async`.
    fn library(&self) -> String {
        let (is_utf8, is_async) = (
            self.component.encoding == Encoding::Utf8,
            self.interface.least_task_stack_size.is_some(),
        );
        let mut text = String::new();
        for (name, source) in LIBRARY {
            let source = match name {
                "utf8" if !is_utf8 => continue,
                "utf16" if is_utf8 => continue,
                _ if is_async => source.into(),
                "scheduler" => "pub trait Scheduler {}\nimpl Scheduler for () {}\n".into(),
                _ => source.replace("async ", "").replace(".await", ""),
            };
            put!(text, "\npub use {name}::*;\n#[macro_use]\nmod {name} {{\n{source}}}");
        }
        text
    }

    /// `, a: u32, b: &str` and `a, b`.
    fn params(&mut self, function: &Function) -> (String, String) {
        let mut names = Namespace::default();
        let names: Vec<_> =
            function.params.iter().map(|(name, _)| names.claim(snake(name), &["host"])).collect();
        let params = names.iter().zip(&function.params);
        let params = params.map(|(name, (_, ty))| format!(", {name}: {}", self.spell(ty, "'_")));
        (params.collect(), names.join(", "))
    }

    fn title(&self, function: &Function) -> String {
        let name = function.name.rsplit(']').next().unwrap_or_default();
        let interface = function.interface.map(|index| &self.world.interfaces[index].name);
        let interface = interface.map(|name| format!(" of {}", quoted(&name.replace('/', " "))));
        quoted(name) + &interface.unwrap_or_default()
    }

    fn destructor(&self, definition: usize) -> String {
        let resource = &self.world.definitions[definition];
        format!("drop_{}", self.names.qualified(resource.interface, &resource.name))
    }

    /// The number of a function's `realloc`. The validator has seen to it that one that has none
    /// needs none.
    fn allocator(&mut self, realloc: Option<&str>) -> usize {
        let next = self.allocators.len() + 1;
        realloc.map_or(0, |name| *self.allocators.entry(name.into()).or_insert(next))
    }
}

fn join<T>(items: impl IntoIterator<Item = T>, item: impl FnMut(T) -> String) -> String {
    items.into_iter().map(item).collect::<Vec<_>>().join(", ")
}

/// The library keeps each core value as its bits, so variants need no conversions.
fn to_bits(value: &str, ty: ValType) -> String {
    match ty {
        ValType::F32 | ValType::F64 => format!("{value}.to_bits() as u64"),
        _ => format!("{value}.cast_unsigned() as u64"),
    }
}

fn from_bits(bits: &str, ty: ValType) -> String {
    match ty {
        ValType::F32 => format!("f32::from_bits({bits} as u32)"),
        ValType::F64 => format!("f64::from_bits({bits})"),
        _ => format!("{bits} as {ty}"),
    }
}
