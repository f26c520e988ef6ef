//! Modules compiled by the library, and run on simulators.

mod bindings;
mod bounds;
mod embedding;
mod floats;
mod images;
mod paged;
mod refusals;
mod rust;
mod scripts;
mod stack;
mod tasks;
mod traps;

use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_mcu::Target;
use cranelift_mcu_harness::toolchain::Compiler;
use cranelift_mcu_harness::{End, Program};

const M0: &str = "thumbv6m-none-eabi";
const M3: &str = "thumbv7m-none-eabi";
const M4F: &str = "thumbv7em-none-eabihf";
const M33: &str = "thumbv8m.main-none-eabihf";
const V4T: &str = "armv4t-none-eabi";
const A8: &str = "armv7a-none-eabihf";
const MSP430: &str = "msp430-none-elf";

const SPEED: &str = "speed";
const SIZE: &str = "speed_and_size";

fn target(triple: &str, level: &str) -> Target {
    let mut flags = settings::builder();
    flags.set("opt_level", level).unwrap();
    cranelift_mcu::lookup_by_name(triple).unwrap().finish(Flags::new(flags)).unwrap()
}

/// Runs C firmware that can include or embed `files`, and gives its output. `main` must return zero.
fn run_firmware(
    target: &Target,
    source: &str,
    files: &[(&str, &[u8])],
    objects: &[&[u8]],
) -> String {
    link_and_run(target, source, files, objects).1
}

/// The same, and gives the linked firmware too.
fn link_and_run(
    target: &Target,
    source: &str,
    files: &[(&str, &[u8])],
    objects: &[&[u8]],
) -> (Vec<u8>, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let here = format!("-I{}", folder.path().display());
    let loader = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../wasm-loader/include");
    let options = [
        "-O2",
        "-Wall",
        "-Werror",
        "-DCPU=MCU_WASM_CORTEX_M4F",
        loader,
        &here,
        &format!("-Wa,{here}"),
    ];
    // GCC's code for MSP430 needs its own library.
    let compiler = if target.pointer_type().bits() == 16 { Compiler::Clang } else { Compiler::Gcc };
    let host = compiler.compile(target, source, &options).unwrap();
    let program = objects.iter().copied().fold(Program::new(target).object(host), Program::object);
    let image = program.link().unwrap();
    let outcome = image.run().unwrap();
    let output = String::from_utf8_lossy(&outcome.output).into_owned();
    assert_eq!(outcome.end, End::Exit(0), "on {target:?}, after printing {output:?}");
    (image.elf().into(), output)
}
