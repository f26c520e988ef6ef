//! Finding the accesses that cannot be out of bounds.
//!
//! An access is proved by the range of its address, or by a check that dominates it. One that is
//! not will be checked, so the value range analysis may take it to be in bounds from there on.

use super::shadow_stack;
use crate::abi::ALIGNMENT;
use crate::emit::{Alignment, Site};
use crate::layout::Space;
use crate::program::{Body, Routine};
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value};
use cranelift_mcu::analysis::value_ranges::ValueRanges;
use cranelift_mcu::analysis::{Offset, Range, SsaGraph};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Bytes of a memory, counted from a root value: `length` of them from `root + start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub memory: u32,
    pub start: u32,
    pub length: u64,
}

impl Extent {
    /// The least extent that holds both, which is in bounds exactly when both are.
    ///
    /// That is so because a memory is at most 2^30 bytes, so two places in it that are near each
    /// other modulo 2^32 have all that is between them in it too.
    pub fn hull(self, other: Self) -> Option<Self> {
        const NEAR: u32 = 1 << 24;
        let distance = other.start.wrapping_sub(self.start) as i32;
        let (first, second) = if distance >= 0 { (self, other) } else { (other, self) };
        let length = first.length.max(u64::from(distance.unsigned_abs()) + second.length);
        (self.memory == other.memory && distance.unsigned_abs() < NEAR)
            .then_some(Self { length, ..first })
    }
}

/// A load or store of a linear memory.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    /// Its address, as WebAssembly has it.
    pub index: Value,
    /// What that is a constant distance from, unless it is constant.
    pub root: Option<Value>,
    /// From the index to the last byte, past the instruction's own offset.
    pub extent: Extent,
    /// How many bytes it reads or writes.
    pub bytes: u8,
    pub alignment: Alignment,
    /// The range of the index, before any check.
    pub range: Range,
    /// Whether it is known to be in bounds.
    pub proved: bool,
    /// Whether a guard covers it.
    pub guarded: bool,
    /// Whether it takes a test of its own, which a guard could make needless.
    pub is_tested: bool,
    /// Whether it is in a loop, and may be somewhere else in each trip.
    pub moves: bool,
}

impl Access {
    /// The distance from the root to the first byte, modulo 2^32.
    pub fn displacement(&self) -> u32 {
        self.extent.start.wrapping_add((self.extent.length - u64::from(self.bytes)) as u32)
    }
}

/// A direct call, with the ranges of its arguments.
pub(super) struct Call {
    pub inst: Inst,
    pub callee: Routine,
    pub arguments: SmallVec<[Range; 4]>,
}

#[derive(Default)]
pub(super) struct AccessInfo {
    /// In a preorder of the dominator tree.
    pub accesses: Vec<Access>,
    pub calls: Vec<Call>,
    /// Each `bor` of a constant that only sets bits which are clear, and so adds it.
    pub sums: Vec<Inst>,
    /// For each root, what has been checked and in which block, the latest last. It matters for a
    /// memory that grows, where a range cannot say it.
    checked: FxHashMap<Value, SmallVec<[(Block, Extent); 1]>>,
}

/// What a function may take for granted.
#[derive(Clone, Copy)]
pub(super) struct Assumptions<'a> {
    pub memories: &'a [Space],
    pub params: &'a [Range],
}

/// The address and offset of a load or store.
pub(super) fn operands(func: &Function, inst: Inst) -> (Value, u32) {
    match func.dfg.insts[inst] {
        InstructionData::Load { arg: index, offset, .. }
        | InstructionData::Store { args: [_, index], offset, .. } => {
            (index, i32::from(offset) as u32)
        }
        _ => unreachable!("an access is a load or a store"),
    }
}

pub(super) fn analyze<'a>(
    body: &Body,
    graph: &'a SsaGraph,
    assumed: Assumptions,
) -> (ValueRanges<'a>, AccessInfo) {
    let dfg = &body.func.dfg;
    ValueRanges::compute(graph, assumed.params, |ranges, info: &mut AccessInfo, block, inst| {
        match body.sites[inst] {
            Site::Access { memory, bytes, guarded, alignment } => {
                let (index, offset) = operands(&body.func, inst);
                let (Offset { root, offset: start }, range) =
                    (graph.offset(index), ranges.range(index));
                let extent = Extent { memory, start, length: u64::from(offset) + u64::from(bytes) };
                let space = assumed.memories[memory as usize];
                let proved = guarded
                    || range.most() as u64 + extent.length <= space.min.into()
                    || root.is_some_and(|root| !info.add_check(graph, block, root, extent));
                let alignment = match alignment {
                    // Nothing is known of an imported memory's base.
                    _ if space.contents.is_none() || usize::from(bytes) > ALIGNMENT => {
                        Alignment::Unknown
                    }
                    _ if range.offset(offset).trailing_zeros() >= bytes.ilog2() => {
                        Alignment::Proved
                    }
                    other => other,
                };
                let moves = graph
                    .cfg
                    .innermost_loop(block)
                    .is_some_and(|lp| !graph.is_invariant(index, lp));
                info.accesses.push(Access {
                    inst,
                    index,
                    root,
                    extent,
                    bytes,
                    alignment,
                    range,
                    proved,
                    guarded,
                    is_tested: if space.is_paged { !guarded } else { !proved },
                    moves,
                });
                if guarded || !proved {
                    let last = u64::from(space.max).saturating_sub(extent.length);
                    ranges.narrow(index, Range::between(32, 0, last as i64));
                }
            }
            Site::Call(callee) => {
                let arguments = dfg.inst_args(inst).iter().map(|&it| ranges.range(it)).collect();
                info.calls.push(Call { inst, callee, arguments });
            }
            Site::StackPointer { frame, top } => {
                ranges.define(dfg.first_result(inst), shadow_stack::range(frame, top));
            }
            _ if let InstructionData::Binary { opcode: Opcode::Bor, args: [a, b] } =
                dfg.insts[inst]
                && let Some(bits) = graph.constant(b) =>
            {
                let is_sum = u64::from(bits) >> ranges.range(a).trailing_zeros() == 0;
                info.sums.extend(is_sum.then_some(inst));
            }
            Site::Global(_) | Site::Other => {}
        }
    })
}

impl AccessInfo {
    /// Notes a check, unless an earlier one covers the extent: a memory never shrinks.
    fn add_check(&mut self, graph: &SsaGraph, block: Block, root: Value, extent: Extent) -> bool {
        let checks = self.checked.entry(root).or_default();
        while checks.last().is_some_and(|it| !graph.cfg.dominates(it.0, block)) {
            checks.pop();
        }
        let earlier = checks.last().map(|it| it.1);
        let hull = earlier.and_then(|it| it.hull(extent)).unwrap_or(extent);
        let is_new = earlier != Some(hull);
        checks.extend(is_new.then_some((block, hull)));
        is_new
    }
}
