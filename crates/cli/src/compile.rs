//! `clif-mcu compile`.

use crate::input::{Emit, Format, Request, Source, wasm};
use crate::target::TargetArguments;
use crate::{output, passes};
use anyhow::{Result, ensure};
use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The inputs, or - for standard input; several .clif and .ll files make one object
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The output, or - for standard output [default: the first FILE's name with .o; text is printed]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// The inputs' language [default: by their extensions]
    #[arg(short = 'x', long)]
    format: Option<Format>,
    /// What to write
    #[arg(long, default_value = "obj")]
    emit: Emit,
    /// Write line tables for a debugger, as LLVM IR with debugging information gets anyway
    #[arg(short = 'g')]
    debug: bool,
    /// Write Arm's unwind tables, so that exceptions and backtraces can pass through the code
    #[arg(long)]
    unwind_tables: bool,
    /// Give every variable of LLVM IR a section of its own, even under -Oz
    #[arg(long)]
    no_global_merge: bool,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    wasm: wasm::Arguments,
    #[command(flatten)]
    passes: passes::Arguments,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        self.target.check()?;
        let path = match (&self.output, self.files[0].file_name()) {
            (Some(path), _) => path.clone(),
            (None, Some(name)) if self.emit == Emit::Obj && name != "-" => {
                PathBuf::from(name).with_extension("o")
            }
            (None, _) => "-".into(),
        };
        ensure!(
            !(self.emit == Emit::Obj && path.as_os_str() == "-" && stdout().is_terminal()),
            "an object is not written to a terminal: name a file with -o"
        );
        let paths: Vec<_> = self.wasm.outputs().chain([path.as_path()]).collect();
        output::check_apart(&paths, &self.files)?;

        let observer = self.passes.observer()?;
        let request = Request {
            target: &self.target,
            emit: self.emit,
            debug: self.debug,
            unwind_tables: self.unwind_tables,
            observer: observer.clone().map(|observer| observer as _),
            warn: &Source::warn,
            wasm: &self.wasm,
        };
        let sources = self.files.iter().map(|path| Source::read(path, self.format));
        let mut sources = sources.collect::<Result<Vec<_>>>()?;
        sources
            .iter_mut()
            .for_each(|source| source.options.keeps_variables_apart = self.no_global_merge);
        request.after_stage("read");
        let artifacts = request.compile(&sources)?;
        request.after_stage("emit");
        observer.iter().try_for_each(|observer| observer.check())?;
        let mut outputs = vec![(path.as_path(), artifacts.bytes.as_slice())];
        outputs.extend(
            artifacts.extras.iter().map(|(path, bytes)| (path.as_path(), bytes.as_slice())),
        );
        output::write_all(&outputs)?;
        request.after_stage("write");
        observer.iter().try_for_each(|observer| observer.report())
    }
}
