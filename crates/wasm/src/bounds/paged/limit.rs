//! Keeping the window's limit in a register through a loop.
//!
//! Each block of the loop takes it as a parameter, and it is loaded again after what may change it.

use super::get;
use crate::bounds::checks::Writer;
use crate::paging::pager;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use cranelift_mcu::analysis::Cfg;
use cranelift_mcu::analysis::value_ranges::remove_trivial_phis;
use rustc_hash::FxHashSet;

/// The most levels inside a loop that carries the limit.
const HEIGHT: u32 = 2;

/// What the lowering has added that concerns the limit.
#[derive(Default)]
pub(super) struct Uses {
    pub loads: FxHashSet<Inst>,
    /// Calls that leave it alone.
    pub reads: FxHashSet<Inst>,
}

pub(super) fn promote(func: &mut Function, uses: &Uses) {
    let cfg = Cfg::of(func);
    let has_load = |&block: &Block| {
        !func.layout.is_cold(block)
            && func.layout.block_insts(block).any(|it| uses.loads.contains(&it))
    };
    let loops = cfg.low_loops(HEIGHT).into_iter().map(|lp| cfg.loop_blocks(lp));
    let carriers: FxHashSet<Block> =
        loops.filter(|it| it.iter().any(has_load)).flatten().copied().collect();
    if carriers.is_empty() {
        return;
    }
    let mut writer = Writer::new(func);
    for block in writer.cursor.func.layout.blocks().collect::<Vec<_>>() {
        let func = &mut *writer.cursor.func;
        let mut limit = carriers.contains(&block).then(|| func.dfg.append_block_param(block, I32));
        for inst in func.layout.block_insts(block).collect::<Vec<_>>() {
            let func = &mut *writer.cursor.func;
            if uses.loads.contains(&inst) {
                reuse(func, inst, &mut limit);
            } else if func.dfg.insts[inst].opcode().is_call() && !uses.reads.contains(&inst) {
                limit = None;
            }
        }
        pass_on(&mut writer, block, limit, &carriers);
    }
    func.dfg.resolve_all_aliases();
    remove_trivial_phis(func);
}

fn reuse(func: &mut Function, load: Inst, limit: &mut Option<Value>) {
    let loaded = func.dfg.first_result(load);
    let limit = *limit.get_or_insert(loaded);
    if limit != loaded {
        func.layout.remove_inst(load);
        func.dfg.clear_results(load);
        func.dfg.change_to_alias(loaded, limit);
    }
}

fn pass_on(writer: &mut Writer, block: Block, limit: Option<Value>, carriers: &FxHashSet<Block>) {
    let func = &*writer.cursor.func;
    if !func.block_successors(block).any(|next| carriers.contains(&next)) {
        return;
    }
    let branch = func.layout.last_inst(block).expect("it has successors");
    writer.go_before(branch);
    let limit = limit.unwrap_or_else(|| get(writer, pager::LIMIT));
    let dfg = &mut writer.cursor.func.stencil.dfg;
    for call in
        dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
    {
        if carriers.contains(&call.block(&dfg.value_lists)) {
            call.append_argument(limit, &mut dfg.value_lists);
        }
    }
}
