//! `clif-mcu runtime`.

use crate::output;
use crate::target::TargetArguments;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The archive to write, or - for standard output
    #[arg(short, long)]
    output: PathBuf,
    #[command(flatten)]
    target: TargetArguments,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        output::write(&self.output, &cranelift_mcu_runtime::archive(&self.target.target()?)?)
    }
}
