//! How soon each value is needed again, and how many are needed at once.

use super::index;
use crate::analysis::PersistentSet;
use crate::ir::{Block, Cfg, Loop};
use crate::machine::{Class, Constraint, Function, Inst, Reg, RegSet};
use crate::regalloc::liveness::BlockLiveness;
use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use std::ops::Range;

/// What leaving a loop adds to a distance.
const LOOP_EXIT: f32 = 10_000.0;
/// How many levels of loops are looked into, or out of, which keeps deep nests linear.
pub const NESTING_SEEN: u32 = 8;
/// How many of the coming uses are compared, since the first may be on a rare path.
const LOOK_AHEAD: usize = 4;

#[derive(Clone, Copy)]
pub struct Use {
    pub position: u32,
    pub frequency: f32,
    /// The value is copied to another register here, so a constant may as well be made there.
    pub copied: bool,
}

/// The most registers, by class, that a block needs beyond those that it can have.
pub type Excess = [i32; 3];

pub struct Uses<'a> {
    /// Each value's uses, in order.
    uses: Vec<SmallVec<[Use; 2]>>,
    /// The position of each definition. Constants have position zero.
    defined: Vec<u32>,
    /// Each block's positions: one for its parameters, one for each item, one for its arguments.
    pub spans: Vec<Range<u32>>,
    /// By [`key`].
    live: BlockLiveness<'a>,
    pub excess: Vec<Excess>,
    /// The classes up to the last that any value has.
    pub classes: &'static [Class],
}

/// A value's number among `count`, by class first, so that each class's members can be counted.
fn key(value: Reg, count: usize) -> usize {
    value.class() as usize * count + index(value)
}

impl<'a> Uses<'a> {
    pub fn new<I: Inst>(
        func: &mut Function<I>,
        cfg: &'a Cfg,
        is_constant: impl Fn(usize) -> bool,
    ) -> Self {
        let count = func.virtuals;
        let variable = |reg: Reg| {
            reg.as_virtual().filter(|&value| !is_constant(value)).map(|_| key(reg, count))
        };
        let mut uses: Vec<_> = (0..count).map(|_| SmallVec::new()).collect();
        let mut last_class = Class::Int;
        let mut defined = vec![0; count];
        let mut spans = vec![0..0; func.blocks.len()];
        let mut position = 1;
        for &block in &cfg.order {
            let (data, start) = (&mut func.blocks[block], position);
            let frequency = data.frequency.max(f32::MIN_POSITIVE);
            data.params.iter().for_each(|&param| defined[index(param)] = position);
            for item in &mut data.items {
                position += 1;
                item.inst.for_operands(|reg, constraint| {
                    let Some(value) = reg.as_virtual() else { return };
                    last_class = last_class.max(reg.class());
                    if constraint.is_def() {
                        defined[value] = position
                    } else {
                        let copied =
                            matches!(constraint, Constraint::FixedUse(_) | Constraint::TiedUse);
                        uses[value].push(Use { position, frequency, copied });
                    }
                });
            }
            position += 2;
            let passed = Use { position: position - 1, frequency, copied: true };
            data.args.iter().for_each(|&arg| uses[index(arg)].push(passed));
            last_class = data.params.iter().fold(last_class, |last, it| last.max(it.class()));
            spans[block.index()] = start..position;
        }
        let classes = &Class::ALL[..=last_class as usize];
        let mut uses = Self {
            uses,
            defined,
            spans,
            classes,
            live: BlockLiveness::new(func, cfg, classes.len() * count, variable),
            excess: vec![[i32::MIN; 3]; func.blocks.len()],
        };
        for &block in cfg.order.iter().filter(|&&block| cfg.innermost_loop(block).is_some()) {
            uses.measure_pressure(func, block, variable);
        }
        uses
    }

