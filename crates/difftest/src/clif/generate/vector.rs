//! Expressions on vectors.

use super::Generator;
use cranelift_codegen::ir::Opcode::*;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};

const WIDENINGS: [[Opcode; 2]; 2] = [[SwidenLow, SwidenHigh], [UwidenLow, UwidenHigh]];

impl Generator<'_, '_> {
    /// A scalar that comes from a vector, or `None` if the case has no vector that fits.
    pub(super) fn lane_of_vector(&mut self, ty: Type, depth: u32) -> Option<Value> {
        if ty.is_int() && self.chance(3) {
            let from = self.type_where(Type::is_vector)?;
            let x = self.operand(from, depth);
            let summary = match self.rng.u8(..3) {
                0 => self.builder.ins().vany_true(x),
                1 => self.builder.ins().vall_true(x),
                _ => {
                    let bits = self.pick(&[I8, I16, I32, I64]);
                    self.builder.ins().vhigh_bits(bits, x)
                }
            };
            return Some(self.convert(summary, ty));
        }
        let from = self.type_where(|from| from.is_vector() && from.lane_type() == ty)?;
        Some(self.any_lane(from, depth))
    }

    fn any_lane(&mut self, from: Type, depth: u32) -> Value {
        let (x, lane) = (self.operand(from, depth), self.rng.u8(..from.lane_count() as u8));
        self.builder.ins().extractlane(x, lane)
    }

    fn operands<const N: usize>(&mut self, ty: Type, depth: u32) -> [Value; N] {
        [(); N].map(|()| self.operand(ty, depth))
    }

    /// A vector operation, or `None` if the one that was drawn does not exist at this type.
    pub(super) fn vector_operation(&mut self, ty: Type, depth: u32) -> Option<Value> {
        match self.rng.u8(..8) {
            0 | 1 => self.movement(ty, depth),
            _ if ty.lane_type().is_float() => self.float_lanes(ty, depth),
            2 | 3 => self.vector_idiom(ty, depth),
            _ => self.int_lanes(ty, depth),
        }
    }

    /// What moves bits or lanes about.
    fn movement(&mut self, ty: Type, depth: u32) -> Option<Value> {
        Some(match self.rng.u8(..10) {
            0 | 1 => {
                let x = match self.rng.u8(..3) {
                    0 => self.any_lane(ty, depth),
                    1 => self.random_constant(ty.lane_type()),
                    _ => self.operand(ty.lane_type(), depth),
                };
                let opcode = self.pick(&[Splat, Splat, Splat, ScalarToVector]);
                self.unary(opcode, ty, x)
            }
            2 => {
                let (x, y) = (self.operand(ty, depth), self.operand(ty.lane_type(), depth));
                self.builder.ins().insertlane(x, y, self.rng.u8(..ty.lane_count() as u8))
            }
            3 => {
                let [mask, x, y] = self.operands(ty, depth);
                match self.chance(4) {
                    true => self.builder.ins().blendv(mask, x, y),
                    false => self.builder.ins().bitselect(mask, x, y),
                }
            }
            4 => {
                let from = self.type_where(|from| from.bits() == ty.bits() && from != ty)?;
                let x = self.operand(from, depth);
                let x = self.without_nan(x);
                self.bitcast(x, ty)
            }
            5 => {
                let [x, y] = self.operands(ty, depth);
                let y = if self.chance(2) { self.unary(Bnot, ty, y) } else { y };
                let opcode = self.pick(&[Band, Bor, Bxor]);
                self.either_way(opcode, x, y)
            }
            _ if ty.bits() == 128 => {
                let [x, y] = self.operands(ty, depth).map(|x| self.bitcast(x, I8X16));
                let bytes = if self.chance(5) {
                    let mask = self.pick(&[0x0f, 0x1f, 0x9f, 0xff]);
                    let mask = self.constant(I8X16, u128::from_le_bytes([mask; 16]));
                    let (indices, opcode) =
                        (self.binary(Band, y, mask), self.pick(&[Swizzle, X86Pshufb]));
                    self.binary(opcode, x, indices)
                } else {
                    let indices = self.shuffle_indices();
                    let indices = self.builder.func.dfg.immediates.push(indices[..].into());
                    self.builder.ins().shuffle(x, y, indices)
                };
                self.bitcast(bytes, ty)
            }
            _ => return None,
        })
    }

