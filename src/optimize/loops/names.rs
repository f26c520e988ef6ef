//! Lets a debugger work out a loop's old induction variables from its new ones.
//!
//! With `i = 0 + 1 * n` and `q = p + 4 * n` after `n` trips, `i` is `(q - p) >> 2`.

use super::induction::{Affine, InductionVariables};
use super::linear::Linear;
use crate::debug::{Operator, Term};
use crate::ir::{Function, Value};
use crate::target::model::TargetModel;

/// Each of `variables` has its value before and after its step. The one at `counter` is known not
/// to come full circle.
pub(super) fn recover(
    func: &mut Function,
    target: &TargetModel,
    ivs: &InductionVariables,
    variables: &[(&Affine, [Value; 2])],
    counter: Option<usize>,
) {
    func.add_names(|value| {
        let mut terms = Vec::new();
        for (index, &(variable, [before, after])) in variables.iter().enumerate() {
            for (value_now, start) in
                [(before, variable.start.clone()), (after, variable.start.plus(&variable.step, 1))]
            {
                let travelled = Linear::value(target.word_bits, value_now).plus(&start, -1);
                let express = |wanted| {
                    express(wanted, &travelled, &variable.step, target, counter == Some(index))
                };
                terms.extend(ivs.get(value).and_then(express));
            }
        }
        terms
    });
}

/// `wanted`, given how far a variable has `travelled` by its `step`.
fn express(
    wanted: &Affine,
    travelled: &Linear,
    step: &Linear,
    target: &TargetModel,
    counts_trips: bool,
) -> Option<Term<Value>> {
    let (step, wanted_step) = (step.as_constant()?, wanted.step.as_constant()?);
    let twos = step.trailing_zeros();
    // Dividing by an odd number, where that is exact, is multiplying by its inverse.
    let odd = step.checked_shr(twos)?;
    let inverse =
        (0..5).fold(odd, |it, _| it.wrapping_mul(2i32.wrapping_sub(odd.wrapping_mul(it))));
    if wanted_step.trailing_zeros() >= twos {
        return Some(term(
            &wanted.start.plus(travelled, (wanted_step >> twos).wrapping_mul(inverse)),
        ));
    }
    let trips = term(&travelled.times(inverse)).extend(target.word_bits, false);
    let trips = trips.binary(Operator::LogicalShr, Term::Constant(twos.into()));
    counts_trips.then(|| times(trips, wanted_step).binary(Operator::Add, term(&wanted.start)))
}

fn times(term: Term<Value>, factor: i32) -> Term<Value> {
    term.binary(Operator::Mul, Term::Constant(factor as u128))
}

fn term(sum: &Linear) -> Term<Value> {
    let terms = sum.terms.iter().map(|&(value, factor)| times(Term::Value(value), factor));
    let variable = terms.reduce(|a, b| a.binary(Operator::Add, b));
    variable.unwrap_or(Term::Constant(0)).plus(sum.constant.into())
}
