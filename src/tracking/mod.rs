//! Follows a function's variables through its CLIF. `docs/debugging.md` has the whole design.
//!
//! What each variable is before each instruction is settled in a [`Timeline`] before any pass runs,
//! and the code carries nothing that a pass could trip over. An instruction only has to keep its
//! identity, and a value its meaning.

mod salvage;
#[cfg(test)]
mod tests;
mod timeline;

pub use timeline::Timeline;

use crate::debug::{FunctionInfo, Term};
use cranelift_codegen::ir::{Function, Inst, SourceLoc, StackSlot, Value};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// An instruction that does not exist stands for a writer that is gone.
const GONE: usize = u32::MAX as usize - 1;

/// The point before one instruction of one copy of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub frame: usize,
    /// Its place in the frame's timeline.
    pub moment: u32,
}

/// The function itself, or a copy of one that has been inlined into it.
#[derive(Clone)]
pub struct Frame {
    pub timeline: Arc<Timeline>,
    pub call: Option<Point>,
    /// What the timeline's values and slots are in this function.
    values: FxHashMap<Value, Value>,
    first_slot: usize,
}

#[derive(Clone)]
pub struct Tracker {
    pub frames: Vec<Frame>,
    points: SecondaryMap<Inst, Option<Point>>,
    /// The instructions that write to each slot. Without one of them, the slot may be out of date.
    writers: Vec<(StackSlot, Inst)>,
    /// Whether the function is still as its timeline has it.
    is_fresh: bool,
}

/// A callee as it has been copied into its caller.
pub struct InlinedCall<'a> {
    pub call: Inst,
    pub arguments: &'a [Value],
    pub callee: &'a Function,
    /// Each of the callee's instructions, and its copy.
    pub copies: &'a [(Inst, Inst)],
    /// Where the callee's stack slots start among the caller's.
    pub first_slot: usize,
}

/// Some bits of a promoted slot take a value.
pub struct FieldWrite {
    pub slot: StackSlot,
    pub bits: std::ops::Range<u32>,
    pub value: Value,
    /// The store, or the terminator of the block that has the value as a parameter.
    pub inst: Inst,
    pub is_parameter: bool,
}

impl Tracker {
    /// Tracks the variables of `info` and the function's value labels, if there are any.
    pub fn new(func: &Function, info: Option<FunctionInfo>) -> Option<Self> {
        if info.is_none() && func.dfg.values_labels.as_ref().is_none_or(|it| it.is_empty()) {
            return None;
        }
        func.layout.entry_block()?;
        let (timeline, order) = Timeline::new(func, info.unwrap_or_default());
        let mut points = SecondaryMap::new();
        for (&inst, moment) in order.iter().zip(0..) {
            points[inst] = Some(Point { frame: 0, moment });
        }
        let values = timeline
            .values()
            .into_iter()
            .filter_map(|it| Some((it, resolved(func, it)?)))
            .collect();
        let frame = Frame { timeline: Arc::new(timeline), call: None, values, first_slot: 0 };
        let writers = salvage::slot_writers(func, &order);
        Some(Self { frames: vec![frame], points, writers, is_fresh: true })
    }

    /// Follows values that have become aliases, which `resolve_all_aliases` would delete.
    pub fn update(&mut self, func: &Function) {
        for frame in &mut self.frames {
            frame.values.retain(|_, value| resolved(func, *value).map(|it| *value = it).is_some());
        }
    }

    /// Says, to the first pass that asks, that [`Self::promote`] is open to it.
    pub fn take_fresh(&mut self) -> bool {
        std::mem::take(&mut self.is_fresh) && self.frames.len() == 1
    }

    /// Has the variables in promoted slots follow the values that their fields take, in order.
    pub fn promote(&mut self, writes: impl Iterator<Item = FieldWrite>) {
        let Frame { timeline, values, .. } = &mut self.frames[0];
        let Some(timeline) = Arc::get_mut(timeline) else { return };
        let placed = writes.filter_map(|write| Some((self.points[write.inst]?.moment, write)));
        timeline.promote(placed.inspect(|(_, it)| values.extend([(it.value, it.value)])));
    }

    /// Has an instruction that is new, or has moved, stand at the point of another.
    pub fn place_at(&mut self, inst: Inst, other: Inst) {
        self.points[inst] = self.points[other];
    }

    /// Gives up values that no longer stand for every run of the code that made them.
    pub fn forget_values(&mut self, is_lost: impl Fn(Value) -> bool) {
        self.frames.iter_mut().for_each(|frame| frame.values.retain(|_, value| !is_lost(*value)));
    }

    /// Gives up a slot that no longer holds all that the front end put there.
    pub fn forget_slot(&mut self, slot: StackSlot) {
        self.writers.push((slot, Inst::new(GONE)));
    }

