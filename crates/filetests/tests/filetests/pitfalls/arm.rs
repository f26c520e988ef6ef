//! Pitfalls of 32-bit Arm.

use crate::support::*;
use cranelift_mcu_filetests::Options;
use cranelift_mcu_harness::toolchain::{self, Compiler, Linker, gnu_tool, library};
use cranelift_mcu_harness::{End, Program};

#[test]
fn far_branches_and_tail_calls_use_only_armv6m_instructions() {
    let padding: String = (10..1110).map(|index| format!("v{index} = call fn0(v1)\n")).collect();
    let clif = format!(
        "function %leaf(i32, i32) -> i32 tail {{\nfn0 = %mcu_volatile_load(i32) -> i8
        block0(v0: i32, v1: i32):\nbrif v0, block1, block2\nblock1:\n{padding}jump block2\nblock2:\nreturn v0\n}}
        function %onward(i32, i32) -> i32 tail {{\nfn0 = %leaf(i32, i32) -> i32 tail
        block0(v0: i32, v1: i32):\nreturn_call fn0(v0, v1)\n}}"
    );
    let c = "int onward(int, void *), byte; int main(void) { return onward(0, &byte) + onward(5, &byte) - 5; }";
    for target in levels(M0) {
        let listing = inspect(
            toolchain::tool("llvm-objdump-22").args(["-d", "--mcpu=cortex-m0"]),
            &object(&target, &clif),
        );
        assert!(
            listing.contains("ldrb") && !listing.contains("unknown") && !listing.contains(".w\t"),
            "{listing}"
        );
        succeeds(&target, with_c(&target, &clif, c).link());
    }
}

#[test]
fn a_leaf_that_its_calls_to_trap_handlers_make_long_saves_its_return_address() {
    let check = |at| {
        let next = at + 1;
        format!(
            "block{at}:\nv{at} = iconst.i32 {at}\nv1{at} = icmp eq v0, v{at}
            brif v1{at}, block1{at}, block{next}\nblock1{at}:\ntrap user{at}\n"
        )
    };
    let checks: String = (100..250).map(check).collect();
    let clif = format!(
        "function %leaf(i32, i32) -> i32 {{\nfn0 = %mcu_traps_to_on_trap()
        block0(v0: i32, v1: i32):\nbrif v1, block100, block2\n{checks}
        block250:\nreturn v1\nblock2:\nreturn v0\n}}"
    );
    for target in levels(&format!("{M0} long_calls execute_only")) {
        let listing =
            inspect(toolchain::tool("llvm-objdump-22").arg("-d"), &object(&target, &clif));
        assert!(listing.contains("\tbl\t") && listing.contains("pc}"), "{listing}");
    }
}

#[test]
fn hard_float_code_agrees_with_each_library_on_registers() {
    let clif = "function %convert(i64) -> f32 {\nblock0(v0: i64):\nv1 = fcvt_from_sint.f32 v0\nreturn v1\n}
        function %floor_plus(f64, f64) -> f64 {\nblock0(v0: f64, v1: f64):\nv2 = floor v0\nv3 = fadd v2, v1\nreturn v3\n}";
    let c = "float convert(long long); double floor_plus(double, double);
        int main(void) { return (convert(1234) != 1234) + 2 * (floor_plus(-2.5, 0.25) != -2.75); }";
    let target = target(M4F);
    let program = with_c(&target, clif, c);
    succeeds(&target, program.link());
    let libraries = ["libm.a", "libgcc.a"].map(|name| library(&target, name).unwrap());
    succeeds(
        &target,
        libraries
            .into_iter()
            .fold(program.without_runtime(), Program::object)
            .link_with(Linker::Gnu),
    );
}

#[test]
fn the_stack_is_aligned_at_every_call() {
    let (mut clif, mut calls) = (String::new(), String::new());
    for (arguments, kept) in
        (0..=9).flat_map(|arguments| (0..=8).map(move |kept| (arguments, kept)))
    {
        let name = format!("f{arguments}_{kept}");
        let loads: String =
            (10..10 + kept).map(|index| format!("v{index} = call fn1(v0)\n")).collect();
        let stores: String =
            (10..10 + kept).map(|index| format!("call fn2(v0, v{index})\n")).collect();
        let [types, values] = ["i32", "v0"].map(|word| vec![word; arguments].join(", "));
        clif += &format!(
            "function %{name}(i32) -> i32 {{\nfn0 = %misalignment({types}) -> i32
            fn1 = %mcu_volatile_load(i32) -> i32\nfn2 = %mcu_volatile_store(i32, i32)
            block0(v0: i32):\n{loads}v1 = call fn0({values})\n{stores}v2 = ineg v1\nreturn v2\n}}\n"
        );
        calls += &format!("int {name}(int *); bad |= {name}(&word);\n");
    }
    let c = format!(
        r#"__attribute__((naked)) void misalignment(void) {{ __asm__("mov r0, sp; lsl r0, #29; bx lr"); }}
        int word; int main(void) {{ int bad = 0; {calls} return bad; }}"#
    );
    for target in [M0, M3].into_iter().flat_map(levels) {
        succeeds(&target, with_c(&target, &clif, &c).link());
    }
}

