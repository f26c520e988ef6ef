//! Vectors of 64 and 128 bits, on a target with a vector unit.
//!
//! Each is one [`ir::Type::Vector`], whose upper half is unspecified if it has 64 bits. What the
//! unit cannot do is left to the code that works a lane at a time.

mod float;
mod integer;
mod lanes;
mod shuffle;

use super::Legalizer;
use super::operand::Operand;
use crate::ir::{self, Op, Value, VectorOp, Width};
use cranelift_codegen::ir::{Endianness, InstructionData as Data, Opcode, Type, types};

/// How an operation reads the bits of a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Lanes {
    width: Width,
    signed: bool,
}

impl Lanes {
    const BYTES: Self = Self::unsigned(Width::B8);
    const WORDS: Self = Self::unsigned(Width::B32);
    const HALVES: Self = Self::unsigned(Width::B64);

    const fn unsigned(width: Width) -> Self {
        Self { width, signed: false }
    }

    fn of(ty: Type) -> Self {
        Self::unsigned(Width::of_bytes(ty.lane_type().bytes()))
    }

    const fn with_sign(self, signed: bool) -> Self {
        Self { signed, ..self }
    }

    fn doubled(self) -> Self {
        Self { width: Width::of_bytes(2 * self.width.bytes()), ..self }
    }

    fn op(self, op: VectorOp, imm: u32) -> Op {
        Op::Vector { op, width: self.width, signed: self.signed, imm: imm as u8 }
    }
}

/// The operation that an instruction is, whether it is signed, and the widest lanes that have it.
fn counterpart(opcode: Opcode) -> Option<(VectorOp, bool, Width)> {
    use VectorOp::*;
    use Width::{B32, B64};
    Some(match opcode {
        Opcode::Iadd => (Add, false, B64),
        Opcode::Isub => (Sub, false, B64),
        Opcode::UaddSat => (AddSaturating, false, B64),
        Opcode::SaddSat => (AddSaturating, true, B64),
        Opcode::UsubSat => (SubSaturating, false, B64),
        Opcode::SsubSat => (SubSaturating, true, B64),
        Opcode::Imul => (Mul, false, B32),
        Opcode::Ineg => (Neg, true, B32),
        Opcode::Iabs => (Abs, true, B32),
        Opcode::Umin => (Min, false, B32),
        Opcode::Smin => (Min, true, B32),
        Opcode::Umax => (Max, false, B32),
        Opcode::Smax => (Max, true, B32),
        Opcode::AvgRound => (Average, false, B32),
        Opcode::SqmulRoundSat => (MulFraction, true, B32),
        _ => return None,
    })
}

impl Legalizer<'_> {
    /// Whether values of this type are held in the vector unit.
    pub(super) fn is_simd(&self, ty: Type) -> bool {
        self.model.vectors && ty.is_vector() && matches!(ty.bits(), 64 | 128)
    }

    /// An instruction with one result, if the vector unit has a way to do it.
    pub(super) fn simd(&mut self, data: &Data, ty: Type, args: &[Operand]) -> Option<Operand> {
        let x = args.first()?;
        if !self.is_simd(ty) {
            return self.is_simd(x.ty).then(|| self.summarize(data.opcode(), ty, x))?;
        }
        if args.iter().any(|arg| arg.ty.is_vector() && arg.bits() != ty.bits()) {
            return None;
        }
        let parts: ir::Values = args.iter().map(|arg| arg.parts[0]).collect();
        let (opcode, lanes) = (data.opcode(), Lanes::of(ty));
        let vector = match (*data, opcode) {
            _ if let Some((op, signed, widest)) = counterpart(opcode)
                && lanes.width <= widest =>
            {
                self.lanewise(op, lanes.with_sign(signed), &parts)
            }
            (_, Opcode::Band) => self.on_bytes(VectorOp::And, &parts),
            (_, Opcode::Bor) => self.on_bytes(VectorOp::Or, &parts),
            (_, Opcode::Bxor) => self.on_bytes(VectorOp::Xor, &parts),
            (_, Opcode::Bnot) => self.on_bytes(VectorOp::Not, &parts),
            (_, Opcode::Bitselect) => self.on_bytes(VectorOp::Blend, &parts),
            (_, Opcode::Blendv) => {
                let mask = self.sign_masks(lanes, parts[0]);
                self.on_bytes(VectorOp::Blend, &[mask, parts[1], parts[2]])
            }
            (_, Opcode::SelectSpectreGuard) => {
                let flag = self.flag(x);
                let mask = self.mask(types::I32, flag);
                let mask = self.splat(&mask);
                self.on_bytes(VectorOp::Blend, &[mask, parts[1], parts[2]])
            }
            (Data::LoadNoOffset { flags, .. }, Opcode::Bitcast) if x.ty.is_vector() => {
                let order = self.clif.dfg.mem_flags[flags].explicit_endianness();
                let big = order == Some(Endianness::Big) && Lanes::of(x.ty) != lanes;
                let bits = self.swap_bytes_if(x.clone(), big).parts[0];
                self.swap_bytes_if(Operand::single(ty, bits), big).parts[0]
            }
            (_, Opcode::Splat) => self.splat(x),
            (_, Opcode::ScalarToVector) => {
                let zero = self.b.func.vector_constant(0);
                self.replace_lane(zero, x, 0)
            }
            (Data::TernaryImm8 { imm, .. }, Opcode::Insertlane) => {
                self.replace_lane(parts[0], &args[1], imm.into())
            }
            (Data::Shuffle { imm, .. }, _) => {
                let indices = self.clif.dfg.immediates[imm].as_slice().try_into().ok()?;
                self.shuffle([parts[0], parts[1]], indices)
            }
            (_, Opcode::Swizzle) => self.on_bytes(VectorOp::Lookup, &parts),
            (_, Opcode::X86Pshufb) => {
                let indices = self.masked(Lanes::BYTES, parts[1], 0x8f);
                self.on_bytes(VectorOp::Lookup, &[parts[0], indices])
            }
            _ if ty.lane_type().is_float() || x.ty.lane_type().is_float() => {
                self.on_floats(data, ty, x.ty, &parts)?
            }
            _ => self.on_integers(data, ty, args, &parts)?,
        };
        Some(Operand::single(ty, vector))
    }

    fn lanewise(&mut self, op: VectorOp, lanes: Lanes, args: &[Value]) -> Value {
        self.with_immediate(op, lanes, 0, args)
    }

    fn with_immediate(&mut self, op: VectorOp, lanes: Lanes, imm: u32, args: &[Value]) -> Value {
        self.b.value(lanes.op(op, imm), ir::Type::Vector, args)
    }

    fn on_bytes(&mut self, op: VectorOp, args: &[Value]) -> Value {
        self.lanewise(op, Lanes::BYTES, args)
    }

    /// The bits of each lane that `mask` has.
    fn masked(&mut self, lanes: Lanes, x: Value, mask: u128) -> Value {
        let mask = self.b.splat_constant(lanes.width, mask);
        self.on_bytes(VectorOp::And, &[x, mask])
    }

    /// Fills each lane with its top bit.
    fn sign_masks(&mut self, lanes: Lanes, x: Value) -> Value {
        let count = lanes.width.bits() - 1;
        self.with_immediate(VectorOp::ShiftRight, lanes.with_sign(true), count, &[x])
    }

    /// Negates the lanes in which `masks` is all ones.
    fn negate_where(&mut self, lanes: Lanes, x: Value, masks: Value) -> Value {
        let flipped = self.on_bytes(VectorOp::Xor, &[x, masks]);
        self.lanewise(VectorOp::Sub, lanes, &[flipped, masks])
    }
}
