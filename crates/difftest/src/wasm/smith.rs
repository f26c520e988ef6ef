//! Modules from wasm-smith.

use super::{Case, MOST_ELEMENTS};
use anyhow::Result;
use arbitrary::Unstructured;
use cranelift_mcu_wasm::wasmparser::{ExternalKind, Parser, Payload};
use fastrand::Rng;
use wasm_encoder::{ExportKind, ExportSection, RawSection};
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
    let entropy: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(1 << 15).collect();
    let open = Module::new(config, &mut Unstructured::new(&entropy))?.to_bytes();
    Ok(Case {
        compiled: if rng.bool() { only_functions_exported(&open)? } else { open.clone() },
        open,
    })
}

fn only_functions_exported(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ExportSection(exports) => {
                let mut section = ExportSection::new();
                for export in exports {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        section.export(export.name, ExportKind::Func, export.index);
                    }
                }
                module.section(&section);
            }
            payload => {
                if let Some((id, range)) = payload.as_section() {
                    module.section(&RawSection {
                        id,
                        data: &wasm[range.start as usize..range.end as usize],
                    });
                }
            }
        }
    }
    Ok(module.finish())
}
