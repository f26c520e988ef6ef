//! What GDB shows of random programs' variables.
//!
//! Each program stops before some of its statements. The right values are those of the host's
//! unoptimised build. No host has the `int` of MSP430, so there they are those of llc's.

mod msp430;

use super::Ir;
use super::csmith::{self, is_statement};
use crate::setup::{Campaign, Level};
use anyhow::{Result, ensure};
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu_harness::debugger::{debug, gdb};
use cranelift_mcu_harness::toolchain::{Compiler, Linker, output, tool};
use cranelift_mcu_harness::{Program, TooLarge};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const PROBE: &str = include_str!("probe.c");
const OPTIONS: [&str; 6] = [
    "-g",
    "-DSAFE_MATH=</usr/include/csmith/safe_math.h>",
    "-Dharness_exit=finish",
    "-Dplatform_main_end(...)=finish(0)",
    "-Wno-everything",
    "-ffreestanding",
];
/// The share of llc's variables that we must show, in percent.
const LEAST_SHARE: usize = 90;

/// Compares the variables that GDB shows in optimised code with their real values.
#[derive(clap::Args)]
pub struct Args {
    /// What to compile for, and the seeds.
    #[command(flatten)]
    pub campaign: Campaign,
    /// Where to keep the programs that fail.
    #[arg(long, default_value = "target/debug-info")]
    pub keep: PathBuf,
}

/// What one run has shown.
#[derive(Default)]
struct Session {
    /// The line of each stop.
    stops: Vec<String>,
    /// Each scalar, by its stop, its variable and its path.
    values: BTreeMap<[String; 3], String>,
}

impl Session {
    fn read(log: &str) -> Self {
        let mut session = Self::default();
        for line in log.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["stop", _, place] => session.stops.push(place.into()),
                ["value", stop, variable, path, value] => {
                    session.values.insert([stop, variable, path].map(Into::into), value.into());
                }
                _ => {}
            }
        }
        session
    }

    /// The variables of which it shows something that the program has set.
    fn count(&self, truth: &Self) -> usize {
        let is_set = |key: &&[String; 3]| truth.values.get(*key).is_some_and(|it| it != "unset");
        self.values.keys().filter(is_set).map(|key| &key[..2]).collect::<BTreeSet<_>>().len()
    }
}

#[derive(Default)]
struct Tally {
    programs: usize,
    ours: usize,
    llc: usize,
    /// Scalars that are wrong in the IR already, as llc's code shows the same.
    inherited: usize,
    wrong: usize,
}

/// Runs the campaign, and fails on a wrong value or if too few are shown.
pub fn run(args: &Args) -> Result<()> {
    let tallies = args.campaign.batches(1).into_par_iter().map(|(seeds, level)| {
        let (seed, target, folder) =
            (seeds.start, args.campaign.target(level)?, tempfile::tempdir()?);
        let tally = check(seed, level, &target, folder.path());
        if !tally.as_ref().is_ok_and(|tally| tally.wrong + tally.inherited == 0) {
            let kept = args.keep.join(format!("{}-{seed}", target.cpu()));
            fs::create_dir_all(&kept)?;
            output(tool("cp").arg("-r").arg(folder.path().join(".")).arg(&kept))?;
            println!("seed {seed} at {level:?} is kept in {}", kept.display());
        }
        tally
    });
    let tallies = tallies.collect::<Result<Vec<_>>>()?;
    let sum = |field: fn(&Tally) -> usize| tallies.iter().map(field).sum::<usize>();
    let (ours, llc, wrong) = (sum(|it| it.ours), sum(|it| it.llc), sum(|it| it.wrong));
    println!(
        "{} programs: {ours} variables shown, and {llc} by llc; {wrong} scalars wrong, and {} more in the IR",
        sum(|it| it.programs),
        sum(|it| it.inherited),
    );
    ensure!(wrong == 0, "GDB shows wrong values");
    ensure!(llc > 0, "no variable could be compared");
    ensure!(100 * ours >= LEAST_SHARE * llc, "GDB shows too few variables");
    Ok(())
}

