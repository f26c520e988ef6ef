//! The trait `Host`, and the core module's imports in terms of it.

use super::names::Namespace;
use super::{Generator, from_bits, join, to_bits};
use crate::bindings::{put, quoted};
use crate::component::link::Builtin;
use crate::component::world::Direction;
use crate::component::{Callee, Resource};
use crate::{ExternType, Import};
use rustc_hash::FxHashMap;
use wasmparser::FuncType;

/// The methods of three traits and one function.
#[derive(Default)]
pub(super) struct Imports {
    pub host: String,
    /// The core imports while the guest may leave, and while it may not.
    pub linked: String,
    pub confined: String,
    /// The arms that destroy a resource of each of the host's types.
    pub releases: String,
}

/// The host's method for each imported function, and for the destructor of each of its resources.
#[derive(Default)]
struct Methods {
    functions: FxHashMap<usize, String>,
    destructors: FxHashMap<usize, String>,
}

impl Generator<'_> {
    pub(super) fn imports(&mut self) -> Imports {
        let mut imports = Imports::default();
        let methods = self.host(&mut imports);
        for (core, import) in self.interface.imports.iter().zip(&self.component.imports) {
            let ExternType::Function(ty) = &core.ty else { unreachable!("linking refuses others") };
            let mut body = match import.callee {
                Callee::Lowered { function, ref realloc } => {
                    self.lowered(&methods.functions[&function], function, realloc.as_deref(), ty)
                }
                Callee::Builtin { builtin, resource } => self.builtin(builtin, resource, &methods),
            };
            let confined = match import.callee {
                Callee::Builtin { builtin: Builtin::Rep, .. } => body.clone(),
                _ => "        self.state.raise(Err(Error::CannotLeave))\n".into(),
            };
            let has_destructor = self.component.destructor(&import.callee).is_some();
            if self.component.has_start && (import.through_shim || has_destructor) {
                body.insert_str(0, "        self.state.require_linked()?;\n");
            }
            let signature = self.core_signature(core, ty);
            put!(imports.linked, "    {signature} {{\n{body}    }}\n");
            put!(imports.confined, "    {signature} {{\n{confined}    }}\n");
        }
        imports
    }

    fn host(&mut self, imports: &mut Imports) -> Methods {
        let (mut methods, mut names) = (Methods::default(), Namespace::default());
        let (fn_, await_) = (self.mode.fn_, self.mode.await_);
        let functions = self.world.functions.iter().enumerate();
        for (index, function) in functions.filter(|it| it.1.direction == Direction::Import) {
            let name = names.claim(self.names.function(function), &[]);
            let (params, _) = self.params(function);
            let result = self.spell_or_unit(function.result.as_ref(), "'_");
            put!(imports.host, "    /// The import {}.", self.title(function));
            put!(imports.host, "    {fn_} {name}(&mut self{params}) -> Result<{result}, Trap>;");
            methods.functions.insert(index, name);
        }
        for (ty, resource) in self.component.resources.iter().enumerate() {
            let Resource::Host { definition } = *resource else { continue };
            let (name, path) =
                (names.claim(self.destructor(definition), &[]), self.path(definition));
            let quoted = quoted(&self.world.definitions[definition].name);
            put!(imports.host, "    /// The guest has dropped a {quoted} that it owned.");
            put!(
                imports.host,
                "    {fn_} {name}(&mut self, resource: {path}) -> Result<(), Trap>;"
            );
            put!(imports.releases, "                {ty} => host.{name}({path}(rep)){await_}?,");
            methods.destructors.insert(ty, format!("{name}({path}(rep))"));
        }
        methods
    }

    fn core_signature(&self, import: &Import, ty: &FuncType) -> String {
        let params = ty.params().iter().enumerate();
        let params: String = params.map(|(i, &ty)| format!(", p{i}: {ty}")).collect();
        let result = ty.results().first().map_or("()".into(), ToString::to_string);
        let (fn_, serve, name) = (self.mode.fn_, self.mode.serve, &import.identifier);
        format!(
            "{fn_} {serve}_{name}(&mut self, instance: &mut CoreInstance<'_>{params}) -> Result<{result}, Trap>"
        )
    }

    fn lowered(
        &mut self,
        method: &str,
        function: usize,
        realloc: Option<&str>,
        ty: &FuncType,
    ) -> String {
        let function = &self.world.functions[function];
        let arguments = join(0..function.params.len(), |index| format!("a{index}"));
        let pattern = self.tuple(function.params.len(), &arguments);
        let flat = join(ty.params().iter().enumerate(), |(i, &ty)| to_bits(&format!("p{i}"), ty));
        let await_ = self.mode.await_;
        let lift = format!("        let {pattern} = self.state.arguments(instance, &[{flat}])?;\n");
        let call = format!("self.host.{method}({arguments}){await_}");
        if function.result.is_none() {
            return format!("{lift}        {call}\n");
        }
        let (address, result) = match ty.results() {
            [] => (format!("p{} as u32", ty.params().len() - 1), "()".into()),
            &[ty, ..] => ("0".into(), from_bits("flat[0]", ty)),
        };
        let allocator = self.allocator(realloc);
        format!(
            "{lift}        let (result, mut flat) = ({call}?, [0]);
        let host = Confined {{ state: self.state, scheduler: self.scheduler }};
        Sink::new(instance, host, {allocator}, &mut flat).result(&result, {address}){await_}?;
        Ok({result})
"
        )
    }

    fn builtin(&self, builtin: Builtin, ty: usize, methods: &Methods) -> String {
        let number = "Ok(self.state.raise(outcome)? as i32)";
        let (operation, rest) = match (builtin, &self.component.resources[ty]) {
            (Builtin::New, _) => ("give", number.into()),
            (Builtin::Rep, _) => ("rep", number.into()),
            (Builtin::Drop, Resource::Host { .. }) => {
                let (call, await_) = (&methods.destructors[&ty], self.mode.await_);
                let owned = "let Some(rep) = self.state.raise(outcome)? else { return Ok(()) };";
                ("drop", format!("{owned}\n        self.host.{call}{await_}"))
            }
            // The core module goes on to call the destructor, and never borrows its own resource.
            (Builtin::Drop, Resource::Guest { destructor: Some(_), .. }) => {
                ("drop", "Ok(self.state.raise(outcome)?.unwrap_or(0) as i32)".into())
            }
            (Builtin::Drop, Resource::Guest { destructor: None, .. }) => {
                ("drop", "self.state.raise(outcome).map(drop)".into())
            }
        };
        format!(
            "        let outcome = self.state.handles.{operation}({ty}, p0 as u32);\n        {rest}\n"
        )
    }
}
