//! Drops the results of a private function if no call uses any. Callers come first, so that a result
//! which was only passed on goes as well.
//!
//! ```text
//! f() { g(); }                     f() { g(); }
//! g() { h(); return a / 7 }   =>   g() { h(); }
//! ```

use super::{Program, instructions, own_signature};
use cranelift_codegen::ir::{ArgumentPurpose, InstructionData, Opcode};
use cranelift_entity::EntitySet;

pub fn run(program: &mut Program) {
    if !program.is_naive() {
        return;
    }
    let graph = program.call_graph();
    let mut is_unused = program.reshapable(&graph);
    let mut calls = vec![Vec::new(); program.functions.len()];
    for &index in graph.bottom_up().iter().rev() {
        let (func, is_naive) = (&program.functions[index].func, program.functions[index].is_naive);
        let returns = &func.signature.returns;
        let is_tail_call = |inst| {
            matches!(func.dfg.insts[inst].opcode(), Opcode::ReturnCall | Opcode::ReturnCallIndirect)
        };
        if is_unused[index]
            && is_naive
            && !returns.is_empty()
            && returns
                .iter()
                .chain(&func.signature.params)
                .all(|it| it.purpose == ArgumentPurpose::Normal)
            && !instructions(func).any(is_tail_call)
            && program.body(index).is_analysable()
        {
            for &(caller, call) in &calls[index] {
                let caller: &mut super::Definition = &mut program.functions[caller];
                own_signature(&mut caller.func, call).returns.clear();
                caller.func.dfg.clear_results(call);
            }
            let func = &mut program.functions[index].func;
            func.signature.returns.clear();
            for inst in Vec::from_iter(instructions(func)) {
                if let InstructionData::MultiAry { opcode: Opcode::Return, args } =
                    &mut func.dfg.insts[inst]
                {
                    *args = Default::default();
                }
            }
            program.body(index).remove_dead_code();
        }
        let func = &program.functions[index].func;
        let mut used = EntitySet::with_capacity(func.dfg.num_values());
        for value in instructions(func).flat_map(|inst| func.dfg.inst_values(inst)) {
            used.insert(func.dfg.resolve_aliases(value));
        }
        for (call, callee) in graph.calls_in(index) {
            let is_tail_call = func.dfg.insts[call].opcode() != Opcode::Call;
            is_unused[callee] &=
                !is_tail_call && func.dfg.inst_results(call).iter().all(|&it| !used.contains(it));
            calls[callee].push((index, call));
        }
    }
}
