//! A32, and the processors that are not Cortex-M.

mod handlers;

use crate::support::*;
use cranelift_mcu::Target;
use cranelift_mcu::code::Options as CodeOptions;
use cranelift_mcu::target::Isa;
use cranelift_mcu_filetests::clif::File;
use cranelift_mcu_filetests::{Level, Options};
use cranelift_mcu_harness::Program;
use cranelift_mcu_harness::toolchain::{Compiler, Linker, gnu_tool, tool};
use cranelift_mcu_runtime::Library;

/// The executed tests that name no target of their own.
const PORTABLE: [&str; 15] = [
    "abi",
    "atomics",
    "calls",
    "conversions",
    "found-at-random",
    "intrinsics",
    "loops",
    "pitfalls",
    "probes-inline",
    "slots",
    "special-registers",
    "stack-limit",
    "tail-calls",
    "traps",
    "unaligned",
];

fn runtest(name: &str) -> std::path::PathBuf {
    crate::root().join(format!("filetests/runtests/{name}.clif"))
}

#[test]
fn runtests_pass_on_old_and_new_processors() {
    for (triple, level) in [
        ("armv4t-none-eabi", Level::Size),
        ("armv6-none-eabihf", Level::None),
        ("armv7a-none-eabihf", Level::Speed),
        ("thumbv7a-none-eabi", Level::Size),
    ] {
        let target = cranelift_mcu::lookup_by_name(triple).ok();
        let options = Options { target, level: Some(level), ..Options::default() };
        PORTABLE.into_iter().for_each(|name| _ = crate::check(&runtest(name), &options));
    }
}

/// The text of the runtime library, and of tests that between them use most instructions.
fn listing(target: &Target) -> String {
    let library = Library::new(target);
    let mut functions: Vec<_> = library.names().filter_map(|name| library.function(name)).collect();
    functions.retain(|func| func.dfg.num_insts() < 150);
    for name in ["atomics", "calls", "found-at-random", "intrinsics", "traps", "unaligned"] {
        let file = File::parse(&std::fs::read_to_string(runtest(name)).unwrap()).unwrap();
        functions.extend(file.functions.into_iter().map(|function| function.clif));
    }
    let mut options = CodeOptions::default();
    options.listing = true;
    let text = |(index, func)| {
        let listing = target.compile_function(func, &options).unwrap().listing.unwrap();
        listing.render(&format!(".L{index}_"), |_| "elsewhere".into())
    };
    functions.iter().enumerate().map(text).collect()
}

/// GNU's assembler refuses later instructions, and remarks on a product that overwrites its factor.
#[test]
fn old_processors_get_no_later_instructions() {
    let complaints = |cpu: &str, text: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.s"), format!(".syntax unified\n{text}")).unwrap();
        let mut assembler = gnu_tool(&target(ARM7), "as");
        let output = assembler.current_dir(&folder).args([&format!("-mcpu={cpu}"), "a.s"]).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let [v4t, v5te] =
        [ARM7, "armv5te-none-eabi opt_level=speed_and_size"].map(|it| listing(&target(it)));
    assert_eq!(complaints("arm7tdmi", &v4t), "");
    assert_eq!(complaints("arm926ej-s", &v5te), "");
    assert!(!v4t.contains("pc}"), "on Armv4T a pop cannot return to Thumb");
    assert!(complaints("arm7tdmi", &v5te).contains("does not support `clz"));
    assert!(complaints("arm7tdmi", "mul r0, r0, r1").contains("different"));
}

#[test]
fn calls_cross_between_a32_and_thumb_in_both_directions() {
    let clif = "function %through(i32, i32) -> i32 {\nsig0 = (i32) -> i32\nfn0 = %twice(i32) -> i32
        block0(v0: i32, v1: i32):\nv2 = call_indirect sig0, v0(v1)\nv3 = call fn0(v2)\nv4 = iadd v3, v1\nreturn v4\n}
        function %onward(i32) -> i32 {\nfn0 = %twice(i32) -> i32\nblock0(v0: i32):\nv1 = call fn0(v0)\nreturn v1\n}";
    let c = "int through(int (*)(int), int), onward(int);
        int twice(int x) { return 2 * x; }
        int main(void) { return (through(twice, 3) != 15) + 2 * (through(onward, 1) + onward(4) != 13); }";
    for (words, other) in
        [(ARM7, "-mthumb"), (ARM9, "-mthumb"), (A9, "-mthumb"), (A9_THUMB, "-marm")]
    {
        let target = target(words);
        let theirs = Compiler::Gcc.compile(&target, c, &[other]).unwrap();
        let program = Program::new(&target).object(object(&target, clif)).object(theirs);
        for linker in [Linker::Gnu, Linker::Lld] {
            succeeds(&target, program.link_with(linker));
        }
    }
}
