//! WASI, through `clif-mcu run` and with a host of the user's.

use crate::{Folder, M3};

const MODES: [&str; 3] = ["", "--ram 4096", "--ram 4096 -O speed"];

/// A module whose export `f` calls one of WASI's functions, and gives its result and the words at 64.
///
/// There is an `iovec` for "hi\n" at 8, one that ends past the memory at 16, and one that wraps at 24.
fn calling(name: &str, params: &str) -> Folder {
    let arguments: String =
        (0..params.split(' ').count()).map(|at| format!("(local.get {at})")).collect();
    Folder::with(
        "m.wat",
        format!(
            r#"(module (import "wasi_snapshot_preview1" "{name}" (func $f (param {params}) (result i32)))
  (memory 1) (data (i32.const 0) "hi\n\00\00\00\00\00" "\00\00\00\00\03\00\00\00" "\ff\ff\00\00\02\00\00\00" "\ff\ff\ff\ff\02\00\00\00")
  (func (export "f") (param {params}) (result i32 i32 i32)
    (call $f {arguments}) (i32.load (i32.const 64)) (i32.load (i32.const 68))))"#
        ),
    )
}

#[test]
fn every_pointer_is_checked() {
    for (name, params, calls) in [
        (
            "fd_write",
            "i32 i32 i32 i32",
            &["1 16 1 64", "1 24 1 64", "1 65532 1 64", "1 8 1 65533"][..],
        ),
        ("fd_read", "i32 i32 i32 i32", &["0 16 1 64", "0 8 1 -1"]),
        ("random_get", "i32 i32", &["65535 2", "1 -1"]),
        ("args_get", "i32 i32", &["65534 0", "0 65531"]),
        ("clock_time_get", "i32 i64 i32", &["1 0 65529"]),
        ("fd_fdstat_get", "i32 i32", &["1 65513"]),
        ("poll_oneoff", "i32 i32 i32 i32", &["65500 0 1 0", "128 65505 1 0"]),
    ] {
        let folder = calling(name, params);
        for (words, mode) in calls.iter().zip(MODES.iter().cycle()) {
            // Nothing may have been written.
            let run = format!("clif-mcu run m.wat {mode} --invoke f -- {words} >&2 </dev/null");
            folder.refuses(&run, &["out of bounds"]);
        }
    }
}

#[test]
fn what_is_not_there_gives_its_error() {
    for (name, params, words, expected) in [
        ("fd_write", "i32 i32 i32 i32", "1 8 1 64", "hi 0 3 0"),
        ("fd_write", "i32 i32 i32 i32", "0 8 1 64", "8 0 0"),
        ("fd_write", "i32 i32 i32 i32", "33 8 1 64", "8 0 0"),
        ("fd_read", "i32 i32 i32 i32", "0 8 1 64", "0 2 0"),
        ("fd_seek", "i32 i64 i32 i32", "1 0 0 64", "70 0 0"),
        ("fd_prestat_get", "i32 i32", "3 64", "8 0 0"),
        ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32", "3 0 0 2 0 0 0 0 64", "8 0 0"),
        ("sock_shutdown", "i32 i32", "2 1", "57 0 0"),
        ("clock_time_get", "i32 i64 i32", "4 0 64", "28 0 0"),
        ("args_sizes_get", "i32 i32", "64 68", "0 1 6"),
    ] {
        let text =
            calling(name, params).ok(&format!("echo x | clif-mcu run m.wat --invoke f -- {words}"));
        assert_eq!(text.split_whitespace().collect::<Vec<_>>().join(" "), expected, "{name}");
    }
    calling("fd_close", "i64").refuses("clif-mcu run m.wat", &["fd_close", "i64"]);
}

#[test]
fn a_program_sleeps_draws_random_bytes_and_closes_a_stream() {
    let program = r#"#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <wasi/api.h>
static unsigned char bytes[3000], seen[256];
int main(void) {
    struct timespec before, after;
    int kinds = 0;
    clock_gettime(CLOCK_MONOTONIC, &before);
    sleep(100);
    clock_gettime(CLOCK_MONOTONIC, &after);
    puts(after.tv_sec - before.tv_sec == 100 && time(NULL) > 1700000000 ? "slept" : "awake");
    if (__wasi_random_get(bytes, sizeof bytes)) return 1;
    for (int at = 0; at < 3000; at++) kinds += !seen[bytes[at]]++;
    puts(kinds > 240 ? "random" : "regular");
    return close(2) || write(2, "x", 1) != -1 || !close(2);
}"#;
    let folder = Folder::with("m.c", program);
    folder.ok("clang-22 --target=wasm32-wasi -O2 m.c -o m.wasm");
    for mode in ["", "--ram 8192 --target msp430-none-elf"] {
        assert_eq!(folder.ok(&format!("clif-mcu run m.wasm {mode}")), "slept\nrandom\n");
    }
}

#[test]
fn only_the_hooks_that_the_host_defines_are_granted() {
    let module = r#"(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory 1) (data (i32.const 0) "\08\00\00\00\02\00\00\00ok")
  (func (export "f") (result i32 i32)
    (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)) (call $random (i32.const 0) (i32.const 4)))
  (func (export "quit") (call $exit (i32.const 9))))"#;
    let host = r#"#include "m.h"
static m_t m;
int putchar(int);
#ifdef WRITE
int32_t m_import_mcu_wasi_write(m_t *instance, int32_t fd, int32_t address, int32_t length) {
    for (char byte; !mcu_wasm_read(&instance->control.memory, address++, &byte, 1) && byte;) putchar(byte);
    return length;
}
#endif
int main(void) {
    int32_t written, drawn;
    if (m_init(&m, sizeof m, 2048) || m_call_f(&m, &written, &drawn)) return 1;
    return written != WRITTEN || drawn != 52 || m_call_quit(&m) != MCU_WASM_EXIT;
}"#;
    let folder = Folder::with("m.wat", module);
    folder.write("host.c", host);
    for mode in MODES {
        folder.ok(&format!("clif-mcu compile m.wat {M3} --wasi {mode} --header m.h"));
        for (flags, expected) in [("-DWRITTEN=8", ""), ("-DWRITTEN=0 -DWRITE", "ok")] {
            let run = format!(
                "arm-none-eabi-gcc -mcpu=cortex-m3 {flags} -c host.c; clif-mcu run host.o m.o {M3}"
            );
            assert_eq!(folder.ok(&run), expected);
        }
    }
    // It is linked only as far as it is imported.
    let hooks = folder.ok("llvm-nm-22 --undefined-only --just-symbol-name m.o | grep _import_");
    assert_eq!(
        hooks,
        ["exit", "random", "write"].map(|it| format!("m_import_mcu_wasi_{it}\n")).concat()
    );
}
