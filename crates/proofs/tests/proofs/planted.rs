//! Faults that are planted in the source text, each of which the proofs must refute.

use crate::rules::Rules;
use crate::rust::Sources;
use crate::smt::{Failure, Outcome};
use crate::{demanded_bits, folding, known_bits, ranges};
use cranelift_codegen::ir::Opcode;

/// `prove` passes on the true sources, and finds a counterexample once `right` reads `wrong`.
fn refutes(right: &str, wrong: &str, prove: impl Fn(&Sources) -> Vec<Outcome>) {
    let sources = Sources::read();
    crate::check(prove(&sources));
    let outcomes = prove(&sources.with_fault(right, wrong));
    assert!(outcomes.iter().any(|it| matches!(it, Err(Failure::Refuted(..)))), "{outcomes:?}");
}

fn rules_with(text: &str) -> impl Fn(&Sources) -> Vec<Outcome> {
    move |sources| Rules::parse(sources).prove(text).0
}

#[test]
fn a_rule_with_its_operands_exchanged() {
    refutes(
        "(neg (sub x y))) (sub y x)",
        "(neg (sub x y))) (sub x y)",
        rules_with("(neg (sub x y))"),
    );
}

#[test]
fn a_rule_whose_bound_is_one_too_high() {
    refutes(
        "(is_below bits 0x80)",
        "(is_below bits 0x81)",
        rules_with("(band x (uconst 0xff)) (and"),
    );
}

#[test]
fn a_rule_that_is_wrong_at_one_width() {
    let (right, wrong) =
        ("(lshr (ashr x _) (and top (width_less 1)))", "(lshr (ashr x _) (and top (uconst 15)))");
    refutes(right, wrong, rules_with("(lshr (ashr x _)"));
}

#[test]
fn a_vector_rule_that_extends_by_the_sign() {
    let (right, wrong) =
        ("(VectorOp.Widen) width false half)", "(VectorOp.Widen) width signed half)");
    refutes(right, wrong, rules_with("VectorOp.Abs"));
}

#[test]
fn a_helper_of_a_rule() {
    refutes("bound < first_wrapped", "bound <= first_wrapped", rules_with("(unwrapped_bound"));
}

#[test]
fn known_bits_that_leave_out_a_carry() {
    let prove = |sources: &Sources| known_bits::prove(sources, 16, |op| op == "AddWide");
    refutes(" + u64::from(index > 0)", "", prove);
}

#[test]
fn known_bits_with_one_sign_bit_too_many() {
    let prove = |sources: &Sources| known_bits::prove(sources, 32, |op| op == "Ashr");
    refutes("a.signs + count", "a.signs + count + 1", prove);
}

#[test]
fn demanded_bits_that_ignore_carries() {
    let prove = |sources: &Sources| demanded_bits::prove(sources, 32, |op| op == "Sub");
    refutes("Op::Sub | Op::Mul => at_or_below(wanted)", "Op::Sub | Op::Mul => wanted", prove);
}

#[test]
fn a_range_that_a_branch_narrows_too_far() {
    let prove = |sources: &Sources| vec![ranges::prove(sources, "compared", 8)];
    refutes("(most - 1).max(floor)", "(most - 2).max(floor)", prove);
}

#[test]
fn a_range_that_ignores_wrapping() {
    let prove = |sources: &Sources| vec![ranges::prove(sources, "unsigned", 32)];
    refutes("if high <= ceiling {", "if high <= ceiling + 1 {", prove);
}

#[test]
fn an_instruction_with_the_range_of_another() {
    let prove =
        |sources: &Sources| ranges::instructions::prove(sources, 32, |it| it == Opcode::Sextend);
    refutes("(arg).resize(bits, opcode == Sextend)", "(arg).resize(bits, false)", prove);
}

#[test]
fn a_folder_that_overflows() {
    let prove = |sources: &Sources| folding::prove(sources, 32, |op| op == "Ashr");
    refutes(
        "Op::Ashr => signed_a.unbounded_shr(b) as u32",
        "Op::Ashr => (signed_a >> b) as u32",
        prove,
    );
}

#[test]
fn a_rule_that_never_applies_is_not_counted() {
    let count = |sources: &Sources| Rules::parse(sources).prove("(bxor x x)").1.len();
    let (right, wrong) = ("(bxor x x))", "(bxor x x)) (if-let true (is_below 32 (word_bits)))");
    let sources = Sources::read();
    assert_eq!([count(&sources), count(&sources.with_fault(right, wrong))], [1, 0]);
}
