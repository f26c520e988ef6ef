//! Lets spill slots share space, and moves the busiest into registers that nothing else uses.

use super::live_in;
use crate::ir::Cfg;
use crate::isa::Goal;
use crate::machine::{Class, Function, Inst, PhysReg, Reg, RegSet};
use cranelift_entity::EntityRef;
use std::collections::BTreeMap;

/// How many homes a slot tries before it takes a new one, which keeps the search linear.
const HOMES_TRIED: usize = 256;
/// How many accesses pay for saving and restoring a register to park in.
const SAVE_COST: f32 = 7.0;

/// The positions at which something is live, as the end of each stretch by its start.
#[derive(Clone, Default)]
struct Stretches(BTreeMap<u32, u32>);

impl Stretches {
    fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|(&start, &end)| {
            many.0.range(..end).next_back().is_some_and(|(_, &other_end)| other_end > start)
        })
    }

    fn absorb(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }
}

#[derive(Clone, Default)]
struct Slot {
    live: Stretches,
    weight: f32,
    /// What takes its place.
    home: Option<Reg>,
}

struct Slots {
    slots: Vec<Slot>,
    /// Copies between slots, with their weights.
    copies: Vec<(f32, Reg, Reg)>,
    /// The positions at which parking registers are overwritten.
    clobbers: Vec<(u32, RegSet)>,
}

pub fn run<I: Inst>(func: &mut Function<I>, cfg: &Cfg) {
    // After a second return from `setjmp`, slots that seem dead are read again.
    if func.spill_slots.is_empty() || func.frame.calls_setjmp {
        return;
    }
    let mut slots = Slots::survey(func, cfg);
    slots.coalesce();
    let mut order: Vec<usize> =
        (0..slots.slots.len()).filter(|&slot| !slots.slots[slot].live.0.is_empty()).collect();
    order.sort_by(|&a, &b| slots.slots[b].weight.total_cmp(&slots.slots[a].weight));
    let (parking, saved) = (func.registers.parking, func.registers.callee_saved);
    (parking - saved).iter().for_each(|reg| slots.park(reg, 0.0, &mut order, &func.spill_slots));
    if func.goal == Goal::Speed {
        (parking & saved)
            .iter()
            .for_each(|reg| slots.park(reg, SAVE_COST, &mut order, &func.spill_slots));
    }
    slots.share(&order, &func.spill_slots);
    for block in func.blocks.values_mut() {
        block.items.retain_mut(|item| {
            item.inst.for_operands(|reg, _| *reg = slots.home(*reg));
            item.inst.as_copy().is_none_or(|(dst, src)| dst != src)
        });
    }
}

impl Slots {
    /// Finds where each slot is live, and drops the stores that nothing reads.
    fn survey<I: Inst>(func: &mut Function<I>, cfg: &Cfg) -> Self {
        let count = func.spill_slots.len();
        let live_in = live_in::compute(func, cfg, count, Reg::as_slot);
        let mut survey =
            Self { slots: vec![Slot::default(); count], copies: Vec::new(), clobbers: Vec::new() };
        // Positions count from the end. An instruction writes at one, and reads at the next.
        let mut position = 0;
        let mut open: Vec<Option<u32>> = vec![None; count];
        for &block in cfg.order.iter().rev() {
            let data = &mut func.blocks[block];
            let weight = data.weight(func.goal);
            let successors = data.succs.iter().flat_map(|succ| live_in.get(succ.index()));
            successors.filter_map(|reg| reg.as_slot()).for_each(|slot| open[slot] = Some(position));
            let mut bound = Vec::new();
            for item in data.items.iter_mut().rev() {
                position += 2;
                match item.inst.as_copy().and_then(|(dst, src)| Some((dst.as_slot()?, dst, src))) {
                    Some((slot, dst, _)) if open[slot].is_none() => {
                        item.inst = I::copy(dst, dst);
                        continue;
                    }
                    Some((_, dst, src)) if src.as_slot().is_some() => {
                        survey.copies.push((weight, dst, src))
                    }
                    _ => {}
                }
                let (reads, writes) = item.inst.reads_and_writes();
                survey.note_update(&mut item.inst, writes - reads, weight, &mut bound);
                let written = writes & func.registers.parking;
                survey.clobbers.extend((!written.is_empty()).then_some((position, written)));
                item.inst.for_operands(|reg, role| {
                    if let Some(slot) = reg.as_slot().filter(|_| role.is_def()) {
                        survey.add(slot, open[slot].take().unwrap_or(position), position + 1);
                    }
                });
                item.inst.for_operands(|reg, role| {
                    if let Some(slot) = reg.as_slot() {
                        survey.slots[slot].weight += weight;
                        open[slot] = open[slot].or((!role.is_def()).then_some(position + 1));
                    }
                });
            }
            position += 2;
            for slot in live_in.get(block.index()).iter().filter_map(|reg| reg.as_slot()) {
                open[slot].take().into_iter().for_each(|start| survey.add(slot, start, position));
            }
        }
        survey
    }

