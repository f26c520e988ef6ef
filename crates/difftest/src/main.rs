//! Differential testing of cranelift-mcu.
//!
//! Each tool is a module of the library with an `Args` and a `run`, and one subcommand here.

use clap::Parser;
use cranelift_mcu_difftest::c::{csmith, debug, torture};
use cranelift_mcu_difftest::{clif, objects, signatures, wasm};

/// Compares cranelift-mcu's code with other implementations, on seeded random programs.
#[derive(Parser)]
#[command(name = "difftest")]
enum Tool {
    /// Random CLIF, against cranelift-interpreter.
    Clif(clif::Args),
    /// Random signatures, called to and from GCC's and clang's code.
    Signatures(signatures::Args),
    /// Random linkage, sections and visibility in several files, against llc's objects.
    Objects(objects::Args),
    /// Random C from Csmith, against llc.
    Csmith(csmith::Args),
    /// The variables that GDB shows in random C, against the host and llc.
    Debug(debug::Args),
    /// The torture tests of GCC, against llc.
    Torture(torture::Args),
    /// Random WebAssembly, against wasmi.
    Wasm(wasm::Args),
}

fn main() -> anyhow::Result<()> {
    match Tool::parse() {
        Tool::Clif(args) => clif::run(&args),
        Tool::Signatures(args) => signatures::run(&args),
        Tool::Objects(args) => objects::run(&args),
        Tool::Csmith(args) => csmith::run(&args),
        Tool::Debug(args) => debug::run(&args),
        Tool::Torture(args) => torture::run(&args),
        Tool::Wasm(args) => wasm::run(&args),
    }
}
