//! The bits of an operand that are not demanded have no effect on the demanded bits of a result.

use crate::ir::{Contents, Graph, Meaning, shapes};
use crate::rust::{Sources, Val};
use crate::smt::{Claim, Lemma, Outcome, Term};
use crate::{WIDTHS, check};

/// Proves the transfer functions of the operations whose names `wanted` accepts.
pub fn prove(sources: &Sources, width: u32, wanted: impl Fn(&str) -> bool) -> Vec<Outcome> {
    let ops = Graph::new(sources, width).0.ops().into_iter();
    let ops = ops.filter(|op| wanted(&op.as_record().variant));
    let cases =
        ops.flat_map(|op| shapes(&op, width).into_iter().map(move |shape| (op.clone(), shape)));
    cases.map(|(op, shape)| prove_one(sources, width, &op, shape)).collect()
}

fn prove_one(
    sources: &Sources,
    width: u32,
    op: &Val,
    (arg_count, result_count): (usize, usize),
) -> Outcome {
    let (graph, mut machine) = Graph::new(sources, width);
    let name = &op.as_record().variant;
    let (inst, args) = graph.instruction(op, arg_count);
    let results = Vec::from_iter((0..result_count).map(|_| graph.value()));
    let wanted =
        |_| if name == "Store" { Term::bits(u128::MAX, width) } else { Term::any("wanted", width) };
    let wanted = Vec::from_iter((0..result_count).map(wanted));

    let members = results.clone();
    machine.model("Function::results", move |machine, _| {
        machine.method(&Val::List(members.clone()), "iter", &[])
    });
    let of_results = wanted.clone();
    machine.model("SecondaryMap::index", move |_, args| {
        let is_it =
            |result: &Val| matches!((result, &args[1]), (Val::Value(a), Val::Value(b)) if a == b);
        Val::word(match results.iter().position(is_it) {
            Some(index) => of_results[index],
            None if result_count == 1 => of_results[0],
            None => Term::any("tuple_wanted", width),
        })
    });
    let fields = [("bits", Val::record("SecondaryMap", [])), ("target", graph.target())];
    let analysis = Val::record("DemandedBits", fields);
    let demanded = Vec::from_iter((0..arg_count).map(|index| {
        let args = [analysis.clone(), Graph::function(), inst.clone(), Val::usize(index)];
        machine.call("DemandedBits::of_operand", &args).term().resize(width, false)
    }));
    if demanded.iter().all(|bits| bits.has_value(u128::MAX).is(true)) && machine.panics.is(false) {
        return Ok(());
    }

    // Other instructions may change in the bits that are not demanded. A constant stays.
    let changed = Vec::from_iter(args.iter().zip(demanded).map(|(arg, demanded)| {
        let old = graph.contents(arg);
        let new = old.word ^ Term::any("flipped", width) & !demanded;
        Contents { word: graph.is(arg, "Const").select(old.word, new), ..old }
    }));
    let mut claim =
        Claim::new(format!("the demanded bits of {name} on {arg_count} words of {width} bits"));
    let (Some(before), Some(after)) = (graph.meaning(op, &args), Meaning::of(op, &changed, width))
    else {
        panic!("the proofs do not know what {name} means");
    };
    if name == "Mul" {
        let factors =
            [[0, 1].map(|i| graph.contents(&args[i]).word), [0, 1].map(|i| changed[i].word)];
        let lemmas = |bits| factors.map(|[x, y]| Lemma::truncation(x, y, bits));
        claim = claim.by_lemmas((1..width).flat_map(lemmas));
    }
    if name == "ShiftWide" {
        let (count, is_fixed) =
            (graph.contents(&args[arg_count - 1]).word, graph.is(&args[arg_count - 1], "Const"));
        claim = claim.by_cases((1..width).map(|bits| is_fixed & count.has_value(bits.into())));
    }
    let differences = before.results.iter().zip(after.results).map(|(a, b)| a.word ^ b.word);
    let same =
        Term::all(differences.zip(wanted).map(|(bits, wanted)| (bits & wanted).has_value(0)));
    claim.given(before.valid).prove(!machine.panics & after.valid & same)
}

#[test]
fn every_transfer_function_is_sound() {
    let sources = Sources::read();
    check(WIDTHS.into_iter().flat_map(|width| prove(&sources, width, |_| true)));
}
