//! From an input file to an object or to text.

mod clif;
mod llvm;
pub mod wasm;

use crate::diagnostic::{self, Diagnostic};
use crate::target::TargetArguments;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use cranelift_codegen::ir::{Function, SourceLoc, UserFuncName};
use cranelift_mcu::code::Observer;
use cranelift_mcu::{FunctionError, McuBuilder, McuModule, SourcePosition, Target};
use cranelift_module::{FuncId, Module};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The largest input, in bytes.
const LIMIT: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Cranelift IR
    Clif,
    /// LLVM IR text
    Ll,
    /// WebAssembly, binary or text
    #[value(alias = "wat")]
    Wasm,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// An ELF object
    Obj,
    /// Assembly text
    Asm,
    /// The Cranelift IR that the front end made
    Clif,
}

/// How to compile.
pub struct Request<'a> {
    pub target: &'a TargetArguments,
    pub emit: Emit,
    pub debug: bool,
    pub unwind_tables: bool,
    pub observer: Option<Arc<dyn Observer>>,
    pub wasm: &'a wasm::Arguments,
}

/// What was asked for, and any files that go with it.
pub struct Product {
    pub bytes: Vec<u8>,
    pub extras: Vec<(PathBuf, Vec<u8>)>,
}

/// An input file.
pub struct Source {
    /// What messages call it.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    format: Format,
}

/// The contents of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let too_large = || io::Error::other(format!("it is over the limit of {} MiB", LIMIT >> 20));
        let (reader, size): (Box<dyn Read>, _) = if path == "-" {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        let mut bytes =
            Vec::with_capacity(if size > LIMIT { return Err(too_large()) } else { size as usize });
        let count = reader.take(LIMIT + 1).read_to_end(&mut bytes)?;
        if count as u64 > LIMIT { Err(too_large()) } else { Ok(bytes) }
    };
    read().with_context(|| format!("cannot read `{}`", path.display()))
}

impl Source {
    pub fn read(path: &Path, format: Option<Format>) -> Result<Self> {
        let by_extension = || Format::from_str(path.extension()?.to_str()?, true).ok();
        let name = if path == "-" { Path::new("<stdin>") } else { path };
        let format = format.or_else(by_extension).with_context(|| {
            format!(
                "`{}` is not a .clif, .ll, .wasm or .wat file: give its language with -x",
                name.display()
            )
        })?;
        let bytes = read(path)?;
        ensure!(!bytes.trim_ascii().is_empty(), "`{}` is empty", name.display());
        Ok(Self { path: name.into(), bytes, format })
    }

    pub fn compile(&self, request: &Request) -> Result<Product> {
        let alone = |bytes| Product { bytes, extras: Vec::new() };
        ensure!(
            self.format == Format::Wasm || *request.wasm == wasm::Arguments::default(),
            "`{}` is not WebAssembly, so the options for that do not apply",
            self.path.display()
        );
        ensure!(
            self.format != Format::Wasm || !request.unwind_tables,
            "an exception must not pass through WebAssembly, so it has no unwind tables"
        );
        match self.format {
            Format::Clif => clif::compile(self, request).map(alone),
            Format::Ll => llvm::compile(self, request).map(alone),
            Format::Wasm => wasm::compile(self, request),
        }
    }

    /// The target that this is compiled for, if it has a say in that.
    pub fn target(&self, arguments: &TargetArguments) -> Result<Option<Target>> {
        (self.format == Format::Ll).then(|| Ok(llvm::parse(self, arguments)?.target)).transpose()
    }

    fn text(&self) -> Result<&str> {
        str::from_utf8(&self.bytes).map_err(|error| {
            let line = self.bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            self.error(line, None, "this is not UTF-8 text")
        })
    }

    fn warn(&self, line: u32, message: &str) {
        diagnostic::warn(format_args!("{}:{line}: {message}", self.path.display()));
    }

    /// An error at a line and a column, which count from 1.
    fn error(&self, line: usize, column: Option<usize>, message: impl ToString) -> anyhow::Error {
        let excerpt = self.bytes.split(|&byte| byte == b'\n').nth(line.saturating_sub(1));
        let excerpt = String::from_utf8_lossy(excerpt.unwrap_or_default()).replace('\u{feff}', "");
        Diagnostic {
            file: self.path.display().to_string(),
            line,
            column,
            excerpt,
            message: message.to_string(),
        }
        .into()
    }
}

impl Request<'_> {
    pub fn after_stage(&self, stage: &'static str) {
        self.observer.iter().for_each(|observer| observer.after_stage(stage));
    }

    /// An empty module. Its name is not the input's, so that a file's place does not change its object.
    fn module(&self, target: Target) -> Result<McuModule> {
        let mut builder =
            McuBuilder::new(target, "clif-mcu", cranelift_module::default_libcall_names())?;
        builder.listing(self.emit == Emit::Asm).observer(self.observer.clone());
        builder.unwind_tables(self.unwind_tables)?;
        Ok(McuModule::new(builder))
    }

    /// Compiles `functions` into `module`.
    fn define(
        &self,
        module: &mut McuModule,
        mut functions: Vec<(FuncId, Function)>,
        explain: impl FnOnce(FunctionError) -> anyhow::Error,
    ) -> Result<()> {
        // A dump is easier to read with symbols than with numbers.
        for (id, function) in functions.iter_mut().filter(|_| self.observer.is_some()) {
            let name = module.declarations().get_function_decl(*id).linkage_name(*id);
            function.name = UserFuncName::testcase(&*name);
        }
        self.after_stage("translate");
        module.define_functions(functions).map_err(explain)?;
        self.after_stage("module");
        Ok(())
    }

    /// What was asked for, of a finished module.
    fn output(&self, mut module: McuModule) -> Result<Vec<u8>> {
        module.check()?;
        if self.emit == Emit::Asm {
            return Ok(module.assembly()?.into());
        }
        Ok(module.emit()?)
    }
}

/// Tells `module` where a function starts and where each of its instructions came from.
fn describe(
    module: &mut McuModule,
    (id, function): &(FuncId, Function),
    start: SourceLoc,
    position: impl Fn(SourceLoc) -> Option<SourcePosition>,
) -> Result<()> {
    if let Some(start) = position(start) {
        module.describe_function(*id, start)?;
    }
    let instructions =
        function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    for location in instructions
        .map(|instruction| function.srcloc(instruction))
        .filter(|location| !location.is_default())
    {
        position(location)
            .into_iter()
            .for_each(|position| module.describe_location(location, position));
    }
    Ok(())
}