#[test]
fn a_slot_is_aligned_whatever_the_stack_pointer_is() {
    let clif = "function %slot() -> i32 {\nss0 = explicit_slot 4, align = 16\nblock0:\nv0 = stack_addr.i32 ss0\nreturn v0\n}";
    let c = r#"unsigned slot(void);
        __attribute__((naked)) unsigned eight_deeper(void) { __asm__("push {r4, lr}; bl slot; pop {r4, pc}"); }
        int main(void) { return (slot() | eight_deeper()) % 16; }"#;
    for target in [M0, M3].into_iter().flat_map(levels) {
        succeeds(&target, with_c(&target, clif, c).link());
    }
}

#[test]
fn addresses_built_from_immediates_link_with_any_offset() {
    let (mut clif, mut checks) = (String::new(), String::new());
    for (index, offset) in [0, 8, -4, 0x12345, -0x12345].into_iter().enumerate() {
        clif += &format!(
            "function %f{index}() -> i32 {{\ngv0 = symbol %far{offset:+}\nblock0:\nv0 = symbol_value.i32 gv0\nreturn v0\n}}\n"
        );
        checks += &format!(
            "int f{index}(void); if (f{index}() != 0x2001fff8 + {offset}) return {index} + 1;\n"
        );
    }
    let c = format!(
        r#"__asm__(".global far; far = 0x2001fff8"); int main(void) {{ {checks} return 0; }}"#
    );
    for (words, relocation) in [(M3, "MOVT"), ("thumbv8m.base-none-eabi", "MOVT"), (M0, "ALU_ABS")]
    {
        let target = target(&format!("{words} execute_only"));
        assert!(
            inspect(gnu_tool(&target, "readelf").arg("-rW"), &object(&target, &clif))
                .contains(relocation)
        );
        let program = with_c(&target, &clif, &c);
        for image in
            [program.link(), program.link_with(Linker::Gnu), program.link_with(Linker::Lld)]
        {
            succeeds(&target, image);
        }
    }
}

#[test]
fn position_independent_code_runs_at_two_addresses() {
    let clif = "function %f(i32, i64) -> i64 {
        block0(v0: i32, v1: i64):
            br_table v0, block1, [block4, block2, block3, block5, block6, block7]
        block4:
            jump block1
        block5:
            jump block1
        block6:
            jump block3
        block7:
            jump block2
        block1:
            return v1
        block2:
            v2 = uextend.i64 v0
            v3 = sdiv v1, v2
            return v3
        block3:
            v4 = fcvt_from_sint.f64 v1
            v5 = f64const 0x1.8p1
            v6 = fmul v4, v5
            v7 = fcvt_to_sint_sat.i64 v6
            return v7
        }";
    let c = "typedef long long F(int, long long); F f; unsigned copy[8192];
        static int check(F *f) { return f(0, 9) != 9 || f(5, -50) != -10 || f(4, 7) != 21; }
        int main(void) {
            volatile unsigned *volatile flash = 0;
            for (int i = 0; i < 8192; i++) copy[i] = flash[i];
            return check(f) + 2 * check((F *)((unsigned)copy + (unsigned)f));
        }";
    for target in [M0, M3].map(|words| target(&format!("{words} is_pic"))) {
        let relocations = inspect(
            gnu_tool(&target, "objdump").args(["-r", "-j", ".text.f"]),
            &object(&target, clif),
        );
        assert!(relocations.contains("THM_CALL") && !relocations.contains("ABS"), "{relocations}");
        succeeds(&target, with_c(&target, clif, c).link());
    }
}

/// `runtests/unaligned.clif` passes on these cores, which shows nothing unless they can fault.
#[test]
fn the_simulators_fault_on_unaligned_wide_accesses() {
    for (words, instruction) in [
        (M0, "ldr r0, [%0]"),
        (M3, "ldrd r0, r1, [%0]"),
        (M3, "ldm %0, {r0, r1}"),
        (M4F, "vldr s0, [%0]"),
    ] {
        let c = format!(
            r#"int words[4]; int main(int offset, char **unused) {{
                __asm__ volatile("{instruction}" : : "r"((char *)words + offset) : "r0", "r1");
                return 0;
            }}"#
        );
        let target = target(words);
        let image =
            Program::new(&target).object(Compiler::Gcc.compile(&target, &c, &[]).unwrap()).link();
        let outcomes = image.unwrap().run_cases(2).unwrap();
        assert!(
            outcomes[0].end == End::Exit(0) && matches!(outcomes[1].end, End::Fault(_)),
            "{instruction}"
        );
    }
}

#[test]
fn advanced_simd_does_not_flush_subnormals() {
    let text = "test run\ntarget thumbv7neon-unknown-linux-gnueabihf
        function %add(f32) -> f32, i32 {
        block0(v0: f32):
            v1 = splat.f32x4 v0
            v2 = fadd v1, v1
            v3 = fcmp gt v2, v1
            v4 = extractlane v2, 3
            v5 = extractlane v3, 2
            v6 = fadd v4, v0
            return v6, v5
        }
        ; run: %add(0x1.0p-149) == [0x1.8p-148, -1]";
    passes(text, &Options::default());
}

#[test]
fn a_function_that_calls_links_with_no_library() {
    let clif = "function %_start() {\nfn0 = %_start()\nblock0:\ncall fn0()\ncall fn0()\nreturn\n}";
    let (target, folder) = (target(M3), tempfile::tempdir().unwrap());
    for collect in ["--gc-sections", "--no-gc-sections"] {
        for mut linker in [gnu_tool(&target, "ld"), toolchain::tool("ld.lld-22")] {
            linker
                .args(["-nostdlib", "--fatal-warnings", collect, "-o"])
                .arg(folder.path().join("image"));
            assert_eq!(inspect(&mut linker, &object(&target, clif)), "");
        }
    }
}
