//! The generated C and Rust.

use super::*;
use cranelift_mcu_harness::toolchain::output;
use cranelift_mcu_wasm::{Interface, Options, Trap, compile};
use std::process::Command;

/// Names that are keywords, that collide once made identifiers, or that would end a comment.
const AWKWARD: &str = r#"(module
    (import "a.b" "*/ ??/\n\\" (func (param v128 f32) (result v128 i64)))
    (import "a_b" "" (func (param externref) (result f64)))
    (import "a_b" "" (func (param externref) (result f64)))
    (import "a_b" "" (func))
    (func $f (param i32 v128) (result v128 i32) (local.get 1) (local.get 0))
    (global (export "self") (mut f64) (f64.const 0))
    (export "a-b" (func $f)) (export "a+b" (func $f)) (export "a_b_1" (func $f))
    (export "" (func 3)) (export "init" (func 1)) (export "fn" (func 0)) (export "\u{202e}\n#error" (func $f)))"#;

fn interface(module: &str) -> Interface {
    let mut options = Options::default();
    // The shared types' own names start with this too.
    options.name = "mcu".into();
    compile(module.as_bytes(), &target(M3, "none"), &options).unwrap().interface().clone()
}

#[test]
fn the_header_is_clean_c_and_cpp_whatever_the_names() {
    let header = interface(AWKWARD).c_header().unwrap();
    for language in [["-std=c99", "-xc"], ["-std=c++11", "-xc++"]] {
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, &header).unwrap();
        let mut clang = Compiler::Clang.command(&target(M3, "none"));
        clang.args([
            "-fsyntax-only",
            "-ffreestanding",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Wno-unused-function",
        ]);
        output(clang.args(language).arg(source.path())).unwrap();
    }
}

#[test]
fn the_bindings_are_clean_no_std_rust_whatever_the_names() {
    for module in [AWKWARD, "(module)"] {
        let folder = tempfile::tempdir().unwrap();
        let bindings = interface(module).rust_bindings().unwrap();
        std::fs::write(folder.path().join("lib.rs"), format!("#![no_std]\n{bindings}")).unwrap();
        let arguments =
            ["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "lib.rs"];
        output(Command::new("rustc").current_dir(&folder).args(arguments)).unwrap();
    }
}

#[test]
fn rust_bindings_refuse_what_safe_code_could_forge() {
    assert!(interface(r#"(func (export "f") (param funcref))"#).rust_bindings().is_err());
    assert!(interface(r#"(import "a" "b" (global i32))"#).rust_bindings().is_err());
}

#[test]
fn c_has_every_trap() {
    for trap in Trap::ALL {
        let words = format!("{trap:?}")
            .chars()
            .map(|c| if c.is_uppercase() { format!("_{c}") } else { c.into() })
            .collect::<String>();
        let line = format!("MCU_WASM{} = {}", words.to_uppercase(), *trap as u8);
        assert!(cranelift_mcu_wasm_loader::C_TYPES.contains(&line), "{line}");
    }
}
