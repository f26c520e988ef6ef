//! Several inputs in one object, and the passes across functions.

use super::{LINKERS, Project, input};
use cranelift_mcu_harness::End;

const TRIPLES: [&str; 2] = ["thumbv7m-none-eabi", "msp430-none-elf"];

impl Project {
    /// Compiles `files` into `all.o` at each level. `main` must give `status`.
    #[track_caller]
    fn together_exits_with(&self, status: i32, files: &str) {
        for level in ["none", "speed", "size"] {
            self.ok(&format!(
                "clif-mcu compile {files} --target {} -O {level} -o all.o",
                self.triple
            ));
            for linker in LINKERS {
                let end = self.run(linker, "--no-gc-sections all.o");
                assert_eq!(end, End::Exit(status), "{} {level} {linker:?}", self.triple);
            }
        }
    }

    /// Each symbol of `all.o` that has a plain name, with `nm`'s letter for it.
    fn symbols(&self) -> String {
        self.ok("llvm-nm-22 -P all.o | awk '$1 ~ /^[a-z]/ { print $1 \":\" $2 }' | xargs")
    }
}

#[test]
fn symbols_are_resolved_as_a_linker_does() {
    let a = "
        static volatile int own = 1;
        __attribute__((weak)) int chosen(void) { return 100; }
        __attribute__((weak)) int first_weak(void) { return 2; }
        char buffer[4], real;
        extern const char table[];
        int from_b(), from_clif(void), absent(void) __attribute__((weak));
        int main(void) {
            return own + chosen() + first_weak() + from_b(8) + from_clif() + real + !absent
                + (table != 0);
        }";
    let b = "
        static volatile int own = 8;
        int chosen(void) { return 4; }
        __attribute__((weak)) int first_weak(void) { return 100; }
        char buffer[64], real = 32;
        void table(void) {}
        int from_b(int x) { return own + x + buffer[63]; }";
    let clif = "; data: %own local writable = i16 64
        function %chosen() -> WORD { ; mcu: weak
        block0:
            trap user1
        }
        function %from_clif() -> WORD {
            gv0 = symbol %own
        block0:
            v0 = symbol_value.WORD gv0
            v1 = uload8.WORD v0
            return v1
        }";
    for (triple, word) in TRIPLES.into_iter().zip(["i32", "i16"]) {
        let project = Project::new(triple);
        project.ir("a.c", a, "-O1 -fcommon -w");
        project.ir("b.c", b, "-O1 -fcommon");
        project.write("c.clif", clif.replace("WORD", word));
        project.together_exits_with(1 + 4 + 2 + 16 + 64 + 32 + 1 + 1, "a.ll b.ll c.clif");
        assert_eq!(
            project.symbols().trim(),
            "absent:w buffer:C chosen:T first_weak:W from_b:T from_clif:T main:T \
             own.1:d own.2:d own.3:d real:D table:T"
        );
        assert!(project.ok("llvm-nm-22 -P -t d all.o | grep buffer").trim().ends_with(" 64"));
    }
}

