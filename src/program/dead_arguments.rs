//! Dead argument elimination: drops the parameters that a private function does not use, and their
//! arguments. Callees come first, so that a parameter which was only passed on goes as well.
//!
//! ```text
//! f(a, b) = g(b, a)          f(b) = g(b)
//! g(x, y) = x + 1      =>    g(x) = x + 1
//! ```

use super::{Program, instructions, own_signature};
use cranelift_codegen::ir::{ArgumentPurpose, Function, InstructionData};
use rustc_hash::FxHashSet;

pub fn run(program: &mut Program) {
    let graph = program.call_graph();
    let reshapable = program.reshapable(&graph);
    let mut dropped = vec![Vec::new(); program.functions.len()];
    for &index in graph.bottom_up() {
        let func = &mut program.functions[index].func;
        let mut is_changed = false;
        for (call, callee) in graph.calls_in(index) {
            for &place in &dropped[callee] {
                own_signature(func, call).params.remove(place);
                let dfg = &mut func.stencil.dfg;
                if let InstructionData::Call { args, .. } = &mut dfg.insts[call] {
                    args.remove(place, &mut dfg.value_lists);
                }
                is_changed = true;
            }
        }
        if is_changed && program.functions[index].is_naive && program.body(index).is_analysable() {
            program.body(index).remove_dead_code();
        }
        if reshapable[index] {
            dropped[index] = drop_params(&mut program.functions[index].func);
        }
    }
}

/// Gives the places of the parameters that it dropped, from the last.
fn drop_params(func: &mut Function) -> Vec<usize> {
    let Some(entry) = func.layout.entry_block() else { return Vec::new() };
    let params = func.dfg.block_params(entry).to_vec();
    let is_normal =
        |&place: &usize| func.signature.params[place].purpose == ArgumentPurpose::Normal;
    let mut dropped: Vec<_> = (0..params.len()).rev().filter(is_normal).collect();
    // Most parameters are used early, which ends the search.
    let mut uses = instructions(func).flat_map(|inst| func.dfg.inst_values(inst));
    let mut unused: FxHashSet<_> = dropped.iter().map(|&place| params[place]).collect();
    while !unused.is_empty()
        && let Some(value) = uses.next()
    {
        unused.remove(&func.dfg.resolve_aliases(value));
    }
    drop(uses);
    dropped.retain(|&place| unused.contains(&params[place]));
    for &place in &dropped {
        func.dfg.remove_block_param(params[place]);
        func.signature.params.remove(place);
    }
    dropped
}
