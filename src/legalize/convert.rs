//! Conversions to and from floats.

use super::Legalizer;
use super::float::Format;
use super::operand::{Operand, int_type};
use crate::abi::helpers::Routine;
use crate::ir::{Op, Value, ones};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{Opcode, TrapCode, Type, types};

/// What a float that does not fit an integer type does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OutOfRange {
    Traps,
    Saturates,
    GivesLowest,
    GivesAnything,
}

impl Legalizer<'_> {
    pub(super) fn resize_float(&mut self, x: &Operand, ty: Type) -> Operand {
        if x.ty == ty {
            return x.clone();
        }
        if x.ty == types::F16 && ty != types::F32 {
            let single = self.resize_float(x, types::F32);
            return self.resize_float(&single, ty);
        }
        if let (Some(_), Some(float)) = (self.hardware_float(x.ty), self.hardware_float(ty)) {
            return Operand::single(ty, self.b.value(Op::FloatResize, float, &x.parts));
        }
        let opcode = if ty.bits() > x.bits() { Opcode::Fpromote } else { Opcode::Fdemote };
        self.helper(Routine::Convert(opcode, x.ty, ty), std::slice::from_ref(x))
    }

    pub(super) fn integer_to_float(&mut self, x: &Operand, ty: Type, signed: bool) -> Operand {
        if ty == types::F16 {
            // An integer that an `f32` has to round is beyond the range of an `f16`.
            let single = self.integer_to_float(x, types::F32, signed);
            return self.resize_float(&single, ty);
        }
        let words = self.extended(x, signed);
        let bits =
            self.significant_bits(&words, signed).clamp(32, x.bits().max(32)).next_power_of_two();
        let words = self.resize(&words, self.word_count(bits), signed);
        if let (Some(float), 32) = (self.hardware_float(ty), bits) {
            return Operand::single(ty, self.b.value(Op::WordToFloat { signed }, float, &words));
        }
        let opcode = if signed { Opcode::FcvtFromSint } else { Opcode::FcvtFromUint };
        let x = self.operand(int_type(bits), &words);
        self.helper(Routine::Convert(opcode, x.ty, ty), &[x])
    }

    pub(super) fn float_to_integer(
        &mut self,
        x: &Operand,
        ty: Type,
        signed: bool,
        misfit: OutOfRange,
    ) -> Operand {
        let x = &self.resize_float(x, if x.ty == types::F16 { types::F32 } else { x.ty });
        let in_hardware = self.hardware_float(x.ty).is_some()
            && ty.bits() <= 32
            && misfit != OutOfRange::GivesLowest;
        if misfit == OutOfRange::Traps {
            let is_nan = self.is_nan(x);
            self.trap_if(is_nan, TrapCode::BAD_CONVERSION_TO_INTEGER);
            for negative in [true, false] {
                let beyond = self.is_beyond(x, ty, signed, negative);
                self.trap_if(beyond, TrapCode::INTEGER_OVERFLOW);
            }
        }
        if in_hardware {
            let word = self.unary(Op::FloatToWord { signed }, x.parts[0]);
            return match misfit == OutOfRange::Saturates && ty.bits() < 32 {
                true => self.clamp(&[word], signed, ty, signed),
                false => Operand::single(ty, word),
            };
        }
        let opcode = if signed { Opcode::FcvtToSint } else { Opcode::FcvtToUint };
        let wide = self.helper(
            Routine::Convert(opcode, x.ty, int_type(ty.bits().max(32))),
            std::slice::from_ref(x),
        );
        let mut result = self.operand(ty, &wide.parts);
        let highest = ones(ty.bits() - u32::from(signed));
        let lowest = if signed { !highest } else { 0 };
        let limits = match misfit {
            OutOfRange::Saturates => [lowest, highest, 0],
            OutOfRange::GivesLowest => [lowest; 3],
            OutOfRange::Traps | OutOfRange::GivesAnything => return result,
        };
        let cases = [
            self.is_beyond(x, ty, signed, true),
            self.is_beyond(x, ty, signed, false),
            self.is_nan(x),
        ];
        for (condition, limit) in cases.into_iter().zip(limits) {
            let limit = self.constant(ty, limit);
            result.parts = self.select(condition, &limit.parts, &result.parts);
        }
        result
    }

    /// Whether a float that is not a NaN rounds to something past one end of an integer type.
    fn is_beyond(&mut self, x: &Operand, ty: Type, signed: bool, negative: bool) -> Value {
        let format = Format::of(x.ty);
        let exponent = ty.bits() - u32::from(signed);
        // The float nearest to zero that does not fit.
        let limit = match (negative, signed) {
            (false, _) => format.power_of_two(exponent),
            (true, false) => format.sign() | format.power_of_two(0),
            (true, true) => {
                let one_more = 1 << format.fraction_bits.saturating_sub(exponent);
                format.sign() | (format.power_of_two(exponent) + one_more)
            }
        };
        if self.hardware_float(x.ty).is_some() {
            let limit = self.constant(x.ty, limit);
            let cc = if negative { FloatCC::LessThanOrEqual } else { FloatCC::GreaterThanOrEqual };
            return self.compare_floats(cc, x, &limit);
        }
        let cc = if negative {
            IntCC::UnsignedGreaterThanOrEqual
        } else {
            IntCC::SignedGreaterThanOrEqual
        };
        self.compare_constant(cc, &x.parts, limit)
    }
}
