//! Nothing may touch memory between an exclusive load and its store, however few registers are left.

use crate::support::*;
use cranelift_mcu::Target;
use cranelift_mcu_filetests::Options;
use cranelift_mcu_harness::toolchain;

const M23: &str = "thumbv8m.base-none-eabi cpu=cortex-m23";
const ARM1136: &str = "armv6-none-eabihf cpu=arm1136jf-s";
const UPDATES: [&str; 11] =
    ["add", "sub", "and", "nand", "or", "xor", "xchg", "umin", "umax", "smin", "smax"];

/// A loop that does `body`, which defines `v2`, while `v10` and more values than fit are live.
fn under_pressure(name: &str, ty: &str, body: &str) -> String {
    let values = 10..if ty == "i64" { 18 } else { 26 };
    let loads: String = values.clone().map(|value| format!("v{value} = call fn0(v1)\n")).collect();
    let stores: String = values.map(|value| format!("call fn1(v1, v{value})\n")).collect();
    format!(
        "function %{name}(i32, i32) -> {ty} {{
            fn0 = %mcu_volatile_load(i32) -> {ty}
            fn1 = %mcu_volatile_store(i32, {ty})
            fn2 = %mcu_load_exclusive(i32) -> i32
            fn3 = %mcu_store_exclusive(i32, i32) -> i32
        block0(v0: i32, v1: i32):
            {loads} jump block1
        block1:
            {body}
            {stores} brif v2, block1, block2
        block2:
            return v2
        }}\n"
    )
}

fn disassemble(target: &Target, clif: &str) -> String {
    let mut objdump = toolchain::tool("llvm-objdump-22");
    objdump.args(["-d", "--no-show-raw-insn", &format!("--mcpu={}", target.cpu())]);
    let listing = inspect(&mut objdump, &object(target, clif));
    assert!(!listing.contains("unknown"), "{listing}");
    listing
}

/// The mnemonics between each exclusive load and the next exclusive store.
fn windows(listing: &str) -> Vec<Vec<String>> {
    let mut mnemonics = listing.lines().filter_map(|line| line.split('\t').nth(1));
    let mut windows = Vec::new();
    while mnemonics.any(|name| name.starts_with("ldrex")) {
        let inside = mnemonics.by_ref().take_while(|name| !name.starts_with("strex"));
        windows.push(inside.map(String::from).collect());
    }
    windows
}

#[test]
fn an_atomic_loop_holds_only_arithmetic() {
    const ALLOWED: [&str; 18] = [
        "add", "adc", "sub", "sbc", "and", "orr", "eor", "mvn", "mov", "sxt", "cmp", "it", "bne",
        "blo", "bhs", "blt", "bge", "beq",
    ];
    let (narrow, all) = (&["i8", "i16", "i32"][..], &["i8", "i16", "i32", "i64"][..]);
    for (words, types) in
        [(M23, narrow), (M3, narrow), (ARM1136, &["i32"]), (A9, all), (A9_THUMB, all)]
    {
        let mut functions = Vec::new();
        for ty in types {
            let updates =
                UPDATES.map(|op| format!("v2 = atomic_rmw.{ty} notrap aligned {op} v0, v10"));
            let others = [
                format!("v2 = atomic_rmw.{ty} notrap aligned big add v0, v10"),
                "v2 = atomic_cas notrap aligned v0, v10, v11".into(),
            ];
            for body in updates.iter().chain(&others) {
                functions.push(under_pressure(&format!("f{}", functions.len()), ty, body));
            }
        }
        if types.contains(&"i64") {
            let store = "atomic_store notrap aligned v10, v0\nv2 = call fn0(v1)";
            functions.push(under_pressure("store", "i64", store));
        }
        for target in levels(words) {
            let windows = windows(&disassemble(&target, &functions.concat()));
            // For size, functions may share a loop.
            assert!(windows.len() >= UPDATES.len() * types.len(), "{target:?}");
            for window in windows {
                let is_allowed =
                    |name: &String| ALLOWED.iter().any(|start| name.starts_with(start));
                assert!(window.iter().all(is_allowed), "{target:?}: {window:?}");
            }
        }
    }
}

#[test]
fn spills_come_before_a_separate_exclusive_load() {
    // The values are made on each trip, and only one arm needs their registers.
    let each = |line: fn(u32) -> String| (30..42).map(line).collect::<String>();
    let body = format!(
        "{} v3 = call fn2(v0)
            brif v3, block3, block4(v3)
        block3 cold:
            v4 = call fn0(v1)
            v5 = call fn0(v1)
            v6 = call fn0(v1)
            v7 = imul v4, v6
            v8 = imul v5, v7
            jump block4(v8)
        block4(v9: i32):
            v2 = call fn3(v0, v9)
            {}",
        each(|value| format!("v{value} = call fn0(v1)\n")),
        each(|value| format!("call fn1(v1, v{value})\n")),
    );
    let clif = under_pressure("f", "i32", &body);
    for target in [M23, M3, A9].into_iter().flat_map(levels) {
        let listing = disassemble(&target, &clif);
        let (before, after) = listing.split_once("ldrex").unwrap();
        let spills =
            |text: &str| text.lines().any(|line| line.contains("\tstr") && line.contains("[sp"));
        assert!(spills(before) && !spills(after), "{target:?}\n{listing}");
    }
}

#[test]
fn atomics_are_right_on_every_encoding() {
    let clif =
        std::fs::read_to_string(crate::root().join("filetests/runtests/atomics.clif")).unwrap();
    let targets: String = [M23, ARM11, A9_THUMB].map(|words| format!("target {words}\n")).concat();
    let options = Options { settings: vec!["opt_level=speed".into()], ..Options::default() };
    passes(&clif.replacen("\nfunction", &format!("{targets}function"), 1), &options);
}
