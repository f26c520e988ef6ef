//! Every lowering rule is reached by a test of exact output.

use crate::root;
use cranelift_mcu_filetests::{Options, find, run};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;

/// The rules that no such test reaches: a file, how the rule starts, and why it stays.
const UNREACHED: [(&str, &str, &str); 1] = [(
    "isle/arm32/inst.isle",
    "(rule 1 (shift_by _ src 0)",
    "The optimiser removes the masks that would ask for this, but `lsr #0` would encode `lsr #32`.",
)];

const EXACT: &str = "test compile precise-output";

thread_local! {
    /// The places of the rules that have applied on this thread, as ISLE words them.
    static REACHED: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

struct RuleLog;

impl log::Log for RuleLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("cranelift_mcu::")
            && metadata.target().ends_with("::generated")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let message = record.args().to_string();
            let place = message.splitn(3, ' ').last().unwrap();
            REACHED.with_borrow_mut(|reached| reached.insert(place.into()));
        }
    }

    fn flush(&self) {}
}

/// Compiles the functions whose output is exact. Other commands are left out, since a run test
/// compiles a driver too.
fn reached_rules() -> BTreeSet<String> {
    log::set_logger(&RuleLog).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let folder = tempfile::tempdir().unwrap();
    let copy = [folder.path().join("exact.clif")];
    for path in find(&[root().join("filetests/isa")], "clif").unwrap() {
        let text = fs::read_to_string(path).unwrap();
        if text.lines().any(|line| line == EXACT) {
            let lines = text.lines().filter(|&line| line == EXACT || !line.starts_with("test "));
            fs::write(&copy[0], Vec::from_iter(lines).join("\n")).unwrap();
            // One file runs on the thread that asks.
            run(&copy, &Options::default(), |_, _| {});
        }
    }
    log::set_max_level(log::LevelFilter::Off);
    REACHED.take()
}

#[test]
fn every_lowering_rule_is_reached_by_an_exact_test() {
    let (reached, mut excused, mut missed, mut count) =
        (reached_rules(), UNREACHED.to_vec(), Vec::new(), 0);
    for path in find(&[root().join("isle")], "isle").unwrap() {
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        let text = fs::read_to_string(&path).unwrap();
        let rules =
            text.lines().enumerate().filter(|(_, line)| line.trim_start().starts_with("(rule"));
        // Those of `simplify` are proved instead.
        for (index, rule) in rules.filter(|_| !name.starts_with("isle/simplify/")) {
            count += 1;
            if !reached.contains(&format!("{name} line {index}")) {
                match excused.iter().position(|it| it.0 == name && rule.starts_with(it.1)) {
                    Some(excuse) => drop(excused.remove(excuse)),
                    None => missed.push(format!("{name}:{}: {rule}", index + 1)),
                }
            }
        }
    }
    println!(
        "{} of {count} rules are reached",
        count - missed.len() - (UNREACHED.len() - excused.len())
    );
    assert!(missed.is_empty(), "no `{EXACT}` in filetests/isa reaches\n{}", missed.join("\n"));
    assert!(excused.is_empty(), "these are reached, or gone: {excused:#?}");
}
