//! Every option of `clang -cc1` that bypasses the IR is refused, or is known to need nothing.
//!
//! An option bypasses the IR if clang's output with it differs from what clang makes, without it,
//! of the IR that it gave, or if it has clang's back end write another file.

use crate::Folder;
use rayon::prelude::*;

/// How the options start that are accepted although they bypass the IR.
const ACCEPTED: &[&str] = &[
    // They choose the goal, or are what is always done.
    "-O",
    "-fstack-size-section",
    // They only permit something.
    "-cl-fast-relaxed-math",
    "-ffast-math",
    "-mrelax-all",
    // They say how debugging information is stored.
    "--compress-debug-sections",
    "-compress-debug-sections",
];

const FLAGS: &str = "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -O2 -g -w -ffunction-sections -fdata-sections -fdebug-compilation-dir=.";
const SAMPLE: &str = r#"
    _Thread_local int local;
    int zeros[9], table[] = { 1, 2 };
    static int first, second;
    extern int outside(const char *, ...), (*pointer)(int);
    __attribute__((section("named"))) int one = 1;
    __attribute__((section("named"))) int two = 2;
    __attribute__((constructor)) static void start(void) { first = outside("text", &second); }
    __attribute__((cold)) void never(void) { outside("cold"); __builtin_unreachable(); }
    float arithmetic(float a, float b, float c) { return a * b + c / 3 + (a < b ? -a - 0.f : b); }
    int loop(int n) {
        char buffer[40];
        for (int i = 0; i < n; i++) zeros[i] += outside(buffer, local, first++, second++);
        switch (n) { case 0: return pointer(1); case 1: return outside("a"); case 2: never();
                     case 3: return zeros[1]; case 4: return table[first]; case 5: return n / second; }
        __asm__("nop");
        return outside(0);
    }"#;

/// The options, each with the values that clang suggests or else a few likely ones.
fn options(folder: &Folder, is_chosen: impl Fn(&str) -> bool) -> Vec<String> {
    // The help says which take a word of their own, and the completions include those without help.
    let usages = folder.ok(
        "(clang-22 -cc1 --help | grep '^  -' | sed -E 's/^  //; s/  .*//; s/([^ ]) [^<].*/\\1/; s/<.*/</'
        clang-22 --autocomplete=-cc1,- | grep '^-[^W]' | cut -f 1 | sed 's/=$/=</') | sort -u",
    );
    let mut options = Vec::new();
    for usage in
        usages.lines().filter(|usage| is_chosen(usage) && !usages.contains(&format!("\n{usage} <")))
    {
        let Some((name, _)) = usage.split_once('<') else {
            options.push(usage.into());
            continue;
        };
        let listed =
            folder.ok(&format!("clang-22 '--autocomplete=-cc1,{}'", name.replace(' ', ",")));
        let listed =
            Vec::from_iter(listed.lines().filter(|it| !it.is_empty() && !it.starts_with('-')));
        let values = if listed.is_empty() { vec!["1", "16", "all"] } else { listed };
        options.extend(values.iter().map(|value| format!("{name}{value}")));
    }
    options
}

/// Whether an option bypasses the IR, and if so whether it is refused.
fn is_refused(option: &str, plain: &[u8]) -> Option<bool> {
    // One that wants a value, but has no help to say so, takes the -w.
    let words: String =
        option.split(' ').chain(["-w"]).map(|word| format!(" -Xclang '{word}'")).collect();
    let run = |script: String| {
        let folder = Folder::with("sample.c", SAMPLE);
        let output = folder.shell(&format!("exec < /dev/null; {script}; test -f sample.o; ls"));
        output.status.success().then_some((folder, output.stdout))
    };
    let (theirs, files) = run(format!("timeout 60 clang-22 {FLAGS} {words} -c sample.c >&2"))?;
    let object = theirs.read("sample.o");
    let through_ir = || {
        let (folder, _) = run(format!(
            "clang-22 {FLAGS} {words} -c -emit-llvm -Xclang -emit-llvm-uselists sample.c
            clang-22 {FLAGS} -Xclang -disable-llvm-passes -c sample.bc"
        ))?;
        Some(folder.read("sample.o"))
    };
    let is_in_ir =
        object == plain || !object.starts_with(b"\x7fELF") || through_ir() == Some(object);
    if is_in_ir && files == b"sample.c\nsample.o\n" {
        return None;
    }
    match run(format!("clif-mcu cc {FLAGS} {words} -c sample.c >&2")) {
        Some((_, our_files)) => (!is_in_ir || our_files != files).then_some(false),
        None => Some(true),
    }
}

/// Tries the options that `is_chosen` takes, and gives how many are refused.
fn sweep(is_chosen: impl Fn(&str) -> bool) -> usize {
    let folder = Folder::with("sample.c", SAMPLE);
    folder.ok(&format!("clang-22 {FLAGS} -c sample.c"));
    let (plain, options) = (folder.read("sample.o"), options(&folder, is_chosen));
    let bypassing: Vec<_> =
        options.par_iter().filter_map(|it| Some((it, is_refused(it, &plain)?))).collect();
    let (refused, accepted): (Vec<_>, Vec<_>) = bypassing.into_iter().partition(|it| it.1);
    let is_known = |option: &str| ACCEPTED.iter().any(|start| option.starts_with(start));
    let dropped = Vec::from_iter(accepted.iter().map(|it| it.0).filter(|it| !is_known(it)));
    println!("{} options, {} refused, {} accepted", options.len(), refused.len(), accepted.len());
    assert!(dropped.is_empty(), "these are dropped: {dropped:#?}");
    refused.len()
}

#[test]
fn no_option_about_sections_is_dropped() {
    assert!(sweep(|option| option.contains("section")) > 2);
}

#[test]
#[ignore = "takes minutes"]
fn no_option_is_dropped() {
    assert!(sweep(|_| true) > 20);
}
