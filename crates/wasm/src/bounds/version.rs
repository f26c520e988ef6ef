//! Two versions of an innermost loop: one without checks behind a guard, and a cold one with them.
//!
//! ```text
//! loop(p): check p; load p; ...        if guard(p, trips) { loop(p): load p; ... }
//!                                      else { loop(p): check p; load p; ... }
//! ```

use super::accesses::Access;
use super::checks::Writer;
use super::guard::Guard;
use crate::emit::Site;
use crate::layout::Space;
use crate::program::Body;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{
    Block, BlockArg, Function, Inst, InstBuilder, InstructionData, Opcode, Value,
};
use cranelift_mcu::analysis::Loop;
use cranelift_mcu::analysis::value_ranges::ValueRanges;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Each copy costs a pass over its function.
const MOST_LOOPS: usize = 48;

/// How many instructions are worth copying to take one check out of a loop.
const INSTRUCTIONS_PER_CHECK: usize = 64;

pub(super) struct Candidate {
    /// The loop's blocks, each after the one that dominates it.
    blocks: Vec<Block>,
    /// The jump into the loop.
    entry: Inst,
    guard: Guard,
}

/// The loops that are worth two versions.
pub(super) fn candidates(
    ranges: &ValueRanges,
    accesses: &[Access],
    memories: &[Space],
) -> Vec<Candidate> {
    let (func, cfg) = (ranges.graph.func, &ranges.graph.cfg);
    let mut unproved = FxHashMap::<Option<Loop>, Vec<&Access>>::default();
    for access in accesses.iter().filter(|access| !access.proved) {
        let lp = func.layout.inst_block(access.inst).and_then(|block| cfg.innermost_loop(block));
        unproved.entry(lp).or_default().push(access);
    }
    let candidate = |lp: Loop| {
        let (blocks, mut entries) = (cfg.loop_blocks(lp), cfg.loop_entries(lp));
        let entry = func.layout.last_inst(entries.next().filter(|_| entries.next().is_none())?)?;
        let insts = || blocks.iter().flat_map(|&block| func.layout.block_insts(block));
        let guard = Guard::plan(&ranges.induction(lp), unproved.get(&Some(lp))?, memories)?;
        let worthwhile = func.dfg.insts[entry].opcode() == Opcode::Jump
            && insts().count() <= INSTRUCTIONS_PER_CHECK * guard.covered.len()
            && !insts().any(|inst| func.dfg.insts[inst].opcode().is_call());
        worthwhile.then(|| Candidate { blocks: blocks.to_vec(), entry, guard })
    };
    cfg.low_loops(0).into_iter().rev().filter_map(candidate).take(MOST_LOOPS).collect()
}

pub(super) fn apply(body: &mut Body, candidates: &[Candidate], memories: &[Space]) {
    // Copying renames values, so every guard is written while those of the plans still stand.
    let mut writer = Writer::new(&mut body.func);
    let branches: Vec<_> = (candidates.iter())
        .map(|candidate| {
            writer.go_before(candidate.entry);
            let passes = candidate.guard.emit(&mut writer, memories);
            let [fast, slow] = [(); 2].map(|()| writer.cursor.func.dfg.make_block());
            writer.cursor.ins().brif(passes, fast, &[], slow, &[]);
            writer.cursor.func.layout.split_block(fast, candidate.entry);
            writer.cursor.func.layout.append_block(slow);
            writer.cursor.func.layout.set_cold(slow);
            let jump = writer.cursor.func.dfg.clone_inst(candidate.entry);
            writer.cursor.func.layout.append_inst(jump, slow);
            jump
        })
        .collect();
    for (candidate, jump) in candidates.iter().zip(branches) {
        copy_loop(body, &candidate.blocks, jump);
        for &inst in &candidate.guard.covered {
            if let Site::Access { guarded, .. } = &mut body.sites[inst] {
                *guarded = true;
            }
        }
    }
}

