//! `clif-mcu wast`.

use crate::input;
use crate::target::TargetArguments;
use crate::test::Progress;
use anyhow::Result;
use cranelift_mcu::Target;
use cranelift_mcu_filetests::{Finding, Summary};
use cranelift_mcu_wast::Verdict;
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Scripts, and folders to search for .wast files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Compile each module so that its instance fits in this, and skip what needs more
    #[arg(long, value_name = "BYTES")]
    ram: Option<u32>,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(&self) -> Result<ExitCode> {
        let target = self.target.target()?;
        let files = cranelift_mcu_filetests::find(&self.paths, "wast")?;
        let progress = Progress::new(files.len());
        let summaries = files
            .par_iter()
            .map(|path| run(path, &target, self.ram))
            .inspect(|it| progress.advance(it));
        let mut total = Summary::default();
        summaries.collect::<Vec<_>>().into_iter().for_each(|summary| total.merge(summary));
        progress.finish(&total)
    }
}

fn run(path: &Path, target: &Target, ram: Option<u32>) -> Summary {
    let script = || {
        cranelift_mcu_wast::run_script_with_ram(
            &String::from_utf8(input::read(path)?)?,
            target,
            ram,
        )
    };
    let finding = |line, reason| Finding { path: path.into(), line, count: 1, reason };
    let mut summary = Summary::default();
    match script() {
        Err(error) => summary.failures.push(finding(1, format!("{error:#}"))),
        Ok(findings) => findings.into_iter().for_each(|it| match it.verdict {
            Verdict::Passed => summary.passed += 1,
            Verdict::Failed(reason) => summary.failures.push(finding(it.line, reason)),
            Verdict::Skipped(reason) => summary.skips.push(finding(it.line, reason)),
        }),
    }
    summary
}
