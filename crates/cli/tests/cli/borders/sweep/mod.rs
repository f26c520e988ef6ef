//! A sweep of what users can ask of clang and rustc.
//!
//! One small program is compiled plainly, and then with each case of a list. Wherever a case changes
//! llc's object, ours must change in the same respect, unless the IR is refused.

mod facts;

use crate::Folder;
use facts::Facts;
use rayon::prelude::*;
use std::process::Command;

#[derive(Clone, Copy)]
enum FrontEnd {
    Clang,
    Rustc,
}

impl FrontEnd {
    fn cases(self) -> impl Iterator<Item = &'static str> {
        let list = match self {
            Self::Clang => include_str!("clang.txt"),
            Self::Rustc => include_str!("rustc.txt"),
        };
        list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// The IR, unless the case is not one for this target.
    fn ir(self, triple: &str, case: &str) -> Option<String> {
        let (program, file, plain) = match self {
            Self::Clang => {
                ("clang-22", "program.c", "-O2 -fno-pic -fomit-frame-pointer -S -emit-llvm")
            }
            Self::Rustc => (
                "rustc",
                "program.rs",
                "--edition=2024 -Copt-level=2 -Cpanic=abort -Crelocation-model=static --emit=llvm-ir",
            ),
        };
        let mut command = Command::new(program);
        command.arg(format!("--target={triple}")).args(plain.split(' ')).args(["-o", "-"]);
        match case.split_once(' ').filter(|_| !case.starts_with('-')) {
            Some((name, text)) => command.arg(format!("-D{name}={text}")),
            None => command.args(case.split_whitespace()),
        };
        let source = crate::repository().join("crates/cli/tests/cli/borders/sweep").join(file);
        let scratch = Folder::new();
        command.arg(source).env("RUSTC_BOOTSTRAP", "1").current_dir(&scratch.0);
        let output = command.output().unwrap();
        let is_ignored = String::from_utf8_lossy(&output.stderr).contains("not a recognized");
        (output.status.success() && !is_ignored).then(|| String::from_utf8(output.stdout).unwrap())
    }
}

/// The facts of llc's object, made with the options that a front end would take from the same case.
fn by_llc(ir: &str) -> Option<Facts> {
    let folder = Folder::with("in.ll", ir);
    // The last function has none of the case's attributes.
    let group = ir.lines().rfind(|line| line.starts_with("define")).and_then(|line| {
        let number = line.split(' ').find(|word| word.starts_with('#'))?;
        ir.lines().find(|line| line.starts_with(&format!("attributes {number} ")))
    });
    let value = |key: &str| group?.split(&format!("\"{key}\"=\"")).nth(1)?.split('"').next();
    let mut llc = Command::new("llc-22");
    llc.args(["-function-sections", "-data-sections", "-filetype=obj", "in.ll", "-o", "out.o"]);
    llc.args(value("target-cpu").map(|cpu| format!("-mcpu={cpu}")));
    llc.args(value("target-features").map(|list| format!("-mattr={list}")));
    llc.args(ir.contains("\"PIC Level\"").then_some("-relocation-model=pic"));
    let output = llc.current_dir(&folder.0).output().unwrap();
    let is_ignored = String::from_utf8_lossy(&output.stderr).contains("not a recognized");
    (output.status.success() && !is_ignored).then(|| facts::of(&folder, "out.o"))
}

/// The facts of our object, for which only the IR names the target, or the message that refuses it.
fn by_us(ir: &str) -> Result<Facts, String> {
    let folder = Folder::with("in.ll", ir);
    let mut compile = Command::new(env!("CARGO_BIN_EXE_clif-mcu"));
    compile.args(["compile", "in.ll", "-O", "speed", "-o", "out.o"]).current_dir(&folder.0);
    let output = compile.output().unwrap();
    if output.status.success() {
        return Ok(facts::of(&folder, "out.o"));
    }
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("in.ll:"), "{message}");
    Err(message)
}

/// Thumb-1, Thumb-2, A32 and MSP430.
const TRIPLES: [&str; 4] = [
    "thumbv6m-none-eabi",
    "thumbv7em-none-eabihf",
    "armv7-unknown-linux-gnueabihf",
    "msp430-none-elf",
];

#[derive(PartialEq, Eq)]
enum Verdict {
    /// llc's object is as before in every respect that is compared.
    Unchanged,
    Followed,
    Refused,
    Wrong(String),
}

