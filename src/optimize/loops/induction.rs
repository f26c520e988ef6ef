//! Induction variables: the values that change by the same amount in each trip around a loop.
//!
//! A basic one is a parameter of the header to which each trip adds an invariant. Sums of these and
//! of invariants, and their multiples, are derived ones. If `i` is `0 + 1 * n` after `n` trips, then
//! `p + (i << 2)` is `p + 4 * n`.

use super::linear::Linear;
use super::{LoopInfo, build_at_end};
use crate::analysis::{Range, steps};
use crate::ir::{Block, Builder, Op, Value};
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
        let (basic, values, index) = Default::default();
        let mut this = Self { info, def_blocks, basic, values, index };
        let params = builder.func.blocks[info.header].params.clone();
        for (index, param) in params.into_iter().enumerate() {
            let affine = this.basic_variable(builder, param, index);
            if this.insert(param, affine).is_some() {
                this.basic.push(index);
            }
        }
        if !this.basic.is_empty() {
            let results = info.insts(builder.func).filter_map(|it| builder.func.results(it).next());
            for value in results.collect::<Vec<_>>() {
                this.insert(value, this.derive(builder, value));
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
    pub fn promised_stride(&self, builder: &Builder, uses: &SecondaryMap<Value, u32>) -> u32 {
        let func = &*builder.func;
        let stride = |inst: &Value| {
            let base = *func.in_bounds.get(inst)?;
            let is_fixed = func[base].op.is_constant() || uses[base] > 0 && self.is_invariant(base);
            let stride = self.get(func[*inst].args[0])?.step.as_constant()?.unsigned_abs();
            // C compilers let an object be over half of a 16-bit address space. A long stride could
            // leave such a one at its end, and come back at its start.
            (is_fixed && stride <= builder.target.word_mask() / 16).then_some(stride)
        };
        let blocks = self.info.blocks().iter().filter(|&&block| self.info.runs_once(block));
        blocks.flat_map(|&block| &func.blocks[block].insts).filter_map(stride).max().unwrap_or(0)
    }

    fn insert(&mut self, value: Value, affine: Option<Affine>) -> Option<()> {
        let affine = affine.filter(|Affine { start, step }| {
            start.terms.len() <= TERMS && step.terms.len() <= 1 && step.as_constant() != Some(0)
        })?;
        self.index.insert(value, self.values.len());
        self.values.push((value, affine));
        Some(())
    }

    /// The header's parameter `index`, if each trip adds the same to it.
    fn basic_variable(&self, builder: &mut Builder, param: Value, index: usize) -> Option<Affine> {
        let (func, bits) = (&*builder.func, builder.target.word_bits);
        let define = |value| {
            let sum = Linear::of_operation(func, value, bits).filter(|_| !self.is_invariant(value));
            sum.map(|sum| (sum, Range::exactly(bits, 0))).into_iter()
        };
        let ends = define(self.info.next(func, index)?);
        let [(step, _)] = &steps(param, ends, &define, &mut 0)?[..] else { return None };
        // An unrolled loop that adds a stride several times gets its addresses cheaply as it is.
        step.terms.iter().all(|term| term.1.unsigned_abs() == 1).then_some(())?;
        let initial = self.info.initial(func, index);
        let step = self.affine(builder, step).filter(|it| it.step.as_constant() == Some(0))?.start;
        Some(Affine { start: Linear::of(builder.func, initial, builder.target), step })
    }

    /// A sum of invariants and of affine values.
    fn affine(&self, builder: &mut Builder, sum: &Linear) -> Option<Affine> {
        let [mut start, mut step] =
            [sum.constant, 0].map(|it| Linear::constant(builder.target.word_bits, it));
        for &(value, factor) in &sum.terms {
            if self.is_invariant(value) {
                start = start.plus(&Linear::of(builder.func, value, builder.target), factor);
            } else {
                let part = self.get(value)?;
                (start, step) = (start.plus(&part.start, factor), step.plus(&part.step, factor));
            }
        }
        Some(Affine { start, step })
    }

    fn derive(&self, builder: &mut Builder, value: Value) -> Option<Affine> {
        let (func, target) = (&*builder.func, builder.target);
        if let Some(sum) = Linear::of_operation(func, value, target.word_bits) {
            sum.terms.iter().find_map(|term| self.position(term.0))?;
            return self.affine(builder, &sum);
        }
        let (Op::Mul, &[a, b]) = (func[value].op, &func[value].args[..]) else { return None };
        let (varying, scale) = if self.is_invariant(a) { (b, a) } else { (a, b) };
        let Affine { start, step } = self.get(varying).filter(|_| self.is_invariant(scale))?;
        let step = Linear::of(builder.func, scale, target).times(step.as_constant()?);
        let start = build_at_end(builder, self.info.preheader, |builder| {
            let start = start.build(builder);
            builder.binary(Op::Mul, start, scale)
        });
        Some(Affine { start: Linear::of(builder.func, start, target), step })
    }
}