    /// Mostly regular patterns, on lanes of any size, and now and then with a flaw.
    fn shuffle_indices(&mut self) -> [u8; 16] {
        let size = self.pick(&[1, 2, 4, 8]);
        let (count, kind, noise) =
            (16 / size, self.rng.u8(..8), [(); 16].map(|()| self.rng.u8(..)));
        let (chosen, odd) = (noise[0] % count, noise[0] % 2);
        let (flipped, kept) = (self.pick(&[0, 0, 16]), self.pick(&[31, 31, 15]));
        let mut indices: [u8; 16] = std::array::from_fn(|byte| {
            let lane = byte as u8 / size;
            let source = match kind {
                0 => lane + chosen,
                1 => chosen,
                2 => lane ^ chosen,
                3 => lane / 2 + odd * count / 2 + lane % 2 * count,
                4 => 2 * lane + odd,
                5 => lane / 2 * 2 + odd + lane % 2 * count,
                6 => lane + noise[usize::from(lane)] % 2 * count,
                _ => noise[usize::from(lane)] % (2 * count),
            };
            (source * size + byte as u8 % size) & kept ^ flipped
        });
        if self.chance(8) {
            indices[self.rng.usize(..16)] = self.rng.u8(..32);
        }
        indices
    }

    fn either_way(&mut self, opcode: Opcode, x: Value, y: Value) -> Value {
        if self.chance(2) { self.binary(opcode, x, y) } else { self.binary(opcode, y, x) }
    }

    fn shifted(&mut self, opcodes: &[Opcode], ty: Type, depth: u32) -> Value {
        let (opcode, count_type, x) =
            (self.pick(opcodes), self.int_type(), self.operand(ty, depth));
        let count = match self.chance(2) {
            true => self.random_constant(count_type),
            false => self.operand(count_type, 0),
        };
        self.binary(opcode, x, count)
    }

    fn int_lanes(&mut self, ty: Type, depth: u32) -> Option<Value> {
        Some(match self.rng.u8(..16) {
            0 | 1 => {
                let ([x, y], cc) = (self.operands(ty, depth), self.pick(IntCC::all()));
                self.builder.ins().icmp(cc, x, y)
            }
            2 => {
                let ([x, y], cc) = (self.operands(floats(ty)?, depth), self.pick(FloatCC::all()));
                self.builder.ins().fcmp(cc, x, y)
            }
            3 => {
                let x = self.operand(floats(ty)?, depth);
                let opcode = self.pick(&[FcvtToUintSat, FcvtToSintSat]);
                self.unary(opcode, ty, x)
            }
            4 => {
                let (from, opcode) = (ty.split_lanes()?, self.pick(WIDENINGS.as_flattened()));
                let x = self.operand(from, depth);
                self.unary(opcode, from, x)
            }
            5 | 6 => {
                let from = ty.merge_lanes().filter(|from| from.is_vector())?;
                let [x, y] = [(); 2].map(|()| match self.chance(2) {
                    true => self.shifted(&[Ushr, Sshr], from, depth),
                    false => self.operand(from, depth),
                });
                let opcode = self.pick(&[Snarrow, Unarrow, Uunarrow]);
                self.binary(opcode, x, y)
            }
            7 | 8 => self.shifted(&[Ishl, Ushr, Sshr, Ishl, Ushr, Sshr, Rotl, Rotr], ty, depth),
            9 | 10 => {
                let (opcode, x) = (self.pick(&[Ineg, Iabs, Bnot, Popcnt]), self.operand(ty, depth));
                self.unary(opcode, ty, x)
            }
            _ => {
                let opcode = self.pick(&[
                    Iadd,
                    Isub,
                    Imul,
                    Umulhi,
                    Smulhi,
                    Smin,
                    Smax,
                    Umin,
                    Umax,
                    UaddSat,
                    SaddSat,
                    UsubSat,
                    SsubSat,
                    AvgRound,
                    IaddPairwise,
                    SqmulRoundSat,
                ]);
                let exists = match opcode {
                    IaddPairwise => ty != I64X2,
                    SqmulRoundSat => matches!(ty, I16X4 | I16X8 | I32X4),
                    _ => true,
                };
                let [x, y] = exists.then(|| self.operands(ty, depth))?;
                self.binary(opcode, x, y)
            }
        })
    }

