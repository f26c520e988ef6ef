//! Tests, made before a loop, which prove its accesses for all of its trips.
//!
//! A guard may fail when nothing would go wrong, because [`super::version`] keeps a copy of the
//! loop with every check in it.
//!
//! ```text
//! for i in 0..n: load p + 4 * i    =>    guard: p <= size - 4 - 4 * n, and 4 * n does not wrap
//! ```

use super::accesses::Access;
use super::checks::Writer;
use crate::layout::Space;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, Value};
use cranelift_mcu::analysis::value_ranges::{ExitCondition, Induction};
use cranelift_mcu::analysis::{ExitTest, LinearExpr, Range};

type Linear = LinearExpr<Value>;

/// The most groups in one guard. The time to plan and compile them grows as their square.
const MOST_GROUPS: usize = 64;

/// Accesses that are a bounded distance from one pointer, which moves by the same stride each trip.
struct AccessGroup {
    memory: u32,
    /// The pointer on the first trip, without its constant.
    first: Linear,
    stride: i32,
    /// The bytes that one trip may touch, from the pointer.
    bytes: std::ops::Range<i64>,
}

/// How to compute the most times that a loop goes back to its start.
enum TripCount {
    Known(u32),
    /// The counter moves by `step` until it has covered `gap` exactly.
    Exact {
        gap: Linear,
        step: i32,
    },
    /// The counter moves by `step` until it has covered `gap` or more. It does not wrap around if
    /// `safe` holds: the bound compares so with the constant.
    AtLeast {
        gap: Linear,
        step: i32,
        safe: Option<(IntCC, Value, u32)>,
    },
}

pub(super) struct Guard {
    groups: Vec<AccessGroup>,
    trips: Option<TripCount>,
    /// The accesses that need no check once the guard has passed.
    pub covered: Vec<Inst>,
}

impl Guard {
    pub fn plan(induction: &Induction, unproved: &[&Access], memories: &[Space]) -> Option<Self> {
        let trips = TripCount::of(induction);
        let (mut groups, mut covered) = (Vec::<AccessGroup>::new(), Vec::new());
        for access in unproved {
            // A wide group would seldom pass.
            let widest = i64::from(memories[access.extent.memory as usize].min / 16);
            let Some(group) = AccessGroup::of(induction, access).filter(|it| {
                it.width() <= widest
                    && i64::from(it.stride).abs() <= widest
                    && (it.stride == 0 || trips.is_some())
            }) else {
                continue;
            };
            let hull = |other: &AccessGroup| {
                other.bytes.start.min(group.bytes.start)..other.bytes.end.max(group.bytes.end)
            };
            let joins = |other: &&mut AccessGroup| {
                (other.memory, &other.first, other.stride)
                    == (group.memory, &group.first, group.stride)
                    && hull(other).end - hull(other).start <= widest
            };
            let is_full = groups.len() == MOST_GROUPS;
            match groups.iter_mut().find(joins) {
                Some(other) => other.bytes = hull(other),
                None if is_full => continue,
                None => groups.push(group),
            }
            covered.push(access.inst);
        }
        let trips = trips.filter(|_| groups.iter().any(|group| group.stride != 0));
        (!covered.is_empty()).then_some(Self { groups, trips, covered })
    }

    /// Whether the guard passes.
    pub fn emit(&self, writer: &mut Writer, memories: &[Space]) -> Value {
        let mut tests = Vec::new();
        let trips = self.trips.as_ref().map(|trips| trips.emit(writer, &mut tests));
        let mut most_trips = self.trips.as_ref().map_or(u32::MAX, TripCount::most);
        for group in &self.groups {
            let space = memories[group.memory as usize];
            // A round limit is an immediate, and groups can share it.
            let granule = (space.min / 256).next_power_of_two();
            let room = (space.min - group.width() as u32) / granule * granule;
            let mut limit = match space.fixed_size() {
                Some(_) => writer.int(room),
                None => {
                    let size = writer.size(space);
                    writer.offset(Some(size), room.wrapping_sub(space.min))
                }
            };
            let mut start = sum(writer, &group.first.clone().offset(group.bytes.start as i32));
            if let Some(trips) = trips.filter(|_| group.stride != 0) {
                most_trips = most_trips.min(room / group.stride.unsigned_abs());
                let travel = writer.cursor.ins().imul_imm_u(trips, i64::from(group.stride).abs());
                limit = writer.cursor.ins().isub(limit, travel);
                if group.stride < 0 {
                    start = writer.cursor.ins().isub(start, travel);
                }
            }
            tests.push(writer.cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, start, limit));
        }
        let below = 1 << most_trips.checked_ilog2().unwrap_or(0);
        tests
            .extend(trips.map(|trips| {
                writer.cursor.ins().icmp_imm_u(IntCC::UnsignedLessThan, trips, below)
            }));
        tests
            .into_iter()
            .reduce(|a, b| writer.cursor.ins().band(a, b))
            .expect("a guard has a group")
    }
}

