//! `clif-mcu run`.

use crate::input::{self, Emit, Format, Request, Source, wasm};
use crate::output;
use crate::target::{TargetArguments, more_capable};
use anyhow::{Result, bail};
use cranelift_mcu_harness::{End, Program};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// Inputs to compile, and .o and .a files; one defines `main`, whose result is the exit status
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The language of the inputs to compile [default: by their extensions]
    #[arg(short = 'x', long)]
    format: Option<Format>,
    /// How long the program may run
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Keep the linked ELF image, with its symbols
    #[arg(long, value_name = "FILE")]
    keep_image: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(&self) -> Result<ExitCode> {
        output::check_apart(self.keep_image.as_deref().as_slice(), &self.files)?;
        let wasm = wasm::Arguments::default();
        let request = Request {
            target: &self.target,
            emit: Emit::Obj,
            unwind_tables: false,
            debug: false,
            observer: None,
            warn: &Source::warn,
            wasm: &wasm,
        };
        self.target.check()?;
        let (mut objects, mut target) = (Vec::new(), None);
        for path in &self.files {
            objects.push(match path.extension() {
                Some(extension) if extension == "o" || extension == "a" => input::read(path)?,
                _ => {
                    let source = Source::read(path, self.format)?;
                    let own = source.target(&request)?;
                    target = target.into_iter().chain(own).reduce(more_capable);
                    request.compile(&[source])?.bytes
                }
            });
        }
        let asked =
            (self.target.target.is_some() || target.is_none()).then(|| self.target.target());
        let targets = asked.transpose()?.into_iter().chain(target);
        let target = targets.reduce(more_capable).expect("one of the two is there");
        let program = objects.into_iter().fold(Program::new(&target), Program::object);
        let image = program.link()?.timeout(Duration::from_secs(self.timeout.into()));
        self.keep_image.iter().try_for_each(|path| output::write(path, image.elf()))?;
        let outcome = image.run()?;
        output::print(outcome.output)?;
        match outcome.end {
            End::Exit(0) => Ok(ExitCode::SUCCESS),
            // A status has eight bits, and one that is not zero must not look like success.
            End::Exit(status) => Ok((status as u8).max(1).into()),
            end => bail!("the program {end}"),
        }
    }
}
