//! Random CLIF and random signatures.

use crate::difftest;

const TARGETS: [&str; 7] = [
    "thumbv6m-none-eabi",
    "thumbv7m-none-eabi",
    "thumbv7em-none-eabihf",
    "msp430-none-elf",
    "msp430-none-elf --cpu msp430x --features +hwmult32",
    "armv4t-none-eabi",
    "armv7r-none-eabihf --cpu cortex-r5",
];

#[test]
fn clif_agrees_with_the_interpreter() {
    for (index, target) in TARGETS.iter().enumerate() {
        difftest(&format!("clif --target {target} --seed {} --count 48", 1000 * index));
    }
}

#[test]
fn vectors_agree_with_the_interpreter() {
    difftest("clif --target thumbv7em-none-eabihf --vectors --count 24");
}

#[test]
fn signatures_agree_with_c_compilers() {
    for (index, target) in TARGETS.iter().enumerate() {
        difftest(&format!("signatures --target {target} --seed {} --count 24", 1000 * index));
    }
}

#[test]
fn webassembly_agrees_with_wasmi() {
    difftest("wasm --target thumbv7em-none-eabihf --count 24");
    difftest("wasm --target thumbv6m-none-eabi --generator pointers --count 24");
}
