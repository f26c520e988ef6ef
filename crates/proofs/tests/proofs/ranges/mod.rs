//! Each function of `Range` keeps its promise, and none panics.

mod contracts;
pub mod instructions;

use crate::check;
use crate::ir::{Graph, compare};
use crate::rust::{GHOST, Machine, Sources, Val};
use crate::smt::{Claim, EXACT, Lemma, Outcome, Term};
use contracts::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// The functions that give a range and that others call. None calls itself, however indirectly.
const CALLED: [&str; 11] = [
    "new", "full", "aligned", "between", "offset", "add", "negate", "scale", "multiply", "or",
    "meet",
];

/// One call of a function.
struct Proof {
    machine: Machine,
    claim: Claim,
    /// What the functions that it calls ask for, if they are to hold the member.
    steps: Rc<RefCell<Vec<Term>>>,
}

impl Proof {
    /// The ranges that the function makes are to hold `wanted`, or for `between`, `bounded`.
    fn new(sources: &Sources, name: &str, args: &[Val], wanted: Term, bounded: Term) -> Self {
        let (mut machine, steps) = (Machine::new(sources), Rc::<RefCell<Vec<Term>>>::default());
        let ranges = || args.iter().filter(|arg| is_range(arg));
        let claim = Claim::new(format!(
            "Range::{name} of {args:?} at {} bits",
            ranges().next().map_or_else(|| args[0].as_index() as u32, width)
        ));
        let claim = claim
            .by_integers()
            .given(Term::all(ranges().map(|it| is_well_formed(it) & holds_its_member(it))));
        for name in CALLED {
            let steps = steps.clone();
            machine.model(&format!("Range::{name}"), move |machine, args| {
                let promise =
                    promise(name, args, if name == "between" { bounded } else { wanted }).unwrap();
                if name == "full" {
                    return machine
                        .call_source("Range::full", args)
                        .with_field(GHOST, Val::unsigned(promise.member));
                }
                let ranges = args.iter().filter(|arg| is_range(arg));
                machine.require(Term::all(ranges.clone().map(is_well_formed)));
                let conditions =
                    Vec::from_iter(ranges.map(holds_its_member).chain(promise.conditions));
                steps
                    .borrow_mut()
                    .extend(conditions.iter().map(|&it| machine.reached().implies(it)));
                promised_range(name, promise.member, Term::all(conditions))
            });
        }
        for name in ["unsigned", "signed", "trailing_zeros"] {
            let answers = RefCell::new(FxHashMap::default());
            machine.model(&format!("Range::{name}"), move |machine, args| {
                machine.require(is_well_formed(&args[0]));
                let fields = ["low", "span", "zeros"].map(|name| args[0].field(name).term());
                let answer = || match fields.iter().all(|field| field.constant().is_some()) {
                    true => exactly(machine, name, &args[0]),
                    false => any_answer(name, &args[0]),
                };
                answers.borrow_mut().entry(fields).or_insert_with(answer).clone()
            });
        }
        Self { machine, claim, steps }
    }

    fn local(&self, name: &str) -> Val {
        self.machine.latest[name].clone()
    }

    fn by_lemmas(&mut self, lemmas: impl IntoIterator<Item = Lemma>) {
        self.claim = self.claim.clone().by_lemmas(lemmas);
    }

    /// Proves the steps and the goals in turn, given `condition`.
    fn conclude(self, condition: Term, goals: impl IntoIterator<Item = Term>) -> Outcome {
        self.claim.never(self.machine.panics)?;
        let mut claim = self.claim.given(condition);
        let goals = Vec::from_iter(self.steps.take().into_iter().chain(goals));
        claim.is_about_something(Term::all(goals.iter().copied()))?;
        for goal in goals {
            claim.never(!goal)?;
            claim = claim.given(goal);
        }
        Ok(())
    }
}

fn is_range(value: &Val) -> bool {
    matches!(value, Val::Record(record) if record.ty == "Range")
}

/// Runs a function and all that it calls, with no promise in the place of any.
fn exactly(machine: &mut Machine, name: &str, range: &Val) -> Val {
    let mut exact = Machine::new(&machine.sources);
    let answer = exact.call(&format!("Range::{name}"), std::slice::from_ref(range));
    machine.require(!exact.panics);
    answer
}

/// Any answer that `unsigned`, `signed` or `trailing_zeros` may give.
fn any_answer(name: &str, range: &Val) -> Val {
    if name == "trailing_zeros" {
        let zeros = Val::word(Term::any("zeros", 32));
        let fact = are_trailing_zeros(&zeros, range);
        zeros.term().define(move || fact);
        return zeros;
    }
    let ends = ["least", "most"].map(|name| Term::any(name, 64));
    let bounds = Val::List(ends.map(Val::signed).into());
    let fact = are_bounds(&bounds, range, name == "signed");
    ends.into_iter().for_each(|end| end.define(move || fact));
    bounds
}

