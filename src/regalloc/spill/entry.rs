//! Chooses what is in registers at the start of a block.

use super::next_use::NESTING_SEEN;
use super::{Phi, Point, Resident, Residents, Spiller, find, index};
use crate::ir::{Block, Loop};
use crate::machine::{Class, Inst, Reg};
use crate::target::model::Goal;
use cranelift_entity::EntityRef;

/// What a value that a loop never uses is worth in a register, for each trip.
const IDLE_WORTH: f32 = 0.15;
/// How many of a value's uses in a loop count towards its worth.
const USES_WEIGHED: usize = 256;

impl<I: Inst> Spiller<'_, I> {
    pub(super) fn enter(&mut self, block: Block) -> Residents {
        let preds = self.cfg.preds(block);
        let reserved = preds.iter().any(|pred| self.reserved[pred.index()]);
        self.reserved[block.index()] = reserved;
        if let &[pred] = preds
            && self.func.blocks[block].params.is_empty()
        {
            return self.exits[pred.index()]
                .iter()
                .filter(|resident| self.reaches(block, resident.value))
                .copied()
                .collect();
        }
        let mut chosen = match self.cfg.headed_loop(block) {
            Some(lp) => self.choose_for_loop(block, lp),
            None => self.choose_for_join(block),
        };
        let mut room = self.capacity;
        chosen.retain(|value| {
            room[value.class() as usize]
                .checked_sub(1)
                .map(|left| room[value.class() as usize] = left)
                .is_some()
        });

        let mut residents = Residents::new();
        for (param, value) in self.func.blocks[block].params.clone().into_iter().enumerate() {
            let version = chosen.contains(&value).then(|| self.new_version(value.class()));
            self.add_phi(Phi {
                block,
                value,
                param: Some(param),
                version,
                in_memory: version.is_none(),
            });
            self.info(value).hinted = true;
            self.info(value).defined =
                version.map(|version| Point { block, index: 0, version, reserved });
            residents.extend(version.map(|version| Resident { value, version, saved: false }));
        }
        for value in chosen {
            if find(&residents, value).is_none() {
                residents.push(self.carry(block, value));
            }
        }
        for &pred in preds {
            if self.is_behind(pred, block) {
                self.drop_on_edge(pred, block, &residents);
            }
        }
        if preds.iter().any(|&pred| !self.is_behind(pred, block)) {
            self.loop_entries[block.index()] = residents.to_vec();
        }
        residents
    }

    /// Notes the values that `pred` has in registers and `block` expects in their slots.
    pub(super) fn drop_on_edge(&mut self, pred: Block, block: Block, kept: &[Resident]) {
        let end = self.func.blocks[pred].items.len();
        for &Resident { value, version, saved } in &self.exits[pred.index()] {
            if !saved && find(kept, value).is_none() && self.uses.is_live_in(block, value) {
                self.values[index(value)].evictions.push(Point {
                    block: pred,
                    index: end,
                    version,
                    reserved: self.reserved[pred.index()],
                });
            }
        }
    }

    fn reaches(&self, block: Block, value: Reg) -> bool {
        match self.remat(value) {
            Some(_) => {
                self.uses.is_live(self.cfg, block, self.uses.spans[block.index()].start, value)
            }
            None => self.uses.is_live_in(block, value),
        }
    }

    fn add_phi(&mut self, phi: Phi) {
        if let Some(version) = phi.version {
            self.versions[index(version)].phi = Some(self.phis.len() as u32);
        }
        if phi.param.is_some() {
            self.info(phi.value).param = Some(self.phis.len() as u32);
        }
        self.phis.push(phi);
    }

    fn is_behind(&self, pred: Block, block: Block) -> bool {
        self.cfg.position(pred) < self.cfg.position(block)
    }

    /// Gives `block` a version of a value that is defined before it.
    fn carry(&mut self, block: Block, value: Reg) -> Resident {
        let preds = self.cfg.preds(block);
        let arrivals = || preds.iter().map(|pred| find(&self.exits[pred.index()], value));
        let is_saved = |&pred: &Block| match self.is_behind(pred, block) {
            true => find(&self.exits[pred.index()], value).is_none_or(|resident| resident.saved),
            false => self.cfg.dominates(block, pred),
        };
        let saved = self.remat(value).is_some() || preds.iter().all(is_saved);
        if let Some(Some(first)) = arrivals().next()
            && arrivals().all(|other| other.is_some_and(|other| other.version == first.version))
        {
            return Resident { saved, ..first };
        }
        let version = self.new_version(value.class());
        self.add_phi(Phi { block, value, param: None, version: Some(version), in_memory: false });
        Resident { value, version, saved }
    }

    /// The parameters and what most predecessors have, the soonest needed first.
    fn choose_for_join(&self, block: Block) -> Vec<Reg> {
        let data = &self.func.blocks[block];
        // Each value, with how many predecessors have it and how often they run.
        let mut offers: Vec<(Reg, usize, f32)> = Vec::new();
        let (mut preds, mut total) = (0, 0.0);
        for &pred in self.cfg.preds(block).iter().filter(|&&pred| self.is_behind(pred, block)) {
            let frequency = self.func.blocks[pred].frequency;
            (preds, total) = (preds + 1, total + frequency);
            for resident in &self.exits[pred.index()] {
                match offers.iter().position(|offer| offer.0 == resident.value) {
                    Some(known) => {
                        offers[known] =
                            (resident.value, offers[known].1 + 1, offers[known].2 + frequency)
                    }
                    None if self.reaches(block, resident.value) && offers.len() < 64 => {
                        offers.push((resident.value, 1, frequency))
                    }
                    None => {}
                }
            }
        }
        let is_worth_reloads = |&&(value, count, frequency): &&(Reg, usize, f32)| {
            let share = if self.remat(value).is_some() { 0.9 } else { 0.45 };
            let few = count + 1 == preds || self.func.goal != Goal::Size;
            count == preds || (few && frequency >= share * total)
        };
        let mut chosen = data.params.clone();
        chosen.extend(offers.iter().filter(is_worth_reloads).map(|offer| offer.0));
        if chosen.len() > self.capacity[Class::Int as usize] {
            let start = self.uses.spans[block.index()].start;
            chosen.sort_by_cached_key(|&value| {
                self.uses.distance(self.cfg, block, data.frequency, start, value).to_bits()
            });
        }
        chosen
    }

    /// The parameters, and as many of the values that the loop does not change as can stay in
    /// registers all the way round, the most used first.
    fn choose_for_loop(&mut self, header: Block, lp: Loop) -> Vec<Reg> {
        let span = self.uses.loop_span(self.cfg, lp);
        let frequency = self.func.blocks[header].frequency;
        let room = self.uses.live_in_counts(header);
        let mut excess = self.uses.excess[header.index()];
        // Of all that is live, only what arrives in a register or is used can be worth one.
        let arrivals = self.cfg.preds(header).iter().flat_map(|pred| &self.exits[pred.index()]);
        let mut invariants: Vec<Reg> = arrivals.map(|resident| resident.value).collect();
        let mut constants = Vec::new();
        let mut rest = self.cfg.loop_blocks(lp);
        while let Some(&block) = rest.first() {
            let is_deep = self.cfg.loop_depth(block) > self.cfg.loop_depth(header) + NESTING_SEEN;
            if let Some(inner) = self.cfg.headed_loop(block).filter(|_| is_deep) {
                rest = &rest[self.cfg.loop_blocks(inner).len()..];
                continue;
            }
            rest = &rest[1..];
            let data = &mut self.func.blocks[block];
            let is_warm = data.frequency * 20.0 >= frequency;
            if is_warm {
                excess = std::array::from_fn(|class| {
                    excess[class].max(self.uses.excess[block.index()][class])
                });
            }
            invariants.extend(&data.args);
            for item in &mut data.items {
                item.inst.for_operands(|reg, constraint| match reg.as_virtual() {
                    Some(value) if self.values[value].remat.is_some() => {
                        constants.extend(is_warm.then_some(*reg))
                    }
                    Some(_) if !constraint.is_def() => invariants.push(*reg),
                    _ => {}
                });
            }
        }
        invariants.retain(|&value| self.uses.is_live_in(header, value));
        invariants.extend(constants);
        invariants.sort_unstable_by_key(|&value| (self.remat(value).is_some(), value));
        invariants.dedup();
        let mut room: [i32; 3] = std::array::from_fn(|class| room[class] - excess[class]);

        let worth = |value: Reg| {
            let uses = self.uses.within(value, span.clone()).take(USES_WEIGHED);
            match self.remat(value) {
                Some(remat) => {
                    let gain: f32 =
                        uses.filter(|used| !used.copied).map(|used| used.frequency).sum();
                    if remat.is_cheap() { gain / 2.0 } else { gain }
                }
                None => uses.map(|used| used.frequency).sum(),
            }
        };
        let arrives = |value| {
            self.cfg
                .preds(header)
                .iter()
                .any(|pred| find(&self.exits[pred.index()], value).is_some())
        };
        let mut ranked: Vec<(f32, Reg)> =
            invariants.into_iter().map(|value| (worth(value), value)).collect();
        ranked.retain(|&(worth, value)| match self.remat(value) {
            Some(_) => self.func.goal != Goal::Size && worth >= 0.2 * frequency,
            None => worth > 0.0 || arrives(value),
        });
        // What the loop never uses costs a store and a load to put aside.
        ranked
            .iter_mut()
            .filter(|(_, value)| self.remat(*value).is_none() && arrives(*value))
            .for_each(|(worth, _)| {
                *worth += IDLE_WORTH * frequency;
            });
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut chosen = self.func.blocks[header].params.clone();
        chosen.sort_by_key(|&param| {
            self.uses.after(param, span.start).first().map_or(u32::MAX, |used| used.position)
        });
        for (_, value) in ranked {
            room[value.class() as usize] -= 1;
            chosen.extend((room[value.class() as usize] >= 0).then_some(value));
        }
        chosen
    }
}
