//! Combinations that back ends have rules for, and near misses of them, which chance seldom makes.

use super::Generator;
use cranelift_codegen::ir::Opcode::{self, *};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

impl Generator<'_, '_> {
    /// An integer idiom, or `None` if the one that was drawn does not exist at this type.
    pub(super) fn idiom(&mut self, ty: Type, depth: u32) -> Option<Value> {
        let (x, y) = (self.operand(ty, depth), self.operand(ty, 0));
        let bits = u128::from(ty.bits());
        let lowest =
            if self.chance(3) { self.rng.u128(..bits) & !7 } else { self.rng.u128(..bits) };
        let width =
            if self.chance(3) { self.pick(&[1, 8, 16]) } else { self.rng.u128(1..=bits - lowest) };
        let (ones, right) = (u128::MAX >> (128 - width), self.pick(&[Ushr, Sshr]));
        Some(match self.rng.u8(..14) {
            0 => self.chain(x, &[(right, lowest), (Band, ones)]),
            1 => self.chain(x, &[(Band, ones << lowest), (right, lowest)]),
            2 => self.chain(x, &[(Ishl, lowest), (right, bits.saturating_sub(width))]),
            3 => {
                let field = self.pick(&[
                    [(Band, ones), (Ishl, lowest)],
                    [(Ishl, lowest), (Band, ones << lowest)],
                ]);
                let (field, base) =
                    (self.chain(x, &field), self.chain(y, &[(Band, !(ones << lowest))]));
                self.join(base, field)
            }
            4 => {
                let other = self.pick(&[x, y]);
                let (high, low) =
                    (self.chain(x, &[(Ishl, lowest)]), self.chain(other, &[(Ushr, bits - lowest)]));
                self.join(high, low)
            }
            5 => {
                let most = (1 << lowest) - 1;
                let mut bounds = [
                    (IntCC::SignedLessThan, self.pick(&[0, !most])),
                    (IntCC::SignedGreaterThan, most),
                ];
                self.rng.shuffle(&mut bounds);
                bounds.into_iter().fold(x, |value, (beyond, limit)| {
                    let (limit, tested) = (self.near(ty, limit), self.pick(&[x, value]));
                    self.choose(beyond, [tested, limit], [limit, value])
                })
            }
            6 => {
                let (half, extend) = (ty.half_width()?, self.pick(&[Uextend, Sextend]));
                let mut extended = |_| {
                    let (narrow, extend) =
                        (self.operand(half, 0), self.pick(&[extend, extend, extend, Uextend]));
                    self.unary(extend, ty, narrow)
                };
                let [a, b, c, d] = [(); 4].map(&mut extended);
                let (product, opcode) = (self.binary(Imul, a, b), self.pick(&[Iadd, Iadd, Isub]));
                let terms = self.pick(&[[x, c], [c, d]]);
                let sum = terms[..self.rng.usize(..3)]
                    .iter()
                    .fold(product, |sum, &term| self.binary(opcode, term, sum));
                if self.chance(2) { sum } else { self.chain(sum, &[(right, bits / 2)]) }
            }
            7 => {
                let (opcode, cc) = (self.pick(&[Iadd, Isub, Band]), self.pick(IntCC::all()));
                let (result, zero) = (self.binary(opcode, x, y), self.near(ty, 0));
                let [a, b] = self.pick(&[
                    [result, x],
                    [result, y],
                    [x, y],
                    [y, x],
                    [result, zero],
                    [result, zero],
                ]);
                let carry = self.builder.ins().icmp(cc, a, b);
                let (carry, opcode) = (self.convert(carry, ty), self.pick(&[Iadd, Isub]));
                self.binary(opcode, result, carry)
            }
            8 => {
                let (opcode, cc) = (self.pick(&[Iadd, Isub, Bor, Bxor]), self.pick(IntCC::all()));
                let (zero, one) = (self.near(ty, 0), self.near(ty, 1));
                let [a, b] = self.pick(&[[zero, x], [x, one], [x, y]]);
                let (changed, other) = (self.binary(opcode, a, b), self.pick(&[zero, y]));
                self.choose(cc, [x, other], [changed, x])
            }
            9 => {
                let [low, high] = [width, width + lowest].map(|bound| {
                    let (bound, cc) = (self.near(ty, bound), self.pick(IntCC::all()));
                    self.builder.ins().icmp(cc, x, bound)
                });
                let opcode = self.pick(&[Band, Bor]);
                let inside = self.binary(opcode, low, high);
                self.builder.ins().select(inside, x, y)
            }
            10 => {
                let (swapped, opcode) = (
                    ty.half_width().map(|_| self.unary(Bswap, ty, x))?,
                    self.pick(&[Ushr, Sshr, Rotr]),
                );
                self.chain(swapped, &[(opcode, bits / 2)])
            }
            11 | 12 => {
                let narrow =
                    self.type_where(|narrow| narrow.is_int() && narrow.bits() < ty.bits())?;
                let [a, b] = [(); 2].map(|()| {
                    let (value, extend) = (self.operand(narrow, 1), self.pick(&[Uextend, Sextend]));
                    self.unary(extend, ty, value)
                });
                let (constant, cc) = (self.random_constant(ty), self.pick(IntCC::all()));
                let b = self.pick(&[b, constant]);
                self.choose(cc, [a, b], [x, y])
            }
            _ => {
                let inner = self.pick(&[
                    (Ishl, lowest),
                    (right, lowest),
                    (Rotr, lowest),
                    (Bxor, !0),
                    (Band, ones),
                    (Imul, width),
                ]);
                let (inner, opcode) =
                    (self.chain(y, &[inner]), self.pick(&[Iadd, Isub, Imul, Band, Bor, Bxor]));
                let [a, b] = self.pick(&[[x, inner], [inner, x]]);
                self.binary(opcode, a, b)
            }
        })
    }

    /// A constant that is now and then off by one.
    fn near(&mut self, ty: Type, bits: u128) -> Value {
        let error = if self.chance(8) { self.pick(&[1, !0]) } else { 0 };
        self.constant(ty, bits.wrapping_add(error))
    }

    /// Applies operations whose second operands are constants.
    fn chain(&mut self, x: Value, steps: &[(Opcode, u128)]) -> Value {
        steps.iter().fold(x, |value, &(opcode, bits)| {
            let operand = self.near(self.type_of(value), bits);
            self.binary(opcode, value, operand)
        })
    }

    /// Puts together two values that are meant to have no bits in common.
    fn join(&mut self, x: Value, y: Value) -> Value {
        let (opcode, [x, y]) =
            (self.pick(&[Bor, Bor, Bor, Bxor, Iadd]), self.pick(&[[x, y], [y, x]]));
        self.binary(opcode, x, y)
    }

    /// A select on a comparison, spelled one way round or the other.
    fn choose(&mut self, cc: IntCC, [a, b]: [Value; 2], [yes, no]: [Value; 2]) -> Value {
        let (cc, yes, no) = self.pick(&[(cc, yes, no), (cc.complement(), no, yes)]);
        let condition = self.builder.ins().icmp(cc, a, b);
        self.builder.ins().select(condition, yes, no)
    }
}
