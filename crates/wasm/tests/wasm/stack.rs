//! The limit on the native stack. `difftest wasm --generator calls` tries random modules.

use super::embedding::options;
use super::*;
use cranelift_mcu_wasm::{Helpers, Options, compile};

/// `used(call)` gives the bytes of stack that a call touched, and leaves its result in `status`.
const PAINT: &str = r#"#include "app.h"
    static app_t app;
    unsigned status;
    #define used(call) ({ \
        volatile uint8_t *top; unsigned depth = 3000; \
        __asm__ volatile("mov %0, sp" : "=r"(top)); \
        for (int below = 1; below <= 3000; below++) top[-below] = 0xc5; \
        status = call; \
        while (*(top - depth) == 0xc5) depth--; \
        depth; })
"#;

fn run(module: &str, options: &Options, host: &str) {
    for target in [target(M0, SPEED), target(M3, SIZE), target(A8, SIZE)] {
        let compiled = compile(module.as_bytes(), &target, options).unwrap();
        let header = compiled.interface().c_header().unwrap();
        let source = format!("{PAINT}{host}");
        run_firmware(&target, &source, &[("app.h", header.as_bytes())], &[compiled.object()]);
    }
}

#[test]
fn a_wide_signature_keeps_to_the_size_given() {
    let module = r#"(func (export "f") (param i64 i64 i64 i64 i64 i64 i64 i64) (result i64)
        (local.get 0) (local.get 1) (local.get 2) (local.get 3)
        (local.get 4) (local.get 5) (local.get 6) (local.get 7)
        i64.add i64.xor i64.add i64.xor i64.add i64.xor i64.add)"#;
    let host = "int main(void) {
        int64_t result;
        if (app_init(&app, sizeof app, APP_LEAST_STACK_SIZE - 1) != MCU_WASM_STACK_OVERFLOW) return 1;
        if (used(app_init(&app, sizeof app, APP_LEAST_STACK_SIZE)) > APP_LEAST_STACK_SIZE || status) return 2;
        return used(app_call_f(&app, 1, 2, 3, 4, 5, 6, 7, 8, &result)) > APP_LEAST_STACK_SIZE || status;
    }";
    run(module, &options(), host);
}

#[test]
fn the_least_size_suffices_for_a_chain_of_indirect_calls() {
    let host = "int main(void) {
        int32_t result;
        return app_init(&app, sizeof app, APP_LEAST_STACK_SIZE) || app_call_f(&app, 39, &result) || result != 46;
    }";
    // The links are alike, so that their calls could be merged once they are inlined.
    let link = "(func (param i32) (result i32) (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))
        (i32.add (call_indirect (param i32) (result i32) (local.get 0)) (i32.const 1)))";
    let (links, all) = (link.repeat(39), (0..40).map(|it| format!(" {it}")).collect::<String>());
    for export in [r#"(export "table")"#, ""] {
        let module = format!(
            r#"(table {export} funcref (elem{all})) (func (param i32) (result i32) (i32.const 7)) {links}
               (func (export "f") (param i32) (result i32)
                 (call_indirect (param i32) (result i32) (local.get 0) (local.get 0)))"#
        );
        run(&module, &options(), host);
    }
}

#[test]
fn a_call_back_from_an_import_is_refused_within_the_size() {
    let module = r#"(import "env" "again" (func $again))
        (func (export "f") (param i64 i64 i64 i64 i64 i64 i64 i64) (call $again))"#;
    // The import's own frame has the arguments, a return address and padding.
    let host = "void app_import_env_again(app_t *it) { app_call_f(it, 1, 2, 3, 4, 5, 6, 7, 8); }
        int main(void) {
            for (unsigned size = APP_LEAST_STACK_SIZE; size < APP_LEAST_STACK_SIZE + 400; size += 4) {
                if (app_init(&app, sizeof app, size)) return 1;
                if (used(app_call_f(&app, 1, 2, 3, 4, 5, 6, 7, 8)) > size + 80) return 2;
            }
            return 0;
        }";
    run(module, &options(), host);
}

#[test]
fn a_helper_of_the_firmwares_has_the_stack_that_was_set_aside() {
    let module = r#"(func (export "f") (param f64) (result f64) (f64.floor (local.get 0)))"#;
    let host = "double floor(double x) { volatile char buffer[1000]; buffer[0] = 0; (void)buffer; return x; }
        int main(void) {
            double result;
            if (app_init(&app, sizeof app, APP_LEAST_STACK_SIZE)) return 1;
            unsigned depth = used(app_call_f(&app, 1, &result));
            return depth < 1000 || depth > APP_LEAST_STACK_SIZE;
        }";
    let mut options = options();
    (options.helpers, options.helper_stack) = (Helpers::None, 1024);
    run(module, &options, host);
}
