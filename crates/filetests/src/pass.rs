//! `test pass` and `test optimize`: a function as one pass leaves it.

use crate::clif::{self, Error, File};
use crate::compile::guarded;
use crate::ir;
use cranelift_codegen::ir::UserFuncName;
use cranelift_mcu::code::{Observer, Options};
use cranelift_mcu::{McuBuilder, McuModule, Target};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The pass under test.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub name: &'a str,
    pub is_off: bool,
}

/// Keeps what the first run of a pass leaves of one function.
#[derive(Debug)]
struct Probe {
    pass: String,
    is_off: bool,
    function: UserFuncName,
    dump: OnceLock<String>,
}

impl Observer for Probe {
    fn after_pass(
        &self,
        name: &UserFuncName,
        pass: &'static str,
        _: Duration,
        state: &dyn Display,
    ) {
        if pass == self.pass && *name == self.function {
            self.dump.get_or_init(|| state.to_string());
        }
    }

    fn skips(&self, pass: &str) -> bool {
        self.is_off && pass == self.pass
    }
}

impl Pass<'_> {
    /// A pass over the IR runs alone. For a later one, the function goes straight to lowering.
    pub fn on_ir(self, function: &ir::Function, target: &Target) -> Result<String, Error> {
        let (name, line) = (UserFuncName::default(), function.case().line);
        let dump =
            self.watch(&name, line, |options| function.compile(target, &[self.name], &options))?;
        dump.ok_or_else(|| self.did_not_run(line))
    }

    /// Every earlier pass runs too. If the pass needs a module, that has all the file's functions.
    pub fn on_clif(
        self,
        file: &File,
        function: &clif::Function,
        target: &Target,
    ) -> Result<String, Error> {
        let (name, line) = (&function.clif.name, function.line);
        let alone = self.watch(name, line, |options| {
            let mut clif = function.clif.clone();
            clif.srclocs.clear();
            let compiled = target.compile_function(&clif, &options);
            compiled.map(drop).map_err(|error| function.explain(&error))
        })?;
        let together = || self.watch(name, line, |options| compile_module(file, target, options));
        alone.map_or_else(together, |dump| Ok(Some(dump)))?.ok_or_else(|| self.did_not_run(line))
    }

    /// The dump, if the pass ran, whether or not the later stages accept the function.
    fn watch(
        self,
        function: &UserFuncName,
        line: usize,
        compile: impl FnOnce(Options) -> Result<(), Error>,
    ) -> Result<Option<String>, Error> {
        let probe = Arc::new(Probe {
            pass: self.name.into(),
            is_off: self.is_off,
            function: function.clone(),
            dump: OnceLock::new(),
        });
        let mut options = Options::default();
        options.observer = Some(probe.clone());
        match (guarded(line, || compile(options)), probe.dump.get()) {
            (Err(error), dump) if dump.is_none() || error.is_internal() => Err(error),
            (_, dump) => Ok(dump.cloned()),
        }
    }

    fn did_not_run(self, line: usize) -> Error {
        Error::new(line, format!("`{}` does not run on this input at this level", self.name))
    }
}

fn compile_module(file: &File, target: &Target, options: Options) -> Result<(), Error> {
    let names = cranelift_module::default_libcall_names();
    let mut builder =
        McuBuilder::new(target.clone(), "test", names).map_err(|error| Error::new(1, error))?;
    builder.observer(options.observer);
    let mut module = McuModule::new(builder);
    let mut functions =
        clif::declare(file, &Vec::from_iter(&file.functions), str::to_owned, &mut module)?;
    functions.iter_mut().for_each(|(_, clif)| clif.srclocs.clear());
    module.optimize_program(&mut functions).map_err(|error| Error::new(1, error))?;
    module.define_functions(functions).map_err(|error| Error::new(1, error))
}
