//! `shuffle`: one of the unit's fixed permutations if any fits, and else a table look-up.

use super::{Lanes, Legalizer};
use crate::ir::{self, Value, VectorOp, Width};

/// An operation that moves lanes about. `imm` is its immediate, or which of its two results.
#[derive(Clone, Copy)]
struct Permutation {
    op: VectorOp,
    width: Width,
    imm: u32,
}

impl Permutation {
    /// The cheapest come first.
    fn all() -> impl Iterator<Item = Self> {
        use VectorOp::*;
        let each =
            |op, width, imms: std::ops::Range<u32>| imms.map(move |imm| Self { op, width, imm });
        let widths = || [Width::B32, Width::B16, Width::B8].into_iter();
        let reversals = widths().flat_map(|width| {
            let groups = [2, 4, 8].into_iter().filter(move |&group| group > width.bytes());
            groups.map(move |imm| Self { op: Reverse, width, imm })
        });
        let pairings = [Interleave, Deinterleave, Transpose]
            .into_iter()
            .flat_map(move |op| widths().flat_map(move |width| each(op, width, 0..2)));
        each(Window, Width::B8, 0..16)
            .chain(widths().flat_map(move |width| each(SplatLane, width, 0..16 / width.bytes())))
            .chain(reversals)
            .chain(each(Join, Width::B64, 0..4))
            .chain(pairings)
    }

    /// Where a byte of the result comes from, in the two operands laid end to end.
    fn source(self, byte: u32) -> u32 {
        let Self { op, width, imm } = self;
        let (lane, count) = (byte / width.bytes(), 16 / width.bytes());
        let source = match op {
            VectorOp::Window => lane + imm,
            VectorOp::SplatLane => imm,
            VectorOp::Reverse => lane ^ (imm / width.bytes() - 1),
            VectorOp::Join => lane * count + (imm >> lane & 1),
            VectorOp::Interleave => lane % 2 * count + (imm * count + lane) / 2,
            VectorOp::Deinterleave => 2 * lane + imm,
            _ => lane % 2 * count + (lane & !1) + imm,
        };
        source * width.bytes() + byte % width.bytes()
    }
}

impl Legalizer<'_> {
    pub(super) fn shuffle(&mut self, args: [Value; 2], mut indices: [u8; 16]) -> Value {
        if args[0] == args[1] {
            indices = indices.map(|index| index % 16);
        }
        let fits = |&(permutation, order): &(Permutation, [u32; 2])| {
            (0..).zip(indices).all(|(byte, index)| {
                let source = permutation.source(byte);
                16 * order[source as usize / 16] + source % 16 == u32::from(index)
            })
        };
        let mut choices = Permutation::all().flat_map(|permutation| {
            [[0, 0], [1, 1], [0, 1], [1, 0]].map(|order| (permutation, order))
        });
        match choices.find(fits) {
            Some((permutation, order)) => {
                self.permute(permutation, order.map(|arg| args[arg as usize]))
            }
            None => self.gather_bytes(args, indices),
        }
    }

    fn permute(&mut self, Permutation { op, width, imm }: Permutation, args: [Value; 2]) -> Value {
        let lanes = Lanes::unsigned(width);
        match op {
            VectorOp::Window if imm == 0 => args[0],
            VectorOp::Window => self.with_immediate(op, lanes, imm, &args),
            VectorOp::SplatLane | VectorOp::Reverse => {
                self.with_immediate(op, lanes, imm, &args[..1])
            }
            VectorOp::Join => {
                let halves = [self.half(args[0], imm & 1), self.half(args[1], imm >> 1)];
                self.join_halves(&halves)
            }
            VectorOp::Deinterleave if imm == 0 => {
                self.lanewise(VectorOp::Truncate, lanes.doubled(), &args)
            }
            _ => self.b.tuple(lanes.op(op, 0), &[ir::Type::Vector; 2], &args)[imm as usize],
        }
    }

    fn gather_bytes(&mut self, [a, b]: [Value; 2], indices: [u8; 16]) -> Value {
        let mut constant = |byte: fn(u8) -> u8| {
            self.b.func.vector_constant(u128::from_le_bytes(indices.map(byte)))
        };
        if (0..).zip(indices).all(|(place, index)| index % 16 == place) {
            let mask = constant(|index| if index < 16 { 0xff } else { 0 });
            return self.on_bytes(VectorOp::Blend, &[mask, a, b]);
        }
        let (in_a, in_b) = (constant(|index| index), constant(|index| index ^ 16));
        if indices.iter().all(|&index| index >= 16) {
            return self.on_bytes(VectorOp::Lookup, &[b, in_b]);
        }
        let from_a = self.on_bytes(VectorOp::Lookup, &[a, in_a]);
        match indices.iter().all(|&index| index < 16) || self.b.func.as_vector(b) == Some(0) {
            true => from_a,
            false => self.on_bytes(VectorOp::LookupOr, &[b, in_b, from_a]),
        }
    }
}
