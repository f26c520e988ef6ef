//! Simplifies control flow: merges each block into its only predecessor, leads an edge past a branch
//! that its constant settles, and makes selects of branches whose arms do next to nothing.
//!
//! ```text
//! brif c, b1, b2(y)
//! b1: jump b2(x + 1)    =>    z = select c, x + 1, y
//! b2(z):
//! ```

use super::Body;
use super::cost::UNIT;
use super::duplicate::Duplicator;
use super::memory::{definition, integer};
use crate::analysis::{Cfg, destinations};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, BlockArg, BlockCall, Function, Inst, InstBuilder, InstructionData, Opcode, Value,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// The most instructions, constants among them, of a block that is copied or run in any case.
const SHORT: usize = 8;

/// What may be done for a select whichever way it goes.
const SELECT_WORK: u32 = 3 * UNIT;

type PredCounts = SecondaryMap<Block, usize>;

/// One way out of a branch, up to where the two meet.
struct Arm {
    block: Option<Block>,
    join: Block,
    arguments: SmallVec<[Value; 4]>,
}

pub(super) fn terminator(func: &Function, block: Block) -> Inst {
    func.layout.last_inst(block).expect("a block has a terminator")
}

pub(super) fn arguments(func: &Function, call: BlockCall) -> SmallVec<[Value; 4]> {
    call.args(&func.dfg.value_lists).filter_map(|it| it.as_value()).collect()
}

fn is_short(func: &Function, block: Block) -> bool {
    func.layout.block_insts(block).nth(SHORT).is_none()
}

