//! An interrupt may come at any instruction: nothing is kept below the stack pointer, and an
//! atomic update loses nothing.

use crate::support::*;
use cranelift_mcu_harness::toolchain::{self, Compiler, gnu_tool};
use cranelift_mcu_harness::{Board, End, Image, Program};
use std::collections::BTreeSet;
use std::fs;

const WORK: &str = include_str!("interrupts.clif");

/// Case N runs `work` with one interrupt after N ticks, and writes where that interrupt came.
const SYSTICK: &str = r#"
    #define SYSTICK ((volatile unsigned *)0xe000e010)
    unsigned work(unsigned), place;
    extern volatile unsigned shared;
    void harness_write(const void *, unsigned);

    void tick(unsigned *frame) {
        SYSTICK[0] = 0;
        *(volatile unsigned *)0xe000ed04 = 1 << 25; /* forget a second tick */
        place = frame[6];
        shared += 256;
        volatile unsigned scribble[64];
        for (int i = 0; i < 64; i++) scribble[i] = 0xdeadbeef;
    }
    __attribute__((naked)) void SysTick_Handler(void) { __asm__("mov r0, sp; ldr r1, =tick; bx r1"); }

    int main(int delay, char **unused) {
        shared = 0;
        SYSTICK[1] = delay + 1, SYSTICK[2] = 0, SYSTICK[0] = 7;
        unsigned result = work(12);
        while (SYSTICK[0] & 1) {}
        harness_write(&place, 4);
        return result != 14 ? 1 : shared != 257 ? 2 : 0;
    }"#;

/// Each case's end, and the addresses that were interrupted.
fn interrupt_everywhere(image: Image) -> (Vec<End>, BTreeSet<u32>) {
    // An instruction takes 64 ns, which is longer than a tick, so no instruction is passed over.
    let outcomes = image.simulator_options(&["-icount", "shift=6"]).run_cases(1200).unwrap();
    let places = outcomes
        .iter()
        .filter_map(|outcome| Some(u32::from_le_bytes(*outcome.output.first_chunk()?)));
    (outcomes.iter().map(|outcome| outcome.end.clone()).collect(), places.collect())
}

#[test]
fn cortex_m() {
    for target in [&format!("{M0} mask_atomics"), M0, M3].into_iter().flat_map(levels) {
        let image = with_c(&target, WORK, SYSTICK).link().unwrap();
        let listing = inspect(gnu_tool(&target, "objdump").arg("--disassemble=leaf"), image.elf());
        let (ends, places) = interrupt_everywhere(image);
        assert!(ends.iter().all(|end| *end == End::Exit(0)), "{target:?}: {ends:?}");
        // `leaf` has no branch, so every one of its instructions must have been interrupted.
        let instructions: Vec<_> =
            (listing.lines().filter(|line| !line.contains(".word") && !line.contains("nop")))
                .filter_map(|line| u32::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok())
                .collect();
        assert!(
            instructions.len() > 3 && instructions.iter().all(|address| places.contains(address)),
            "{listing}"
        );
    }
}

#[test]
fn the_cortex_m_check_sees_both_faults() {
    let target = target(M3);
    let faulty = r#"volatile unsigned shared;
        unsigned work(unsigned x) {
            __asm__ volatile("str %0, [sp, #-4]; nop; ldr %0, [sp, #-4]" : "+r"(x));
            shared++;
            return x + 2;
        }"#;
    let objects =
        [faulty, SYSTICK].map(|source| Compiler::Gcc.compile(&target, source, &[]).unwrap());
    let (ends, _) = interrupt_everywhere(
        objects.into_iter().fold(Program::new(&target), Program::object).link().unwrap(),
    );
    assert!(ends.contains(&End::Exit(1)) && ends.contains(&End::Exit(2)));
}

/// Whether `main` still sets its mark when what lies below the stack pointer is overwritten after
/// every instruction.
fn survives_on_msp430(program: Program, target: &cranelift_mcu::Target) -> bool {
    let main = "long work(long);
        int main(void) { *(volatile int *)0x300 = work(12) == 14 ? 0x600d : 0xbad; for (;;) {} }";
    let image = program.object(Compiler::Gcc.compile(target, main, &[]).unwrap()).link().unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("image.elf"), image.elf()).unwrap();
    let simulate = |steps: String| {
        let start = Board::of(target).flash.start;
        let script = format!("load image.elf\nset 0 {start:#x}\n{steps}md 0x300 2\n");
        fs::write(folder.path().join("script"), script).unwrap();
        let mut simulator = toolchain::tool("mspdebug");
        simulator.current_dir(&folder).args(["-n", "sim", "read script"]);
        String::from_utf8(toolchain::output(&mut simulator).unwrap()).unwrap()
    };
    // A script cannot read a register, so a first run finds the stack pointer after each step.
    let trace = simulate("step\n".repeat(800));
    let pointers =
        trace.split("( SP: ").skip(2).map(|rest| u32::from_str_radix(&rest[..5], 16).unwrap());
    let output = simulate(
        pointers.map(|pointer| format!("step\nfill {:#x} 16 0x5a\n", pointer - 16)).collect(),
    );
    let mark = output.lines().last().unwrap();
    assert!(mark.contains("0d 60") || mark.contains("ad 0b"), "`main` did not finish: {mark}");
    mark.contains("0d 60")
}

#[test]
fn msp430() {
    for target in levels(MSP430) {
        assert!(survives_on_msp430(Program::new(&target).object(object(&target, WORK)), &target));
    }
}

#[test]
fn the_msp430_check_sees_a_value_below_the_stack_pointer() {
    let target = target(MSP430);
    let faulty = ".global work\nwork: incd r12\nmov r12, -2(r1)\nmov -2(r1), r12\nret\n";
    assert!(!survives_on_msp430(
        Program::new(&target).object(Compiler::Gcc.assemble(&target, faulty).unwrap()),
        &target
    ));
}
