//! Dead argument elimination: drops the parameters that a private function does not use, and their
//! arguments. Callees come first, so that a parameter which was only passed on goes as well.
//!
//! ```text
//! f(a, b) = g(b, a)          f(b) = g(b)
//! g(x, y) = x + 1      =>    g(x) = x + 1
//! ```

use super::{Program, instructions};
use crate::ext::Attribute::{Handler, HelperAbi, Interrupt, Params};
use cranelift_codegen::ir::{ArgumentPurpose, Function, Inst, InstructionData};
use rustc_hash::FxHashSet;

pub fn run(program: &mut Program) {
    let graph = program.call_graph();
    // Whether all calls to each function are of the plain kind.
    let mut is_plain = vec![true; program.functions.len()];
    for (caller, func) in program.functions.iter().map(|it| &it.func).enumerate() {
        for (inst, callee) in graph.calls_in(caller) {
            is_plain[callee] &= matches!(func.dfg.insts[inst], InstructionData::Call { .. })
                && func.dfg.call_signature(inst).map(|it| &func.dfg.signatures[it])
                    == Some(&program.functions[callee].func.signature);
        }
    }

    let mut dropped = vec![Vec::new(); program.functions.len()];
    for &index in graph.bottom_up() {
        let may_change =
            is_plain[index] && program.is_private(&graph, index) && !graph.is_cycle_entry(index);
        let function = &mut program.functions[index];
        for (call, callee) in graph.calls_in(index).filter(|it| !dropped[it.1].is_empty()) {
            drop_arguments(&mut function.func, call, &dropped[callee]);
        }
        let has_own_convention =
            |it: &_| matches!(it, Params(_) | HelperAbi | Interrupt | Handler(_));
        if may_change && !function.attributes.iter().any(has_own_convention) {
            dropped[index] = drop_params(&mut function.func);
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

fn drop_arguments(func: &mut Function, call: Inst, dropped: &[usize]) {
    let dfg = &mut func.stencil.dfg;
    let InstructionData::Call { args, func_ref, .. } = &mut dfg.insts[call] else {
        unreachable!("the callee is reached by plain calls alone")
    };
    // Other calls may share the reference and its signature, and are shortened in their own turn.
    let mut callee = dfg.ext_funcs[*func_ref].clone();
    let mut signature = dfg.signatures[callee.signature].clone();
    for &place in dropped {
        args.remove(place, &mut dfg.value_lists);
        signature.params.remove(place);
    }
    callee.signature = dfg.signatures.push(signature);
    *func_ref = dfg.ext_funcs.push(callee);
}
