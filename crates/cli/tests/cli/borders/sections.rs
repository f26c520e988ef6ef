//! Sections, groups, common symbols and build attributes.

use super::{BACKENDS, Backend, LINKERS, Project, input};
use cranelift_mcu_harness::End;

const TRIPLES: [&str; 2] = ["thumbv7em-none-eabihf", "msp430-none-elf"];

#[test]
fn the_pragma_names_sections() {
    let source = r#"
        #pragma clang section bss=".dma_bss" data=".fast_data" rodata=".calibration" text=".ramfunc"
        char ring[64];
        int gain = 3;
        const int offsets[2] = {5, 6};
        int sample(int i) { return ring[i] * gain + offsets[i & 1]; }"#;
    for triple in TRIPLES {
        let project = Project::new(triple);
        project.ir("t.c", source, "-O1");
        for backend in BACKENDS {
            project.compile(backend, "t");
            let places = project.ok("llvm-nm-22 -g --defined-only -f sysv t.o | tr -d ' ' |
                awk -F '|' 'NF > 6 && $1 !~ /^__/ { print $1, $3, $7 }'");
            let expected =
                "gain D .fast_data\noffsets R .calibration\nring B .dma_bss\nsample T .ramfunc\n";
            assert_eq!(places, expected, "{triple} {backend:?}");
        }
    }
}

#[test]
fn one_copy_of_a_comdat_is_linked() {
    for triple in TRIPLES {
        let project = Project::new(triple);
        project.write("comdat.hpp", input("comdat.hpp"));
        for file in ["comdat-a.cpp", "comdat-b.cpp"] {
            project.ir(file, &input(file), "-O2 -std=c++17 -fhosted");
        }
        project.exits_with(1, &["comdat-a", "comdat-b"], "--no-gc-sections comdat-a.o comdat-b.o");
    }
}

/// The copy that is dropped has a frame size, unwind tables, lines, a constructor and a local.
#[test]
fn all_that_belongs_to_a_comdat_goes_with_it() {
    let header = "
        extern int made;
        [[gnu::noinline, gnu::retain, gnu::used]] inline int next() { return ++made; }
        inline int first = next();";
    let main = format!("{header} int made; int main() {{ return 10 * first + next(); }}");
    for (triple, options) in [(TRIPLES[0], "size -g --unwind-tables"), (TRIPLES[1], "size -g")] {
        let project = Project::new(triple);
        let clang = "-Os -std=c++17 -fhosted -fno-exceptions -fno-threadsafe-statics";
        project.ir("a.cpp", header, clang);
        project.ir("b.cpp", &main, clang);
        project.clang("unwinder.c", "void __aeabi_unwind_cpp_pr0(void) {}", "-c");
        let check = |form| {
            for linker in LINKERS {
                let end = project.run(linker, "a.o b.o unwinder.o");
                assert_eq!(end, End::Exit(12), "{triple} {form} {linker:?}");
            }
        };
        ["a", "b"].iter().for_each(|stem| project.compile(Backend::Ours(options), stem));
        check("object");
        let run = project.shell(&format!("clif-mcu run a.ll b.ll --target {triple}"));
        assert_eq!(run.status.code(), Some(12));
        project.ok(&format!(
            "for stem in a b; do
                clif-mcu compile $stem.ll --target {triple} --emit asm -o $stem.s
                clang-22 --target={triple} -c $stem.s
            done"
        ));
        check("text");
    }
}

#[test]
fn the_largest_common_symbol_wins() {
    for triple in TRIPLES {
        let project = Project::new(triple);
        project.ir("small.c", "char buf[4];", "-O2 -fcommon");
        project.ir("large.c", "char buf[64]; int main(void) { return ++buf[63]; }", "-O2 -fcommon");
        for backend in BACKENDS {
            ["small", "large"].iter().for_each(|stem| project.compile(backend, stem));
            let size = project
                .ok("ld.lld-22 --image-base=0 -e main small.o large.o; llvm-nm-22 -S -t d a.out | grep buf");
            assert_eq!(size.split(' ').nth(1), Some("00000064"), "{triple} {backend:?}");
        }
        let status =
            project.shell(&format!("clif-mcu run small.ll large.ll --target {triple}")).status;
        assert_eq!(status.code(), Some(1));
    }
}

#[test]
fn gnu_ld_sees_a_clash_of_sizes_in_objects_and_in_text() {
    let project = Project::new(TRIPLES[0]);
    project.ir("short.c", "void f(void) {}", "-fshort-enums -fshort-wchar");
    project.clang("long.c", "void g(void) {}", "-c");
    let compile = format!("clif-mcu compile short.ll --target {}", TRIPLES[0]);
    for make in [compile.clone(), format!("{compile} --emit asm | arm-none-eabi-as -o short.o")] {
        let said = project.ok(&format!("{make}; arm-none-eabi-ld -e f long.o short.o 2>&1"));
        assert!(said.contains("2-byte wchar_t") && said.contains("variable-size enums"), "{said}");
    }
}

#[test]
fn what_elf_cannot_say_is_refused() {
    let project = Project::new(TRIPLES[0]);
    for (ir, message) in [
        ("$a = comdat largest\n@a = global i8 0, comdat", "`largest`"),
        ("@a = global i8 0, comdat($b)", "`$b` is not defined"),
        ("@a = common global i8 1", "`common`"),
        (
            "@a = global i8 0, !associated !0\n@b = external global i8\n!0 = !{ptr @b}",
            "`!associated`",
        ),
    ] {
        project.write("t.ll", ir);
        project.refuses(&format!("clif-mcu compile t.ll --target {}", TRIPLES[0]), &[message]);
    }
}

#[test]
fn a_retained_alias_keeps_its_original() {
    let ir = "@original = global i32 1
        @llvm.used = appending global [1 x ptr] [ptr @alias]
        @alias = alias i32, ptr @original";
    let text = crate::Folder::with("t.ll", ir)
        .ok("clif-mcu compile t.ll --target thumbv7m-none-eabi --emit asm");
    assert!(text.contains(".data.original,\"awR\""), "{text}");
}
