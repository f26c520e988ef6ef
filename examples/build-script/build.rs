//! Compiles a `.clif` file for the crate's target, and links it in. `.ll` and `.wasm` work alike.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "../gcd.clif";

fn main() {
    let object = Path::new(&env::var("OUT_DIR").unwrap()).join("gcd.o");
    let status = Command::new("clif-mcu")
        .args(["compile", SOURCE, "--target", &env::var("TARGET").unwrap(), "-o"])
        .arg(&object)
        .status()
        .expect("clif-mcu must be on the PATH");
    assert!(status.success(), "{SOURCE} did not compile");

    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-link-arg={}", object.display());
    println!("cargo::rustc-link-arg=-T../make/mps2.ld");
}
