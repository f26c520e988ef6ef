//! Expressions on 128-bit vectors.

use super::Generator;
use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{InstBuilder, Value};

impl Generator<'_, '_> {
    /// A scalar that comes from a vector, or `None` if the case has no vector that fits.
    pub(super) fn lane_of_vector(&mut self, ty: Type, depth: u32) -> Option<Value> {
        if ty.is_int() && self.chance(3) {
            let from = self.type_where(|from| from.is_vector() && from.lane_type().is_int())?;
            let x = self.operand(from, depth);
            let summary = match self.rng.u8(..3) {
                0 => self.builder.ins().vany_true(x),
                1 => self.builder.ins().vall_true(x),
                _ => self.builder.ins().vhigh_bits(I32, x),
            };
            return Some(self.convert(summary, ty));
        }
        let from = self.type_where(|from| from.is_vector() && from.lane_type() == ty)?;
        let (x, lane) = (self.operand(from, depth), self.rng.u8(..from.lane_count() as u8));
        Some(self.builder.ins().extractlane(x, lane))
    }

    /// A vector operation, or `None` if the one that was drawn does not exist at this type.
    pub(super) fn vector_operation(&mut self, ty: Type, depth: u32) -> Option<Value> {
        let is_int = ty.lane_type().is_int();
        Some(match self.rng.u8(..16) {
            0 => {
                let x = self.operand(ty.lane_type(), depth);
                self.builder.ins().splat(ty, x)
            }
            1 => {
                let (x, y) = (self.operand(ty, depth), self.operand(ty.lane_type(), depth));
                self.builder.ins().insertlane(x, y, self.rng.u8(..ty.lane_count() as u8))
            }
            2 => {
                let [mask, x, y] = [(); 3].map(|()| self.operand(ty, depth));
                self.builder.ins().bitselect(mask, x, y)
            }
            3 if ty == I8X16 => {
                let (x, y) = (self.operand(ty, depth), self.operand(ty, depth));
                let lanes = [(); 16].map(|()| self.rng.u8(..32));
                let lanes = self.builder.func.dfg.immediates.push(lanes[..].into());
                if self.chance(2) {
                    self.builder.ins().shuffle(x, y, lanes)
                } else {
                    self.builder.ins().swizzle(x, y)
                }
            }
            4 if is_int => {
                let from = self.type_where(|from| from.is_vector() && from.as_int() == ty)?;
                let (x, y) = (self.operand(from, depth), self.operand(from, depth));
                let (int, float) = (self.pick(IntCC::all()), self.pick(FloatCC::all()));
                if from == ty {
                    self.builder.ins().icmp(int, x, y)
                } else {
                    self.builder.ins().fcmp(float, x, y)
                }
            }
            5 if is_int => {
                let opcode = self.pick(&[SwidenLow, SwidenHigh, UwidenLow, UwidenHigh]);
                let from = ty.split_lanes()?;
                let x = self.operand(from, depth);
                self.unary(opcode, from, x)
            }
            6 if is_int && ty != I64X2 => {
                let (from, opcode) = (ty.merge_lanes()?, self.pick(&[Snarrow, Unarrow, Uunarrow]));
                let (x, y) = (self.operand(from, depth), self.operand(from, depth));
                self.binary(opcode, x, y)
            }
            7 | 8 if is_int => {
                let (opcode, count_type) = (self.pick(&[Ishl, Ushr, Sshr]), self.int_type());
                let (x, count) = (self.operand(ty, depth), self.operand(count_type, 0));
                self.binary(opcode, x, count)
            }
            9 => {
                let from = self.type_where(|from| {
                    from.is_vector() && from != ty && from.as_int() == ty.as_int()
                })?;
                let opcode = self.pick(if is_int {
                    &[FcvtToUintSat, FcvtToSintSat]
                } else {
                    &[FcvtFromUint, FcvtFromSint]
                });
                let x = self.operand(from, depth);
                self.unary(opcode, ty, x)
            }
            10 | 11 => {
                let opcodes = if is_int {
                    &[Ineg, Iabs, Bnot, Popcnt][..]
                } else {
                    &[Fneg, Fabs, Sqrt, Ceil, Floor, Trunc, Nearest]
                };
                let (opcode, x) = (self.pick(opcodes), self.operand(ty, depth));
                self.unary(opcode, ty, x)
            }
            _ => {
                let opcodes = if is_int {
                    &[
                        Iadd, Isub, Imul, Band, Bor, Bxor, Smin, Smax, Umin, Umax, UaddSat,
                        SaddSat, UsubSat, SsubSat,
                    ][..]
                } else {
                    &[Fadd, Fsub, Fmul, Fdiv, Fmin, Fmax, Fcopysign]
                };
                let (opcode, x, y) =
                    (self.pick(opcodes), self.operand(ty, depth), self.operand(ty, depth));
                self.binary(opcode, x, y)
            }
        })
    }
}
