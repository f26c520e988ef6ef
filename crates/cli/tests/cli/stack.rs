//! `clif-mcu stack`, against the stack pointers that simulators see.

use crate::firmware::json;
use crate::{Folder, M3};
use cranelift_codegen::settings::{self, Flags};
use cranelift_mcu_harness::toolchain::Linker;
use cranelift_mcu_harness::{Board, Program};
use object::{File, Object, ObjectSymbol};
use serde_json::json;

/// Every path runs. They have stack arguments, a large frame, a variadic call and tail calls.
const PROGRAM: &str = r"
    #define APART __attribute__((noinline))
    volatile int sink = 3;
    APART int leaf(int a) { volatile char buffer[SIZE]; buffer[a] = a; return buffer[a]; }
    APART int sum(int count, ...) {
        __builtin_va_list list;
        __builtin_va_start(list, count);
        return leaf(__builtin_va_arg(list, int)) + count;
    }
    APART int many(int a, int b, int c, int d, int e, int f, long g) { return sum(a, b, c, d, e, f, g) + e; }
    APART int forward(int a) { return many(a, sink, 1, 2, sink, 4, 5); }
    APART int tail(int a) { return forward(a + 1); }
    int main(void) { sink = leaf(sink); sink = tail(sink) + leaf(1); return 0; }";

/// How far the stack pointer went below where `main` found it.
fn observe(folder: &Folder, triple: &str) -> u64 {
    let target = cranelift_mcu::lookup_by_name(triple)
        .unwrap()
        .finish(Flags::new(settings::builder()))
        .unwrap();
    let image = Program::new(&target).object(folder.read("in.o")).link_with(Linker::Lld).unwrap();
    folder.write("image", image.elf());
    let main = File::parse(image.elf()).unwrap().symbol_by_name("main").unwrap().address() & !1;
    let board = Board::of(&target);
    let is_arm = triple.starts_with("thumb");
    let options: &[_] = if is_arm {
        &["-singlestep", "-d", "cpu"]
    } else {
        &["--trace-register", "--trace-memory", "--trace-linenum=off"]
    };
    let plain = board.command(&folder.0.path().join("image"));
    let output = std::process::Command::new(plain.get_program())
        .args(options)
        .args(plain.get_args())
        .output()
        .unwrap();

    let (mut current, mut start, mut lowest) = (0, None, u64::MAX);
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        let after =
            |mark| u64::from_str_radix(line.split_once(mark)?.1.split([' ', ']']).next()?, 16).ok();
        // GNU's simulator shows a push only as a write to the stack.
        let pushed = after("PUT: [0x")
            .filter(|&address| address >= (board.ram.end - board.stack_size).into());
        let (program_counter, stack_pointer) = match is_arm {
            true => (after("R15="), after("R13=")),
            false => {
                (after(" 0x"), after("PUT: 0x").filter(|_| line.ends_with("-> SP")).or(pushed))
            }
        };
        start = start.or((program_counter == Some(main)).then_some(current));
        current = stack_pointer.unwrap_or(current);
        lowest = if start.is_some() { lowest.min(current) } else { lowest };
    }
    start.expect("`main` ran") - lowest
}

#[test]
fn the_bound_is_what_the_deepest_path_takes() {
    for triple in ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "msp430-none-elf"] {
        for (level, size) in [("none", 40), ("size", 1500), ("speed", 40)] {
            let folder = Folder::with("in.c", PROGRAM);
            folder.ok(&format!(
                "clang-22 --target={triple} -O1 -DSIZE={size} -S -emit-llvm in.c
                clif-mcu compile in.ll --target {triple} -O {level}"
            ));
            let used = observe(&folder, triple);
            assert_eq!(
                json(&folder, "stack image --entry main")["entries"][0]["bound"],
                used,
                "{triple} {level}"
            );
        }
    }
}

