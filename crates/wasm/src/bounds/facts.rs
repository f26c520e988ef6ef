//! What is known about a function's `i32` values, at one point of a walk over its dominator tree.

use super::flow::{Flow, Offset, definition};
use super::linear::Linear;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};
use cranelift_mcu::analysis::Range;
use cranelift_mcu::ext::Unchecked;

/// Bytes of a memory, counted from a root value: `length` of them from `root + start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub memory: u32,
    pub start: u32,
    pub length: u64,
}

impl Extent {
    /// The least extent that holds both, which is in bounds exactly when both are.
    ///
    /// That is so because a memory is at most 2^30 bytes, so two places in it that are near each
    /// other modulo 2^32 have all that is between them in it too.
    pub fn hull(self, other: Self) -> Option<Self> {
        const NEAR: u32 = 1 << 24;
        let distance = other.start.wrapping_sub(self.start) as i32;
        let (first, second) = if distance >= 0 { (self, other) } else { (other, self) };
        let length = first.length.max(u64::from(distance.unsigned_abs()) + second.length);
        (self.memory == other.memory && distance.unsigned_abs() < NEAR)
            .then_some(Self { length, ..first })
    }
}

#[derive(Clone, Copy)]
struct Fact {
    range: Range,
    /// What has been checked. It matters for a memory that grows, where a range cannot say it.
    checked: Option<Extent>,
}

/// Only roots have facts, so what is learnt about `x + 4` holds for `x + 8` as well.
pub(super) struct Facts<'a> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    facts: SecondaryMap<Value, Fact>,
    undo: Vec<(Value, Fact)>,
}

/// A comparison of `i32` values. With no second operand it is with zero.
#[derive(Clone, Copy)]
pub(super) struct Comparison(pub IntCC, pub Value, pub Option<Value>);

