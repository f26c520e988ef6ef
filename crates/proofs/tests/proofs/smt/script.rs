//! Writes a question in SMT-LIB, about bit vectors or about integers.

use super::term::Node;
use super::{Sort, Term};
use rustc_hash::FxHashSet;
use std::fmt::Write as _;

/// Substitutes what is known for certain before it turns words into bits.
const BIT_TACTIC: &str =
    "(then simplify (repeat (then propagate-values solve-eqs simplify) 4) qfbv)";

/// The older simplex solver, which copes better with remainders.
const LINEAR_TACTIC: &str = "(then simplify solve-eqs (using-params smt :arith.solver 2))";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theory {
    Bits,
    /// A bit vector is its unsigned value. Sums and comparisons keep their meaning, and most else is
    /// forgotten. So it has more solutions, but a solver need not reason about carries.
    Integers,
}

/// Every part of `roots`, operands first. If asked, also the definitions of their variables.
pub fn subterms(roots: &[Term], follow_definitions: bool) -> (Vec<Term>, Vec<Term>) {
    let (mut seen, mut work, mut definitions) = (FxHashSet::default(), roots.to_vec(), Vec::new());
    while let Some(term) = work.pop() {
        if seen.insert(term) {
            work.extend(term.operands());
            if follow_definitions && let Some(fact) = term.definition() {
                definitions.push(fact);
                work.push(fact);
            }
        }
    }
    let mut terms = Vec::from_iter(seen);
    terms.sort();
    (terms, definitions)
}

impl Theory {
    /// The commands that ask whether all of `asserted` can hold.
    pub fn script(self, asserted: &[Term], hide_products: bool) -> String {
        let (terms, _) = subterms(asserted, false);
        let (mut declarations, mut bindings, mut facts) =
            (Vec::new(), Vec::new(), self.names(asserted));
        let mut hidden: Vec<(Term, &str, Vec<Term>)> = Vec::new();
        for &term in terms.iter().filter(|term| term.constant().is_none()) {
            let (name, operands) = (self.name(term), term.operands());
            let value = match term.node() {
                Node::Variable(_) => None,
                Node::Apply(op @ ("bvmul" | "bvsdiv" | "bvsrem"), _)
                    if hide_products && operands.iter().all(|it| it.constant().is_none()) =>
                {
                    // Equal operands give equal results.
                    for other in hidden.iter().filter(|it| it.1 == op && it.0.sort() == term.sort())
                    {
                        let [a, b] =
                            [0, 1].map(|index| self.names(&[operands[index], other.2[index]]));
                        let result = self.name(other.0);
                        write!(facts, " (=> (and (= {a}) (= {b})) (= {name} {result}))").unwrap();
                    }
                    hidden.push((term, op, operands));
                    None
                }
                _ if self == Self::Integers => as_integer(term),
                _ => Some(as_bits(term)),
            };
            match (value, term.sort()) {
                (Some(value), _) => bindings.push(format!("(let (({name} {value}))\n")),
                (_, Sort::Bool) => declarations.push(format!("(declare-const {name} Bool)\n")),
                (_, Sort::Bits(width)) if self == Self::Bits => {
                    declarations.push(format!("(declare-const {name} (_ BitVec {width}))\n"));
                }
                _ => {
                    declarations.push(format!("(declare-const {name} Int)\n"));
                    facts += &bounds(term);
                }
            }
        }
        // The limits are in Z3's own units of work, which no clock affects.
        let (tactic, limit) = match self {
            Self::Bits => (BIT_TACTIC, 30_000_000),
            _ if terms.iter().any(|term| term.sort() == Sort::Integer) => ("smt", 10_000_000),
            Self::Integers => (LINEAR_TACTIC, 1_500_000),
        };
        let (declarations, open, close) =
            (declarations.concat(), bindings.concat(), ")".repeat(bindings.len()));
        let claim = format!("{declarations}(assert {open}(and true {facts}){close})");
        format!("(reset)(set-option :rlimit {limit})\n{claim}\n(check-sat-using {tactic})")
    }

