//! Calls that are suspended, from C. `rust.rs` has them as futures.

use super::*;
use cranelift_mcu_wasm::{Options, compile, compile_image};

pub const MODULE: &[u8] = include_bytes!("tasks.wat");

pub fn options() -> Options {
    let mut options = embedding::options();
    (options.fuel, options.interruptible, options.suspendable) = (true, true, true);
    options
}

fn run_host(targets: &[(&str, &str)]) {
    for &(triple, level) in targets {
        let target = target(triple, level);
        let compiled = compile(MODULE, &target, &options()).unwrap();
        let header = compiled.interface().c_header().unwrap();
        let files = [("app.h", header.as_bytes())];
        run_firmware(&target, include_str!("tasks.c"), &files, &[compiled.object()]);
    }
}

#[test]
fn on_cortex_m_in_each_mode_with_interrupts_and_stack_limits() {
    run_host(&[(M0, SIZE), (M4F, SPEED), (M33, SIZE)]);
}

#[test]
fn on_other_arm_cores() {
    run_host(&[(A8, SPEED), (V4T, SIZE), ("thumbv7a-none-eabihf", SIZE)]);
}

#[test]
fn on_msp430() {
    run_host(&[(MSP430, SIZE)]);
}

#[test]
fn an_image_for_an_older_core_minds_the_hosts_stack_limits() {
    let host = r#"#include "mcu_wasm_loader.h"
        #define CHECK(condition) if (!(condition)) return __LINE__
        __asm__(".section .rodata; .balign 8; image: .incbin \"app.img\"; .text");
        extern const mcu_wasm_image image;
        static uint64_t ram[64], stack[256], slots[2];
        static int waits;
        static mcu_wasm_trap wait(mcu_wasm_control *control, uint64_t *slots) {
            if (waits++ < (int)slots[0]) return MCU_WASM_SUSPENDED;
            slots[0] = 1000;
            return MCU_WASM_OK;
        }
        static const mcu_wasm_import imports[] = {
            {"env", "wait", "iF:I", wait}, {"env", "back", "i:i", 0}, {"env", "echo", "iv:vf", 0}};
        int main(void) {
            mcu_wasm_instance it;
            mcu_wasm_task task;
            __asm__ volatile("msr psplim, %0" :: "r"((uintptr_t)&task - 4000));
            CHECK(mcu_wasm_extension(&image, MCU_WASM_LEAST_TASK_STACK_SIZE) - 300 < sizeof stack - 300);
            mcu_wasm_set_stack(&task, stack, sizeof stack);
            CHECK(mcu_wasm_instantiate_task(&it, &task, &image, ram, sizeof ram, imports, 3, 1024, 1) == MCU_WASM_SUSPENDED);
            it.control->fuel = 100;
            CHECK(!mcu_wasm_resume(&task) && !mcu_wasm_call(&it, "ready", ":i", slots) && slots[0] == 5);
            slots[0] = 1;
            CHECK(mcu_wasm_start(&it, &task, "framed", "i:I", slots) == MCU_WASM_SUSPENDED);
            CHECK(!mcu_wasm_resume(&task) && slots[0] == 1224);
            slots[0] = 9;
            CHECK(mcu_wasm_start(&it, &task, "framed", "i:I", slots) == MCU_WASM_UNREACHABLE);
            mcu_wasm_reset_stack(&it);
            slots[0] = 0;
            CHECK(!mcu_wasm_call(&it, "framed", "i:I", slots) && slots[0] == 1224);
            return mcu_wasm_start(&it, &task, "\xff", "\xff", slots) != MCU_WASM_NO_EXPORT;
        }"#;
    let image = compile_image(MODULE, &target(M3, SIZE), &options()).unwrap();
    run_firmware(&target(M33, SIZE), host, &[("app.img", &image)], &[]);
}

#[test]
fn a_stack_pointer_is_found_by_its_name_or_its_use_and_a_counter_is_not() {
    let top = |globals: &str, body: &str| {
        let module = format!(
            "(memory 1) (global (mut i32) (i32.const 8)) {globals} (func (local i32) {body})"
        );
        let compiled =
            compile(module.as_bytes(), &target(M3, "none"), &Options::default()).unwrap();
        compiled.interface().stack_pointer.map(|pointer| pointer.top)
    };
    let (plain, lowered) =
        ("(global (mut i32) (i32.const 64))", "global.get 1 i32.const 16 i32.sub");
    assert_eq!(top("(global $~lib/memory/__stack_pointer (mut i32) (i32.const 32))", ""), Some(32));
    assert_eq!(top(plain, &format!("{lowered} local.tee 0 global.set 1 unreachable")), Some(64));
    let raised = "global.get 1 i32.const 16 i32.add global.set 1";
    assert_eq!(top(plain, &format!("{lowered} global.set 1 {raised}")), Some(64));
    assert_eq!(top(plain, &format!("{lowered} global.set 1")), None);
}

#[test]
fn the_least_stack_suffices_without_recursion() {
    let module = br#"(import "env" "get" (func $get (result i64))) (table (export "table") funcref (elem $inner))
        (func $inner (result i64) (i64.div_u (call $get) (call $get)))
        (func (export "f") (result i64) (i64.add (call $get) (call_indirect (result i64) (i32.const 0))))"#;
    let host = r#"#include "app.h"
        static app_t app;
        static uint64_t stack[APP_LEAST_TASK_STACK_SIZE / 8];
        int64_t app_import_env_get(app_t *it) { return 7; }
        int main(void) {
            mcu_wasm_task task;
            int64_t result;
            mcu_wasm_set_stack(&task, stack, sizeof stack);
            app.control.fuel = 9;
            if (app_init_task(&app, &task, sizeof app, APP_LEAST_STACK_SIZE) || app_start_f(&app, &task)) return 1;
            app_finish_f(&task, &result);
            return result != 8;
        }"#;
    let leaf = br#"(import "env" "get" (func (result i64))) (func (export "f") (result i64) (i64.const 8))"#;
    for (module, triple) in [(&module[..], M4F), (module, M0), (leaf, M4F), (leaf, MSP430)] {
        let target = target(triple, SIZE);
        let compiled = compile(module, &target, &options()).unwrap();
        let header = compiled.interface().c_header().unwrap();
        run_firmware(&target, host, &[("app.h", header.as_bytes())], &[compiled.object()]);
    }
}
