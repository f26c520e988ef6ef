//! The interference graph of allocated code. A *web* is a set of definitions and uses that must
//! have one register.

use crate::machine::{Class, Function, Inst, Item, Live, Liveness, PhysReg, Reg, RegSet, Role};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

pub type WebId = u32;

pub struct Web {
    pub colour: PhysReg,
    pub allowed: RegSet,
    /// The bytes that a compact register would save.
    pub wish: f32,
    /// They may have been merged into others since.
    pub neighbours: Vec<WebId>,
    parent: WebId,
}

/// A gain from giving two webs one register.
pub struct Affinity {
    pub gain: f32,
    pub webs: [WebId; 2],
}

#[derive(Default)]
pub struct Webs {
    pub webs: Vec<Web>,
    pub affinities: Vec<Affinity>,
    /// The web of each operand that can be recoloured, in the order of the code.
    operands: Vec<WebId>,
}

impl Webs {
    pub fn new<I: Inst>(func: &mut Function<I>) -> Self {
        let tracked = func.registers.allocatable | RegSet::STAND_INS;
        let liveness = Liveness::new(func);
        detach_fixed_operands(func, &liveness);
        let mut graph = Self::default();
        let entering = |block| (liveness.at_entry(block).regs & tracked).iter();
        // The first of the webs that each block is entered with, once one predecessor is known.
        let mut entries: Vec<Option<SmallVec<[WebId; 12]>>> = vec![None; func.blocks.len()];
        let mut conflicts = Vec::new();
        let mut after = Vec::new();
        for &block in &func.order {
            let data = &mut func.blocks[block];
            let mut current = [0; PhysReg::COUNT];
            let entry = entries[block.index()].get_or_insert_with(|| {
                entering(block).map(|reg| graph.add(reg, tracked)).collect()
            });
            entering(block).zip(entry).for_each(|(reg, web)| current[reg.index()] = *web);
            liveness.after_each(data, &mut after);
            let weight = data.weight(func.goal);
            for (item, &live) in data.items.iter_mut().zip(&after) {
                graph.add_inst(&mut item.inst, live, weight, tracked, &mut current, &mut conflicts);
            }
            for &succ in &data.succs {
                let leaving = entering(succ).map(|reg| current[reg.index()]);
                match &entries[succ.index()] {
                    Some(entry) => entry.iter().zip(leaving).for_each(|(&a, b)| graph.merge(a, b)),
                    None => entries[succ.index()] = Some(leaving.collect()),
                }
            }
        }
        graph.link(&conflicts);
        graph
    }

    fn add(&mut self, colour: PhysReg, tracked: RegSet) -> WebId {
        let id = self.webs.len() as WebId;
        let allowed = tracked & RegSet::all(colour.class());
        self.webs.push(Web { colour, allowed, wish: 0.0, neighbours: Vec::new(), parent: id });
        id
    }

    fn add_inst(
        &mut self,
        inst: &mut impl Inst,
        after: Live,
        weight: f32,
        tracked: RegSet,
        current: &mut [WebId; PhysReg::COUNT],
        conflicts: &mut Vec<[WebId; 2]>,
    ) {
        let first = self.operands.len();
        let mut operands: SmallVec<[(PhysReg, Role, WebId); 8]> = SmallVec::new();
        let mut written = RegSet::EMPTY;
        inst.for_operands(|reg, role| {
            let Some(reg) = reg.as_real().filter(|&reg| tracked.contains(reg)) else { return };
            let web = if role.is_def() && role != Role::TiedDef {
                self.add(reg, tracked)
            } else {
                current[reg.index()]
            };
            if role.is_def() {
                written.insert(reg);
            }
            if role.fixed().is_some() {
                self.restrict(web, RegSet::EMPTY.with(reg));
            }
            operands.push((reg, role, web));
            self.operands.push(web);
        });
        let through = (after.regs & tracked) - written;
        let clobbers = inst.effects().clobbers;
        if !clobbers.is_empty() {
            through.iter().for_each(|reg| self.restrict(current[reg.index()], tracked - clobbers));
        }
        let copied =
            inst.as_copy().and_then(|(_, src)| src.as_real()).filter(|&src| tracked.contains(src));
        let preference = inst.preference();
        for &(reg, role, web) in operands.iter().filter(|(_, role, _)| role.is_def()) {
            let stand_ins =
                if reg.class() == Class::Int { RegSet::STAND_INS } else { RegSet::EMPTY };
            let rivals = through & (RegSet::all(reg.class()) | stand_ins);
            conflicts.extend(
                rivals
                    .iter()
                    .filter(|&other| Some(other) != copied)
                    .map(|other| [web, current[other.index()]]),
            );
            let early = matches!(role, Role::EarlyDef | Role::TiedDef);
            let clashes = operands.iter().filter(|&&(other, role, _)| {
                other != reg && other.class() == reg.class() && (early || role.is_def())
            });
            conflicts.extend(clashes.map(|&(_, _, other)| [web, other]));
            self.affinities.extend(
                copied
                    .map(|src| Affinity { gain: 2.0 * weight, webs: [web, current[src.index()]] }),
            );
            for input in preference.replaces.into_iter().flatten().filter_map(Reg::as_real) {
                if tracked.contains(input) && !through.contains(input) {
                    self.affinities.push(Affinity {
                        gain: 0.75 * weight.min(1.0),
                        webs: [web, current[input.index()]],
                    });
                }
            }
        }
        if preference.compact {
            let share =
                2.0 / operands.len().max(2) as f32 + if preference.faster { weight } else { 0.0 };
            for place in first..self.operands.len() {
                let web = self.find(self.operands[place]);
                self.webs[web as usize].wish += share;
            }
        }
        operands
            .iter()
            .filter(|(_, role, _)| role.is_def())
            .for_each(|&(reg, _, web)| current[reg.index()] = web);
    }

