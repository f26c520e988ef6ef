//! Turns a `DIExpression` into a term.
//!
//! LLVM makes these from the instructions that it deletes, and takes DWARF's stack to be as wide as
//! they were. So each entry here has a width, and is extended wherever its upper bits would count.

use super::{Field, Node};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_mcu::debug::{Contents, Operator, Term};
use std::ops::Range;
use std::sync::Arc;

/// A longer expression is given up, so that what follows it need not go deep.
const MOST_FIELDS: usize = 96;
const MOST_OPERANDS: usize = 16;

#[derive(Clone)]
pub struct Operand {
    pub term: Term,
    pub bits: u32,
    /// Whether it is signed, if a conversion or a constant has said.
    signed: Option<bool>,
}

impl Operand {
    pub fn new(term: Term, bits: u32) -> Self {
        Self { term, bits, signed: None }
    }

    fn extended(self, bits: u32, signed: bool) -> Term {
        self.term.extend(if self.bits == 0 { bits } else { self.bits }, signed)
    }
}

pub struct Computed {
    pub contents: Contents,
    /// How many bits of the variable it can fill.
    pub bits: u32,
}

fn number(field: Option<&Field<'_>>) -> Option<i128> {
    if let Field::Number(number) = field? { Some(*number) } else { None }
}

fn keyword<'s>(field: &Field<'s>) -> &'s str {
    if let Field::Words(words) = field { words.first().unwrap_or(&"") } else { "" }
}

/// The bits that an expression is for, of a variable of `size` bits.
pub fn fragment(expression: &Node<'_>, size: u32) -> Range<u32> {
    let index = expression.fields.iter().position(|it| keyword(&it.1) == "DW_OP_LLVM_fragment");
    let Some(index) = index else { return 0..size };
    let [start, bits] = [1, 2].map(|it| number(expression.at(index + it)).unwrap_or(0));
    let clamp = |bit: i128| bit.clamp(0, size.into()) as u32;
    clamp(start)..clamp(start.saturating_add(bits))
}

/// Whether an expression leaves its operand as it is.
pub fn is_plain(expression: &Node<'_>) -> bool {
    expression.at(0).is_none_or(|first| keyword(first) == "DW_OP_LLVM_fragment")
}

