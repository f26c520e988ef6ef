//! Tests of the LLVM IR input: what it runs, what CLIF it makes, and what it refuses.

mod clif;
mod errors;
mod operations;
mod programs;
mod rust;
mod switches;

use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_mcu::{McuBuilder, McuModule, Target};
use cranelift_mcu_harness::toolchain::{output, tool};
use cranelift_mcu_harness::{End, Program};
use std::fs;

const M0: &str = "thumbv6m-none-eabi";
const M4F: &str = "thumbv7em-none-eabihf";
const MSP430: &str = "msp430-none-elf";

/// One target of each family, and the goal that it is tested with.
fn targets() -> [Target; 3] {
    [target(M0, "speed_and_size"), target(M4F, "speed"), target(MSP430, "speed_and_size")]
}

fn target(triple: &str, level: &str) -> Target {
    let mut flags = settings::builder();
    flags.set("opt_level", level).unwrap();
    cranelift_mcu::lookup_by_name(triple).unwrap().finish(Flags::new(flags)).unwrap()
}

fn module(target: &Target) -> McuModule {
    let names = cranelift_module::default_libcall_names();
    McuModule::new(McuBuilder::new(target.clone(), "test", names).unwrap())
}

fn compile(target: &Target, ir: &str) -> Vec<u8> {
    let mut module = module(target);
    let mut translation = cranelift_mcu_llvm::translate(ir, &mut module).unwrap();
    module.optimize_program(&mut translation.functions).unwrap();
    module.define_functions(translation.functions).unwrap_or_else(|error| panic!("{error}"));
    module.emit().unwrap()
}

/// What a program prints on a simulator. It must exit with status 0.
fn run(target: &Target, ir: &str) -> Vec<u8> {
    let outcome = Program::new(target).object(compile(target, ir)).link().unwrap().run().unwrap();
    assert_eq!(outcome.end, End::Exit(0), "on {}", target.triple());
    outcome.output
}

/// What a program prints when LLVM compiles it for the host.
fn run_with_llvm(ir: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, ir).unwrap();
    output(tool("lli-22").arg("-O0").arg(file.path())).unwrap()
}