impl Body<'_> {
    pub fn form_selects(&mut self) {
        self.merge_blocks(true);
    }

    pub(super) fn merge_blocks(&mut self, makes_selects: bool) {
        let (cfg, mut preds) = (Cfg::of(self.func), PredCounts::new());
        cfg.order.iter().for_each(|&block| preds[block] = cfg.preds(block).len());
        let merge_all = |func: &mut Function, preds: &PredCounts| {
            for &block in &cfg.order {
                while func.layout.is_block_inserted(block)
                    && absorb(func, block, |next| preds[next] == 1)
                {}
            }
        };
        merge_all(self.func, &preds);
        let mut is_changed = false;
        // Inner branches first, so that what is left of one may be an arm of the next.
        for &block in cfg.order.iter().rev().filter(|_| makes_selects) {
            if self.func.layout.is_block_inserted(block)
                && let Some(join) = self.make_selects(block, &preds)
            {
                (preds[join], is_changed) = (preds[join] - 1, true);
                let is_short = is_short(self.func, join);
                absorb(self.func, block, |next| preds[next] == 1 && is_short);
            }
        }
        if is_changed {
            merge_all(self.func, &preds);
        }
        self.resolve_aliases();
    }

    fn arm(&self, call: BlockCall, preds: &PredCounts) -> Arm {
        let (func, block) = (&*self.func, call.block(&self.func.dfg.value_lists));
        let is_free = |inst: Inst| {
            self.is_removable(inst)
                && !func.dfg.insts[inst].opcode().can_load()
                && !func.dfg.insts[inst].opcode().is_call()
        };
        if let InstructionData::Jump { destination, .. } = func.dfg.insts[terminator(func, block)]
            && preds[block] == 1
            && func.dfg.num_block_params(block) == 0
            && !func.layout.is_cold(block)
            && is_short(func, block)
            && func.layout.block_insts(block).rev().skip(1).all(is_free)
        {
            let join = destination.block(&func.dfg.value_lists);
            return Arm { block: Some(block), join, arguments: arguments(func, destination) };
        }
        Arm { block: None, join: block, arguments: arguments(func, call) }
    }

    /// Gives the block where the arms met.
    fn make_selects(&mut self, block: Block, preds: &PredCounts) -> Option<Block> {
        let branch = terminator(self.func, block);
        let InstructionData::Brif { arg: condition, blocks, .. } = self.func.dfg.insts[branch]
        else {
            return None;
        };
        let [then, otherwise] = blocks.map(|call| self.arm(call, preds));
        (then.join == otherwise.join).then_some(())?;
        let (func, arms) = (&*self.func, [then.block, otherwise.block].into_iter().flatten());
        let moved = Vec::from_iter(arms.clone().flat_map(|arm| {
            func.layout.block_insts(arm).filter(move |&it| it != terminator(func, arm))
        }));
        let pairs = then.arguments.iter().zip(&otherwise.arguments);
        let is_same =
            |a: Value, b: Value| func.dfg.resolve_aliases(a) == func.dfg.resolve_aliases(b);
        let pairs = Vec::from_iter(pairs.map(|(&a, &b)| (a, (!is_same(a, b)).then_some(b))));
        let chosen =
            pairs.iter().filter(|pair| pair.1.is_some()).map(|pair| func.dfg.value_type(pair.0));
        let selects: u32 = chosen
            .map(|ty| if ty.is_vector() { 8 } else { ty.bytes().div_ceil(self.model.word_bytes()) })
            .sum();
        let work: u32 = moved.iter().map(|&inst| self.estimator().instruction(inst)).sum();
        // Without predication a select is a branch again, so it must not bring work with it.
        (selects <= 1 && work <= if self.model.predication { SELECT_WORK } else { 0 })
            .then_some(())?;

        for inst in moved {
            self.func.layout.remove_inst(inst);
            self.func.layout.insert_inst(inst, branch);
            self.tracker.iter_mut().for_each(|tracker| tracker.place_at(inst, branch));
        }
        for arm in arms {
            let jump = terminator(self.func, arm);
            self.func.layout.remove_inst(jump);
            self.func.layout.remove_block(arm);
        }
        let mut cursor = FuncCursor::new(self.func).at_inst(branch);
        cursor.use_srcloc(branch);
        let select = |(a, b): (Value, Option<Value>)| {
            BlockArg::Value(b.map_or(a, |b| cursor.ins().select(condition, a, b)))
        };
        let arguments = Vec::from_iter(pairs.into_iter().map(select));
        self.func.replace(branch).jump(then.join, &arguments);
        Some(then.join)
    }

    /// Gives a copy of a block to each edge that settles its branch, and says whether there was one.
    pub(super) fn thread_jumps(&mut self) -> bool {
        let (cfg, mut duplicator) = (Cfg::of(self.func), Duplicator::default());
        for &block in
            cfg.order.iter().filter(|&&it| cfg.preds(it).len() > 1 && cfg.headed_loop(it).is_none())
        {
            let Some(place) = self.tested_param(block) else { continue };
            for pred in cfg.preds(block).chunk_by(|a, b| a == b).map(|edges| edges[0]) {
                let last = terminator(self.func, pred);
                for edge in 0..destinations(self.func, last).len().min(SHORT) {
                    let call = destinations(self.func, last)[edge];
                    if call.block(&self.func.dfg.value_lists) == block
                        && integer(self.func, arguments(self.func, call)[place]).is_some()
                    {
                        let (copy, dfg) =
                            (duplicator.copy(self.func, block), &mut self.func.stencil.dfg);
                        dfg.insts[last].branch_destination_mut(
                            &mut dfg.jump_tables,
                            &mut dfg.exception_tables,
                        )[edge]
                            .set_block(copy, &mut dfg.value_lists);
                    }
                }
            }
        }
        self.finish_copies(duplicator)
    }

    /// The parameter that a block does nothing but test.
    fn tested_param(&self, block: Block) -> Option<usize> {
        let (func, dfg) = (&*self.func, &self.func.dfg);
        let InstructionData::Brif { arg: mut tested, .. } = dfg.insts[terminator(func, block)]
        else {
            return None;
        };
        let is_constant = |&inst: &Inst| dfg.insts[inst].opcode() == Opcode::Iconst;
        is_short(func, block).then_some(())?;
        for inst in func.layout.block_insts(block).rev().skip(1).filter(|it| !is_constant(it)) {
            tested = match definition(func, tested)
                .filter(|_| dfg.inst_results(inst) == [tested])?
            {
                InstructionData::Unary {
                    opcode: Opcode::Uextend | Opcode::Sextend | Opcode::Ireduce,
                    arg,
                } => arg,
                InstructionData::IntCompare { args: [a, b], .. }
                | InstructionData::Binary { opcode: Opcode::Band | Opcode::Bxor, args: [a, b] } => {
                    integer(func, b).and(Some(a))?
                }
                _ => return None,
            };
            (dfg.value_type(tested).bits() <= 32).then_some(())?;
        }
        dfg.block_params(block).iter().position(|&param| param == tested)
    }
}

/// Appends to a block the one that it jumps to.
fn absorb(func: &mut Function, block: Block, may_go: impl Fn(Block) -> bool) -> bool {
    let jump = terminator(func, block);
    let InstructionData::Jump { destination, .. } = func.dfg.insts[jump] else { return false };
    let next = destination.block(&func.dfg.value_lists);
    if !may_go(next) || func.layout.is_cold(next) && !func.layout.is_cold(block) {
        return false;
    }
    let arguments = arguments(func, destination);
    let params = func.dfg.detach_block_params(next).as_slice(&func.dfg.value_lists).to_vec();
    params
        .into_iter()
        .zip(arguments)
        .for_each(|(param, value)| func.dfg.change_to_alias(param, value));
    func.layout.remove_inst(jump);
    while let Some(inst) = func.layout.first_inst(next) {
        func.layout.remove_inst(inst);
        func.layout.append_inst(inst, block);
    }
    func.layout.remove_block(next);
    true
}
