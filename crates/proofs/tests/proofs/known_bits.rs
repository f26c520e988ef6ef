//! If the known bits of an instruction's operands are true, so are those found for its results.

use crate::ir::{self, Graph, has_sign_bits, shapes};
use crate::rust::{Machine, Sources, Val};
use crate::smt::{Claim, EXACT, Lemma, Outcome, Sort, Term};
use crate::{WIDTHS, check};

/// Whether `KnownBits` are true of `word`, and say nothing of bits beyond it.
fn holds(known: &Val, word: Term) -> Term {
    let possible = Term::concat([word, Term::bits(u128::MAX, 32)]).resize(32, false);
    (known.field("zeros").term() & possible).has_value(0)
        & has_sign_bits(word, known.field("signs").term())
}

fn says_nothing(known: &Val) -> bool {
    [("zeros", 0), ("signs", 1)].iter().all(|it| known.field(it.0).term().constant() == Some(it.1))
}

fn prove_holds(claim: Claim, machine: &Machine, known: &Val, word: Term) -> Outcome {
    claim.prove(!machine.panics & holds(known, word))
}

/// Proves the transfer functions of the operations whose names `wanted` accepts.
pub fn prove(sources: &Sources, width: u32, wanted: impl Fn(&str) -> bool) -> Vec<Outcome> {
    let (graph, mut machine) = Graph::new(sources, width);
    let (analysis, func, mut outcomes) = (graph.analysis(), Graph::function(), Vec::new());
    let ops = graph.ops().into_iter().filter(|op| wanted(&op.as_record().variant));
    for op in ops.flat_map(each_kind) {
        let name = &op.as_record().variant;
        for (arg_count, result_count) in shapes(&op, width) {
            let (inst, args) = graph.instruction(&op, arg_count);
            for member in [None].into_iter().chain((0..result_count).map(Some)) {
                machine.panics = Term::truth(false);
                let call =
                    [analysis.clone(), func.clone(), inst.clone(), Val::usize(member.unwrap_or(0))];
                let known = match member {
                    None => machine.call("KnownBitsAnalysis::of_word", &call[..3]),
                    Some(_) => machine.call("KnownBitsAnalysis::of_member", &call),
                };
                if says_nothing(&known) && machine.panics.is(false) {
                    continue;
                }
                let mut claim = Claim::new(format!(
                    "the known bits of result {member:?} of {name} on {arg_count} words of {width} bits"
                ));
                let result = match graph.meaning(&op, &args) {
                    // Another shape of this vector operation is the true one.
                    Some(meaning) if meaning.valid.is(false) => continue,
                    Some(meaning) => {
                        // A shift by more than 255 is one by some count, and all are covered.
                        if !matches!(&**name, "Shl" | "Lshr" | "Ashr") {
                            claim = claim.given(meaning.valid);
                        }
                        meaning.results[member.unwrap_or(0)].word
                    }
                    None if name == "Load" => loaded(&op, width),
                    None => Term::any("result", width),
                };
                if let "Mul" | "MulWide" | "Udiv" = &**name {
                    claim = claim.by_lemmas(lemmas(&graph, name, &args));
                }
                outcomes.push(prove_holds(claim, &machine, &known, result));
            }
        }
    }
    outcomes
}

/// A vector operation as each of its kinds, or else the operation alone.
fn each_kind(op: Val) -> Vec<Val> {
    if op.as_record().variant != "Vector" {
        return vec![op];
    }
    op.field("op").cases().into_iter().map(|(_, kind)| op.with_field("op", kind.clone())).collect()
}

fn loaded(load: &Val, width: u32) -> Term {
    let (memory, signed) = (Term::any("memory", width), load.field("signed").term());
    let extended =
        |size: &Val| Val::unsigned(ir::extend(memory, ir::bits(size).min(width), signed));
    load.field("access").field("width").map(extended).term()
}

