//! What MSP430's start-up library and GNU ld expect of an object.

use super::{Backend, Project, input};

const TRIPLE: &str = "msp430-none-elf";

#[test]
fn start_up_code_is_asked_for_as_gnu_as_does() {
    let project = Project::new(TRIPLE);
    for (source, expected) in [
        ("const int a = 1;", ""),
        ("int a = 1;", "movedata"),
        ("int a = 0;", "init_bss"),
        ("int a __attribute__((common));", "init_bss"),
        ("int a __attribute__((section(\".noinit\")));", ""),
        ("int a __attribute__((section(\".either.data\"))) = 1;", "move_highdata movedata"),
        ("int a __attribute__((section(\".upper.bss\")));", "init_highbss"),
        ("__attribute__((constructor)) void f(void) {}", "run_array run_init_array"),
        ("__attribute__((destructor)) void f(void) {}", "run_array run_fini_array"),
    ] {
        project.ir("t.c", source, "-O0");
        project.compile(Backend::Ours("size"), "t");
        // Our own references are left out of the text, so that GNU as decides.
        project.ok(&format!(
            "clif-mcu compile t.ll --target {TRIPLE} --emit asm | grep -v __crt0 >t.s
            msp430-elf-as -mcpu=msp430 t.s -o gnu.o"
        ));
        for object in ["gnu.o", "t.o"] {
            let asked =
                project.ok(&format!("msp430-elf-nm -uj {object} | sed s/__crt0_// | xargs"));
            assert_eq!(asked.trim(), expected, "{object} of {source}");
        }
    }
}

#[test]
fn only_the_start_up_code_that_is_needed_is_linked() {
    let project = Project::new(TRIPLE);
    project.ir("t.c", "int period = 1000; int main(void) { return period; }", "-O1");
    project.compile(Backend::Ours("size"), "t");
    let pieces = project.ok("for piece in movedata init_bss; do
            echo \".global __crt0_$piece; __crt0_$piece: nop\" | tr ';' '\\n' |
                msp430-elf-as -mcpu=msp430 -o $piece.o
        done
        msp430-elf-ar rcs libcrt.a movedata.o init_bss.o
        for linker in msp430-elf-ld 'ld.lld-22 --image-base=0'; do
            $linker -e main t.o libcrt.a -o image; msp430-elf-nm -j image | grep crt0
        done");
    assert_eq!(pieces, "__crt0_movedata\n".repeat(2));
}

#[test]
fn an_address_beyond_16_bits_fails_to_link() {
    let project = Project::new(TRIPLE);
    let far = "__attribute__((section(\".upper.text\")))";
    for source in [
        input("msp430x-far.c"),
        // A jump, an address with an offset, and an address in data.
        format!(
            "{far} __attribute__((noinline)) int f(int a) {{ return a + *(volatile int *)512; }} int main(int a) {{ return f(a); }}"
        ),
        format!("{far} const int table[4] = {{1, 2}}; int main(int i) {{ return table[i + 20]; }}"),
        format!(
            "{far} void f(void) {{}} void (*const p)(void) = f; int main(void) {{ return 0; }}"
        ),
    ] {
        project.ir("t.c", &source, "-O2");
        project.write("far.ld", input("msp430x-far.ld"));
        project.write("near.ld", input("msp430x-far.ld").replace("0x10004", "0x4500"));
        for (options, linker, message) in [
            ("size --cpu msp430x", "msp430-elf-ld", "truncated to fit"),
            ("size --cpu msp430x --features +lld-relocations", "ld.lld-22", "out of range"),
        ] {
            project.compile(Backend::Ours(options), "t");
            let said =
                project.ok(&format!("{linker} -T near.ld t.o; ! {linker} -T far.ld t.o 2>&1"));
            assert!(said.contains(message), "{source}\n{said}");
        }
    }
}

/// GNU ld shortens a near `br` that has a checked relocation, and moves the code after it.
#[test]
fn checking_an_address_changes_no_byte() {
    let project = Project::new(TRIPLE);
    let source = "
        int table[4];
        __attribute__((noinline)) int near(int a) { return table[a - 9000] + table[3]; }
        int main(int a) { if (a & 1) return near(a); table[1] = 0x4030; return 3; }";
    project.ir("t.c", source, "-O2");
    project.write("t.ld", "SECTIONS { .bss 0x200 : { *(.bss*) } .text 0x4400 : { *(.text*) } }");
    let [checked, plain] = ["size --cpu msp430x", "size --cpu msp430x --features +lld-relocations"]
        .map(|options| {
            project.compile(Backend::Ours(options), "t");
            project.ok("msp430-elf-ld -T t.ld t.o; msp430-elf-objdump -d a.out")
        });
    assert!(plain.contains("\tbr\t#0x44"), "{plain}");
    assert_eq!(checked, plain);
}

/// Compiles module-level assembly to `ours.o`.
fn assemble(project: &Project, cpu: &str, text: &str) {
    project.write(
        "t.ll",
        text.lines().map(|line| format!("module asm {line:?}\n")).collect::<String>(),
    );
    project.ok(&format!("clif-mcu compile t.ll --target {TRIPLE} --cpu {cpu} -o ours.o"));
}

#[test]
fn assembly_links_as_that_of_gnu_as_does() {
    let base = "jne near\njmp near+2\nmov near, data\nbr #near\nmov.b #lo(data), &data+1\n\
                .word data-2\n.long data+0x8000\n.byte small, 0\n";
    // GNU as counts a 20-bit distance from the instruction, so `!` marks what it needs taken off.
    let extended = "movx.a #far, &far+2\nmovx r5, far(r6)\nmova #far, r5\nmova r5, &far\ncalla #far\n\
                    mov #hi(far), r5\nmov #lo(far), r5\nmova data, r5\n\
                    movx far!4, far!6\naddx r5, far!4\ncalla far!2\n";
    let project = Project::new(TRIPLE);
    project.write(
        "t.ld",
        "near = 0x4200; data = 0x2401; far = 0x56788; small = 0x7f;\n\
                           SECTIONS { .text 0x4400 : { *(.text) } }",
    );
    for (cpu, text, linker) in [
        ("msp430", base.to_owned(), "msp430-elf-ld"),
        ("msp430", base.to_owned(), "ld.lld-22"),
        ("msp430x", format!("{base}{extended}"), "msp430-elf-ld"),
    ] {
        assemble(
            &project,
            cpu,
            &["!2", "!4", "!6"].iter().fold(text.clone(), |text, mark| text.replace(mark, "")),
        );
        project.write("theirs.s", text.replace('!', "-"));
        project.ok(&format!(
            "msp430-elf-as -mcpu={cpu} theirs.s -o theirs.o
            msp430-elf-ld --no-relax -T t.ld theirs.o -o theirs
            {linker} -T t.ld ours.o -o ours
            for name in ours theirs; do msp430-elf-objcopy -O binary -j .text $name; done"
        ));
        assert_eq!(project.read("ours"), project.read("theirs"), "{cpu} {linker}");
    }
}

/// GNU ld would make it longer, and leave the jump over it too short.
#[test]
fn a_jump_that_does_not_reach_fails_to_link() {
    let project = Project::new(TRIPLE);
    project.write("t.ld", "away = 0x8000; SECTIONS { .text 0x4400 : { *(.text) } }");
    for cpu in ["msp430", "msp430x"] {
        assemble(&project, cpu, "jne 1f\njmp away\n1: ret");
        let message = project.ok("! msp430-elf-ld --relax -T t.ld ours.o 2>&1");
        assert!(message.contains("truncated"), "{message}");
    }
}
