//! `clif-mcu cc` and `clif-mcu c++`.
//!
//! Clang's driver reads the command line and plans the jobs. They are run here, with this compiler
//! in place of each use of LLVM's back end.

mod backend;
mod clang;
mod link;
mod msp430;
mod options;

use crate::driver::{self, Job, Session};
use anyhow::{Result, ensure};
use clang::Clang;
pub use clang::Language;
use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The commands that also work as one word, such as `clif-mcu-cc`.
const COMMANDS: [&str; 2] = ["cc", "c++"];
/// CMake takes `clif-mcu-` for a toolchain's prefix, and looks for these under it to archive bitcode.
const ARCHIVERS: [&str; 2] = ["llvm-ar", "llvm-ranlib"];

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
    session: Session,
}

impl Driver<'_> {
    fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }
}

impl Arguments {
    pub fn run(&self, language: Language) -> Result<ExitCode> {
        let clang = Clang::find(language)?;
        let words: Vec<_> = self.words.iter().flat_map(|word| msp430::respell(word)).collect();
        Session::run(|session| run_jobs(&mut Driver { clang, words: &words, session }))
    }
}

fn run_jobs(driver: &mut Driver) -> Result<()> {
    let mut plan = driver.clang.plan(driver.words, driver.session.scratch())?;
    let concerns_us = |job: &Job| backend::applies(job) || msp430::applies(job) || !job.is_clang();
    if driver.has("-###") || !plan.jobs.iter().any(concerns_us) {
        return driver.clang.job(driver.words).run(&driver.session);
    }
    ensure!(
        !driver.words.iter().any(|word| word.starts_with("-MJ")),
        "`-MJ` is not supported: let the build system write the compilation database"
    );
    driver.session.is_verbose = driver.has("-v");
    anstream::eprint!("{}{}", if driver.has("-v") { &plan.banner } else { "" }, plan.messages);
    plan.jobs.iter().filter(|job| backend::applies(job)).try_for_each(options::check)?;
    plan.jobs.iter_mut().filter(|job| msp430::applies(job)).try_for_each(msp430::add_headers)?;
    plan.jobs.into_iter().try_for_each(|job| match job.is_clang() {
        true if backend::applies(&job) => backend::run(driver, job),
        true => job.run(&driver.session),
        false => link::run(driver, job),
    })
}

fn link_name(command: &str) -> String {
    format!("clif-mcu-{command}{EXE_SUFFIX}")
}

/// The command that this program is, if it was started by the name of a one-word command.
pub fn one_word_command(program: &OsStr) -> Option<&'static str> {
    let name = Path::new(program).file_name()?;
    COMMANDS.into_iter().find(|command| *name == *link_name(command))
}

#[derive(clap::Args)]
pub struct Links {
    /// Where to make them
    folder: PathBuf,
}

impl Links {
    pub fn run(&self) -> Result<ExitCode> {
        let (clang, link) = (Clang::find(Language::C)?, |name| self.folder.join(link_name(name)));
        Session::run(|session| {
            for command in COMMANDS {
                driver::link_to(&env::current_exe()?, &link(command))?;
            }
            for name in ARCHIVERS {
                let tool = PathBuf::from(clang.tool(&session, name)?);
                if tool.is_absolute() {
                    driver::link_to(&tool, &link(name))?;
                }
            }
            Ok(())
        })
    }
}
