//! Drops the parameters that a private function does not use, and their arguments.

use crate::calls::CallGraph;
use crate::emit::Site;
use crate::program::{Body, Routine};
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Signature};

pub(crate) fn drop_unused(graph: &CallGraph, bodies: &mut [Body]) {
    // For each body, the signature that it has now, and the places that were dropped from it.
    let mut changes: Vec<Option<(Signature, Vec<usize>)>> = vec![None; bodies.len()];
    // Callees come first, so that a parameter which was only passed on goes as well.
    for &index in graph.top_down().iter().rev() {
        let Body { routine, func, sites, .. } = &mut bodies[index];
        for (inst, site) in sites.iter() {
            if let Site::Call(callee) = *site
                && let Some(Some((signature, dropped))) = graph.index(callee).map(|it| &changes[it])
            {
                drop_arguments(func, inst, signature, dropped);
            }
        }
        if matches!(routine, Routine::Function(_) | Routine::Dispatch { .. })
            && !graph.is_reentered(index)
        {
            let dropped = drop_params(func);
            changes[index] = (!dropped.is_empty()).then(|| (func.signature.clone(), dropped));
        }
    }
}

/// Gives the places of the parameters that it dropped, from the last.
fn drop_params(func: &mut Function) -> Vec<usize> {
    let insts = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
    let mut used = EntitySet::new();
    insts.flat_map(|inst| func.dfg.inst_values(inst)).for_each(|value| _ = used.insert(value));
    let entry = func.layout.entry_block().expect("a function has an entry");
    let params = func.dfg.block_params(entry).to_vec();
    let dropped: Vec<_> =
        (0..params.len()).rev().filter(|&at| !used.contains(params[at])).collect();
    for &place in &dropped {
        func.dfg.remove_block_param(params[place]);
        func.signature.params.remove(place);
    }
    dropped
}

fn drop_arguments(func: &mut Function, call: Inst, signature: &Signature, dropped: &[usize]) {
    let dfg = &mut func.dfg;
    let InstructionData::Call { args, func_ref, .. } = &mut dfg.insts[call] else {
        unreachable!("a call site is a direct call")
    };
    dropped.iter().for_each(|&place| args.remove(place, &mut dfg.value_lists));
    dfg.signatures[dfg.ext_funcs[*func_ref].signature] = signature.clone();
}
