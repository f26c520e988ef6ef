//! Schedules each block for a pipelined core, where a load that follows another overlaps with it
//! and a float result is a cycle late. It lifts single instructions, while there are registers to
//! spare.
//! ```text
//! v2 = load b32 v0  =>  v2 = load b32 v0
//! v3 = mul v2, v2       v4 = load b32 v1
//! v4 = load b32 v1      v3 = mul v2, v2
//! ```

use super::alias_analysis::{MemoryLocation, folded_addresses, is_word_load};
use crate::ir::{Block, Function, Op, Type, Value};
use crate::target::model::{Goal, TargetModel};
use cranelift_entity::SecondaryMap;

/// How far an instruction is moved.
const REACH: usize = 12;
/// A longer run of loads saves too little for the registers that it takes.
const RUN: usize = 4;
/// How many floats can be live before some must be saved.
const FLOATS: u32 = 14;

pub fn run(func: &mut Function, target: &TargetModel) {
    if !target.pipelined || target.goal != Goal::Speed {
        return;
    }
    let cfg = func.cached_cfg();
    let (def_blocks, folded) = (func.defining_blocks(&cfg), folded_addresses(func, &cfg));
    let register =
        |func: &Function, value: Value| if folded[value] { func[value].args[0] } else { value };
    let mut last_used = func.value_map::<Block>();
    // How many words from outside each loop it needs.
    let mut live_through = vec![0; cfg.loops.len()];
    for &block in &cfg.order {
        let lp = cfg.innermost_loop(block);
        for operand in func.operands(block).map(|operand| register(func, operand)) {
            let previous = std::mem::replace(&mut last_used[operand], block);
            if let Some(lp) =
                lp.filter(|&lp| !cfg.in_loop(previous, lp) && !cfg.in_loop(def_blocks[operand], lp))
            {
                live_through[lp.as_u32() as usize] +=
                    u32::from(func[operand].ty == Type::Word && !func[operand].op.is_constant());
            }
        }
    }
    let mut seen = func.value_map::<Option<Block>>();
    let mut nodes = Vec::new();
    for &block in &cfg.order {
        let insts = &func.blocks[block].insts;
        let is_slow = |&&inst: &&Value| is_word_load(func, inst) || is_float_arithmetic(func, inst);
        if insts.iter().filter(is_slow).nth(1).is_none() {
            continue;
        }
        let lp = cfg.innermost_loop(block);
        let is_counted = |value: Value| {
            !func[value].op.is_constant()
                && !folded[value]
                && lp.is_none_or(|lp| cfg.in_loop(def_blocks[value], lp))
        };
        let mut live = [lp.map_or(0, |lp| live_through[lp.as_u32() as usize]), 0];
        let mut use_up = |live: &mut [u32; 2], value: Value| {
            live[class(func, value)] +=
                u32::from(is_counted(value) && seen[value].replace(block) != Some(block));
        };
        let defined = insts.iter().flat_map(|&inst| func.results(inst));
        let leaving = func
            .operands(block)
            .map(|operand| register(func, operand))
            .chain(defined)
            .filter(|&value| last_used[value] != block);
        leaving
            .chain(func.blocks[block].edges.iter().flat_map(|edge| edge.args.iter().copied()))
            .for_each(|value| use_up(&mut live, value));
        nodes.clear();
        for &inst in insts.iter().rev() {
            nodes.push(Node { inst, live });
            if !folded[inst] {
                func.results(inst).for_each(|result| {
                    use_up(&mut live, result);
                    live[class(func, result)] -= 1;
                });
                func[inst].args.iter().for_each(|&arg| use_up(&mut live, register(func, arg)));
            }
        }
        nodes.reverse();
        let mut scheduler = Scheduler { func, target, folded: &folded, nodes: &mut nodes };
        for at in 1..scheduler.nodes.len() - 1 {
            scheduler.cluster_loads(at);
            scheduler.cluster_float_loads(at);
        }
        for at in 1..scheduler.nodes.len() - 1 {
            scheduler.fill_stall(at);
        }
        func.blocks[block].insts.iter_mut().zip(&nodes).for_each(|(inst, node)| *inst = node.inst);
    }
}

fn class(func: &Function, value: Value) -> usize {
    usize::from(func[value].ty != Type::Word)
}

fn is_float_arithmetic(func: &Function, inst: Value) -> bool {
    matches!(func[inst].op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Fma)
}

#[derive(Clone, Copy)]
struct Node {
    inst: Value,
    /// How many words, and how many floats, are live after it.
    live: [u32; 2],
}

struct Scheduler<'a> {
    func: &'a Function,
    target: &'a TargetModel,
    folded: &'a SecondaryMap<Value, bool>,
    nodes: &'a mut [Node],
}

