//! C firmware that links a module through its header.

use super::*;
use cranelift_mcu_wasm::{Helpers, Options, compile};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

pub fn options() -> Options {
    let mut options = Options::default();
    options.name = "app".into();
    options
}

/// `host.c` returns the line of the check that failed.
fn run_host(triple: &str, level: &str) {
    let target = target(triple, level);
    let compiled = compile(include_bytes!("app.wat"), &target, &options()).unwrap();
    let header = compiled.interface().c_header().unwrap();
    run_firmware(
        &target,
        include_str!("host.c"),
        &[("app.h", header.as_bytes())],
        &[compiled.object()],
    );
}

#[test]
fn a_host_on_cortex_m4() {
    run_host(M4F, SPEED);
}

#[test]
fn a_host_on_cortex_m0() {
    run_host(M0, SIZE);
}

#[test]
fn a_host_on_msp430() {
    run_host(MSP430, SIZE);
}

#[test]
fn a_memory_limit_cuts_a_declared_page_short() {
    let module = r#"(module (memory 1) (data (i32.const 99) "\07")
        (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0)))
        (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))"#;
    let host = r#"#include "app.h"
        static app_t app;
        int main(void) {
            int32_t byte, pages, refused;
            return sizeof app > 160 || app_init(&app, sizeof app, 512)
                || app_call_load(&app, 99, &byte) || byte != 7
                || app_call_load(&app, 100, &byte) != MCU_WASM_MEMORY_OUT_OF_BOUNDS
                || app_call_grow(&app, 0, &pages) || pages != 1
                || app_call_grow(&app, 1, &refused) || refused != -1;
        }"#;
    let mut options = options();
    options.memory_limit = Some(100);
    for target in [target(M3, SIZE), target(MSP430, SPEED)] {
        let compiled = compile(module.as_bytes(), &target, &options).unwrap();
        let header = compiled.interface().c_header().unwrap();
        run_firmware(&target, host, &[("app.h", header.as_bytes())], &[compiled.object()]);
    }
}

#[test]
fn an_embedding_costs_under_1_kib_of_flash_and_128_bytes_of_ram() {
    let module = r#"(module (memory 16 (pagesize 1))
        (func (export "load") (param i32) (result i32) (i32.load (local.get 0))))"#;
    for triple in [M0, M4F, MSP430] {
        let compiled = compile(module.as_bytes(), &target(triple, SIZE), &options()).unwrap();
        let file = object::File::parse(compiled.object()).unwrap();
        let size = |kinds: &[SectionKind]| -> u64 {
            file.sections().filter(|it| kinds.contains(&it.kind())).map(|it| it.size()).sum()
        };
        assert!((100..1024).contains(&size(&[SectionKind::Text, SectionKind::ReadOnlyData])));
        assert_eq!(size(&[SectionKind::Data, SectionKind::UninitializedData]), 0);
        assert!(compiled.interface().instance_size - 16 < 128);
    }
}

#[test]
fn an_object_needs_only_the_helpers_that_it_was_told_to_leave_out() {
    let module = r#"(module (memory 1) (func (export "f") (param i32 f64) (result f64)
        (memory.copy (local.get 0) (i32.const 0) (local.get 0))
        (f64.floor (f64.mul (local.get 1) (local.get 1)))))"#;
    let undefined = |helpers| {
        let mut options = options();
        options.helpers = helpers;
        let compiled = compile(module.as_bytes(), &target(M3, SIZE), &options).unwrap();
        let file = object::File::parse(compiled.object()).unwrap();
        let symbols = file.symbols().filter(|symbol| symbol.is_undefined());
        symbols.map(|symbol| symbol.name().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert!(undefined(Helpers::None).contains(&"floor".into()));
    let libgcc = undefined(Helpers::Libc);
    assert!(
        !libgcc.is_empty()
            && libgcc.iter().all(|name| name.starts_with("__aeabi_") && !name.contains("mem")),
        "{libgcc:?}"
    );
    assert_eq!(undefined(Helpers::default()), [""; 0]);
}
