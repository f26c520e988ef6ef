//! Compiling here what clang would give to LLVM's back end.

use super::Driver;
use super::job::Job;
use crate::diagnostic::{self, Diagnostic};
use crate::input::{Emit, Request, Source};
use crate::output;
use crate::target::TargetArguments;
use anyhow::{Context, Result, anyhow, ensure};
use cranelift_codegen::ir::SourceLoc;
use cranelift_mcu::Target;
use cranelift_mcu_filetests::Level;
use cranelift_mcu_llvm::DebugInfo;
use std::fs;
use std::path::Path;

/// The options of `clang -cc1` that name the machine, each with a value.
const MACHINE: [&str; 7] = [
    "-triple",
    "-target-cpu",
    "-target-feature",
    "-target-abi",
    "-mfloat-abi",
    "-mrelocation-model",
    "-pic-level",
];

/// Whether a job makes machine code, or bitcode for the link to make it from.
pub fn applies(job: &Job) -> bool {
    let is_for_link = job.words.iter().any(|word| word.starts_with("-flto="));
    job.has("-cc1") && (emit(job).is_some() || is_for_link && job.has("-emit-llvm-bc"))
}

fn emit(job: &Job) -> Option<Emit> {
    job.words.iter().rev().find_map(|word| match word.as_str() {
        "-emit-obj" => Some(Emit::Obj),
        "-S" => Some(Emit::Asm),
        _ => None,
    })
}

fn goal(job: &Job) -> Option<Level> {
    job.words.iter().rev().find_map(|word| match word.strip_prefix("-O")? {
        "0" => Some(Level::None),
        "s" | "z" => Some(Level::Size),
        "" | "g" | "1" | "2" | "3" | "4" | "fast" => Some(Level::Speed),
        _ => None,
    })
}

pub fn run(driver: &Driver, job: Job) -> Result<()> {
    let triple = job.values("-triple").last().unwrap_or_default();
    ensure!(
        ["arm", "thumb", "msp430"].iter().any(|start| triple.starts_with(start)),
        "cannot compile for `{triple}`: choose a target with --target=; `clif-mcu targets` lists them"
    );
    let mut front_end = job.clone();
    // The IR's vectors are computed lane by lane, so making them gains nothing.
    front_end.words.retain(|word| word != "-vectorize-loops" && word != "-vectorize-slp");
    for word in &mut front_end.words {
        match word.as_str() {
            "-emit-obj" | "-S" => *word = "-emit-llvm".into(),
            // The link compiles one module.
            "-flto=thin" => *word = "-flto=full".into(),
            _ => {}
        }
    }
    let Some(emit) = emit(&job) else { return front_end.run(driver) };

    let path = Path::new(job.values("-o").last().context("clang names no output")?);
    output::check_apart(&[path], &[job.input().into()])?;
    let ir = driver.temporary("unit.ll");
    front_end.with(["-o", &ir]).run(driver)?;
    let name = match job.values("-main-file-name").last() {
        Some(name) if !job.input().ends_with(name) => name,
        _ => job.input(),
    };
    if emit == Emit::Asm && job.words.iter().any(|word| word.starts_with("-debug-info-kind=")) {
        diagnostic::warn(format_args!("{name}: assembly text has no debugging information"));
    }
    output::write(path, &compile(&read(&ir, name)?, name, emit, goal(&job).unwrap_or(Level::None))?)
}

/// Reads a file of IR that was made from `name`.
pub fn read(path: &str, name: &str) -> Result<Source> {
    let mut source = Source::read(path.as_ref(), None)?;
    source.path = format!("{name} (as LLVM IR)").into();
    Ok(source)
}

fn with_request<T>(emit: Emit, goal: Level, action: impl FnOnce(&Request) -> T) -> T {
    let (target, wasm) = (&TargetArguments::with_goal(goal), &Default::default());
    action(&Request { target, emit, debug: false, unwind_tables: false, observer: None, wasm })
}

/// Compiles IR. An error is placed in the user's source, as the user never sees the IR.
pub fn compile(source: &Source, name: &str, emit: Emit, goal: Level) -> Result<Vec<u8>> {
    let result = with_request(emit, goal, |request| request.compile(std::slice::from_ref(source)));
    result.map(|artifacts| artifacts.bytes).map_err(|error| match error.downcast::<Diagnostic>() {
        Ok(Diagnostic { line, message, .. }) => {
            anyhow!("{}: {message}", place(source, line).as_deref().unwrap_or(name))
        }
        Err(error) => error.context(name.to_owned()),
    })
}

/// What a line of IR came from, if it has debugging information.
fn place(source: &Source, line: usize) -> Option<String> {
    let info = DebugInfo::read(str::from_utf8(&source.bytes).ok()?).ok()?;
    let place = info.location(SourceLoc::new(line.try_into().ok()?)).filter(|it| it.line > 0)?;
    Some(format!("{}:{}", info.files[place.file], place.line))
}

/// The target that the command line would compile C for, even if it only links.
pub fn target(driver: &Driver) -> Result<Target> {
    let (file, ir) = (driver.temporary("target.c"), driver.temporary("target.ll"));
    fs::write(&file, "void f(void) {}")?;
    let first = ["-x", "c", &file, "-x", "none"].map(String::from);
    let plan = driver.clang.plan(&[&first, driver.words].concat(), driver.scratch)?;
    let job = plan.jobs.iter().find(|job| job.input() == file).context("clang compiles no C")?;
    super::options::check(job)?;
    let machine = MACHINE.iter().flat_map(|&name| job.values(name).flat_map(move |it| [name, it]));
    let front_end = Job::new(&job.program, ["-cc1", "-emit-llvm", &file, "-o", &ir]);
    let soft_float = job.has("-msoft-float").then_some("-msoft-float");
    front_end.with(machine).with(soft_float).run(driver)?;
    let source = read(&ir, "the runtime library")?;
    let goal = goal(job).filter(|&goal| goal == Level::Speed).unwrap_or(Level::Size);
    with_request(Emit::Obj, goal, |request| source.target(request))?.context("IR has a target")
}
