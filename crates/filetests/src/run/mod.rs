//! `test run`.

mod case;
mod driver;
mod nan;
mod throw;

use crate::clif::{self, Error, File, Function};
use crate::compile::{guarded, listing};
use crate::summary::Recorder;
use case::{Case, Expected};
use cranelift_codegen::ir::{self, Opcode, types};
use cranelift_mcu::{McuBuilder, McuModule, Target};
use cranelift_mcu_harness::{Board, Program, TooLarge};
use std::collections::HashMap;

/// Why a function's cases are not run.
#[derive(Clone)]
enum Obstacle {
    Skip(&'static str),
    Fail(Error),
}

type Obstacles<'a> = HashMap<&'a [u8], Obstacle>;

/// The functions go through the program stage if `as_program`.
pub(crate) fn test(file: &File, target: &Target, as_program: bool, recorder: &mut Recorder) {
    let mut obstacles = Obstacles::new();
    note(file, &mut obstacles, |function| skip_reason(function, target).map(Obstacle::Skip));
    let object = compile(file, target, as_program, &obstacles).or_else(|_| {
        // Find every function at fault, so that the rest still run.
        note(file, &mut obstacles, |function| listing(function, target).err().map(Obstacle::Fail));
        compile(file, target, as_program, &obstacles)
    });

    let (mut cases, foreign) = (Vec::new(), nan::is_for_others(&file.header));
    for function in &file.functions {
        let before = cases.len();
        for comment in &function.comments {
            match Case::parse(function, comment, foreign) {
                Ok(case) => cases.extend(case),
                Err(message) => recorder.fail(comment.line, 1, message),
            }
        }
        let count = cases.len() - before;
        match obstacles.get(function.name.as_bytes()) {
            Some(Obstacle::Fail(error)) => recorder.fail(error.line, count.max(1), &error.message),
            Some(Obstacle::Skip(_)) if count == 0 => {}
            Some(Obstacle::Skip(reason)) => {
                recorder.skip(function.line, count, format!("`{}` {reason}", function.name))
            }
            None => continue,
        }
        cases.truncate(before);
    }
    match object {
        Ok(_) if cases.is_empty() => {}
        Ok(object) => run(&Program::new(target).object(object), target, &cases, recorder),
        Err(error) => recorder.fail(error.line, cases.len().max(1), error.message),
    }
}

/// Adds what `check` finds in each function, and spreads it to the functions that refer to them.
fn note<'a>(
    file: &'a File,
    obstacles: &mut Obstacles<'a>,
    check: impl Fn(&Function) -> Option<Obstacle>,
) {
    let mut check: Option<&dyn Fn(&Function) -> _> = Some(&check);
    loop {
        let before = obstacles.len();
        for function in &file.functions {
            if !obstacles.contains_key(function.name.as_bytes()) {
                let inherited = function.references().find_map(|name| obstacles.get(name).cloned());
                let found = inherited.or_else(|| check?(function));
                obstacles.extend(found.map(|obstacle| (function.name.as_bytes(), obstacle)));
            }
        }
        check = None;
        if obstacles.len() == before {
            return;
        }
    }
}

fn skip_reason(function: &Function, target: &Target) -> Option<&'static str> {
    let clif = &function.clif;
    let mut instructions = clif.layout.blocks().flat_map(|block| clif.layout.block_insts(block));
    let is_wide = |address| clif.dfg.value_type(address) == types::I64;
    if instructions.any(|instruction| address(&clif.dfg, instruction).is_some_and(is_wide)) {
        return Some("needs 64-bit addresses");
    }
    let slot_bytes: u64 = clif.sized_stack_slots.values().map(|slot| u64::from(slot.size)).sum();
    (slot_bytes >> target.pointer_type().bits() != 0)
        .then_some("has stack slots that cannot fit in the address space")
}

