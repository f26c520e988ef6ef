//! The methods of `Instance` that call the guest.

use super::names::Namespace;
use super::{Generator, from_bits, join, to_bits};
use crate::bindings::{put, quoted};
use crate::component::world::Holds;
use crate::component::{Lifted, Resource};

const LINKED: &str =
    "let mut host = Linked { state: &mut self.state, scheduler: &mut self.scheduler, host };";

#[derive(Default)]
pub(super) struct Exports {
    pub methods: String,
    /// The arms that call each `post-return`.
    pub post_returns: String,
}

impl Generator<'_> {
    pub(super) fn exports(&mut self) -> Exports {
        let (mut exports, mut names) = (Exports::default(), Namespace::default());
        for (index, lifted) in self.component.exports.iter().enumerate() {
            let name =
                format!("call_{}", self.names.function(&self.world.functions[lifted.function]));
            exports.methods += &self.lifted(&names.claim(name, &[]), index, lifted);
            if let Some(post_return) = &lifted.post_return {
                let call = self.core_call("self.core", "&mut host", post_return, |_| "bits".into());
                put!(exports.post_returns, "                {index} => {call},");
            }
        }
        for (ty, resource) in self.component.resources.iter().enumerate() {
            if let Resource::Guest { definition: Some(definition), destructor } = resource {
                let name = names.claim(self.destructor(*definition), &[]);
                exports.methods += &self.drop(&name, ty, *definition, destructor.as_deref());
            }
        }
        exports
    }

    /// A call of a core export, whose arguments are made from the bits that `argument` gives.
    pub(super) fn core_call(
        &self,
        instance: &str,
        host: &str,
        export: &str,
        argument: impl Fn(usize) -> String,
    ) -> String {
        let (identifier, ty) = self.core_exports[export];
        let arguments = ty.params().iter().enumerate().map(|(i, &ty)| from_bits(&argument(i), ty));
        let arguments = join([host.into()].into_iter().chain(arguments), |it| it);
        format!("{instance}.{}_{identifier}({arguments}){}", self.mode.call, self.mode.await_)
    }

    fn lifted(&mut self, name: &str, index: usize, lifted: &Lifted) -> String {
        let function = &self.world.functions[lifted.function];
        let (fn_, await_) = (self.mode.fn_, self.mode.await_);
        let (params, arguments) = self.params(function);
        let arguments = self.tuple(function.params.len(), &arguments);
        let result = self.spell_or_unit(function.result.as_ref(), "'_");
        let (title, allocator) = (self.title(function), self.allocator(lifted.realloc.as_deref()));
        let (_, ty) = self.core_exports[&*lifted.core];
        let count = ty.params().len();
        let call = self.core_call("self.core", "&mut host", &lifted.core, |i| format!("flat[{i}]"));
        let bits = ty.results().first().map_or("0".into(), |&ty| to_bits("returned", ty));
        let post_return = lifted.post_return.as_ref().map(|_| index);
        let mut finish = format!("self.state.result(&mut self.core, {bits}, {post_return:?})");
        // A result that borrows the guest's memory puts its `post-return` off until the next call.
        if post_return.is_some() && self.world.holds(&function.result) == Holds::Nothing {
            finish = format!(
                "let result = {finish}?;\n        self.post_return(){await_}.map(|()| result)"
            );
        }
        format!(
            "
    /// Calls the export {title}.
    pub {fn_} {name}(&mut self, host: &mut (impl Host + ?Sized){params}) -> Result<{result}, Error> {{
        let (arguments, mut flat) = ({arguments}, [0; {count}]);
        self.enter(){await_}?;
        self.sink({allocator}, &mut flat).arguments(&arguments){await_}?;
        {LINKED}
        let outcome = {call};
        let returned = self.state.catch(outcome)?;
        {finish}
    }}
"
        )
    }

    fn drop(&self, name: &str, ty: usize, definition: usize, destructor: Option<&str>) -> String {
        let (fn_, await_, path) = (self.mode.fn_, self.mode.await_, self.path(definition));
        let quoted = quoted(&self.world.definitions[definition].name);
        let call = destructor.map_or("Ok(())".into(), |destructor| {
            self.core_call("self.core", "&mut host", destructor, |_| "rep".into())
        });
        format!(
            "
    /// Destroys a {quoted} that the host owns.
    pub {fn_} {name}(&mut self, host: &mut (impl Host + ?Sized), resource: {path}) -> Result<(), Error> {{
        self.post_return(){await_}?;
        let rep = self.state.handles.surrender({ty}, resource.0)?;
        self.state.enter()?;
        {LINKED}
        let outcome = {call};
        self.state.catch(outcome).map(|()| self.state.leave())
    }}
"
        )
    }
}
