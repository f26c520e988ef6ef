//! Finds which bits of each value matter, and removes the work that makes the others.
//!
//! Dead code is the case in which no bit matters.

use super::aliases::Aliases;
use super::incoming_values::{IncomingValues, retain_params};
use crate::ir::{Cfg, Function, Op, Shift, Type, Value, Values, Width};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;
use std::ops::Range;

pub fn run(func: &mut Function, target: &TargetModel) {
    let cfg = func.cached_cfg();
    let mut demand = DemandedBits { bits: func.value_map(), work: Vec::new(), target };
    demand.propagate(func, &cfg);
    let before = (!func.names.is_empty()).then(|| (func.clone(), demand.bits.clone()));
    retain_params(func, &cfg, |param| demand.bits[param] != 0);
    let mut aliases = Aliases::default();
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.retain_mut(|inst| {
            if demand.bits[*inst] == 0 {
                return false;
            }
            demand.zero_unused_operands(func, *inst);
            if let Type::Tuple(_) = func[*inst].ty {
                *inst = demand.narrow_tuple(func, *inst, &mut aliases).unwrap_or(*inst);
            } else if let Some(same) = demand.bypass(func, *inst) {
                aliases.set(*inst, same);
                return false;
            }
            true
        });
        func.blocks[block].insts = insts;
    }
    if let Some((old, bits)) = before {
        let changed =
            changed_values(&old, func, &cfg, &aliases, |it| bits[it] == target.word_mask());
        func.forget_names(|value| if changed[value] { bits[value] } else { u32::MAX });
    }
    aliases.apply(func, &cfg.order);
}

/// The values that may now differ from those of `old`, in bits that do not matter.
fn changed_values(
    old: &Function,
    new: &Function,
    cfg: &Cfg,
    aliases: &Aliases,
    is_whole: impl Fn(Value) -> bool,
) -> SecondaryMap<Value, bool> {
    let (sources, mut users) = (IncomingValues::new(old, cfg), old.value_map::<Values>());
    let (mut changed, mut work) = (old.value_map::<bool>(), Vec::new());
    for (value, data) in &old.values {
        data.args.iter().copied().chain(sources.of(value)).for_each(|arg| users[arg].push(value));
        let is_same = (data.op, &data.args) == (new[value].op, &new[value].args);
        work.extend((!is_same || aliases.resolve(value) != value).then_some(value));
    }
    while let Some(value) = work.pop() {
        if !is_whole(value) && !std::mem::replace(&mut changed[value], true) {
            work.extend(&users[value]);
        }
    }
    changed
}

/// The bits up to the highest of `bits`: those that a carry can come from.
fn at_or_below(bits: u32) -> u32 {
    u32::MAX.unbounded_shr(bits.leading_zeros())
}

struct DemandedBits<'a> {
    /// For a tuple, whether it is needed at all.
    bits: SecondaryMap<Value, u32>,
    work: Vec<Value>,
    target: &'a TargetModel,
}

