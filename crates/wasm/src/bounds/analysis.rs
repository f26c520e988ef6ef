//! Finding the accesses that cannot be out of bounds.
//!
//! A walk over the dominator tree gives each value a range, and narrows it by the branches taken
//! and the checks passed. A loop's variables start with no bound but what their steps give. Each
//! further walk assumes only what the last one proved, so stopping after any walk is sound.

use super::facts::{Extent, Facts};
use super::flow::{Flow, destinations, passed};
use super::induction::Induction;
use super::shadow_stack;
use crate::emit::Site;
use crate::layout::Space;
use crate::program::{Body, Routine};
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, InstructionData, Value};
use cranelift_codegen::loop_analysis::Loop;
use cranelift_mcu::analysis::Range;
use cranelift_mcu::ext::Unchecked;
use smallvec::SmallVec;

/// Enough for a pointer that an inner loop advances for an outer one.
const WALKS: usize = 3;

/// A load or store of a linear memory.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    /// Its address, as WebAssembly has it.
    pub index: Value,
    /// What that is a constant distance from, unless it is constant.
    pub root: Option<Value>,
    /// From the index to the last byte, past the instruction's own offset.
    pub extent: Extent,
    /// How many bytes it reads or writes.
    pub bytes: u8,
    /// The range of the index, before any check.
    pub range: Range,
    pub proved: bool,
}

impl Access {
    /// The distance from the root to the first byte, modulo 2^32.
    pub fn displacement(&self) -> u32 {
        self.extent.start.wrapping_add((self.extent.length - u64::from(self.bytes)) as u32)
    }
}

/// A direct call, with the ranges of its arguments.
pub(super) struct Call {
    pub inst: Inst,
    pub callee: Routine,
    pub arguments: SmallVec<[Range; 4]>,
}

#[derive(Default)]
pub(super) struct Findings {
    /// In the order of [`Flow::order`].
    pub accesses: Vec<Access>,
    pub calls: Vec<Call>,
    /// The branches that can go only one way. What lies the other way has no findings.
    pub decided: Vec<(Inst, BlockCall)>,
    /// The shifts and divisions that never meet an edge case.
    pub unchecked: Vec<(Inst, Unchecked)>,
}

/// What a function may take for granted.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    pub memories: &'a [Space],
    pub params: &'a [Range],
}

pub(super) struct Analysis<'a> {
    body: &'a Body,
    given: Given<'a>,
    facts: Facts<'a>,
    /// For each parameter, what this walk has seen on forward edges and on edges back.
    entering: SecondaryMap<Value, Option<Range>>,
    returning: SecondaryMap<Value, Option<Range>>,
    drifts: SecondaryMap<Value, Range>,
    /// The blocks that this walk has found a way into.
    reached: EntitySet<Block>,
    pub findings: Findings,
}

/// The address and offset of a load or store.
pub(super) fn operands(func: &Function, inst: Inst) -> (Value, u32) {
    match func.dfg.insts[inst] {
        InstructionData::Load { arg: index, offset, .. }
        | InstructionData::Store { args: [_, index], offset, .. } => {
            (index, i32::from(offset) as u32)
        }
        _ => unreachable!("an access is a load or a store"),
    }
}

pub(super) fn analyze<'a>(body: &'a Body, flow: &'a Flow, given: Given<'a>) -> Analysis<'a> {
    let (entering, returning, reached, findings) = Default::default();
    let drifts = SecondaryMap::with_default(Range::full(32));
    let facts = Facts::new(&body.func, flow);
    let mut analysis =
        Analysis { body, given, facts, entering, returning, drifts, reached, findings };
    for _ in 0..if flow.loops.loops().next().is_some() { WALKS } else { 1 } {
        analysis.walk();
    }
    analysis
}