    /// What vector units have one instruction for, and near misses, often added to a sum.
    fn vector_idiom(&mut self, ty: Type, depth: u32) -> Option<Value> {
        let term = match self.rng.u8(..8) {
            0 => self.distance(ty, depth),
            1 => self.shifted(&[Ushr, Sshr], ty, depth),
            2 => {
                let [x, y] = self.operands(ty, depth);
                self.binary(Imul, x, y)
            }
            kind => {
                let (from, halves) = (ty.split_lanes()?, self.pick(&WIDENINGS));
                let (usual, any) = (self.pick(&halves), self.pick(WIDENINGS.as_flattened()));
                let x =
                    if kind == 3 { self.distance(from, depth) } else { self.operand(from, depth) };
                let (y, other) = (self.operand(from, depth), self.pick(&[usual, usual, any]));
                let (wide_x, wide_y) = (self.unary(usual, from, x), self.unary(other, from, y));
                match kind {
                    3 => wide_x,
                    4 if ty != I64X2 => {
                        let [low, high] = halves.map(|half| self.unary(half, from, x));
                        self.binary(IaddPairwise, low, high)
                    }
                    5 => {
                        let factor = self.random_constant(ty.lane_type());
                        let factors = self.builder.ins().splat(ty, factor);
                        self.binary(Imul, wide_x, factors)
                    }
                    6 => {
                        let difference = self.binary(Isub, wide_x, wide_y);
                        self.unary(Iabs, ty, difference)
                    }
                    _ => {
                        let opcode = self.pick(&[Iadd, Isub, Imul, Imul]);
                        self.binary(opcode, wide_x, wide_y)
                    }
                }
            }
        };
        if self.chance(3) {
            return Some(term);
        }
        // The lanes of the sum need not be those of the term.
        let lanes = if self.chance(8) { ty.split_lanes().unwrap_or(ty) } else { ty };
        let (term, sum) = (self.bitcast(term, lanes), self.operand(lanes, depth));
        let opcode = self.pick(&[Iadd, Iadd, Isub]);
        let sum = self.either_way(opcode, sum, term);
        Some(self.bitcast(sum, ty))
    }

    fn distance(&mut self, ty: Type, depth: u32) -> Value {
        let [x, y] = self.operands(ty, depth);
        let [first, second, both] = self.pick(&[
            [Umax, Umin, Isub],
            [Smax, Smin, Isub],
            [Smax, Umin, Isub],
            [UsubSat, UsubSat, Bor],
        ]);
        let (a, b) = (self.binary(first, x, y), self.either_way(second, x, y));
        self.binary(both, a, b)
    }

    fn float_lanes(&mut self, ty: Type, depth: u32) -> Option<Value> {
        Some(match self.rng.u8(..12) {
            0 => {
                let x = self.operand(ty.as_int(), depth);
                let opcode = self.pick(&[FcvtFromUint, FcvtFromSint]);
                self.unary(opcode, ty, x)
            }
            1 if ty == F32X4 => {
                let x = self.operand(F64X2, depth);
                self.builder.ins().fvdemote(x)
            }
            1 if ty == F64X2 => {
                let x = self.operand(F32X4, depth);
                self.builder.ins().fvpromote_low(x)
            }
            2 => {
                let [x, y, z] = self.operands(ty, depth);
                self.builder.ins().fma(x, y, z)
            }
            3..7 => {
                let opcode = self.pick(&[Fneg, Fabs, Sqrt, Ceil, Floor, Trunc, Nearest]);
                let x = self.operand(ty, depth);
                // A negative lane would give a NaN, and the run would be dropped.
                let x = if opcode == Sqrt { self.unary(Fabs, ty, x) } else { x };
                self.unary(opcode, ty, x)
            }
            _ => {
                let opcode = self.pick(&[Fadd, Fsub, Fmul, Fdiv, Fmin, Fmax, Fcopysign]);
                let [x, y] = self.operands(ty, depth);
                self.binary(opcode, x, y)
            }
        })
    }
}

/// The vector of floats that has the shape of `ty`.
fn floats(ty: Type) -> Option<Type> {
    [F32X2, F32X4, F64X2].into_iter().find(|floats| floats.as_int() == ty)
}
