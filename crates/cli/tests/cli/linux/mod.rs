//! Programs and libraries that are linked against glibc, and run on qemu-user.

use crate::{Folder, M3};

/// Each target, with the prefix of the GNU toolchain for its ABI.
const TARGETS: &[(&str, &str)] = &[
    ("thumbv7neon-unknown-linux-gnueabihf", "arm-linux-gnueabihf"),
    ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf"),
    ("arm-unknown-linux-gnueabi", "arm-linux-gnueabi"),
];

const THREADS: &str = "thread 0: 1220 1\nthread 1: 1234 1\nthread 2: 1236 1
library: 11 22 42 1\nmain: 1000 100 8 2.75\nsame: 1 1 1\n";

fn sources() -> Folder {
    let folder = Folder::new();
    folder.ok(&format!("cp '{}'/tests/cli/linux/* .", env!("CARGO_MANIFEST_DIR")));
    folder
}

/// Makes `NAME.ll` of `NAME.c`.
fn clang(folder: &Folder, triple: &str, name: &str, options: &str) {
    folder.ok(&format!("clang-22 --target={triple} -O1 -S -emit-llvm {options} {name}.c"));
}

fn qemu(gnu: &str) -> String {
    format!("timeout 20 qemu-arm -L /usr/{gnu} -E LD_LIBRARY_PATH=.")
}

#[test]
fn a_program_and_a_shared_library_have_threads_and_thread_locals() {
    for &(triple, gnu) in TARGETS {
        let folder = sources();
        clang(&folder, gnu, "library", "-fPIC -fsemantic-interposition");
        clang(&folder, gnu, "program", "-fPIE");
        let compile = format!("clif-mcu compile --target {triple}");
        let link = format!("{gnu}-gcc -Wl,-z,text,--fatal-warnings,--gc-sections");
        let lld = "-B. -fuse-ld=lld";
        folder.ok("ln -s \"$(command -v ld.lld-22)\" ld.lld");
        for (level, pic, kind, linker) in [
            ("none", "--set is_pic", "-pie", ""),
            ("speed", "--set is_pic", "-pie", lld),
            ("size", "", "-no-pie", ""),
        ] {
            let output = folder.ok(&format!(
                "{compile} -O {level} --set is_pic library.ll
                 {compile} -O {level} {pic} program.ll
                 {link} {linker} -shared library.o -o libours.so
                 {link} {linker} {kind} program.o -L. -lours -pthread
                 {} a.out",
                qemu(gnu)
            ));
            assert_eq!(output, THREADS, "{triple} {level}");
        }
        let output = folder.ok(&format!(
            "{compile} --set is_pic --emit asm library.ll -o library.s
             {compile} --emit asm program.ll -o program.s
             {gnu}-gcc -Wl,-z,text,--fatal-warnings -shared library.s -o libours.so
             {gnu}-gcc -Wl,-z,text,--fatal-warnings -no-pie program.s -L. -lours -pthread
             {} a.out",
            qemu(gnu)
        ));
        assert_eq!(output, THREADS, "{triple}, as assembly");
    }
}

/// Throws through each of `frames.c`, which `compile` makes an object of.
fn throw_through(folder: &Folder, gnu: &str, compile: &str) {
    let output = folder.ok(&format!(
        "{compile}
         {gnu}-g++ -no-pie -Wl,--gc-sections catcher.o registers.o frames.o
         {} a.out",
        qemu(gnu)
    ));
    assert_eq!(output, "0 0 0 0 0 0 0 caught 35\n", "{compile}");
}

fn catcher(gnu: &str) -> Folder {
    let folder = sources();
    folder.ok(&format!(
        "{gnu}-g++ -O2 -marm -c -ffixed-r{{4..11}} -ffixed-d{{8..15}} catcher.cpp registers.S"
    ));
    clang(&folder, gnu, "frames", "-fno-pic");
    folder
}

