//! Handlers and interrupt masks, with real exceptions on a simulated board.

use super::*;
use std::fs;

const KINDS: [&str; 6] = ["irq", "fiq", "svc", "undefined", "prefetch_abort", "data_abort"];

/// Each handler counts its calls, and keeps a value in a register across one of its own.
fn handlers() -> String {
    let handler = |kind| {
        format!(
            "function %on_{kind}() {{\ngv0 = symbol %taken\nfn0 = %mcu_interrupt_{kind}()\nfn1 = %mend()
            block0:\nv0 = symbol_value.i32 gv0\nv1 = load.i32 aligned notrap v0\ncall fn1()
            v2 = iconst.i32 1\nv3 = iadd v1, v2\nstore aligned notrap v3, v0\nreturn\n}}\n"
        )
    };
    KINDS.map(handler).concat()
        + "function %raise_while_masked(i32) -> i32 {\ngv0 = symbol %taken\nfn0 = %mcu_critical()
        fn1 = %mcu_volatile_store(i32, i32)\nfn2 = %mcu_volatile_load(i32) -> i32\nfn3 = %pause()
        block0(v0: i32):\nv1 = iconst.i32 1\ncall fn1(v0, v1)\ncall fn3()
        v2 = symbol_value.i32 gv0\nv3 = call fn2(v2)\nreturn v3\n}"
}

fn board_passes(target: &Target, cpu: &str, skew: usize, clif: &str) -> bool {
    let Isa::Arm(features) = target.isa() else { unreachable!() };
    let doubles = features.fpu.map_or(0, |fpu| if fpu.d32 { 32 } else { 16 });
    // QEMU looks for interrupts only at a jump.
    let pause = ".text\n.global pause\n.type pause, %function\npause: bx lr";
    let source = format!(
        ".equ DOUBLES, {doubles}\n.equ SKEW, {skew}\n{}\n{pause}",
        include_str!("handlers.s")
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("board.s"), source).unwrap();
    fs::write(folder.path().join("ours.o"), object(target, clif)).unwrap();
    let qemu = format!(
        "timeout 20 qemu-system-arm -machine versatilepb -cpu {cpu} -nodefaults -display none \
         -audiodev none,id=silence -global pl041.audiodev=silence -semihosting -kernel image.elf"
    );
    let commands = [
        "llvm-mc-22 -triple=armv7a-none-eabi -mcpu=cortex-a9 -filetype=obj board.s -o board.o",
        "ld.lld-22 -N --image-base=0 --section-start=.vectors=0 -Ttext=0x1000 board.o ours.o -o image.elf",
        &qemu,
    ];
    let run = |command: &str| {
        let words: Vec<_> = command.split_whitespace().collect();
        let output = tool(words[0]).args(&words[1..]).current_dir(&folder).output().expect(command);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{target:?}: {command}: {said}");
        said
    };
    commands.map(run)[2].ends_with("passed")
}

#[test]
fn every_kind_of_handler_leaves_the_program_as_it_was() {
    // The Armv4T code runs on a later CPU, since the test needs `bkpt`.
    let boards = [
        (ARM7, "arm926"),
        (ARM11, "arm1176"),
        (R5, "cortex-r5f"),
        (A9, "cortex-a9"),
        ("armv7a-none-eabihf cpu=cortex-a9 neon=false", "cortex-a9"),
        (A9_THUMB, "cortex-a9"),
    ];
    for (words, cpu) in boards {
        for (skew, target) in levels(words).iter().enumerate() {
            assert!(board_passes(target, cpu, skew, &handlers()), "{words}, level {skew}");
        }
    }
}

#[test]
fn the_board_notices_a_wrong_return_and_a_missing_mask() {
    for (right, wrong) in [
        ("interrupt_data_abort", "interrupt_irq"),
        ("interrupt_fiq", "interrupt_svc"),
        ("interrupt_irq", "interrupt_fiq"),
        ("critical", "optimized"),
    ] {
        assert!(!board_passes(&target(A9), "cortex-a9", 0, &handlers().replace(right, wrong)));
    }
}

#[test]
fn a_linux_process_cannot_mask_interrupts() {
    for body in
        ["fn0 = %mcu_critical()\nblock0:", "fn0 = %mcu_disable_interrupts()\nblock0:\ncall fn0()"]
    {
        let file = File::parse(&format!("function %f() {{\n{body}\nreturn\n}}")).unwrap();
        let target = target("armv7-unknown-linux-gnueabihf");
        let error = target.compile_function(&file.functions[0].clif, &Default::default());
        assert!(error.unwrap_err().to_string().contains("Linux process"));
    }
}
