//! The tables against LLVM's own lists, from Debian's `llvm-22`, `llvm-22-dev` and `llvm-22-doc`.

use super::*;
use cranelift_mcu_harness::toolchain::tool;
use std::fs;

fn header(name: &str) -> String {
    fs::read_to_string(format!("/usr/include/llvm-22/llvm/{name}")).expect("run scripts/setup")
}

/// The text of the language reference from one heading to another.
fn reference(from: &str, to: &str) -> String {
    let path = "/usr/share/doc/llvm-22-doc/html/_sources/LangRef.rst.txt";
    let text = fs::read_to_string(path).expect("run scripts/setup");
    let (_, rest) = text.split_once(&format!("\n{from}\n-")).expect(from);
    rest.split_once(&format!("\n{to}\n-")).expect(to).0.to_owned()
}

/// Each piece of `text` that follows `start` and runs up to one of `ends`.
fn between<'a>(text: &'a str, start: &'a str, ends: &'a [char]) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| rest.split(ends).next())
}

/// `least` guards against a list that was not read.
#[track_caller]
fn assert_covers<'a, T>(table: &Table<T>, least: usize, words: impl Iterator<Item = &'a str>) {
    let mut words: Vec<_> = words.collect();
    assert!(words.len() >= least, "only {} of kind {}", words.len(), table.kind);
    words.retain(|word| table.get(word).is_none());
    assert!(words.is_empty(), "no row has the {} {words:?}", table.kind);
}

#[test]
fn every_attribute_has_a_row() {
    let definitions = header("IR/Attributes.td");
    let named = |mark: &'static str| {
        let definitions = between(&definitions, "\ndef ", &[';']);
        let marked = definitions.filter(move |text| text.contains(mark) && !text.contains("Rule<"));
        marked.filter_map(|text| text.split('"').nth(1))
    };
    let keywords = named("FnAttr").filter(|name| !name.contains('-'));
    assert_covers(&KEYWORD_ATTRIBUTES, 65, keywords);
    assert_covers(&PARAM_ATTRIBUTES, 33, named("ParamAttr").chain(named("RetAttr")));
    assert_covers(&STRING_ATTRIBUTES, 13, named("StrBoolAttr").chain(named("ComplexStrAttr")));
    let text = reference("Function Attributes", "Global Attributes");
    assert_covers(&STRING_ATTRIBUTES, 15, between(&text, "\n``\"", &['"']));
}

#[test]
fn every_linkage_and_visibility_has_a_row() {
    let text = reference("Linkage Types", "Calling Conventions")
        + &reference("DLL Storage Classes", "Thread Local Storage Models")
        + &reference("Runtime Preemption Specifiers", "Structure Types");
    let terms = text.lines().filter(|line| line.starts_with("``") && line.ends_with("``"));
    assert_covers(&QUALIFIERS, 15, terms.flat_map(|line| line.split("``").skip(1).step_by(2)));
    let text = reference("Visibility Styles", "DLL Storage Classes");
    assert_covers(&QUALIFIERS, 3, between(&text, "\"``", &['`']));
    let text = reference("Thread Local Storage Models", "Runtime Preemption Specifiers");
    assert_covers(
        &TLS_MODELS,
        3,
        between(&text, "\n``", &['`']).filter(|it| *it != "thread_local"),
    );
}

#[test]
fn every_calling_convention_has_a_row() {
    let tokens = header("AsmParser/LLToken.h");
    let (start, end) = (tokens.find("kw_cc,").unwrap(), tokens.find("kw_attributes").unwrap());
    assert_covers(&CONVENTIONS, 55, between(&tokens[start..end], "kw_", &[',']));
}

#[test]
fn every_kind_of_metadata_and_bundle_has_a_row() {
    let kinds = header("IR/FixedMetadataKinds.def");
    let kinds = kinds.split("\nLLVM_FIXED_MD_KIND(MD_").skip(1);
    assert_covers(&ATTACHMENTS, 45, kinds.filter_map(|kind| kind.split('"').nth(1)));
    assert_covers(&OPERAND_BUNDLES, 12, between(&header("IR/LLVMContext.h"), " // \"", &['"']));
}

#[test]
fn every_intrinsic_has_a_row_of_its_own() {
    let lists = header("IR/IntrinsicEnums.inc") + &header("IR/IntrinsicsARM.h");
    let names = || between(&lists, "// llvm.", &[' ', '\n']);
    assert_covers(&INTRINSICS, 900, names().map(intrinsic_name));
    for name in names().filter(|&name| crate::function::Builtin::named(name).is_some()) {
        assert_eq!(INTRINSICS.entry(name).map(|(word, _)| word), Some(name));
    }
}

#[test]
fn every_scalar_arm_intrinsic_is_honoured() {
    let list = header("IR/IntrinsicsARM.h");
    let is_vector =
        |name: &str| ["arm.cde.", "arm.mve.", "arm.neon."].iter().any(|it| name.starts_with(it));
    let mut names: Vec<_> =
        between(&list, "// llvm.", &[' ']).filter(|name| !is_vector(name)).collect();
    assert!(names.len() >= 120, "{names:?}");
    names.retain(|name| crate::function::Builtin::named(name).is_none());
    // No front end writes these.
    assert_eq!(names, ["arm.gnu.eabi.mcount", "arm.space"]);
}

#[test]
fn every_cpu_and_feature_has_a_row() {
    for (triple, least) in [("arm", 90), ("msp430", 3)] {
        let help = tool("llc-22").args(["-mtriple", triple, "-mattr=help"]).output().unwrap();
        let help = String::from_utf8(help.stderr).unwrap();
        let (cpus, features) = help.split_once("Available features").unwrap();
        assert_covers(&CPUS, least, between(cpus, "\n  ", &[' ']));
        assert_covers(&FEATURES, least, between(features, "\n  ", &[' ']));
    }
}

#[test]
fn no_word_has_two_rows() {
    fn check<T>(table: &Table<T>) {
        let mut words: Vec<_> = table.entries().map(|(word, _)| word).collect();
        words.sort_unstable();
        words.windows(2).for_each(|pair| assert_ne!(pair[0], pair[1]));
    }
    check(&KEYWORD_ATTRIBUTES);
    check(&STRING_ATTRIBUTES);
    check(&PARAM_ATTRIBUTES);
    check(&MODULE_FLAGS);
    check(&ATTACHMENTS);
    check(&INTRINSICS);
    check(&CPUS);
    check(&FEATURES);
}
