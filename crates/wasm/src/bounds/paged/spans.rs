//! Choosing which accesses share a translation.
//!
//! A pointer from one is good until pages move, which a call or a translation for writing may make
//! them do. A pointer for reading may be to a copy, so any store spoils it too.

use crate::bounds::accesses::{Access, Extent};
use crate::bounds::guard::MOST_STRIDES;
use crate::layout::Space;
use crate::paging::{BUFFERS, SPAN};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Function, Inst};
use cranelift_mcu::analysis::{Cfg, Range};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Accesses that share a translation, which goes before the first. That one dominates the others.
pub(super) struct Span {
    pub members: Vec<Access>,
    pub extent: Extent,
    pub writes: bool,
    /// It is one store, in a loop that counts on the window, and so it must not dissolve that.
    pub is_put: bool,
}

impl Span {
    /// Whether an extent from the span's root is in bounds wherever the first access is reached.
    fn cannot_trap(&self, extent: Extent, memories: &[Space]) -> bool {
        self.starts(extent).most() as u64 + extent.length
            <= memories[extent.memory as usize].min.into()
    }

    fn starts(&self, extent: Extent) -> Range {
        let first = &self.members[0];
        first.range.offset(extent.start.wrapping_sub(first.extent.start))
    }

    /// Spans of one length share code, so it becomes a common one if that changes nothing else.
    fn round(&mut self, memories: &[Space]) {
        let rounded =
            Extent { length: self.extent.length.next_power_of_two().max(16), ..self.extent };
        let keeps_its_page = self.starts(rounded).trailing_zeros() >= rounded.length.ilog2();
        if memories[rounded.memory as usize].window.is_none()
            && rounded.length <= SPAN.into()
            && self.cannot_trap(rounded, memories)
            && keeps_its_page
        {
            self.extent = rounded;
        }
    }
}

/// A span whose pointer is still good, and what has happened since its translation.
#[derive(Clone, Copy, Default)]
struct Open {
    index: usize,
    /// Something that can be seen from outside, so that a trap for a later access would be early.
    has_effects: bool,
    /// A check or a branch that a later access may owe its proof to.
    has_checks: bool,
    /// A branch, or a use of an older span, so that it is too late to translate this for writing.
    is_settled: bool,
    /// Later translations, each of which may take a buffer.
    later: u32,
}

/// The bytes to translate. They start at the index, where that is near, as it cannot have wrapped.
pub(super) fn extent_of(access: &Access) -> Extent {
    if access.extent.length <= SPAN.into() {
        return access.extent;
    }
    Extent { start: access.displacement(), length: access.bytes.into(), ..access.extent }
}

/// The spans, each after those that dominate it.
pub(super) fn plan(
    func: &Function,
    cfg: &Cfg<Block>,
    accesses: &[Access],
    memories: &[Space],
    exact_traps: bool,
) -> Vec<Span> {
    let has_seam = memories[0].window.is_some_and(|window| window.origin != 0);
    let under_guards =
        if has_seam { under_guards(func, cfg, accesses) } else { FxHashSet::default() };
    let accesses: FxHashMap<Inst, &Access> = accesses.iter().map(|it| (it.inst, it)).collect();
    let mut planner = Planner { memories, exact_traps, spans: Vec::new(), open: SmallVec::new() };
    let mut at_end = SecondaryMap::<Block, SmallVec<[Open; 3]>>::new();
    for &block in &cfg.order {
        // Nothing is open at the end of a block that is yet to come.
        let preds = || cfg.preds(block).iter().map(|&pred| &at_end[pred]);
        planner.open = (preds().next().into_iter().flatten())
            .filter_map(|&Open { index, .. }| {
                let later = preds().try_fold(0, |most: u32, open| {
                    Some(most.max(open.iter().find(|it| it.index == index)?.later))
                })?;
                Some(Open { index, has_effects: true, has_checks: true, is_settled: true, later })
            })
            .collect();
        for inst in func.layout.block_insts(block) {
            let opcode = func.dfg.insts[inst].opcode();
            if let Some(access) = accesses.get(&inst) {
                let writes = opcode.can_store();
                let is_put = writes && access.extent.memory == 0 && under_guards.contains(&block);
                planner.add(access, writes, is_put);
            } else if opcode.is_call() {
                planner.open.clear();
            } else {
                for open in &mut planner.open {
                    open.has_effects |= opcode.can_store() || opcode.can_trap();
                    open.has_checks |= opcode.can_trap();
                }
            }
        }
        at_end[block] = std::mem::take(&mut planner.open);
    }
    planner.spans.iter_mut().for_each(|span| span.round(memories));
    planner.spans
}

/// The blocks that may run between a guard and an access that it has proved.
fn under_guards(func: &Function, cfg: &Cfg<Block>, accesses: &[Access]) -> FxHashSet<Block> {
    let guarded = accesses.iter().filter(|access| access.guarded);
    let guarded: FxHashSet<_> = guarded.filter_map(|it| func.layout.inst_block(it.inst)).collect();
    let calls = |&block: &Block| {
        func.layout.block_insts(block).any(|it| func.dfg.insts[it].opcode().is_call())
    };
    let nests = cfg.low_loops(MOST_STRIDES as u32).into_iter().map(|lp| cfg.loop_blocks(lp));
    let nests =
        nests.filter(|it| it.iter().any(|block| guarded.contains(block)) && !it.iter().any(calls));
    nests.flatten().copied().collect()
}

struct Planner<'a> {
    memories: &'a [Space],
    /// Whether a translation may trap only for its first access.
    exact_traps: bool,
    spans: Vec<Span>,
    open: SmallVec<[Open; 3]>,
}

impl Planner<'_> {
    fn add(&mut self, access: &Access, writes: bool, is_put: bool) {
        let own = (!access.guarded).then(|| {
            let mut candidates = self.open.iter().rev().filter(|_| !is_put);
            let joined = candidates.find_map(|it| Some((it.index, self.hull(it, access, writes)?)));
            let Some((index, hull)) = joined else { return self.begin(access, writes, is_put) };
            let span = &mut self.spans[index];
            span.members.push(*access);
            (span.extent, span.writes) = (hull, span.writes || writes);
            index
        });
        for open in &mut self.open {
            open.has_effects |= writes;
            open.has_checks |= !access.proved && own != Some(open.index);
            open.is_settled |= own.is_some_and(|own| own < open.index);
        }
        if writes {
            self.open.retain(|it| match own {
                Some(own) => own == it.index && !is_put,
                None => self.spans[it.index].writes,
            });
        }
    }

    fn begin(&mut self, access: &Access, writes: bool, is_put: bool) -> usize {
        self.open.retain(|it| {
            it.later += 1;
            self.spans[it.index].writes || it.later < BUFFERS
        });
        let index = self.spans.len();
        self.spans.push(Span { members: vec![*access], extent: extent_of(access), writes, is_put });
        self.open.push(Open { index, ..Open::default() });
        index
    }

    /// What an open span must cover to serve an access too, if it may.
    fn hull(&self, open: &Open, access: &Access, writes: bool) -> Option<Extent> {
        let span = &self.spans[open.index];
        let hull = span.extent.hull(extent_of(access)).filter(|hull| hull.length <= SPAN.into())?;
        let traps_alike = hull == span.extent
            || span.cannot_trap(hull, self.memories)
            || !open.has_effects
            || access.proved && !open.has_checks;
        let serves = !writes || span.writes || !open.is_settled;
        let hides_trap = self.exact_traps && (hull != span.extent || writes && !span.writes);
        (span.members[0].root == access.root && traps_alike && serves && !hides_trap)
            .then_some(hull)
    }
}
