//! `clif-mcu cc` and `clif-mcu c++`.

use crate::{Folder, repository};

const CC: &str = "clif-mcu cc --target=thumbv6m-none-eabi";
const LINK: &str = "-nostdlib -fuse-ld=lld -T mps2.ld -Wl,--gc-sections";
const QEMU: &str =
    "timeout 60 qemu-system-arm -machine mps2-an385 -display none -semihosting -kernel";

const START: &str = r#"
    .syntax unified
    .section .vectors, "a"
    .word reset
    .text
    .globl reset
    .thumb_func
reset:
    bl main
    ldr r1, =SUCCESS
    adds r1, r0
    movs r0, #0x18
    bkpt 0xab
"#;
const MAIN: &str = "#include \"gcd.h\"
volatile unsigned long a = 1071000, b = 462000;
int main(void) { return gcd(a, b) != 21000; }
";
const GCD: &str = "#include \"gcd.h\"
unsigned long gcd(unsigned long a, unsigned long b) { return b ? gcd(b, a % b) : a; }
";

fn project() -> Folder {
    let folder = Folder::with("start.S", format!("#define SUCCESS 0x20026{START}"));
    folder.write("main.c", MAIN);
    folder.write("gcd.c", GCD);
    folder.write("gcd.h", "unsigned long gcd(unsigned long, unsigned long);\n");
    folder.ok(&format!("cp '{}'/examples/make/mps2.ld .", repository().display()));
    folder
}

/// Checks that LLVM's back end, which signs its objects, made no part of a file.
#[track_caller]
fn assert_ours(folder: &Folder, file: &str) {
    let signature = b"clang version";
    assert!(!folder.read(file).windows(signature.len()).any(|bytes| bytes == signature), "{file}");
}

#[test]
fn a_program_boots() {
    let folder = project();
    for options in ["-O0", "-Oz -g", "-O2 -save-temps", "-Os -flto", "-O2 -flto=thin"] {
        folder.ok(&format!(
            "{CC} {options} start.S main.c gcd.c {LINK} -lclif-mcu -o 'a \"b\" $c'
            {QEMU} 'a \"b\" $c'
            llvm-objcopy-22 --strip-debug 'a \"b\" $c' image"
        ));
        assert_ours(&folder, "image");
        assert_eq!(folder.ok("llvm-nm-22 image").contains(" gcd\n"), !options.contains("lto"));
    }
    folder.write("gcd.c", GCD.replace(": a;", ": a + 1;"));
    folder.ok(&format!("{CC} start.S main.c gcd.c {LINK} -lclif-mcu"));
    assert_eq!(folder.shell(&format!("{QEMU} a.out")).status.code(), Some(1));
}

#[test]
fn msp430_links_the_runtime_ahead_of_libgcc() {
    let folder = project();
    folder.write(
        "start.s",
        ".text\n.globl reset\nreset: mov #0x4000, r1\ncall #main\nadd #40, r12\ncall #0x181
        .section .vector, \"a\"\n.word reset\n",
    );
    folder.write(
        "link.ld",
        "ENTRY(reset) SECTIONS { .data 0x2000 : { *(.data*) } .text 0x8000 : { *(.text*) }
        .vector 0xfffe : { KEEP(*(.vector)) } }",
    );
    for (option, is_ours) in [("", false), ("-lclif-mcu", true)] {
        let output = folder.ok(&format!(
            "clif-mcu cc --target=msp430 {option} -Os start.s main.c gcd.c -nostdlib -T link.ld \
                $(msp430-elf-gcc -mcpu=msp430 -print-libgcc-file-name) -Wl,-y,__mspabi_remul 2>&1
            timeout 60 msp430-elf-run a.out || echo status $?"
        ));
        assert!(output.ends_with("status 40\n"), "{output}");
        assert_eq!(output.contains("libclif-mcu.a"), is_ours, "{output}");
    }
}

#[test]
fn the_flags_give_the_target_and_the_goal() {
    let folder = project();
    folder.write("f.c", "float f(float *x, int n) { return x[0] * x[n / 10]; }");
    for (flags, goal) in [
        ("--target=arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard -Oz", "size"),
        ("--target=arm-none-eabi -mcpu=cortex-m0 -O2", "speed"),
        ("--target=msp430 -mhwmult=f5series", "none"),
    ] {
        folder.ok(&format!(
            "clang-22 {flags} -S -emit-llvm f.c 2> /dev/null
            clif-mcu compile f.ll -O {goal} -o expected.o
            echo {flags} -c > flags; clif-mcu cc @flags f.c; cmp f.o expected.o"
        ));
    }
}

#[test]
fn the_other_modes_are_clangs() {
    let folder = project();
    assert!(folder.ok(&format!("{CC} -E main.c")).contains("unsigned long gcd("));
    assert!(folder.ok("clif-mcu cc --version").contains("clang version"));
    assert_eq!(folder.ok(&format!("{CC} -MMD -c gcd.c; cat gcd.d")), "gcd.o: gcd.c gcd.h\n");
    assert_ours(&folder, "gcd.o");
    assert!(folder.ok(&format!("{CC} -S -x c - -o - < gcd.c")).contains("gcd:"));
    folder.ok(&format!(
        "{CC} -Os -S gcd.c main.c; {CC} start.S main.s gcd.s {LINK} -lclif-mcu; {QEMU} a.out
        seq -f -DUNUSED_%g 4000 > long; {CC} @long -c gcd.c -o long.o; cmp gcd.o long.o"
    ));
}

