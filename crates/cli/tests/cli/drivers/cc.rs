//! `clif-mcu cc` and `clif-mcu c++`.

use super::assert_ours;
use crate::{Folder, repository};

const CC: &str = "clif-mcu cc --target=thumbv6m-none-eabi";
const LINK: &str = "-nostdlib -fuse-ld=lld -T mps2.ld -Wl,--gc-sections";
const LLD: &str = "-fuse-ld=lld";
const GNU_LD: &str = "-fuse-ld=bfd --ld-path=arm-none-eabi-ld";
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
    for (option, is_ours) in [("", false), ("-lclif-mcu", true), ("-lclif-mcu -flto", true)] {
        let output = folder.ok(&format!(
            "clif-mcu cc --target=msp430 {option} -Os start.s main.c gcd.c -nostdlib -T link.ld \
                $(msp430-elf-gcc -mcpu=msp430 -print-libgcc-file-name) -Wl,-y,__mspabi_remul 2>&1
            timeout 60 msp430-elf-run a.out || echo status $?"
        ));
        assert!(output.ends_with("status 40\n"), "{output}");
        assert_eq!(output.contains("libclif-mcu.a"), is_ours, "{output}");
        assert_eq!(folder.ok("llvm-nm-22 a.out").contains(" gcd\n"), !option.contains("lto"));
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
fn assembly_text_gives_the_same_program() {
    let folder = project();
    folder.ok("mkdir data; printf '\\1\\2\\3\\4' > data/bytes");
    folder.write("main.c", format!("{MAIN} __asm__(\".data\\n.incbin \\\"bytes\\\"\");"));
    for target in ["thumbv6m-none-eabi -Oz", "thumbv7em-none-eabihf -O2", "msp430 -Os"] {
        let [direct, through_text] = ["-c", "-S"].map(|mode| {
            folder.ok(&format!(
                "cc='clif-mcu cc --target={target} -Idata'
                $cc -g {mode} main.c gcd.c; test {mode} = -c || $cc -c main.s gcd.s
                ld.lld-22 -e main -Ttext=0x8000 -Tdata=0x9000 --image-base=0 --unresolved-symbols=ignore-all \
                    --defsym=__mspabi_remul=0x8000 main.o gcd.o
                llvm-objdump-22 -s -j .text -j .data a.out; llvm-dwarfdump-22 --debug-info --debug-line a.out"
            ))
        });
        assert!(direct.contains("is_stmt") && direct.contains("01020304"), "{direct}");
        assert_eq!(direct, through_text);
    }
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
fn lto_resolves_symbols_as_the_linker_does() {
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
    for (archive, linker) in
        [("rc libmixed.a", LLD), ("rcT libthin.a", LLD), ("rc libgnu.a", GNU_LD)]
    {
        let name = archive.split_once("lib").unwrap().1.trim_end_matches(".a");
        // LLD would compile the bitcode even though the link has no -flto.
        let symbols = folder.ok(&format!(
            "llvm-ar-22 {archive} merged.o native.o copy.o handler.o
            {CC} start.o main.o -L. -l{name} -Wl,--wrap=wrapped {LINK} {linker}; {QEMU} a.out; llvm-nm-22 a.out"
        ));
        assert!(!symbols.contains("unused") && !symbols.contains("never"), "{symbols}");
        assert_ours(&folder, "a.out");
    }
}

#[test]
fn lto_takes_clangs_thin_objects() {
    let folder = project();
    folder.ok(&format!(
        "clang-22 --target=thumbv6m-none-eabi -O2 -flto=thin -c main.c gcd.c
        {CC} start.S main.o gcd.o {LINK} -lclif-mcu -Wl,--thinlto-cache-dir=cache; {QEMU} a.out"
    ));
    assert_ours(&folder, "a.out");
}

#[test]
fn lto_follows_a_script_that_only_gnu_ld_reads() {
    let folder = project();
    folder.write(
        "main.c",
        "__attribute__((weak)) const char from_script[1]; int gcd(void), provided(void);
        int len = 3; int own(void) { return 4; }
        int main(void) { return (int)from_script != 64 || provided() != 4 || gcd() != 3; }",
    );
    folder.write("gcd.c", "extern int len; int gcd(void) { return len; }");
    folder.write("memory.ld", "MEMORY { FLASH (rx) : org = 0, len = 64K } /* INCLUDE none */");
    folder.write(
        "gnu.ld",
        "INCLUDE memory.ld
        ENTRY(reset) PROVIDE(provided = own); from_script = 64;
        SECTIONS {
          .vectors (READONLY) : { LONG(0x20004000) KEEP(*(.vectors)) } > FLASH
          .text : { */*(.none) *(.text .text.* .rodata* .data*) CREATE_OBJECT_SYMBOLS } > FLASH
          /DISCARD/ : { *(.ARM.exidx*) }
        }",
    );
    let link = format!(
        "{CC} -Os -flto start.S main.c gcd.c -nostdlib -T gnu.ld -Wl,--no-enum-size-warning,--print-memory-usage"
    );
    folder.ok(&format!("{link} {GNU_LD}; {QEMU} a.out"));
    assert!(!folder.ok("llvm-nm-22 a.out").contains(" gcd\n"));
}

#[test]
fn the_linkers_dependency_file_names_the_users_files() {
    let folder = project();
    folder.ok(&format!("{CC} -flto -c main.c gcd.c start.S; llvm-ar-22 rc libgcd.a gcd.o"));
    for linker in [LLD, GNU_LD] {
        let rules = folder.ok(&format!(
            "{CC} start.o main.o libgcd.a {LINK} {linker} -lclif-mcu -Wl,--dependency-file=link.d
            cat link.d"
        ));
        let mut inputs = Vec::from_iter(rules.lines().filter_map(|line| line.strip_suffix(':')));
        inputs.sort();
        inputs.dedup();
        assert_eq!(inputs, ["libgcd.a", "main.o", "mps2.ld", "start.o"], "{rules}");
        assert!(rules.starts_with("a.out: \\\n"), "{rules}");
    }
}

#[test]
fn warning_options_reach_the_back_end() {
    let folder = Folder::with(
        "f.c",
        "void old(char *) __attribute__((warning(\"no\")));\nvoid f(void) { char a[99]; old(a); }",
    );
    let compile = format!("{CC} -g -Wframe-larger-than=50 f.c");
    for (options, succeeds, warnings) in [
        ("", true, 2),
        ("-Werror -w", true, 0),
        ("-Werror", false, 0),
        ("-Werror -Wno-error", true, 2),
        ("-Werror=frame-larger-than -Wno-attribute-warning", false, 0),
        ("-Werror -Wno-error=frame-larger-than= -Wno-attribute-warning", true, 1),
    ] {
        for compile in [&compile, &compile.replace("clif-mcu cc", "clang-22")] {
            let output = folder.shell(&format!("rm -f f.o; {compile} {options} -c; test -f f.o"));
            let messages = String::from_utf8_lossy(&output.stderr);
            let count = messages
                .lines()
                .filter(|it| it.contains("warning: ") && it.contains("f.c:2"))
                .count();
            assert_eq!(
                (output.status.success(), count),
                (succeeds, warnings),
                "{compile} {options}\n{messages}"
            );
        }
    }
    let link = "-flto -fuse-ld=lld -nostdlib -Wl,-e,f,--defsym=old=0,--fatal-warnings";
    folder.refuses(&format!("{compile} {link}"), &["f.c:2", "attribute-warning"]);
}

#[test]
fn variables_that_are_used_together_share_an_address() {
    let folder = project();
    folder.write(
        "main.c",
        r#"static volatile char byte;
        static volatile long long wide;
        static volatile short half, one = 1, two = 2;
        static volatile int a, b, dead, also_dead, large[9], *const pointer = &b;
        __attribute__((used)) static volatile int used;
        volatile int public;
        static volatile int aliased; extern volatile int alias __attribute__((alias("aliased")));
        static void callback(void) { dead++; }
        static void (*volatile hook)(void) = callback;
        void unused(void) { dead = also_dead + one; hook(); }
        int main(void) {
            volatile int *volatile through = pointer;
            a = 3, byte = 4, wide = 5, half = 6, *through = 7, large[8] = 8, used = 9, public = 10, alias = 11;
            return a + byte + wide + half + b + large[8] + used + public + aliased + one + two != 66;
        }"#,
    );
    let sections = |options: &str| {
        let symbols = folder.ok(&format!(
            "{CC} {options} -c main.c; {CC} start.S main.o -nostdlib {LLD} -T ram.ld -Wl,--gc-sections
            {QEMU} a.out; llvm-nm-22 a.out"
        ));
        assert!(
            ["dead", "hook", "callback"].iter().all(|name| !symbols.contains(name)),
            "{symbols}"
        );
        folder.ok(r"llvm-readelf-22 -S main.o | grep -oE ' \.(bss|data)\.\w+' | sort | tr -d '\n'")
    };
    folder.ok("sed 's/^  .DISCARD/  .data 0x20000000 : { *(.data* .bss*) }\\n&/' mps2.ld > ram.ld");
    assert_eq!(
        sections("-Oz"),
        " .bss.alias .bss.also_dead .bss.byte .bss.large .bss.public .bss.used .data.hook .data.one"
    );
    for options in ["-Oz -mno-global-merge", "-Os"] {
        assert_eq!(sections(options).matches(" .").count(), 14);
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
