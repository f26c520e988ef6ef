//! Modules as their toolchains link them, in little RAM.

use crate::{Folder, M3, cargo_builds, repository};
use cranelift_mcu_harness::toolchain;

const INPUT: &str = r#"[{"item": "bolt", "count": 40, "price": 0.125, "tags": ["m3", "zinc"]},
 {"item": "écrou", "count": 7, "price": 1e-2}, {"item": "bolt", "count": 2, "price": 3.5},
 {"item": "washer\n", "count": 900, "price": 0.015, "tags": []}]"#;

/// A folder with this one's files in it, and `m.wasm`, which a script has made.
fn build(script: &str) -> Folder {
    let folder = Folder::with("input", INPUT);
    let here = repository().join("crates/cli/tests/cli/stock");
    folder.ok(&format!("cp '{}'/*.* .; here='{0}'\n{script}", here.display()));
    folder
}

/// Both streams and the status must be Node's, and the RAM that is reported must be enough.
fn agrees_with_node(folder: &Folder, options: &[&str]) {
    let node = "node --no-warnings --experimental-wasi-unstable-preview1 run.mjs";
    let expected = folder.shell(&format!("{node} m.wasm 'a b' -c <input"));
    assert_eq!(expected.status.code(), Some(3), "{expected:?}");
    for options in options {
        let run = format!("clif-mcu run m.wasm --env SHOP=north --ram 49152 {options} -- 'a b' -c");
        assert_eq!(folder.shell(&format!("{run} <input")), expected, "{options}");
    }
}

fn rust() -> Folder {
    let cache = cargo_builds().join("wasi");
    build(&format!(
        "export CARGO_TARGET_DIR='{}'
         cargo build --quiet --locked --release --target wasm32-wasip1 --manifest-path \"$here/inventory/Cargo.toml\"
         cp \"$CARGO_TARGET_DIR/wasm32-wasip1/release/inventory.wasm\" m.wasm",
        cache.display()
    ))
}

fn c() -> Folder {
    build("clang-22 --target=wasm32-wasi -O2 words.c -o m.wasm")
}

fn assemblyscript() -> Folder {
    let links = [
        ("assemblyscript", "assemblyscript-0.27.37"),
        ("binaryen", "binaryen-116.0.0-nightly.20240114"),
        ("long", "long-5.3.2"),
        ("@assemblyscript/wasi-shim", "wasi-shim-0.1.0"),
    ]
    .map(|(name, package)| {
        format!("ln -s '{}' node_modules/{name}\n", toolchain::sources(package).unwrap().display())
    });
    build(&format!(
        "mkdir -p node_modules/@assemblyscript
         {}node --preserve-symlinks --preserve-symlinks-main --enable-source-maps \\
           node_modules/assemblyscript/bin/asc.js shapes.ts -O -o m.wasm \\
           --config node_modules/@assemblyscript/wasi-shim/asconfig.json",
        links.concat()
    ))
}

#[test]
fn rust_with_std_and_serde_gives_what_node_gives() {
    agrees_with_node(&rust(), &[""]);
}

#[test]
fn c_with_wasi_libc_gives_what_node_gives() {
    agrees_with_node(&c(), &["", "-O speed --target thumbv6m-none-eabi"]);
}

#[test]
fn assemblyscript_gives_what_node_gives() {
    agrees_with_node(&assemblyscript(), &["", "-O speed"]);
}

#[test]
#[ignore = "it takes minutes"]
fn all_three_give_what_node_gives_on_each_instruction_set() {
    for folder in [rust(), c(), assemblyscript()] {
        for target in ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "armv7r-none-eabihf"] {
            let options =
                ["none", "size", "speed"].map(|goal| format!("--target {target} -O {goal}"));
            agrees_with_node(&folder, &options.each_ref().map(String::as_str));
        }
    }
}

/// Runs the export `run` in 8 KB, and then in exactly what it reports.
fn runs_in_8_kb(folder: &Folder, argument: u32, expected: &str) {
    for goal in ["size", "speed"] {
        let run = |ram: u32| {
            format!(
                "clif-mcu run m.wasm -O {goal} --invoke run --ram {ram} --report-ram -- {argument}"
            )
        };
        let text = folder.ok(&format!("{} 2>&1", run(8000)));
        let used = text
            .strip_prefix(expected)
            .and_then(|rest| rest.split(' ').find_map(|word| word.parse().ok()));
        let used: u32 = used.unwrap_or_else(|| panic!("{text}"));
        assert!(used < 5000, "{text}");
        assert_eq!(folder.ok(&run(used.max(600))), expected);
    }
    let warning = folder.ok(&format!("clif-mcu compile m.wasm {M3} 2>&1"));
    assert!(warning.contains("--ram"), "{warning}");
    folder.refuses("clif-mcu compile m.wasm --target msp430-none-elf", &["--ram"]);
}

#[test]
fn a_box_takes_little_ram() {
    let folder = build(
        "rustc --edition 2024 -O --crate-type cdylib --target wasm32-unknown-unknown box.rs -o m.wasm",
    );
    runs_in_8_kb(&folder, 1234, "1234\n");
    folder.refuses("clif-mcu run m.wasm --invoke run --ram 1000 -- 1", &["out of RAM"]);
    let on_msp430 = "clif-mcu run m.wasm --target msp430-none-elf --invoke run --ram 4096 -- -5";
    assert_eq!(folder.ok(on_msp430), "-5\n");
}

#[test]
fn a_constant_table_stays_in_flash() {
    let folder = build("clang-22 --target=wasm32 -O2 -nostdlib -Wl,--no-entry table.c -o m.wasm");
    runs_in_8_kb(&folder, 98303, "1\n");
}
