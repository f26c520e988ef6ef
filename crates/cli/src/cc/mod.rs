//! `clif-mcu cc` and `clif-mcu c++`.
//!
//! Clang's driver reads the command line and plans the jobs. They are run here, with this compiler
//! in place of each use of LLVM's back end.

mod backend;
mod clang;
mod job;
mod link;
mod lto;
mod options;

use anyhow::{Context, Result, ensure};
use clang::Clang;
pub use clang::Language;
use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsString;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The commands that also work as one word, such as `clif-mcu-cc`.
const COMMANDS: [&str; 2] = ["cc", "c++"];

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Clang's options and inputs; -lclif-mcu links this compiler's runtime library
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGUMENT")]
    words: Vec<String>,
}

/// What the jobs of one command share.
struct Driver<'a> {
    clang: Clang,
    /// The user's command line.
    words: &'a [String],
    scratch: &'a Path,
}

impl Driver<'_> {
    fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// The name of a temporary file.
    fn temporary(&self, name: &str) -> String {
        self.scratch.join(name).display().to_string()
    }
}

impl Arguments {
    pub fn run(&self, language: Language) -> Result<ExitCode> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let clang = Clang::find(language)?;
        let driver = Driver { clang, words: &self.words, scratch: scratch.path() };
        match run_jobs(&driver) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) if error.is::<job::Reported>() => Ok(ExitCode::FAILURE),
            Err(error) => Err(error),
        }
    }
}

fn run_jobs(driver: &Driver) -> Result<()> {
    let plan = driver.clang.plan(driver.words, driver.scratch)?;
    let concerns_us = |job: &job::Job| backend::applies(job) || !job.is_clang();
    if driver.has("-###") || !plan.jobs.iter().any(concerns_us) {
        return driver.clang.job(driver.words).run(driver);
    }
    ensure!(
        !driver.words.iter().any(|word| word.starts_with("-MJ")),
        "`-MJ` is not supported: let the build system write the compilation database"
    );
    anstream::eprint!("{}{}", if driver.has("-v") { &plan.banner } else { "" }, plan.messages);
    plan.jobs.iter().filter(|job| backend::applies(job)).try_for_each(options::check)?;
    plan.jobs.into_iter().try_for_each(|job| match job.is_clang() {
        true if backend::applies(&job) => backend::run(driver, job),
        true => job.run(driver),
        false => link::run(driver, job),
    })
}

fn link_name(command: &str) -> String {
    format!("clif-mcu-{command}{EXE_SUFFIX}")
}

/// The process's arguments, with a one-word command spelled out.
pub fn command_line() -> Vec<OsString> {
    let mut words = Vec::from_iter(env::args_os());
    let name = words.first().and_then(|program| Path::new(program).file_name());
    if let Some(command) =
        COMMANDS.iter().find(|it| name.is_some_and(|name| *name == *link_name(it)))
    {
        words.splice(..1, ["clif-mcu", command, "--"].map(OsString::from));
    }
    words
}

#[derive(clap::Args)]
pub struct Links {
    /// Where to make them
    folder: PathBuf,
}

impl Links {
    pub fn run(&self) -> Result<()> {
        let program = env::current_exe()?.canonicalize()?;
        COMMANDS.iter().try_for_each(|command| {
            let link = self.folder.join(link_name(command));
            if link.canonicalize().is_ok_and(|target| target == program) {
                return Ok(());
            }
            let made = fs::create_dir_all(&self.folder).and_then(|()| symlink(&program, &link));
            made.with_context(|| format!("cannot make `{}`", link.display()))
        })
    }
}