/// The comparisons that follow from a condition being true or false.
pub(super) fn comparisons(
    func: &Function,
    condition: Value,
    truth: bool,
    found: &mut impl FnMut(Comparison),
) {
    let mut pending: smallvec::SmallVec<[_; 4]> = [condition].into_iter().collect();
    let is_word = |value| func.dfg.value_type(value) == I32;
    for _ in 0..8 {
        let Some(value) = pending.pop() else { return };
        match definition(func, value) {
            Some(InstructionData::IntCompare { cond, args: [a, b], .. }) if is_word(a) => {
                found(Comparison(if truth { cond } else { cond.complement() }, a, Some(b)));
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => pending.push(arg),
            Some(InstructionData::Binary { opcode: Opcode::Band, args }) if truth => {
                pending.extend(args)
            }
            Some(InstructionData::Binary { opcode: Opcode::Bor, args }) if !truth => {
                pending.extend(args)
            }
            _ => {}
        }
        if is_word(value) {
            found(Comparison(if truth { IntCC::NotEqual } else { IntCC::Equal }, value, None));
        }
    }
}

impl<'a> Facts<'a> {
    pub fn new(func: &'a Function, flow: &'a Flow) -> Self {
        let unknown = Fact { range: Range::full(32), checked: None };
        Self { func, flow, facts: SecondaryMap::with_default(unknown), undo: Vec::new() }
    }

    /// For a value that the walk has not reached, this is what the last walk found at its definition.
    pub fn range(&self, value: Value) -> Range {
        let Offset { root, offset } = self.flow.offset(value);
        root.map_or(Range::exactly(32, offset), |root| self.facts[root].range.offset(offset))
    }

    pub fn range_or_zero(&self, value: Option<Value>) -> Range {
        value.map_or(Range::exactly(32, 0), |value| self.range(value))
    }

    pub fn range_of_sum(&self, sum: &Linear) -> Range {
        let terms = sum.terms.iter().map(|&(value, factor)| self.range(value).scale(factor));
        terms.fold(Range::exactly(32, sum.constant), Range::add)
    }

    /// Sets what holds for a root wherever it is used.
    pub fn define(&mut self, value: Value, range: Range) {
        self.facts[value].range = range;
    }

    /// A point to which [`Self::forget`] can go back.
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    pub fn forget(&mut self, mark: usize) {
        for (value, fact) in self.undo.drain(mark..).rev() {
            self.facts[value] = fact;
        }
    }

    fn change(&mut self, root: Value) -> &mut Fact {
        self.undo.push((root, self.facts[root]));
        &mut self.facts[root]
    }

    /// Learns that a value is within a range.
    pub fn narrow(&mut self, value: Value, range: Range) {
        if let Offset { root: Some(root), offset } = self.flow.offset(value) {
            let fact = self.change(root);
            fact.range = fact.range.meet(range.offset(offset.wrapping_neg()));
        }
    }

    pub fn is_checked(&self, root: Value, extent: Extent) -> bool {
        self.facts[root].checked.is_some_and(|checked| checked.hull(extent) == Some(checked))
    }

    /// Learns that an extent is within its memory, which never shrinks.
    pub fn set_checked(&mut self, root: Value, extent: Extent) {
        let checked = &mut self.change(root).checked;
        *checked = checked.and_then(|checked| checked.hull(extent)).or(Some(extent));
    }

    /// Whether a condition may be true, or false.
    pub fn allows(&self, condition: Value, truth: bool) -> bool {
        let mut possible = true;
        comparisons(self.func, condition, truth, &mut |Comparison(cond, a, b)| {
            possible &= !self.range(a).always(cond.complement(), self.range_or_zero(b));
        });
        possible
    }

    /// Learns that a condition is true or false.
    pub fn assume(&mut self, condition: Value, truth: bool) {
        comparisons(self.func, condition, truth, &mut |Comparison(cond, a, b)| {
            let (left, right) = (self.range(a), self.range_or_zero(b));
            self.narrow(a, left.compared(cond, right));
            b.into_iter().for_each(|b| self.narrow(b, right.compared(cond.swap_args(), left)));
        });
    }

    /// The range of an instruction's `i32` result.
    pub fn evaluate(&mut self, inst: Inst) -> Range {
        match self.func.dfg.insts[inst] {
            InstructionData::Binary { opcode, args } => {
                let [a, b] = args.map(|value| self.range(value));
                match opcode {
                    Opcode::Iadd => a.add(b),
                    Opcode::Isub => {
                        // The distance between two pointers into one array is known better than they are.
                        let distance =
                            Linear::of(self.func, self.flow, self.func.dfg.first_result(inst));
                        a.add(b.negate()).meet(self.range_of_sum(&distance))
                    }
                    Opcode::Imul => a.multiply(b),
                    Opcode::Ishl => a.shift_left(b),
                    Opcode::Ushr | Opcode::Sshr => a.shift_right(b, opcode == Opcode::Sshr),
                    Opcode::Band => a.and(b),
                    Opcode::Bor => a.or(b),
                    Opcode::Bxor => a.xor(b),
                    Opcode::Udiv | Opcode::Sdiv => a.divide(b, opcode == Opcode::Sdiv),
                    Opcode::Urem | Opcode::Srem => a.remainder(b, opcode == Opcode::Srem),
                    _ => Range::full(32),
                }
            }
            InstructionData::Ternary { opcode: Opcode::Select, args: [condition, a, b] } => {
                let mut arm = |truth, value| {
                    let (mark, possible) = (self.mark(), self.allows(condition, truth));
                    self.assume(condition, truth);
                    let range = self.range(value);
                    self.forget(mark);
                    possible.then_some(range)
                };
                arm(true, a)
                    .into_iter()
                    .chain(arm(false, b))
                    .reduce(Range::join)
                    .unwrap_or(Range::full(32))
            }
            InstructionData::Unary {
                opcode: Opcode::Clz | Opcode::Ctz | Opcode::Popcnt, ..
            } => Range::between(32, 0, 32),
            InstructionData::Unary {
                opcode: opcode @ (Opcode::Uextend | Opcode::Sextend),
                arg,
            } => self.extended(arg, opcode == Opcode::Sextend),
            _ => Range::full(32),
        }
    }

    /// What a shift or division by a variable can become, if that is always in its plain range.
    pub fn without_edge_cases(&self, inst: Inst) -> Option<Unchecked> {
        let InstructionData::Binary { opcode, args: [_, by] } = self.func.dfg.insts[inst] else {
            return None;
        };
        let range = self.range(by);
        let (count, divisor) = (range.most() < 32, range.signed().0 > 0);
        let (operation, plain) = match opcode {
            Opcode::Ishl => (Unchecked::Ishl, count),
            Opcode::Ushr => (Unchecked::Ushr, count),
            Opcode::Sshr => (Unchecked::Sshr, count),
            Opcode::Udiv => (Unchecked::Udiv, divisor),
            Opcode::Urem => (Unchecked::Urem, divisor),
            Opcode::Sdiv => (Unchecked::Sdiv, divisor),
            Opcode::Srem => (Unchecked::Srem, divisor),
            _ => return None,
        };
        (plain && self.flow.constant(by).is_none()).then_some(operation)
    }

    fn extended(&self, narrow: Value, signed: bool) -> Range {
        let count = 1 << self.func.dfg.value_type(narrow).bits();
        let least = if signed { -count / 2 } else { 0 };
        let any = Range::between(32, least, least + count - 1);
        match definition(self.func, narrow) {
            Some(InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. }) => {
                Range::between(
                    32,
                    (!self.allows(narrow, false)).into(),
                    self.allows(narrow, true).into(),
                )
            }
            Some(InstructionData::Unary { opcode: Opcode::Ireduce, arg })
                if self.func.dfg.value_type(arg) == I32 && any.join(self.range(arg)) == any =>
            {
                self.range(arg)
            }
            _ => any,
        }
    }
}
