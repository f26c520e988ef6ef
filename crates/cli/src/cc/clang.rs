//! Finding clang, and asking its driver what it would do.

use crate::driver::{Job, Reported, Session};
use anyhow::{Context, Result, ensure};
use std::env;
use std::path::Path;
use std::process::Command;

/// The release whose IR and options this compiler knows.
pub const VERSION: u32 = 22;
const VARIABLE: &str = "CLIF_MCU_CLANG";
/// Clang's error for -flto on MSP430, whose linker is given no bitcode here.
const NO_BITCODE_LINK: &str = "unable to pass LLVM bit-code files to linker";
/// How the lines start that follow clang's version.
const BANNER: [&str; 7] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
}

pub struct Clang {
    pub program: String,
    language: Language,
}

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    /// What `-v` prints first.
    pub banner: String,
    /// The driver's warnings.
    pub messages: String,
}

impl Clang {
    pub fn find(language: Language) -> Result<Self> {
        let names = match env::var(VARIABLE) {
            Ok(name) => vec![name],
            Err(_) => vec![format!("clang-{VERSION}"), "clang".into()],
        };
        let advice = format!("install clang {VERSION}, or set {VARIABLE} to its path");
        let ask = |name| Some((name, Command::new(name).arg("--version").output().ok()?.stdout));
        let (program, text) = names.iter().find_map(ask).with_context(|| {
            format!("cannot run `{}`, the C front end: {advice}", names.join("` or `"))
        })?;
        let version = version(&String::from_utf8_lossy(&text))
            .with_context(|| format!("`{program}` is not clang: {advice}"))?;
        ensure!(version >= VERSION, "`{program}` is clang {version}, which is too old: {advice}");
        Ok(Self { program: program.clone(), language })
    }

    /// A run of clang's driver.
    pub fn job(&self, words: &[String]) -> Job {
        let mode = (self.language == Language::Cxx).then_some("--driver-mode=g++");
        Job::new(&self.program, mode).with(words)
    }

    /// Where clang would find one of LLVM's tools.
    pub fn tool(&self, session: &Session, name: &str) -> Result<String> {
        let output = self.job(&[format!("-print-prog-name={name}")]).output(session)?;
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }

    /// The jobs for a command line. The files that pass between them are in `scratch`.
    pub fn plan(&self, words: &[String], scratch: &Path) -> Result<Plan> {
        let mut command = Command::new(&self.program);
        command.arg("-###").args(self.job(words).words).env("TMPDIR", scratch);
        let output = command.output().with_context(|| format!("cannot run `{}`", self.program))?;
        let text = String::from_utf8(output.stderr).context("an argument is not UTF-8 text")?;
        let (mut plan, mut rest, mut is_excused) = (Plan::default(), text.as_str(), false);
        while let Some(line) = rest.split_inclusive('\n').next() {
            if let Some((job, after)) = Job::parse(rest).filter(|_| rest.starts_with(" \"")) {
                plan.jobs.push(job);
                rest = after;
                continue;
            }
            if version(line).is_some() || BANNER.iter().any(|start| line.starts_with(start)) {
                plan.banner += line;
            } else if line.contains(NO_BITCODE_LINK) {
                is_excused = true;
            } else if line.trim() != "(in-process)" {
                plan.messages += line;
            }
            rest = &rest[line.len()..];
        }
        if !output.status.success() && (!is_excused || plan.messages.contains("error: ")) {
            anstream::eprint!("{}", plan.messages);
            return Err(Reported.into());
        }
        Ok(plan)
    }
}

fn version(text: &str) -> Option<u32> {
    text.split_once("clang version ")?.1.split('.').next()?.parse().ok()
}
