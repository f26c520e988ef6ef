//! Every pass has a filetest that needs it, and the word-level IR survives being text.

use crate::support::{A9, M0, M4F, MSP430, target};
use crate::{check, root};
use cranelift_codegen::ir::UserFuncName;
use cranelift_mcu::code::{self, Observer};
use cranelift_mcu::{Target, pass_names};
use cranelift_mcu_filetests::clif::File;
use cranelift_mcu_filetests::{Options, find, find_tests, run};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, iter};

/// These change every function's form, so there is no case that they must leave alone.
const TRANSLATIONS: [&str; 4] = ["legalize", "lower", "regalloc2", "layout"];

#[test]
fn each_pass_does_what_its_filetest_shows() {
    check(&root().join("filetests/passes"), &Options::default());
}

#[test]
fn each_pass_has_a_filetest_that_fails_when_it_is_off() {
    let mut files = find_tests(&[root().join("filetests/passes")]).unwrap();
    for pass in pass_names() {
        let own = Vec::from_iter(files.extract_if(.., |file| file.file_stem().unwrap() == pass));
        assert_eq!(own.len(), 1, "`{pass}` needs filetests/passes/{pass}.ir or .clif");
        let text = fs::read_to_string(&own[0]).unwrap();
        let tests = Vec::from_iter(text.lines().filter(|line| line.starts_with("test ")));
        assert!(matches!(tests[..], [test] if test.split(' ').nth(2) == Some(pass)), "{pass}");

        let off = run(&own, &Options { pass_off: true, ..Options::default() }, |_, _| {});
        assert!(off.failed() > 0, "the filetest of `{pass}` passes without it");
        for failure in &off.failures {
            let differs = ["changed (--bless", "filecheck failed"];
            assert!(differs.iter().any(|text| failure.reason.contains(text)), "{failure}");
        }
        let has_negative = off.passed > 0 || TRANSLATIONS.contains(&pass);
        assert!(has_negative, "the filetest of `{pass}` has no function that it must leave alone");
    }
    assert!(files.is_empty(), "{files:?} are named for no pass");
}

/// Keeps the names of the passes that run, and each text of the IR that differs from the last.
#[derive(Debug, Default)]
struct Recorder {
    passes: Mutex<Vec<&'static str>>,
    texts: Mutex<Vec<String>>,
    stops_at_lowering: bool,
}

impl Observer for Recorder {
    fn after_pass(&self, _: &UserFuncName, pass: &'static str, _: Duration, state: &dyn Display) {
        let (mut passes, mut texts) = (self.passes.lock().unwrap(), self.texts.lock().unwrap());
        passes.push(pass);
        if passes.contains(&"legalize") && !passes.contains(&"lower") {
            texts.push(state.to_string());
            texts.dedup();
        }
    }

    fn skips(&self, pass: &str) -> bool {
        self.stops_at_lowering && pass == "lower"
    }
}

/// Gives `compile`'s result, and the IR that it went through.
fn record<T>(
    stops_at_lowering: bool,
    compile: impl FnOnce(&code::Options) -> T,
) -> (T, Vec<String>) {
    let recorder = Arc::new(Recorder { stops_at_lowering, ..Recorder::default() });
    let mut options = code::Options::default();
    options.observer = Some(recorder.clone());
    let result = compile(&options);
    for pass in recorder.passes.lock().unwrap().iter() {
        assert!(pass_names().contains(pass), "`{pass}` is not in the table");
    }
    (result, std::mem::take(&mut recorder.texts.lock().unwrap()))
}

/// Each target that a file names in turn, or else each of four.
fn target_of(file: &File, turn: usize) -> Target {
    let sets = file.header.sets.iter().flat_map(|line| &line.words).cloned();
    let sets = Vec::from_iter(sets.filter(|word| !word.starts_with("opt_level"))).join(" ");
    let is_ours =
        |words: &String| ["thumb", "arm", "msp430"].iter().any(|it| words.starts_with(it));
    let mut own =
        Vec::from_iter(file.header.targets.iter().map(|it| it.words.join(" ")).filter(is_ours));
    own.extend(own.is_empty().then(|| [M0, M4F, MSP430, A9][turn % 4].into()));
    target(&format!("{} {sets}", own[turn % own.len()]))
}

#[test]
fn the_ir_of_every_filetest_round_trips_after_every_pass() {
    let (mut functions, mut count) = (0, 0);
    for path in find(&[root().join("filetests")], "clif").unwrap() {
        let file = File::parse(&fs::read_to_string(&path).unwrap()).unwrap();
        functions += file.functions.len();
        let targets = Vec::from_iter((0..4).map(|turn| target_of(&file, turn)));
        for (target, function) in
            targets.iter().flat_map(|it| iter::repeat(it).zip(&file.functions))
        {
            let (_, texts) =
                record(true, |options| target.compile_function(&function.clif, options));
            for text in texts {
                let (result, again) =
                    record(true, |options| target.compile_ir(&text, &[], options));
                assert_eq!(again, [&*text], "{}: {:?}\n{text}", path.display(), result.err());
                count += 1;
            }
        }
    }
    println!("{count} texts of {functions} functions");
    assert!(count > functions);
}

/// Equal text would not show something that the printer leaves out, but the code does.
#[test]
fn the_text_has_all_that_code_generation_needs() {
    for path in find(&[root().join("filetests/isa")], "clif").unwrap() {
        let file = File::parse(&fs::read_to_string(&path).unwrap()).unwrap();
        let target = &target_of(&file, 0);
        for function in &file.functions {
            let (code, texts) =
                record(false, |options| target.compile_function(&function.clif, options));
            let (Ok(code), Some(text)) = (code, texts.last()) else { continue };
            let again = target.compile_ir(text, &[], &code::Options::default()).unwrap();
            assert_eq!(
                (code.bytes, code.traps),
                (again.bytes, again.traps),
                "{}\n{text}",
                path.display()
            );
        }
    }
}
