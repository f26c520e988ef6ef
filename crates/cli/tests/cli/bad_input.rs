//! A user's error gives a message that names its cause and place, and harms no file.

use crate::{CLIF, Folder, LL, M3, SAMPLES, WAT};

#[track_caller]
fn refused(name: &str, contents: impl AsRef<[u8]>, options: &str, parts: &[&str]) {
    let folder = Folder::with(name, contents);
    folder.write("out.o", "precious");
    folder.refuses(&format!("clif-mcu compile {name} {options} -o out.o"), parts);
    assert_eq!(folder.read("out.o"), b"precious");
    assert_eq!(folder.ok("ls -A").lines().count(), 2);
}

#[test]
fn empty_binary_and_truncated_files() {
    for (name, text) in SAMPLES {
        refused(name, "", M3, &[name, "is empty"]);
        refused(name, b"\n\x7fELF\x01\xff\xfe\0\0", M3, &[name]);
        refused(
            name,
            &text[..text.rfind("ret").unwrap_or(text.len() - 9)],
            M3,
            &[&format!("{name}:")],
        );
    }
    refused("in.wasm", b"\0asm\x01\0\0\0\x01\x07\x01\x60", M3, &["in.wasm"]);
    refused(
        "in.wat",
        "(module\n  (func (; é ;) nonesuch))",
        M3,
        &["in.wat:2:17: unknown operator"],
    );
    refused("in.ll", b"BC\xc0\xde\x35\x14", M3, &["in.ll", "llvm-dis"]);
    refused("in.clif", "; Only a comment.\n", M3, &["in.clif:1", "defines nothing"]);
}

#[test]
fn ill_typed_input() {
    let clif = "function %f(i32) -> i8 {\nblock0(v0: i32):\n    return v0\n}\n";
    refused("in.clif", clif, M3, &["in.clif:3:", "function `f`", "must match"]);
    refused(
        "in.ll",
        LL.replace("ret i32 7", "ret i8 %letter"),
        M3,
        &["in.ll:5:", "function `main`"],
    );
    refused(
        "in.wat",
        "(module (func (result i32) (f32.const 1)))",
        M3,
        &["in.wat", "type mismatch"],
    );
}

#[test]
fn what_the_reader_of_clif_does_not_check() {
    for (body, part) in [
        ("block0:\n    return v9", "in.clif:"),
        ("block0:\n    jump block4", "in.clif:"),
        ("block0:\n    v0 = iconst.i32 0", "in.clif:"),
        ("", "in.clif:"),
        ("    fn0 = userextname5()\nblock0:\n    return", "in.clif:1"),
        ("    fn0 = %mcu_nonesuch()\nblock0:\n    call fn0()\n    return", "mcu_nonesuch"),
        ("    fn0 = %mcu_volatile_load()\nblock0:\n    call fn0()\n    return", "in.clif:4"),
        ("block0:\n    v4000000000 = iconst.i32 0\n    return", "in.clif:3"),
        ("    ss4000000000 = explicit_slot 4\nblock0:\n    return", "in.clif:2"),
    ] {
        refused("in.clif", format!("function %f() {{\n{body}\n}}\n"), M3, &[part]);
    }
}

#[test]
fn bad_definitions() {
    refused(
        "in.clif",
        format!("{CLIF}{}", &CLIF[CLIF.find("function").unwrap()..]),
        M3,
        &["`gcd` is defined twice"],
    );
    refused("in.clif", "\n; data: %a = i8 256\n", M3, &["in.clif:2", "256"]);
    refused("in.clif", CLIF.replace("i32 {", "i32 { ; mcu: aling=4"), M3, &["in.clif:4", "aling"]);
}