    /// Takes in the variables of an inlined callee. Without any, its code counts as the call.
    pub fn inline(&mut self, func: &Function, inlined: &InlinedCall, callee: Option<&Self>) {
        let call = self.points[inlined.call];
        let is_described = |it: &Self| !it.frames[0].timeline.scopes.is_empty();
        let Some(callee) =
            callee.filter(|it| call.is_some() && is_described(self) && is_described(it))
        else {
            return inlined.copies.iter().for_each(|&(_, copy)| self.points[copy] = call);
        };
        let (mut callee, first_frame) = (callee.clone(), self.frames.len());
        callee.update(inlined.callee);
        let moved = |point: Point| Point { frame: first_frame + point.frame, ..point };
        let (old, mut values) = (inlined.callee, FxHashMap::<Value, Value>::default());
        for &(inst, copy) in inlined.copies {
            self.points[copy] = callee.points[inst].map(moved);
            values.extend(old.dfg.inst_results(inst).iter().zip(func.dfg.inst_results(copy)));
            if let (Some(from), Some(to)) =
                (old.layout.inst_block(inst), func.layout.inst_block(copy))
                && old.layout.first_inst(from) == Some(inst)
            {
                let is_entry = old.layout.entry_block() == Some(from);
                let params = if is_entry { inlined.arguments } else { func.dfg.block_params(to) };
                values.extend(old.dfg.block_params(from).iter().zip(params));
            }
        }
        let copy_of = |(&name, &value): (&Value, &Value)| Some((name, *values.get(&value)?));
        self.frames.extend(callee.frames.iter().map(|frame| Frame {
            timeline: frame.timeline.clone(),
            call: frame.call.map(moved).or(call),
            values: frame.values.iter().filter_map(copy_of).collect(),
            first_slot: inlined.first_slot + frame.first_slot,
        }));
        let copies: FxHashMap<_, _> = inlined.copies.iter().copied().collect();
        self.writers.extend(callee.writers.iter().map(|&(slot, inst)| {
            let copy = copies.get(&inst).copied().unwrap_or(Inst::new(GONE));
            (StackSlot::new(inlined.first_slot + slot.index()), copy)
        }));
    }

    /// Gives each instruction a source location of its own, by which later stages know it.
    pub fn number(&self, func: &mut Function) -> Tracked {
        // Cranelift keeps locations relative to the first, and takes the one before that for none.
        let first = func.params.ensure_base_srcloc(SourceLoc::new(0)).bits();
        let mut points = Vec::with_capacity(func.dfg.num_insts());
        let mut tracker = self.clone();
        tracker.update(func);
        for inst in Vec::from_iter(instructions(func)) {
            points.push((tracker.points[inst], func.srcloc(inst)));
            func.set_srcloc(inst, SourceLoc::new(first.wrapping_add(points.len() as u32 - 1)));
        }
        let named = tracker.frames.iter().flat_map(|frame| frame.values.values().copied());
        let recipes = salvage::recipes(func, named);
        Tracked { tracker, first, points, recipes, stale: FxHashSet::default() }
    }
}

fn instructions(func: &Function) -> impl Iterator<Item = Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}

/// The value that `value` stands for, unless that is no longer known.
pub fn resolved(func: &Function, value: Value) -> Option<Value> {
    func.dfg.value_is_valid(value).then(|| func.dfg.resolve_aliases(value))
}

/// What is known of a function that has left the program stage.
pub struct Tracked {
    pub tracker: Tracker,
    /// What each source location from the first on stands for, and what it was before.
    first: u32,
    points: Vec<(Option<Point>, SourceLoc)>,
    /// The values that a debugger may want, each with a way to compute it from others, if any.
    pub recipes: FxHashMap<Value, Option<Term>>,
    stale: FxHashSet<StackSlot>,
}

impl Tracked {
    pub fn point(&self, location: SourceLoc) -> Option<Point> {
        self.points.get(location.bits().wrapping_sub(self.first) as usize)?.0
    }

    /// The location that the front end gave.
    pub fn original(&self, location: SourceLoc) -> SourceLoc {
        self.points
            .get(location.bits().wrapping_sub(self.first) as usize)
            .map_or(location, |point| point.1)
    }

    /// Gives up the slots that have lost a store or taken in another slot, and lists the values that are wanted.
    pub fn leave_clif(&mut self, func: &Function) -> Vec<Value> {
        let lost = self.tracker.writers.iter().filter(|it| func.layout.inst_block(it.1).is_none());
        self.stale = lost.map(|&(slot, _)| slot).collect();
        let before: FxHashSet<_> = self.tracker.writers.iter().copied().collect();
        let wrote: FxHashSet<_> = before.iter().map(|&(_, inst)| inst).collect();
        let writers = salvage::slot_writers(func, &Vec::from_iter(instructions(func)));
        let moved = writers.into_iter().filter(|it| wrote.contains(&it.1) && !before.contains(it));
        self.stale.extend(moved.map(|(slot, _)| slot));
        self.recipes.keys().copied().collect()
    }

    /// A term of a frame's timeline, in this function's values and slots.
    pub fn in_function(&self, frame: usize, term: &Term) -> Option<Term> {
        let frame = &self.tracker.frames[frame];
        term.substitute(&mut |value| frame.values.get(value).copied().map(Term::Value), &|slot| {
            Some(Term::Slot(StackSlot::new(frame.first_slot + slot.index())))
        })
    }

    pub fn is_stale(&self, slot: StackSlot) -> bool {
        self.stale.contains(&slot)
    }
}