impl Scheduler<'_> {
    fn depends_on(&self, user: Value, source: Value) -> bool {
        self.func[user].args.iter().any(|&arg| self.func.definition(arg) == source)
    }

    /// The instruction at `at`, with its address if that comes just before it.
    fn start_of(&self, at: usize) -> usize {
        let before = self.nodes[at - 1].inst;
        at - usize::from(self.folded[before] && self.depends_on(self.nodes[at].inst, before))
    }

    /// Whether the instruction at `at` can go before the one at `other`.
    fn can_hoist_past(&self, at: usize, other: usize) -> bool {
        let (func, inst, passed) = (self.func, self.nodes[at].inst, self.nodes[other].inst);
        let is_harmless = match (func[inst].op, func[passed].op) {
            (_, Op::Entry | Op::Call { .. } | Op::System { .. }) => false,
            (Op::Load { .. }, Op::Store { access }) => {
                let [read, written] =
                    [inst, passed].map(|it| MemoryLocation::of(func, it, self.target));
                !access.volatile
                    && read.zip(written).is_some_and(|(a, b)| !a.may_alias(b, self.target))
            }
            (Op::Load { .. }, op) => !op.has_effect(),
            _ => true,
        };
        is_harmless
            && self.has_room(other, class(func, inst))
            && !func.has_effect(inst)
            && !(self.start_of(at)..=at).any(|own| self.depends_on(self.nodes[own].inst, passed))
    }

    fn has_room(&self, at: usize, class: usize) -> bool {
        self.nodes[at].live[class] < [self.target.registers - 2, FLOATS][class]
    }

    fn hoist(&mut self, at: usize, to: usize) {
        let (start, class) = (self.start_of(at), class(self.func, self.nodes[at].inst));
        let live = self.nodes[to - 1].live;
        self.nodes[start..=at].iter_mut().for_each(|node| node.live = live);
        self.nodes[to..=at].iter_mut().for_each(|node| node.live[class] += 1);
        self.nodes[to..=at].rotate_right(at + 1 - start);
    }

    /// Moves a load up to the load before it.
    fn cluster_loads(&mut self, at: usize) {
        if !is_word_load(self.func, self.nodes[at].inst) {
            return;
        }
        let start = self.start_of(at);
        for other in (start.saturating_sub(REACH)..start).rev() {
            let inst = self.nodes[other].inst;
            if is_word_load(self.func, inst) {
                let before =
                    self.nodes[..other].iter().rev().filter(|node| !self.folded[node.inst]);
                let is_full =
                    before.take(RUN).take_while(|node| is_word_load(self.func, node.inst)).count()
                        + 1
                        >= RUN;
                if other + 1 < start
                    && !is_full
                    && self.has_room(other, 0)
                    && !(start..=at).any(|own| self.depends_on(self.nodes[own].inst, inst))
                {
                    self.hoist(at, other + 1);
                }
                return;
            } else if !self.can_hoist_past(at, other) {
                return;
            }
        }
    }

    /// Moves a float's load up to that of its neighbour in memory, since one instruction can do both.
    fn cluster_float_loads(&mut self, at: usize) {
        let place = |node: usize| {
            let inst = self.nodes[node].inst;
            let is_single = self.func[inst].ty == Type::F32 && !self.target.f64;
            is_single.then(|| MemoryLocation::of(self.func, inst, self.target)).flatten()
        };
        let Some(own) = place(at) else { return };
        let start = self.start_of(at);
        let is_neighbour = |&other: &usize| {
            place(other).is_some_and(|it| it.is_followed_by(own) || own.is_followed_by(it))
        };
        let mut passed = (start.saturating_sub(REACH)..start)
            .rev()
            .take_while(|&other| self.can_hoist_past(at, other));
        if let Some(other) = passed.find(is_neighbour).filter(|&other| other + 1 < start) {
            self.hoist(at, other + 1);
        }
    }

    /// Puts something else between float arithmetic and an instruction that needs it at once.
    fn fill_stall(&mut self, at: usize) {
        let (func, source) = (self.func, self.nodes[at - 1].inst);
        if is_float_arithmetic(func, source) && self.depends_on(self.nodes[at].inst, source) {
            let is_filler = |&from: &usize| {
                let inst = self.nodes[from].inst;
                matches!(func[inst].ty, Type::F32 | Type::F64)
                    && !self.depends_on(inst, source)
                    && (at..self.start_of(from)).all(|other| self.can_hoist_past(from, other))
            };
            if let Some(from) = (at + 1..(at + REACH).min(self.nodes.len() - 1)).find(is_filler) {
                self.hoist(from, at);
            }
        }
    }
}
