//! Chooses the induction variables from which a loop's affine values are cheapest to make.

use super::induction::Affine;
use super::linear::{Linear, scaling_cost};
use crate::ir::{Function, Op, Type, Value, Width};
use crate::target::model::{Goal, MemoryAccess, TargetModel};
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::SmallVec;

/// Costs count quarters of an instruction.
const INSTRUCTION: u32 = 4;
const CANDIDATES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Memory {
    pub access: MemoryAccess,
    pub ty: Type,
    pub every_trip: bool,
}

/// The most demanding way in which a value is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UseKind {
    AfterLoop,
    Address(Memory),
    Operand,
}

/// Values that differ by constants, and have the same kind of use.
pub(super) struct Group {
    /// The least of the members.
    pub affine: Affine,
    /// Each with its distance from the least.
    pub members: SmallVec<[(Value, i32, UseKind); 4]>,
}

/// The test that ends the loop, after `distance / step` whole trips.
pub(super) struct Exit {
    pub distance: Linear,
    pub step: Linear,
    /// The test is at the end of the trip, where the variables have taken their steps.
    pub after_step: bool,
    /// The loop is too short for a variable with this many times the step to come full circle.
    pub largest_ratio: u32,
}

impl Exit {
    /// What `variable` is when the test ends the loop.
    pub fn limit(&self, variable: &Affine) -> Option<Linear> {
        let ratio = variable
            .step
            .ratio(&self.step)
            .filter(|ratio| ratio % 2 != 0 || ratio.unsigned_abs() <= self.largest_ratio)?;
        Some(
            variable.start.plus(&self.distance, ratio).plus(&variable.step, self.after_step.into()),
        )
    }
}

impl Group {
    /// The `(n, rest)` for which the least member is `variable * n + rest`.
    pub fn express(&self, variable: &Affine) -> Option<(i32, Linear)> {
        let ratio = self.affine.step.ratio(&variable.step)?;
        Some((ratio, self.affine.start.plus(&variable.start, ratio.wrapping_neg())))
    }
}

/// What it takes to serve one group, or the exit, from one variable.
#[derive(Clone, Copy, Default)]
struct Cost {
    each_trip: u32,
    once: u32,
    registers: u32,
    /// An access does the variable's step on the side.
    steps: bool,
}

pub(super) struct Problem<'a> {
    pub func: &'a Function,
    pub target: &'a TargetModel,
    pub groups: &'a [Group],
    pub exit: Option<&'a Exit>,
    /// For the variables, and for the values that they are added to and compared with.
    pub registers: i32,
}

pub(super) struct Plan {
    pub variables: Vec<Affine>,
    /// Which variable serves each group, and then the exit.
    pub choices: Vec<usize>,
}