/// The address that an instruction makes or uses.
fn address(dfg: &ir::DataFlowGraph, instruction: ir::Inst) -> Option<ir::Value> {
    use Opcode::*;
    let (arguments, results) = (dfg.inst_args(instruction), dfg.inst_results(instruction));
    match dfg.insts[instruction].opcode() {
        FuncAddr
        | StackAddr
        | SymbolValue
        | TlsValue
        | GetFramePointer
        | GetStackPointer
        | GetReturnAddress
        | GetPinnedReg
        | GetExceptionHandlerAddress => results.first(),
        CallIndirect | ReturnCallIndirect | TryCallIndirect | SetPinnedReg => arguments.first(),
        opcode if opcode.can_load() => arguments.first(),
        opcode if opcode.can_store() => arguments.last(),
        _ => None,
    }
    .copied()
}

fn module(target: &Target) -> anyhow::Result<McuModule> {
    Ok(McuModule::new(McuBuilder::new(
        target.clone(),
        "test",
        cranelift_module::default_libcall_names(),
    )?))
}

/// A test function's symbol, which clashes with none of the driver's or the runtime library's.
fn symbol(name: &str) -> String {
    format!("test.{name}")
}

/// The object that holds the functions without an obstacle.
fn compile(
    file: &File,
    target: &Target,
    as_program: bool,
    obstacles: &Obstacles,
) -> Result<Vec<u8>, Error> {
    let functions: Vec<_> = file
        .functions
        .iter()
        .filter(|function| !obstacles.contains_key(function.name.as_bytes()))
        .collect();
    guarded(1, || {
        let mut module = module(target).map_err(|error| Error::new(1, error))?;
        let mut declared = clif::declare(file, &functions, symbol, &mut module)?;
        let ids: Vec<_> = declared.iter().map(|&(id, _)| id).collect();
        let explain = |failure: cranelift_mcu::FunctionError| {
            let culprit = ids.iter().position(|&id| id == failure.function).unwrap_or_default();
            functions[culprit].explain(&failure.error)
        };
        if as_program {
            module.optimize_program(&mut declared).map_err(explain)?;
        }
        module.define_functions(declared).map_err(explain)?;
        if functions.iter().flat_map(|it| it.references()).any(|it| it == throw::NAME.as_bytes()) {
            throw::define(&mut module, &ids).map_err(|error| Error::new(1, error))?;
        }
        module.emit().map_err(|error| Error::new(1, error))
    })
}

/// Runs `cases` in one image, or in several if they do not link together.
fn run(program: &Program, target: &Target, cases: &[Case], recorder: &mut Recorder) {
    let line = cases[0].line;
    if cases.len() > 1 && driver::table_size(cases) > Board::of(target).flash.len() / 2 {
        let (first, second) = cases.split_at(cases.len() / 2);
        run(program, target, first, recorder);
        return run(program, target, second, recorder);
    }
    let driver =
        guarded(line, || driver::object(target, cases).map_err(|error| Error::new(line, error)));
    let image = driver
        .map_err(anyhow::Error::from)
        .and_then(|driver| program.clone().object(driver).link());
    let error = match image.map(|image| image.run_cases(cases.len())) {
        Ok(Ok(outcomes)) => {
            for (case, outcome) in cases.iter().zip(&outcomes) {
                let (holds, description) = case.judge(outcome);
                if !holds && case.expects_foreign_nan(outcome) {
                    recorder.skip(
                        case.line,
                        1,
                        format!("`{}` {}", case.function.name, nan::REASON),
                    );
                    continue;
                }
                if holds && matches!(case.expected, Expected::Anything) {
                    recorder.summary.printed.push(format!("{}{description}", recorder.prefix));
                }
                recorder.check(case.line, holds.then_some(()).ok_or(description));
            }
            return;
        }
        Ok(Err(error)) => return recorder.fail(line, cases.len(), format!("{error:#}")),
        Err(error) => error,
    };
    let boundaries =
        (1..cases.len()).filter(|&at| !std::ptr::eq(cases[at - 1].function, cases[at].function));
    let middle = match boundaries.min_by_key(|at| at.abs_diff(cases.len() / 2)) {
        Some(boundary) => boundary,
        None if !error.is::<TooLarge>() => {
            return recorder.fail(line, cases.len(), format!("{error:#}"));
        }
        None if cases.len() == 1 => return recorder.skip(line, 1, error),
        None => cases.len() / 2,
    };
    run(program, target, &cases[..middle], recorder);
    run(program, target, &cases[middle..], recorder);
}
