//! `examples/cargo`, with its dependencies as their registry has them.

use super::{assert_ours, flash};
use crate::{Folder, cargo_builds, repository};
use std::fs;

/// Each application's folder and target.
const APPLICATIONS: [(&str, &str); 4] = [
    ("cortex-m", "thumbv6m-none-eabi"),
    ("embassy", "thumbv7em-none-eabihf"),
    ("rtic", "thumbv7m-none-eabi"),
    ("msp430", "msp430-none-elf"),
];

/// Builds and runs an application. Gives what it prints, and leaves it as `image`.
fn run(folder: &Folder, (name, target): (&str, &str), is_ours: bool, settings: &str) -> String {
    let (examples, kept) = (repository().join("examples/cargo"), cargo_builds());
    let (examples, kept) = (examples.display(), kept.display());
    let (wrapper, side) = if is_ours { ("clif-mcu", "clif") } else { ("", "llvm") };
    let profile = if settings.contains("--release") { "release" } else { "debug" };
    // MSP430 has no prebuilt `core`. Macros are rebuilt when that variable changes, so it has its own folder.
    let (unstable, side) = if name == "msp430" {
        ("RUSTC_BOOTSTRAP=1", format!("{side}-msp430"))
    } else {
        ("", side.into())
    };
    let printed = folder.ok(&format!(
        "(cd '{examples}/{name}'
        export {unstable} RUSTC_WRAPPER={wrapper} CARGO_TARGET_DIR='{kept}/{side}'
        cargo build --locked {settings}
        timeout 600 cargo run --locked {settings}) > output
        cp '{kept}/{side}/{target}/{profile}/{name}-app' image"
    ));
    assert_eq!(printed, "");
    if name != "embassy" {
        return String::from_utf8(folder.read("output")).unwrap();
    }
    folder.ok(&format!(
        "cargo run --locked --manifest-path '{examples}/defmt-log/Cargo.toml' --target-dir '{kept}/llvm' image < output"
    ))
}

/// Checks that both back ends give the same output, and gives it with the two sizes.
fn compare(application: (&str, &str), settings: &str) -> (String, [u32; 2]) {
    let [ours, theirs] = [Folder::new(), Folder::new()];
    let printed = run(&ours, application, true, settings);
    assert_eq!(printed, run(&theirs, application, false, settings), "{application:?} {settings}");
    assert_ours(&ours, "image");
    let sizes = [ours, theirs].map(|folder| flash(&folder, "image"));
    println!("{} {settings}: {} bytes, and {} from LLVM", application.0, sizes[0], sizes[1]);
    (printed, sizes)
}

fn release(application: (&str, &str)) -> String {
    let (printed, [ours, theirs]) = compare(application, "--release");
    assert!(ours < theirs, "{ours} bytes, and {theirs} from LLVM");
    printed
}

#[test]
fn cortex_m_rt() {
    assert_eq!(
        release(APPLICATIONS[0]),
        "[242, 378, 516, 721, 51, 378, 793, 569] Rising { by: 327 }, mean 1469 mV\nfault with r0 = 0x147\n"
    );
}

#[test]
fn embassy_with_defmt() {
    let source =
        fs::read_to_string(repository().join("examples/cargo/embassy/src/main.rs")).unwrap();
    let line = |call| source.lines().position(|line| line.contains(call)).unwrap() + 1;
    let printed = release(APPLICATIONS[1]);
    let lines = Vec::from_iter(printed.lines());
    assert_eq!(lines.len(), 4, "{printed}");
    for (text, call, end) in [
        (lines[2], "info!(", "INFO Reading { number: 2, celsius: 23.0 } gives 21.03125"),
        (lines[3], "warn!(", "WARN the sensor is silent; 50 ms have passed: true"),
    ] {
        let place = format!("main.rs:{} embassy_app::", line(call));
        assert!(text.starts_with(&place) && text.ends_with(end), "{printed}");
    }
}

#[test]
fn rtic() {
    assert_eq!(
        release(APPLICATIONS[2]),
        "[Locked, Unlocking, Received(41), Checked(40574), Resumed, \
          Locked, Unlocking, Received(42), Checked(65439), Resumed]\n"
    );
}

#[test]
fn msp430_rt() {
    assert_eq!(release(APPLICATIONS[3]), "pulse 1: 2.344 J\npulse 2: 5.480 J\npulse 3: 12.797 J\n");
}

#[test]
#[ignore = "takes minutes, and must run alone"]
fn every_profile() {
    let release = |setting| format!("--release --config 'profile.release.{setting}'");
    let others =
        ["opt-level=\"z\"", "opt-level=3", "lto=false", "lto=\"thin\"", "lto=\"off\""].map(release);
    // LLVM's unoptimised build for MSP430 does not fit.
    for &application in &APPLICATIONS[..3] {
        for settings in ["", "--release"].into_iter().chain(others.iter().map(String::as_str)) {
            compare(application, settings);
        }
    }
}