fn lemmas(graph: &Graph, op: &str, args: &[Val]) -> Vec<Lemma> {
    let (width, args) = (graph.width, [&args[0], &args[1]]);
    let words = args.map(|arg| graph.contents(arg).word);
    let [unsigned, signed] =
        [false, true].map(|signed| words.map(|word| word.resize(EXACT, signed)));
    let known = |field| args.map(|arg| graph.known(arg).field(field).term());
    let most = known("zeros").map(|zeros| (!zeros.resize(width, false)).resize(EXACT, false));
    if op == "Udiv" {
        let divisor = graph.is(args[1], "Const").select(unsigned[1], Term::bits(1, EXACT));
        return vec![
            Lemma::quotient_grows(unsigned, [most[0], divisor]),
            Lemma::quotient_shrinks(unsigned[0], unsigned[1]),
            Lemma::quotient_shrinks(most[0], divisor),
        ];
    }
    let mut lemmas = vec![
        Lemma::product_grows(unsigned, most),
        Lemma::product_grows(most, [Term::bits((1 << width) - 1, EXACT); 2]),
    ];
    if op == "Mul" {
        let exponents =
            known("signs").map(|signs| (signs.like(width.into()) - signs).resize(5, false));
        lemmas.extend([
            Lemma::magnitude(signed, exponents.map(Lemma::power)),
            Lemma::powers(exponents[0], exponents[1]),
            Lemma::truncation(unsigned[0], unsigned[1], width),
            Lemma::truncation(signed[0], signed[1], width),
            Lemma::trailing_zeros(words[0], words[1]),
        ]);
    }
    lemmas
}

#[test]
fn every_transfer_function_is_sound() {
    let sources = Sources::read();
    check(WIDTHS.into_iter().flat_map(|width| prove(&sources, width, |_| true)));
}

/// What holds on any edge into a block holds of its parameter.
#[test]
fn meeting_and_widening_only_forget() {
    let sources = Sources::read();
    check(WIDTHS.map(|width| {
        let (graph, mut machine) = Graph::new(&sources, width);
        let (a, b) = (graph.value(), graph.value());
        let [x, y] = [&a, &b].map(|value| graph.contents(value).word);
        let met = machine.call("KnownBits::meet", &[graph.known(&a), graph.known(&b)]);
        let either = Term::variable("edge", Sort::Bool).select(x, y);
        prove_holds(Claim::new("meet"), &machine, &met, either)?;
        let args = [graph.analysis(), graph.known(&a), graph.unknown("growing", "bool")];
        let widened = machine.call("KnownBitsAnalysis::widen", &args);
        prove_holds(Claim::new("widen"), &machine, &widened, x)
    }));
}

#[test]
fn constants_slots_and_extended_parameters_are_known_rightly() {
    let sources = Sources::read();
    check(WIDTHS.map(|width| {
        let (graph, mut machine) = Graph::new(&sources, width);
        let (word, signed) = (Term::any("word", width), graph.unknown("signed", "bool"));
        for bits in [1, 8, 16].into_iter().filter(|&bits| bits < width) {
            let args = [graph.analysis(), Val::u32(bits), signed.clone()];
            let known = machine.call("KnownBitsAnalysis::extended", &args);
            prove_holds(
                Claim::new("extension"),
                &machine,
                &known,
                ir::extend(word, bits, signed.term()),
            )?;
        }

        let align = Term::bits(1, 32) << Term::any("log2_align", 3).resize(32, false);
        let slots = Val::List(vec![Val::record("SlotData", [("align", Val::word(align))])]);
        let func =
            Val::record("Function", [("frame", Val::record("FrameNeeds", [("slots", slots)]))]);
        let (area, offset) =
            (Val::record("Area::Slot", [("0", Val::usize(0))]), Term::any("offset", 32));
        let address = (word & -align.resize(width, false)) + offset.resize(width, true);
        let constants = [
            (Val::record("Op::Const", [("bits", Val::word(word))]), word),
            (Val::record("Op::Frame", [("area", area), ("offset", Val::signed(offset))]), address),
        ];
        constants.into_iter().try_for_each(|(op, word)| {
            let args = [graph.analysis(), func.clone(), graph.instruction(&op, 0).0];
            let known = machine.call_source("KnownBitsAnalysis::get", &args);
            prove_holds(Claim::new(format!("{op:?}")), &machine, &known, word)
        })
    }));
}
