//! The `no_std` example, through rustc's IR.

use crate::{MSP430, run, target};
use cranelift_mcu_harness::toolchain::output;
use std::fs;
use std::path::Path;
use std::process::Command;

const REPORT: &str = "\
00: Millivolts(3300)
01: Position { x: -3, y: 70000 }
02: Missing
   86400 s, 0x141dd94240 us
Ok(-1234) None
";

fn check(triple: &str) {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/rust");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust").join(triple);
    let mut emit = Command::new(example.join("emit-ir"));
    output(emit.arg(triple).arg(example.join("report.rs")).arg(&folder)).unwrap();
    let ir = fs::read_to_string(folder.join("report.ll")).unwrap();
    assert_eq!(String::from_utf8(run(&target(triple, "speed_and_size"), &ir)).unwrap(), REPORT);
}

#[test]
fn formats_on_cortex_m() {
    check("thumbv7m-none-eabi");
}

#[test]
fn formats_on_msp430() {
    check(MSP430);
}
