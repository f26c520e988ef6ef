//! What a function's attributes, name and section ask of its code.

use super::{Backend, Project, input};
use cranelift_mcu_harness::End;
use cranelift_mcu_harness::toolchain::Linker;

const M0: &str = "thumbv6m-none-eabi";
const M3: &str = "thumbv7m-none-eabi";
const M4F: &str = "thumbv7em-none-eabihf";
const A32: &str = "armv7a-none-eabi";
const MSP430: &str = "msp430-none-elf";
const LEVELS: [Backend; 2] = [Backend::Ours("size"), Backend::Ours("speed")];

impl Project {
    /// Each instruction of a function, with single spaces, and each relocation on a line after it.
    fn instructions(&self, object: &str, function: &str) -> Vec<String> {
        let options = "--no-show-raw-insn --no-leading-addr --no-print-imm-hex";
        let text = self.ok(&format!(
            "llvm-objdump-22 -dr {options} --disassemble-symbols={function} {object}"
        ));
        let lines = text.lines().skip_while(|line| !line.ends_with(">:")).skip(1);
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// The size of each access that a function makes, other than to its stack or its literals.
    fn access_sizes(&self, object: &str, function: &str) -> Vec<u32> {
        let size = |line: &String| {
            let (mnemonic, operands) = line.split_once(' ')?;
            assert!(!operands.contains("R_"), "{function} calls or refers to {operands}");
            if self.triple == MSP430 {
                let operands = operands.replace("(r1)", "").replace("(sp)", "");
                let size = if mnemonic.ends_with(".b") { 1 } else { 2 };
                return operands.contains(['(', '@', '&']).then_some(size);
            }
            let base = operands.split_once('[')?.1;
            (!base.starts_with("sp") && !base.starts_with("pc")).then(|| {
                match mnemonic.trim_end_matches(".w").chars().last() {
                    Some('b') => 1,
                    Some('h') => 2,
                    _ if mnemonic.ends_with('d') || operands.starts_with('d') => 8,
                    _ => 4,
                }
            })
        };
        self.instructions(object, function).iter().filter_map(size).collect()
    }

    #[track_caller]
    fn ours_exits_with_zero(&self, stem: &str, objects: &str) {
        for level in LEVELS {
            self.compile(level, stem);
            assert_eq!(self.run(Linker::Gnu, objects), End::Exit(0), "{} {level:?}", self.triple);
        }
    }
}

#[track_caller]
fn assert_has(instructions: &[String], parts: &[&str]) {
    for part in parts {
        assert!(instructions.iter().any(|it| it.contains(part)), "no {part} in {instructions:#?}");
    }
}

#[test]
fn blank_assembly_keeps_its_operands() {
    for triple in [M0, M4F, MSP430] {
        let project = Project::new(triple);
        project.ir("t.c", &input("blank-asm.c"), "-O2");
        project.ours_exits_with_zero("t", "t.o");
    }
}

#[test]
fn blank_assembly_clobbers_and_hides() {
    let project = Project::new(M4F);
    let source = r#"
        void clobbers(void) { __asm__ volatile("" : : : "r8", "q4"); }
        int hides(int x) { int y = 2; __asm__("" : "+r"(y)); return x / y; }
        void wants(int x, int y) { __asm__ volatile("" : : "r"(x / y)); }"#;
    project.ir("t.c", source, "-O2");
    project.compile(LEVELS[0], "t");
    assert_has(&project.instructions("t.o", "clobbers"), &["r8", "vpush {s16, s17, s18, s19}"]);
    assert_has(&project.instructions("t.o", "hides"), &["sdiv"]);
    assert_has(&project.instructions("t.o", "wants"), &["sdiv"]);
}

/// Where llc and GCC differ, either is right.
#[test]
fn volatile_accesses_are_as_wide_as_other_compilers_make_them() {
    let source = input("volatile-widths.c");
    for (triple, gcc) in [
        (M0, "arm-none-eabi-gcc -mcpu=cortex-m0"),
        (M4F, "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard"),
        ("armv7r-none-eabi", "arm-none-eabi-gcc -mcpu=cortex-r4 -marm"),
        ("armv7a-none-eabi", "arm-none-eabi-gcc -mcpu=cortex-a8 -marm"),
        ("armv5te-none-eabi", "arm-none-eabi-gcc -march=armv5te -marm"),
        (MSP430, "msp430-elf-gcc -mcpu=msp430"),
    ] {
        let project = Project::new(triple);
        project.ir("t.c", &source, "-O2");
        project.compile(Backend::Llc, "t");
        project.ok(&format!("mv t.o llc.o; {gcc} -O2 -c t.c -o gcc.o"));
        project.compile(LEVELS[0], "t");
        for function in project.ok("llvm-nm-22 -gjU t.o").lines() {
            let ours = project.access_sizes("t.o", function);
            let is_right =
                ["llc.o", "gcc.o"].iter().any(|it| project.access_sizes(it, function) == ours);
            assert!(is_right && !ours.is_empty(), "{triple} {function}: {ours:?}");
        }
    }
}

#[test]
fn only_volatile_accesses_are_unaligned_on_bare_cortex_a_and_none_under_strict_align() {
    let source = r#"struct __attribute__((packed)) s { char c; short h; };
        short plain(struct s *p) { return p->h; }
        short device(volatile struct s *p) { return p->h; }
        __attribute__((target("strict-align"))) short strict(volatile struct s *p) { return p->h; }"#;
    let project = Project::new("armv7a-none-eabi");
    project.ir("t.c", source, "-O2");
    for (options, counts) in [("size", [2, 1, 2]), ("size --features +strict-align", [2, 2, 2])] {
        project.compile(Backend::Ours(options), "t");
        let found = ["plain", "device", "strict"].map(|it| project.access_sizes("t.o", it).len());
        assert_eq!(found, counts, "{options}");
    }
}

#[test]
fn volatile_aggregates_move_in_whole_words() {
    let source = "struct big { unsigned words[40]; }; struct small { unsigned a, b, c, d, e; };
        void big(volatile struct big *to, struct big *from) { *to = *from; }
        void small(struct small *to, volatile struct small *from) { *to = *from; }";
    for (triple, word) in [(M0, 4), (M4F, 4), (MSP430, 2)] {
        let project = Project::new(triple);
        project.ir("t.c", source, "-Oz");
        project.compile(LEVELS[0], "t");
        for function in ["big", "small"] {
            let sizes = project.access_sizes("t.o", function);
            assert!(sizes.iter().all(|&size| size >= word), "{triple} {function}: {sizes:?}");
        }
    }
}

/// A Cortex-M3 before r2p0 does not align the stack when it takes an exception.
#[test]
fn a_handler_realigns_the_stack() {
    let handler = "void report(int, ...); volatile int count;
        __attribute__((interrupt)) void PendSV_Handler(void) { report(1, 2, 3, 4, 0x1100000022ll); count++; }";
    let main = r#"static volatile long long seen;
        void report(int first, ...) {
            __builtin_va_list list;
            __builtin_va_start(list, first);
            for (int i = 0; i < 3; i++) __builtin_va_arg(list, int);
            seen = __builtin_va_arg(list, long long);
        }
        int main(void) {
            *(volatile unsigned *)0xe000ed14 &= ~(1 << 9);
            if (*(volatile unsigned *)0xe000ed14 & 1 << 9) return 77;
            __asm__ volatile("sub sp, #4\n str %1, [%0]\n dsb\n isb\n add sp, #4"
                             : : "l"(0xe000ed04), "l"(1 << 28) : "memory");
            return seen != 0x1100000022ll;
        }"#;
    let project = Project::new(M3);
    project.ir("t.c", handler, "-O2");
    project.clang("main.c", main, "-O1 -c");
    project.exits_with(0, &["t"], "main.o t.o");
}

#[test]
fn a_realigned_function_finds_its_arguments_and_aligns_its_variables() {
    let function = "int check(long long *, int);
        int f(int a, int b, int c, int d, int e) {
            long long x = a; return check(&x, e);
        }";
    let main = r#"int f(int, int, int, int, int), misaligned(void);
        __asm__(".global misaligned; .type misaligned, %function; misaligned: push {r4, lr};"
                "movs r0, #9; push {r0}; bl f; add sp, #4; pop {r4, pc}");
        int check(volatile long long *volatile p, int e) {
            volatile long long own; volatile long long *volatile q = &own;
            return ((unsigned)p | (unsigned)q) & 7 ? 1 : *p == 9 && e == 9 ? 0 : 2;
        }
        int main(void) { return misaligned(); }"#;
    for triple in [M0, M3, A32] {
        let project = Project::new(triple);
        project.ir("t.c", function, "-O2 -mstackrealign");
        project.clang("main.c", main, "-O1 -c");
        project.ours_exits_with_zero("t", "main.o t.o");
    }
}

#[test]
fn a_handler_saves_the_float_state_if_asked() {
    let project = Project::new(M4F);
    let source = "void work(void); volatile float x;
        __attribute__((interrupt_save_fp)) void leaf(void) { x = x * 3.0f; }
        __attribute__((interrupt_save_fp)) void caller(void) { work(); }";
    project.ir("t.c", source, "-O2");
    project.compile(LEVELS[0], "t");
    assert_has(&project.instructions("t.o", "leaf"), &["vmrs", "vpush", "vpop", "vmsr fpscr"]);
    assert_has(
        &project.instructions("t.o", "caller"),
        &["vmrs", "vpush {s0,", "s15}", "vmsr fpscr"],
    );
}

#[test]
fn a_library_that_defines_the_helpers_works() {
    let library = "typedef __SIZE_TYPE__ size_t;
        struct __attribute__((packed)) P { int x; }; struct B { char bytes[16]; };
        int __aeabi_uread4(void *p) { return ((struct P *)p)->x; }
        static int write(int x, void *p) { return ((struct P *)p)->x = x; }
        int __aeabi_uwrite4(int, void *) __attribute__((alias(\"write\")));
        unsigned __aeabi_uidiv(unsigned a, unsigned b) { return a / b; }
        long long __aeabi_lmul(long long a, long long b) { return a * b; }
        long long __aeabi_llsl(long long a, int b) { return a << b; }
        void *memcpy(void *to, const void *from, size_t n) {
            char *d = to; const char *s = from;
            for (; n >= 16; n -= 16, d += 16, s += 16) *(struct B *)d = *(struct B *)s;
            while (n--) *d++ = *s++;
            return to;
        }
        void clear_rows(char *d, int byte, size_t n) {
            for (; n >= 32; n -= 32, d += 32) __builtin_memset_inline(d, byte, 32);
        }
        void copy_row(char *d, char *s) { __builtin_memcpy_inline(d, s, 45); }";
    let main = "typedef __SIZE_TYPE__ size_t;
        void *memcpy(void *, const void *, size_t), clear_rows(char *, int, size_t), copy_row(char *, char *);
        int __aeabi_uread4(void *), __aeabi_uwrite4(int, void *);
        char a[70], b[70], c[70]; volatile unsigned n = 1000; volatile long long w = 0x100000003;
        int main(void) {
            clear_rows(a, 7, 70); memcpy(b, a, 49); copy_row(c + 1, b); __aeabi_uwrite4(0x1020304, a + 1);
            if (b[48] != 7 || b[49] || c[45] != 7 || c[46] || a[64]) return 1;
            return __aeabi_uread4(a + 1) != 0x1020304 || 77000 / n != 77 || w * w != 0x600000009;
        }";
    let project = Project::new(M0);
    project.ir("t.c", library, "-Oz");
    project.clang("main.c", main, "-O1 -c");
    project.ours_exits_with_zero("t", "main.o t.o");
    project.compile(LEVELS[0], "t");
    assert_eq!(project.ok("llvm-objdump-22 -dr t.o | grep -E 'R_ARM.*(aeabi|mem)' || true"), "");
}

#[test]
fn what_a_helper_calls_does_without_it() {
    let source = "#define APART __attribute__((noinline)) static
        struct __attribute__((packed)) P { int x; }; struct B { int words[6]; };
        APART int get(struct P *p) { return p->x; }
        APART int get_and_mark(struct P *p) { return get(p) | 1; }
        int __aeabi_uread4(void *p) { return get_and_mark(p); }
        APART void block(struct B *to, struct B *from) { *to = *from; }
        void __aeabi_memcpy4(struct B *to, struct B *from, int n) {
            for (; n > 0; n -= 24) block(to++, from++);
        }
        int unrelated(struct P *p) { return p->x; }";
    let project = Project::new(M0);
    project.ir("t.c", source, "-Oz");
    project.compile(Backend::Ours("size"), "t");
    for function in ["get", "block", "unrelated"] {
        let code = project.instructions("t.o", function).join("\n");
        assert_eq!(code.contains("R_ARM"), function == "unrelated", "{function}: {code}");
    }
}

#[test]
fn a_helper_that_needs_itself_is_refused() {
    for (triple, name, source) in [
        (M0, "__aeabi_fadd", "float __aeabi_fadd(float a, float b) { return a + b; }"),
        (MSP430, "sqrtf", "float sqrtf(float x) { return __builtin_elementwise_sqrt(x); }"),
        (M4F, "sinf", "float sinf(float x) { return __builtin_elementwise_sin(x); }"),
        (
            M4F,
            "cosf",
            "float f(float x) { return __builtin_elementwise_cos(x); }
             float cosf(float) __attribute__((alias(\"f\")));",
        ),
    ] {
        let project = Project::new(triple);
        project.ir("t.c", source, "-O2");
        let command = format!("clif-mcu compile --target {triple} t.ll -o t.o");
        project.refuses(&command, &[name, "call itself"]);
    }
}

#[test]
fn a_function_in_its_own_section_refers_to_nothing_outside() {
    for triple in [M0, M4F, MSP430] {
        let project = Project::new(triple);
        project.ir("t.c", &input("self-contained.c"), "-Os");
        for level in LEVELS {
            project.compile(level, "t");
            let text = project.ok("llvm-objdump-22 -dr -j .text.ram t.o");
            let outside = text.lines().find(|it| it.contains(" R_") && !it.contains(".text.ram"));
            assert!(text.contains("<rewrite>") && outside.is_none(), "{triple}: {outside:?}");
            assert_eq!(project.run(Linker::Gnu, "t.o"), End::Exit(0), "{triple} {level:?}");
        }
    }
}

#[test]
fn clif_sets_options_by_function() {
    let function = |name: &str, attribute: &str, body: &str| {
        format!(
            "function %{name}(i32) -> i32 {{
                fn0 = %mcu_{attribute}()
                fn1 = %other(i32) -> i32
                fn2 = %mcu_kept_call(i32, i32) -> i32
            block0(v0: i32):
                {body}
                return v1
            }}\n"
        )
    };
    let (leaf, call) = ("v1 = udiv v0, v0", "v1 = call fn1(v0)");
    let table = "br_table v0, block1, [block2, block3, block4, block5, block2, block3]
        block3:
            return v0
        block4:
            v4 = ineg v0
            return v4
        block5:
            v5 = imul v0, v0
            return v5
        block1:
            v2 = call fn1(v0)
            return v2
        block2:
            v1 = iconst.i32 3";
    let source = [
        function("divides", "cpu_cortex_a15", leaf),
        function("thumb", "feature_thumb_mode_true", call),
        function("far", "feature_long_calls_true", call),
        function("linked", "frame_pointer_all", "v1 = ineg v0"),
        function("leaf", "frame_pointer_non_leaf", "v1 = ineg v0"),
        function("caller", "frame_pointer_non_leaf", "v2 = call fn1(v0)\nv1 = ineg v2"),
        function("unwound", "unwind_table", call),
        function("table", "no_inline", table),
        function("compares", "no_jump_tables", table),
        function("kept", "no_merge", "v2 = func_addr.i32 fn1\nv1 = call fn2(v2, v0)"),
    ];
    let project = Project::new(A32);
    project.write("t.clif", source.concat());
    project.ok(&format!("clif-mcu compile --target {A32} -O speed t.clif -o t.o"));
    let code = |name| project.instructions("t.o", name);
    let has = |name, part| code(name).iter().any(|line| line.contains(part));
    assert_has(&code("thumb"), &["R_ARM_THM_JUMP24"]);
    assert!(has("far", "bx r") && has("kept", "R_ARM_CALL") && has("unwound", "R_ARM_JUMP24"));
    assert!(has("linked", "r11") && has("caller", "r11") && !has("leaf", "r11"));
    assert!(has("table", "pc, pc") || has("table", "pc, [pc"), "{:#?}", code("table"));
    assert!(!has("compares", "pc, pc") && !has("compares", "pc, [pc") && !has("divides", "aeabi"));
    assert_eq!(
        project.ok("llvm-readelf-22 -S t.o | grep -o ' .ARM.exidx[^ ]*'"),
        " .ARM.exidx.text.unwound\n"
    );

    project.write("t.clif", function("f", "cpu_cortex_x9", leaf));
    project.refuses(&format!("clif-mcu compile --target {A32} t.clif -o t.o"), &["cortex-x9"]);
}

#[test]
fn thumb_and_a32_functions_call_each_other() {
    let source = r#"
        #define IN(set) __attribute__((noinline, target(set)))
        volatile int one = 1;
        IN("arm") static int leaf(int x) { return x + 0x12345678; }
        IN("thumb") static int jumps(int x) { return leaf(x + one); }
        IN("arm") int calls(int x) { return jumps(x) + one; }
        int (*volatile pointers[])(int) = { leaf, jumps };
        IN("thumb") int main(void) { return calls(1) + pointers[0](1) - 2 * pointers[1](1); }"#;
    let project = Project::new(A32);
    project.ir("t.c", source, "-O2");
    project.exits_with(0, &["t"], "t.o");
    assert_has(&project.instructions("t.o", "jumps"), &["R_ARM_THM_JUMP24"]);
}

#[test]
fn a_realigned_frame_has_a_known_size() {
    let project = Project::new(M3);
    let source = "volatile int x; __attribute__((interrupt)) void handler(void) { x++; }";
    project.ir("t.c", source, "-O2");
    project.compile(LEVELS[0], "t");
    project.ok("clif-mcu stack --limit 100 t.o");
}

#[test]
fn assembly_is_aligned_where_it_asks() {
    // Each reads the program counter at the aligned place, and gives that place's address.
    let reads = [
        (M0, "mov %0, pc", 4),
        (M3, "mov %0, pc", 4),
        (A32, "mov %0, pc", 8),
        (MSP430, "mov r0, %0", 2),
    ];
    for (triple, read, ahead) in reads {
        let source = format!(
            r#"#define PLACE(before) ({{ unsigned pc; \
                   __asm__ volatile(before "{read}" : "=r"(pc)); pc - {ahead}; }})
               int main(void) {{
                   return PLACE(".p2align 3\n") % 8 | PLACE("nop\n .balign 16\n") % 16
                        | PLACE("nop\n nop\n nop\n .align 5\n") % 32;
               }}"#
        );
        let project = Project::new(triple);
        project.ir("t.c", &source, "-O2");
        project.ours_exits_with_zero("t", "t.o");
    }
}