impl DemandedBits<'_> {
    fn propagate(&mut self, func: &Function, cfg: &Cfg) {
        let sources = IncomingValues::new(func, cfg);
        for &inst in cfg.order.iter().flat_map(|&block| &func.blocks[block].insts) {
            if func.has_effect(inst) {
                self.bits[inst] = self.target.word_mask();
                self.work.push(inst);
            }
        }
        while let Some(value) = self.work.pop() {
            match func[value].op {
                Op::Param => {
                    sources.of(value).for_each(|source| self.need(source, self.bits[value]))
                }
                Op::Result => {
                    self.bits[func[value].args[0]] = 1;
                    self.work.push(func[value].args[0]);
                }
                _ => {
                    for (index, &arg) in func[value].args.iter().enumerate() {
                        self.need(arg, self.of_operand(func, value, index));
                    }
                }
            }
        }
    }

    fn need(&mut self, value: Value, bits: u32) {
        let bits = bits & self.target.word_mask();
        if bits & !self.bits[value] != 0 {
            self.bits[value] |= bits;
            self.work.push(value);
        }
    }

    /// The bits that `inst` needs of one of its arguments.
    fn of_operand(&self, func: &Function, inst: Value, index: usize) -> u32 {
        let (wanted, args, width) = (self.bits[inst], &func[inst].args, self.target.word_bits);
        let constant = || func.as_word(args[1]).filter(|_| index == 0);
        let count = || constant().filter(|&count| count < width);
        let extended =
            |bits: u32| wanted & !(u32::MAX << bits) | u32::from(wanted >> bits != 0) << (bits - 1);
        let member =
            |index: usize| func.results(inst).nth(index).map_or(0, |result| self.bits[result]);
        let with_carries = |index: usize| match func
            .results(inst)
            .skip(index + 1)
            .any(|above| self.bits[above] != 0)
        {
            true => u32::MAX,
            false => at_or_below(member(index)),
        };
        match func[inst].op {
            Op::Add | Op::Sub | Op::Mul => at_or_below(wanted),
            Op::And => wanted & constant().unwrap_or(u32::MAX),
            Op::Or => wanted & !constant().unwrap_or(0),
            Op::Xor => wanted,
            Op::Select if index > 0 => wanted,
            Op::Shl if index == 0 => count().map_or(at_or_below(wanted), |count| wanted >> count),
            Op::Lshr if let Some(count) = count() => wanted << count,
            Op::Ashr if let Some(count) = count() => {
                wanted << count | u32::from(wanted.unbounded_shr(width - count) != 0) << (width - 1)
            }
            Op::Rotr if index == 1 => width - 1,
            Op::Sext8 => extended(8),
            Op::Sext16 => extended(16),
            Op::ReverseBytes => wanted.swap_bytes() >> (32 - width),
            Op::Store { access } if index == 1 => !u32::MAX.unbounded_shl(access.width.bits()),
            Op::AddWide | Op::SubWide => with_carries(index % (args.len() / 2)),
            Op::ShiftWide { shift } if index + 1 < args.len() => {
                match (shift, self.short_count(func, inst)) {
                    (Shift::Left, Some(count)) => {
                        member(index) >> count | member(index + 1) << (width - count)
                    }
                    (Shift::Left, None) => with_carries(index),
                    (_, Some(count)) => {
                        let sign = shift == Shift::Arithmetic
                            && index + 2 == args.len()
                            && member(index) >> (width - count) != 0;
                        member(index) << count
                            | index.checked_sub(1).map_or(0, member) >> (width - count)
                            | u32::from(sign) << (width - 1)
                    }
                    _ => u32::MAX,
                }
            }
            _ => u32::MAX,
        }
    }

    /// The count of a wide shift, if it is a constant that moves no whole word.
    fn short_count(&self, func: &Function, inst: Value) -> Option<u32> {
        func.as_word(*func[inst].args.last()?)
            .filter(|count| (1..self.target.word_bits).contains(count))
    }

    /// The instructions that make these operands are about to go.
    fn zero_unused_operands(&self, func: &mut Function, inst: Value) {
        for index in 0..func[inst].args.len() {
            let arg = func[inst].args[index];
            if self.bits[arg] == 0 && !func[arg].op.is_constant() {
                func[inst].args[index] = func.constant(Op::Const { bits: 0 }, Type::Word);
            }
        }
    }

    /// A value that serves in place of `inst`. Failing that, `inst` may be made cheaper.
    fn bypass(&mut self, func: &mut Function, inst: Value) -> Option<Value> {
        let (wanted, op, target) = (self.bits[inst], func[inst].op, self.target);
        let &x = func[inst].args.first()?;
        match op {
            Op::Sext8 => {
                return (wanted >> 8 == 0 || self.extend_load(func, x, Width::B8, true))
                    .then_some(x);
            }
            Op::Sext16 => {
                return (wanted >> 16 == 0 || self.extend_load(func, x, Width::B16, true))
                    .then_some(x);
            }
            _ => {}
        }
        let constant = func.as_word(*func[inst].args.get(1)?)?;
        let cared = match op {
            Op::And if wanted & !constant == 0 => return Some(x),
            Op::And if constant == 0xff && self.extend_load(func, x, Width::B8, false) => {
                return Some(x);
            }
            Op::And if constant == 0xffff && self.extend_load(func, x, Width::B16, false) => {
                return Some(x);
            }
            Op::Or | Op::Xor if wanted & constant == 0 => return Some(x),
            Op::Add if at_or_below(wanted) & constant == 0 => return Some(x),
            Op::Shl if constant == 0 => return Some(x),
            Op::And | Op::Or | Op::Xor => wanted,
            Op::Add | Op::Mul => at_or_below(wanted),
            Op::Lshr | Op::Ashr
                if constant < target.word_bits
                    && wanted.unbounded_shr(target.word_bits - constant) == 0 =>
            {
                // Shifting a bit at a time, only the arithmetic shift needs no carry set up.
                func[inst].op = if target.barrel_shifter { Op::Lshr } else { Op::Ashr };
                return None;
            }
            _ => return None,
        };
        if cared != target.word_mask() {
            let unused = !cared & target.word_mask();
            let choices = [
                constant,
                constant & cared,
                constant | unused,
                constant & cared | unused & 0xff,
                constant & cared | unused & 0xffff,
            ];
            let bits = choices.into_iter().min_by_key(|&bits| target.immediate_cost(op, bits))?;
            func[inst].args[1] = func.constant(Op::Const { bits }, Type::Word);
        }
        None
    }

    /// Has a load do an extension, if nothing else needs the bits that it changes.
    fn extend_load(
        &mut self,
        func: &mut Function,
        load: Value,
        width: Width,
        signed: bool,
    ) -> bool {
        let Op::Load { mut access, .. } = func[load].op else { return false };
        let may_narrow = access.width > width && !func[load].op.has_effect();
        if self.bits[load] >> width.bits() != 0 || !(access.width == width || may_narrow) {
            return false;
        }
        access.width = width;
        func[load].op = Op::Load { access, signed };
        self.bits[load] = self.target.word_mask();
        true
    }

    /// A narrower instruction that makes all the words of `inst` that are used.
    fn narrow_tuple(
        &self,
        func: &mut Function,
        inst: Value,
        aliases: &mut Aliases,
    ) -> Option<Value> {
        let op = func[inst].op;
        let used = |result: Value| self.bits[result] != 0;
        let words = func.results(inst).len();
        let (first, last) =
            (func.results(inst).position(used)?, func.results(inst).rposition(used)?);
        let (kept, single): (Range<usize>, Op) = match op {
            Op::AddWide => (0..last + 1, Op::Add),
            Op::SubWide => (0..last + 1, Op::Sub),
            Op::MulWide { .. } => (0..last + 1, Op::Mul),
            Op::ShiftWide { shift } if self.short_count(func, inst).is_some() => {
                let feeds = |index: usize| self.of_operand(func, inst, index) != 0;
                let (low, high) = ((0..words).position(feeds)?, (0..words).rposition(feeds)?);
                (low.min(first)..high.max(last) + 1, shift.op())
            }
            Op::ShiftWide { shift: Shift::Left } if last == 0 => (0..1, Op::Shl),
            _ => return None,
        };
        if kept.len() == words {
            return None;
        }
        let (all, location) = (&func[inst].args, func[inst].location);
        let args: Values = match op {
            Op::MulWide { .. } => all.clone(),
            Op::ShiftWide { .. } => {
                all[kept.clone()].iter().chain(&all[words..]).copied().collect()
            }
            _ => all[kept.clone()].iter().chain(&all[words..][kept.clone()]).copied().collect(),
        };
        let narrow = match kept.len() {
            1 => func.add_value(single, Type::Word, &args, location),
            count => func.add_tuple(op, &vec![Type::Word; count], &args, location),
        };
        func.results(inst)
            .skip(kept.start)
            .zip(func.results(narrow))
            .for_each(|(old, new)| aliases.set(old, new));
        Some(narrow)
    }
}