/// Puts a probe before every other statement, and gives literals the same types on the host.
fn instrument(source: &str) -> String {
    let mut statements = 0;
    let lines = source.lines().zip(2..).map(|(line, number)| {
        let mut text = String::new();
        for word in line.split_inclusive(|it: char| !it.is_ascii_alphanumeric() && it != '_') {
            let is_long = word.starts_with(|it: char| it.is_ascii_digit()) && !word.contains("LL");
            text.extend(word.chars().filter(|&it| !is_long || it != 'L'));
        }
        let is_probed = is_statement(line) && !line.contains("transparent_crc");
        statements += usize::from(is_probed);
        match statements % 4 {
            1 if is_probed => format!("probe({number}), {text}\n"),
            3 if is_probed => format!("MARK({number}), {text}\n"),
            _ => text + "\n",
        }
    });
    std::iter::once("#include \"probe.h\"\n".into()).chain(lines).collect()
}

fn check(seed: u64, level: Level, target: &Target, folder: &Path) -> Result<Tally> {
    let source = csmith::generate(seed, target, folder, &["--no-packed-struct", "--no-unions"])?;
    let (path, script) = (folder.join("case.c"), folder.join("variables.py"));
    fs::write(&path, instrument(&source))?;
    fs::write(folder.join("probe.h"), include_str!("probe.h"))?;
    fs::write(&script, include_str!("variables.py"))?;
    let probe = Compiler::Clang.compile(target, PROBE, &["-g"])?;
    let watch = |name: &str, object: Vec<u8>| {
        let image = Program::new(target).object(object).object(&*probe).link_with(Linker::Lld)?;
        let path = folder.join(name).with_extension("elf");
        fs::write(&path, image.elf())?;
        let log = match target.isa() {
            Isa::Arm(_) => debug(target, &path, &script)?,
            Isa::Msp430(_) => msp430::watch(&path)?,
        };
        fs::write(path.with_extension("log"), &log)?;
        anyhow::Ok(Session::read(&log))
    };
    let with = |more: &[&'static str]| [&OPTIONS[..], more].concat();
    let plain = with(&["-O0", "-ftrivial-auto-var-init=pattern"]);
    let truth = match target.isa() {
        Isa::Msp430(_) => {
            let ir = Ir::from_c(target, &path, &plain, folder.join("plain.ll"))?;
            let object = ir.compile_with_llc("-O0")?;
            let program = Program::new(target).object(&*object).object(&*probe);
            if program.link().is_err_and(|error| error.is::<TooLarge>()) {
                return Ok(Tally::default());
            }
            watch("plain", object)?
        }
        Isa::Arm(_) => {
            let (program, probe) = (folder.join("host"), folder.join("probe.c"));
            fs::write(&probe, PROBE)?;
            output(tool("clang-22").args(plain).args([&path, &probe]).arg("-o").arg(&program))?;
            let log = output(gdb(&program).arg("-x").arg(&script))?;
            fs::write(folder.join("plain.log"), &log)?;
            Session::read(&String::from_utf8_lossy(&log))
        }
    };

    let clang_level = match (level, seed / 3 % 3) {
        (Level::None, 0) | (_, 2) => "-O0",
        (Level::None, _) => "-O1",
        (Level::Size, 0) => "-Oz",
        (Level::Size, _) => "-Os",
        (Level::Speed, _) => "-O2",
    };
    let ir = Ir::from_c(target, &path, &with(&[clang_level]), path.with_extension("ll"))?;
    let object = ir.compile(target)?;
    fs::write(path.with_extension("o"), &object)?;
    let ours = watch("ours", object)?;
    output(tool("llvm-dwarfdump-22").args(["--verify", "--quiet"]).arg(path.with_extension("o")))?;
    let llc = watch("llc", ir.compile_with_llc(if clang_level == "-O0" { "-O0" } else { "-O2" })?)?;
    if ours.stops != truth.stops || truth.values.is_empty() {
        ensure!(
            ours.stops == truth.stops || llc.stops != truth.stops,
            "seed {seed} runs differently"
        );
        return Ok(Tally::default());
    }

    let mut tally = Tally { programs: 1, ..Tally::default() };
    // llc does not promote the slots of unoptimised IR, so it loses nothing there.
    if llc.stops == truth.stops && (clang_level != "-O0" || level == Level::None) {
        (tally.ours, tally.llc) = (ours.count(&truth), llc.count(&truth));
    }
    for (key, shown) in &ours.values {
        let Some(right) = truth.values.get(key).filter(|&it| it != shown && it != "unset") else {
            continue;
        };
        if llc.values.get(key) == Some(shown) {
            tally.inherited += 1;
            println!("seed {seed}: at stop {} is {shown} by llc too, not {right}", key.join(" "));
        } else {
            tally.wrong += 1;
            println!("seed {seed}: at stop {} is {shown}, not {right}", key.join(" "));
        }
    }
    Ok(tally)
}
