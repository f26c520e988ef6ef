//! What cargo does around the compiler, on a project with no outside dependencies.

use super::assert_ours;
use crate::Folder;

const IMAGE: &str = "target/thumbv7m-none-eabi/release/app";
const FILES: [(&str, &str); 10] = [
    (
        "Cargo.toml",
        "package = { name = 'app', edition = '2024' }
        dependencies.sums.path = 'sums'
        features.twice = []
        profile.release.opt-level = 's'
        [workspace]",
    ),
    (
        ".cargo/config.toml",
        "[target.thumbv7m-none-eabi]
        runner = 'timeout 60 qemu-system-arm -machine mps2-an385 -display none -semihosting -kernel'
        rustflags = ['-Clink-arg=-Tlink.x']
        [build]
        target = 'thumbv7m-none-eabi'
        rustc-wrapper = 'clif-mcu'",
    ),
    ("memory.x", "MEMORY { FLASH : ORIGIN = 0, LENGTH = 256K }"),
    (
        "link.x",
        "INCLUDE memory.x
        ENTRY(reset) EXTERN(VECTORS)
        SECTIONS {
          .text : { LONG(0x20004000) KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > FLASH
          /DISCARD/ : { *(.ARM.exidx*) }
        }",
    ),
    (
        "src/main.rs",
        r#"#![no_std]
        #![no_main]
        use core::fmt::Write;
        unsafe extern "C" {
            safe fn semihost(operation: u32, argument: usize);
            safe fn from_c(value: u32) -> u32;
        }
        struct Console;
        impl Write for Console {
            fn write_str(&mut self, text: &str) -> core::fmt::Result {
                Ok(text.bytes().for_each(|byte| semihost(3, &raw const byte as usize)))
            }
        }
        #[unsafe(no_mangle)]
        #[unsafe(link_section = ".vectors")]
        static VECTORS: extern "C" fn() = reset;
        #[unsafe(no_mangle)]
        extern "C" fn reset() {
            let count = if cfg!(feature = "twice") { 8 } else { 4 };
            _ = write!(Console, "{:>5}", sums::squares(from_c(count)) / u64::from(from_c(0)));
            semihost(0x18, 0x20026);
        }
        #[unsafe(no_mangle)]
        extern "C" fn for_c() -> u32 { 5 }
        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo) -> ! { loop { semihost(0x18, 0) } }"#,
    ),
    ("sums/Cargo.toml", "package = { name = 'sums', edition = '2024' }"),
    (
        "sums/src/lib.rs",
        "#![no_std]
        #![no_builtins]
        #[inline(never)]
        pub fn squares(count: u32) -> u64 { (1..=u64::from(count)).map(|n| n * n).sum() }",
    ),
    (
        "sums/build.rs",
        r#"fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let script = "for f in *.[cs]; do arm-none-eabi-gcc -mcpu=cortex-m3 -c $f -o $OUT_DIR/$f.o; done
                arm-none-eabi-ar rcs $OUT_DIR/libparts.a $OUT_DIR/*.o";
            assert!(std::process::Command::new("sh").args(["-ec", script]).status().unwrap().success());
            println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=parts");
        }"#,
    ),
    ("sums/part.c", "int for_c(void); int from_c(int value) { return value + for_c(); }"),
    ("sums/host.s", ".globl semihost\n.thumb_func\nsemihost: bkpt 0xab\nbx lr\n"),
];

fn project() -> Folder {
    let folder = Folder::new();
    folder.ok("mkdir -p .cargo src sums/src");
    FILES.iter().for_each(|(name, text)| folder.write(name, text));
    folder
}

/// What the program prints, and whether cargo compiled anything first.
fn run(folder: &Folder, variables: &str, options: &str) -> (String, bool) {
    let printed = folder
        .ok(&format!("unset CARGO_TARGET_DIR; {variables} cargo run --offline {options} 2>&1"));
    (printed.lines().last().unwrap().trim().into(), printed.contains("Compiling"))
}

#[test]
fn every_profile_and_lto_setting_works() {
    let folder = project();
    assert_eq!(run(&folder, "", "").0, "57");
    assert_ours(&folder, &IMAGE.replace("release", "debug"));
    for (lto, level) in [("false", "3"), ("off", "z"), ("thin", "s"), ("fat", "s")] {
        let settings =
            format!("CARGO_PROFILE_RELEASE_LTO={lto} CARGO_PROFILE_RELEASE_OPT_LEVEL={level}");
        assert_eq!(run(&folder, &settings, "--release").0, "57");
        assert_ours(&folder, IMAGE);
    }
}

#[test]
fn cargo_rebuilds_what_changes_and_no_more() {
    let folder = project();
    let llvm_made_it =
        || folder.ok(&format!("llvm-readelf-22 -p .comment {IMAGE}")).contains("rustc version");
    folder.ok("cp \"$(command -v clif-mcu)\" wrapper");
    let ours = "RUSTC_WRAPPER=$PWD/wrapper";
    assert_eq!(run(&folder, "RUSTC_WRAPPER=", "--release"), ("57".into(), true));
    assert!(llvm_made_it());
    assert_eq!(run(&folder, ours, "--release"), ("57".into(), true));
    assert_eq!(run(&folder, ours, "--release"), ("57".into(), false));
    assert!(!llvm_made_it());
    folder.ok("touch wrapper");
    assert_eq!(run(&folder, ours, "--release"), ("57".into(), true));
    assert_eq!(run(&folder, ours, "--release --features twice"), ("163".into(), true));
    assert_eq!(run(&folder, "RUSTC_WRAPPER=", "--release").0, "57");
    assert!(llvm_made_it());
}

#[test]
fn the_projects_own_linker_is_used() {
    let folder = project();
    for (linker, flags) in
        [("arm-none-eabi-ld", ""), ("arm-none-eabi-gcc", "-Clink-arg=-nostartfiles")]
    {
        let flags = format!("RUSTFLAGS='-Clinker={linker} -Clink-arg=-Tlink.x {flags}'");
        assert_eq!(run(&folder, &flags, "--release").0, "57");
        assert!(!folder.ok(&format!("llvm-readelf-22 -p .comment {IMAGE}")).contains("LLD"));
        assert_ours(&folder, IMAGE);
    }
}

#[test]
fn a_static_library_holds_our_code() {
    let folder = project();
    folder.ok("unset CARGO_TARGET_DIR; mv src/main.rs src/lib.rs; cargo rustc --offline --release --crate-type staticlib");
    let printed = folder.ok(
        "arm-none-eabi-ld -T link.x --gc-sections target/thumbv7m-none-eabi/release/libapp.a -o image
        timeout 60 qemu-system-arm -machine mps2-an385 -display none -semihosting -kernel image 2>&1",
    );
    assert_eq!(printed.trim(), "57");
    assert_ours(&folder, "image");
}

#[test]
fn what_cannot_be_done_is_explained() {
    let folder = Folder::with("old", "#!/bin/sh\necho 'LLVM version 14.0.6'\n");
    folder.write("lib.rs", "#![no_std] #[inline(never)] pub fn f() {}");
    folder.write(
        "main.rs",
        "#![no_std] #![no_main]
        #[unsafe(no_mangle)] fn _start() { lib::f() }
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }",
    );
    let rustc = "rustc --target thumbv7m-none-eabi --edition 2024";
    let main = format!("clif-mcu {rustc} main.rs --extern lib=liblib.rlib");
    folder.ok(&format!("chmod +x old; clif-mcu {rustc} --crate-type lib lib.rs; {main}"));
    folder.refuses(&format!("CLIF_MCU_LLVM_DIS=./old {main}"), &["LLVM 14", "llvm-tools"]);
    folder.refuses(&format!("{main} -C relocation-model=rwpi"), &["rwpi"]);
    folder.refuses(&format!("{main} --emit obj"), &["--emit obj"]);
    folder.ok(&format!("{rustc} --crate-type lib -C embed-bitcode=no lib.rs"));
    folder.refuses(&main, &["liblib.rlib", "only LLVM's machine code"]);
}
