//! The constant folder and the proofs agree on what each operation means.

use crate::ir::{Graph, shapes};
use crate::rust::Sources;
use crate::smt::{Claim, Outcome, Term};
use crate::{WIDTHS, check};

/// Proves the folding of the operations whose names `wanted` accepts. It includes comparisons that
/// known bits settle.
pub fn prove(sources: &Sources, width: u32, wanted: impl Fn(&str) -> bool) -> Vec<Outcome> {
    let (graph, mut machine) = Graph::new(sources, width);
    let mut outcomes = Vec::new();
    for op in graph.ops().iter().filter(|op| wanted(&op.as_record().variant)) {
        let name = &op.as_record().variant;
        for (arg_count, _) in shapes(op, width) {
            machine.panics = Term::truth(false);
            let (inst, args) = graph.instruction(op, arg_count);
            let (folds, bits) = machine.call("Builder::fold", &[graph.builder(), inst]).as_option();
            if folds.is(false) {
                continue;
            }
            let meaning = graph.meaning(op, &args).expect("what is folded has a meaning");
            let mut claim =
                Claim::new(format!("folding {name} on {arg_count} words of {width} bits"));
            if name.ends_with("div") {
                claim = claim.by_lemmas([]);
            }
            outcomes.push(claim.never(machine.panics));
            let agrees = bits.term().resize(width, false).equals(meaning.results[0].word);
            outcomes.push(claim.given(folds).prove(agrees));
        }
    }
    outcomes
}

#[test]
fn the_folder_computes_what_the_proofs_assume() {
    let sources = Sources::read();
    check(WIDTHS.into_iter().flat_map(|width| prove(&sources, width, |_| true)));
}
