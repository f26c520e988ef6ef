//! Integer instructions that take the vector unit several operations.

use super::{Lanes, Legalizer, Operand};
use crate::ir::{self, Op, Value, VectorOp, Width};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstructionData as Data, Opcode, Type};

impl Legalizer<'_> {
    pub(super) fn on_integers(
        &mut self,
        data: &Data,
        ty: Type,
        args: &[Operand],
        parts: &[Value],
    ) -> Option<Value> {
        use Opcode::*;
        let (opcode, lanes) = (data.opcode(), Lanes::of(ty));
        Some(match (opcode, parts) {
            (Icmp, &[a, b]) => self.compare_lanes(data.cond_code()?, lanes, a, b),
            (Ishl | Ushr | Sshr, &[x, count]) => {
                self.shift_lanes(lanes.with_sign(opcode == Sshr), x, count, opcode == Ishl)
            }
            (Rotl | Rotr, &[x, count]) => {
                let rest = self.subtract_from(0, count);
                let both = [(count, opcode == Rotl), (rest, opcode == Rotr)]
                    .map(|(count, left)| self.shift_lanes(lanes, x, count, left));
                self.on_bytes(VectorOp::Or, &both)
            }
            (Popcnt, _) => {
                let (mut counts, mut so_far) =
                    (self.on_bytes(VectorOp::CountOnes, parts), Lanes::BYTES);
                while so_far != lanes {
                    so_far = so_far.doubled();
                    counts = self.lanewise(VectorOp::AddPairsWide, so_far, &[counts]);
                }
                counts
            }
            (SwidenLow | UwidenLow, _) => {
                self.widen_lanes(ty, &args[0], opcode == SwidenLow).parts[0]
            }
            (SwidenHigh | UwidenHigh, _) => {
                let lanes = lanes.with_sign(opcode == SwidenHigh);
                let wide = self.with_immediate(VectorOp::Widen, lanes, ty.bits() / 128, parts);
                match ty.bits() {
                    128 => wide,
                    _ => self.with_immediate(VectorOp::Window, Lanes::BYTES, 8, &[wide; 2]),
                }
            }
            (Snarrow | Unarrow | Uunarrow, &[a, b]) => {
                let op =
                    if opcode == Unarrow { VectorOp::NarrowToUnsigned } else { VectorOp::Narrow };
                self.end_to_end(op, lanes.doubled().with_sign(opcode != Uunarrow), ty, [a, b])
            }
            (IaddPairwise, &[a, b]) => self.end_to_end(VectorOp::AddPairs, lanes, ty, [a, b]),
            (Umulhi | Smulhi, _) if lanes != Lanes::HALVES => {
                let wide = lanes.doubled().with_sign(opcode == Smulhi);
                let products =
                    [0, 1].map(|half| self.with_immediate(VectorOp::MulWide, wide, half, parts));
                let op = lanes.op(VectorOp::Deinterleave, 0);
                self.b.tuple(op, &[ir::Type::Vector; 2], &products)[1]
            }

            // The unit has the rest for narrower lanes alone.
            (Imul, &[a, b]) => self.multiply_widest(a, b),
            (Ineg, &[x]) => {
                let zero = self.b.func.vector_constant(0);
                self.lanewise(VectorOp::Sub, lanes, &[zero, x])
            }
            (Iabs, &[x]) => {
                let masks = self.sign_masks(lanes, x);
                self.negate_where(lanes, x, masks)
            }
            (Smin | Smax | Umin | Umax, &[a, b]) => {
                let above =
                    self.greater_lanes(lanes.with_sign(matches!(opcode, Smin | Smax)), a, b);
                let (set, clear) = if matches!(opcode, Smax | Umax) { (a, b) } else { (b, a) };
                self.on_bytes(VectorOp::Blend, &[above, set, clear])
            }
            _ => return None,
        })
    }

    /// Extends as many of the low lanes as `ty` has.
    pub(in crate::legalize) fn widen_lanes(
        &mut self,
        ty: Type,
        x: &Operand,
        signed: bool,
    ) -> Operand {
        let lanes = Lanes::of(ty).with_sign(signed);
        Operand::single(ty, self.lanewise(VectorOp::Widen, lanes, &x.parts))
    }

    /// An operation that makes one vector of the lanes of two.
    fn end_to_end(&mut self, op: VectorOp, lanes: Lanes, ty: Type, mut args: [Value; 2]) -> Value {
        if ty.bits() == 64 {
            let halves = args.map(|arg| self.half(arg, 0));
            args = [self.join_halves(&halves), self.b.value(Op::Undefined, ir::Type::Vector, &[])];
        }
        self.lanewise(op, lanes, &args)
    }

    fn shift_lanes(&mut self, lanes: Lanes, x: Value, count: Value, left: bool) -> Value {
        let count = self.op_constant(Op::And, count, lanes.width.bits() - 1);
        let op = if left { VectorOp::ShiftLeft } else { VectorOp::ShiftRight };
        match self.b.func.as_word(count) {
            Some(0) => x,
            Some(count) => self.with_immediate(op, lanes, count, &[x]),
            None => {
                let count = if left { count } else { self.subtract_from(0, count) };
                let counts = self.on_bytes(VectorOp::Splat, &[count]);
                self.lanewise(VectorOp::Shift, lanes, &[x, counts])
            }
        }
    }

    pub(super) fn compare_lanes(&mut self, cc: IntCC, lanes: Lanes, a: Value, b: Value) -> Value {
        let ordered = lanes.with_sign(cc != cc.unsigned());
        match cc.unsigned() {
            IntCC::Equal => self.equal_lanes(lanes, a, b),
            IntCC::UnsignedGreaterThan => self.greater_lanes(ordered, a, b),
            IntCC::UnsignedGreaterThanOrEqual if lanes != Lanes::HALVES => {
                self.lanewise(VectorOp::AtLeast, ordered, &[a, b])
            }
            IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual => {
                self.compare_lanes(cc.swap_args(), lanes, b, a)
            }
            _ => {
                let opposite = self.compare_lanes(cc.complement(), lanes, a, b);
                self.on_bytes(VectorOp::Not, &[opposite])
            }
        }
    }

    pub(super) fn equal_lanes(&mut self, lanes: Lanes, a: Value, b: Value) -> Value {
        if lanes != Lanes::HALVES {
            return self.lanewise(VectorOp::Equal, lanes, &[a, b]);
        }
        let words = self.lanewise(VectorOp::Equal, Lanes::WORDS, &[a, b]);
        let swapped = self.swap_words(words);
        self.on_bytes(VectorOp::And, &[words, swapped])
    }

    fn greater_lanes(&mut self, lanes: Lanes, a: Value, b: Value) -> Value {
        if lanes.width != Width::B64 {
            return self.lanewise(VectorOp::Greater, lanes, &[a, b]);
        }
        let [a, b] = [a, b].map(|x| match lanes.signed {
            true => x,
            false => {
                let top = self.b.splat_constant(Width::B64, 1 << 63);
                self.on_bytes(VectorOp::Xor, &[x, top])
            }
        });
        // A difference that saturates has the sign of the true one.
        let difference = self.lanewise(VectorOp::SubSaturating, lanes.with_sign(true), &[b, a]);
        self.sign_masks(lanes, difference)
    }

    fn swap_words(&mut self, x: Value) -> Value {
        self.with_immediate(VectorOp::Reverse, Lanes::WORDS, 8, &[x])
    }

    /// The products of 64-bit lanes, from those of their words.
    fn multiply_widest(&mut self, a: Value, b: Value) -> Value {
        if let how @ Op::Vector { op: VectorOp::Widen, width: Width::B64, signed, imm } =
            self.b.func[a].op
            && self.b.func[b].op == how
        {
            let narrow = [a, b].map(|x| self.b.func[x].args[0]);
            let lanes = Lanes::HALVES.with_sign(signed);
            return self.with_immediate(VectorOp::MulWide, lanes, imm.into(), &narrow);
        }
        let swapped = self.swap_words(b);
        let crossed = self.lanewise(VectorOp::Mul, Lanes::WORDS, &[a, swapped]);
        let sums = self.lanewise(VectorOp::AddPairsWide, Lanes::HALVES, &[crossed]);
        let upper = self.with_immediate(VectorOp::ShiftLeft, Lanes::HALVES, 32, &[sums]);
        let unspecified = self.b.value(Op::Undefined, ir::Type::Vector, &[]);
        let low =
            [a, b].map(|x| self.lanewise(VectorOp::Truncate, Lanes::HALVES, &[x, unspecified]));
        let lower = self.lanewise(VectorOp::MulWide, Lanes::HALVES, &low);
        self.lanewise(VectorOp::Add, Lanes::HALVES, &[upper, lower])
    }
}
