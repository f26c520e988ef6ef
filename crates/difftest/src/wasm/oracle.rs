//! What wasmi makes of a module.

use super::MOST_ELEMENTS;
use anyhow::{Result, bail};
use cranelift_mcu_wasm::Trap;
use fastrand::Rng;
use wasmi::{
    Config, Engine, Extern, F32, F64, Instance, Module, Store, StoreLimitsBuilder, TrapCode, Val,
    ValType,
};

/// How many calls are made of one instance.
const CALLS: usize = 16;

/// What the calls may burn between them, so that the simulator is soon done.
const FUEL: u64 = 300_000;

/// Bytes, of which those that are `None` may be anything, or a trap.
pub(super) type Outcome = Result<Vec<Option<u8>>, Trap>;

pub(super) struct Call {
    pub name: String,
    pub slots: Vec<u8>,
    pub outcome: Outcome,
}

pub(super) struct Expected {
    pub start: Outcome,
    pub calls: Vec<Call>,
    pub globals: Vec<(String, Vec<Option<u8>>)>,
    pub memory: Option<Vec<u8>>,
}

/// Makes random calls, and stops before one that runs too long or too deep.
///
/// It gives `None` if the start function is such a one.
pub(super) fn run(wasm: &[u8], most_memory: u32, rng: &mut Rng) -> Result<Option<Expected>> {
    let mut config = Config::default();
    config.consume_fuel(true).wasm_custom_page_sizes(true).set_max_recursion_depth(12);
    let module = Module::new(&Engine::new(&config), wasm)?;
    let mut calls = CALLS;
    loop {
        match attempt(&module, most_memory, calls, rng.clone())? {
            Some(expected) if expected.start.is_ok() && expected.calls.len() < calls => {
                calls = expected.calls.len()
            }
            expected => return Ok(expected),
        }
    }
}

fn attempt(
    module: &Module,
    most_memory: u32,
    calls: usize,
    mut rng: Rng,
) -> Result<Option<Expected>> {
    let limits = StoreLimitsBuilder::new()
        .memory_size(most_memory as usize)
        .table_elements(MOST_ELEMENTS as usize);
    let mut store = Store::new(module.engine(), limits.build());
    store.limiter(|limits| limits);
    store.set_fuel(FUEL)?;
    let mut expected =
        Expected { start: Ok(Vec::new()), calls: Vec::new(), globals: Vec::new(), memory: None };
    let instance = match Instance::new(&mut store, module, &[]) {
        Ok(instance) => instance,
        Err(error) => {
            return Ok(trap(&error)?.map(|trap| Expected { start: Err(trap), ..expected }));
        }
    };
    let mut exports: Vec<_> =
        instance.exports(&store).map(|it| (it.name().to_owned(), it.into_extern())).collect();
    exports.sort_by(|a, b| a.0.cmp(&b.0));

    let functions: Vec<_> =
        exports.iter().filter_map(|(name, it)| Some((name, it.into_func()?))).collect();
    for &(name, function) in functions.iter().cycle().take(calls) {
        let ty = function.ty(&store);
        let arguments: Vec<_> =
            ty.params().iter().map(|&ty| argument(ty, most_memory, &mut rng)).collect();
        let mut results: Vec<_> = ty.results().iter().map(|&ty| Val::default_for_ty(ty)).collect();
        let outcome = match function.call(&mut store, &arguments, &mut results) {
            Ok(()) => Ok(slots(&results)),
            Err(error) if let Some(trap) = trap(&error)? => Err(trap),
            Err(_) => break,
        };
        let mut slots: Vec<_> =
            slots(&arguments).into_iter().map(|byte| byte.unwrap_or(0)).collect();
        slots.resize(slots.len().max(8 * results.len()), 0);
        expected.calls.push(Call { name: name.clone(), slots, outcome });
    }
    for (name, export) in exports {
        match export {
            Extern::Global(global) => expected.globals.push((name, bytes(&global.get(&store)))),
            Extern::Memory(memory) => expected.memory = Some(memory.data(&store).into()),
            _ => {}
        }
    }
    Ok(Some(expected))
}

/// `None` is for a limit of wasmi's own.
fn trap(error: &wasmi::Error) -> Result<Option<Trap>> {
    use wasmi::errors::{ErrorKind, InstantiationError};
    Ok(Some(match (error.as_trap_code(), error.kind()) {
        (Some(TrapCode::UnreachableCodeReached), _) => Trap::Unreachable,
        (Some(TrapCode::MemoryOutOfBounds), _) => Trap::MemoryOutOfBounds,
        (Some(TrapCode::TableOutOfBounds), _) => Trap::TableOutOfBounds,
        (Some(TrapCode::IndirectCallToNull), _) => Trap::NullFunction,
        (Some(TrapCode::BadSignature), _) => Trap::SignatureMismatch,
        (Some(TrapCode::IntegerDivisionByZero), _) => Trap::DivisionByZero,
        (Some(TrapCode::IntegerOverflow), _) => Trap::IntegerOverflow,
        (Some(TrapCode::BadConversionToInteger), _) => Trap::InvalidConversion,
        (Some(TrapCode::StackOverflow | TrapCode::OutOfFuel), _) => return Ok(None),
        (_, ErrorKind::Instantiation(InstantiationError::ElementSegmentDoesNotFit { .. })) => {
            Trap::TableOutOfBounds
        }
        _ => bail!("wasmi failed: {error}"),
    }))
}

fn argument(ty: ValType, most_memory: u32, rng: &mut Rng) -> Val {
    let integer = match rng.u32(..8) {
        0..3 => rng.i64(0..24),
        3..6 => rng.i64(0..i64::from(most_memory).min(2200)),
        6 => rng.i64(-24..0),
        _ => rng.i64(..) >> rng.u32(..48),
    };
    match ty {
        ValType::I32 => Val::I32(integer as i32),
        ValType::I64 => Val::I64(integer),
        ValType::F32 => Val::F32(F32::from_float(integer as f32 / 3.0)),
        ValType::F64 => Val::F64(F64::from_float(integer as f64 / 3.0)),
        _ => Val::default_for_ty(ty),
    }
}

/// Of a reference, only null has bytes that are known.
fn bytes(value: &Val) -> Vec<Option<u8>> {
    match value {
        Val::I32(value) => value.to_le_bytes().map(Some).into(),
        Val::I64(value) => value.to_le_bytes().map(Some).into(),
        Val::F32(value) => value.to_bits().to_le_bytes().map(Some).into(),
        Val::F64(value) => value.to_bits().to_le_bytes().map(Some).into(),
        Val::FuncRef(reference) => vec![reference.is_null().then_some(0); 4],
        Val::ExternRef(reference) => vec![reference.is_null().then_some(0); 4],
        Val::V128(_) => unreachable!("no module has vectors"),
    }
}

fn slots(values: &[Val]) -> Vec<Option<u8>> {
    values.iter().flat_map(|value| bytes(value).into_iter().chain([None; 4]).take(8)).collect()
}
