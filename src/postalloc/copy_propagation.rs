//! Copy propagation by value numbering of registers and spill slots, forwards through the blocks.
//! It drops a copy or constant whose value is in place, and reads a register instead of a slot.
//! ```text
//! mov spill0, r1  =>  mov spill0, r1
//! mov r1, spill0      mov r2, r1
//! mov r2, spill0
//! ```

use crate::machine::{Condition, Constraint, Exit, Function, Inst, PhysReg, Reg, RegSet};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

/// How many slots' contents are remembered.
const SLOTS_KEPT: usize = 24;

/// A number for the value in each place. Places with one number hold the same.
#[derive(Clone)]
struct ValueNumbers {
    regs: [u32; PhysReg::COUNT],
    slots: Vec<(Reg, u32)>,
}

impl ValueNumbers {
    fn intersect(&mut self, other: &Self) {
        for (own, other) in self.regs.iter_mut().zip(&other.regs) {
            *own = if own == other { *own } else { 0 };
        }
        self.slots.retain(|entry| other.slots.contains(entry));
    }
}

struct Numbering {
    values: Box<ValueNumbers>,
    next: u32,
}

impl Numbering {
    fn fresh(&mut self) -> u32 {
        self.next += 1;
        self.next
    }

    fn get(&mut self, place: Reg) -> u32 {
        let known = match place.as_real() {
            Some(reg) => self.values.regs[reg.index()],
            None => self
                .values
                .slots
                .iter()
                .find(|&&(slot, _)| slot == place)
                .map_or(0, |&(_, value)| value),
        };
        if known != 0 {
            return known;
        }
        let value = self.fresh();
        self.set(place, value);
        value
    }

    /// Zero stands for a value that is in no other place.
    fn set(&mut self, place: Reg, value: u32) {
        let ValueNumbers { regs, slots } = &mut *self.values;
        if let Some(reg) = place.as_real() {
            regs[reg.index()] = value;
            return;
        }
        slots.retain(|&(slot, _)| slot != place);
        if slots.len() == SLOTS_KEPT {
            slots.remove(0);
        }
        slots.push((place, value));
    }

    fn holder(&mut self, slot: Reg, among: RegSet) -> Option<Reg> {
        let value = self.get(slot);
        self.holder_of(value, among)
    }

    fn holder_of(&self, value: u32, among: RegSet) -> Option<Reg> {
        among.iter().find(|reg| self.values.regs[reg.index()] == value).map(Reg::from)
    }
}

pub fn run<I: Inst>(func: &mut Function<I>) {
    let allocatable = func.registers.allocatable;
    let ours = |reg: Reg| reg.as_real().is_none_or(|reg| func.registers.assignable().contains(reg));
    let mut unvisited_preds = func.pred_counts();
    let mut constants: FxHashMap<I, u32> = FxHashMap::default();
    let mut at_entry: Vec<Option<Box<ValueNumbers>>> = vec![None; func.blocks.len()];
    let nothing = || Box::new(ValueNumbers { regs: [0; PhysReg::COUNT], slots: Vec::new() });
    let mut numbering = Numbering { values: nothing(), next: 0 };
    for &block in &func.order {
        let entering =
            at_entry[block.index()].take().filter(|_| unvisited_preds[block.index()] == 0);
        numbering.values = entering.unwrap_or_else(nothing);
        let data = &mut func.blocks[block];
        data.items.retain_mut(|item| {
            if let Some((dst, template)) = as_constant(&mut item.inst).filter(|&(dst, _)| ours(dst))
            {
                let value = *constants.entry(template).or_insert_with(|| numbering.fresh());
                let holder = numbering.holder_of(value, allocatable & RegSet::all(dst.class()));
                let is_there = numbering.get(dst) == value;
                if let Some(src) = holder.filter(|_| !item.inst.is_cheap()) {
                    item.inst = I::copy(dst, src);
                }
                numbering.set(dst, value);
                return !is_there;
            }
            let copy = item.inst.as_copy().filter(|&(dst, src)| ours(dst) && ours(src));
            if copy.is_some_and(|(dst, src)| numbering.get(dst) == numbering.get(src)) {
                return false;
            }
            item.inst.for_operands(|reg, constraint| {
                if constraint == Constraint::UseAnywhere && reg.as_slot().is_some() {
                    *reg = numbering.holder(*reg, allocatable).unwrap_or(*reg);
                } else if constraint.is_def() {
                    numbering.set(*reg, 0);
                }
            });
            item.inst.effects().clobbers.iter().for_each(|reg| numbering.set(reg.into(), 0));
            if let Some((dst, src)) = copy {
                let value = numbering.get(src);
                numbering.set(dst, value);
            }
            true
        });
        for (index, succ) in data.succs.iter().enumerate() {
            unvisited_preds[succ.index()] -= 1;
            let implied = match (&data.exit, data.items.last()) {
                (Exit::Branch(cond), Some(test)) => {
                    test.inst.implied(if index == 0 { *cond } else { cond.invert() })
                }
                _ => None,
            };
            let implied = implied.and_then(|mut inst| as_constant(&mut inst));
            if let (None, Some(values)) = (&implied, &mut at_entry[succ.index()]) {
                values.intersect(&numbering.values);
                continue;
            }
            let mut leaving = numbering.values.clone();
            if let Some((reg, template)) = implied {
                let (old, value) = (
                    leaving.regs[reg.allocated().index()],
                    *constants.entry(template).or_insert_with(|| numbering.fresh()),
                );
                leaving.regs[reg.allocated().index()] = value;
                leaving
                    .regs
                    .iter_mut()
                    .chain(leaving.slots.iter_mut().map(|(_, held)| held))
                    .filter(|held| **held == old && old != 0)
                    .for_each(|held| *held = value);
            }
            match &mut at_entry[succ.index()] {
                Some(values) => values.intersect(&leaving),
                none => *none = Some(leaving),
            }
        }
    }
}

/// For an instruction that makes a value from nothing: its register, and itself without that.
fn as_constant<I: Inst>(inst: &mut I) -> Option<(Reg, I)> {
    let (mut operands, mut dst) = (0, None);
    inst.for_operands(|reg, constraint| {
        operands += 1;
        dst = (constraint == Constraint::Def && reg.as_real().is_some()).then_some(*reg);
    });
    let dst = dst.filter(|_| operands == 1)?;
    let effects = inst.effects();
    if effects.loads
        || effects.side_effects
        || !effects.reads_flags.union(effects.writes_flags).is_empty()
        || inst.as_pseudo().is_some()
    {
        return None;
    }
    let mut template = inst.clone();
    template.for_operands(|reg, _| *reg = Reg::new_virtual(0, dst.class()));
    Some((dst, template))
}
