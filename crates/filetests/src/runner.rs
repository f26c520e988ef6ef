//! Finding test files, and running each one's commands.

use crate::clif::{Comment, Error, File, Header, Line};
use crate::expectations::{Case, Show};
use crate::pass::Pass;
use crate::summary::Recorder;
use crate::{Level, Summary, compile, expectations, ir, targets, verifier};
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
    /// Turn off the pass that a `test pass` line names, to show that the test depends on it.
    pub pass_off: bool,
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
    find_any(paths, &[extension])
}

/// The files that `paths` name, and the `.clif` and `.ir` files under the folders that they name.
pub fn find_tests(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    find_any(paths, &["clif", "ir"])
}

fn find_any(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.with_context(|| format!("cannot read `{}`", path.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            let wanted = entry.depth() == 0 || extensions.iter().any(|&it| extension == it);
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
    if recorder.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ir")) {
        return run_ir_commands(&text, options, recorder);
    }
    let file = File::parse(&text)?;
    let targets = targets::of(&file.header, options)?;
    let cases = Vec::from_iter(file.functions.iter().map(|function| function.case()));
    let subject =
        Subject { text: &text, preamble: &file.preamble, cases, targets: &targets, options };
    for test in tests(&file.header)? {
        let words: Vec<_> = test.words.iter().map(String::as_str).collect();
        let mut each_target =
            |test: &dyn Fn(&Target, &mut Recorder)| subject.each_target(recorder, test);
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
            ["run"] | ["run", "program"] => each_target(&|target, recorder| {
                crate::run::test(&file, target, words.len() > 1, recorder);
            }),
            ["compile"] | ["compile", "expect-fail"] => each_target(&|target, recorder| {
                compile::test(&file, target, words.len() > 1, recorder);
            }),
            ["compile", "precise-output"] => {
                let show =
                    |index: usize, target: &_| compile::listing(&file.functions[index], target);
                subject.compare(true, &show, recorder);
            }
            ["optimize" | "pass", ..] if let Some((pass, precise)) = named_pass(test, options)? => {
                let show =
                    |index: usize, target: &_| pass.on_clif(&file, &file.functions[index], target);
                subject.compare(precise, &show, recorder);
            }
            _ => {
                let known = "compile, optimize, pass, run and verifier";
                let message =
                    format!("unknown command `test {}`: there are {known}", words.join(" "));
                return Err(Error::new(test.number, message));
            }
        }
    }
    Ok(())
}

fn run_ir_commands(text: &str, options: &Options, recorder: &mut Recorder) -> Result<(), Error> {
    let file = ir::File::split(text);
    let targets = targets::of(&file.header, options)?;
    if targets.is_empty() {
        return Err(Error::new(1, "no target is Arm or MSP430"));
    }
    let cases = Vec::from_iter(file.functions.iter().map(ir::Function::case));
    let subject = Subject { text, preamble: &[], cases, targets: &targets, options };
    for test in tests(&file.header)? {
        let unknown =
            || Error::new(test.number, "the command of an `.ir` file is `test pass NAME`");
        let (pass, precise) = named_pass(test, options)?.ok_or_else(unknown)?;
        subject.compare(
            precise,
            &|index, target| pass.on_ir(&file.functions[index], target),
            recorder,
        );
    }
    Ok(())
}

fn tests(header: &Header) -> Result<&[Line], Error> {
    let none = || Error::new(1, "there is no `test` line");
    Some(&header.tests[..]).filter(|tests| !tests.is_empty()).ok_or_else(none)
}

/// The pass that a `test` line is about, if any, and whether its output is precise.
fn named_pass<'a>(test: &'a Line, options: &Options) -> Result<Option<(Pass<'a>, bool)>, Error> {
    let words: Vec<_> = test.words.iter().map(String::as_str).collect();
    let rest = words.strip_suffix(&["precise-output"]);
    let name = match *rest.unwrap_or(&words) {
        ["optimize"] => "mid-end",
        ["pass", name] => name,
        _ => return Ok(None),
    };
    let known = cranelift_mcu::pass_names();
    if !known.contains(&name) {
        let message = format!("unknown pass `{name}`: there are {}", known.join(", "));
        return Err(Error::new(test.number, message));
    }
    Ok(Some((Pass { name, is_off: options.pass_off }, rest.is_some())))
}

/// A file, whatever its language.
struct Subject<'a> {
    text: &'a str,
    preamble: &'a [Comment],
    cases: Vec<Case<'a>>,
    targets: &'a [Target],
    options: &'a Options,
}

impl Subject<'_> {
    fn each_target(&self, recorder: &mut Recorder, test: &dyn Fn(&Target, &mut Recorder)) {
        for target in self.targets {
            recorder.prefix = format!("[{} {}] ", target.cpu(), target.flags().opt_level());
            test(target, recorder);
        }
        recorder.prefix.clear();
    }

    /// Compares what `show` gives for each function with that function's comments.
    fn compare(&self, precise: bool, show: Show, recorder: &mut Recorder) {
        let Self { text, preamble, cases, targets, options } = self;
        match precise {
            true => expectations::precise(text, cases, targets, show, options.bless, recorder),
            false => self.each_target(recorder, &|target, recorder| {
                expectations::loose(preamble, cases, target, show, recorder)
            }),
        }
    }
}
