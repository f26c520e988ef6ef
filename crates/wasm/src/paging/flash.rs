//! What the first memory holds before anything writes it.

use crate::abi::ALIGNMENT;
use crate::layout::Space;
use crate::parse::{self, Module};
use std::ops::Range;
use wasmparser::{DataKind, ElementKind};

/// The most zeros that are stored to join two runs, which is what one more would cost.
const MOST_PADDING: u32 = 16;

/// The first memory's active segments, as one image. Each byte is aligned there as its address is.
#[derive(Default)]
pub(crate) struct Flash {
    /// The addresses that have data, in order, each with its offset in `bytes`.
    pub runs: Vec<(Range<u32>, u32)>,
    pub bytes: Vec<u8>,
    /// The index of the first segment that instantiation must write itself, as it must all later ones.
    pub first_written: usize,
}

impl Flash {
    pub fn of(module: &Module, memory: Space) -> Self {
        let mut flash = Self::default();
        if may_outlive_a_failure(module) {
            return flash;
        }
        let mut segments = Vec::new();
        for data in &module.data {
            if let DataKind::Active { memory_index: 0, offset_expr } = &data.kind {
                let fits = |&start: &u32| start as usize + data.data.len() <= memory.min as usize;
                let Some(start) = parse::constant(offset_expr).filter(fits) else { break };
                segments.extend((!data.data.is_empty()).then_some((start, data.data)));
            }
            flash.first_written += 1;
        }

        let mut sorted = segments.clone();
        sorted.sort_by_key(|segment| segment.0);
        for (start, bytes) in sorted {
            let end = start + bytes.len() as u32;
            match flash.runs.last_mut() {
                Some((run, _)) if start <= run.end + MOST_PADDING => run.end = run.end.max(end),
                _ => flash.runs.push((start - start % ALIGNMENT as u32..end, 0)),
            }
        }
        for (run, offset) in &mut flash.runs {
            *offset = flash.bytes.len().next_multiple_of(ALIGNMENT) as u32;
            flash.bytes.resize(*offset as usize + run.len(), 0);
        }
        for (start, bytes) in segments {
            let (run, offset) = &flash.runs[flash.runs.partition_point(|it| it.0.end <= start)];
            let place = (offset + (start - run.start)) as usize;
            flash.bytes[place..][..bytes.len()].copy_from_slice(bytes);
        }
        flash
    }

    /// What must be copied to a memory of zeros: addresses, each with its part of `bytes`. Both start
    /// at multiples of `align`.
    pub fn pieces(&self, align: usize) -> Vec<(u32, Range<usize>)> {
        /// The bytes of code that one more copy takes, and the most copies that zeros may add.
        const COPY_BYTES: usize = 32;
        const MOST_SPLITS: usize = 32;
        let gap = COPY_BYTES.max(self.bytes.len() / MOST_SPLITS);
        let mut pieces: Vec<(u32, Range<usize>)> = Vec::new();
        for (run, offset) in &self.runs {
            let (first, offset) = (pieces.len(), *offset as usize);
            for at in (offset..offset + run.len()).filter(|&at| self.bytes[at] != 0) {
                match pieces[first..].last_mut() {
                    Some((_, piece)) if at - piece.end <= gap => piece.end = at + 1,
                    _ => {
                        let start = at - at % align;
                        pieces.push((run.start + (start - offset) as u32, start..at + 1));
                    }
                }
            }
        }
        pieces
    }

    /// Three rows of words, for a search: the runs' ends, starts and offsets. The last run is empty,
    /// and lies past every address.
    pub fn table(&self) -> Vec<u8> {
        let runs = || self.runs.iter().chain(&[(u32::MAX..u32::MAX, 0)]);
        let rows = runs().map(|it| it.0.end).chain(runs().map(|it| it.0.start));
        rows.chain(runs().map(|it| it.1)).flat_map(u32::to_le_bytes).collect()
    }
}

/// Whether instantiation can put a function in another's table, and then fail before it comes to
/// the data. That function must find the memory empty.
fn may_outlive_a_failure(module: &Module) -> bool {
    let may_fail = |element: &wasmparser::Element| {
        let ElementKind::Active { table_index, offset_expr } = &element.kind else { return false };
        let size = module.tables[table_index.unwrap_or(0) as usize].ty.initial;
        let length = parse::items(element).len() as u64;
        parse::constant(offset_expr).is_none_or(|start| u64::from(start) + length > size)
    };
    module.tables.iter().any(|table| table.import.is_some()) && module.elements.iter().any(may_fail)
}