    /// Pairs a slot that is loaded with the one that the changed value goes to, since an update in
    /// place may then do. `bound` has the registers that are on their way to a slot.
    fn note_update(
        &mut self,
        inst: &mut impl Inst,
        defined: RegSet,
        weight: f32,
        bound: &mut Vec<(PhysReg, Reg)>,
    ) {
        let copy = inst.as_copy();
        bound.retain(|&(reg, slot)| {
            if let Some((_, src)) =
                copy.filter(|&(dst, src)| dst == reg.into() && src.as_slot().is_some())
            {
                self.copies.push((weight / 4.0, slot, src));
            }
            !defined.contains(reg)
        });
        bound.extend(
            copy.filter(|(dst, _)| dst.as_slot().is_some())
                .and_then(|(dst, src)| Some((src.as_real()?, dst))),
        );
    }

    fn add(&mut self, slot: usize, start: u32, end: u32) {
        let live = &mut self.slots[slot].live.0;
        match live.last_entry() {
            Some(mut last) if *last.get() == start => *last.get_mut() = end,
            _ => drop(live.insert(start, end)),
        }
    }

    fn home(&self, mut reg: Reg) -> Reg {
        while let Some(home) = reg.as_slot().and_then(|slot| self.slots[slot].home) {
            reg = home;
        }
        reg
    }

    /// Puts `guest` where `host` is, if the two are never live together.
    fn join(&mut self, host: usize, guest: usize, class: Class) -> bool {
        if host == guest || self.slots[host].live.overlaps(&self.slots[guest].live) {
            return false;
        }
        let home = Some(Reg::new_slot(host, class));
        let guest = std::mem::replace(&mut self.slots[guest], Slot { home, ..Slot::default() });
        self.slots[host].weight += guest.weight;
        self.slots[host].live.absorb(guest.live);
        true
    }

    fn coalesce(&mut self) {
        self.copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (weight, dst, src) in std::mem::take(&mut self.copies) {
            if let (Some(host), Some(guest)) = (self.home(dst).as_slot(), self.home(src).as_slot())
                && self.join(host, guest, dst.class())
            {
                self.slots[host].weight -= 2.0 * weight;
            }
        }
    }

    /// Moves slots out of `order` and into `reg`, if their accesses outweigh `cost`.
    fn park(&mut self, reg: PhysReg, cost: f32, order: &mut Vec<usize>, classes: &[Class]) {
        let clobbers = self.clobbers.iter().filter(|(_, regs)| regs.contains(reg));
        let mut busy = Stretches(clobbers.map(|&(position, _)| (position, position + 1)).collect());
        let mut guests = Vec::new();
        for &slot in order.iter().filter(|&&slot| classes[slot] == reg.class()) {
            if !busy.overlaps(&self.slots[slot].live) {
                busy.absorb(self.slots[slot].live.clone());
                guests.push(slot);
            }
        }
        if guests.iter().map(|&slot| self.slots[slot].weight).sum::<f32>() > cost {
            guests.iter().for_each(|&slot| self.slots[slot].home = Some(reg.into()));
            order.retain(|&slot| self.slots[slot].home.is_none());
        }
    }

    fn share(&mut self, order: &[usize], classes: &[Class]) {
        let mut hosts: Vec<usize> = Vec::new();
        for &slot in order {
            let class = classes[slot];
            if !hosts
                .iter()
                .filter(|&&host| classes[host] == class)
                .take(HOMES_TRIED)
                .any(|&host| self.join(host, slot, class))
            {
                hosts.push(slot);
            }
        }
    }
}
