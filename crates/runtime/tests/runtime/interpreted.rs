//! The routines' CLIF, run by cranelift-interpreter, so that a fault here is not a back end's.

use crate::operands::{self, Case};
use crate::reference::agrees;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{
    ExtFuncData, ExternalName, Function, InstBuilder, InstructionData, Opcode,
};
use cranelift_interpreter::environment::FunctionStore;
use cranelift_interpreter::interpreter::{Interpreter, InterpreterState};
use cranelift_interpreter::step::ControlFlow;
use cranelift_mcu::Target;
use cranelift_mcu::helpers::{Helper, Routine};
use cranelift_mcu_runtime::Library;

/// Turns intrinsics into instructions, and float arithmetic into the calls that it compiles to.
fn without_extensions(target: &Target, mut func: Function) -> Function {
    let insts: Vec<_> =
        func.layout.blocks().flat_map(|block| func.layout.block_insts(block)).collect();
    for inst in insts {
        let args = func.dfg.inst_args(inst).to_vec();
        match func.dfg.insts[inst] {
            InstructionData::Call { func_ref, .. } => {
                let name = func.dfg.ext_funcs[func_ref].name.display(None).to_string();
                if let Some(opcode) = name.strip_prefix("%mcu_unchecked_") {
                    let ty = func.dfg.value_type(args[0]);
                    func.replace(inst).Binary(opcode.parse().unwrap(), ty, args[0], args[1]);
                }
            }
            InstructionData::Binary { opcode: opcode @ (Opcode::Fadd | Opcode::Fmul), .. } => {
                let helper = Helper::find(
                    target,
                    Routine::Instruction(opcode, func.dfg.value_type(args[0])),
                )
                .unwrap();
                let (name, signature) = (
                    ExternalName::testcase(helper.name),
                    func.import_signature(helper.signature()),
                );
                let callee = func.import_function(ExtFuncData {
                    name,
                    signature,
                    colocated: true,
                    patchable: false,
                });
                func.replace(inst).call(callee, &args);
            }
            // The interpreter splits only 128-bit values.
            InstructionData::Unary { opcode: Opcode::Isplit, arg } => {
                let [low, high] = [0, 1].map(|index| func.dfg.inst_results(inst)[index]);
                let half = func.dfg.value_type(low);
                func.dfg.clear_results(inst);
                let mut at = FuncCursor::new(&mut func).at_inst(inst);
                let shifted = at.ins().ushr_imm_u(arg, i64::from(half.bits()));
                at.ins().with_result(low).ireduce(half, arg);
                at.ins().with_result(high).ireduce(half, shifted);
                at.remove_inst();
            }
            _ => {}
        }
    }
    func
}

fn check(target: &Target) {
    let library = Library::new(target);
    let prepare =
        |name| (format!("%{name}"), without_extensions(target, library.function(name).unwrap()));
    let functions: Vec<_> = library.names().map(prepare).collect();
    let mut store = FunctionStore::default();
    functions.iter().for_each(|(name, func)| store.add(name.clone(), func));
    let mut interpreter =
        Interpreter::new(InterpreterState::default().with_function_store(store.clone()));

    let mut checked = 0;
    for helper in Helper::all(target) {
        let name = format!("%{}", helper.name);
        let params = &store.get_by_name(&name).unwrap().signature.params;
        let is_wide = params.iter().any(|param| param.value_type.bits() == 128);
        for Case { args, results } in
            operands::cases(&helper, crate::cases(100) / if is_wide { 4 } else { 1 })
        {
            let typed = args.iter().zip(params).map(|(bits, param)| {
                DataValue::read_from_slice_le(&bits.to_le_bytes(), param.value_type)
            });
            let flow = interpreter.call_by_name(&name, &typed.collect::<Vec<_>>()).unwrap();
            let ControlFlow::Return(values) = flow else {
                panic!("{name}{args:x?} ended with {flow:?}")
            };
            for (value, wanted) in values.iter().zip(results) {
                let mut bytes = [0; 16];
                value.write_to_slice_le(&mut bytes);
                let found = u128::from_le_bytes(bytes);
                assert!(
                    agrees(helper.routine, value.ty(), found, wanted),
                    "{name}{args:x?} gave {found:x}, not {wanted:x}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 1000);
}

#[test]
fn thumb2() {
    check(&crate::target("thumbv7m-none-eabi", ""));
}

#[test]
fn thumb1() {
    check(&crate::target("thumbv6m-none-eabi", ""));
}

#[test]
fn msp430() {
    check(&crate::target("msp430-none-elf", ""));
}
