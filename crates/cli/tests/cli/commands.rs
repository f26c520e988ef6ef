//! Each command, doing what it is for.

use crate::{CLIF, Folder, LL, M3, SAMPLES};

#[test]
fn a_dash_is_standard_input_or_output() {
    for (name, text) in SAMPLES {
        let language = &name[3..].replace("wat", "wat --name in");
        Folder::with(name, text).ok(&format!(
            "clif-mcu compile {name} {M3}; clif-mcu compile - -x {language} {M3} -o - <{name} | cmp - in.o"
        ));
    }
}

#[test]
fn compiling_needs_no_other_program() {
    Folder::with("in.clif", CLIF)
        .ok(&format!("env PATH= \"$(which clif-mcu)\" compile in.clif {M3}; test -s in.o"));
}

#[test]
fn outputs_go_through_links_and_get_the_usual_permissions() {
    let script = format!(
        "umask 027; touch real.o; ln -s real.o in.o; clif-mcu compile in.clif {M3}; test -L in.o -a -s real.o; stat -c %a real.o"
    );
    assert_eq!(Folder::with("in.clif", CLIF).ok(&script), "640\n");
}

#[test]
fn assembly_assembles_to_the_same_code() {
    for (triple, tools, option) in [
        ("thumbv7m-none-eabi", "arm-none-eabi", "-mcpu=cortex-m3"),
        ("msp430-none-elf", "msp430-elf", "-mcpu=msp430"),
    ] {
        let folder = Folder::with("in.clif", CLIF.replace("urem", "band"));
        folder.ok(&format!(
            "clif-mcu compile in.clif --target {triple}
            clif-mcu compile in.clif --target {triple} --emit asm | {tools}-as {option} -o text.o
            for name in in text; do {tools}-ld -e gcd -Ttext=0x8000 $name.o -o $name; llvm-objcopy-22 -O binary -j .text $name; done"
        ));
        assert!(
            !folder.read("in").is_empty() && folder.read("in") == folder.read("text"),
            "{triple}"
        );
    }
}

#[test]
fn emitted_clif_can_be_read_again() {
    for (name, text) in &SAMPLES[..2] {
        let script = format!(
            "clif-mcu compile {name} {M3} --emit clif | clif-mcu compile - -x clif {M3} --emit asm"
        );
        assert!(Folder::with(name, text).ok(&script).contains("r0"), "{name}");
    }
}

#[test]
fn line_tables_point_into_the_input() {
    let script =
        format!("clif-mcu compile in.clif {M3} -g; arm-none-eabi-objdump -dl in.o | grep -B9 udiv");
    assert!(Folder::with("in.clif", CLIF).ok(&script).contains("in.clif:9"));
}

#[test]
fn run_gives_the_programs_output_and_status() {
    let output = Folder::with("in.ll", LL).shell(&format!("clif-mcu run in.ll {M3}"));
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"A"[..]));

    let folder = Folder::with("in.clif", "function %main() -> i32 {\nblock0:\n    trap user3\n}");
    for target in [M3, "--target msp430-none-elf"] {
        folder.refuses(&format!("clif-mcu run in.clif {target}"), &["trapped with user3"]);
    }
    Folder::with("in.clif", CLIF)
        .refuses(&format!("clif-mcu run in.clif {M3}"), &["undefined", "main"]);
}

#[test]
fn test_fails_on_a_failure_and_when_nothing_ran() {
    let folder = Folder::with("in.clif", CLIF.replace("== 21", "== 22"));
    let output = folder.shell(&format!("clif-mcu test . {M3}"));
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        report.contains("in.clif:15") && report.ends_with("1 passed, 1 failed, 0 skipped\n"),
        "{report}"
    );
    folder.refuses("mkdir empty; clif-mcu test empty", &["no test ran"]);
    folder.refuses("clif-mcu test absent", &["absent"]);
}

/// An alignment hint promises nothing, and these cores fault on an unaligned `ldrd` or `vldr`.
#[test]
fn wast_runs_accesses_that_are_less_aligned_than_their_hints() {
    let copy = |ty| {
        format!(
            r#"(module (memory 1) (func (export "f") (param i32 i32 {ty}) (result {ty})
                ({ty}.store (local.get 0) ({ty}.add (local.get 2) (local.get 2)))
                ({ty}.add ({ty}.load (local.get 1)) (local.get 2))))
            (assert_return (invoke "f" (i32.const 1) (i32.const 1) ({ty}.const -5)) ({ty}.const -15))"#
        )
    };
    let folder = Folder::with("in.wast", ["i64", "f32", "f64"].map(copy).concat());
    for target in
        ["thumbv6m-none-eabi", "thumbv7m-none-eabi", "thumbv7em-none-eabihf --cpu cortex-m7"]
    {
        let summary = folder.ok(&format!("clif-mcu wast in.wast --target {target} -O speed"));
        assert!(summary.ends_with(" passed, 0 failed, 0 skipped\n"), "{summary}");
    }
}

#[test]
fn a_missing_simulator_is_a_failure() {
    let output = Folder::with("in.clif", CLIF)
        .shell(&format!("env PATH= \"$(which clif-mcu)\" test . {M3}"));
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("qemu-system-arm") && report.ends_with("0 passed, 2 failed, 0 skipped\n"),
        "{report}"
    );
}

#[test]
fn the_runtime_is_an_archive_of_helpers() {
    let symbols = Folder::new()
        .ok(&format!("clif-mcu runtime {M3} -o librt.a; llvm-nm-22 --defined-only librt.a"));
    assert!(symbols.contains("__aeabi_uldivmod") && symbols.contains("__aeabi_dadd"));
}

#[test]
fn the_times_account_for_the_whole_run() {
    for (name, text) in SAMPLES {
        let report = Folder::with(name, text)
            .ok(&format!("clif-mcu compile {name} {M3} --time-passes 2>&1"));
        let rows = Vec::from_iter(report.lines().filter_map(|line| line.split(' ').next()));
        let stages = ["read", "parse", "translate", "layout", "module", "emit", "write", "total"];
        assert!(rows.iter().filter(|row| stages.contains(row)).eq(&stages), "{report}");
        assert_eq!(rows.contains(&"sandbox"), name.ends_with("wat"), "{report}");
    }
}

#[test]
fn passes_can_be_dumped_and_timed() {
    for (name, text) in SAMPLES {
        let folder = Folder::with(name, text);
        let report = folder
            .ok(&format!("clif-mcu compile {name} {M3} --dump-after lower --time-passes 2>&1"));
        assert!(report.contains("after lower") && !report.contains("after legalize"), "{report}");
        assert!(report.contains("\nlegalize ") && report.contains("\ntotal "), "{report}");
        folder.refuses(
            &format!("clif-mcu compile {name} {M3} --dump-after lwoer"),
            &["lwoer", "lower"],
        );
    }
}

#[test]
fn listings_and_completions() {
    let folder = Folder::new();
    assert!(folder.ok("clif-mcu targets").contains("cortex-m4"));
    assert!(folder.ok("clif-mcu targets msp430-none-elf").contains("hwmult16"));
    assert!(folder.ok("source <(clif-mcu completions bash); complete -p clif-mcu").contains("-F"));
}

#[test]
fn errors_have_colour_and_an_excerpt_when_asked() {
    let folder = Folder::with("in.clif", CLIF.replace("urem", "urme"));
    let output = folder.shell(&format!("CLICOLOR_FORCE=1 clif-mcu compile in.clif {M3}"));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains("\x1b[")
            && message.contains("v4 = urme v2, v3")
            && message.contains("^^^"),
        "{message}"
    );
}