#[test]
fn what_cannot_be_counted_is_reported() {
    let folder = Folder::with(
        "in.c",
        "int outside(void *);
        int recursive(int n) { return n ? recursive(n - 1) - recursive(n - 2) : 1; }
        int indirect(int (*f)(void)) { return f() + 1; }
        int dynamic(int n) { volatile char *p = __builtin_alloca(n); return *p; }
        int foreign(void) { return outside(0) + 1; }
        long long helped(long long a, long long b) { return a / b + 1; }",
    );
    folder.ok(&format!(
        "clang-22 {} -O1 -S -emit-llvm in.c; clif-mcu compile in.ll {M3}",
        M3.replace(' ', "=")
    ));
    let entry = |arguments: &str| {
        json(&folder, &format!("stack in.o --entry {arguments}"))["entries"][0].clone()
    };
    for (name, gap) in [
        ("recursive", json!({"kind": "recursion", "function": "recursive"})),
        ("indirect", json!({"kind": "indirect_call", "function": "indirect"})),
        ("dynamic", json!({"kind": "dynamic_allocation", "function": "dynamic"})),
        ("foreign", json!({"kind": "unknown_callee", "function": "foreign", "callee": "outside"})),
        (
            "helped",
            json!({"kind": "unknown_callee", "function": "helped", "callee": "__aeabi_ldivmod"}),
        ),
    ] {
        let entry = entry(name);
        assert_eq!((&entry["bound"], &entry["gaps"]), (&json!(null), &json!([gap])));
        assert!(folder.ok("clif-mcu stack in.o").contains(&format!("entry    {name} (")));
    }
    assert_eq!(entry("foreign --assume outside=100")["bound"], 108);
    folder.ok(&format!("clif-mcu runtime {M3} -o librt.a"));
    assert_eq!(entry("helped librt.a")["path"][1]["function"], "__aeabi_ldivmod");
    assert!(entry("helped librt.a")["bound"].is_u64());

    folder.refuses("clif-mcu stack in.o --limit 9999", &["no known bound"]);
    folder.refuses(
        "clif-mcu stack in.o --entry foreign --assume outside=100 --limit 107",
        &["108 bytes"],
    );
    folder.refuses("clif-mcu stack in.o --entry missing", &["`missing`"]);
    folder.refuses("clif-mcu size in.c", &["`in.c` is not an object"]);
    assert_eq!(entry("recursive --assume recursive=300")["bound"], 300);
    folder.refuses("clif-mcu stack librt.a --limit 9999", &["no input has an entry point"]);
}

const SCRIPT: &str =
    "ENTRY(reset) SECTIONS { . = 0x1000; .TABLE : { KEEP(*(.vectors)) *(.rodata*) }
    .text : { *(.text*) } /DISCARD/ : { *(.ARM.exidx*) } top = 0x20001000; }";

/// Makes `ours.o`, GCC's `theirs.o`, and `image`, whose vector table is in the section `table`.
fn mixed(ours: &str, theirs: &str, table: &str, link: &str) -> Folder {
    let folder = Folder::with("ours.c", ours);
    folder.write("theirs.c", theirs);
    folder.write("link.ld", SCRIPT.replace(".TABLE", table));
    folder.ok(&format!(
        "clang-22 --target=thumbv7em-none-eabi -mfloat-abi=soft -O1 -S -emit-llvm ours.c
        clif-mcu compile ours.ll --target thumbv7em-none-eabi
        arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=soft $(sed -n 's|^// ||p' theirs.c) -O1 -g -c theirs.c
        {link} -T link.ld theirs.o ours.o -o image"
    ));
    folder
}

const LINKERS: [&str; 2] = ["arm-none-eabi-ld -z noexecstack", "ld.lld-22"];
const TABLE: &str = r#"extern char top[]; void reset(void), tick(void);
    __attribute__((section(".vectors"), used)) void *const table[] = {top, reset, 0, tick};
"#;
const BIG: &str = "{ volatile char buffer[4096]; buffer[0] = leaf(buffer[1]); }";

#[test]
fn another_compilers_callers_are_unknown_until_they_are_given() {
    let leaf = "int leaf(int x) { return x + 1; }";
    for linker in LINKERS {
        let theirs = format!("{TABLE} int leaf(int); void tick(void) {{}} void reset(void) {BIG}");
        let folder = mixed(leaf, &theirs, ".vectors", linker);
        folder.ok("arm-none-eabi-strip -x image -o globals; arm-none-eabi-strip image -o bare");
        for files in ["image", "globals", "ours.o theirs.o"] {
            folder.refuses(&format!("clif-mcu stack {files} --limit 16"), &["no known bound"]);
            let gaps = &json(&folder, &format!("stack {files}"))["entries"][1]["gaps"];
            assert_eq!(gaps, &json!([{"kind": "foreign_function", "function": "reset"}]));
            let given = format!("stack {files} --assume reset=4104 --assume tick=0");
            assert_eq!(json(&folder, &given)["total"]["bound"], 4104 + 36, "{linker} {files}");
        }
        folder.refuses("clif-mcu stack bare --limit 16", &["stripped"]);
    }
}

