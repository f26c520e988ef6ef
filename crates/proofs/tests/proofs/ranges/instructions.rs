//! The analysis gives each CLIF instruction a range that holds its result, if the functions of
//! `Range` keep their promises.

use super::contracts::*;
use super::is_range;
use crate::ir::{Graph, compare};
use crate::rust::{GHOST, Machine, Sources, Val};
use crate::smt::{Claim, Outcome, Sort, Term};
use crate::{WIDTHS, check};
use cranelift_codegen::ir::Opcode;

/// Proves the opcodes that `wanted` accepts. `select` is left out: it follows its condition
/// through the function.
pub fn prove(sources: &Sources, width: u32, wanted: impl Fn(Opcode) -> bool) -> Vec<Outcome> {
    use Opcode::*;
    let conditions = Graph::new(sources, width).0.unknown("cc", "IntCC");
    let mut outcomes = Vec::new();
    for &opcode in Opcode::all().iter().filter(|&&opcode| opcode != Select && wanted(opcode)) {
        let widths = match opcode {
            Ishl | Ushr | Sshr => vec![[width, 8], [width, 16], [width, 32]],
            Uextend | Sextend => vec![[8; 2], [width / 2; 2]],
            Ireduce => vec![[32; 2]],
            _ => vec![[width; 2]],
        };
        let conditions =
            conditions.cases().into_iter().take(if opcode == Icmp { usize::MAX } else { 1 });
        for (_, cc) in conditions {
            outcomes
                .extend(widths.iter().map(|&widths| prove_one(sources, opcode, cc, widths, width)));
        }
    }
    outcomes
}

/// When the instruction gives a result, and what that is. Any other opcode may give anything.
fn meaning(opcode: Opcode, cc: &Val, [x, y]: [Term; 2], width: u32) -> (Term, Term) {
    use Opcode::*;
    let signed = matches!(opcode, Sshr | Sdiv | Srem | Smin | Smax | Sextend | Sload8 | Sload16);
    let count = || y.resize(width, false) & x.like((width - 1).into());
    let result = match opcode {
        Iadd => x + y,
        Isub => x + -y,
        Imul => x * y,
        Ishl => x << count(),
        Ushr | Sshr => x.shift_right(count(), signed),
        Band => x & y,
        Bor => x | y,
        Bxor => x ^ y,
        Udiv | Sdiv | Urem | Srem => {
            let result = x.divide(y, signed, matches!(opcode, Urem | Srem));
            return (!y.has_value(0), result.resize(width, false));
        }
        Umin | Smin => x.least(y, signed),
        Umax | Smax => x.greatest(y, signed),
        Uload8 | Sload8 => Term::any("memory", 8),
        Uload16 | Sload16 => Term::any("memory", 16),
        Clz => x.leading_zeros(),
        Ctz => x.trailing_zeros(),
        Popcnt => {
            x.split(1).into_iter().fold(Term::bits(0, 8), |sum, bit| sum + bit.resize(8, false))
        }
        Uextend | Sextend | Ireduce => x,
        Icmp => compare(&cc.as_record().variant, x, y).as_number(8),
        Fcmp => Term::any("outcome", 1),
        _ => Term::any("result", width),
    };
    (Term::truth(true), result.resize(width, signed))
}

fn prove_one(sources: &Sources, opcode: Opcode, cc: &Val, widths: [u32; 2], width: u32) -> Outcome {
    let members = widths.map(|width| Term::any("operand", width));
    let (is_defined, result) = meaning(opcode, cc, members, width);
    // The third is what the result's linear form shows, which is taken to be true.
    let ranges = [members[0], members[1], result].map(|member| any_range("given", member));
    let mut machine = Machine::new(sources);
    keep_promises(&mut machine, result);

    let known = ranges.clone();
    machine.model("ValueRanges::range", move |_, args| known[args[1].as_index()].clone());
    let linear = ranges[2].clone();
    machine.model("LinearExpr::range", move |_, _| linear.clone());
    machine.model("SsaGraph::linear", |_, _| Val::record("LinearExpr", []));
    machine.model("SsaGraph::width", |_, _| {
        Val::some_if(Term::variable("narrow", Sort::Bool), Val::UNIT)
    });
    machine.model("DataFlowGraph::first_result", |_, _| Val::usize(2));

    let fields = [
        ("opcode", Val::record(&format!("Opcode::{opcode:?}"), [])),
        ("cond", cc.clone()),
        ("arg", Val::usize(0)),
        ("args", Val::List(vec![Val::usize(0), Val::usize(1)])),
    ];
    let data = Val::record(&format!("InstructionData::{:?}", opcode.format()), fields);
    let dfg = Val::record("DataFlowGraph", [("insts", Val::List(vec![data]))]);
    let graph = Val::record("SsaGraph", [("func", Val::record("Function", [("dfg", dfg)]))]);
    let analysis = Val::record("ValueRanges", [("graph", graph)]);
    let range = machine.call("ValueRanges::evaluate", &[analysis, Val::usize(0), Val::u32(width)]);

    let holds = Term::all(membership(&range, result));
    if field(&range, "span").has_value(u128::MAX).is(true) && machine.panics.is(false) {
        return Ok(());
    }
    let given = Term::all(ranges.iter().map(|it| is_well_formed(it) & holds_its_member(it)));
    let claim = Claim::new(format!("the range of {opcode} on {widths:?} bits")).by_lemmas([]);
    claim.given(given & is_defined).prove(!machine.panics & holds)
}

/// Has each function of `Range` give anything that keeps its promise.
fn keep_promises(machine: &mut Machine, result: Term) {
    let wanted = result.resize(64, false);
    for name in machine.sources.interface("Range") {
        machine.model(&format!("Range::{name}"), move |machine, args| {
            let operands = Vec::from_iter(args.iter().filter(|arg| is_range(arg)));
            machine.require(Term::all(operands.iter().map(|it| is_well_formed(it))));
            let hold = Term::all(operands.iter().map(|it| holds_its_member(it)));
            if name == "always" {
                let always = Term::variable("always", Sort::Bool);
                let is_so =
                    compare(&args[1].as_record().variant, member(&args[0]), member(&args[2]));
                always.define(move || (always & hold).implies(is_so));
                return Val::Bool(always);
            }
            let promise = promise(&name, args, wanted).expect("it gives a range");
            let is_bound = match &*name {
                "full" => {
                    let range = machine.call_source("Range::full", args);
                    return range.with_field(GHOST, Val::unsigned(promise.member));
                }
                // No range is empty, so it does not matter which member the other one holds.
                "join" => Term::some(
                    operands.iter().map(|it| holds_its_member(it) & member(it).equals(result)),
                ),
                _ => hold & Term::all(promise.conditions),
            };
            promised_range(&name, promise.member, is_bound)
        });
    }
}

#[test]
fn every_opcode_gets_a_range_that_holds_its_result() {
    let sources = Sources::read();
    check(WIDTHS.into_iter().flat_map(|width| prove(&sources, width, |_| true)));
}