impl Problem<'_> {
    /// A plan that is better than keeping `present`, the loop's own variables.
    pub fn solve(&self, present: &[Affine]) -> Option<Plan> {
        let (candidates, own) = self.candidates(present)?;
        let costs_of = |variable| {
            let groups = self.groups.iter().map(move |group| self.group_cost(group, variable));
            groups.chain(self.exit.map(|exit| self.exit_cost(exit, variable)))
        };
        let search = Search {
            problem: self,
            upkeep: candidates.iter().map(|variable| self.upkeep(variable)).collect(),
            costs: candidates.iter().flat_map(costs_of).collect(),
            clients: self.groups.len() + usize::from(self.exit.is_some()),
        };
        let present = present
            .iter()
            .filter_map(|variable| candidates.iter().position(|other| other == variable))
            .fold(0, |set, index| set | 1 << index);
        let (cost, best) = search.descend(present).min(search.descend(own | present));
        // The costs are rough, and the loop's own variables are often shared with the code around it.
        let margin = if self.target.goal == Goal::Size { 8 * INSTRUCTION } else { 0 };
        if cost.saturating_add(margin) >= search.cost(present) {
            return None;
        }
        let rank = |index: usize| (best & !(u32::MAX << index)).count_ones() as usize;
        let choices = (0..search.clients)
            .map(|client| Some(rank(search.choose(best, client)?.0)))
            .collect::<Option<_>>()?;
        Some(Plan {
            variables: members(best).map(|index| candidates[index].clone()).collect(),
            choices,
        })
    }

    /// The variables to choose from, and the set that gives each group its own.
    fn candidates(&self, present: &[Affine]) -> Option<(Vec<Affine>, u32)> {
        let mut candidates = Vec::new();
        let mut add = |variable: Affine| {
            let index =
                candidates.iter().position(|other| *other == variable).unwrap_or(candidates.len());
            candidates.extend((index == candidates.len()).then_some(variable));
            1u32.unbounded_shl(index as u32)
        };
        present.iter().for_each(|variable| _ = add(variable.clone()));
        let in_loop = self.groups.iter().filter(|group| group.members[0].2 != UseKind::AfterLoop);
        let own = in_loop.clone().fold(0, |own, group| own | add(group.affine.clone()));
        let countdown = self.exit.map(|exit| exit.step.times(-exit.step.constant.signum()));
        for step in in_loop.map(|group| &group.affine.step).chain(&countdown) {
            let from_zero = Affine { start: step.times(0), step: step.clone() };
            if let Some(limit) = self.exit.and_then(|exit| exit.limit(&from_zero)) {
                add(Affine { start: limit.times(-1), step: step.clone() });
            }
            add(from_zero);
        }
        (candidates.len() <= CANDIDATES).then_some((candidates, own))
    }

    fn setup(&self, sum: &Linear) -> u32 {
        INSTRUCTION * sum.instructions(self.func, self.target)
    }

    fn upkeep(&self, variable: &Affine) -> Cost {
        let wide_step = variable
            .step
            .as_constant()
            .is_none_or(|step| self.target.immediate_cost(Op::Add, step.cast_unsigned()) > 2);
        let step_setup =
            if variable.step.terms.is_empty() { 0 } else { self.setup(&variable.step) };
        let once = self.setup(&variable.start).max(INSTRUCTION / 2) + step_setup;
        Cost { each_trip: INSTRUCTION, once, registers: 1 + u32::from(wide_step), steps: false }
    }

    fn exit_cost(&self, exit: &Exit, variable: &Affine) -> Option<Cost> {
        let limit = exit.limit(variable)?;
        let compare = Op::Compare { cc: IntCC::Equal };
        Some(match limit.as_constant() {
            Some(0) if exit.after_step => Cost::default(),
            Some(bits) if self.target.immediate_cost(compare, bits.cast_unsigned()) == 0 => {
                Cost { each_trip: INSTRUCTION, ..Cost::default() }
            }
            _ if self.is_immediate(&limit) => {
                Cost { each_trip: 2 * INSTRUCTION, ..Cost::default() }
            }
            _ => Cost {
                each_trip: INSTRUCTION,
                once: self.setup(&limit),
                registers: 1,
                steps: false,
            },
        })
    }

    /// Whether an instruction can hold all of `sum`.
    fn is_immediate(&self, sum: &Linear) -> bool {
        match sum.terms[..] {
            [] => self.target.word_immediates,
            [(base, 1)] => {
                self.target.word_immediates && matches!(self.func[base].op, Op::Symbol { .. })
            }
            _ => false,
        }
    }

    fn group_cost(&self, group: &Group, variable: &Affine) -> Option<Cost> {
        let target = self.target;
        let (ratio, rest) = group.express(variable)?;
        let added = !rest.terms.is_empty();
        let mut cost = Cost::default();
        if added && !self.is_immediate(&rest) {
            (cost.once, cost.registers) = (self.setup(&rest), 1);
        }
        if let UseKind::Address(memory) = group.members[0].2
            && added
            && group.members.len() == 1
            && memory.ty == Type::Word
            && target.encoding.is_legal_index(ratio)
        {
            let extra = target.encoding.index_cost(memory.access, ratio, target.goal);
            return Some(Cost { each_trip: INSTRUCTION * extra, ..cost });
        }
        let in_operand =
            self.is_immediate(&rest) && matches!(group.members[0].2, UseKind::Address(_));
        let sum = u32::from(added && !in_operand);
        let computed = scaling_cost(ratio, added && !in_operand, target) + sum;
        let copy = u32::from(computed > 0 && target.two_address);
        let mut work = INSTRUCTION * (computed + copy);
        for &(_, distance, kind) in &group.members {
            let offset = if added { distance } else { rest.constant.wrapping_add(distance) };
            let direct = ratio == 1 && !added;
            work += match kind {
                UseKind::Address(memory) => {
                    let step = variable
                        .step
                        .as_constant()
                        .filter(|_| direct && offset == 0 && memory.every_trip);
                    cost.steps |= (memory.ty == Type::Word || memory.access.width == Width::B128)
                        && step.is_some_and(|step| {
                            target.encoding.is_legal_post_increment(memory.access, step)
                        });
                    let is_legal = target.encoding.is_legal_offset(memory.access.width, offset);
                    let displaced = offset != 0 || added && in_operand;
                    INSTRUCTION
                        * (u32::from(!is_legal)
                            + target.encoding.base_cost(memory.access, displaced))
                }
                _ if offset == 0 || direct && variable.step.as_constant() == Some(offset) => 0,
                _ => INSTRUCTION * (1 + u32::from(direct && target.two_address)),
            };
        }
        *(if group.members[0].2 == UseKind::AfterLoop {
            &mut cost.once
        } else {
            &mut cost.each_trip
        }) += work;
        Some(cost)
    }

    fn weigh(&self, cost: Cost) -> u32 {
        let trips = if self.target.goal == Goal::Speed { 32 } else { 5 };
        trips * cost.each_trip + 4 * cost.once + 2 * INSTRUCTION * cost.registers
    }
}