fn sum(writer: &mut Writer, linear: &Linear) -> Value {
    let mut total = None;
    for &(value, factor) in &linear.terms {
        let term = writer.cursor.ins().imul_imm_u(value, i64::from(factor as u32));
        total = Some(total.map_or(term, |total| writer.cursor.ins().iadd(total, term)));
    }
    writer.offset(total, linear.constant as u32)
}

impl AccessGroup {
    fn of(induction: &Induction, access: &Access) -> Option<Self> {
        let (graph, lp) = (induction.ranges.graph, induction.lp);
        let index = graph.linear(access.index);
        let (mut first, mut stride) = (Linear::constant(32, index.constant), 0i32);
        let mut rest = Range::exactly(32, 0);
        for &(value, factor) in &index.terms {
            if graph.is_invariant(value, lp) {
                first = first.plus(&Linear::value(32, value), factor);
            } else if graph.carrying_loop(value) == Some(lp)
                && let Some(step) = induction.step(value).and_then(Range::constant)
            {
                first = first.plus(&graph.linear(graph.initial(value)?), factor);
                stride = stride.wrapping_add(factor.wrapping_mul(step as i32));
            } else {
                rest = rest.add(induction.ranges.range(value).scale(factor as u32));
            }
        }
        let (least, most) = rest.offset(std::mem::take(&mut first.constant) as u32).signed();
        let bytes = least..most + access.extent.length as i64;
        Some(Self { memory: access.extent.memory, first, stride, bytes })
    }

    fn width(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }
}

impl TripCount {
    fn of(induction: &Induction) -> Option<Self> {
        /// Up to here, assuming the worst costs a guard little of its chance to pass.
        const FEW: u32 = 64;
        let known = induction.trip_count();
        let computed =
            || induction.exit_conditions().iter().find_map(|exit| Self::by(induction, exit));
        known.filter(|&trips| trips <= FEW).map(Self::Known).or_else(computed)
    }

    fn by(induction: &Induction, exit: &ExitCondition) -> Option<Self> {
        let step = induction
            .step(exit.variable)
            .filter(|it| it.bits() == 32)?
            .constant()
            .filter(|&step| step != 0)? as i32;
        let gap = induction.gap(exit)?;
        if exit.condition == IntCC::NotEqual {
            return Some(Self::Exact { gap, step });
        }
        let signed = exit.condition != exit.condition.unsigned();
        let overshoot = i64::from(step).abs() - 1 + ExitTest::inclusive(exit.condition, step > 0)?;
        let (floor, ceiling) = Range::full(32).bounds(signed);
        let (least, most) = induction.ranges.operands(exit.variable, exit.bound).1.bounds(signed);
        let (proved, condition, edge) = match step > 0 {
            true => {
                (most <= ceiling - overshoot, IntCC::SignedLessThanOrEqual, ceiling - overshoot)
            }
            false => {
                (least >= floor + overshoot, IntCC::SignedGreaterThanOrEqual, floor + overshoot)
            }
        };
        let condition = if signed { condition } else { condition.unsigned() };
        let outside = |bound| {
            let split = induction.ranges.graph.offset(bound);
            split.root.filter(|_| split.offset == 0)
        };
        let safe =
            if proved { None } else { Some((condition, outside(exit.bound?)?, edge as u32)) };
        Some(Self::AtLeast { gap, step, safe })
    }

    /// The largest count that [`Self::emit`] is sure to get right.
    fn most(&self) -> u32 {
        match *self {
            Self::Exact { step, .. } => u32::MAX >> step.trailing_zeros(),
            _ => u32::MAX,
        }
    }

    /// The count is right if the tests pass.
    fn emit(&self, writer: &mut Writer, tests: &mut Vec<Value>) -> Value {
        match *self {
            Self::Known(trips) => writer.int(trips),
            Self::Exact { ref gap, step } => {
                // Division by the odd part is exact modulo 2^32, and a remainder rotates to the top.
                let (gap, shift) = (sum(writer, gap), step.trailing_zeros());
                let odd = (step >> shift) as u32;
                let inverse =
                    (0..5).fold(odd, |x, _| x.wrapping_mul(2u32.wrapping_sub(odd.wrapping_mul(x))));
                let scaled = writer.cursor.ins().imul_imm_u(gap, i64::from(inverse));
                writer.cursor.ins().rotr_imm_u(scaled, i64::from(shift))
            }
            Self::AtLeast { ref gap, step, safe } => {
                tests.extend(safe.map(|(condition, bound, edge)| {
                    writer.cursor.ins().icmp_imm_u(condition, bound, i64::from(edge))
                }));
                let gap = sum(writer, gap);
                let gap = writer.cursor.ins().imul_imm_u(gap, i64::from(step.signum() as u32));
                let whole =
                    writer.cursor.ins().ushr_imm_u(gap, i64::from(step.unsigned_abs().ilog2()));
                tests.push(writer.cursor.ins().icmp_imm_u(IntCC::SignedGreaterThanOrEqual, gap, 0));
                writer.offset(Some(whole), 1)
            }
        }
    }
}
