//! The vector operators. Every `v128` on the stack is an `i8x16`.

mod forms;

use super::Translator;
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Opcode, Type, Value};
use forms::{Form, form, operand_type};
use wasmparser::Operator;

impl Translator<'_, '_> {
    pub(super) fn simd(&mut self, operator: &Operator) -> bool {
        use Opcode::*;
        let vector = match *operator {
            Operator::V128Const { value } => self.vector_constant(I8X16, *value.bytes()),
            Operator::I8x16Shuffle { lanes } => {
                let [a, b] = self.pop_array();
                let mask = self.e.b.func.dfg.immediates.push(lanes[..].into());
                self.e.b.ins().shuffle(a, b, mask)
            }
            Operator::V128AndNot => {
                let [a, b] = self.pop_array();
                self.e.b.ins().band_not(a, b)
            }
            Operator::V128Bitselect => {
                let [a, b, mask] = self.pop_array();
                self.e.b.ins().bitselect(mask, a, b)
            }
            Operator::I32x4DotI16x8S => {
                let operands = self.pop_vectors(I16X8);
                let [low, high] = [SwidenLow, SwidenHigh].map(|half| self.multiply(half, operands));
                self.e.b.ins().iadd_pairwise(low, high)
            }
            Operator::I32x4TruncSatF32x4S => self.convert(F32X4, FcvtToSintSat, I32X4),
            Operator::I32x4TruncSatF32x4U => self.convert(F32X4, FcvtToUintSat, I32X4),
            Operator::F32x4ConvertI32x4S => self.convert(I32X4, FcvtFromSint, F32X4),
            Operator::F32x4ConvertI32x4U => self.convert(I32X4, FcvtFromUint, F32X4),
            Operator::I32x4TruncSatF64x2SZero => self.truncate_doubles(FcvtToSintSat, Snarrow),
            Operator::I32x4TruncSatF64x2UZero => self.truncate_doubles(FcvtToUintSat, Uunarrow),
            Operator::F64x2ConvertLowI32x4S => self.convert_low(SwidenLow, FcvtFromSint),
            Operator::F64x2ConvertLowI32x4U => self.convert_low(UwidenLow, FcvtFromUint),
            _ => {
                let apply = |form| self.apply_to_vectors(form, operand_type(operator));
                return form(operator).map(apply).is_some();
            }
        };
        self.push_vector(vector);
        true
    }

    fn apply_to_vectors(&mut self, form: Form, ty: Type) {
        let vector = match form {
            Form::Splat => {
                let lane = self.pop_lane(ty);
                self.e.b.ins().splat(ty, lane)
            }
            Form::Unary(opcode) => self.convert(ty, opcode, ty),
            Form::Binary(opcode) => {
                let [a, b] = self.pop_vectors(ty);
                self.binary(opcode, a, b)
            }
            Form::Shift(opcode) => {
                let count = self.pop();
                let [vector] = self.pop_vectors(ty);
                self.binary(opcode, vector, count)
            }
            Form::Compare(condition) => {
                let [a, b] = self.pop_vectors(ty);
                self.e.b.ins().icmp(condition, a, b)
            }
            Form::CompareFloats(condition) => {
                let [a, b] = self.pop_vectors(ty);
                self.e.b.ins().fcmp(condition, a, b)
            }
            Form::Pick(condition) => {
                let [a, b] = self.pop_vectors(ty);
                let mask = self.e.b.ins().fcmp(condition, b, a);
                let mask = self.cast(mask, ty);
                self.e.b.ins().bitselect(mask, b, a)
            }
            Form::Test(opcode) => {
                let truth = self.convert(ty, opcode, ty);
                return self.push_truth(truth);
            }
            Form::Bitmask => {
                let bits = self.convert(ty, Opcode::VhighBits, I32);
                return self.stack.push(bits);
            }
            Form::WideningMultiply(half) => {
                let operands = self.pop_vectors(ty);
                self.multiply(half, operands)
            }
            Form::AddPairs(halves) => {
                let [vector] = self.pop_vectors(ty);
                let [low, high] = halves.map(|half| self.unary(half, ty, vector));
                self.e.b.ins().iadd_pairwise(low, high)
            }
            Form::Extract(lane, extension) => {
                let value = self.extract(ty, lane);
                let value = extension.map_or(value, |opcode| self.unary(opcode, I32, value));
                return self.stack.push(value);
            }
            Form::Replace(lane) => {
                let value = self.pop_lane(ty);
                let [vector] = self.pop_vectors(ty);
                self.e.b.ins().insertlane(vector, value, lane)
            }
            Form::LoadWiden(memarg, widen, ty) => {
                let half = self.load(memarg, I64);
                let vector = self.e.b.ins().scalar_to_vector(I64X2, half);
                let vector = self.cast(vector, ty);
                self.unary(widen, ty, vector)
            }
            Form::LoadSplat(memarg, ty) => {
                let lane = self.load(memarg, ty.lane_type());
                self.e.b.ins().splat(ty, lane)
            }
            Form::LoadZero(memarg, ty) => {
                let lane = self.load(memarg, ty.lane_type());
                self.e.b.ins().scalar_to_vector(ty, lane)
            }
            Form::LoadLane(memarg, ty, lane) => {
                let [vector] = self.pop_vectors(ty);
                let value = self.load(memarg, ty.lane_type());
                self.e.b.ins().insertlane(vector, value, lane)
            }
            Form::StoreLane(memarg, ty, lane) => {
                let value = self.extract(ty, lane);
                return self.store(memarg, value);
            }
        };
        self.push_vector(vector);
    }

    pub(super) fn vector_constant(&mut self, ty: Type, bytes: [u8; 16]) -> Value {
        let constant = self.e.b.func.dfg.constants.insert(bytes[..].into());
        self.e.b.ins().vconst(ty, constant)
    }

    fn cast(&mut self, vector: Value, ty: Type) -> Value {
        if self.type_of(vector) == ty {
            return vector;
        }
        self.e.b.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), vector)
    }

    fn push_vector(&mut self, vector: Value) {
        let bytes = self.cast(vector, I8X16);
        self.stack.push(bytes);
    }

    fn pop_vectors<const N: usize>(&mut self, ty: Type) -> [Value; N] {
        self.pop_array().map(|vector| self.cast(vector, ty))
    }

    fn pop_lane(&mut self, ty: Type) -> Value {
        let value = self.pop();
        self.e.resize(value, ty.lane_type())
    }

    fn extract(&mut self, ty: Type, lane: u8) -> Value {
        let [vector] = self.pop_vectors(ty);
        self.e.b.ins().extractlane(vector, lane)
    }

    fn convert(&mut self, from: Type, opcode: Opcode, controlling: Type) -> Value {
        let [vector] = self.pop_vectors(from);
        self.unary(opcode, controlling, vector)
    }

    fn multiply(&mut self, half: Opcode, operands: [Value; 2]) -> Value {
        let [a, b] = operands.map(|vector| self.unary(half, self.type_of(vector), vector));
        self.e.b.ins().imul(a, b)
    }

    fn truncate_doubles(&mut self, truncate: Opcode, narrow: Opcode) -> Value {
        let (wide, zero) = (self.convert(F64X2, truncate, I64X2), self.zero(I64X2));
        self.binary(narrow, wide, zero)
    }

    fn convert_low(&mut self, widen: Opcode, convert: Opcode) -> Value {
        let wide = self.convert(I32X4, widen, I32X4);
        self.unary(convert, F64X2, wide)
    }
}