pub fn prove(sources: &Sources, name: &str, width: u32) -> Outcome {
    let [a, b] =
        ["a", "b"].map(|name| any_range(name, Term::any(&format!("{name}_member"), width)));
    let number = |name, bits| Val::unsigned(Term::any(name, bits));
    let (bits, n) = (Val::u32(width), number("n", 32));
    let signs = [false, true].map(Val::truth);
    let calls = match name {
        "new" => vec![vec![bits, number("low", 32), number("span", 64), number("zeros", 32)]],
        "full" => vec![vec![bits]],
        "exactly" | "aligned" => vec![vec![bits, n]],
        "between" => vec![vec![
            bits,
            Val::signed(Term::any("least", 64)),
            Val::signed(Term::any("most", 64)),
        ]],
        "bits" | "constant" | "trailing_zeros" | "unsigned" | "signed" | "most" | "negate" => {
            vec![vec![a]]
        }
        "contains" | "offset" | "scale" | "repeated" => vec![vec![a, n]],
        "bounds" => signs.map(|signed| vec![a.clone(), signed]).into(),
        "shift_right" | "divide" | "remainder" => {
            signs.map(|signed| vec![a.clone(), b.clone(), signed]).into()
        }
        "resize" => [8, 16, 32]
            .iter()
            .flat_map(|&to| signs.clone().map(|signed| vec![a.clone(), Val::u32(to), signed]))
            .collect(),
        "always" | "compared" => {
            let conditions = Graph::new(sources, width).0.unknown("cc", "IntCC");
            conditions.cases().iter().map(|cc| vec![a.clone(), cc.1.clone(), b.clone()]).collect()
        }
        _ => vec![vec![a, b]],
    };
    calls.iter().try_for_each(|args| match promise(name, args, Term::any("wanted", 64)) {
        Some(_) => prove_range(sources, name, args),
        None => prove_answer(sources, name, args),
    })
}

fn prove_range(sources: &Sources, name: &str, args: &[Val]) -> Outcome {
    let any = Term::any("wanted", 64);
    let Promise { conditions, member: result } = promise(name, args, any).unwrap();
    let operand = |index: usize, signed| member(&args[index]).resize(EXACT, signed);
    let signed = matches!(args.last(), Some(Val::Bool(signed)) if signed.is(true));
    // The result as a number that has not wrapped, which the bounds are to enclose.
    let bounded = match name {
        "multiply" => operand(0, true) * operand(1, true),
        "shift_left" => {
            any.like(1)
                << (operand(1, false).resize(64, false) & any.like((result.width() - 1).into()))
        }
        "and" => -(operand(0, false) - result.resize(EXACT, false)),
        "divide" | "remainder" => {
            member(&args[0]).divide(member(&args[1]), signed, name == "remainder")
        }
        "resize" => operand(0, signed),
        "compared" => operand(0, args[1].as_record().variant.starts_with("Signed")),
        _ => result.resize(64, signed),
    };
    let wanted = if is_range(&args[0]) { result.resize(64, false) } else { any };
    let mut proof = Proof::new(sources, name, args, wanted, bounded.resize(64, false));
    let range = proof.machine.call_source(&format!("Range::{name}"), args);
    assert_eq!(width(&range), result.width());
    proof.machine.require(is_well_formed(&range));
    help(&mut proof, name, args);
    let follows = range.as_record().fields.iter().any(|field| field.0 == GHOST);
    match follows {
        true => proof.conclude(
            Term::all(conditions),
            [member(&range).equals(result), holds_its_member(&range)],
        ),
        false => proof.conclude(Term::all(conditions), membership(&range, result)),
    }
}

/// Gives the solver the lemmas and steps that it would not find, in terms of the code's variables.
fn help(proof: &mut Proof, name: &str, args: &[Val]) {
    let exact = |name| proof.local(name).as_int().exact();
    let operands = || [0, 1].map(|index| member(&args[index]));
    let lemmas = match name {
        "scale" => {
            let (range, factor) = (proof.local("range"), proof.local("factor").term());
            let (x, low, width) = (member(&range), field(&range, "low"), width(&range));
            let wide = [x - low, field(&range, "span"), factor].map(|it| it.resize(EXACT, false));
            let ([distance, span, size], narrow) = (wide, factor.resize(width, false));
            vec![
                Lemma::symmetries(member(&args[0]), args[1].term().resize(width, false)),
                Lemma::distribution(low, x, narrow),
                Lemma::trailing_zeros(x - low, narrow),
                Lemma::truncation(range.field("low").term(), factor, width),
                Lemma::truncation(distance, size, width),
                Lemma::product_grows([distance, size], [span, size]),
                Lemma::product_grows([span, size], [span.like(u32::MAX.into()); 2]),
            ]
        }
        "multiply" => {
            let ([x, y], [a, b, c, d]) = (operands(), ["a", "b", "c", "d"].map(exact));
            let [exact_x, exact_y] = [x, y].map(|it| it.resize(EXACT, true));
            let fits = [[a, c], [a, d], [b, c], [b, d]]
                .map(|it| Lemma::magnitude(it, [a.like(1 << 31); 2]));
            let lemmas = [
                Lemma::corners([a, exact_x, b], [c, exact_y, d]),
                Lemma::truncation(exact_x, exact_y, x.width()),
                Lemma::trailing_zeros(x, y),
                Lemma::symmetries(x, y),
            ];
            [fits, lemmas].concat()
        }
        "shift_left" => {
            let [x, y] = operands();
            vec![Lemma::shift(x, y & y.like((y.width() - 1).into()))]
        }
        "divide" | "remainder" => {
            let [x, y] = operands().map(|it| it.resize(EXACT, args[2].term().is(true)));
            if name == "remainder" {
                vec![Lemma::remainder(x, y)]
            } else {
                let (zero, small) = (x.like(0), exact("smallest").greatest(x.like(1), true));
                let ends = [exact("least").least(zero, true), exact("most").greatest(zero, true)];
                let lemmas = |far| {
                    [
                        Lemma::quotient_grows([x, y], [far, small]),
                        Lemma::quotient_shrinks(far, small),
                    ]
                };
                ends.into_iter().flat_map(lemmas).chain([Lemma::quotient_shrinks(x, y)]).collect()
            }
        }
        "meet" => {
            let x = member(&args[0]);
            let [low, skipped] =
                ["low", "skipped"].map(|name| proof.local(name).term().resize(x.width(), false));
            let stride = Term::bits(u128::MAX, 32) << proof.local("finer").field("zeros").term();
            let is_short = skipped.resize(EXACT, false).equals(exact("skipped"));
            let is_misalignment = skipped.equals((x - low) & !stride.resize(x.width(), false));
            return proof.steps.borrow_mut().insert(0, is_short & is_misalignment);
        }
        _ => return,
    };
    proof.by_lemmas(lemmas);
}

