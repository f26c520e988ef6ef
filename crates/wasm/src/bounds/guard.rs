//! Tests, made before a loop, which prove its accesses for all of its turns.
//!
//! A guard may fail when nothing would go wrong, because [`super::version`] keeps a copy of the
//! loop with every check in it.

use super::analysis::Access;
use super::checks::Writer;
use super::facts::Facts;
use super::flow::{defining_block, definition};
use super::induction::{Counter, Induction};
use super::linear::Linear;
use crate::layout::Space;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, Value};
use cranelift_mcu::analysis::Range;

/// The most streams in one guard. The time to plan and compile them grows as their square.
const MOST_STREAMS: usize = 64;

/// Accesses that are a bounded distance from one pointer, which moves by the same stride each turn.
struct Stream {
    memory: u32,
    /// The pointer on the first turn, without its constant.
    first: Linear,
    stride: i32,
    /// The bytes that one turn may touch, from the pointer.
    bytes: std::ops::Range<i64>,
}

/// How to compute the most times that a loop goes back to its start.
enum Turns {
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
    streams: Vec<Stream>,
    turns: Option<Turns>,
    /// The accesses that need no check once the guard has passed.
    pub covered: Vec<Inst>,
}

impl Guard {
    pub fn plan(induction: &Induction, unproved: &[&Access], memories: &[Space]) -> Option<Self> {
        let turns = Turns::of(induction);
        let (mut streams, mut covered) = (Vec::<Stream>::new(), Vec::new());
        for access in unproved {
            // A wide stream would seldom pass.
            let widest = i64::from(memories[access.extent.memory as usize].least / 16);
            let Some(stream) = Stream::of(induction, access).filter(|it| {
                it.width() <= widest
                    && i64::from(it.stride).abs() <= widest
                    && (it.stride == 0 || turns.is_some())
            }) else {
                continue;
            };
            let hull = |other: &Stream| {
                other.bytes.start.min(stream.bytes.start)..other.bytes.end.max(stream.bytes.end)
            };
            let joins = |other: &&mut Stream| {
                (other.memory, &other.first, other.stride)
                    == (stream.memory, &stream.first, stream.stride)
                    && hull(other).end - hull(other).start <= widest
            };
            let is_full = streams.len() == MOST_STREAMS;
            match streams.iter_mut().find(joins) {
                Some(other) => other.bytes = hull(other),
                None if is_full => continue,
                None => streams.push(stream),
            }
            covered.push(access.inst);
        }
        let turns = turns.filter(|_| streams.iter().any(|stream| stream.stride != 0));
        (!covered.is_empty()).then_some(Self { streams, turns, covered })
    }

    /// Whether the guard passes.
    pub fn emit(&self, writer: &mut Writer, memories: &[Space]) -> Value {
        let mut tests = Vec::new();
        let turns = self.turns.as_ref().map(|turns| turns.emit(writer, &mut tests));
        let mut most_turns = self.turns.as_ref().map_or(u32::MAX, Turns::most);
        for stream in &self.streams {
            let space = memories[stream.memory as usize];
            // A round limit is an immediate, and streams can share it.
            let granule = (space.least / 256).next_power_of_two();
            let room = (space.least - stream.width() as u32) / granule * granule;
            let mut limit = match space.fixed_size() {
                Some(_) => writer.int(room),
                None => {
                    let size = writer.size(space);
                    writer.offset(Some(size), room.wrapping_sub(space.least))
                }
            };
            let mut start = sum(
                writer,
                &Linear { constant: stream.bytes.start as u32, ..stream.first.clone() },
            );
            if let Some(turns) = turns.filter(|_| stream.stride != 0) {
                most_turns = most_turns.min(room / stream.stride.unsigned_abs());
                let travel = writer.cursor.ins().imul_imm_u(turns, i64::from(stream.stride).abs());
                limit = writer.cursor.ins().isub(limit, travel);
                if stream.stride < 0 {
                    start = writer.cursor.ins().isub(start, travel);
                }
            }
            tests.push(writer.cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, start, limit));
        }
        let below = 1 << most_turns.checked_ilog2().unwrap_or(0);
        tests
            .extend(turns.map(|turns| {
                writer.cursor.ins().icmp_imm_u(IntCC::UnsignedLessThan, turns, below)
            }));
        tests
            .into_iter()
            .reduce(|a, b| writer.cursor.ins().band(a, b))
            .expect("a guard has a stream")
    }
}

fn sum(writer: &mut Writer, linear: &Linear) -> Value {
    let mut total = None;
    for &(value, factor) in &linear.terms {
        let term = writer.cursor.ins().imul_imm_u(value, i64::from(factor));
        total = Some(total.map_or(term, |total| writer.cursor.ins().iadd(total, term)));
    }
    writer.offset(total, linear.constant)
}

impl Stream {
    fn of(induction: &Induction, access: &Access) -> Option<Self> {
        let Facts { func, flow, .. } = *induction.facts;
        let header = flow.loops.loop_header(induction.of);
        let index = Linear::of(func, flow, access.index);
        let (mut first, mut stride, mut rest) =
            (Linear::default(), 0u32, Range::exactly(32, index.constant));
        for &(value, factor) in &index.terms {
            let is_variable =
                definition(func, value).is_none() && defining_block(func, value) == header;
            if flow.is_invariant(func, value, induction.of) {
                first.add_term(value, factor);
            } else if is_variable
                && let Some(step) = induction.step(value).and_then(Range::constant)
            {
                first.add(func, flow, flow.initial(value)?, factor);
                stride = stride.wrapping_add(step.wrapping_mul(factor));
            } else {
                rest = rest.add(induction.facts.range(value).scale(factor));
            }
        }
        let (least, most) = rest.offset(std::mem::take(&mut first.constant)).signed();
        let bytes = least..most + access.extent.length as i64;
        Some(Self { memory: access.extent.memory, first, stride: stride as i32, bytes })
    }

    fn width(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }
}

impl Turns {
    fn of(induction: &Induction) -> Option<Self> {
        /// Up to here, assuming the worst costs a guard little of its chance to pass.
        const FEW: u32 = 64;
        let known = induction.turns();
        let computed =
            || induction.counters().iter().find_map(|counter| Self::by(induction, counter));
        known.filter(|&turns| turns <= FEW).map(Self::Known).or_else(computed)
    }

    fn by(induction: &Induction, counter: &Counter) -> Option<Self> {
        let step = induction.step(counter.variable)?.constant().filter(|&step| step != 0)? as i32;
        let gap = induction.gap(counter)?;
        if counter.condition == IntCC::NotEqual {
            return Some(Self::Exact { gap, step });
        }
        let (signed, overshoot) =
            (counter.is_signed(), i64::from(step).abs() - 1 + counter.inclusive(step > 0)?);
        let ((floor, ceiling), (least, most)) = (
            Range::full(32).bounds(signed),
            induction.facts.range_or_zero(counter.bound).bounds(signed),
        );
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
            let split = induction.facts.flow.offset(bound);
            split.root.filter(|_| split.offset == 0)
        };
        let safe =
            if proved { None } else { Some((condition, outside(counter.bound?)?, edge as u32)) };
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
            Self::Known(turns) => writer.int(turns),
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
