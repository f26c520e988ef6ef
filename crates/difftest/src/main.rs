//! Differential testing of cranelift-mcu.
//!
//! Each tool is a module of the library with an `Args` and a `run`, and one subcommand here.

use clap::Parser;

/// Compares cranelift-mcu's code with other implementations, on seeded random programs.
#[derive(Parser)]
#[command(name = "difftest")]
enum Tool {}

fn main() -> anyhow::Result<()> {
    match Tool::parse() {}
}