#[test]
fn the_links_are_one_word_commands() {
    let folder = project();
    folder.write(
        "main.c",
        "template <class T> T twice(T x) { return x + x; }\nint main() { return twice(2) - 4; }",
    );
    folder.ok(&format!(
        "clif-mcu links bin; clif-mcu links bin
        bin/clif-mcu-cc --target=thumbv7m-none-eabi -c start.S
        bin/clif-mcu-c++ --target=thumbv7m-none-eabi -fno-exceptions start.o main.c {LINK}
        {QEMU} a.out"
    ));
}

#[test]
fn lto_resolves_symbols_as_lld_does() {
    let folder = project();
    folder.write(
        "main.c",
        "int from_native(void), unused(void), never(void), wrapped(void);
        __attribute__((weak)) int handler(void) { return 1; }
        int for_native(void) { return 5; }
        int __wrap_wrapped(void) { return 0; }
        struct { char bytes[200]; } to, from = { 7 };
        int main(void) {
            if (never()) return unused();
            __asm__ volatile(\"\" : : \"r\"(&from), \"r\"(&to) : \"memory\");
            to = from;
            __asm__ volatile(\"\" : : : \"memory\");
            return from_native() != 5 || handler() || wrapped() || to.bytes[0] != 8;
        }",
    );
    folder.write("merged.c", "int never(void) { return 0; } int wrapped(void) { return 1; }");
    folder.write(
        "copy.c",
        "void __aeabi_memcpy(char *to, const char *from, unsigned n) { *to = *from + 1; }",
    );
    folder
        .write("native.c", "int for_native(void); int from_native(void) { return for_native(); }");
    folder.write("handler.c", "int unused(void) { return 3; } int handler(void) { return 0; }");
    folder.ok(&format!(
        "{CC} -Oz -flto -c main.c merged.c copy.c; {CC} -Oz -c native.c handler.c start.S 2> /dev/null"
    ));
    for archive in ["rc libmixed.a", "rcT libthin.a"] {
        let name = archive.split_once("lib").unwrap().1.trim_end_matches(".a");
        // LLD would compile the bitcode even though the link has no -flto.
        let symbols = folder.ok(&format!(
            "llvm-ar-22 {archive} merged.o native.o copy.o handler.o
            {CC} start.o main.o -L. -l{name} -Wl,--wrap=wrapped {LINK}; {QEMU} a.out; llvm-nm-22 a.out"
        ));
        assert!(!symbols.contains("unused") && !symbols.contains("never"), "{symbols}");
        assert_ours(&folder, "a.out");
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    let folder = project();
    folder.write("gcd.o", "old");
    for option in [
        "-fropi",
        "-frwpi",
        "-femulated-tls",
        "-fstack-usage",
        "-gsplit-dwarf",
        "-mabi=apcs-gnu",
        "-fno-zero-initialized-in-bss",
    ] {
        folder.refuses(&format!("{CC} -g {option} -c gcd.c"), &["gcd.c", option]);
    }
    folder.refuses(&format!("{CC} -flto -fropi -c gcd.c"), &["-fropi"]);
    folder.refuses(&format!("{CC} -mllvm -arm-restrict-it -c gcd.c"), &["-arm-restrict-it"]);
    folder.refuses("clif-mcu cc --target=x86_64-linux-gnu -c gcd.c", &["--target="]);
    folder.refuses(&format!("{CC} -flto -fuse-ld=bfd gcd.c"), &["-fuse-ld=lld"]);
    folder.refuses(
        &format!(
            "clang-22 --target=thumbv6m-none-eabi -flto=thin -c main.c
            clang-22 --target=thumbv6m-none-eabi -flto=thin -c gcd.c -o thin.o
            {CC} start.S main.o thin.o {LINK}"
        ),
        &["ThinLTO"],
    );

    folder.write("bad.c", "void f(void) {\n  __asm__(\"nonsense\");\n}");
    folder.refuses(&format!("{CC} -c bad.c -o gcd.o"), &["error: bad.c: ", "nonsense"]);
    folder.refuses(&format!("{CC} -g -c bad.c -o gcd.o"), &["bad.c:2: "]);
    folder.write("bad.c", "syntax error");
    for command in ["-c bad.c -o gcd.o", "-c absent.c -o gcd.o"] {
        let output = folder.shell(&format!("{CC} {command}"));
        assert!(output.status.code() == Some(1) && !output.stderr.is_empty());
    }
    assert_eq!(folder.read("gcd.o"), b"old");
}

#[test]
fn a_missing_or_old_clang_is_explained() {
    let folder = Folder::with("old", "#!/bin/sh\necho 'Debian clang version 14.0.6'\n");
    let compile = format!("{CC} -c in.c");
    folder
        .refuses(&format!("CLIF_MCU_CLANG=./absent {compile}"), &["./absent", "install clang 22"]);
    folder.refuses(&format!("chmod +x old; CLIF_MCU_CLANG=./old {compile}"), &["14", "too old"]);
}
