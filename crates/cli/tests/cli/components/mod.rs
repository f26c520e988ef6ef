//! WebAssembly components, through their Rust bindings.

use crate::{Folder, cargo_builds, repository};
use std::fs;

const TARGET: &str = "--target thumbv7em-none-eabihf";
const SHIM: &str = include_str!("shim.wat");

/// The exit status of `host.rs`, with the component that these arguments compile.
fn run(folder: &Folder, arguments: &str) -> Option<i32> {
    folder.ok(&format!(
        "clif-mcu compile {arguments} {TARGET} -o guest.o --rust-bindings bindings.rs
        rustc host.rs {TARGET} --edition 2024 --crate-type staticlib"
    ));
    folder.shell(&format!("clif-mcu run guest.o libhost.a {TARGET}")).status.code()
}

/// Each file is what Wasmtime gave for one seed. The four seeds take each mode of the bindings.
#[test]
fn random_worlds_give_what_wasmtime_gave() {
    let root = repository();
    let printed = Folder::new().ok(&format!(
        "cd '{}'; crates/difftest/components/compare --count 4 --faults 4 \
            --replay crates/cli/tests/cli/components/wasmtime",
        root.display()
    ));
    assert_eq!(printed.matches("agrees").count(), 4, "{printed}");
    assert!(!printed.contains("error ram"), "{printed}");
}

#[test]
fn two_plug_ins_take_turns_under_embassy_and_a_panic_names_its_line() {
    let example = repository().join("examples/cargo/plugins");
    let printed = Folder::new().ok(&format!(
        "CARGO_TARGET_DIR='{}' '{}/run'",
        cargo_builds().join("plugins").display(),
        example.display()
    ));
    for line in [
        "primes: battery is at 3741 mV",
        "primes: 3 primes [3011, 3089, 3739]",
        "primes: failed: no sensor \"wind\"",
        "median: medians of solar [3413, 3413, 3504]",
    ] {
        assert!(printed.lines().any(|it| it == line), "{printed}lacks {line}");
    }
    // The timer is real, so only the least of each figure is known.
    for (name, least_sleep) in [("primes", 15), ("median", 9)] {
        let (_, rest) = printed.split_once(&format!("{name}: slept for ")).expect(&printed);
        let mut figures = rest.split(' ').filter_map(|word| word.parse::<u32>().ok());
        assert!(figures.next() >= Some(least_sleep) && figures.next() >= Some(3), "{printed}");
    }
    let source = fs::read_to_string(example.join("guests/median/src/lib.rs")).unwrap();
    let line = 1 + source.lines().position(|it| it.contains("burst[burst.len() / 2]")).unwrap();
    assert!(printed.contains(&format!("median/src/lib.rs:{line}")), "{printed}");
}

#[test]
fn limits_cancellation_and_handles_follow_their_rules() {
    let folder = Folder::with("host.rs", include_str!("host.rs"));
    folder.write("world.wit", include_str!("world.wit"));
    folder.write("guest.c", include_str!("guest.c"));
    folder.ok(r#"tools=$(rustc --print target-libdir)/../bin
        clang-22 --target=wasm32 -Os -c guest.c -o wasm.o
        "$tools/wasm-component-ld" --wasm-ld-path "$tools/gcc-ld/wasm-ld" --no-entry \
            -z stack-size=1024 --component-type world.wit wasm.o -o rules.wasm"#);
    assert_eq!(run(&folder, "rules.wasm --suspendable --handles 3"), Some(0));
}

#[test]
fn keywords_and_names_that_collide_are_told_apart() {
    let folder = Folder::with("host.rs", include_str!("names.rs"));
    folder.write("names.wat", include_str!("names.wat"));
    assert_eq!(run(&folder, "names.wat"), Some(0));
}

#[test]
fn the_shim_works_once_it_has_been_fixed_up() {
    let folder = Folder::with("host.rs", include_str!("shim.rs"));
    folder.write("late.wat", SHIM);
    folder.write("early.wat", SHIM.replace("(;@start;)", "(start $greet)"));
    assert_eq!(run(&folder, "late.wat"), Some(2));
    assert_eq!(
        run(&folder, "early.wat"),
        Some(100 + cranelift_mcu_wasm::Trap::NullFunction as i32)
    );
}

#[test]
fn the_rest_of_the_component_model_is_refused_by_name() {
    let folder = Folder::new();
    let refuses = |text: &str, options: &str, name: &str| {
        folder.write("in.wat", text);
        folder.refuses(&format!("clif-mcu compile in.wat {TARGET} -o out.o {options}"), &[name]);
    };
    let lift = r#"(func $f (canon lift (core func $guest "_initialize")))"#;
    for (more, name) in [
        ("(type (stream u8))", "async"),
        ("(type (future))", "async"),
        ("(type (func async))", "async"),
        ("(core func (canon waitable-set.new))", "async"),
        ("(core func (canon thread.index))", "threading"),
        (r#"(type (func (param "e" error-context)))"#, "error-context"),
        ("(type (list u8 4))", "fixed-length"),
        ("(type (map u8 u8))", "map"),
        (r#"(import "v" (value u8))"#, "value"),
        ("(core module (func))", "more than one core module"),
        ("(core instance (instantiate $shim))", "more than one instance"),
        ("(component (core module))", "composition"),
        (r#"(import "c" (component))"#, "importing a component"),
        (r#"(import "m" (core module))"#, "importing a module"),
        (r#"(import "i" (instance (export "j" (instance))))"#, "an instance within an instance"),
        (r#"(export "m" (core module $guest))"#, "exporting a module"),
        (r#"(export "f" (func $note))"#, "exporting an import"),
        (&format!("{lift} (core func (canon lower (func $f)))"), "lowering a function that"),
        (
            r#"(func (param "s" u32) (param "t" u32) (canon lift (core func $lowered)))"#,
            "lifting a function that",
        ),
    ] {
        refuses(&SHIM.replace("(;@more;)", more), "", name);
    }
    refuses(&SHIM.replace("(elem (i32.const 0) $note)", ""), "", "not filled in");
    refuses(&SHIM.replace("(i32.const 0) $note", "(i32.const 1) $note"), "", "fix-up");
    refuses(&SHIM.replace("(i32.const 0) $note", "(i32.const 0) $initialize"), "", "fix-up");
    let imported = r#"(import "env" "memory" (memory 1)) (export "memory" (memory 0))"#;
    refuses(
        &SHIM
            .replace(r#"(memory (export "memory") 1)"#, imported)
            .replace(r#"(with "host""#, r#"(with "env" (instance $shim)) (with "host""#)
            .replace("(table (export", r#"(memory (export "memory") 1) (table (export"#),
        "",
        "imports its memory",
    );
    refuses("(component)", "", "no core module");
    refuses(SHIM, "--image", "cannot be an image");
    refuses(SHIM, "--wasi", "for core modules");
    refuses(SHIM, "--header out.h", "not for C");
}
