//! Finding test files, and running each one's commands.

use crate::clif::{Error, File};
use crate::summary::Recorder;
use crate::{Level, Summary, compile, expectations, optimize, targets, verifier};
use anyhow::{Context, Result};
use cranelift_mcu::{Target, TargetBuilder};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

/// What overrides the files' own headers.
#[derive(Clone, Default)]
pub struct Options {
    /// Replaces their `target` lines.
    pub target: Option<TargetBuilder>,
    /// Replaces their `opt_level`.
    pub level: Option<Level>,
    /// More settings, as `name` or `name=value`.
    pub settings: Vec<String>,
    /// Rewrite the expectations of `precise-output` tests instead of comparing with them.
    pub bless: bool,
}

/// `clif-util`'s commands that test a part of Cranelift which is not in cranelift-mcu.
const FOREIGN: [&str; 9] = [
    "alias-analysis",
    "cat",
    "domtree",
    "inline",
    "legalizer",
    "licm",
    "print-cfg",
    "safepoint",
    "unwind",
];

/// The files that `paths` name, and those with `extension` under the folders that they name.
pub fn find(paths: &[PathBuf], extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.with_context(|| format!("cannot read `{}`", path.display()))?;
            let wanted = entry.depth() == 0 || entry.path().extension() == Some(extension.as_ref());
            if wanted && !entry.file_type().is_dir() {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}

/// Runs files in parallel, and tells `finished` of each.
pub fn run(
    files: &[PathBuf],
    options: &Options,
    finished: impl Fn(&Path, &Summary) + Sync,
) -> Summary {
    let summaries: Vec<_> = files.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    // These threads mostly wait for simulators, so they are kept out of the compiler's pool.
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(path) = files.get(index) else { break };
            finished(path, summaries[index].get_or_init(|| run_file(path, options)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(files.len()) {
            scope.spawn(work);
        }
        work();
    });
    let mut total = Summary::default();
    summaries.into_iter().filter_map(OnceLock::into_inner).for_each(|summary| total.merge(summary));
    total
}

fn run_file(path: &Path, options: &Options) -> Summary {
    let mut recorder = Recorder { summary: Summary::default(), path, prefix: String::new() };
    if let Err(error) = run_commands(options, &mut recorder) {
        recorder.fail(error.line, 1, error.message);
    }
    recorder.summary
}

fn run_commands(options: &Options, recorder: &mut Recorder) -> Result<(), Error> {
    let text = fs::read_to_string(recorder.path).map_err(|error| Error::new(1, error))?;
    let file = File::parse(&text)?;
    let targets = targets::of(&file.header, options)?;
    if file.header.tests.is_empty() {
        return Err(Error::new(1, "there is no `test` line"));
    }
    for test in &file.header.tests {
        let words: Vec<_> = test.words.iter().map(String::as_str).collect();
        let mut each_target = |test: &dyn Fn(&Target, &mut Recorder)| {
            for target in &targets {
                recorder.prefix = format!("[{} {}] ", target.cpu(), target.flags().opt_level());
                test(target, recorder);
            }
            recorder.prefix.clear();
        };
        match words[..] {
            // Its `run` lines are the same ones that `test run` checks.
            ["interpret"] if file.header.tests.len() > 1 => {}
            [name, ..] if name == "interpret" || FOREIGN.contains(&name) => {
                recorder.skip(test.number, 1, format!("`test {name}` tests Cranelift itself"));
            }
            ["verifier"] => verifier::test(&file, recorder),
            _ if targets.is_empty() => {
                recorder.skip(
                    test.number,
                    1,
                    "no target is Arm or MSP430: choose one with --target",
                );
            }
            ["run"] => each_target(&|target, recorder| crate::run::test(&file, target, recorder)),
            ["compile"] | ["compile", "expect-fail"] => each_target(&|target, recorder| {
                compile::test(&file, target, words.len() > 1, recorder);
            }),
            ["optimize"] => {
                each_target(&|target, recorder| optimize::test(&file, target, recorder))
            }
            [command @ ("compile" | "optimize"), "precise-output"] => {
                let show = if command == "compile" { compile::listing } else { optimize::text };
                expectations::precise(&text, &file, &targets, show, options.bless, recorder);
            }
            _ => {
                let known = "compile, optimize, run and verifier";
                let message =
                    format!("unknown command `test {}`: there are {known}", words.join(" "));
                return Err(Error::new(test.number, message));
            }
        }
    }
    Ok(())
}