fn members(set: u32) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), |set| Some(set & set.wrapping_sub(1)))
        .take_while(|&set| set != 0)
        .map(|set| set.trailing_zeros() as usize)
}

/// A local search over sets of candidates, which are the bits of a word.
struct Search<'a> {
    problem: &'a Problem<'a>,
    upkeep: Vec<Cost>,
    /// By candidate, and then by client: each group, and the exit.
    costs: Vec<Option<Cost>>,
    clients: usize,
}

impl Search<'_> {
    fn choose(&self, set: u32, client: usize) -> Option<(usize, Cost)> {
        let offers = members(set)
            .filter_map(|index| Some((index, self.costs[index * self.clients + client]?)));
        offers.min_by_key(|&(_, cost)| (self.problem.weigh(cost), !cost.steps))
    }

    fn cost(&self, set: u32) -> u32 {
        let mut total = Cost::default();
        let mut add = |cost: Cost| {
            total.each_trip += cost.each_trip;
            total.once += cost.once;
            total.registers += cost.registers;
        };
        let mut stepped = 0u32;
        for client in 0..self.clients {
            let Some((index, cost)) = self.choose(set, client) else { return u32::MAX };
            stepped |= u32::from(cost.steps) << index;
            add(cost);
        }
        members(set).for_each(|index| add(self.upkeep[index]));
        let target = self.problem.target;
        let saving = if target.goal == Goal::Size && !target.short_post_increment {
            INSTRUCTION / 4
        } else {
            INSTRUCTION
        };
        total.each_trip -= saving * stepped.count_ones();
        let spilled = (total.registers as i32 - self.problem.registers.max(0)).max(0) as u32;
        total.each_trip += spilled * INSTRUCTION + spilled.min(set.count_ones()) * INSTRUCTION / 2;
        total.once += spilled * INSTRUCTION;
        self.problem.weigh(total)
    }

    /// Adds, drops or exchanges one variable at a time while that helps.
    fn descend(&self, set: u32) -> (u32, u32) {
        let all = !u32::MAX.unbounded_shl(self.upkeep.len() as u32);
        let mut best = (self.cost(set), set);
        loop {
            let (cost, set) = best;
            let priced = |set: u32| (self.cost(set), set);
            best = members(all).map(|index| priced(set ^ 1 << index)).fold(best, Ord::min);
            if best.0 == cost {
                let exchanges = members(set)
                    .flat_map(|old| members(all & !set).map(move |new| set ^ 1 << old ^ 1 << new));
                best = exchanges.map(priced).fold(best, Ord::min);
            }
            if best.0 == cost {
                return (cost, set);
            }
        }
    }
}
