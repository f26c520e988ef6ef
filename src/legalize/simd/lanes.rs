//! Between vectors and scalars.

use super::{Lanes, Legalizer, Operand};
use crate::ir::{self, Op, Value, Values, VectorOp, Width};
use cranelift_codegen::ir::{Opcode, Type, types};

impl Legalizer<'_> {
    pub(super) fn half(&mut self, vector: Value, index: u32) -> Value {
        self.b.value(Lanes::HALVES.op(VectorOp::Half, index), ir::Type::F64, &[vector])
    }

    /// A vector's bits, as `F64`s.
    pub(in crate::legalize) fn halves(&mut self, x: &Operand) -> Values {
        (0..x.bits() / 64).map(|index| self.half(x.parts[0], index)).collect()
    }

    /// The vector with the bits of one or two `F64`s.
    pub(in crate::legalize) fn join_halves(&mut self, halves: &[Value]) -> Value {
        let unspecified = || self.b.value(Op::Undefined, ir::Type::F64, &[]);
        let high = halves.get(1).copied().unwrap_or_else(unspecified);
        self.lanewise(VectorOp::Join, Lanes::HALVES, &[halves[0], high])
    }

    pub(in crate::legalize) fn vector_words(&mut self, x: &Operand) -> Values {
        let halves = self.halves(x);
        halves.into_iter().flat_map(|half| self.half_words(half)).collect()
    }

    fn half_words(&mut self, half: Value) -> Values {
        match self.b.func[half].op {
            Op::FloatConst { bits } => self.b.number(bits.into(), 2),
            _ => self.b.tuple(Op::Unpair, &[ir::Type::Word; 2], &[half]),
        }
    }

    /// The vector with the bits of some words, `F32`s or `F64`s.
    pub(in crate::legalize) fn vector_of(&mut self, parts: &[Value]) -> Value {
        let halves: Values = match self.b.func[parts[0]].ty {
            ir::Type::F64 => parts.into(),
            _ => parts.chunks(2).map(|pair| self.b.pair(pair[0], pair[1])).collect(),
        };
        self.join_halves(&halves)
    }

    pub(in crate::legalize) fn vector_constant(&mut self, ty: Type, bits: u128) -> Operand {
        let width = Width::of_bytes(ty.bytes());
        Operand::single(ty, self.b.splat_constant(width, bits))
    }

    pub(in crate::legalize) fn extract_lane(&mut self, x: &Operand, index: u32) -> Operand {
        let (ty, lanes) = (x.ty.lane_type(), Lanes::of(x.ty));
        if lanes != Lanes::HALVES {
            let op = lanes.op(VectorOp::Extract, index);
            return Operand::single(ty, self.b.value(op, self.parts_of(ty).0, &x.parts));
        }
        match self.half(x.parts[0], index) {
            half if ty.is_float() => Operand::single(ty, half),
            half => Operand { ty, parts: self.half_words(half) },
        }
    }

    /// A scalar of 64 bits, as an `F64`.
    fn as_half(&mut self, x: &Operand) -> Value {
        match x.parts[..] {
            [low, high] => self.b.pair(low, high),
            _ => x.parts[0],
        }
    }

    pub(super) fn splat(&mut self, x: &Operand) -> Value {
        match Lanes::of(x.ty) {
            Lanes::HALVES => {
                let half = self.as_half(x);
                self.join_halves(&[half; 2])
            }
            lanes => self.lanewise(VectorOp::Splat, lanes, &x.parts),
        }
    }

    pub(super) fn replace_lane(&mut self, vector: Value, x: &Operand, index: u32) -> Value {
        match Lanes::of(x.ty) {
            Lanes::HALVES => {
                let mut halves = [self.as_half(x), self.half(vector, 1 - index)];
                halves.rotate_left(index as usize);
                self.join_halves(&halves)
            }
            lanes => {
                let word = self.words(x)[0];
                self.with_immediate(VectorOp::Insert, lanes, index, &[vector, word])
            }
        }
    }

    /// Reverses the bytes of each lane.
    pub(in crate::legalize) fn swap_lane_bytes(&mut self, x: Operand) -> Operand {
        match x.ty.lane_type().bytes() {
            1 => x,
            bytes => Operand::single(
                x.ty,
                self.with_immediate(VectorOp::Reverse, Lanes::BYTES, bytes, &x.parts),
            ),
        }
    }

    /// The instructions that make a scalar of all the lanes.
    pub(super) fn summarize(&mut self, opcode: Opcode, ty: Type, x: &Operand) -> Option<Operand> {
        let (lanes, vector) = (Lanes::of(x.ty), x.parts[0]);
        let word = match opcode {
            Opcode::VanyTrue => self.any_bit(x.ty, vector),
            Opcode::VallTrue => {
                let zero = self.b.func.vector_constant(0);
                let zeros = self.equal_lanes(lanes, vector, zero);
                let any = self.any_bit(x.ty, zeros);
                self.op_constant(Op::Xor, any, 1)
            }
            Opcode::VhighBits => self.top_bits(x.ty, vector),
            _ => return None,
        };
        Some(self.cast(&self.word_operand(word), ty, false))
    }

    /// 1 if any bit is set, and else 0.
    fn any_bit(&mut self, ty: Type, mut vector: Value) -> Value {
        if ty.bits() == 128 {
            // A lane that is not zero stays so.
            let unspecified = self.b.value(Op::Undefined, ir::Type::Vector, &[]);
            vector = self.lanewise(VectorOp::Narrow, Lanes::HALVES, &[vector, unspecified]);
        }
        let bits = self.extract_lane(&Operand::single(types::I64X2, vector), 0);
        self.flag(&bits)
    }

    /// Gives each negative lane the weight of its place in its half, and adds up each half.
    fn top_bits(&mut self, ty: Type, vector: Value) -> Value {
        let mut lanes = Lanes::of(ty);
        let count = 64 / lanes.width.bits();
        let weights = (0..count).map(|index| 1 << index << (index * lanes.width.bits())).sum();
        let masks = self.sign_masks(lanes, vector);
        let mut sums = self.masked(Lanes::HALVES, masks, weights);
        while lanes != Lanes::HALVES {
            lanes = lanes.doubled();
            sums = self.lanewise(VectorOp::AddPairsWide, lanes, &[sums]);
        }
        let sums = Operand::single(types::I32X4, sums);
        let place = |half: u32| {
            let sum = self.extract_lane(&sums, 2 * half).parts[0];
            self.op_constant(Op::Shl, sum, half * count)
        };
        let placed: Values = (0..ty.bits() / 64).map(place).collect();
        self.any(&placed)
    }
}
