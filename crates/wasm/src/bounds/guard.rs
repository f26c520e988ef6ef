//! Tests, made before a nest of loops, which prove its accesses for all of its trips.
//!
//! A guard may fail when nothing would go wrong, because [`super::version`] keeps a copy of the
//! nest with every check in it.
//!
//! ```text
//! for i in 0..n: load p + 4 * i    =>    guard: p <= size - 4 - 4 * n, and 4 * n does not wrap
//! ```

use super::accesses::Access;
use super::checks::{Linear, Writer};
use super::paged;
use super::trip_count::TripCount;
use crate::emit::Alignment;
use crate::layout::Space;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, Value};
use cranelift_mcu::analysis::value_ranges::ValueRanges;
use cranelift_mcu::analysis::{Loop, Range};
use std::collections::BTreeMap;

/// The most groups in one guard. The time to plan and compile them grows as their square.
const MOST_GROUPS: usize = 64;

/// The most loops that move one pointer. So many travels of up to 2^30 bytes add without wrapping.
pub(super) const MOST_STRIDES: usize = 3;

/// A stride that is not constant must be below this, and so must its loop's trip count.
const FACTOR_LIMIT: u32 = 1 << 15;

/// A pointer that moves by the same stride in each trip of each loop.
#[derive(PartialEq)]
struct Pointer {
    memory: u32,
    /// Where it starts, without its constant.
    first: Linear,
    strides: BTreeMap<Loop, Linear>,
}

/// Accesses that are a bounded distance from one pointer.
struct AccessGroup {
    pointer: Pointer,
    /// The bytes that one trip may touch, from the pointer.
    bytes: std::ops::Range<i64>,
    /// The lowest index that may be negative. In a flat memory, `bytes` start there.
    lowest_index: i64,
    /// What the pointer must be a multiple of.
    alignment: u8,
}

pub(super) struct Guard {
    groups: Vec<AccessGroup>,
    trips: BTreeMap<Loop, Option<TripCount>>,
    /// The accesses that need no check once the guard has passed, and whether each is then aligned.
    pub covered: Vec<(Inst, bool)>,
}

impl Guard {
    pub fn plan<'a>(
        ranges: &ValueRanges,
        nest: Loop,
        unproved: impl Iterator<Item = &'a Access>,
        memories: &[Space],
    ) -> Option<Self> {
        let mut guard = Self { groups: Vec::new(), trips: BTreeMap::new(), covered: Vec::new() };
        for access in unproved {
            // A wide group would seldom pass.
            let widest = i64::from(memories[access.extent.memory as usize].min / 16);
            let is_paged = memories[access.extent.memory as usize].is_paged;
            let group = guard.group(ranges, nest, access, is_paged);
            let mut strides = group.pointer.strides.values().filter_map(Linear::as_constant);
            if !access.is_tested && group.alignment == 1
                || (group.bytes.start - group.lowest_index) >> 30 != 0
                || group.width() > widest
                || group.pointer.strides.len() > MOST_STRIDES
                || strides.any(|stride| i64::from(stride).abs() > widest)
            {
                continue;
            }
            let (bytes, alignment) = (group.bytes.clone(), group.alignment);
            let hull = |other: &AccessGroup| {
                other.bytes.start.min(bytes.start)..other.bytes.end.max(bytes.end)
            };
            let joins = |other: &&mut AccessGroup| {
                other.pointer == group.pointer && hull(other).end - hull(other).start <= widest
            };
            let is_full = guard.groups.len() == MOST_GROUPS;
            match guard.groups.iter_mut().find(joins) {
                Some(other) => {
                    (other.bytes, other.alignment) = (hull(other), other.alignment.max(alignment));
                    other.lowest_index = other.lowest_index.min(group.lowest_index);
                }
                None if is_full => continue,
                None => guard.groups.push(group),
            }
            guard.covered.push((access.inst, alignment > 1));
        }
        guard
            .trips
            .retain(|lp, _| guard.groups.iter().any(|it| it.pointer.strides.contains_key(lp)));
        (!guard.covered.is_empty()).then_some(guard)
    }

    /// Takes an address apart: what is invariant, what each loop adds, and the range of the rest.
    fn group(
        &mut self,
        ranges: &ValueRanges,
        nest: Loop,
        access: &Access,
        is_paged: bool,
    ) -> AccessGroup {
        /// How many values may be taken apart.
        const EFFORT: usize = 16;
        let (graph, zero) = (ranges.graph, Linear::constant(32, 0));
        let is_invariant = |value| graph.is_invariant(value, nest);
        let (mut first, mut strides) = (graph.linear(access.index), BTreeMap::new());
        let mut rest = Range::exactly(32, 0);
        for effort in 0.. {
            let Some(&(value, factor)) = first.terms.iter().find(|it| !is_invariant(it.0)) else {
                break;
            };
            let alone = Linear::value(32, value);
            let mut as_variable = || {
                let induction = ranges.induction(graph.carrying_loop(value)?);
                let trips = self.trips.entry(induction.lp);
                trips.or_insert_with(|| TripCount::of(&induction, nest)).as_ref()?;
                let (stride, initial) = (induction.stride(value)?, graph.initial(value)?);
                stride.terms.iter().all(|term| is_invariant(term.0)).then_some(())?;
                let total = strides.entry(induction.lp).or_insert_with(|| zero.clone());
                *total = total.plus(&stride, factor);
                Some(graph.linear(initial))
            };
            let as_sum = || Some(graph.linear(value)).filter(|sum| *sum != alone);
            let parts = (effort < EFFORT).then(|| as_variable().or_else(as_sum)).flatten();
            if parts.is_none() {
                rest = rest.add(ranges.range(value).scale(factor as u32));
            }
            first = first
                .plus(&alone, factor.wrapping_neg())
                .plus(parts.as_ref().unwrap_or(&zero), factor);
        }
        strides.retain(|_, stride| *stride != zero);
        let rest = rest.offset(std::mem::take(&mut first.constant) as u32);
        let (least, most) = rest.signed();
        let keeps_alignment = |range: Range| range.trailing_zeros() >= access.bytes.ilog2();
        let mut constants = strides.values().filter_map(Linear::as_constant);
        let aligns = access.alignment == Alignment::Wanted
            && keeps_alignment(
                rest.offset(access.displacement().wrapping_sub(access.extent.start)),
            )
            && constants.all(|stride| keeps_alignment(Range::exactly(32, stride as u32)));
        let offset = access.extent.length as i64 - i64::from(access.bytes);
        let start = if is_paged { least + offset } else { least };
        AccessGroup {
            pointer: Pointer { memory: access.extent.memory, first, strides },
            bytes: start..most + access.extent.length as i64,
            lowest_index: if access.proved { start } else { least },
            alignment: if aligns { access.bytes } else { 1 },
        }
    }

    /// Whether the guard passes.
    pub fn emit(&self, writer: &mut Writer, memories: &[Space]) -> Value {
        let mut tests = Vec::new();
        // Each loop's count, and the most that it may be.
        let mut trips: BTreeMap<Loop, (Value, u32)> = (self.trips.iter())
            .filter_map(|(&lp, count)| Some((lp, count.as_ref()?)))
            .map(|(lp, count)| (lp, (count.emit(writer, &mut tests), count.most())))
            .collect();
        for group in &self.groups {
            group.emit(writer, memories[group.pointer.memory as usize], &mut trips, &mut tests);
        }
        for (count, most) in trips.into_values() {
            let below = 1 << most.checked_ilog2().unwrap_or(0);
            tests.push(writer.cursor.ins().icmp_imm_u(IntCC::UnsignedLessThan, count, below));
        }
        let all = tests.into_iter().reduce(|a, b| writer.cursor.ins().band(a, b));
        all.expect("a guard has a group")
    }
}

