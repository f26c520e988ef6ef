//! Functions that arrive one at a time, and wait to be optimised and compiled together.

use super::item::Body;
use super::{FunctionError, McuModule, misuse};
use crate::legalize;
use cranelift_codegen::Context;
use cranelift_codegen::ir::Function;
use cranelift_module::FuncOrDataId::Func;
use cranelift_module::{FuncId, ModuleResult};

#[derive(Default)]
pub(super) struct Deferred {
    functions: Vec<(FuncId, Function)>,
    /// Why they could not be compiled. They are lost, so the module can never be written.
    failure: Option<String>,
}

impl Deferred {
    pub fn check(&self) -> ModuleResult<()> {
        self.failure.as_ref().map_or(Ok(()), |failure| Err(misuse(failure)))
    }
}

impl McuModule {
    /// Optimises and compiles the functions that [`McuBuilder::whole_program`] has kept.
    ///
    /// Writing the module does this by itself. Call it before that, once everything is defined, to
    /// get an error with its function and source location, or to ask for [`Self::compiled`]. Nothing
    /// that is defined later may name one of these functions that is local, unless it is
    /// [marked as used](Self::mark_used).
    ///
    /// [`McuBuilder::whole_program`]: super::McuBuilder::whole_program
    pub fn compile_deferred(&mut self) -> Result<(), FunctionError> {
        if self.deferred.functions.is_empty() {
            return Ok(());
        }
        let mut functions = Vec::new();
        let result = self.optimize_program(&mut functions).and_then(|_| {
            let ids = Vec::from_iter(functions.iter().map(|it| it.0));
            self.define_functions(functions).map(|()| ids)
        });
        for id in result.inspect_err(|error| self.deferred.failure = Some(error.to_string()))? {
            let is_private = !self.is_replaceable(id);
            let item = self.items.get_mut(Func(id)).expect("it has just been defined");
            item.sealed = is_private && !item.used;
        }
        Ok(())
    }

    /// Keeps a function, after the checks that need no compiling.
    pub(super) fn defer(&mut self, id: FuncId, ctx: &mut Context) -> ModuleResult<()> {
        // It would be another function's.
        ctx.take_compiled_code();
        self.begin_definition(id)?;
        (self.extensions(id, &ctx.func))
            .and_then(|_| legalize::verified(&ctx.func, self.target()))
            .map_err(|error| self.blame(id, error))?;
        self.items.get_mut(Func(id))?.body = Body::Deferred;
        self.deferred.functions.push((id, ctx.func.clone()));
        Ok(())
    }

    /// Gives up the functions that have been kept, which are then waiting to be defined.
    pub(super) fn take_deferred(&mut self) -> Vec<(FuncId, Function)> {
        for &(id, _) in &self.deferred.functions {
            self.items.get_mut(Func(id)).expect("it was kept").body = Body::Undefined;
        }
        std::mem::take(&mut self.deferred.functions)
    }
}
