//! Adds the stores, and the code and block parameters on edges, that turn out to be needed.

use super::{Phi, Point, Resident, Spiller, find, index};
use crate::ir::Block;
use crate::machine::{Inst, Item, Origin, Reg};
use cranelift_entity::EntityRef;

/// What a store costs where it may make an exclusive store fail: more than any other.
const CLEARS_RESERVATION: f32 = 1e12;
/// A nest of loops may need a round for each level, and a trivial phi that stays does no harm.
/// The number is even, as each round reverses the phis.
const PHI_ROUNDS: u32 = 32;

/// Something that has to exist.
#[derive(Clone, Copy)]
enum Need {
    Version(Reg),
    /// The value's slot must hold it wherever it is not in a register.
    Slot(Reg),
}

/// Instructions to add: each before an index of a block, in the order listed.
type Insertions<I> = Vec<(Block, usize, I)>;

impl<I: Inst> Spiller<'_, I> {
    pub(super) fn rewrite(mut self) {
        self.choose_memory_params();
        let mut insertions = Insertions::new();
        let stored = self.find_needs(&mut insertions);
        let mut phis = self.phis.clone();
        phis.retain(|phi| match phi.in_memory {
            true => stored[index(phi.value)],
            false => phi.version.is_some_and(|version| self.versions[index(version)].used),
        });
        let mut aliases = self.remove_trivial(&mut phis);

        let old_args: Vec<Vec<Reg>> =
            self.func.blocks.values_mut().map(|block| std::mem::take(&mut block.args)).collect();
        self.func.blocks.values_mut().for_each(|block| block.params.clear());
        for phis in phis.chunk_by(|a, b| a.block == b.block) {
            let block = phis[0].block;
            self.func.blocks[block].params =
                phis.iter().filter(|phi| !phi.in_memory).filter_map(|phi| phi.version).collect();
            for &pred in self.cfg.preds(block) {
                self.couple(pred, &old_args[pred.index()], phis, &mut insertions);
            }
        }
        self.insert(insertions);

        if aliases.iter().any(Option::is_some) {
            for block in self.func.blocks.values_mut() {
                block.args.iter_mut().for_each(|reg| *reg = resolve(&mut aliases, *reg));
                block.items.iter_mut().for_each(|item| {
                    item.inst.for_operands(|reg, _| *reg = resolve(&mut aliases, *reg))
                });
            }
        }
        self.func.virtuals = self.versions.len();
    }

    /// The value that `pred` passes to a phi.
    pub(super) fn source(&self, phi: &Phi, pred: Block) -> Reg {
        phi.param.map_or(phi.value, |param| self.func.blocks[pred].args[param])
    }

    /// Where an edge finds `value` in a register, if that is the best place to take it from.
    fn offered(&self, pred: Block, value: Reg, phi: &Phi) -> Option<Resident> {
        let resident = find(&self.exits[pred.index()], value)?;
        let better_rematerialized = phi.param.is_some() && !phi.in_memory && self.is_cheap(value);
        let is_saved = resident.saved
            || self.values[index(value)]
                .param
                .is_some_and(|place| self.phis[place as usize].in_memory);
        let better_from_slot = phi.in_memory && is_saved && self.remat(value).is_none();
        (!better_rematerialized && !better_from_slot).then_some(resident)
    }

    /// The cost of saving a value, and whether that is done at its definition.
    pub(super) fn store_cost(&self, value: Reg) -> (f32, bool) {
        let info = &self.values[index(value)];
        let weight = |point: &Point| {
            let risk = if point.reserved { CLEARS_RESERVATION } else { 0.0 };
            self.func.blocks[point.block].weight(self.func.goal) + risk
        };
        let at_evictions: f32 = info.evictions.iter().map(weight).sum();
        match info.defined.as_ref().map(weight) {
            Some(at_definition) if at_definition <= at_evictions => (at_definition, true),
            _ => (at_evictions, false),
        }
    }

    /// Marks the versions that are used, adds the stores, and says which values have one.
    fn find_needs(&mut self, insertions: &mut Insertions<I>) -> Vec<bool> {
        let mut work: Vec<Need> = Vec::new();
        for phi in &self.phis {
            let used = phi
                .version
                .filter(|&version| std::mem::take(&mut self.versions[index(version)].used));
            work.extend(used.map(Need::Version));
        }
        let slotted = self
            .values
            .iter()
            .enumerate()
            .filter_map(|(value, info)| Some(Reg::new_virtual(value, info.slot?.class())));
        work.extend(slotted.map(Need::Slot));

        let mut stored = vec![false; self.values.len()];
        while let Some(need) = work.pop() {
            let phi = match need {
                Need::Version(version) => {
                    let state = &mut self.versions[index(version)];
                    let Some(place) =
                        state.phi.filter(|_| !std::mem::replace(&mut state.used, true))
                    else {
                        continue;
                    };
                    let phi = self.phis[place as usize];
                    if phi.in_memory {
                        insertions.push((phi.block, 0, I::copy(version, self.slot(phi.value))));
                        work.push(Need::Slot(phi.value));
                        continue;
                    }
                    phi
                }
                Need::Slot(value)
                    if self.remat(value).is_some()
                        || std::mem::replace(&mut stored[index(value)], true) =>
                {
                    continue;
                }
                Need::Slot(value) => {
                    let param =
                        self.values[index(value)].param.map(|place| self.phis[place as usize]);
                    let Some(phi) = param.filter(|phi| phi.in_memory) else {
                        let (slot, at_definition) = (self.slot(value), self.store_cost(value).1);
                        let info = &self.values[index(value)];
                        for point in
                            if at_definition { info.defined.as_slice() } else { &info.evictions }
                        {
                            insertions.push((
                                point.block,
                                point.index,
                                I::copy(slot, point.version),
                            ));
                            work.push(Need::Version(point.version));
                        }
                        continue;
                    };
                    phi
                }
            };
            for &pred in self.cfg.preds(phi.block) {
                let source = self.source(&phi, pred);
                work.push(
                    self.offered(pred, source, &phi)
                        .map_or(Need::Slot(source), |resident| Need::Version(resident.version)),
                );
            }
        }
        stored
    }

    /// Drops the phis that only ever see one version, and gives what each then stands for.
    fn remove_trivial(&self, phis: &mut Vec<Phi>) -> Vec<Option<Reg>> {
        let mut aliases = vec![None; self.versions.len()];
        let mut before = usize::MAX;
        // An outer loop's phi waits for the inner ones, and a join's for those before it.
        for round in 0..PHI_ROUNDS {
            if phis.len() == std::mem::replace(&mut before, phis.len()) && round % 2 == 0 {
                break;
            }
            phis.reverse();
            phis.retain(|phi| {
                let (None, Some(version)) = (phi.param, phi.version) else { return true };
                let mut only = None;
                for pred in self.cfg.preds(phi.block) {
                    let Some(resident) = find(&self.exits[pred.index()], phi.value) else {
                        return true;
                    };
                    let arrival = resolve(&mut aliases, resident.version);
                    if arrival != version && *only.get_or_insert(arrival) != arrival {
                        return true;
                    }
                }
                aliases[index(version)] = only;
                false
            });
        }
        aliases
    }

    /// Ends `pred` with what its successor's phis need.
    fn couple(&mut self, pred: Block, args: &[Reg], phis: &[Phi], insertions: &mut Insertions<I>) {
        let end = self.func.blocks[pred].items.len();
        let (mut rescues, mut stores, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        let mut overwritten: Vec<Reg> = phis
            .iter()
            .filter(|phi| phi.in_memory && phi.param.is_some_and(|param| args[param] != phi.value))
            .map(|phi| phi.value)
            .collect();
        overwritten.sort_unstable();
        for phi in phis {
            let source = phi.param.map_or(phi.value, |param| args[param]);
            if phi.in_memory && source == phi.value {
                continue;
            }
            let mut place = match self.offered(pred, source, phi) {
                Some(resident) => resident.version,
                None if self.remat(source).is_some() => {
                    let (version, inst) = self.reload(source);
                    if phi.in_memory {
                        stores.push(inst)
                    } else {
                        loads.push(inst)
                    }
                    version
                }
                None if overwritten.binary_search(&source).is_ok() => {
                    let refuge = self.func.new_slot(source.class());
                    rescues.push(I::copy(refuge, self.slot(source)));
                    refuge
                }
                None => self.slot(source),
            };
            if phi.in_memory {
                stores.push(I::copy(self.slot(phi.value), place));
                continue;
            }
            if place.as_slot().is_some() {
                let version = self.new_version(source.class());
                loads.push(I::copy(version, std::mem::replace(&mut place, version)));
            }
            self.func.blocks[pred].args.push(place);
        }
        insertions
            .extend(rescues.into_iter().chain(stores).chain(loads).map(|inst| (pred, end, inst)));
    }

    fn insert(&mut self, mut insertions: Insertions<I>) {
        insertions.sort_by_key(|&(block, index, _)| (block, index));
        let mut insertions = insertions.into_iter().peekable();
        while let Some(&(block, ..)) = insertions.peek() {
            let data = &mut self.func.blocks[block];
            let mut old = std::mem::take(&mut data.items).into_iter();
            let mut taken = 0;
            while let Some((_, index, inst)) = insertions.next_if(|next| next.0 == block) {
                data.items.extend(old.by_ref().take(index - std::mem::replace(&mut taken, index)));
                let origin =
                    data.items.last().map_or_else(Origin::default, |item| item.origin.beside());
                data.items.push(Item { inst, origin });
            }
            data.items.extend(old);
        }
    }
}

fn resolve(aliases: &mut [Option<Reg>], mut reg: Reg) -> Reg {
    while let Some(&Some(alias)) = reg.as_virtual().and_then(|version| aliases.get(version)) {
        aliases[index(reg)] = aliases[index(alias)].or(Some(alias));
        reg = alias;
    }
    reg
}