#[test]
fn an_alias_keeps_the_weak_definition_that_has_lost_its_name() {
    let project = Project::new(TRIPLES[0]);
    let weak = "__attribute__((weak)) int f(void) { return 1; }
        int old(void) __attribute__((alias(\"f\")));
        int main(void) { return f() + old(); }";
    project.ir("a.c", weak, "-O1 -w");
    project.ir("b.c", "int f(void) { return 10; }", "-O1");
    project.together_exits_with(11, "a.ll b.ll");
}

#[test]
fn every_input_keeps_its_constructors_and_what_it_retains() {
    let project = Project::new(TRIPLES[0]);
    let source = "__attribute__((retain, used)) static const int kept = 1;
        __attribute__((constructor)) static void start(void) { extern volatile int sum; sum += PART; }";
    project.ir(
        "a.c",
        &format!("{source} volatile int sum; int main(void) {{ return sum; }}"),
        "-DPART=1",
    );
    project.ir("b.c", source, "-DPART=2");
    project.together_exits_with(3, "a.ll b.ll");
    let linked =
        project.ok("ld.lld-22 -e main --gc-sections all.o; llvm-nm-22 -j a.out | grep kept");
    assert_eq!(linked, "kept.1\nkept.2\n");
}

#[test]
fn one_copy_of_a_comdat_is_compiled() {
    let project = Project::new(TRIPLES[0]);
    project.write("comdat.hpp", input("comdat.hpp"));
    let constructed = "inline volatile int runs; inline int first = runs = runs + 1;";
    let options = "-O2 -std=c++17 -fhosted -fno-threadsafe-statics";
    project.ir("a.cpp", &(input("comdat-a.cpp") + constructed), options);
    project.ir("b.cpp", &(input("comdat-b.cpp") + constructed), options);
    project.together_exits_with(1, "a.ll b.ll");
    assert_eq!(project.ok("llvm-size-22 -A all.o | awk '/init_array/ { print $2 }'"), "4\n");
}

#[test]
fn errors_name_the_right_input() {
    let project = Project::new(TRIPLES[0]);
    project.write("a.ll", "\n\ndefine void @f() {\n ret void\n}");
    project.write("b.clif", "\nfunction %f() {\nblock0:\n return\n}");
    project.write(
        "c.clif",
        "function %g() {\n fn0 = %mcu_unheard_of()\nblock0:\n call fn0()\n return\n}",
    );
    project.write("d.clif", "set preserve_frame_pointers\nfunction %h() {\nblock0:\n return\n}");
    project.write("e.wat", "(module)");
    for (files, parts) in [
        ("a.ll b.clif", &["`f` is defined twice", "a.ll:3", "b.clif:2"][..]),
        ("a.ll c.clif", &["c.clif:4", "mcu_unheard_of"]),
        ("b.clif d.clif", &["`set` lines", "b.clif", "d.clif"]),
        ("a.ll e.wat", &["e.wat", "compile it alone"]),
    ] {
        project.refuses(&format!("clif-mcu compile {files} --target {}", TRIPLES[0]), parts);
    }
}

#[test]
fn lines_keep_their_files_through_inlining() {
    let project = Project::new(TRIPLES[0]);
    let source = |name| {
        format!(
            "function %store(i32) {{ ; mcu: local\nblock0(v0: i32):\n store v0, v0\n return\n}}
            function %{name}(i32) {{\n fn0 = %store(i32)\nblock0(v0: i32):\n call fn0(v0)\n return\n}}"
        )
    };
    project.write("a.clif", source("a"));
    project.write("b.clif", format!("\n\n{}", source("b")));
    let rows = project.ok(&format!(
        "clif-mcu compile a.clif b.clif -g --target {} -o all.o; arm-none-eabi-objdump -dl all.o",
        TRIPLES[0]
    ));
    assert_eq!(project.symbols().trim(), "a:T b:T");
    assert!(rows.contains("a.clif:3\n") && rows.contains("b.clif:5\n"), "{rows}");
}

/// Only `once` and `tiny` may go, and only `apart` may lose its parameter.
#[test]
fn passes_across_functions_leave_alone_what_others_can_see() {
    let source = r#"
        volatile int port = 1, other = 2;
        static int once(int unused, int x) { return x + other; }
        static int tiny(void) { return port; }
        __attribute__((noinline)) static int apart(int unused, int x) { return x; }
        static int pointed(int unused, int x) { return x; }
        static int aliased(int unused, int x) { return x; }
        int alias(int, int) __attribute__((alias("aliased")));
        __attribute__((section(".text.own"))) static int placed(int unused, int x) { return x; }
        __attribute__((used)) static int kept(int unused, int x) { return x * x * x * x * x; }
        static int variadic(int unused, ...) {
            __builtin_va_list list;
            __builtin_va_start(list, unused);
            return __builtin_va_arg(list, int);
        }
        int (*volatile pointer)(int, int) = pointed;
        int main(void) {
            return once(9, 1) + tiny() + tiny() + apart(9, 4) + pointed(9, 1) + pointer(9, 8)
                + alias(9, 16) + aliased(9, 0) + placed(9, 32) + kept(9, 0) + variadic(9, 64);
        }"#;
    for triple in TRIPLES {
        let project = Project::new(triple);
        project.ir("plain.c", source, "-O1 -Xclang -disable-llvm-passes");
        project.ok("opt-22 -S -passes=sroa,instcombine plain.ll -o t.ll");
        project.together_exits_with(3 + 2 + 4 + 1 + 8 + 16 + 32 + 64, "t.ll");
        let symbols = project.symbols();
        for name in ["once", "tiny", "apart", "pointed", "aliased", "placed", "kept", "variadic"] {
            assert_eq!(
                symbols.contains(&format!("{name}:t")),
                !["once", "tiny"].contains(&name),
                "{symbols}"
            );
        }
        let dump = project.ok(&format!(
            "clif-mcu compile t.ll --target {triple} --dump-after dead-arguments 2>&1 | grep ^function"
        ));
        let mut shortened = dump.lines().filter(|line| !line.contains(',') && !line.contains("()"));
        assert!(shortened.any(|line| line.contains("%apart")), "{dump}");
        assert!(shortened.all(|line| line.contains("%variadic")), "{dump}");
    }
}
