//! `clif-mcu rustc`, which is also cargo's `rustc-wrapper`.
//!
//! Rustc is told to leave machine code to the linker, so each crate is bitcode, as `core` also is
//! inside its prebuilt objects. This program then stands in for the linker, and compiles it all.

mod inputs;
mod link;
mod options;

use crate::driver::{self, Session};
use crate::output;
use anyhow::{Context, Result, ensure};
use link::Settings;
use options::Options;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

/// Holds the [`Settings`] of a link.
const VARIABLE: &str = "CLIF_MCU_LINK";

/// They make every object bitcode, or on `#![no_builtins]` at least put bitcode in it.
/// The IR's vectors are computed lane by lane, so making them gains nothing.
const FLAGS: [&str; 4] =
    ["-Clinker-plugin-lto", "-Cembed-bitcode=yes", "-Cno-vectorize-loops", "-Cno-vectorize-slp"];

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// The compiler, and its options and input
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

/// Whether a word names a program that cargo gives to its wrapper.
pub fn is_compiler(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("rustc") || name.starts_with("clippy-driver")
}

/// Does a link, if rustc started this program in place of the linker.
pub fn act_as_linker() -> Option<Result<ExitCode>> {
    let settings: Settings = serde_json::from_str(&env::var(VARIABLE).ok()?).ok()?;
    let mut words = env::args_os().map(|word| word.into_string().ok());
    (words.next()?? == settings.stand_in).then(|| {
        let words = words.collect::<Option<_>>().context("an argument is not UTF-8 text")?;
        Session::run(|session| settings.link(&session, words))
    })
}

impl Arguments {
    pub fn run(&self) -> Result<ExitCode> {
        Session::run(|session| {
            let options = Options::read(&self.words[1..])?;
            match options.triple()? {
                Some(triple) if driver::is_ours(&triple) => {
                    self.compile(&session, &options, &triple)
                }
                _ => self.pass_on(),
            }
        })
    }

    fn rustc(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    /// Runs rustc for another machine, such as the one that runs build scripts.
    fn pass_on(&self) -> Result<()> {
        run(&mut self.rustc())?;
        // Cargo keys what it has built by this text, so it never takes one back end's work for the other's.
        if self.words.iter().any(|word| word == "-vV") {
            output::print("back end: cranelift-mcu\n")?;
        }
        Ok(())
    }

    fn compile(&self, session: &Session, options: &Options, triple: &str) -> Result<()> {
        for kind in ["asm", "obj"] {
            ensure!(
                !options.emits(kind),
                "`--emit {kind}` is not supported, since machine code is made at the link"
            );
        }
        if let Some(model) = options.codegen("relocation-model") {
            ensure!(
                !model.contains("ropi") && model != "rwpi",
                "`-C relocation-model={model}` is not supported"
            );
        }
        let linker = options.linker(triple)?;
        let settings = Settings {
            // Rustc tells from a linker's name what arguments it takes.
            stand_in: session.namesake(&linker)?,
            linker,
            opt_level: options.opt_level().into(),
            is_merged: options.has_lto(),
        };
        driver::link_to(&env::current_exe()?, settings.stand_in.as_ref())?;
        let mut rustc = self.rustc();
        rustc.args(FLAGS).arg(format!("-Clinker={}", settings.stand_in));
        // Thin LTO would be left to LLD, which cannot inline from the prebuilt `core` that way.
        rustc.args(settings.is_merged.then_some("-Clto=fat"));
        run(rustc.env(VARIABLE, serde_json::to_string(&settings)?))?;

        if let Some(library) = options.static_library() {
            let libraries =
                Command::new(&self.words[0]).arg("--print=target-libdir").output()?.stdout;
            let tools = Path::new(str::from_utf8(&libraries)?.trim()).with_file_name("bin");
            let made = settings.compile_library(session, &library, &tools);
            // What rustc wrote would pass for the result.
            made.inspect_err(|_| drop(fs::remove_file(&library)))?;
        }
        options.dependency_file().iter().try_for_each(|file| depend_on_self(file))
    }
}

fn run(command: &mut Command) -> Result<()> {
    let job = driver::Job::new(&command.get_program().to_string_lossy(), None::<&str>);
    job.check(command.status().with_context(|| job.cannot_run())?)
}

/// Has cargo make a program again when this compiler changes.
fn depend_on_self(file: &str) -> Result<()> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read `{file}`"))?;
    let program = env::current_exe()?.display().to_string().replace(' ', "\\ ");
    output::write(file.as_ref(), text.replacen('\n', &format!(" {program}\n"), 1).as_bytes())
}
