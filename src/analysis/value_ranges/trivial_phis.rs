//! Removes what would hide ranges: trivial phis, which are block parameters that have one value
//! besides themselves, and unreachable blocks.
//!
//! ```text
//! jump loop(x); loop(p): use p; jump loop(p)    =>    jump loop; loop: use x; jump loop
//! ```

use crate::analysis::{Cfg, SsaGraph};
use cranelift_codegen::ir::{Block, Function, Value};
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};

/// Cranelift's own pass goes on until nothing changes, which is quadratic in a nest of loops.
const ROUNDS: usize = 8;

type Replacements = SecondaryMap<Value, PackedOption<Value>>;

fn resolve(same: &mut Replacements, mut value: Value) -> Value {
    while let Some(next) = same[value].expand() {
        let beyond = same[next].expand().unwrap_or(next);
        (same[value], value) = (beyond.into(), beyond);
    }
    value
}

pub fn remove_trivial_phis(func: &mut Function) {
    alias_trivial_phis(func);
    func.dfg.resolve_all_aliases();
}

pub(crate) fn alias_trivial_phis(func: &mut Function) {
    let graph = SsaGraph::without_offsets(func);
    let blocks = graph.cfg.order[1..].iter();
    let mut params: Vec<_> = blocks.flat_map(|&it| func.dfg.block_params(it)).copied().collect();
    let mut same = Replacements::new();
    for _ in 0..ROUNDS {
        // Going backwards clears inner loops for outer ones, and going forwards clears chains.
        params.reverse();
        let before = params.len();
        params.retain(|&param| {
            let sources = graph.sources(param, false).chain(graph.sources(param, true));
            let mut others = sources
                .map(|it| resolve(&mut same, func.dfg.resolve_aliases(it)))
                .filter(|&it| it != param);
            let only = others.next().filter(|&first| others.all(|it| it == first));
            same[param] = only.into();
            only.is_none()
        });
        if params.len() == before {
            break;
        }
    }

    let cfg = graph.cfg;
    remove_unreachable(func, &cfg);
    let blocks = cfg.order[1..].iter();
    let mut trivial: Vec<_> = blocks.flat_map(|&it| func.dfg.block_params(it)).copied().collect();
    trivial.retain(|&param| same[param].is_some());
    if !trivial.is_empty() {
        retain_params(func, |param| same[param].is_none());
    }
    trivial
        .into_iter()
        .for_each(|param| func.dfg.change_to_alias(param, resolve(&mut same, param)));
}

pub(crate) fn remove_unreachable(func: &mut Function, cfg: &Cfg<Block>) {
    let layout = &mut func.layout;
    for block in Vec::from_iter(layout.blocks().filter(|&block| !cfg.is_reachable(block))) {
        while let Some(inst) = layout.first_inst(block) {
            layout.remove_inst(inst);
        }
        layout.remove_block(block);
    }
}

/// Removes the other parameters and their arguments, but for the function's own.
pub(crate) fn retain_params(func: &mut Function, keep: impl Fn(Value) -> bool) {
    let (dfg, layout) = (&mut func.stencil.dfg, &func.stencil.layout);
    for last in layout.blocks().filter_map(|block| layout.last_inst(block)) {
        for call in
            dfg.insts[last].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
        {
            let to = call.block(&dfg.value_lists);
            for index in (0..call.len(&dfg.value_lists)).rev() {
                if !keep(dfg.blocks[to].params(&dfg.value_lists)[index]) {
                    call.remove(index, &mut dfg.value_lists);
                }
            }
        }
    }
    for block in layout.blocks().skip(1) {
        for index in (0..dfg.num_block_params(block)).rev() {
            let param = dfg.block_params(block)[index];
            if !keep(param) {
                dfg.remove_block_param(param);
            }
        }
    }
}
