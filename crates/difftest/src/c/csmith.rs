//! Random C from Csmith.

use super::Ir;
use crate::setup::Campaign;
use anyhow::{Result, ensure};
use cranelift_mcu::Target;
use cranelift_mcu_harness::toolchain::{output, tool};
use cranelift_mcu_harness::{End, Program, TooLarge};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The status of a program that `csmith.h` stops.
const OUT_OF_FUEL: End = End::Exit(77);

/// The levels that clang takes in turn. Their number has no factor in common with that of ours.
const CLANG_LEVELS: [&str; 5] = ["-O2", "-Oz", "-O1", "-O0", "-Os"];

/// Compares the checksums of random C programs with those that llc's code gives.
#[derive(clap::Args)]
pub struct Args {
    /// What to compile for, and the seeds.
    #[command(flatten)]
    pub campaign: Campaign,
    /// Takes IR that clang has not optimised, and whose functions may be inlined.
    #[arg(long)]
    pub naive: bool,
    /// Where to keep the programs that fail.
    #[arg(long, default_value = "target/csmith")]
    pub keep: PathBuf,
    /// Removes statements from a failing program for as long as it still fails.
    #[arg(long)]
    pub shrink: bool,
}

enum Verdict {
    Agreed,
    /// The program does not end or does not fit, or llc's code for it fails or depends on its level.
    Unusable,
    Failed(String),
}

/// Runs the campaign, and fails if any program does.
pub fn run(args: &Args) -> Result<()> {
    let verdicts = args.campaign.batches(1).into_par_iter().map(|(seeds, level)| {
        let case = Case {
            seed: seeds.start,
            is_naive: args.naive,
            target: args.campaign.target(level)?,
            folder: tempfile::tempdir()?,
        };
        let source = generate(
            case.seed,
            &case.target,
            case.folder.path(),
            (!case.has_packed_structs()).then_some("--no-packed-struct").as_slice(),
        )?;
        let verdict = case.judge(&source)?;
        if let Verdict::Failed(reason) = &verdict {
            let kept = case.keep(source, args)?;
            println!("seed {} at {level:?}: {reason}\n  kept as {}", case.seed, kept.display());
        }
        Ok(verdict)
    });
    let verdicts = verdicts.collect::<Result<Vec<_>>>()?;
    let agreed = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Agreed)).count();
    let failed = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Failed(_))).count();
    println!("{agreed} agreed, {failed} failed, {} unusable", verdicts.len() - agreed - failed);
    ensure!(failed == 0, "some programs failed");
    ensure!(agreed > 0, "no program could be compared");
    Ok(())
}

struct Case {
    seed: u64,
    is_naive: bool,
    target: Target,
    folder: tempfile::TempDir,
}

impl Case {
    fn has_packed_structs(&self) -> bool {
        self.seed.is_multiple_of(4)
    }

    fn judge(&self, source: &str) -> Result<Verdict> {
        let path = self.folder.path().join("case.c");
        fs::write(&path, source)?;
        let level = CLANG_LEVELS[self.seed as usize % CLANG_LEVELS.len()];
        let mut options =
            vec![level, "-Wno-everything", "-DSAFE_MATH=</usr/include/csmith/safe_math.h>"];
        // Csmith points at packed fields, which is undefined unless no pointer promises alignment.
        options.extend(self.has_packed_structs().then_some("-fmax-type-align=1"));
        let translate = if self.is_naive { Ir::naive } else { Ir::from_c };
        let ir = translate(&self.target, &path, &options, path.with_extension("ll"))?;
        let run = |object| {
            Program::new(&self.target).object(object).link()?.timeout(Duration::from_secs(10)).run()
        };
        let ours = match ir.compile(&self.target).and_then(run) {
            Err(error) if error.is::<TooLarge>() => return Ok(Verdict::Unusable),
            Err(error) => return Ok(Verdict::Failed(format!("{error:#}"))),
            Ok(outcome) => outcome,
        };
        let with_llc = |level| ir.compile_with_llc(level).and_then(run);
        Ok(match with_llc("-O1") {
            Ok(theirs) if theirs == ours && theirs.end == End::Exit(0) => Verdict::Agreed,
            Ok(theirs) if theirs != ours && with_llc("-O0").is_ok_and(|plain| plain == ours) => {
                println!("seed {}: llc agrees at -O0, but not with itself at -O1", self.seed);
                Verdict::Unusable
            }
            Ok(theirs) if theirs != ours && [End::Exit(0), OUT_OF_FUEL].contains(&theirs.end) => {
                Verdict::Failed(format!("{ours:02x?}, but llc's code gave {theirs:02x?}"))
            }
            _ => Verdict::Unusable,
        })
    }

    /// Writes the C and the IR of a failure, and returns the path of the IR.
    fn keep(&self, mut source: String, args: &Args) -> Result<PathBuf> {
        if args.shrink {
            source =
                shrink(&source, |smaller| matches!(self.judge(smaller), Ok(Verdict::Failed(_))));
            self.judge(&source)?;
        }
        fs::create_dir_all(&args.keep)?;
        let path = Path::join(&args.keep, format!("{}-{}.ll", self.target.cpu(), self.seed));
        fs::write(path.with_extension("c"), source)?;
        fs::copy(self.folder.path().join("case.ll"), &path)?;
        Ok(path)
    }
}

/// A program, whose header goes into `folder`.
pub(super) fn generate(
    seed: u64,
    target: &Target,
    folder: &Path,
    options: &[&str],
) -> Result<String> {
    let word = target.pointer_type().bytes();
    fs::write(
        folder.join("platform.info"),
        format!("integer size = {word}\npointer size = {word}\n"),
    )?;
    fs::write(folder.join("csmith.h"), include_str!("csmith.h"))?;
    let mut csmith = tool("csmith");
    csmith
        .current_dir(folder)
        .args(["--seed", &seed.to_string(), "--no-argc", "--quiet"])
        .args(options);
    // Small enough for 64 KiB.
    csmith.args(["--max-funcs", "4", "--max-array-dim", "2", "--max-array-len-per-dim", "6"]);
    Ok(String::from_utf8(output(&mut csmith)?)?)
}

/// Csmith writes one to a line, indented.
pub(super) fn is_statement(line: &str) -> bool {
    let code = line.trim_start();
    let starts = ["(", "g_", "l_", "p_", "++", "--", "transparent_crc"];
    code.len() < line.len()
        && code.ends_with(';')
        && starts.iter().any(|start| code.starts_with(start))
}

/// Empties ever shorter runs of statements.
fn shrink(source: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let mut lines: Vec<_> = source.lines().collect();
    let mut length = lines.len();
    while length > 0 {
        let statements: Vec<_> =
            (0..lines.len()).filter(|&index| is_statement(lines[index])).collect();
        length = length.min(statements.len()) / 2;
        for run in statements.chunks(length.max(1)).filter(|_| length > 0) {
            let mut smaller = lines.clone();
            run.iter().for_each(|&index| smaller[index] = ";");
            if still_fails(&smaller.join("\n")) {
                lines = smaller;
            }
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn shrinking_keeps_only_what_matters() {
        let source: String = (0..40).map(|index| format!("  g_{index} = 1;\n")).collect();
        let small = super::shrink(&source, |text| text.contains("g_7 ") && text.contains("g_31 "));
        assert_eq!(small.matches("g_").count(), 2);
    }
}
