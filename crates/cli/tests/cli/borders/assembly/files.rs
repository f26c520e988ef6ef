//! Whole files, against what llvm-mc makes of them, or GNU as on MSP430.

use super::{A32, Backend, M0, M4F, MSP430, Project, input};

/// Sections go in the order of their names, wherever an object has them.
const SCRIPT: &str = "outside = 0x8001; __aeabi_unwind_cpp_pr0 = 1; __aeabi_unwind_cpp_pr1 = 1;
    SECTIONS {
        .ARM.exidx 0x1000 : { *(.ARM.exidx*) }
        .all 0x2000 : { *(SORT(.text*) SORT(.vectors)) *(SORT(.ARM.extab*)) *(SORT(.rodata*)) *(.data) *(.table) *(.other) }
        .bss : { *(.zeros) *(.bss) *(COMMON) }
    }";

/// The linked bytes and symbols of `STEM.o`, and its sections and relocations.
fn describe(project: &Project, stem: &str) -> String {
    let is_msp430 = project.triple == MSP430;
    let linker = if is_msp430 { "msp430-elf-ld" } else { "ld.lld-22 --no-merge-exidx-entries" };
    // On MSP430, GNU as leaves even the jumps within a section to the linker.
    let relocations = if is_msp430 { "0" } else { "/R_/" };
    project.ok(&format!(
        "{linker} -T t.ld -e 0 {stem}.o -o {stem}.elf
        llvm-objdump-22 -s -j .all -j .ARM.exidx {stem}.elf 2>/dev/null | tail -n +4
        llvm-readelf-22 -sW {stem}.elf | awk '$4 != \"SECTION\" && $4 != \"FILE\" && $8 !~ /^([$]|.L|__crt0|$)/ {{ print $8, $2, $3, $4, $5, $6 }}' | sort
        llvm-readelf-22 -SW {stem}.o | cut -d] -f2 | awk '$7 ~ /A/ && $5 != \"000000\" {{ print $1, $2, $5, $7 }}' | sort
        llvm-objcopy-22 --strip-debug {stem}.o {stem}.stripped
        llvm-readelf-22 -r {stem}.stripped | awk '{relocations} {{ print $1, $3 }}' | sort"
    ))
}

#[test]
fn files_assemble_as_other_assemblers_have_them() {
    let files = [
        (M4F, "directives"),
        (M4F, "thumb2"),
        (M4F, "linking"),
        (M0, "thumb1"),
        (A32, "a32"),
        (MSP430, "directives"),
        (MSP430, "msp430"),
    ];
    for (triple, name) in files {
        let (project, mut text) = (Project::new(triple), input(&format!("assembly/{name}.s")));
        if triple == MSP430 {
            // GNU as has no octal numbers on this target.
            text = text.replace("017", "15").replace(" %", " @").replace("17 @ 5", "17 % 5");
        }
        project.write("t.ld", SCRIPT);
        project.write("theirs.s", &text);
        project.ok(&match triple {
            MSP430 => "msp430-elf-as -mcpu=msp430 theirs.s -o theirs.o".into(),
            _ => format!("llvm-mc-22 -arm-add-build-attributes -triple={triple} {} -filetype=obj theirs.s -o theirs.o", if triple == M4F { "-mcpu=cortex-m4" } else { "" }),
        });
        project.module_assembly("ours", &text);
        project.compile(Backend::Ours("size"), "ours");
        ["ours", "theirs"]
            .into_iter()
            .for_each(|stem| project.write(&format!("{stem}.txt"), describe(&project, stem)));
        assert!(project.read("ours.txt").len() > 200);
        project.ok(&format!("diff ours.txt theirs.txt # {triple} {name}"));

        if name == "thumb2" {
            let rows = |stem| {
                project.ok(&format!(
                    "llvm-dwarfdump-22 --debug-frame {stem}.elf | grep -E -o 'pc=.*|0x.*: CFA.*'"
                ))
            };
            assert_eq!(rows("ours"), rows("theirs"));
        }

        // Line ends make no difference.
        let first = project.read("ours.o");
        project.write(
            "ours.ll",
            String::from_utf8(project.read("ours.ll")).unwrap().replace("\"\n", "\\0D\"\n"),
        );
        project.compile(Backend::Ours("size"), "ours");
        assert!(project.read("ours.o") == first);
    }
}

#[test]
fn files_are_included() {
    let project = Project::new(M0);
    project.write("blob", "abcdef");
    project.write("more.inc", ".macro two\n.byte 50\n.endm");
    project.module_assembly("t", ".data\n.include \"more.inc\"\ntwo\n.incbin \"blob\", 1, 3");
    project.compile(Backend::Ours("size"), "t");
    assert_eq!(project.ok("llvm-objcopy-22 -O binary -j .data t.o -"), "2bcd");
}
