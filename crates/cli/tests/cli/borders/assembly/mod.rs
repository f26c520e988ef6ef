//! Inline assembly, naked functions and assembly outside functions.

mod files;
mod mistakes;
mod random;

use super::{BACKENDS, Backend, Project, input};
use cranelift_mcu_harness::End;
use cranelift_mcu_harness::toolchain::Linker;

const M0: &str = "thumbv6m-none-eabi";
const M3: &str = "thumbv7m-none-eabi";
const M4F: &str = "thumbv7em-none-eabihf";
const A32: &str = "armv7a-none-eabihf";
const MSP430: &str = "msp430-none-elf";

impl Project {
    /// Makes `STEM.ll` with nothing but `text`, outside functions.
    fn module_assembly(&self, stem: &str, text: &str) {
        let escape = |line: &str| line.replace('\\', "\\5C").replace('"', "\\22");
        let lines = text.lines().map(|line| format!("module asm \"{}\"\n", escape(line)));
        self.write(&format!("{stem}.ll"), lines.collect::<String>());
    }

    #[track_caller]
    fn passes(&self, backend: Backend, stem: &str) {
        self.compile(backend, stem);
        let end = self.run(Linker::Gnu, &format!("{stem}.o"));
        assert_eq!(end, End::Exit(0), "{} {backend:?}", self.triple);
    }
}

#[test]
fn every_kind_of_operand_runs() {
    for (triple, level) in [(M0, "-Os"), (M3, "-O0"), (M4F, "-O2"), (A32, "-O2")] {
        let project = Project::new(triple);
        project.ir("t.c", &input("assembly/arm.c"), &format!("{level} -fomit-frame-pointer"));
        BACKENDS.into_iter().for_each(|backend| project.passes(backend, "t"));
    }
    let project = Project::new(MSP430);
    project.ir("t.c", &input("assembly/msp430.c"), "-O2");
    BACKENDS.into_iter().for_each(|backend| project.passes(backend, "t"));
}

#[test]
fn assembly_text_keeps_the_assembly() {
    for (triple, file) in [(M0, "arm.c"), (M4F, "arm.c"), (MSP430, "msp430.c")] {
        let project = Project::new(triple);
        project.ir("t.c", &input(&format!("assembly/{file}")), "-Os");
        project.ok(&format!("clif-mcu compile t.ll --target {triple} --emit asm -o t.s"));
        project.ok(&format!("clang-22 --target={triple} -c t.s"));
        assert_eq!(project.run(Linker::Lld, "t.o"), End::Exit(0), "{triple}");
    }
}

#[test]
fn a_naked_handler_finds_the_stacked_frame() {
    let source = r#"
        __attribute__((used)) static void dispatch(unsigned *frame) { frame[0] += 40; }
        __attribute__((naked)) void SVC_Handler(void) {
            __asm__("tst lr, #4\n ite eq\n mrseq r0, msp\n mrsne r0, psp\n b dispatch");
        }
        __attribute__((aligned(256))) void (*vectors[16])(void);
        int main(void) {
            vectors[11] = SVC_Handler;
            *(void *volatile *)0xe000ed08 = vectors;
            register int value __asm__("r0") = 2;
            __asm__ volatile("svc 0" : "+r"(value) : : "memory");
            return value;
        }"#;
    let project = Project::new(M3);
    project.ir("t.c", source, "-O2");
    project.exits_with(42, &["t"], "t.o");
}

#[test]
fn literals_come_nearer_in_a_long_function() {
    let source = r#"
        int main(void) {
            int x;
            __asm__ volatile("ldr %0, =0x12345678" : "=l"(x));
            __asm__ volatile(".rept 600\n nop\n .endr");
            return x != 0x12345678;
        }"#;
    let project = Project::new(M0);
    project.ir("t.c", source, "-Os");
    project.passes(Backend::Ours("size"), "t");
}

