//! Interprocedural constant propagation: a parameter that every call gives the same constant becomes
//! that constant. Callers come first and are simplified, so that their own constants are passed on.
//!
//! ```text
//! f() = g(1) + g(1)          f() = g(1) + g(1)
//! g(x) = x ? a : b     =>    g(x) = a
//! ```

use super::Program;
use crate::scalar::Constant;
use cranelift_codegen::ir::ArgumentPurpose;

pub fn run(program: &mut Program) {
    if !program.is_naive() {
        return;
    }
    let graph = program.call_graph();
    // For each parameter, the one constant that the calls so far have passed.
    let mut passed: Vec<Option<Vec<Option<Constant>>>> = vec![None; program.functions.len()];
    for &index in graph.bottom_up().iter().rev() {
        let is_known = program.is_private(&graph, index) && !graph.is_cycle_entry(index);
        let is_naive = program.functions[index].is_naive;
        let mut body = program.body(index);
        if let Some(entry) = body.func.layout.entry_block().filter(|_| is_naive) {
            let constants = passed[index].take().filter(|_| is_known).unwrap_or_default();
            for (place, constant) in constants.iter().enumerate() {
                let is_normal =
                    body.func.signature.params[place].purpose == ArgumentPurpose::Normal;
                if let Some(constant) = constant.as_ref().filter(|_| is_normal) {
                    body.replace(body.func.dfg.block_params(entry)[place], constant);
                }
            }
            body.simplify();
        }
        for (call, callee) in graph.calls_in(index) {
            let func = &program.functions[index].func;
            if func.layout.inst_block(call).is_none() {
                continue;
            }
            let signature = func.dfg.call_signature(call).map(|it| &func.dfg.signatures[it]);
            let is_plain = signature == Some(&program.functions[callee].func.signature);
            let arguments = func
                .dfg
                .inst_args(call)
                .iter()
                .take_while(|_| is_plain)
                .copied()
                .collect::<Vec<_>>();
            let body = program.body(index);
            let constants = arguments.into_iter().map(|argument| body.constant(argument));
            let merged = match passed[callee].take() {
                Some(earlier) => earlier
                    .into_iter()
                    .zip(constants)
                    .map(|(a, b)| a.filter(|a| Some(a) == b.as_ref()))
                    .collect(),
                None => constants.collect(),
            };
            passed[callee] = Some(merged);
        }
    }
}
