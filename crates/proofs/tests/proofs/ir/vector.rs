//! What the vector operations compute, as far as rules and analyses mention them.

use super::{Contents, Meaning};
use crate::rust::Val;
use crate::smt::Term;

/// The bits of a `Width`.
pub fn bits(width: &Val) -> u32 {
    width.as_record().variant[1..].parse().unwrap()
}

pub(super) fn meaning(op: &Val, args: &[Contents], word_bits: u32) -> Option<Meaning> {
    let (kind, width) = (op.field("op"), op.field("width"));
    let (signed, imm) = (op.field("signed").term(), op.field("imm").term());
    let (mut result, mut valid) = (Contents::any(word_bits), Term::truth(false));
    for (is_kind, kind) in kind.cases() {
        for (is_width, width) in width.cases() {
            for is_signed in [false, true] {
                let case = is_kind & is_width & signed.equals(Term::truth(is_signed));
                let lanes = Lanes { bits: bits(width), signed: is_signed, imm };
                if let Some((term, allowed)) = lanes.compute(&kind.as_record().variant, args)? {
                    valid = valid | case & allowed;
                    match term.width() {
                        128 => result.vector = case.select(term, result.vector),
                        64 => result.double = case.select(term, result.double),
                        _ => result.word = case.select(term.resize(word_bits, false), result.word),
                    }
                }
            }
        }
    }
    Some(Meaning { results: vec![result], valid })
}

#[derive(Clone, Copy)]
struct Lanes {
    bits: u32,
    signed: bool,
    imm: Term,
}

impl Lanes {
    /// Nothing for an operation that is not defined here. Within that, nothing if it has no such
    /// lanes or arguments. Otherwise its result, and whether the immediate suits it.
    fn compute(self, op: &str, args: &[Contents]) -> Option<Option<(Term, Term)>> {
        let Self { bits, signed, imm } = self;
        let (arg_count, widths) = match op {
            "Not" => (1, 8..=64),
            "Or" | "Sub" | "SubSaturating" | "Join" => (2, 8..=64),
            "Blend" => (3, 8..=64),
            "Abs" | "Splat" | "SplatLane" | "Extract" => (1, 8..=32),
            "Mul" | "Min" | "Max" | "Distance" | "AddPairs" => (2, 8..=32),
            "Widen" | "AddPairsWide" => (1, 16..=64),
            "MulWide" => (2, 16..=64),
            "Half" => (1, 64..=64),
            _ => return None,
        };
        if args.len() != arg_count || !widths.contains(&bits) {
            return Some(None);
        }
        let [a, b, c] = [0, 1, 2].map(|index| args[index.min(arg_count - 1)].vector);
        let zip = |a: Term, b: Term, lane: &dyn Fn(Term, Term) -> Term| {
            Term::concat(a.split(bits).into_iter().zip(b.split(bits)).map(|(a, b)| lane(a, b)))
        };
        let pick = |vector: Term, bits: u32| {
            let lanes = vector.split(bits).into_iter().enumerate();
            lanes.fold(vector.extract(0, bits), |rest, (i, it)| {
                imm.has_value(i as u128).select(it, rest)
            })
        };
        let extended =
            |parts: Term| parts.split(bits / 2).into_iter().map(|it| it.resize(bits, signed));
        let widen = |vector: Term| Term::concat(extended(pick(vector, 64)));
        let sums = |lanes: Vec<Term>| Term::concat(lanes.chunks(2).map(|pair| pair[0] + pair[1]));
        let result = match op {
            "Not" => !a,
            "Or" => a | b,
            "Blend" => a & b | !a & c,
            "Sub" => zip(a, b, &|a, b| a - b),
            "SubSaturating" => zip(a, b, &|a, b| {
                let [a, b] = [a, b].map(|lane| lane.resize(bits + 1, signed));
                let high = a.like((1 << (bits - u32::from(signed))) - 1);
                let low = if signed { !high } else { a.like(0) };
                (a - b).least(high, true).greatest(low, true).resize(bits, false)
            }),
            "Mul" => zip(a, b, &|a, b| a * b),
            "Abs" => zip(a, a, &|a, _| a.abs()),
            "Min" => zip(a, b, &|a, b| a.least(b, signed)),
            "Max" => zip(a, b, &|a, b| a.greatest(b, signed)),
            "Distance" => zip(a, b, &|a, b| a.less(b, signed).select(b - a, a - b)),
            "AddPairs" => sums([a.split(bits), b.split(bits)].concat()),
            "Widen" => widen(a),
            "MulWide" => zip(widen(a), widen(b), &|a, b| a * b),
            "AddPairsWide" => sums(extended(a).collect()),
            "Splat" => Term::concat(vec![args[0].word.resize(bits, false); 128 / bits as usize]),
            "SplatLane" => Term::concat(vec![pick(a, bits); 128 / bits as usize]),
            "Extract" | "Half" => pick(a, bits),
            _ => Term::concat([args[0].double, args[1].double]),
        };
        let choices = match op {
            "Widen" | "MulWide" => 2,
            "SplatLane" | "Extract" | "Half" => 128 / bits,
            _ => 1,
        };
        Some(Some((result, imm.less(imm.like(choices.into()), false))))
    }
}