#[test]
fn each_input_has_its_own_macros_labels_and_statics() {
    let source = |name: &str, number: u32| {
        format!(
            r#"__attribute__((used)) static int count = {number};
            __asm__(".set STEP, {number}\n .macro get r\n ldr \\r, =table\n ldr \\r, [\\r]\n ldr \\r, [\\r]\n .endm\n"
                    ".data\n .balign 4\n table: .word count\n .text");
            int {name}(void) {{ int x; __asm__("get %0\n adds %0, #STEP" : "=l"(x)); return x; }}"#
        )
    };
    let project = Project::new(M3);
    project.ir("a.c", &source("a", 1), "-O2");
    project.ir("b.c", &source("b", 20), "-O2");
    project.ir("c.c", "int a(void), b(void); int main(void) { return a() + b(); }", "-O2");
    project.ok(&format!("clif-mcu compile a.ll b.ll c.ll --target {M3} -o all.o"));
    assert_eq!(project.run(Linker::Lld, "all.o"), End::Exit(42));
}

#[test]
fn link_time_optimisation_merges_assembly() {
    let weak = r#"__asm__(".text\n .weak get\n .thumb_func\n get: movs r0, #1\n bx lr");"#;
    let strong = r#"__asm__(".text\n .globl get\n .thumb_func\n get: movs r0, #0\n bx lr");"#;
    let project = Project::new(M3);
    project.module_assembly(
        "t",
        ".lto_discard get\n.weak get\nget: udf #0\n.lto_discard\n.globl get\nget: nop",
    );
    project.compile(Backend::Ours("size"), "t");
    assert!(project.ok("llvm-nm-22 t.o").contains("00000002 T get"));

    project.write("a.c", format!("{weak} int get(void); int main(void) {{ return get(); }}"));
    project.write("b.c", strong);
    project.write("c.c", input("assembly/arm.c").replace("main", "other"));
    let cc = format!("clif-mcu cc --target={M3} -Os -flto -fuse-ld=lld");
    project.ok(&format!("{cc} -c a.c b.c c.c && {cc} -nostdlib -r a.o b.o c.o -o all.o"));
    assert_eq!(project.run(Linker::Lld, "all.o"), End::Exit(0));
}

#[test]
fn rust_s_three_kinds_of_assembly_run() {
    let source = r#"
        #![no_std]
        use core::arch::{asm, global_asm, naked_asm};
        static BASE: u32 = 30;
        extern "C" fn twice(x: u32) -> u32 { x.wrapping_mul(2) }
        global_asm!(".section .text.base, \"ax\"", ".globl base", ".thumb_func", "base:",
            "ldr r0, ={}", "ldr r0, [r0]", "adds r0, #{}", "bx lr", ".ltorg", sym BASE, const 2);
        unsafe extern "C" { fn base() -> u32; }
        #[unsafe(naked)]
        extern "C" fn next(_: u32) -> u32 { naked_asm!("adds r0, #1", "bx lr") }
        #[unsafe(no_mangle)]
        extern "C" fn main() -> u32 {
            let (kept, mut x) = (unsafe { base() }, next(3));
            unsafe {
                asm!("mov r12, r0", "bl {}", sym twice, inout("r0") x, clobber_abi("C"));
                asm!("mov r8, {0}", "add {0}, r8", inout(reg) x, out("r8") _);
                asm!("adds r5, r5", inout("r5") x, out("r12") _);
                asm!("cmp {}, #32", "bne {}", in(reg) x, label { return 1 });
            }
            kept.wrapping_add(x)
        }"#;
    for triple in [M0, M4F] {
        let project = Project::new(triple);
        project.write("t.rs", source);
        project.ok(&format!(
            "rustc --edition 2024 --crate-type lib -O --target {triple} --emit llvm-ir t.rs"
        ));
        project.exits_with(64, &["t"], "t.o");
    }
}

#[test]
fn clif_has_assembly_outside_functions_and_naked_functions() {
    let source = "
        ; asm: .set STEP, 2
        ; asm: .thumb_func
        ; asm: forty: movs r0, #40; bx lr
        function %more(i32) -> i32 {
            fn0 = %mcu_naked()
            fn1 = %mcu_asm_adds_r0C_HX53X54X45X50Nbx_lr()
        block0(v0: i32):
            call fn1()
            trap user1
        }
        function %main() -> i32 {
            fn0 = %forty() -> i32
            fn1 = %more(i32) -> i32
        block0:
            v0 = call fn0()
            v1 = call fn1(v0)
            return v1
        }";
    let project = Project::new(M3);
    project.write("t.clif", source);
    project.ok(&format!("clif-mcu compile t.clif --target {M3} -o t.o"));
    assert_eq!(project.run(Linker::Gnu, "t.o"), End::Exit(42));
}

