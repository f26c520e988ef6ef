//! Modules from wasm-smith.

use super::{Case, MOST_ELEMENTS};
use anyhow::Result;
use arbitrary::Unstructured;
use cranelift_mcu_wasm::wasmparser::types::Types;
use cranelift_mcu_wasm::wasmparser::{
    BinaryReader, CodeSectionReader, ExternalKind, Operator, Parser, Payload, Validator,
    WasmFeatures,
};
use fastrand::Rng;
use wasm_encoder::{Encode, ExportKind, InstructionSink, RawSection};
use wasm_smith::{Config, MemoryOffsetChoices, Module};

pub(super) fn case(rng: &mut Rng, most_memory: u32) -> Result<Case> {
    let config = Config {
        canonicalize_nans: true,
        // Left to itself, a module soon traps, and little of it runs.
        disallow_traps: rng.bool(),
        export_everything: true,
        custom_page_sizes_enabled: true,
        max_imports: 0,
        min_types: 2,
        min_funcs: 3,
        max_funcs: 8,
        max_instructions: 400,
        max_globals: 12,
        max_data_segments: 2,
        max_element_segments: 2,
        max_elements: 12,
        min_memories: 1,
        max_memory32_bytes: most_memory.into(),
        memory_offset_choices: MemoryOffsetChoices(98, 1, 1),
        max_tables: 2,
        max_table_elements: MOST_ELEMENTS.into(),
        compact_imports_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    };
    // A module that must not trap gets a whole page, even where that is too much.
    let open = loop {
        let entropy: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(1 << 15).collect();
        let wasm = Module::new(config.clone(), &mut Unstructured::new(&entropy))?.to_bytes();
        let types = Validator::new_with_features(WasmFeatures::all()).validate_all(&wasm)?;
        let memory = types.as_ref().memory_at(0);
        if memory.initial * u64::from(memory.page_size()) <= most_memory.into() {
            break rewrite(&wasm, |payload, section| {
                canonical_conversions(payload, section, &types)
            })?;
        }
    };
    let compiled = if rng.bool() { rewrite(&open, only_functions_exported)? } else { open.clone() };
    Ok(Case { compiled, open })
}

/// Copies a module, but for the sections that `replace` gives new contents.
fn rewrite(
    wasm: &[u8],
    replace: impl Fn(&Payload, &[u8]) -> Result<Option<Vec<u8>>>,
) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        if let Some((id, range)) = payload.as_section() {
            let old = &wasm[range.start as usize..range.end as usize];
            module.section(&RawSection {
                id,
                data: replace(&payload, old)?.as_deref().unwrap_or(old),
            });
        }
    }
    Ok(module.finish())
}

fn only_functions_exported(payload: &Payload, _: &[u8]) -> Result<Option<Vec<u8>>> {
    let Payload::ExportSection(exports) = payload else { return Ok(None) };
    let mut exports = exports.clone().into_iter().collect::<Result<Vec<_>, _>>()?;
    exports.retain(|export| export.kind == ExternalKind::Func);
    let mut section = Vec::new();
    exports.len().encode(&mut section);
    for export in exports {
        export.name.encode(&mut section);
        ExportKind::Func.encode(&mut section);
        export.index.encode(&mut section);
    }
    Ok(Some(section))
}

/// The payload of a NaN that is demoted or promoted is open, and wasm-smith lets it through.
fn canonical_conversions(
    payload: &Payload,
    section: &[u8],
    types: &Types,
) -> Result<Option<Vec<u8>>> {
    let Payload::CodeSectionStart { count, .. } = payload else { return Ok(None) };
    let mut code = Vec::new();
    count.encode(&mut code);
    for (body, index) in CodeSectionReader::new(BinaryReader::new(section, 0))?.into_iter().zip(0..)
    {
        let (body, ty) = (body?, types[types.as_ref().core_function_at(index)].unwrap_func());
        let mut locals = body.get_locals_reader()?;
        let (groups, start) = (locals.get_count(), locals.original_position() as usize);
        let counts = (0..groups).map(|_| Ok(locals.read()?.0));
        let single = ty.params().len() as u32 + counts.sum::<Result<u32>>()?;
        let mut bytes = Vec::new();
        (groups + 2).encode(&mut bytes);
        bytes.extend(&section[start..locals.original_position() as usize]);
        bytes.extend([1, 0x7d, 1, 0x7c]); // One more `f32`, and one more `f64`.

        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            bytes.extend(&section[offset as usize..operators.original_position() as usize]);
            let (mut sink, double) = (InstructionSink::new(&mut bytes), single + 1);
            match operator {
                Operator::F32DemoteF64 => sink
                    .local_tee(single)
                    .f32_const(f32::NAN.into())
                    .local_get(single)
                    .local_get(single)
                    .f32_eq()
                    .select(),
                Operator::F64PromoteF32 => sink
                    .local_tee(double)
                    .f64_const(f64::NAN.into())
                    .local_get(double)
                    .local_get(double)
                    .f64_eq()
                    .select(),
                _ => continue,
            };
        }
        bytes[..].encode(&mut code);
    }
    Ok(Some(code))
}
