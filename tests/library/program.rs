//! The program stage, on what CLIF's text cannot say or is too long for.

use crate::support::{module, target};
use cranelift_codegen::ir::{Function, InstructionData};
use cranelift_module::{Linkage, Module};

/// `u0:N` names the function at that place. All but the last are local.
fn optimized(functions: Vec<Function>) -> Vec<Function> {
    let mut module = module(&target("thumbv7m-none-eabi opt_level=speed regalloc_checker=true"));
    let last = functions.len() - 1;
    let declare = |(index, func): (usize, Function)| {
        let linkage = if index == last { Linkage::Export } else { Linkage::Local };
        (module.declare_function(&format!("f{index}"), linkage, &func.signature).unwrap(), func)
    };
    let mut functions = functions.into_iter().enumerate().map(declare).collect();
    module.optimize_program(&mut functions).unwrap();
    functions.into_iter().map(|(_, func)| func).collect()
}

fn parse(text: &str) -> Function {
    cranelift_reader::parse_functions(text).unwrap().remove(0)
}

#[test]
fn dead_declarations_do_not_multiply_with_each_level_of_inlining() {
    let level = |index: usize| {
        let calls = "call fn0()\n".repeat(if index == 0 { 0 } else { 8 });
        let callee = index.saturating_sub(1);
        parse(&format!("function %f() {{\nfn0 = u0:{callee}()\nblock0:\n{calls}return\n}}"))
    };
    let left = optimized((0..7).map(level).collect());
    assert!(left.iter().map(|func| func.dfg.ext_funcs.len()).sum::<usize>() < 50_000);
}

#[test]
fn calls_that_share_their_handlers_pass_their_own_variables() {
    let mut func = parse(
        "function %f(i32, i32) -> i32 system_v {
            ss0 = explicit_slot 4
            sig0 = () system_v
            fn0 = %elsewhere sig0
        block0(v0: i32, v1: i32):
            v2 = stack_addr.i32 ss0
            brif v0, block1, block2
        block1:
            store v0, v2
            try_call fn0(), sig0, block3, [ default: block3 ]
        block2:
            store v1, v2
            try_call fn0(), sig0, block3, [ default: block3 ]
        block3:
            v3 = load.i32 v2
            return v3
        }",
    );
    let ends = Vec::from_iter(func.layout.blocks().filter_map(|it| func.layout.last_inst(it)));
    let shared = func.dfg.insts[ends[1]].exception_table().unwrap();
    let InstructionData::TryCall { exception, .. } = &mut func.dfg.insts[ends[2]] else { panic!() };
    *exception = shared;
    let text = optimized(vec![func])[0].to_string();
    assert!(text.contains("block3(v0)") && text.contains("block3(v1)"), "{text}");
}