impl AccessGroup {
    fn width(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }

    fn emit(
        &self,
        writer: &mut Writer,
        space: Space,
        trips: &mut BTreeMap<Loop, (Value, u32)>,
        tests: &mut Vec<Value>,
    ) {
        use IntCC::{Equal, UnsignedLessThan, UnsignedLessThanOrEqual};
        let Pointer { first, strides, .. } = &self.pointer;
        // A round limit is an immediate, and groups can share it.
        let granule = (space.min / 256).next_power_of_two();
        let room = (space.min - self.width() as u32) / granule * granule;
        let limit = match space.fixed_size() {
            Some(_) => writer.int(room),
            None => {
                let size = writer.size(space);
                writer.offset(Some(size), room.wrapping_sub(space.min))
            }
        };
        let mut low_bits = writer.sum(first);
        let (mut start, mut travel) =
            (writer.offset(Some(low_bits), self.bytes.start as u32), writer.int(0));
        for (lp, stride) in strides {
            let (count, most) = trips.get_mut(lp).expect("a loop with a stride has a count");
            let length = match stride.as_constant() {
                Some(stride) => {
                    *most = (room / stride.unsigned_abs()).min(*most);
                    writer.int(stride.unsigned_abs())
                }
                None => {
                    *most = FACTOR_LIMIT.min(*most);
                    let stride = writer.sum(stride);
                    let limit = i64::from(FACTOR_LIMIT);
                    tests.push(writer.cursor.ins().icmp_imm_u(UnsignedLessThan, stride, limit));
                    low_bits = writer.cursor.ins().bor(low_bits, stride);
                    stride
                }
            };
            let covered = writer.cursor.ins().imul(*count, length);
            travel = writer.cursor.ins().iadd(travel, covered);
            if stride.as_constant().is_some_and(i32::is_negative) {
                start = writer.cursor.ins().isub(start, covered);
            }
        }
        if let Some(window) = space.window {
            let (width, offset) =
                (self.width() as u32, (self.bytes.start - self.lowest_index) as u32);
            let travel = (!strides.is_empty()).then_some(travel);
            paged::test_window(writer, window, (start, offset), (width, travel), tests);
        } else {
            // The bound on its trips keeps one constant stride within the room.
            if strides.len() > 1 || strides.values().any(|stride| stride.as_constant().is_none()) {
                tests.push(writer.cursor.ins().icmp(UnsignedLessThanOrEqual, travel, limit));
            }
            let limit = writer.cursor.ins().isub(limit, travel);
            tests.push(writer.cursor.ins().icmp(UnsignedLessThanOrEqual, start, limit));
        }
        if self.alignment > 1 {
            let low_bits = writer.cursor.ins().band_imm_u(low_bits, i64::from(self.alignment - 1));
            tests.push(writer.cursor.ins().icmp_imm_u(Equal, low_bits, 0));
        }
    }
}
