//! `.wasm` and `.wat` input.

use super::{Artifacts, Emit, Request, Source};
use crate::diagnostic;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu_wasm::abi::Header;
use cranelift_mcu_wasm::{Error, Helpers, Interface, Linking, Options};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "WebAssembly")]
#[group(id = "wasm")]
pub struct Arguments {
    /// What every symbol starts with [default: FILE's name]
    #[arg(long)]
    name: Option<String>,
    /// Also write a C header
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// Also write no_std Rust bindings
    #[arg(long, value_name = "FILE")]
    rust_bindings: Option<PathBuf>,
    /// Write a loadable, position-independent image in place of an object
    #[arg(long, conflicts_with_all = ["header", "rust_bindings", "helpers", "dynamic", "emit"])]
    image: bool,
    /// Fit the whole instance in this: only what the module writes takes RAM
    #[arg(long, value_name = "BYTES")]
    pub ram: Option<u32>,
    /// Link WASI preview 1, on hooks that the host may define
    #[arg(long)]
    pub wasi: bool,
    /// With --image, also write an ELF file for `clif-mcu trap` and for debuggers
    #[arg(long, value_name = "FILE", requires = "image")]
    symbols: Option<PathBuf>,
    /// Spend flash so that a back trace never lists candidates or loses a frame; -g implies it
    #[arg(long)]
    exact_traps: bool,
    /// The most bytes that a memory has, even if the module declares more
    #[arg(long, value_name = "BYTES")]
    memory_limit: Option<u32>,
    /// How many elements a table that the module grows has room to gain [default: 16]
    #[arg(long, value_name = "ELEMENTS")]
    table_growth: Option<u32>,
    /// Burn fuel in loops and calls, and trap when it runs out
    #[arg(long)]
    fuel: bool,
    /// Let an interrupt handler stop the module
    #[arg(long)]
    interruptible: bool,
    /// Let calls run on stacks of their own, and wait there for fuel, interruptions and imports
    #[arg(long)]
    suspendable: bool,
    /// The bytes of such a stack that are left for what interrupts push [default: 256]
    #[arg(long, value_name = "BYTES", requires = "suspendable")]
    interrupt_stack: Option<u32>,
    /// Which runtime routines the object brings with it [default: all]
    #[arg(long)]
    helpers: Option<HelperSet>,
    /// The stack to set aside for a routine that --helpers leaves to the firmware [default: 256]
    #[arg(long, value_name = "BYTES", requires = "helpers")]
    helper_stack: Option<u32>,
    /// Bind imports when an instance is made, and pass values in slots
    #[arg(long, conflicts_with_all = ["header", "rust_bindings"])]
    dynamic: bool,
    /// Let other instances grow the memories and tables that this one exports
    #[arg(long)]
    growable_exports: bool,
    /// How many handles to resources each side of a component may hold [default: 16]
    #[arg(long, value_name = "COUNT")]
    handles: Option<u16>,
    /// Accept the multi-memory proposal
    #[arg(long)]
    multi_memory: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum HelperSet {
    /// The firmware links them all
    None,
    /// Those of the C library, such as memmove and floor
    Libc,
    /// Soft float and division too
    All,
}

impl Arguments {
    /// The files to write besides the object.
    pub fn outputs(&self) -> impl Iterator<Item = &Path> {
        [&self.header, &self.rust_bindings, &self.symbols].into_iter().filter_map(Option::as_deref)
    }

    pub fn options(&self, source: &Source, emit: Emit) -> Options {
        let mut options = Options::default();
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stem = Some(stem).filter(|stem| stem.starts_with(|c: char| c.is_ascii_alphabetic()));
        options.name = self.name.clone().or(stem).unwrap_or(options.name);
        options.linking = if self.dynamic { Linking::Dynamic } else { Linking::Static };
        options.helpers = match self.helpers {
            None => options.helpers,
            Some(HelperSet::None) => Helpers::None,
            Some(HelperSet::Libc) => Helpers::Libc,
            Some(HelperSet::All) => Helpers::All,
        };
        options.helper_stack = self.helper_stack.unwrap_or(options.helper_stack);
        (options.ram, options.wasi) = (self.ram, self.wasi);
        options.memory_limit = self.memory_limit;
        options.table_growth = self.table_growth.unwrap_or(options.table_growth);
        options.growable_exports = self.growable_exports;
        options.fuel = self.fuel;
        options.interruptible = self.interruptible;
        options.suspendable = self.suspendable;
        options.interrupt_stack = self.interrupt_stack.unwrap_or(options.interrupt_stack);
        options.handles = self.handles.unwrap_or(options.handles);
        options.exact_traps = self.exact_traps;
        options.multi_memory = self.multi_memory;
        options.listing = emit != Emit::Obj;
        options
    }
}

pub fn compile(source: &Source, request: &Request) -> Result<Artifacts> {
    ensure!(
        !request.debug || !request.wasm.image || request.wasm.symbols.is_some(),
        "an image has no line tables, so with -g name a file for them with --symbols"
    );
    ensure!(
        !request.debug || request.emit == Emit::Obj,
        "only an object has line tables for WebAssembly, so leave -g out"
    );
    let (arguments, target) = (request.wasm, request.target.target()?);
    let mut options = arguments.options(source, request.emit);
    options.observer = request.observer.clone();
    options.debug = request.debug;
    let artifacts = || -> Result<_, Error> {
        if arguments.image {
            let (bytes, symbols) =
                cranelift_mcu_wasm::compile_image_with_symbols(&source.bytes, &target, &options)?;
            let size =
                bytes[Header::InstanceSize.offset()..].first_chunk().expect("it has a header");
            warn_if_large(source, &target, &options, u32::from_le_bytes(*size));
            let extras = Vec::from_iter(arguments.symbols.clone().map(|path| (path, symbols)));
            return Ok(Artifacts { bytes, extras });
        }
        let compiled = cranelift_mcu_wasm::compile(&source.bytes, &target, &options)?;
        warn_if_large(source, &target, &options, compiled.interface().instance_size);
        let bindings: [(_, fn(&Interface) -> _); 2] = [
            (&arguments.header, Interface::c_header),
            (&arguments.rust_bindings, Interface::rust_bindings),
        ];
        let extras = (bindings.into_iter())
            .filter_map(|(path, write)| Some((path.clone()?, write)))
            .map(|(path, write)| Ok((path, write(compiled.interface())?.into_bytes())))
            .collect::<Result<_, Error>>()?;
        let bytes = match request.emit {
            Emit::Obj => compiled.object(),
            Emit::Asm => compiled.assembly().as_bytes(),
            Emit::Clif => compiled.clif().as_bytes(),
        };
        Ok(Artifacts { bytes: bytes.into(), extras })
    };
    artifacts().map_err(|error| locate(source, error))
}

pub fn locate(source: &Source, error: Error) -> anyhow::Error {
    match error {
        Error::Text(error) => source.error(error.line, Some(error.column), error.message),
        error => anyhow::Error::new(error).context(source.path.display().to_string()),
    }
}

/// Warns of an instance that has more than one of WebAssembly's pages, which few microcontrollers hold.
fn warn_if_large(source: &Source, target: &Target, options: &Options, size: u32) {
    let is_small_part = matches!(target.isa(), Isa::Arm(it) if it.architecture.is_m_profile());
    if is_small_part && options.ram.is_none() && size >= 128 << 10 {
        diagnostic::warn(format_args!(
            "{}: an instance takes {size} bytes; with --ram BYTES, only what the module writes takes RAM",
            source.path.display()
        ));
    }
}