#[test]
fn an_exception_passes_through_compiled_frames() {
    for &(triple, gnu) in TARGETS {
        let folder = catcher(gnu);
        let compile = format!("clif-mcu compile --target {triple} --unwind-tables frames.ll");
        for options in ["-O none", "-O size --set is_pic", "-O speed --set preserve_frame_pointers"]
        {
            throw_through(&folder, gnu, &format!("{compile} {options}"));
        }
        let assemble = format!("{compile} --emit asm | {gnu}-as -o frames.o");
        throw_through(&folder, gnu, &assemble);
    }
}

/// Cortex-M's instructions are Cortex-A's too, so only the attributes stand in the way.
#[test]
fn an_exception_passes_through_frames_for_cortex_m() {
    for (triple, gnu) in [
        ("thumbv6m-none-eabi", "arm-linux-gnueabi"),
        ("thumbv7em-none-eabihf", "arm-linux-gnueabihf"),
    ] {
        let folder = catcher(gnu);
        clang(&folder, triple, "frames", "");
        for level in ["size", "speed"] {
            let compile = format!(
                "clif-mcu compile --target {triple} -O {level} --unwind-tables frames.ll
                 {gnu}-objcopy -R .ARM.attributes frames.o"
            );
            throw_through(&folder, gnu, &compile);
        }
    }
}

#[test]
fn tables_are_written_on_request_and_follow_their_code() {
    let folder = sources();
    clang(&folder, "thumbv7m-none-eabi", "frames", "");
    let plain =
        folder.ok(&format!("clif-mcu compile {M3} frames.ll; llvm-readelf-22 -Ss frames.o"));
    assert!(!plain.contains("exidx") && !plain.contains("unwind"), "{plain}");
    folder.ok(&format!("clif-mcu compile {M3} --unwind-tables frames.ll"));
    for linker in ["arm-none-eabi-ld", "ld.lld-22"] {
        let kept = folder.ok(&format!(
            "{linker} --gc-sections -e small --defsym __aeabi_unwind_cpp_pr0=0 frames.o -o image
             llvm-readelf-22 --unwind --stack-sizes image"
        ));
        assert_eq!(kept.matches("Model: Compact").count(), 1, "{kept}");
        let sizes = kept.lines().skip_while(|line| !line.contains("Size     Functions")).skip(1);
        assert!(sizes.flat_map(str::split_whitespace).eq(["8", "small"]), "{kept}");
    }
    folder.write("in.clif", crate::CLIF);
    folder.write("in.wat", crate::WAT);
    let refused = "clif-mcu compile --unwind-tables --target";
    folder.refuses(&format!("{refused} msp430-none-elf in.clif"), &["error: only Arm"]);
    folder.refuses(&format!("{refused} thumbv7m-none-eabi in.wat"), &["WebAssembly"]);
}

#[test]
fn a_thread_local_is_not_an_ordinary_variable() {
    let function = |declaration, opcode| {
        format!(
            "function %f() -> i32 {{\ngv0 = {declaration} %x\nblock0:\nv0 = {opcode}.i32 gv0\nreturn v0\n}}"
        )
    };
    let local = function("symbol tls", "tls_value");
    for (text, target, message) in [
        (format!("; data: %x = 1\n{local}"), M3, "`x` is not thread-local"),
        (
            format!("; data: %x tls = 1\n{}", function("symbol", "symbol_value")),
            M3,
            "only `tls_value`",
        ),
        (format!("; data: %x tls = 1\n; data: %y = %x\n{local}"), M3, "only `tls_value`"),
        (function("symbol", "tls_value"), M3, "does not suit"),
        (local.clone(), "--target msp430-none-elf", "no thread-local storage"),
        (local, "--target thumbv7m-none-eabi --features +execute-only", "execute-only"),
    ] {
        Folder::with("in.clif", text)
            .refuses(&format!("clif-mcu compile {target} in.clif"), &[message]);
    }
}
