//! Pitfalls of MSP430.

use crate::support::*;
use cranelift_mcu_harness::Program;
use cranelift_mcu_harness::toolchain::{Compiler, Linker, gnu_tool, library};

#[test]
fn a_shift_ignores_the_junk_above_its_count() {
    let (mut clif, mut checks) = (String::new(), String::new());
    for (ty, c_type, mask) in [("i32", "long", 31), ("i64", "long long", 63)] {
        for (opcode, sign, operator) in
            [("ishl", "unsigned", "<<"), ("ushr", "unsigned", ">>"), ("sshr", "signed", ">>")]
        {
            let name = format!("{opcode}_{ty}");
            clif += &format!(
                "function %{name}(i8, {ty}) -> {ty} {{\nblock0(v0: i8, v1: {ty}):\nv2 = {opcode} v1, v0\nreturn v2\n}}\n"
            );
            checks += &format!("{sign} {c_type} {name}(int, {c_type});\n");
            for count in [0, 16, 33, 255] {
                let expected = format!("({sign} {c_type})-0x12345678 {operator} {}", count & mask);
                checks += &format!("bad += {name}(0x7f00 + {count}, -0x12345678) != {expected};\n");
            }
        }
    }
    let c =
        format!("_Noreturn void exit(int); int main(void) {{ int bad = 0; {checks} exit(bad); }}");
    for target in [MSP430, MSP430X].into_iter().flat_map(levels) {
        let program = with_c(&target, &clif, &c);
        succeeds(&target, program.link());
        succeeds(
            &target,
            program
                .without_runtime()
                .object(library(&target, "libgcc.a").unwrap())
                .link_with(Linker::Gnu),
        );
    }
}

/// C calls `relay`, which passes its struct on to C's `bump` and returns what that returns.
#[test]
fn small_structs_pass_both_ways_with_both_compilers() {
    for size in [2, 4, 6] {
        let last = size / 2 - 1;
        let c = format!(
            "typedef struct {{ int words[{size} / 2]; }} S; S relay(S, int);
            S bump(S s, int by) {{ s.words[{last}] += by; return s; }}
            int main(void) {{
                S s = {{ {{ 0 }} }}; s.words[{last}] = 40;
                return relay(s, 2).words[{last}] != 42 || s.words[{last}] != 40;
            }}"
        );
        for (compiler, linker, parameter, attribute) in [
            (Compiler::Gcc, Linker::Gnu, "i16".to_owned(), ""),
            (Compiler::Clang, Linker::Lld, format!("i16 sarg({size})"), "fn1 = %mcu_clang_abi()"),
        ] {
            let signature = format!("(i16 sret, {parameter}, i16)");
            let clif = format!(
                "function %relay{signature} {{\nfn0 = %bump{signature}\n{attribute}
                block0(v0: i16, v1: i16, v2: i16):\ncall fn0(v0, v1, v2)\nreturn\n}}"
            );
            let target = target(MSP430);
            let program = Program::new(&target).object(object(&target, &clif));
            let libgcc = (compiler == Compiler::Gcc).then(|| library(&target, "libgcc.a").unwrap());
            let program = libgcc.into_iter().fold(program, Program::object);
            succeeds(
                &target,
                program.object(compiler.compile(&target, &c, &[]).unwrap()).link_with(linker),
            );
        }
    }
}

#[test]
fn four_and_eight_are_not_pushed_from_the_constant_generator() {
    let clif = "function %f(i64) {\nfn0 = %g(i64, i16, i16)\nblock0(v0: i64):
        v1 = iconst.i16 4\nv2 = iconst.i16 8\ncall fn0(v0, v1, v2)\nreturn\n}";
    for target in levels(MSP430) {
        let listing = inspect(gnu_tool(&target, "objdump").arg("-d"), &object(&target, clif));
        assert!(listing.contains("#4") && listing.contains("#8"), "{listing}");
        assert!(!listing.contains("\t22 12") && !listing.contains("\t32 12"), "{listing}");
    }
}

#[test]
fn odd_addresses_link_with_gnu_ld() {
    let clif = "; data: %bytes align=2 = 1 2 3 4\n; data: %second = %bytes+1
        function %f() -> i16 {
            gv0 = symbol %bytes+1
            fn0 = %take(i32) -> i16
        block0:
            v0 = symbol_value.i32 gv0
            v1 = uload8.i16 v0
            v2 = load.i16 v0
            v3 = call fn0(v0)
            v4 = iadd v1, v2
            v5 = iadd v4, v3
            return v5
        }";
    let c = "int f(void); extern char *second; int take(char *p) { return *p + *second; } int main(void) { return f() != 0x308; }";
    for target in [MSP430, MSP430X].into_iter().flat_map(levels) {
        succeeds(&target, with_c(&target, clif, c).link_with(Linker::Gnu));
    }
}

#[test]
fn no_multiplier_is_touched_unless_asked_for() {
    let clif = "function %main(i64) -> i64 {\nblock0(v0: i64):
        v1 = imul v0, v0\nv2 = ireduce.i32 v1\nv3 = imul v2, v2\nv4 = ireduce.i16 v3\nv5 = imul v4, v4
        v6 = uextend.i64 v5\nv7 = uextend.i64 v3\nv8 = bxor v6, v7\nv9 = bxor v8, v1\nreturn v9\n}";
    for (words, touches) in [
        (MSP430, false),
        (MSP430X, false),
        (&format!("{MSP430} hwmult16"), true),
        (&format!("{MSP430X} hwmultf5"), true),
    ] {
        let target = target(words);
        let image = Program::new(&target).object(object(&target, clif)).link().unwrap();
        let listing = inspect(gnu_tool(&target, "objdump").arg("-d"), image.elf());
        let registers = ["&0x013", "&0x014", "&0x015", "&0x04c", "&0x04d", "&0x04e"];
        assert_eq!(registers.iter().any(|address| listing.contains(address)), touches, "{words}");
    }
}