#[test]
fn a_vector_table_is_found_in_any_section() {
    let ours = "volatile int at; void reset(void) { volatile char a[200]; a[at] = 1; }
        void tick(void) { volatile char a[104]; a[at] = 1; }";
    for (linker, table) in LINKERS.into_iter().zip([".flash", ".boot"]) {
        let folder = mixed(ours, TABLE, table, linker);
        assert_eq!(json(&folder, "stack image")["total"]["bound"], 200 + 36 + 104);
        // If any code uses the floating-point unit, the processor pushes its registers too.
        let theirs = format!("// -mfloat-abi=softfp -mfpu=fpv4-sp-d16\n{TABLE}");
        let folder = mixed(ours, &theirs, table, linker);
        assert_eq!(json(&folder, "stack image")["total"]["bound"], 200 + 108 + 104);
    }
}

#[test]
fn a_function_that_the_linker_replaced_is_not_taken_for_ours() {
    let ours = "int leaf(int x) { return x + 1; } void tick(void) {}
        __attribute__((weak)) void work(void) {} void reset(void) { work(); for (;;); }";
    for linker in LINKERS {
        for (name, attribute, option) in [
            ("work", "", ""),
            ("work", "__attribute__((weak))", ""),
            ("__wrap_work", "", "--wrap=work"),
        ] {
            let theirs = format!("{TABLE} int leaf(int); {attribute} void {name}(void) {BIG}");
            let folder = mixed(ours, &theirs, ".vectors", &format!("{linker} {option}"));
            for files in ["image", "theirs.o ours.o"] {
                let report = json(&folder, &format!("stack {files} --entry reset"));
                let gap = json!([{"kind": "unknown_callee", "function": "reset", "callee": name}]);
                assert_eq!(report["entries"][0]["gaps"], gap, "{linker} {files} {attribute}");
            }
        }
    }
}

#[test]
fn a_name_that_the_linker_moved_is_not_taken_for_ours() {
    let frame =
        |bytes| format!(r#"{{ char buffer[{bytes}]; __asm__ volatile("" :: "r"(buffer)); }}"#);
    let ours = format!(
        "int leaf(int x) {{ return x + 1; }} void tick(void) {{}} void alike(void) {}
        __attribute__((noinline)) void work(void) {} void reset(void) {{ work(); for (;;); }}",
        frame(400),
        frame(8)
    );
    let theirs = format!("{TABLE} int leaf(int); void other(void) {BIG}");
    for linker in LINKERS {
        for name in ["alike", "other"] {
            let folder =
                mixed(&ours, &theirs, ".vectors", &format!("{linker} --defsym=work={name}"));
            let report = json(&folder, "stack image --entry reset");
            let gap = json!([{"kind": "unknown_callee", "function": "reset", "callee": "work"}]);
            assert_eq!(report["entries"][0]["gaps"], gap, "{linker} {name}");
        }
    }
}

#[test]
fn untyped_start_up_code_is_unknown_on_msp430() {
    let folder = Folder::with("in.clif", "function %main() {\nblock0:\n return\n}");
    folder.write(
        "start.s",
        ".global start\nstart: sub #512, r1\ncall #main\n.section .resetvec, \"a\"\n.word start\n",
    );
    folder.write(
        "link.ld",
        "SECTIONS { .text 0xc000 : { *(.text*) } .last 0xfffe : { *(.resetvec) } }",
    );
    folder.ok("clif-mcu compile in.clif --target msp430-none-elf; msp430-elf-as -mcpu=msp430 start.s -o start.o
        msp430-elf-ld -T link.ld in.o start.o -o image");
    for files in ["image", "in.o start.o"] {
        folder.refuses(&format!("clif-mcu stack {files} --limit 16"), &["no known bound"]);
        folder.ok(&format!("clif-mcu stack {files} --entry main --limit 16"));
    }
}

#[test]
fn inline_assembly_that_jumps_out_or_moves_the_stack_is_unknown() {
    for (triple, template, known) in [
        ("thumbv7m-none-eabi", "bx r0", false),
        ("thumbv7m-none-eabi", "mov sp, r0", false),
        ("thumbv7m-none-eabi", "mov r0, sp", true),
        ("msp430-none-elf", "sub #64, r1", false),
        ("msp430-none-elf", "mov r1, r12", true),
    ] {
        let source = format!("void f(void) {{ __asm__ volatile(\"{template}\"); }}");
        let folder = Folder::with("in.c", source);
        folder.ok(&format!("clang-22 --target={triple} -O1 -S -emit-llvm in.c; clif-mcu compile in.ll --target {triple}"));
        assert_eq!(json(&folder, "stack in.o")["total"]["bound"].is_u64(), known, "{template}");
    }
}
