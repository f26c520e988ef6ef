//! From a script's text to commands, with its modules compiled and their imports resolved.

use super::{Action, Command, Expectation, Finding, Instance, Script, Verdict};
use crate::linking::{SPECTEST, fits};
use crate::values::{self, Pattern};
use anyhow::{Context, Result, anyhow, bail, ensure};
use cranelift_mcu::Target;
use cranelift_mcu_wasm::wasmparser::{MemoryType, Parser, Payload, TypeRef, ValType};
use cranelift_mcu_wasm::{
    self as wasm, Compiled, Export, ExternType, Helpers, Linking, Options, Trap,
};
use std::collections::HashMap;
use std::sync::Arc;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, Wast, WastDirective, WastExecute, WastInvoke};

/// A module that does not fit the target, or one that depends on such a module.
#[derive(Debug)]
struct Unavailable(String);

/// Why a module's imports cannot be bound.
#[derive(Debug)]
struct Unlinkable(String);

macro_rules! text_errors {
    ($($name:ident),*) => {$(
        impl std::error::Error for $name {}
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}
text_errors!(Unavailable, Unlinkable);

/// An instance, or the reason why it is [`Unavailable`].
type Slot = Result<usize, String>;

struct Reader<'a> {
    target: &'a Target,
    ram: Option<u32>,
    script: Script,
    line: usize,
    current: Option<Slot>,
    named: HashMap<&'a str, Slot>,
    registered: HashMap<String, Slot>,
    /// Whether the script lets one instance import from another.
    links: bool,
}

pub(super) fn script(text: &str, target: &Target, ram: Option<u32>) -> Result<Script> {
    let located = |mut error: wast::Error| {
        error.set_text(text);
        error
    };
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(located)?;
    let directives = parser::parse::<Wast>(&buffer).map_err(located)?.directives;
    let line_starts: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();

    let links =
        directives.iter().any(|directive| matches!(directive, WastDirective::Register { .. }));
    let (script, named, registered) = Default::default();
    let mut reader =
        Reader { target, ram, script, line: 0, current: None, named, registered, links };
    for directive in directives {
        reader.line = 1 + line_starts.partition_point(|&start| start <= directive.span().offset());
        if let Err(error) = reader.directive(directive) {
            let verdict =
                if error.is::<Unavailable>() { Verdict::Skipped } else { Verdict::Failed };
            reader.find(verdict(format!("{error:#}")));
        }
    }
    Ok(reader.script)
}

impl<'a> Reader<'a> {
    fn find(&mut self, verdict: Verdict) {
        self.script.findings.push(Finding { line: self.line, verdict });
    }

    fn command(&mut self, instance: usize, action: Action, expectation: Expectation) {
        self.script.commands.push(Command { line: self.line, instance, action, expectation });
    }

    fn directive(&mut self, directive: WastDirective<'a>) -> Result<()> {
        match directive {
            WastDirective::Module(mut module) => {
                self.current = None;
                let slot =
                    match self.instantiate(&module.encode()?, self.links, Expectation::Success) {
                        Ok(instance) => Ok(instance),
                        Err(error) => Err(error.downcast::<Unavailable>()?.0),
                    };
                self.named.extend(module.name().map(|name| (name.name(), slot.clone())));
                self.current = Some(slot);
            }
            WastDirective::ModuleDefinition(mut module) => {
                let binary = module.encode()?;
                if let Err(error) = wasm::validate(&binary, &self.options(false)) {
                    let reason = "the module declares more memory than 32 bits can address";
                    ensure!(!outgrows_addresses(&binary), Unavailable(reason.into()));
                    bail!(error);
                }
            }
            WastDirective::Register { name, module, .. } => {
                self.registered.insert(name.into(), self.slot(module)?);
            }
            WastDirective::Invoke(call) => self.invoke(&call, Expectation::Success)?,
            WastDirective::AssertReturn { exec, results, .. } => {
                self.execute(
                    exec,
                    Expectation::Results(results.iter().map(Pattern::of).collect::<Result<_>>()?),
                )?;
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                self.execute(exec, Expectation::Trap(message.into()))?
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                self.invoke(&call, Expectation::Trap(message.into()))?
            }
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => {
                ensure!(is_refused(module), "the module was accepted, despite: {message}");
                self.find(Verdict::Passed);
            }
            WastDirective::AssertUnlinkable { mut module, .. } => {
                // What the host cannot see to be wrong, the instance must refuse.
                let too_small = Expectation::Trap(Trap::TooSmall.message().into());
                if let Err(error) = self.instantiate(&module.encode()?, false, too_small) {
                    error.downcast::<Unlinkable>()?;
                    self.find(Verdict::Passed);
                }
            }
            _ => bail!("this kind of command is not supported"),
        }
        Ok(())
    }

    fn options(&self, growable_exports: bool) -> Options {
        let mut options = Options::default();
        options.name = format!("m{}", self.script.instances.len());
        (options.linking, options.helpers) = (Linking::Dynamic, Helpers::None);
        (options.multi_memory, options.growable_exports) = (true, growable_exports);
        (options.table_growth, options.ram) = (1024, self.ram);
        options
    }

    fn instantiate(
        &mut self,
        source: &[u8],
        exported: bool,
        expectation: Expectation,
    ) -> Result<usize> {
        let needs_spectest = source.windows(8).any(|bytes| bytes == b"spectest");
        if needs_spectest && !self.registered.contains_key("spectest") {
            // Where no page fits, the rest of the module is still of use.
            let mut options = self.options(true);
            options.memory_limit = self.ram.is_none().then(|| crate::Session::ram(self.target) / 2);
            let module = Arc::new(wasm::compile(SPECTEST.as_bytes(), self.target, &options)?);
            let instance = self.add(module, Vec::new(), Expectation::Success);
            self.registered.insert("spectest".into(), Ok(instance));
        }
        let module = match wasm::compile(source, self.target, &self.options(exported)) {
            Err(wasm::Error::TooLarge(_)) => {
                bail!(Unavailable("the module's memory does not fit the target".into()))
            }
            compiled => Arc::new(compiled?),
        };
        let imports = (module.interface().imports.iter())
            .map(|import| {
                let unlinkable =
                    |why| Unlinkable(format!("{why} {:?} {:?}", import.module, import.name));
                let slot = self
                    .registered
                    .get(&import.module)
                    .ok_or_else(|| unlinkable("unknown import"))?;
                let instance = slot.clone().map_err(Unavailable)?;
                let export = self
                    .export(instance, &import.name)
                    .map_err(|_| unlinkable("unknown import"))?;
                ensure!(
                    fits(&self.true_type(instance, &export), &import.ty),
                    unlinkable("incompatible import")
                );
                Ok((instance, export))
            })
            .collect::<Result<_>>()?;
        Ok(self.add(module, imports, expectation))
    }

    /// The type of an export where it is defined, which may say more than its importers did.
    fn true_type(&self, instance: usize, export: &Export) -> ExternType {
        let Instance { module, imports } = &self.script.instances[instance];
        let mut bound = module.interface().imports.iter().zip(imports);
        match bound.find(|(import, _)| import.slot.map(wasm::Place::Imported) == export.place) {
            Some((_, (instance, export))) => self.true_type(*instance, export),
            None => export.ty.clone(),
        }
    }

    fn add(
        &mut self,
        module: Arc<Compiled>,
        imports: Vec<(usize, Export)>,
        expectation: Expectation,
    ) -> usize {
        self.script.instances.push(Instance { module, imports });
        let instance = self.script.instances.len() - 1;
        self.command(instance, Action::Instantiate, expectation);
        instance
    }

    fn slot(&self, name: Option<Id>) -> Result<Slot> {
        let slot = name.map_or(self.current.as_ref(), |name| self.named.get(name.name()));
        slot.cloned().context("there is no such module")
    }

    fn export(&self, instance: usize, name: &str) -> Result<Export> {
        let exports = &self.script.instances[instance].module.interface().exports;
        exports
            .iter()
            .find(|export| export.name == name)
            .cloned()
            .ok_or_else(|| anyhow!("no export {name:?}"))
    }

    fn execute(&mut self, execute: WastExecute, expectation: Expectation) -> Result<()> {
        match execute {
            WastExecute::Invoke(call) => self.invoke(&call, expectation),
            WastExecute::Wat(mut module) => {
                self.instantiate(&module.encode()?, false, expectation).map(drop)
            }
            WastExecute::Get { module, global, .. } => {
                let instance = self.slot(module)?.map_err(Unavailable)?;
                let export = self.export(instance, global)?;
                let ExternType::Global(ty) = export.ty else { bail!("{global:?} is not a global") };
                self.command(instance, Action::Get(export, size_of(ty.content_type)), expectation);
                Ok(())
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke, expectation: Expectation) -> Result<()> {
        let instance = self.slot(call.module)?.map_err(Unavailable)?;
        let export = self.export(instance, call.name)?;
        let ExternType::Function(ty) = &export.ty else {
            bail!("{:?} is not a function", call.name)
        };
        let bytes =
            |types: &[ValType]| types.iter().map(|&ty| size_of(ty).max(8) as usize).sum::<usize>();
        let mut slots = values::arguments(&call.args)?;
        ensure!(
            call.args.len() == ty.params().len() && slots.len() == bytes(ty.params()),
            "the arguments do not fit {ty}"
        );
        if let Expectation::Results(patterns) = &expectation {
            ensure!(patterns.len() == ty.results().len(), "the results do not fit {ty}");
        }
        slots.resize(slots.len().max(bytes(ty.results())), 0);
        self.command(instance, Action::Call(export, slots), expectation);
        Ok(())
    }
}

fn size_of(ty: ValType) -> u32 {
    match ty {
        ValType::I32 | ValType::F32 | ValType::Ref(_) => 4,
        ValType::I64 | ValType::F64 => 8,
        ValType::V128 => 16,
    }
}

/// Whether the compiler, with its default options, refuses a module.
fn is_refused(mut module: QuoteWat) -> bool {
    module.encode().map_or(true, |binary| wasm::validate(&binary, &Options::default()).is_err())
}

/// Whether a module's 64-bit memory starts at more than 4 GiB.
fn outgrows_addresses(binary: &[u8]) -> bool {
    let huge = |ty: MemoryType| ty.memory64 && ty.initial > (1 << 32) / u64::from(ty.page_size());
    Parser::new(0).parse_all(binary).map_while(Result::ok).any(|payload| match payload {
        Payload::MemorySection(memories) => memories.into_iter().map_while(Result::ok).any(huge),
        Payload::ImportSection(imports) => (imports.into_imports().map_while(Result::ok))
            .any(|import| matches!(import.ty, TypeRef::Memory(ty) if huge(ty))),
        _ => false,
    })
}
