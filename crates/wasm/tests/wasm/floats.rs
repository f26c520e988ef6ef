//! Floats, between a module and GCC's code and libraries.

use super::embedding::options;
use super::*;
use cranelift_mcu_harness::toolchain::{Linker, library};
use cranelift_mcu_wasm::{Helpers, Options, compile};

/// Links with libgcc and nothing else, and runs on the board of `host_target`.
fn run(module: &str, options: &Options, target: &Target, host_target: &Target, host: &str) -> End {
    let compiled = compile(module.as_bytes(), target, options).unwrap();
    let source = compiled.interface().c_header().unwrap() + "static app_t app;" + host;
    let program = Program::new(host_target)
        .without_runtime()
        .object(Compiler::Gcc.compile(host_target, &source, &["-O2"]).unwrap())
        .object(compiled.object())
        .object(library(host_target, "libgcc.a").unwrap());
    program.link_with(Linker::Gnu).unwrap().run().unwrap().end
}

#[test]
fn a_trap_restores_the_float_registers_of_a_softfp_host() {
    let module = r#"(import "env" "h" (func $h)) (func (export "f") (call $h))"#;
    let host = r#"volatile float mine = 3, other = 99;
        __attribute__((noipa)) void work(void) {}
        void app_import_env_h(app_t *instance) {
            float x = other * other;
            __asm__ volatile("" : "+t"(x));
            work();
            other = x * x;
            app_trap(instance, MCU_WASM_HOST);
        }
        int main(void) {
            app_init(&app, sizeof app, APP_LEAST_STACK_SIZE);
            float kept = mine * mine;
            __asm__ volatile("" : "+t"(kept));
            return app_call_f(&app) == MCU_WASM_HOST ? (int)kept : 0;
        }"#;
    for (triple, host_triple, unit) in [
        (M0, "thumbv7em-none-eabi", "+vfp4d16sp"),
        ("thumbv7em-none-eabi", "thumbv7em-none-eabi", "+vfp4d16sp"),
        (V4T, "armv7a-none-eabi", "+vfp3d16"),
    ] {
        let mut softfp = cranelift_mcu::lookup_by_name(host_triple).unwrap();
        softfp.set_features(unit).unwrap();
        let softfp = softfp.finish(Flags::new(settings::builder())).unwrap();
        for target in [&target(triple, SIZE), &softfp] {
            assert_eq!(run(module, &options(), target, &softfp, host), End::Exit(9), "{triple}");
        }
    }
}

#[test]
fn a_host_without_a_unit_runs_no_float_instruction() {
    let module = r#"(import "env" "h" (func $h)) (func (export "f") (call $h))"#;
    let host = "void app_import_env_h(app_t *instance) { app_trap(instance, MCU_WASM_HOST); }
        int main(void) { return app_init(&app, sizeof app, 1024) ? 0 : app_call_f(&app); }";
    for pic in ["false", "true"] {
        let plain = target(M3, SIZE);
        let target = plain.with_setting("is_pic", pic).unwrap();
        assert_eq!(run(module, &options(), &target, &plain, host), End::Exit(12), "{pic}");
    }
}

#[test]
fn an_object_links_with_libgcc_alone() {
    let module = r#"(func (export "f") (param f32) (result f32) (f32.sqrt (local.get 0)))"#;
    let host = "int main(void) {
        float root;
        return app_init(&app, sizeof app, 1024) || app_call_f(&app, 49, &root) ? 0 : root;
    }";
    for helpers in [Helpers::default(), Helpers::Libc] {
        let (mut options, target) = (options(), target(M0, SIZE));
        options.helpers = helpers;
        assert_eq!(run(module, &options, &target, &target, host), End::Exit(7));
    }
}

#[test]
fn a_sum_is_rounded_as_the_specification_says_whatever_libgcc_does() {
    let module = r#"(func (export "add") (param f64 f64) (result i64)
        (i64.reinterpret_f64 (f64.add (local.get 0) (local.get 1))))"#;
    let host = format!(
        "int main(void) {{
            int64_t sum;
            return app_init(&app, sizeof app, 1024) || app_call_add(&app, 2147483520, -0x1p63, &sum) || sum != {:#x};
        }}",
        (2147483520.0 - 2f64.powi(63)).to_bits()
    );
    for target in [target(M3, SIZE), target(M4F, SPEED)] {
        assert_eq!(run(module, &options(), &target, &target, &host), End::Exit(0));
    }
}

#[test]
fn a_task_leaves_the_float_registers_of_a_softfp_host_as_they_are_now() {
    let module = r#"(import "env" "h" (func $h)) (func (export "f") (call $h))"#;
    let host = r#"static uint64_t stack[100];
        static int calls;
        void app_import_env_h(app_t *instance) {
            __asm__ volatile("vmov s16, %0" :: "r"(0) : "s16");
            if (!calls++) app_suspend(instance);
        }
        int main(void) {
            mcu_wasm_task task;
            int kept;
            mcu_wasm_set_stack(&task, stack, sizeof stack);
            app_init(&app, sizeof app, APP_LEAST_STACK_SIZE);
            __asm__ volatile("vmov s16, %0" :: "r"(4) : "s16");
            app_start_f(&app, &task);
            __asm__ volatile("vmov %0, s16; vmov s16, %1" : "=&r"(kept) : "r"(5) : "s16");
            mcu_wasm_resume(&task);
            __asm__ volatile("vmov r0, s16; add %0, r0" : "+r"(kept) :: "r0");
            return kept;
        }"#;
    let mut softfp = cranelift_mcu::lookup_by_name("thumbv7em-none-eabi").unwrap();
    softfp.set_features("+vfp4d16sp").unwrap();
    let softfp = softfp.finish(Flags::new(settings::builder())).unwrap();
    for target in [&target(M0, SIZE), &target(M3, SIZE), &softfp] {
        assert_eq!(run(module, &tasks::options(), target, &softfp, host), End::Exit(9));
    }
}
