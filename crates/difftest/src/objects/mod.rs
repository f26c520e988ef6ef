//! Programs of several files with random linkage, visibility, sections, comdats, aliases and weak
//! references. Each file's object must say what llc's says, and the program must behave as llc's
//! does under GNU ld and under LLD.

mod generate;
mod summary;

use crate::setup::{self, Campaign};
use anyhow::{Context, Result, ensure};
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu_harness::toolchain::{Compiler, Linker, output, tool};
use cranelift_mcu_harness::{End, Outcome, Program};
use generate::Sources;
use rayon::prelude::*;
use std::fs;

const ORPHANED: &str = "points to discarded section";

/// The options of the object tool.
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    campaign: Campaign,
    /// Print each program's IR instead of testing it.
    #[arg(long)]
    print: bool,
}

/// Tries each program. The first that differs is the error.
pub fn run(args: &Args) -> Result<()> {
    let campaign = &args.campaign;
    ensure!(campaign.count > 0, "nothing ran");
    let llc = Llc::new(&campaign.target(setup::Level::None)?)?;
    let facts = campaign.batches(1).into_par_iter().map(|(seeds, level)| {
        let target = campaign.target(level)?;
        let sources = Sources::random(seeds.start, &target, &llc.preamble);
        if args.print {
            println!("{}", sources.files.join("\n; The next file.\n"));
            return Ok(0);
        }
        compare(&target, &llc, &sources).with_context(|| format!("seed {} at {level}", seeds.start))
    });
    let facts: usize = facts.sum::<Result<_>>()?;
    println!(
        "{} programs agreed with llc, in {facts} facts and under both linkers",
        campaign.count
    );
    Ok(())
}

/// Gives the number of facts that the objects agreed on.
fn compare(target: &Target, llc: &Llc, sources: &Sources) -> Result<usize> {
    let (mut ours, mut theirs, mut count) = (Program::new(target), Program::new(target), 0);
    for (number, text) in sources.files.iter().enumerate() {
        let objects = [compile(target, text)?, llc.compile(text)?];
        let [got, expected] = [summary::of(&objects[0])?, summary::of(&objects[1])?];
        let extra: Vec<_> = got.difference(&expected).collect();
        let missing: Vec<_> = expected.difference(&got).collect();
        ensure!(
            got == expected,
            "file {number}: only ours has {extra:#?}, only llc's {missing:#?}"
        );
        count += got.len();
        let [our_object, their_object] = objects;
        (ours, theirs) = (ours.object(our_object), theirs.object(their_object));
    }
    let options: Vec<_> = sources.linker_options.iter().map(String::as_str).collect();
    for linker in [Linker::Gnu, Linker::Lld] {
        let run = |program: &Program| -> Result<Outcome> {
            program.link_with_options(linker, &options)?.run()
        };
        let expected = match run(&theirs) {
            // GNU ld sometimes keeps a section whose owner it drops, and must then fail for both.
            Err(error) if error.to_string().contains(ORPHANED) => {
                let is_alike = run(&ours).is_err_and(|error| error.to_string().contains(ORPHANED));
                ensure!(is_alike, "under {linker:?} only llc's objects fail: {error}");
                continue;
            }
            result => result.with_context(|| format!("llc's objects under {linker:?}"))?,
        };
        ensure!(expected.end == End::Exit(0), "under {linker:?} llc's program {}", expected.end);
        let got = run(&ours).with_context(|| format!("our objects under {linker:?}"))?;
        ensure!(got == expected, "under {linker:?}:\nours  {got:?}\nllc's {expected:?}");
    }
    Ok(count)
}

fn compile(target: &Target, text: &str) -> Result<Vec<u8>> {
    let mut module = setup::module(target)?;
    let mut translation = cranelift_mcu_llvm::translate(text, &mut module)?;
    module.optimize_program(&mut translation.functions)?;
    module.define_functions(translation.functions)?;
    module.check()?;
    Ok(module.emit()?)
}

/// How llc is told of the target.
struct Llc {
    /// The lines of IR that name the machine.
    preamble: String,
    options: Vec<String>,
}

impl Llc {
    /// Learns LLVM's words for the target from clang.
    fn new(target: &Target) -> Result<Self> {
        let ir = Compiler::Clang.compile(target, "void f(void) {}", &["-S", "-emit-llvm"])?;
        let ir = String::from_utf8(ir)?;
        let lines = ir.lines().filter(|line| line.starts_with("target "));
        let preamble = lines.flat_map(|line| [line, "\n"]).collect();
        let attribute = |name: &str| ir.split(&format!("\"{name}\"=\"")).nth(1)?.split('"').next();
        let mut options = vec![format!("-mcpu={}", target.cpu())];
        options.extend(attribute("target-features").map(|list| format!("-mattr={list}")));
        if let Isa::Arm(features) = target.isa() {
            let modes = [
                (features.execute_only, "-mattr=+execute-only"),
                (features.long_calls, "-mattr=+long-calls"),
                (features.reserve_r9, "-mattr=+reserve-r9"),
                (target.flags().is_pic(), "-relocation-model=pic"),
            ];
            options.extend(modes.into_iter().filter(|mode| mode.0).map(|mode| mode.1.into()));
        }
        Ok(Self { preamble, options })
    }

    fn compile(&self, text: &str) -> Result<Vec<u8>> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, text)?;
        let mut llc = tool("llc-22");
        llc.args(["-O1", "-function-sections", "-data-sections", "-filetype=obj", "-o", "-"]);
        output(llc.args(&self.options).arg(file.path()))
    }
}