impl Analysis<'_> {
    /// A loop, with the facts of this point of the walk. Afterwards, those that hold everywhere.
    pub fn induction(&self, of: Loop) -> Induction<'_> {
        Induction { facts: &self.facts, drifts: &self.drifts, of }
    }

    fn walk(&mut self) {
        self.findings = Findings::default();
        self.reached.clear();
        let mut marks = Vec::new();
        for &(block, depth) in &self.facts.flow.order {
            marks.drain(depth..).take(1).for_each(|mark| self.facts.forget(mark));
            marks.push(self.facts.mark());
            if depth == 0 || self.reached.contains(block) {
                self.enter(block);
                self.body.func.layout.block_insts(block).for_each(|inst| self.visit(inst));
            }
        }
        self.facts.forget(0);
    }

    fn enter(&mut self, block: Block) {
        let Facts { func, flow, .. } = self.facts;
        let mut predecessors = flow.cfg.pred_iter(block);
        if let (Some(only), None) = (predecessors.next(), predecessors.next())
            && let InstructionData::Brif { arg, blocks, .. } = func.dfg.insts[only.inst]
            && let [then, otherwise] = blocks.map(|call| call.block(&func.dfg.value_lists))
            && then != otherwise
        {
            self.facts.assume(arg, block == then);
        }

        let params = func.dfg.block_params(block).iter().copied();
        if func.layout.entry_block() == Some(block) {
            params
                .zip(self.given.params)
                .for_each(|(param, &range)| self.facts.define(param, range));
            return;
        }
        let words = params.filter(|&param| func.dfg.value_type(param) == I32);
        let Some(of) = flow.loops.is_loop_header(block) else {
            words.for_each(|param| {
                self.facts.define(param, self.entering[param].take().unwrap_or(Range::full(32)))
            });
            return;
        };
        let induction = self.induction(of);
        let turns = induction.turns();
        let drift = |step: Range| match turns {
            Some(turns) => step.repeated(turns),
            None => Range::aligned(32, step.trailing_zeros()),
        };
        let drifts: Vec<_> = words
            .map(|param| (param, induction.step(param).map_or(Range::full(32), drift)))
            .collect();
        for (param, drift) in drifts {
            let [first, later] = [&mut self.entering, &mut self.returning]
                .map(|seen| seen[param].take().unwrap_or(Range::full(32)));
            self.facts.define(param, first.add(drift).meet(first.join(later)));
            self.drifts[param] = drift;
        }
    }

    fn visit(&mut self, inst: Inst) {
        let Facts { func, flow, .. } = self.facts;
        let mut known = None;
        match self.body.sites[inst] {
            Site::Access { memory, bytes, guarded } => self.access(inst, memory, bytes, guarded),
            Site::Call(callee) => {
                let arguments =
                    func.dfg.inst_args(inst).iter().map(|&value| self.facts.range(value)).collect();
                self.findings.calls.push(Call { inst, callee, arguments });
            }
            Site::StackPointer { frame, top } => known = Some(shadow_stack::range(frame, top)),
            Site::Global(_) | Site::Other => {}
        }
        if let [result] = *func.dfg.inst_results(inst)
            && func.dfg.value_type(result) == I32
            && flow.offset(result).root == Some(result)
        {
            let range = known.unwrap_or_else(|| self.facts.evaluate(inst));
            self.facts.define(result, range);
            self.findings
                .unchecked
                .extend(self.facts.without_edge_cases(inst).map(|it| (inst, it)));
        }

        let only = match func.dfg.insts[inst] {
            InstructionData::Brif { arg, .. } => {
                [false, true].into_iter().position(|truth| !self.facts.allows(arg, truth))
            }
            _ => None,
        };
        self.findings.decided.extend(only.map(|index| (inst, destinations(func, inst)[index])));
        for (index, call) in destinations(func, inst).iter().enumerate() {
            if only.is_some_and(|only| only != index) {
                continue;
            }
            self.reached.insert(call.block(&func.dfg.value_lists));
            if call.len(&func.dfg.value_lists) == 0 {
                continue;
            }
            let mark = self.facts.mark();
            if let InstructionData::Brif { arg, .. } = func.dfg.insts[inst] {
                self.facts.assume(arg, index == 0);
            }
            let back =
                flow.dominators.dominates(call.block(&func.dfg.value_lists), inst, &func.layout);
            for (param, value) in passed(func, call) {
                let seen =
                    if back { &mut self.returning[param] } else { &mut self.entering[param] };
                let range = self.facts.range(value);
                *seen = Some(seen.map_or(range, |seen| seen.join(range)));
            }
            self.facts.forget(mark);
        }
    }

    fn access(&mut self, inst: Inst, memory: u32, bytes: u8, guarded: bool) {
        let (index, offset) = operands(self.facts.func, inst);
        let (space, split) = (self.given.memories[memory as usize], self.facts.flow.offset(index));
        let extent =
            Extent { memory, start: split.offset, length: u64::from(offset) + u64::from(bytes) };
        let (root, range) = (split.root, self.facts.range(index));
        let proved = guarded
            || range.most() as u64 + extent.length <= space.least.into()
            || root.is_some_and(|root| self.facts.is_checked(root, extent));
        self.findings.accesses.push(Access { inst, index, root, extent, bytes, range, proved });
        if let Some(root) = root.filter(|_| !proved) {
            self.facts.set_checked(root, extent);
            self.facts.narrow(
                index,
                Range::between(32, 0, u64::from(space.most).saturating_sub(extent.length) as i64),
            );
        }
    }
}
