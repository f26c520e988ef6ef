//! Links the command so that it starts quickly.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| env::var(key).is_ok_and(|found| found.contains(value));
    // Most inputs compile in less time than it takes to relocate the tables of a
    // position-independent executable, which a build pays for once a file.
    if is("TARGET", "linux-gnu") && !is("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // GCC's unwinder, which is all that is needed from libgcc_s: loading that costs as much again.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