    fn name(self, term: Term) -> String {
        match (term.node(), term.sort()) {
            (Node::Constant(value), Sort::Bool) => (value != 0).to_string(),
            (Node::Constant(value), Sort::Bits(n)) if self == Self::Bits => {
                format!("(_ bv{value} {n})")
            }
            (Node::Constant(value), _) => value.to_string(),
            (Node::Variable(name), _) => name.to_string(),
            _ => format!("t{}", term.0),
        }
    }

    fn names(self, terms: &[Term]) -> String {
        Vec::from_iter(terms.iter().map(|&term| self.name(term))).join(" ")
    }
}

fn as_bits(term: Term) -> String {
    let op = match term.node() {
        Node::Apply(op, _) => op.into(),
        Node::Extract(_, low) => format!("(_ extract {} {low})", low + term.width() - 1),
        Node::Extend(from, signed) => {
            format!(
                "(_ {}_extend {})",
                if signed { "sign" } else { "zero" },
                term.width() - from.width()
            )
        }
        Node::Constant(_) | Node::Variable(_) => unreachable!(),
    };
    format!("({op} {})", Theory::Bits.names(&term.operands()))
}

fn power_of_two(exponent: u32) -> String {
    match 1u128.checked_shl(exponent) {
        Some(power) => power.to_string(),
        None => format!("(* {} {})", power_of_two(64), power_of_two(exponent - 64)),
    }
}

/// Nothing for an operation that is not linear arithmetic.
fn as_integer(term: Term) -> Option<String> {
    let operands = term.operands();
    let [a, b] = [0, operands.len() - 1].map(|index| Theory::Integers.name(operands[index]));
    let Sort::Bits(width) = operands[0].sort() else {
        let Node::Apply(op, _) = term.node() else { unreachable!() };
        let towards_zero = |op| format!("(ite (< {a} 0) (- ({op} (- {a}) {b})) ({op} {a} {b}))");
        let op = match op {
            "bvadd" => "+",
            "bvsub" => "-",
            "bvmul" => "*",
            "bvslt" => "<",
            "bvsdiv" => return Some(towards_zero("div")),
            "bvsrem" => return Some(towards_zero("mod")),
            _ => op,
        };
        return Some(format!("({op} {})", Theory::Integers.names(&operands)));
    };
    let (size, half) = (power_of_two(width), power_of_two(width - 1));
    let signed = |value: &str| format!("(ite (< {value} {half}) {value} (- {value} {size}))");
    let fixed = operands.last().unwrap().constant();
    Some(match term.node() {
        Node::Extend(_, false) => a,
        Node::Extend(_, true) => {
            format!("(ite (< {a} {half}) {a} (+ {a} (- {} {size})))", power_of_two(term.width()))
        }
        Node::Extract(_, 0) if term.width() > 1 => {
            format!("(mod {a} {})", power_of_two(term.width()))
        }
        Node::Apply("=", _) => format!("(= {a} {b})"),
        Node::Apply("bvult", _) => format!("(< {a} {b})"),
        Node::Apply("bvslt", _) => format!("(< {} {})", signed(&a), signed(&b)),
        Node::Apply("bvadd", _) => {
            format!("(ite (< (+ {a} {b}) {size}) (+ {a} {b}) (- (+ {a} {b}) {size}))")
        }
        Node::Apply("bvsub", _) => format!("(ite (< {a} {b}) (+ (- {a} {b}) {size}) (- {a} {b}))"),
        Node::Apply("bvnot", _) => format!("(- {size} 1 {a})"),
        Node::Apply("bvlshr", _) => {
            format!("(div {a} {})", power_of_two(fixed?.min(width.into()) as u32))
        }
        _ => return None,
    })
}

/// What is kept of an integer that stands for a variable or a forgotten operation.
fn bounds(term: Term) -> String {
    let Sort::Bits(width) = term.sort() else { return String::new() };
    let name = |term| Theory::Integers.name(term);
    let (this, size) = (name(term), power_of_two(width));
    let more = match term.node() {
        Node::Apply("bvand", it) => {
            format!("(<= {this} {}) (<= {this} {})", name(it[0]), name(it[1]))
        }
        Node::Apply("bvor" | "bvxor", it) => {
            format!("(<= {this} (+ {} {}))", name(it[0]), name(it[1]))
        }
        _ => String::new(),
    };
    format!(" (<= 0 {this}) (< {this} {size}) {more}")
}
