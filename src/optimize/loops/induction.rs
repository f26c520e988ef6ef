//! Induction variables: the values that change by the same amount in each trip around a loop.
//!
//! A basic one is a parameter of the header to which each trip adds an invariant. Sums of these and
//! of invariants, and their multiples, are derived ones. If `i` is `0 + 1 * n` after `n` trips, then
//! `p + (i << 2)` is `p + 4 * n`.

use super::linear::Linear;
use super::{LoopInfo, build_at_end};
use crate::ir::{Block, Builder, Function, Op, Type, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// A sum with more terms than this is not worth taking apart.
const TERMS: usize = 4;

/// A value that is `start + step * n` after `n` trips.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Affine {
    pub start: Linear,
    pub step: Linear,
}

pub(super) struct InductionVariables<'a> {
    info: &'a LoopInfo<'a>,
    def_blocks: &'a SecondaryMap<Value, Block>,
    /// The header's parameters that are affine, by index.
    pub basic: Vec<usize>,
    /// The loop's affine values, each after its operands.
    pub values: Vec<(Value, Affine)>,
    index: FxHashMap<Value, usize>,
}

impl<'a> InductionVariables<'a> {
    /// It may leave unused instructions in the preheader.
    pub fn new(
        builder: &mut Builder,
        info: &'a LoopInfo,
        def_blocks: &'a SecondaryMap<Value, Block>,
    ) -> Self {
        let mut this = Self {
            info,
            def_blocks,
            basic: Vec::new(),
            values: Vec::new(),
            index: FxHashMap::default(),
        };
        for (index, param) in
            builder.func.blocks[info.header].params.clone().into_iter().enumerate()
        {
            if let Some(step) =
                info.next(builder.func, index).and_then(|next| this.step(builder, param, next))
            {
                let start =
                    Linear::of(builder.func, info.initial(builder.func, index), builder.target);
                this.basic.push(index);
                this.insert(param, Affine { start, step });
            }
        }
        if !this.basic.is_empty() {
            for inst in info.insts(builder.func).collect::<Vec<_>>() {
                if let Some(affine) = this.derive(builder, inst).filter(|affine| {
                    affine.start.terms.len() <= TERMS && affine.step.terms.len() <= 1
                }) {
                    let value = builder.func.results(inst).next().expect("a sum has a result");
                    this.insert(value, affine);
                }
            }
        }
        this
    }

    pub fn position(&self, value: Value) -> Option<usize> {
        self.index.get(&value).copied()
    }

    pub fn get(&self, value: Value) -> Option<&Affine> {
        Some(&self.values[self.position(value)?].1)
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.info.contains(self.def_blocks[value])
    }

    /// The longest stride by which the loop is promised to walk through an object, or zero.
    ///
    /// Such a loop is left before the stride has taken it around the address space.
    pub fn promised_stride(
        &self,
        func: &Function,
        uses: &SecondaryMap<Value, u32>,
        target: &TargetModel,
    ) -> u32 {
        let stride = |inst: &Value| {
            let base = *func.in_bounds.get(inst)?;
            let is_fixed = func[base].op.is_constant() || uses[base] > 0 && self.is_invariant(base);
            let stride = self.get(func[*inst].args[0])?.step.as_constant()?.unsigned_abs();
            // C compilers let an object be over half of a 16-bit address space. A long stride could
            // leave such a one at its end, and come back at its start.
            (is_fixed && stride <= target.word_mask() / 16).then_some(stride)
        };
        let blocks = self.info.blocks().iter().filter(|&&block| self.info.runs_once(block));
        blocks.flat_map(|&block| &func.blocks[block].insts).filter_map(stride).max().unwrap_or(0)
    }

    fn insert(&mut self, value: Value, affine: Affine) {
        if affine.step.as_constant() != Some(0) {
            self.index.insert(value, self.values.len());
            self.values.push((value, affine));
        }
    }

    /// `next - param`, if that is the same in every trip.
    fn step(&self, builder: &mut Builder, param: Value, next: Value) -> Option<Linear> {
        let (factor, a, b) = as_sum(builder.func, builder.func.definition(next))
            .filter(|_| is_low_word(builder.func, next))?;
        let other = if a == param { b } else { Some(a).filter(|_| b == param && factor == 1)? };
        self.is_invariant(other)
            .then(|| Linear::of(builder.func, other, builder.target).times(factor))
    }

    fn operand(&self, builder: &mut Builder, value: Value) -> Option<Affine> {
        if self.is_invariant(value) {
            return Some(Affine {
                start: Linear::of(builder.func, value, builder.target),
                step: Linear::constant(builder.target.word_bits, 0),
            });
        }
        self.get(value).cloned()
    }

    fn derive(&self, builder: &mut Builder, inst: Value) -> Option<Affine> {
        let (func, target) = (&*builder.func, builder.target);
        if let Some((factor, a, b)) = as_sum(func, inst) {
            self.position(a).or(self.position(b))?;
            let (a, b) = (self.operand(builder, a)?, self.operand(builder, b)?);
            return Some(Affine {
                start: a.start.plus(&b.start, factor),
                step: a.step.plus(&b.step, factor),
            });
        }
        let (op @ (Op::Shl | Op::Mul), &[a, b]) = (func[inst].op, &func[inst].args[..]) else {
            return None;
        };
        if let Some(bits) = func.as_word(b) {
            let factor = if op == Op::Shl { 1u32.unbounded_shl(bits) } else { bits }.cast_signed();
            let Affine { start, step } = self.get(a)?;
            return Some(Affine { start: start.times(factor), step: step.times(factor) });
        }
        let (varying, scale) = if self.is_invariant(a) { (b, a) } else { (a, b) };
        let Affine { start, step } =
            self.get(varying).filter(|_| op == Op::Mul && self.is_invariant(scale))?;
        let step = Linear::of(builder.func, scale, target).times(step.as_constant()?);
        let start = build_at_end(builder, self.info.preheader, |builder| {
            let start = start.build(builder);
            builder.binary(Op::Mul, start, scale)
        });
        Some(Affine { start: Linear::of(builder.func, start, target), step })
    }
}

fn is_low_word(func: &Function, value: Value) -> bool {
    func[value].ty == Type::Word && func.results(func.definition(value)).next() == Some(value)
}

/// The `(factor, a, b)` for which the first result of `inst` is `a + factor * b`.
fn as_sum(func: &Function, inst: Value) -> Option<(i32, Value, Value)> {
    let factor = match func[inst].op {
        Op::Add | Op::AddWide => 1,
        Op::Sub | Op::SubWide => -1,
        _ => return None,
    };
    let args = &func[inst].args;
    Some((factor, args[0], args[args.len() / 2]))
}