/// Makes `entry` jump to a cold copy of a loop.
fn copy_loop(body: &mut Body, blocks: &[Block], entry: Inst) {
    let func = &mut body.func.stencil;
    let (mut copies, mut values) = (FxHashMap::default(), BTreeMap::new());
    let mut branches = vec![entry];
    for &block in blocks {
        let copy = func.dfg.make_block();
        func.layout.append_block(copy);
        func.layout.set_cold(copy);
        copies.insert(block, copy);
        for param in func.dfg.block_params(block).to_vec() {
            let ty = func.dfg.value_type(param);
            values.insert(param, func.dfg.append_block_param(copy, ty));
        }
        for inst in func.layout.block_insts(block).collect::<Vec<_>>() {
            let clone = func.dfg.clone_inst(inst);
            if let InstructionData::BranchTable { table, .. } = &mut func.dfg.insts[clone] {
                let mut data = func.dfg.jump_tables[*table].clone();
                data.all_branches_mut()
                    .iter_mut()
                    .for_each(|call| *call = call.deep_clone(&mut func.dfg.value_lists));
                *table = func.dfg.jump_tables.push(data);
            }
            func.layout.append_inst(clone, copy);
            func.srclocs[clone] = func.srclocs[inst];
            body.sites[clone] = body.sites[inst];
            func.dfg.map_inst_values(clone, |value| values.get(&value).copied().unwrap_or(value));
            values.extend(
                func.dfg
                    .inst_results(inst)
                    .iter()
                    .copied()
                    .zip(func.dfg.inst_results(clone).iter().copied()),
            );
        }
        branches.extend(func.layout.last_inst(copy));
    }
    for branch in branches {
        let dfg = &mut func.dfg;
        for call in dfg.insts[branch]
            .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
        {
            if let Some(&copy) = copies.get(&call.block(&dfg.value_lists)) {
                call.set_block(copy, &mut dfg.value_lists);
            }
        }
    }

    let mut versions: FxHashMap<_, _> = copies.keys().map(|&block| (block, false)).collect();
    versions.extend(copies.values().map(|&copy| (copy, true)));
    let mut uses = BTreeMap::<Value, Vec<Inst>>::new();
    for inst in func
        .layout
        .blocks()
        .filter(|block| !versions.contains_key(block))
        .flat_map(|block| func.layout.block_insts(block))
    {
        func.dfg
            .inst_values(inst)
            .filter(|value| values.contains_key(value))
            .for_each(|value| uses.entry(value).or_default().push(inst));
    }
    let cfg = ControlFlowGraph::with_function(&body.func);
    for (value, users) in uses {
        let (func, copy) = (&mut body.func, values[&value]);
        let (known, unfilled) = Default::default();
        Joiner { func, cfg: &cfg, versions: &versions, value, copy, known, unfilled }
            .rewrite(&users);
    }
}

/// Gives the code after the two loops one name for a value that each of them defines.
struct Joiner<'a> {
    func: &'a mut Function,
    cfg: &'a ControlFlowGraph,
    /// The blocks of both loops, and whether each is the copy's.
    versions: &'a FxHashMap<Block, bool>,
    value: Value,
    /// Its name in the copy.
    copy: Value,
    /// Its name in each other block.
    known: FxHashMap<Block, Value>,
    /// The blocks with a new parameter that their predecessors do not give yet.
    unfilled: Vec<Block>,
}

impl Joiner<'_> {
    fn rewrite(mut self, users: &[Inst]) {
        for &user in users {
            let name =
                self.name_in(self.func.layout.inst_block(user).expect("a user is in the layout"));
            self.func
                .dfg
                .map_inst_values(user, |value| if value == self.value { name } else { value });
        }
        while let Some(block) = self.unfilled.pop() {
            for predecessor in self.cfg.pred_iter(block) {
                let name = self.name_in(predecessor.block);
                let dfg = &mut self.func.dfg;
                for call in dfg.insts[predecessor.inst]
                    .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
                {
                    if call.block(&dfg.value_lists) == block {
                        call.append_argument(BlockArg::Value(name), &mut dfg.value_lists);
                    }
                }
            }
        }
    }

    fn name_in(&mut self, mut block: Block) -> Value {
        let mut passed = Vec::new();
        let name = loop {
            if let Some(&copied) = self.versions.get(&block) {
                break if copied { self.copy } else { self.value };
            }
            if let Some(&name) = self.known.get(&block) {
                break name;
            }
            passed.push(block);
            let mut predecessors = self.cfg.pred_iter(block);
            if let (Some(only), None) = (predecessors.next(), predecessors.next()) {
                block = only.block;
            } else {
                self.unfilled.push(block);
                let ty = self.func.dfg.value_type(self.value);
                break self.func.dfg.append_block_param(block, ty);
            }
        };
        self.known.extend(passed.into_iter().map(|block| (block, name)));
        name
    }
}
