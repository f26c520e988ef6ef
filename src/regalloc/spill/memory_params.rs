//! Lets block parameters arrive in their slots, where that saves loads and stores.
//!
//! Parameters that only hand a value on to one another are decided together: one of them alone
//! would always rather be wherever its neighbours are.

use super::{Spiller, find, index};
use crate::ir::Block;
use crate::machine::{Inst, Reg};
use cranelift_entity::EntityRef;

impl<I: Inst> Spiller<'_, I> {
    pub(super) fn choose_memory_params(&mut self) {
        if self.func.spill_slots.is_empty()
            && self.values.iter().all(|info| info.evictions.is_empty())
        {
            return;
        }
        let read = self.read_phis();
        // Each edge into a parameter: the parameter, its predecessor and the value passed.
        let mut edges: Vec<(usize, Block, Reg)> = Vec::new();
        for (place, phi) in self.phis.iter().enumerate().filter(|(_, phi)| phi.param.is_some()) {
            edges.extend(
                self.cfg.preds(phi.block).iter().map(|&pred| (place, pred, self.source(phi, pred))),
            );
        }
        let param_of = |value: Reg| self.values[index(value)].param.map(|place| place as usize);
        let is_idle = |place: usize| !read[place] && !self.phis[place].in_memory;
        let mut classes: Vec<usize> = (0..self.phis.len()).collect();
        for &(place, _, source) in &edges {
            if let Some(other) = param_of(source).filter(|&other| is_idle(place) && is_idle(other))
            {
                let (a, b) = (leader(&mut classes, place), leader(&mut classes, other));
                classes[a.max(b)] = a.min(b);
            }
        }

        // What each class would save in memory.
        let mut gains = vec![0.0; self.phis.len()];
        let weight = |block: Block| self.func.blocks[block].weight(self.func.goal);
        for (place, phi) in self.phis.iter().enumerate().filter(|(_, phi)| phi.param.is_some()) {
            let info = &self.values[index(phi.value)];
            let store = if info.evictions.is_empty() { 0.0 } else { self.store_cost(phi.value).0 };
            gains[leader(&mut classes, place)] +=
                store - if read[place] { weight(phi.block) } else { 0.0 };
        }
        for &(place, pred, source) in &edges {
            let (class, resident) =
                (leader(&mut classes, place), find(&self.exits[pred.index()], source));
            let from = param_of(source)
                .filter(|&other| is_idle(other))
                .map(|other| leader(&mut classes, other));
            match resident {
                _ if self.remat(source).is_some() => gains[class] -= weight(pred),
                None => gains[class] += weight(pred),
                Some(resident) if resident.saved || from == Some(class) => {}
                Some(_) => {
                    let wants_register = !self.phis[place].in_memory;
                    gains[class] -= weight(pred);
                    from.into_iter().for_each(|from| {
                        gains[from] += if wants_register { -weight(pred) } else { weight(pred) }
                    });
                }
            }
        }
        for place in 0..self.phis.len() {
            self.phis[place].in_memory |=
                self.phis[place].param.is_some() && gains[leader(&mut classes, place)] > 0.0;
        }
    }

    /// For each phi, whether an instruction reads the register that it gives.
    fn read_phis(&self) -> Vec<bool> {
        let mut read = vec![false; self.phis.len()];
        let mut work: Vec<u32> = self
            .versions
            .iter()
            .filter(|version| version.used)
            .filter_map(|version| version.phi)
            .collect();
        while let Some(place) = work.pop() {
            let phi = &self.phis[place as usize];
            if !std::mem::replace(&mut read[place as usize], true) && phi.param.is_none() {
                let arrivals = self
                    .cfg
                    .preds(phi.block)
                    .iter()
                    .filter_map(|pred| find(&self.exits[pred.index()], phi.value));
                work.extend(
                    arrivals.filter_map(|resident| self.versions[index(resident.version)].phi),
                );
            }
        }
        read
    }
}

fn leader(classes: &mut [usize], mut place: usize) -> usize {
    while classes[place] != place {
        classes[place] = classes[classes[place]];
        place = classes[place];
    }
    place
}
