//! `clif-mcu test`.

use crate::output;
use crate::target::TargetArguments;
use anyhow::{Result, ensure};
use cranelift_mcu_filetests::{Options, Summary};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Test files, and folders to search for .clif and .ir files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Rewrite the expectations of precise-output tests
    #[arg(long)]
    bless: bool,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(&self) -> Result<ExitCode> {
        let chosen = self.target.is_given();
        // A bad option is reported once here, and not once for each file.
        chosen.then(|| self.target.target()).transpose()?;
        let options = Options {
            target: chosen.then(|| self.target.builder()).transpose()?,
            level: self.target.level,
            settings: self.target.settings.clone(),
            bless: self.bless,
            pass_off: false,
        };
        let files = cranelift_mcu_filetests::find_tests(&self.paths)?;
        let progress = Progress::new(files.len());
        let summary =
            cranelift_mcu_filetests::run(&files, &options, |_, summary| progress.advance(summary));
        progress.finish(&summary)
    }
}

/// Reports a test run as it goes, under a bar if there is a terminal.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(files: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} files, {elapsed}");
        Self(ProgressBar::new(files as u64).with_style(style.expect("the template is valid")))
    }

    /// Shows the findings of one file.
    pub fn advance(&self, file: &Summary) {
        let details: String = file.details().map(|line| line + "\n").collect();
        // If standard output is broken, `finish` says so.
        _ = self.0.suspend(|| output::print(details));
        self.0.inc(1);
    }

    /// Shows the totals, and gives the exit status.
    pub fn finish(self, total: &Summary) -> Result<ExitCode> {
        self.0.finish_and_clear();
        output::print(format!("{total}\n"))?;
        ensure!(total.passed + total.failed() > 0, "no test ran");
        Ok(if total.succeeded() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