#[test]
fn what_cannot_fit_the_address_space() {
    let msp430 = "--target msp430-none-elf";
    let frame = |bytes: u32| {
        format!(
            "function %f() -> i32 {{\nss0 = explicit_slot {bytes}\nblock0:\nv0 = stack_addr.i32 ss0\nreturn v0\n}}"
        )
    };
    refused("in.clif", frame(70_000), msp430, &["in.clif:", "function `f`"]);
    refused("in.clif", frame(u32::MAX), M3, &["in.clif:", "function `f`"]);
    refused("in.clif", "; data: %a = zeros 16777216 zeros 1", msp430, &["in all"]);
    refused("in.clif", "; data: %a = zeros 70000", msp430, &["in.clif:1"]);
    refused("in.clif", "; data: %a = zeros 40000\n; data: %b = zeros 40000", msp430, &["address"]);
}

#[test]
fn mistyped_options() {
    for (options, part) in [
        ("", "--target"),
        ("--target thumbv7-none-eabi", "thumbv7m-none-eabi"),
        ("--target thumbv7m-none-eabi --cpu cortex-m33x", "cortex-m33"),
        ("--target thumbv7m-none-eabi --cpu cortex-m0", "thumbv6m-none-eabi"),
        ("--target thumbv7m-none-eabi --features +long-call", "long-calls"),
        ("--target thumbv7m-none-eabi --set opt_levle=none", "opt_levle"),
        ("--target thumbv7m-none-eabi --set opt_level=fast", "opt_level=fast"),
        ("--target thumbv7m-none-eabi --set regalloc_algorithm=single_pass", "regalloc_algorithm"),
        ("--target thumbv7m-none-eabi -O 2", "speed"),
    ] {
        refused("in.clif", CLIF, options, &[part]);
    }
    refused("in.txt", CLIF, M3, &["in.txt", "-x"]);
    refused("in.clif", format!("set nonesuch\n{CLIF}"), M3, &["in.clif:1", "nonesuch"]);
}

#[test]
fn files_that_cannot_be_read_or_written() {
    let folder = Folder::with("in.clif", CLIF);
    folder.ok("mkdir folder.clif; truncate -s 300M huge.clif");
    for (arguments, parts) in [
        ("absent.clif", ["cannot read `absent.clif`", "No such file"]),
        ("folder.clif", ["cannot read `folder.clif`", "directory"]),
        ("huge.clif", ["cannot read `huge.clif`", "limit of 256 MiB"]),
        ("in.clif -o absent/out.o", ["cannot write `absent/out.o`", "No such file"]),
        ("in.clif -o folder.clif", ["cannot write `folder.clif`", "directory"]),
        ("in.clif -o /dev/full", ["cannot write `/dev/full`", "No space"]),
        ("in.clif -o ./in.clif", ["./in.clif", "is the input"]),
    ] {
        folder.refuses(&format!("clif-mcu compile {arguments} {M3}"), &parts);
    }
    assert_eq!(folder.read("in.clif"), CLIF.as_bytes());
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let folder = Folder::with("in.wat", WAT);
    for (arguments, part) in [
        ("compile in.wat --header in.wat", "is the input"),
        ("compile in.wat --header ./in.o", "two outputs"),
        ("compile in.wat --header both --rust-bindings both", "two outputs"),
        ("run in.wat --keep-image in.wat", "is the input"),
    ] {
        folder.refuses(&format!("clif-mcu {arguments} {M3}"), &[part]);
    }
    assert_eq!(folder.ok("ls -A; cat in.wat"), format!("in.wat\n{WAT}"));
}

#[test]
fn a_write_that_fails_half_way_leaves_the_old_file() {
    let folder = Folder::with("in.clif", format!("; data: %big = 1 zeros 9000\n{CLIF}"));
    folder.write("out.o", "precious");
    folder.refuses(
        &format!("trap '' XFSZ; ulimit -f 4; clif-mcu compile in.clif {M3} -o out.o"),
        &["cannot write"],
    );
    assert_eq!(folder.ok("ls -A; cat out.o"), "in.clif\nout.o\nprecious");
}