    fn measure_pressure<I: Inst>(
        &mut self,
        func: &mut Function<I>,
        block: Block,
        variable: impl Fn(Reg) -> Option<usize>,
    ) {
        let allocatable = func.registers.allocatable;
        let data = &mut func.blocks[block];
        let mut members = self.live.live_out(block).clone();
        let mut live = self.count_by_class(&members);
        // Says whether the value was live until now.
        let mut set = |live: &mut [i32; 3], reg: Reg, now: bool| {
            let Some(value) = variable(reg) else { return false };
            let was = members.set(value, now);
            live[reg.class() as usize] += i32::from(now) - i32::from(was);
            was
        };
        let mut note = |live: [i32; 3], free: RegSet| {
            for (class, most) in Class::ALL.into_iter().zip(&mut self.excess[block.index()]) {
                *most = (*most).max(live[class as usize] - free.mask(class).count_ones() as i32);
            }
        };
        for &reg in &data.args {
            set(&mut live, reg, true);
        }
        note(live, allocatable);
        for item in data.items.iter_mut().rev() {
            item.inst.for_operands(|reg, constraint| {
                if constraint.is_def() {
                    set(&mut live, *reg, false);
                }
            });
            let clobbers = item.inst.effects().clobbers;
            if !clobbers.is_empty() {
                note(live, allocatable - clobbers);
            }
            let mut early = [0; 3];
            item.inst.for_operands(|reg, constraint| match constraint {
                Constraint::EarlyDef => early[reg.class() as usize] += 1,
                _ if constraint.is_def() => {}
                // A constant needs a register for a moment.
                _ if variable(*reg).is_none() && reg.as_virtual().is_some() => {
                    early[reg.class() as usize] += 1
                }
                _ => {
                    early[reg.class() as usize] +=
                        i32::from(set(&mut live, *reg, true) && constraint == Constraint::TiedUse)
                }
            });
            note(std::array::from_fn(|class| live[class] + early[class]), allocatable);
        }
    }

    fn count_by_class(&self, live: &PersistentSet) -> [i32; 3] {
        let below = |class: usize| live.count_below(class * self.defined.len()) as i32;
        std::array::from_fn(|class| below(class + 1) - below(class))
    }

    pub fn live_in_counts(&self, block: Block) -> [i32; 3] {
        self.count_by_class(self.live.live_in(block))
    }

    pub fn is_live_in(&self, block: Block, value: Reg) -> bool {
        self.live.live_in(block).contains(key(value, self.defined.len()))
    }

    /// The uses after `position`.
    pub fn after(&self, value: Reg, position: u32) -> &[Use] {
        let uses = &self.uses[index(value)];
        &uses[uses.partition_point(|used| used.position <= position)..]
    }

    pub fn within(&self, value: Reg, span: Range<u32>) -> impl Iterator<Item = &Use> {
        self.after(value, span.start).iter().take_while(move |used| used.position < span.end)
    }

    pub fn loop_span(&self, cfg: &Cfg, lp: Loop) -> Range<u32> {
        let blocks = cfg.loop_blocks(lp);
        self.spans[blocks[0].index()].start..self.spans[blocks[blocks.len() - 1].index()].end
    }

    pub fn is_defined_before(&self, value: Reg, position: u32) -> bool {
        self.defined[index(value)] < position
    }

    /// Whether `value` may be needed after `position`.
    pub fn is_live(&self, cfg: &Cfg, block: Block, position: u32, value: Reg) -> bool {
        if self.defined[index(value)] == 0 {
            return self.distance(cfg, block, 1.0, position, value).is_finite();
        }
        self.live.live_out(block).contains(key(value, self.defined.len()))
            || self.within(value, position..self.spans[block.index()].end).next().is_some()
    }

    /// Roughly how many instructions run before the next use. Rare uses count as further off.
    pub fn distance(
        &self,
        cfg: &Cfg,
        block: Block,
        frequency: f32,
        position: u32,
        value: Reg,
    ) -> f32 {
        let nearest = |from: u32, end: u32, lead: u32| {
            let weighed = |used: &Use| {
                (used.position - from + lead) as f32
                    * (frequency / used.frequency).clamp(1.0, 1000.0)
            };
            self.within(value, from..end)
                .take(LOOK_AHEAD)
                .map(weighed)
                .fold(f32::INFINITY, f32::min)
        };
        let mut exits = 0.0;
        let mut enclosing = cfg.innermost_loop(block);
        while let Some(lp) = enclosing {
            if exits > NESTING_SEEN as f32 * LOOP_EXIT {
                return exits;
            }
            let span = self.loop_span(cfg, lp);
            let mut distance = nearest(position, span.end, 0);
            if self.is_defined_before(value, span.start) {
                distance = distance.min(nearest(span.start, position + 1, span.end - position));
            }
            if distance.is_finite() {
                return exits + distance;
            }
            exits += LOOP_EXIT;
            enclosing = cfg.loops[lp].parent;
        }
        exits + nearest(position, u32::MAX, 0)
    }
}
