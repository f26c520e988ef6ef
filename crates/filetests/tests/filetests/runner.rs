//! Each kind of assertion passes when it holds, and fails when it does not.

use cranelift_mcu_filetests::{Options, Summary};
use std::fs;

const DIVIDE: &str = "target thumbv7m-none-eabi
function %f(i32, i32) -> i32 {
block0(v0: i32, v1: i32):
    v2 = udiv v0, v1
    return v2
}
";

/// The summary, and the file as it is afterwards.
fn run(text: &str, bless: bool) -> (Summary, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = [folder.path().join("test.clif")];
    fs::write(&path[0], text).unwrap();
    let summary =
        cranelift_mcu_filetests::run(&path, &Options { bless, ..Options::default() }, |_, _| {});
    (summary, fs::read_to_string(&path[0]).unwrap())
}

fn counts(text: &str) -> String {
    run(text, false).0.to_string()
}

#[test]
fn wrong_results_and_wrong_traps_fail_at_their_lines() {
    let commands = "; run: %f(7, 2) == 3\n; run: %f(7, 2) == 4\n; run: %f(7, 2) != 3\n\
        ; trap: %f(7, 0) == int_divz\n; trap: %f(7, 0) == int_ovf\n; trap: %f(7, 1) == int_divz\n\
        ; run: %f(7, 0) != 1\n; run: %f(7)\n; print: %f(9, 3)";
    let (summary, _) = run(&format!("test run\n{DIVIDE}{commands}"), false);
    let mut lines: Vec<_> = summary.failures.iter().map(|failure| failure.line).collect();
    lines.sort();
    assert_eq!((summary.passed, lines), (3, vec![9, 10, 12, 13, 14, 15]));
    assert!(summary.printed[0].ends_with("%f(9, 3) gave 3"));
}

#[test]
fn floats_are_compared_by_their_bits() {
    let text = "test run\ntarget thumbv7m-none-eabi
        function %f(f32) -> f32 {\nblock0(v0: f32):\nreturn v0\n}
        ; run: %f(+NaN:0x1) == +NaN:0x1\n; run: %f(+NaN:0x1) == +NaN:0x2\n; run: %f(0.0) == -0.0";
    assert_eq!(counts(text), "1 passed, 2 failed, 0 skipped");
}

#[test]
fn only_the_open_bits_of_another_processors_nan_are_excused() {
    let counts = |target: &str, opcode: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = [folder.path().join("test.clif")];
        let text = format!(
            "test run\ntarget {target}
            function %f(f32x2, f32x2) -> f32x2 {{\nblock0(v0: f32x2, v1: f32x2):
            v2 = {opcode} v0, v1\nreturn v2\n}}
            ; run: %f([NaN 0.0], [0.0 0.0]) == [NaN 0.0]
            ; run: %f([NaN 0.0], [0.0 0.0]) == [-NaN 0.0]
            ; run: %f([NaN 0.0], [0.0 0.0]) == [-NaN -0.0]
            ; run: %f([NaN 0.0], [0.0 0.0]) == [+sNaN:0x1 0.0]"
        );
        fs::write(&path[0], text).unwrap();
        let target = cranelift_mcu::lookup_by_name("thumbv7em-none-eabihf").ok();
        let options = Options { target, ..Options::default() };
        cranelift_mcu_filetests::run(&path, &options, |_, _| {}).to_string()
    };
    assert_eq!(counts("x86_64", "fmin"), "1 passed, 2 failed, 1 skipped");
    assert_eq!(counts("x86_64", "fcopysign"), "1 passed, 3 failed, 0 skipped");
    assert_eq!(counts("aarch64", "fmin"), "1 passed, 3 failed, 0 skipped");
}

#[test]
fn callers_of_a_function_with_wide_addresses_are_skipped_too() {
    let text = format!(
        "test run\n{DIVIDE}; run: %f(1, 1) == 1
        function %outer() -> i8 {{\nfn0 = %inner() -> i8\nblock0:\nv0 = call fn0()\nreturn v0\n}}\n; run
        function %inner() -> i8 {{\nss0 = explicit_slot 1\nblock0:
        v0 = stack_addr.i64 ss0\nv1 = load.i8 v0\nreturn v1\n}}"
    );
    assert_eq!(counts(&text), "1 passed, 0 failed, 1 skipped");
}

#[test]
fn msp430_cases_are_split_to_fit() {
    let function = "function %f(i128) -> i128 {\nblock0(v0: i128):\nv1 = bnot v0\nreturn v1\n}\n";
    let cases: String = (0..4000).map(|n| format!("; run: %f({n}) == {}\n", !n)).collect();
    let text = format!("test run\ntarget msp430-none-elf\n{function}{cases}");
    assert_eq!(counts(&text), "4000 passed, 0 failed, 0 skipped");
}

#[test]
fn filecheck_lines_are_matched() {
    for (command, present) in [("compile", "udiv r"), ("optimize", "udiv v")] {
        let with = |line: &str| counts(&format!("test {command}\n{DIVIDE}{line}"));
        let (word, operand) = present.split_once(' ').unwrap();
        let pattern = format!("{word}$(=\\s+){operand}$(=\\d)");
        assert_eq!(with(&format!("; check: {pattern}")), "1 passed, 0 failed, 0 skipped");
        assert_eq!(with(&format!("; not: {pattern}")), "0 passed, 1 failed, 0 skipped");
    }
}

#[test]
fn blessing_rewrites_only_the_expectation() {
    let stale = format!("test compile precise-output\n{DIVIDE}\n; nop\n;; A note.\n");
    assert_eq!(counts(&stale), "0 passed, 1 failed, 0 skipped");
    let (_, blessed) = run(&stale, true);
    assert!(
        blessed.contains("udiv r")
            && blessed.ends_with(";; A note.\n")
            && !blessed.contains("; nop")
    );
    assert_eq!(counts(&blessed), "1 passed, 0 failed, 0 skipped");
}

#[test]
fn expected_errors_must_happen() {
    let ill_typed = DIVIDE.replace("-> i32", "-> i8");
    for command in ["compile", "verifier"] {
        let with = |function: &str, error: &str| {
            counts(&format!(
                "test {command}\n{}",
                function.replace("return v2", &format!("return v2 {error}"))
            ))
        };
        assert_eq!(with(&ill_typed, "; error: must match"), "1 passed, 0 failed, 0 skipped");
        assert_eq!(with(&ill_typed, "; error: another"), "0 passed, 1 failed, 0 skipped");
        assert_eq!(with(&ill_typed, ""), "0 passed, 1 failed, 0 skipped");
        assert_eq!(with(DIVIDE, "; error: must match"), "0 passed, 1 failed, 0 skipped");
    }
}

#[test]
fn a_mistyped_header_fails() {
    for header in
        ["test rnu", "test run\nset opt_levle=none", "test run\ntarget thumbv7x-none-eabi", ""]
    {
        assert_eq!(
            counts(&format!("{header}\n{DIVIDE}")),
            "0 passed, 1 failed, 0 skipped",
            "{header}"
        );
    }
}
