//! Loop versioning: a nest of loops without checks behind a guard, and a cold copy with them.
//!
//! ```text
//! loop(p): check p; load p; ...        if guard(p, trips) { loop(p): load p; ... }
//!                                      else { loop(p): check p; load p; ... }
//! ```

use super::accesses::Access;
use super::checks::Writer;
use super::guard::Guard;
use crate::emit::{Alignment, Site};
use crate::layout::Space;
use crate::program::Body;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{
    Block, DataFlowGraph, Function, Inst, InstBuilder, InstructionData, Opcode, Value,
};
use cranelift_mcu::analysis::value_ranges::ValueRanges;
use cranelift_mcu::analysis::{Cfg, Loop};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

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
    /// Whether an inner loop has checks that the guard does not remove.
    pub leaves_checks: bool,
}

/// The outermost loops, with at most `height` levels inside them, that are worth two versions.
pub(super) fn candidates(
    ranges: &ValueRanges,
    accesses: &[Access],
    memories: &[Space],
    height: u32,
) -> Vec<Candidate> {
    let (func, cfg) = (ranges.graph.func, &ranges.graph.cfg);
    let mut unproved = FxHashMap::<Block, Vec<&Access>>::default();
    let gains = |it: &&Access| {
        let space = memories[it.extent.memory as usize];
        (it.is_tested || it.alignment == Alignment::Wanted)
            && (!space.is_paged || space.window.is_some())
    };
    for access in accesses.iter().filter(gains) {
        let block = func.layout.inst_block(access.inst).expect("an access is in a block");
        unproved.entry(block).or_default().push(access);
    }
    let unproved_in = |lp| cfg.loop_blocks(lp).iter().filter_map(|it| unproved.get(it)).flatten();
    let innermost: FxHashSet<Loop> = cfg.low_loops(0).into_iter().collect();
    let candidate = |lp: Loop| {
        let (blocks, mut entries) = (cfg.loop_blocks(lp), cfg.loop_entries(lp));
        let entry = func.layout.last_inst(entries.next().filter(|_| entries.next().is_none())?)?;
        let insts = || blocks.iter().flat_map(|&block| func.layout.block_insts(block));
        // A call could change what a guard has found of a window.
        let is_plain = func.dfg.insts[entry].opcode() == Opcode::Jump
            && !func.layout.is_cold(blocks[0])
            && !insts().any(|inst| func.dfg.insts[inst].opcode().is_call());
        let guard =
            Guard::plan(ranges, is_plain.then_some(lp)?, unproved_in(lp).copied(), memories)?;
        let covered: FxHashSet<Inst> = guard.covered.iter().map(|it| it.0).collect();
        // For each inner loop that has checks, whether they all go.
        let cleared: Vec<bool> = (blocks[1..].iter())
            .filter_map(|&block| cfg.headed_loop(block).filter(|it| innermost.contains(it)))
            .filter(|&inner| unproved_in(inner).next().is_some())
            .map(|inner| unproved_in(inner).all(|access| covered.contains(&access.inst)))
            .collect();
        let worthwhile = (innermost.contains(&lp) || cleared.contains(&true))
            && insts().count() <= INSTRUCTIONS_PER_CHECK * covered.len();
        let leaves_checks = cleared.contains(&false);
        worthwhile.then(|| Candidate { blocks: blocks.to_vec(), entry, guard, leaves_checks })
    };
    let mut taken = FxHashSet::default();
    let untaken = |lp: Loop| {
        let chosen = (!taken.contains(&cfg.loops[lp].header)).then(|| candidate(lp))??;
        taken.extend(chosen.blocks.iter().copied());
        Some(chosen)
    };
    cfg.low_loops(height).into_iter().rev().filter_map(untaken).take(MOST_LOOPS).collect()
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
        for &(inst, is_aligned) in &candidate.guard.covered {
            if let Site::Access { guarded, alignment, .. } = &mut body.sites[inst] {
                *guarded = true;
                *alignment = if is_aligned { Alignment::Proved } else { *alignment };
            }
        }
    }
}

/// Makes `entry` jump to a cold copy of a loop.
fn copy_loop(body: &mut Body, blocks: &[Block], entry: Inst) {
    let func = &mut body.func.stencil;
    let (mut copies, mut values) = (FxHashMap::default(), FxHashMap::default());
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
            let results = |inst| func.dfg.inst_results(inst).iter().copied();
            values.extend(results(inst).zip(results(clone)));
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

    repair_ssa(&mut body.func, blocks[0], &copies, &values);
}

/// Restores SSA form: gives the code after the two loops one name for each value of both.
///
/// A block is reached by its immediate dominator's definitions, unless that comes before the loops.
/// Then both lead to it, and it takes a parameter.
fn repair_ssa(
    func: &mut Function,
    header: Block,
    copies: &FxHashMap<Block, Block>,
    values: &FxHashMap<Value, Value>,
) {
    let cfg = Cfg::of(func);
    let mut is_copy = SecondaryMap::<Block, Option<bool>>::new();
    for (&block, &copy) in copies {
        (is_copy[block], is_copy[copy]) = (Some(false), Some(true));
    }
    let mut reaching = SecondaryMap::with_default(header);
    for &block in &cfg.order {
        let idom = cfg.idom(block);
        let is_own = is_copy[block].is_some() || idom != header && cfg.dominates(idom, header);
        reaching[block] = if is_own { block } else { reaching[idom] };
    }
    // The new parameters, in the order in which branches must give them.
    let (mut params, mut added) = (FxHashMap::default(), Vec::new());
    let mut name_in = |dfg: &mut DataFlowGraph, added: &mut Vec<_>, block: Block, value| {
        let block = reaching[block];
        match is_copy[block] {
            Some(false) => value,
            Some(true) => values[&value],
            None => *params.entry((block, value)).or_insert_with(|| {
                added.push((block, value));
                dfg.append_block_param(block, dfg.value_type(value))
            }),
        }
    };
    let (dfg, layout) = (&mut func.stencil.dfg, &func.stencil.layout);
    for &block in cfg.order.iter().filter(|&&block| is_copy[block].is_none()) {
        for inst in layout.block_insts(block) {
            let old: SmallVec<[_; 4]> = dfg.inst_values(inst).collect();
            let rename = |it| {
                if values.contains_key(&it) { name_in(dfg, &mut added, block, it) } else { it }
            };
            let new: SmallVec<[_; 4]> = old.into_iter().map(rename).collect();
            dfg.overwrite_inst_values(inst, new.into_iter());
        }
    }
    let mut next = 0;
    while let Some(&(block, value)) = added.get(next) {
        next += 1;
        for edges in cfg.preds(block).chunk_by(|a, b| a == b) {
            let name = name_in(dfg, &mut added, edges[0], value);
            let branch = &mut dfg.insts[layout.last_inst(edges[0]).expect("it branches")];
            for call in
                branch.branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            {
                if call.block(&dfg.value_lists) == block {
                    call.append_argument(name, &mut dfg.value_lists);
                }
            }
        }
    }
}