#[test]
fn stack_follows_assembly_as_far_as_it_can() {
    let project = Project::new(M3);
    let bound = |body: &str, naked: &str| {
        let source = format!(
            "void leaf(void) {{ char room[16]; __asm__ volatile(\"\" :: \"r\"(room)); }}
            {naked} void f(void) {{ __asm__ volatile(\"{body}\"); }}"
        );
        project.ir("t.c", &source, "-O2 -fomit-frame-pointer");
        project.compile(Backend::Ours("size"), "t");
        let report: serde_json::Value =
            serde_json::from_str(&project.ok("clif-mcu stack t.o --entry f --json")).unwrap();
        report["total"]["bound"].as_u64()
    };
    let naked = "__attribute__((naked))";
    assert_eq!(bound("push {r0-r3}; sub sp, #8; add sp, #8; pop {r0-r3}", ""), Some(24));
    assert_eq!(bound("push {r4, lr}; bl leaf; pop {r4, pc}", naked), Some(24));
    assert_eq!(bound("cbz r0, 1f; b leaf; 1: bx lr", naked), Some(16));
    for lost in [
        "1: push {r0}; bne 1b",
        "mov sp, r0",
        "push {r0}",
        "blx r0",
        ".inst 0xb401",
        ".short 0xb401",
        "bl other",
    ] {
        assert_eq!(bound(lost, ""), None, "{lost}");
    }
}

#[test]
fn execute_only_code_has_no_literals() {
    let source =
        r#"int x = 7; int main(void) { int *p; __asm__("ldr %0, =x" : "=r"(p)); return *p; }"#;
    let project = Project::new(M3);
    project.ir("t.c", source, "-Os -mexecute-only");
    project.compile(Backend::Ours("size"), "t");
    assert!(!project.ok("llvm-objdump-22 -d t.o").contains(".word"));
    assert_eq!(project.run(Linker::Lld, "t.o"), End::Exit(7));
}

#[test]
fn code_in_a_pushed_section_is_out_of_line() {
    let source = r#"int main(void) {
        int x;
        __asm__("movs %0, #1\n .pushsection .text\n 1: adds %0, #2\n b 2f\n .popsection\n b 1b\n 2:" : "=l"(x));
        return x;
    }"#;
    let project = Project::new(M3);
    project.ir("t.c", source, "-Os");
    project.exits_with(3, &["t"], "t.o");
}

#[test]
fn frame_rules_follow_assembly() {
    let project = Project::new(M3);
    // Each change of the rules, after the address that it holds from.
    let rules = |naked: &str, body: &str| {
        let source = format!("{naked} void f(void) {{ __asm__ volatile(\"{body}\"); }}");
        project.ir("t.c", &source, "-O2 -fomit-frame-pointer");
        project.compile(Backend::Ours("size"), "t");
        project.ok("clif-mcu compile t.ll --emit asm -o t.s && llvm-mc-22 -triple=thumbv7m t.s");
        project.ok("llvm-dwarfdump-22 --debug-frame t.o | grep -o '0x.*: CFA.*' | paste -s -d ';'")
    };
    let naked = "__attribute__((naked))";
    assert_eq!(
        rules("", "push {r0, r1}; nop; pop {r0, r1}"),
        "0x0: CFA=SP;0x2: CFA=SP+8;0x6: CFA=SP\n"
    );
    assert_eq!(
        rules("", "mov sp, r0; mov sp, r1"),
        "0x0: CFA=SP;0x2: CFA=SP: LR=undefined;0x4: CFA=SP\n"
    );
    assert_eq!(rules("", "push {r0}"), "0x0: CFA=SP;0x2: CFA=SP: LR=undefined\n");
    assert_eq!(
        rules(naked, "push {r4, lr}; bl g; pop {r4, pc}"),
        "0x0: CFA=SP;0x2: CFA=SP+8;0x6: CFA=SP+8: LR=undefined\n"
    );
    assert_eq!(
        rules(
            naked,
            "push {r4, lr}; .cfi_adjust_cfa_offset 8; .cfi_rel_offset lr, 4; bl g; pop {r4, pc}"
        ),
        "0x0: CFA=SP;0x2: CFA=SP+8: LR=[CFA-4]\n"
    );
}
