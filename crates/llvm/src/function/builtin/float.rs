//! Intrinsic functions on floats.

use super::ill_typed;
use super::names::Float;
use crate::ast::FloatOp;
use crate::error::Result;
use crate::function::float::{computed_as, math_name};
use crate::function::{Builder, Values};
use crate::layout::Scalar;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Opcode, Type, Value, types};
use smallvec::smallvec;

impl Builder<'_> {
    pub(super) fn float_builtin(
        &mut self,
        op: Float,
        arguments: &[Value],
        results: &[Scalar],
    ) -> Result<Values> {
        if matches!(
            op,
            Float::Sign(_) | Float::Instruction(..) | Float::MultiplyAdd | Float::MinMaxNum { .. }
        ) {
            self.check_alike(arguments)?;
        }
        let result = match (op, arguments) {
            (Float::Sign(Opcode::Fabs), &[value]) => self.unary(Opcode::Fabs, value),
            (Float::Sign(Opcode::Fcopysign), &[value, sign]) => {
                self.binary(Opcode::Fcopysign, value, sign)
            }
            (Float::IsClass, &[value, classes]) => {
                self.is_class(value, self.as_constant(classes).ok_or_else(ill_typed)?)
            }
            _ => {
                // A half's product is exact in a single, but the sum after it needs a double.
                let is_fused = matches!(op, Float::Instruction(Opcode::Fma, _));
                let arguments: Values = (arguments.iter())
                    .map(|&value| match self.type_of(value) {
                        types::F16 if is_fused => self.resize_float(value, types::F64),
                        _ => self.promote_half(value),
                    })
                    .collect();
                let mut values = self.compute(op, &arguments, results)?;
                for (value, result) in values.iter_mut().zip(results) {
                    if result.ty == types::F16 && self.type_of(*value).is_float() {
                        *value = self.resize_float(*value, result.ty);
                    }
                }
                return Ok(values);
            }
        };
        Ok(smallvec![result])
    }

    fn compute(&mut self, op: Float, arguments: &[Value], results: &[Scalar]) -> Result<Values> {
        let ty = self.type_of(arguments[0]);
        let result = match (op, arguments) {
            (Float::Instruction(opcode, 1), &[value]) => self.unary(opcode, value),
            (Float::Instruction(opcode, 2), &[left, right]) => self.binary(opcode, left, right),
            (Float::Instruction(_, 3), &[left, right, addend]) => {
                self.cursor.ins().fma(left, right, addend)
            }
            (Float::MultiplyAdd, &[left, right, addend]) => {
                let product = self.float(FloatOp::Mul, [left, right])?;
                self.float(FloatOp::Add, [product, addend])?
            }
            (Float::MinMaxNum { min }, &[left, right]) => {
                let both = self.binary(if min { Opcode::Fmin } else { Opcode::Fmax }, left, right);
                [(left, right), (right, left)].into_iter().fold(both, |result, (one, other)| {
                    let is_nan = self.cursor.ins().fcmp(FloatCC::Unordered, one, one);
                    self.cursor.ins().select(is_nan, other, result)
                })
            }
            (Float::Canonicalize, &[value]) => {
                // A comparison cannot be folded away, as a multiplication by one can.
                let scalar = Scalar::of(ty);
                let quiet_nan =
                    self.constant(scalar, scalar.sign_bit() - (1 << (fraction_bits(scalar) - 1)));
                let is_nan = self.cursor.ins().fcmp(FloatCC::Unordered, value, value);
                self.cursor.ins().select(is_nan, quiet_nan, value)
            }
            (Float::ToIntegerSaturating { signed }, &[value]) if results[0].ty.is_int() => {
                self.saturate(value, results[0], signed)
            }
            (Float::IntegerPower, &[_, _]) => {
                let name = match ty {
                    types::F32 => "__powisf2",
                    types::F64 => "__powidf2",
                    _ => "__powitf2",
                };
                return self.library_call(name, arguments, &[ty]);
            }
            (Float::Library(name), _) => {
                let result = computed_as(results[0].ty);
                return self.library_call(&math_name(name, ty), arguments, &[result]);
            }
            (Float::LibraryWithOutputs(name, first), &[value]) if results.len() == 2 => {
                let results: Vec<_> = results.iter().map(|it| computed_as(it.ty)).collect();
                return self.call_with_outputs(
                    &math_name(name, ty),
                    value,
                    results.split_at(first),
                );
            }
            _ => return Err(ill_typed()),
        };
        Ok(smallvec![result])
    }

    fn call_with_outputs(
        &mut self,
        name: &str,
        value: Value,
        (returned, written): (&[Type], &[Type]),
    ) -> Result<Values> {
        let mut arguments: Values = smallvec![value];
        for output in written {
            let size = output.bytes();
            let slot = self.new_slot(size, size.min(self.word.bytes() * 2));
            arguments.push(self.cursor.ins().stack_addr(self.word, slot, 0));
        }
        let mut results = self.library_call(name, &arguments, returned)?;
        for (&ty, &address) in written.iter().zip(&arguments[1..]) {
            results.push(self.cursor.ins().load(ty, MemFlagsData::trusted(), address, 0));
        }
        Ok(results)
    }

    fn saturate(&mut self, value: Value, to: Scalar, signed: bool) -> Value {
        let opcode = if signed { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat };
        let mut result = self.convert(opcode, to.ty, value);
        if to.spare_bits() > 0 {
            result = self.clamp(result, to, signed);
        }
        self.zext_in_reg(result, to)
    }

    /// Each class of float is a range of bit patterns, so neighbouring classes take one comparison.
    fn is_class(&mut self, value: Value, classes: u128) -> Value {
        /// By rising magnitude: zero, subnormal, normal, infinite, signalling NaN and quiet NaN.
        const POSITIVE: [u32; 6] = [6, 7, 8, 9, 0, 1];
        const NEGATIVE: [u32; 6] = [5, 4, 3, 2, 0, 1];
        let scalar = Scalar::of(self.type_of(value));
        let (sign, normal) = (scalar.sign_bit(), 1 << fraction_bits(scalar));
        let starts = [0, 1, normal, sign - normal, sign - normal + 1, sign - normal / 2, sign];
        let [positive, negative] =
            [POSITIVE, NEGATIVE].map(|bits| bits.map(|bit| classes >> bit & 1 != 0));

        let mut bits = self.reinterpret(value, scalar.ty.as_int());
        let mut sides = vec![(positive, 0), (negative, sign)];
        if positive == negative {
            bits = self.binary_with(Opcode::Band, bits, sign - 1);
            sides.pop();
        }
        let mut result = self.int(types::I8, 0);
        for (wanted, base) in sides {
            let mut end = 0;
            for run in wanted.chunk_by(|one, other| one == other) {
                let start = starts[end];
                end += run.len();
                if run[0] {
                    let distance = self.add_constant(bits, (base + start).wrapping_neg() as i128);
                    let inside =
                        self.compare_with(IntCC::UnsignedLessThan, distance, starts[end] - start);
                    result = self.binary(Opcode::Bor, result, inside);
                }
            }
        }
        result
    }
}

fn fraction_bits(float: Scalar) -> u32 {
    match float.ty {
        types::F16 => 10,
        types::F32 => 23,
        types::F64 => 52,
        _ => 112,
    }
}
