//! Scalar expressions.

use super::Generator;
use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{InstBuilder, TrapCode, Value};

impl Generator<'_, '_> {
    /// A value of type `ty`, from a tree of operations that is at most `depth` deep.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 {
            return self.leaf(ty);
        }
        self.budget -= 1;
        let value = loop {
            let depth = depth - 1;
            let made = match self.rng.u8(..16) {
                0 => Some(self.selection(ty, depth)),
                1 | 2 => self.load(ty),
                _ if ty.is_vector() => self.vector_operation(ty, depth),
                3 if self.chance(2) => self.lane_of_vector(ty, depth),
                4..7 if ty.is_int() => self.idiom(ty, depth),
                _ if ty.is_int() => self.int_operation(ty, depth),
                _ => self.float_operation(ty, depth),
            };
            if let Some(value) = made {
                break value;
            }
        };
        self.earlier.push(value);
        value
    }

    /// An expression that is often shallower than it may be.
    pub(super) fn operand(&mut self, ty: Type, depth: u32) -> Value {
        let depth = if self.chance(3) { 0 } else { depth };
        self.expression(ty, depth)
    }

    fn operand_or_constant(&mut self, ty: Type, depth: u32) -> Value {
        if self.rng.u8(..5) < 2 { self.random_constant(ty) } else { self.operand(ty, depth) }
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let earlier: Vec<_> =
            self.earlier.iter().copied().filter(|&value| self.type_of(value) == ty).collect();
        let variables: Vec<_> =
            self.variables.iter().copied().filter(|variable| variable.1 == ty).collect();
        match self.rng.u8(..12) {
            0 => self.random_constant(ty),
            1..3 if !earlier.is_empty() => earlier[earlier.len() - 1],
            3..5 if !earlier.is_empty() => self.pick(&earlier),
            _ if !variables.is_empty() => {
                let (variable, _) = self.pick(&variables);
                self.builder.use_var(variable)
            }
            _ => match self.rng.choice(&self.variables) {
                Some(&(variable, _)) => {
                    let value = self.builder.use_var(variable);
                    self.resize(value, ty)
                }
                None => self.random_constant(ty),
            },
        }
    }

    /// Something to branch or select on.
    pub(super) fn condition(&mut self, depth: u32) -> Value {
        let ty = self.int_type();
        match self.rng.u8(..10) {
            0 => self.operand(ty, depth),
            1 => {
                let (x, bit) = (self.operand(ty, depth), 1 << self.rng.u32(..ty.bits()));
                let bit = self.constant(ty, bit);
                self.builder.ins().band(x, bit)
            }
            2 => {
                let (x, y, opcode) =
                    (self.comparison(0), self.comparison(0), self.pick(&[Band, Bor, Bxor]));
                self.binary(opcode, x, y)
            }
            3 => self.overflowing(ty, depth)[1],
            _ => self.comparison(depth),
        }
    }

    pub(super) fn comparison(&mut self, depth: u32) -> Value {
        let ty = self
            .type_where(|ty| ty.is_int() || matches!(ty, F32 | F64))
            .expect("there is an integer type");
        let x = self.operand(ty, depth);
        let y = if self.chance(4) { self.constant(ty, 0) } else { self.operand_or_constant(ty, 0) };
        let (int, float) = (self.pick(IntCC::all()), self.pick(FloatCC::all()));
        let flag = if ty.is_int() {
            self.builder.ins().icmp(int, x, y)
        } else {
            self.builder.ins().fcmp(float, x, y)
        };
        self.earlier.push(flag);
        flag
    }

    fn selection(&mut self, ty: Type, depth: u32) -> Value {
        // Making the condition first leaves other work between it and its use.
        let early = self.chance(2).then(|| self.condition(depth));
        let (x, y) = (self.operand_or_constant(ty, depth), self.operand_or_constant(ty, depth));
        let condition = early.unwrap_or_else(|| self.condition(depth));
        if self.chance(8) {
            self.builder.ins().select_spectre_guard(condition, x, y)
        } else {
            self.builder.ins().select(condition, x, y)
        }
    }

    fn overflowing(&mut self, ty: Type, depth: u32) -> [Value; 2] {
        let (x, y) = (self.operand(ty, depth), self.operand_or_constant(ty, depth));
        let inst = if self.chance(4) {
            let opcode =
                self.pick(&[UaddOverflowCin, SaddOverflowCin, UsubOverflowBin, SsubOverflowBin]);
            let carry = if self.chance(2) { self.comparison(0) } else { self.leaf(I8) };
            self.builder.ins().Ternary(opcode, ty, x, y, carry).0
        } else {
            let opcodes = [
                UaddOverflow,
                SaddOverflow,
                UsubOverflow,
                SsubOverflow,
                UmulOverflow,
                SmulOverflow,
            ];
            let opcode = self.pick(&opcodes[..if ty == I128 { 4 } else { 6 }]);
            self.builder.ins().Binary(opcode, ty, x, y).0
        };
        let results = [0, 1].map(|index| self.builder.inst_results(inst)[index]);
        self.earlier.extend(results);
        results
    }

    /// An integer operation, or `None` if the one that was drawn does not exist at this type.
    fn int_operation(&mut self, ty: Type, depth: u32) -> Option<Value> {
        Some(match self.rng.u8(..40) {
            0..13 => {
                let opcode = self.pick(&[
                    Iadd, Iadd, Iadd, Isub, Isub, Imul, Imul, Band, Band, Band, Bor, Bor, Bxor,
                ]);
                let (x, y) = (self.operand(ty, depth), self.operand_or_constant(ty, depth));
                if self.chance(4) { self.binary(opcode, y, x) } else { self.binary(opcode, x, y) }
            }
            13 | 14 => {
                let opcode = self.pick(
                    &[Smin, Smax, Umin, Umax, Umulhi, Smulhi][..if ty == I128 { 4 } else { 6 }],
                );
                let (x, y) = (self.operand(ty, depth), self.operand_or_constant(ty, depth));
                self.binary(opcode, x, y)
            }
            15..22 => {
                let opcode = self.pick(&[Ishl, Ishl, Ishl, Ushr, Ushr, Sshr, Sshr, Rotl, Rotr]);
                let (x, count_type) = (self.operand(ty, depth), self.int_type());
                let count = match self.rng.u8(..8) {
                    0 | 1 => self.operand(count_type, depth),
                    2 => self.random_constant(count_type),
                    kind => {
                        let count = self.rng.u32(..ty.bits()) & if kind == 3 { !7 } else { !0 };
                        self.constant(count_type, count.into())
                    }
                };
                self.binary(opcode, x, count)
            }
            22 | 23 => {
                let (x, y) = (self.operand(ty, depth), self.operand_or_constant(ty, depth));
                let least = self.constant(ty, 1);
                let y = if self.traps { y } else { self.builder.ins().umax(y, least) };
                let opcode = self.pick(&[Udiv, Urem, Sdiv, Srem]);
                self.binary(opcode, x, y)
            }
            24..28 => {
                let opcodes = [Ineg, Ineg, Bnot, Bnot, Iabs, Clz, Ctz, Cls, Popcnt, Bitrev, Bswap];
                let opcode = self.pick(&opcodes[..opcodes.len() - usize::from(ty == I8)]);
                let x = self.operand(ty, depth);
                self.unary(opcode, ty, x)
            }
            28..32 => {
                let from = self.type_where(|from| from.is_int() && from != ty)?;
                let opcode =
                    if from.bits() > ty.bits() { Ireduce } else { self.pick(&[Uextend, Sextend]) };
                let x = self.operand(from, depth);
                self.unary(opcode, ty, x)
            }
            32 => {
                let half = ty.half_width()?;
                let [x, y] = [(); 2].map(|()| self.operand_or_constant(half, depth));
                if self.chance(3) {
                    return Some(self.builder.ins().iconcat(x, y));
                }
                let extend = self.pick(&[Uextend, Sextend]);
                let [x, y] = [x, y].map(|half| self.unary(extend, ty, half));
                self.builder.ins().imul(x, y)
            }
            33 => {
                let whole = self.type_where(|whole| Some(whole) == ty.double_width())?;
                let whole = self.operand(whole, depth);
                let (low, high) = self.builder.ins().isplit(whole);
                self.pick(&[low, high])
            }
            34 => self.overflowing(ty, depth)[0],
            35 | 36 => {
                let condition = self.condition(depth);
                if self.chance(3) {
                    self.builder.ins().bmask(ty, condition)
                } else {
                    self.convert(condition, ty)
                }
            }
            37 if self.traps && matches!(ty, I32 | I64) => {
                let (x, y) = (self.operand(ty, depth), self.operand_or_constant(ty, 0));
                self.builder.ins().uadd_overflow_trap(x, y, TrapCode::HEAP_OUT_OF_BOUNDS)
            }
            37 => {
                let [mask, x, y] = [(); 3].map(|()| self.operand_or_constant(ty, depth));
                self.builder.ins().bitselect(mask, x, y)
            }
            _ => {
                let from = self.type_where(|from| matches!(from, F32 | F64))?;
                let x = self.operand(from, depth);
                let opcode = self.pick(
                    &[FcvtToUintSat, FcvtToSintSat, FcvtToUint, FcvtToSint]
                        [..if self.traps { 4 } else { 2 }],
                );
                if self.chance(4) { self.convert(x, ty) } else { self.unary(opcode, ty, x) }
            }
        })
    }

    fn float_operation(&mut self, ty: Type, depth: u32) -> Option<Value> {
        // The interpreter can only move the other formats about.
        let kind = if matches!(ty, F32 | F64) { self.rng.u8(..20) } else { 0 };
        Some(match kind {
            0 => {
                let x = self.operand(ty.as_int(), depth);
                self.bitcast(x, ty)
            }
            1..4 => {
                let (from, opcode) = (self.int_type(), self.pick(&[FcvtFromUint, FcvtFromSint]));
                let x = self.operand(from, depth);
                self.unary(opcode, ty, x)
            }
            4 => {
                let (from, opcode) = if ty == F32 { (F64, Fdemote) } else { (F32, Fpromote) };
                let from = self.type_where(|ty| ty == from)?;
                let x = self.operand(from, depth);
                self.unary(opcode, ty, x)
            }
            5..9 => {
                let opcode = self.pick(&[Fneg, Fneg, Fabs, Sqrt, Ceil, Floor, Trunc, Nearest]);
                let x = self.operand(ty, depth);
                self.unary(opcode, ty, x)
            }
            9 => {
                let [x, y, z] = [(); 3].map(|()| self.operand(ty, depth));
                self.builder.ins().fma(x, y, z)
            }
            _ => {
                let opcodes = [
                    Fadd, Fadd, Fadd, Fsub, Fsub, Fmul, Fmul, Fmul, Fdiv, Fdiv, Fmin, Fmax,
                    Fcopysign, Band, Bor, Bxor,
                ];
                let (x, y, opcode) = (
                    self.operand(ty, depth),
                    self.operand_or_constant(ty, depth),
                    self.pick(&opcodes),
                );
                self.binary(opcode, x, y)
            }
        })
    }
}