/// The program for one target, without any case.
struct Plain {
    front_end: FrontEnd,
    triple: &'static str,
    ir: String,
    facts: Facts,
}

impl Plain {
    fn new(front_end: FrontEnd, triple: &'static str) -> Self {
        let ir = front_end.ir(triple, "").unwrap();
        Self { front_end, triple, facts: by_llc(&ir).unwrap(), ir }
    }

    /// Nothing if the case leaves no trace in the IR, or is not one for this target.
    fn judge(&self, line: &str) -> Option<Verdict> {
        let case = line.trim_start_matches('!');
        let wrong = |what: &str| Some(Verdict::Wrong(format!("{} {case}: {what}", self.triple)));
        // For MSP430, clang passes Arm's features on unread. A Linux process has no interrupts.
        let is_for = |system| self.triple.contains(system);
        if is_for("msp430") && case.contains("target(")
            || is_for("linux") && case.contains(" interrupt")
        {
            return None;
        }
        let ir = self.front_end.ir(self.triple, case).filter(|ir| *ir != self.ir)?;
        let ours = match by_us(&ir) {
            Ok(ours) => ours,
            Err(_) if line.starts_with('!') => return Some(Verdict::Refused),
            Err(message) => return by_llc(&ir).and(wrong(message.trim())),
        };
        let theirs = by_llc(&ir)?;
        let gained = theirs.difference(&self.facts).filter(|fact| !facts::is_optional(fact));
        // Where LLVM does not optimise, what it does without says nothing.
        let is_unoptimised = ir.contains(" optnone ")
            || ["-O0", "level=0", "no-prepopulate"].iter().any(|option| case.contains(option));
        let is_asked = |fact: &&String| !(facts::is_optional(fact) && is_unoptimised);
        let changed: Vec<_> =
            gained.chain(self.facts.difference(&theirs).filter(is_asked)).collect();
        let missed = changed.iter().filter_map(|&fact| match (theirs.get(fact), ours.get(fact)) {
            (Some(_), None) => Some(format!("lacks `{fact}`")),
            (None, Some(_)) => Some(format!("keeps `{fact}`")),
            _ => None,
        });
        match missed.collect::<Vec<_>>() {
            missed if !missed.is_empty() => wrong(&missed.join(", ")),
            _ if changed.is_empty() => Some(Verdict::Unchanged),
            _ => Some(Verdict::Followed),
        }
    }
}

/// Tries each case on so many of the targets that take it, which have their turns at being first.
///
/// `least` is how often an object must change, so that the sweep cannot go blind.
fn sweep(front_end: FrontEnd, targets: usize, least: usize) {
    let plain = TRIPLES.map(|triple| Plain::new(front_end, triple));
    let cases: Vec<_> = front_end.cases().collect();
    let verdicts = cases.par_iter().enumerate().flat_map_iter(|(index, line)| {
        let turns = plain.iter().cycle().skip(index % plain.len()).take(plain.len());
        turns.filter_map(|plain| plain.judge(line)).take(targets)
    });
    let verdicts: Vec<_> = verdicts.collect();
    let count = |kind| verdicts.iter().filter(|&verdict| *verdict == kind).count();
    let [unchanged, followed, refused] =
        [Verdict::Unchanged, Verdict::Followed, Verdict::Refused].map(count);
    println!(
        "{} cases: {followed} followed, {refused} refused, {unchanged} unchanged",
        cases.len()
    );
    let faults = verdicts.iter().filter_map(|verdict| match verdict {
        Verdict::Wrong(fault) => Some(format!("\n{fault}")),
        _ => None,
    });
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
    assert!(followed >= least, "only {followed} cases changed an object");
}

#[test]
fn clangs_options_attributes_and_pragmas() {
    sweep(FrontEnd::Clang, 1, 90);
}

#[test]
fn rustcs_options() {
    sweep(FrontEnd::Rustc, 1, 10);
}

#[test]
#[ignore = "it takes two minutes"]
fn every_clang_case_on_every_instruction_set() {
    sweep(FrontEnd::Clang, TRIPLES.len(), 300);
}

#[test]
#[ignore = "it takes half a minute"]
fn every_rustc_case_on_every_instruction_set() {
    sweep(FrontEnd::Rustc, TRIPLES.len(), 35);
}
