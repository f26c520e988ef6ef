//! Spill slot colouring. Slots that are copied to each other are coalesced, the busiest are parked
//! in registers that cannot be allocated, and the rest share space by their live intervals.
//!
//! ```text
//! spill0 = r0; call f; spill1 = spill0; r0 = spill1; spill2 = r1    before
//! spill0 = r0; call f; r0 = spill0; spill0 = r1                     after
//! ```

use super::liveness::BlockLiveness;
use crate::analysis::{IntervalBuilder, LiveInterval, Packer};
use crate::ir::Cfg;
use crate::machine::{Class, Function, Inst, PhysReg, Reg, RegSet};
use crate::target::model::Goal;

/// How many accesses pay for saving and restoring a register to park in.
const SAVE_COST: f32 = 7.0;

#[derive(Clone, Default)]
struct Slot {
    live: LiveInterval,
    weight: f32,
    /// What takes its place.
    location: Option<Reg>,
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
    let mut slots = Slots::analyse(func, cfg);
    slots.coalesce();
    let mut order: Vec<usize> = (0..slots.slots.len())
        .filter(|&slot| slots.slots[slot].live.segments().next().is_some())
        .collect();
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
            item.inst.for_operands(|reg, _| *reg = slots.location(*reg));
            item.inst.as_copy().is_none_or(|(dst, src)| dst != src)
        });
    }
}

impl Slots {
    /// Finds where each slot is live, and drops the stores that nothing reads.
    fn analyse<I: Inst>(func: &mut Function<I>, cfg: &Cfg) -> Self {
        let count = func.spill_slots.len();
        let liveness = BlockLiveness::new(func, cfg, count, Reg::as_slot);
        let mut analysis =
            Self { slots: vec![Slot::default(); count], copies: Vec::new(), clobbers: Vec::new() };
        // Positions count from the end. An instruction writes at one, and reads at the next.
        let mut position = 0;
        let mut intervals = IntervalBuilder::new(count);
        for &block in cfg.order.iter().rev() {
            let data = &mut func.blocks[block];
            let weight = data.weight(func.goal);
            intervals.enter(liveness.live_out(block), position);
            let mut bound = Vec::new();
            for item in data.items.iter_mut().rev() {
                position += 2;
                match item.inst.as_copy().and_then(|(dst, src)| Some((dst.as_slot()?, dst, src))) {
                    Some((slot, dst, _)) if !intervals.is_live(slot) => {
                        item.inst = I::copy(dst, dst);
                        continue;
                    }
                    Some((_, dst, src)) if src.as_slot().is_some() => {
                        analysis.copies.push((weight, dst, src))
                    }
                    _ => {}
                }
                let (reads, writes) = item.inst.reads_and_writes();
                analysis.note_update(&mut item.inst, writes - reads, weight, &mut bound);
                let written = writes & func.registers.parking;
                analysis.clobbers.extend((!written.is_empty()).then_some((position, written)));
                item.inst.for_operands(|reg, constraint| {
                    if let Some(slot) = reg.as_slot().filter(|_| constraint.is_def()) {
                        intervals.set(slot, true, position);
                        intervals.set(slot, false, position + 1);
                    }
                });
                item.inst.for_operands(|reg, constraint| {
                    if let Some(slot) = reg.as_slot() {
                        analysis.slots[slot].weight += weight;
                        if !constraint.is_def() {
                            intervals.set(slot, true, position + 1);
                        }
                    }
                });
            }
            position += 2;
        }
        analysis
            .slots
            .iter_mut()
            .zip(intervals.finish(position))
            .for_each(|(slot, live)| slot.live = live);
        analysis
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
            let load = copy.filter(|&(dst, src)| dst == reg.into() && src.as_slot().is_some());
            self.copies.extend(load.map(|(_, src)| (weight / 4.0, slot, src)));
            !defined.contains(reg)
        });
        bound.extend(
            copy.filter(|(dst, _)| dst.as_slot().is_some())
                .and_then(|(dst, src)| Some((src.as_real()?, dst))),
        );
    }

    fn location(&mut self, mut reg: Reg) -> Reg {
        while let Some(slot) = reg.as_slot()
            && let Some(location) = self.slots[slot].location
        {
            // Halving the path keeps a long chain of coalesced slots cheap to follow.
            self.slots[slot].location =
                location.as_slot().and_then(|it| self.slots[it].location).or(Some(location));
            reg = location;
        }
        reg
    }

    /// Puts `guest` where `host` is, if the two are never live together.
    fn join(&mut self, host: usize, guest: usize, class: Class) -> bool {
        if host == guest || self.slots[host].live.overlaps(&self.slots[guest].live) {
            return false;
        }
        let location = Some(Reg::new_slot(host, class));
        let guest = std::mem::replace(&mut self.slots[guest], Slot { location, ..Slot::default() });
        self.slots[host].weight += guest.weight;
        self.slots[host].live.merge(guest.live);
        true
    }

    fn coalesce(&mut self) {
        self.copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (weight, dst, src) in std::mem::take(&mut self.copies) {
            if let (Some(host), Some(guest)) =
                (self.location(dst).as_slot(), self.location(src).as_slot())
                && self.join(host, guest, dst.class())
            {
                self.slots[host].weight -= 2.0 * weight;
            }
        }
    }

    /// Moves slots out of `order` and into `reg`, if their accesses outweigh `cost`.
    fn park(&mut self, reg: PhysReg, cost: f32, order: &mut Vec<usize>, classes: &[Class]) {
        let clobbers = self.clobbers.iter().filter(|(_, regs)| regs.contains(reg));
        let mut busy: LiveInterval =
            clobbers.map(|&(position, _)| position..position + 1).collect();
        let mut guests = Vec::new();
        for &slot in order.iter().filter(|&&slot| classes[slot] == reg.class()) {
            if !busy.overlaps(&self.slots[slot].live) {
                busy.merge(self.slots[slot].live.clone());
                guests.push(slot);
            }
        }
        if guests.iter().map(|&slot| self.slots[slot].weight).sum::<f32>() > cost {
            guests.iter().for_each(|&slot| self.slots[slot].location = Some(reg.into()));
            order.retain(|&slot| self.slots[slot].location.is_none());
        }
    }

    fn share(&mut self, order: &[usize], classes: &[Class]) {
        for class in Class::ALL {
            let guests = order.iter().filter(|&&slot| classes[slot] == class);
            let (mut packer, mut hosts) = (Packer::new(guests.clone().count()), Vec::new());
            for &slot in guests {
                match hosts.get(packer.place(&self.slots[slot].live, 1, 1).0) {
                    Some(&host) => self.slots[slot].location = Some(host),
                    None => hosts.push(Reg::new_slot(slot, class)),
                }
            }
        }
    }
}