    fn restrict(&mut self, web: WebId, allowed: RegSet) {
        let web = self.find(web) as usize;
        self.webs[web].allowed = self.webs[web].allowed & allowed;
    }

    fn link(&mut self, conflicts: &[[WebId; 2]]) {
        let mut degrees = vec![0; self.webs.len()];
        let conflicts: Vec<_> =
            conflicts.iter().map(|pair| pair.map(|web| self.find(web))).collect();
        conflicts.as_flattened().iter().for_each(|&web| degrees[web as usize] += 1);
        self.webs
            .iter_mut()
            .zip(degrees)
            .for_each(|(web, degree)| web.neighbours.reserve_exact(degree));
        for [a, b] in conflicts {
            self.webs[a as usize].neighbours.push(b);
            self.webs[b as usize].neighbours.push(a);
        }
    }

    /// The web that `web` is now part of.
    pub fn find(&mut self, mut web: WebId) -> WebId {
        while self.webs[web as usize].parent != web {
            let parent = self.webs[web as usize].parent;
            self.webs[web as usize].parent = self.webs[parent as usize].parent;
            web = parent;
        }
        web
    }

    /// Makes one web of two that have the same colour.
    pub fn merge(&mut self, a: WebId, b: WebId) {
        let mut pair = [self.find(a), self.find(b)];
        pair.sort_unstable_by_key(|&web| {
            (std::cmp::Reverse(self.webs[web as usize].neighbours.len()), web)
        });
        if let Ok([large, small]) = self.webs.get_disjoint_mut(pair.map(|web| web as usize)) {
            small.parent = pair[0];
            large.allowed = large.allowed & small.allowed;
            large.wish += small.wish;
            large.neighbours.extend(std::mem::take(&mut small.neighbours));
        }
    }

    /// Gives each operand its web's colour, and drops the copies that then do nothing.
    pub fn apply<I: Inst>(mut self, func: &mut Function<I>) {
        let tracked = func.registers.allocatable | RegSet::STAND_INS;
        let mut operands = std::mem::take(&mut self.operands).into_iter();
        for &block in &func.order {
            func.blocks[block].items.retain_mut(|item| {
                item.inst.for_operands(|reg, _| {
                    if reg.as_real().is_some_and(|reg| tracked.contains(reg)) {
                        let web = self.find(operands.next().expect("the code has not changed"));
                        *reg = self.webs[web as usize].colour.into();
                    }
                });
                item.inst.as_copy().is_none_or(|(dst, src)| dst != src)
            });
        }
    }
}

/// Puts a copy to itself between a fixed operand and other blocks, so that the rest of its web is
/// free to take another register.
fn detach_fixed_operands<I: Inst>(func: &mut Function<I>, liveness: &Liveness) {
    let allocatable = func.registers.allocatable;
    for &block in &func.order {
        let data = &mut func.blocks[block];
        let mut arrived = liveness.at_entry(block).regs & allocatable;
        // For each register whose last definition is fixed, the place just after that.
        let mut defined: SmallVec<[(usize, PhysReg); 4]> = SmallVec::new();
        let mut copies: SmallVec<[(usize, PhysReg); 4]> = SmallVec::new();
        for (index, item) in data.items.iter_mut().enumerate() {
            item.inst.for_operands(|reg, role| {
                let Some(reg) = reg.as_real() else { return };
                if role == Role::FixedUse(reg) && arrived.contains(reg) {
                    copies.push((index, reg));
                    arrived.remove(reg);
                } else if role.is_def() && role != Role::TiedDef {
                    arrived.remove(reg);
                    defined.retain(|&mut (_, other)| other != reg);
                    defined.extend(role.fixed().map(|_| (index + 1, reg)));
                }
            });
        }
        let leaving = liveness.at_end(data).regs & allocatable;
        copies.extend(defined.into_iter().filter(|&(_, reg)| leaving.contains(reg)));
        copies.sort_unstable();
        for (index, reg) in copies.into_iter().rev() {
            let origin = data.items[index.min(data.items.len() - 1)].origin.beside();
            data.items.insert(index, Item { inst: I::copy(reg.into(), reg.into()), origin });
        }
    }
}