/// What an expression makes of its operands. With `is_address`, it is taken to give an address.
pub fn evaluate(
    expression: &Node<'_>,
    operands: &[Option<Operand>],
    is_address: bool,
    pointer_bits: u32,
) -> Option<Computed> {
    let mut fields = expression.fields.iter().map(|field| &field.1);
    (fields.len() <= MOST_FIELDS && operands.len() <= MOST_OPERANDS).then_some(())?;
    let mut stack = Vec::new();
    if !fields.clone().any(|field| keyword(field) == "DW_OP_LLVM_arg") {
        for operand in operands.iter().take(1) {
            stack.push(operand.clone()?);
        }
    }
    let (mut is_value, mut last) = (false, None);
    while let Some(operation) = fields.next().map(keyword) {
        let name = operation.strip_prefix("DW_OP_")?;
        let mut argument = || number(fields.next());
        let result = match name {
            "LLVM_fragment" => break,
            "stack_value" => {
                is_value = true;
                continue;
            }
            "LLVM_arg" => operands.get(usize::try_from(argument()?).ok()?)?.clone()?,
            "constu" | "consts" => Operand {
                term: Term::Constant(argument()? as u128),
                bits: 0,
                signed: Some(name == "consts"),
            },
            _ if let Some(digits) = name.strip_prefix("lit") => {
                Operand::new(Term::Constant(digits.parse().ok()?), 0)
            }
            "plus_uconst" => {
                let top = stack.pop()?;
                Operand { term: top.term.plus(argument()?), ..top }
            }
            "not" => {
                let top = stack.pop()?;
                Operand { term: top.term.binary(Operator::Xor, Term::Constant(u128::MAX)), ..top }
            }
            "deref" | "deref_size" => {
                let bytes =
                    if name == "deref" { pointer_bits as u8 / 8 } else { argument()? as u8 };
                let load = Term::Load(Arc::new(stack.pop()?.term), bytes);
                match name {
                    "deref" => Operand::new(load, pointer_bits),
                    _ => Operand::new(load.extend(8 * u32::from(bytes), false), 32),
                }
            }
            "LLVM_convert" => {
                let (bits, top) = (
                    u32::try_from(argument()?).ok().filter(|it| (1..=128).contains(it))?,
                    stack.pop()?,
                );
                let signed = keyword(fields.next()?).starts_with("DW_ATE_signed");
                let (widens, was_signed) = (bits > top.bits, top.signed == Some(true));
                let term = if widens { top.extended(bits, was_signed) } else { top.term };
                is_value = true;
                Operand { term, bits, signed: Some(signed) }
            }
            "LLVM_extract_bits_zext" | "LLVM_extract_bits_sext" => {
                let (start, bits) =
                    (u8::try_from(argument()?).ok()?, u8::try_from(argument()?).ok()?);
                (u32::from(start) + u32::from(bits) <= 32 && !is_address).then_some(())?;
                let shifted =
                    stack.pop()?.term.binary(Operator::LogicalShr, Term::Constant(start.into()));
                is_value = true;
                Operand::new(shifted.extend(bits.into(), name.ends_with("sext")), 128)
            }
            _ => {
                let right = stack.pop()?;
                binary(name, stack.pop()?, right)?
            }
        };
        stack.push(result);
        last = Some(name);
    }
    let top = stack.pop()?;
    let address = match (last, &top.term) {
        _ if is_value || !is_address && matches!(last, None | Some("LLVM_arg")) => {
            let bits = if top.bits == 0 { 64 } else { top.bits };
            // The front end keeps the spare bits of its own values clear.
            let is_clean = bits % 8 == 0 || matches!(top.term, Term::Value(_)) && last.is_none();
            let term = if is_clean { top.term } else { top.extended(bits, false) };
            return Some(Computed {
                contents: Contents::Value(term),
                bits: bits.next_multiple_of(8),
            });
        }
        (Some("deref"), Term::Load(address, _)) if !is_address => (**address).clone(),
        _ => top.term,
    };
    Some(Computed { contents: Contents::Memory(address), bits: u32::MAX })
}

fn binary(name: &str, left: Operand, right: Operand) -> Option<Operand> {
    use Operator::*;
    let bits = if left.bits == 0 { right.bits } else { left.bits };
    let is_narrow = (1..=32).contains(&bits);
    let both = |signed| [left.clone(), right.clone()].map(|it| it.extended(bits, signed));
    let apply = |operator, [a, b]: [Term; 2]| a.binary(operator, b);
    let plain = |operator| left.term.clone().binary(operator, right.term.clone());
    let compare = |condition: IntCC| {
        // Only a constant tells whether the comparison was of signed numbers.
        let signed = if condition == condition.unsigned() { false } else { right.signed? };
        let condition = if signed { condition } else { condition.unsigned() };
        let term = Term::compare(condition, bits, [left.term.clone(), right.term.clone()]);
        is_narrow.then(|| Operand::new(term, 1))
    };
    let term = match name {
        "plus" => plain(Add),
        "minus" => plain(Sub),
        "mul" => plain(Mul),
        "and" => plain(And),
        "or" => plain(Or),
        "xor" => plain(Xor),
        "eq" => return compare(IntCC::Equal),
        "ne" => return compare(IntCC::NotEqual),
        "lt" => return compare(IntCC::SignedLessThan),
        "le" => return compare(IntCC::SignedLessThanOrEqual),
        "gt" => return compare(IntCC::SignedGreaterThan),
        "ge" => return compare(IntCC::SignedGreaterThanOrEqual),
        _ if !is_narrow => return None,
        "shl" => apply(Shl, both(false)),
        "shr" => apply(LogicalShr, both(false)),
        "shra" => apply(ArithmeticShr, both(true)),
        "div" => apply(SignedDiv, both(true)),
        // The dividend appears twice, so a chain of these would double in size with each.
        "mod" if matches!(left.term, Term::Value(_)) && matches!(right.term, Term::Constant(_)) => {
            let multiple = apply(SignedDiv, both(true)).binary(Mul, right.term.clone());
            left.term.clone().binary(Sub, multiple)
        }
        _ => return None,
    };
    Some(Operand::new(term, bits))
}
