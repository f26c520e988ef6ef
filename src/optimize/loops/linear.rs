//! Linear expressions of words: finding them, what they cost, and building them.

use crate::analysis::LinearExpr;
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::target::model::TargetModel;

pub(super) type Linear = LinearExpr<Value>;

impl Linear {
    pub(super) fn of(func: &mut Function, value: Value, target: &TargetModel) -> Self {
        let (value, offset) = func.split_offset(value);
        let (base, more) = match func[value].op {
            Op::Const { bits } => {
                return Self::constant(target.word_bits, bits.wrapping_add(offset) as i32);
            }
            Op::Symbol { symbol, offset } => {
                (func.constant(Op::Symbol { symbol, offset: 0 }, Type::Word), offset)
            }
            Op::Frame { area, offset } => {
                (func.constant(Op::Frame { area, offset: 0 }, Type::Word), offset)
            }
            _ => (value, 0),
        };
        Self::value(target.word_bits, base).offset(more.wrapping_add_unsigned(offset))
    }

    /// A sum, a difference or a multiple, or the low word of one, in terms of its operands.
    pub(super) fn of_operation(func: &Function, value: Value, bits: u32) -> Option<Self> {
        let inst = func.definition(value);
        let (args, is_low) = (&func[inst].args, func.results(inst).next() == Some(value));
        let part = |index: usize| Self::value(bits, args[index]);
        let sum = match func[inst].op {
            Op::Add | Op::AddWide => part(0).plus(&part(args.len() / 2), 1),
            Op::Sub | Op::SubWide => part(0).plus(&part(args.len() / 2), -1),
            Op::Mul => part(0).times(func.as_word(args[1])? as i32),
            Op::Shl => part(0).times(1u32.unbounded_shl(func.as_word(args[1])?) as i32),
            _ => return None,
        };
        (is_low && func[value].ty == Type::Word).then_some(sum)
    }

    /// About how many instructions compute it.
    pub(super) fn instructions(&self, func: &Function, target: &TargetModel) -> u32 {
        let fixed = self.terms.iter().any(|term| func[term.0].op.is_constant());
        let scaling: u32 =
            self.terms.iter().map(|term| scaling_cost(term.1, self.terms.len() > 1, target)).sum();
        scaling
            + (self.terms.len() as u32).saturating_sub(1)
            + u32::from(fixed || self.constant != 0 || self.terms.is_empty())
    }

    pub(super) fn build(&self, builder: &mut Builder) -> Value {
        let mut terms = self.terms.clone();
        let mut sum = builder.word(0);
        let mut constant = self.constant;
        // A fixed address takes the constant for nothing.
        if let Some(index) =
            terms.iter().position(|term| term.1 == 1 && builder.func[term.0].op.is_constant())
        {
            sum = builder.binary_const(
                Op::Add,
                terms.remove(index).0,
                std::mem::take(&mut constant).cast_unsigned(),
            );
        }
        terms.sort_by_key(|term| (term.1 < 0, term.1 != 1));
        for (value, factor) in terms {
            sum = add_multiple(builder, sum, value, factor);
        }
        builder.binary_const(Op::Add, sum, constant.cast_unsigned())
    }
}

/// How many instructions multiply by `factor`. `added` says that the product goes into a sum.
pub(super) fn scaling_cost(factor: i32, added: bool, target: &TargetModel) -> u32 {
    let size = factor.unsigned_abs();
    let negation = u32::from(factor < 0 && !added);
    negation
        + match size {
            0 | 1 => 0,
            _ if !target.multiply => size.ilog2() + size.count_ones() - 1,
            _ if size.is_power_of_two() => u32::from(!(added && target.shifted_operands)),
            _ => 2,
        }
}

/// `sum + value * factor`.
pub(super) fn add_multiple(builder: &mut Builder, sum: Value, value: Value, factor: i32) -> Value {
    let size = factor.unsigned_abs();
    let product = if builder.target.multiply {
        builder.binary_const(Op::Mul, value, size)
    } else {
        let zero = builder.word(0);
        (0..u32::BITS - size.leading_zeros()).rfold(zero, |product, bit| {
            let doubled = builder.binary_const(Op::Shl, product, 1);
            if size >> bit & 1 == 1 { builder.binary(Op::Add, doubled, value) } else { doubled }
        })
    };
    builder.binary(if factor < 0 { Op::Sub } else { Op::Add }, sum, product)
}