/// The functions that say something of their operands' members.
fn prove_answer(sources: &Sources, name: &str, args: &[Val]) -> Outcome {
    let (a, always) = (&args[0], Term::truth(true));
    let (x, sum) = (member(a), Term::any("sum", 64));
    let mut proof = Proof::new(sources, name, args, sum, sum);
    let answer = proof.machine.call_source(&format!("Range::{name}"), args);
    let (condition, goal) = match name {
        "bits" => (always, answer.term().has_value(x.width().into())),
        "constant" => {
            (answer.as_option().0, answer.as_option().1.term().equals(x.resize(32, false)))
        }
        "contains" => {
            let is_member = Term::all(membership(a, args[1].term().resize(x.width(), false)));
            (always, answer.term().equals(is_member))
        }
        "trailing_zeros" => (always, are_trailing_zeros(&answer, a)),
        "most" => (always, x.resize(64, false).at_most(answer.term(), true)),
        "unsigned" | "signed" => (always, are_bounds(&answer, a, name == "signed")),
        "bounds" => (always, are_bounds(&answer, a, args[1].term().is(true))),
        "always" => (answer.term(), compare(&args[1].as_record().variant, x, member(&args[2]))),
        "repeated" => return repeated(sources, args),
        _ => panic!("`Range::{name}` has no proof"),
    };
    proof.conclude(condition, [goal])
}

/// By induction on the number of terms, which is left out here: a sum of up to `count` members is
/// as aligned as they all are, and within `count` times any bounds on them that take in zero.
fn repeated(sources: &Sources, args: &[Val]) -> Outcome {
    let (sum, times) = (Term::any("sum", 64), args[1].as_int().exact());
    let mut proof = Proof::new(sources, "repeated", args, sum, sum);
    let [bounds, zeros] = ["signed", "trailing_zeros"].map(|name| {
        proof.machine.model(&format!("Range::{name}"), move |machine, args| {
            exactly(machine, name, &args[0])
        });
        exactly(&mut proof.machine, name, &args[0])
    });
    let range = proof.machine.call_source("Range::repeated", args);
    let [least, most] = ["0", "1"].map(|index| bounds.field(index).term());
    let [least, most] = [least.least(sum.like(0), true), most.greatest(sum.like(0), true)]
        .map(|it| it.resize(EXACT, true));
    let limits = [1 << 31, u32::MAX].map(|limit| times.like(limit.into()));
    proof.by_lemmas([least, most].map(|step| Lemma::magnitude([step, times], limits)));
    let [step, count] = [least, times].map(|it| it.resize(width(&range), false));
    proof.by_lemmas([
        Lemma::truncation(least, times, step.width()),
        Lemma::trailing_zeros(step, count),
    ]);
    proof.steps.borrow_mut().insert(0, is_aligned(step, zeros.term()));
    let exact = sum.resize(EXACT, true);
    let is_within = (least * times).at_most(exact, true) & exact.at_most(most * times, true);
    proof.conclude(is_within & is_aligned(member(&range), zeros.term()), [holds_its_member(&range)])
}

fn prove_all(width: u32) {
    let sources = Sources::read();
    let names = [sources.interface("Range"), vec!["new".into()]].concat();
    assert!(CALLED.iter().all(|called| names.iter().any(|name| name == called)));
    check(names.iter().map(|name| prove(&sources, name, width)));
}

#[test]
fn every_function_is_sound_at_8_bits() {
    prove_all(8);
}

#[test]
fn every_function_is_sound_at_16_bits() {
    prove_all(16);
}

#[test]
fn every_function_is_sound_at_32_bits() {
    prove_all(32);
}
