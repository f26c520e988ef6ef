//! The float instructions that the vector unit can do exactly.
//!
//! It may take a subnormal number for zero, and it loses a NaN's payload. So arithmetic is left to
//! the scalar unit, floats are ordered as integers, and only whole numbers are computed here.

use super::{Lanes, Legalizer};
use crate::ir::{Value, VectorOp, Width};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstructionData as Data, Opcode, Type, types};

const SINGLES: Lanes = Lanes::WORDS;
const SIGNED: Lanes = SINGLES.with_sign(true);
const QUIET_BIT: u128 = 1 << 22;
/// From here up, every `f32` is a whole number.
const FIRST_WITHOUT_FRACTION: f32 = (1 << 23) as f32;

impl Legalizer<'_> {
    /// An instruction that makes a `ty` from vectors of type `from`.
    pub(super) fn on_floats(
        &mut self,
        data: &Data,
        ty: Type,
        from: Type,
        args: &[Value],
    ) -> Option<Value> {
        use Opcode::*;
        let (opcode, lanes) = (data.opcode(), Lanes::of(ty));
        let are_singles = lanes == SINGLES && from.lane_type().as_int() == types::I32;
        let sign = 1 << (lanes.width.bits() - 1);
        let keeps_nans = !self.target.flags().enable_nan_canonicalization();
        Some(match (opcode, args) {
            (Fneg, _) if are_singles => self.lanewise(VectorOp::FloatNeg, lanes, args),
            (Fabs, _) if are_singles => self.lanewise(VectorOp::FloatAbs, lanes, args),
            (Fneg, &[x]) => {
                let signs = self.b.splat_constant(lanes.width, sign);
                self.on_bytes(VectorOp::Xor, &[x, signs])
            }
            (Fabs, &[x]) => self.masked(lanes, x, sign - 1),
            (Fcopysign, &[x, source]) => self.with_signs_of(lanes, x, source),

            // The unit has one rounding mode, and raises exceptions in its own way.
            _ if !are_singles || self.extensions.strict_float => return None,
            (FcvtFromSint | FcvtFromUint, _) => {
                self.lanewise(VectorOp::IntToFloat, lanes.with_sign(opcode == FcvtFromSint), args)
            }
            (FcvtToSintSat | FcvtToUintSat, _) => {
                self.lanewise(VectorOp::FloatToInt, lanes.with_sign(opcode == FcvtToSintSat), args)
            }
            (Fcmp, &[a, b]) => self.compare_singles(data.fp_cond_code()?, a, b),
            (Fmin, &[a, b]) if keeps_nans => self.extreme_singles(IntCC::SignedLessThan, a, b),
            (Fmax, &[a, b]) if keeps_nans => self.extreme_singles(IntCC::SignedGreaterThan, a, b),
            (Ceil | Floor | Trunc | Nearest, &[x]) if keeps_nans => self.round_singles(opcode, x),
            _ => return None,
        })
    }

    fn with_signs_of(&mut self, lanes: Lanes, x: Value, source: Value) -> Value {
        let signs = self.b.splat_constant(lanes.width, 1 << (lanes.width.bits() - 1));
        self.on_bytes(VectorOp::Blend, &[signs, source, x])
    }

    /// All ones where it is not a NaN.
    fn numbers(&mut self, x: Value) -> Value {
        self.lanewise(VectorOp::FloatEqual, SINGLES, &[x, x])
    }

    /// Makes NaNs quiet.
    fn quieten(&mut self, x: Value) -> Value {
        let (numbers, bit) = (self.numbers(x), self.b.splat_constant(Width::B32, QUIET_BIT));
        let nans = self.on_bytes(VectorOp::Not, &[numbers]);
        let bits = self.on_bytes(VectorOp::And, &[bit, nans]);
        self.on_bytes(VectorOp::Or, &[x, bits])
    }

    fn compare_singles(&mut self, cc: FloatCC, a: Value, b: Value) -> Value {
        let order = match cc {
            FloatCC::Ordered => None,
            FloatCC::Equal => Some(IntCC::Equal),
            FloatCC::OrderedNotEqual => Some(IntCC::NotEqual),
            FloatCC::LessThan => Some(IntCC::SignedLessThan),
            FloatCC::LessThanOrEqual => Some(IntCC::SignedLessThanOrEqual),
            FloatCC::GreaterThan => Some(IntCC::SignedGreaterThan),
            FloatCC::GreaterThanOrEqual => Some(IntCC::SignedGreaterThanOrEqual),
            _ => {
                let opposite = self.compare_singles(cc.complement(), a, b);
                return self.on_bytes(VectorOp::Not, &[opposite]);
            }
        };
        let numbers = [a, b].map(|x| self.numbers(x));
        let ordered = self.on_bytes(VectorOp::And, &numbers);
        let Some(order) = order else { return ordered };
        // In two's complement, the two zeros are one.
        let [a, b] = [a, b].map(|x| {
            let magnitude = self.lanewise(VectorOp::FloatAbs, SINGLES, &[x]);
            let masks = self.sign_masks(SINGLES, x);
            self.negate_where(SINGLES, magnitude, masks)
        });
        let holds = self.compare_lanes(order, SINGLES, a, b);
        self.on_bytes(VectorOp::And, &[ordered, holds])
    }

    /// As integers, floats are in order unless both are negative.
    fn extreme_singles(&mut self, cc: IntCC, a: Value, b: Value) -> Value {
        let signs = self.on_bytes(VectorOp::And, &[a, b]);
        let both = [self.compare_lanes(cc, SINGLES, a, b), self.sign_masks(SINGLES, signs)];
        let wins = self.on_bytes(VectorOp::Xor, &both);
        let [a_is_number, b_is_number] = [a, b].map(|x| self.numbers(x));
        let wins = self.on_bytes(VectorOp::And, &[wins, b_is_number]);
        let a_is_nan = self.on_bytes(VectorOp::Not, &[a_is_number]);
        let is_first = self.on_bytes(VectorOp::Or, &[wins, a_is_nan]);
        let chosen = self.on_bytes(VectorOp::Blend, &[is_first, a, b]);
        self.quieten(chosen)
    }

    /// Rounds the magnitudes, which as integers are in order, and puts the signs back.
    fn round_singles(&mut self, opcode: Opcode, x: Value) -> Value {
        let [limit, one] = [FIRST_WITHOUT_FRACTION, 1.0]
            .map(|number| self.b.splat_constant(Width::B32, number.to_bits().into()));
        let magnitude = self.lanewise(VectorOp::FloatAbs, SINGLES, &[x]);
        let mut whole = if opcode == Opcode::Nearest {
            let sum = self.lanewise(VectorOp::FloatAdd, SINGLES, &[magnitude, limit]);
            self.lanewise(VectorOp::FloatSub, SINGLES, &[sum, limit])
        } else {
            let integer = self.lanewise(VectorOp::FloatToInt, SIGNED, &[magnitude]);
            self.lanewise(VectorOp::IntToFloat, SIGNED, &[integer])
        };
        if matches!(opcode, Opcode::Ceil | Opcode::Floor) {
            let mut outwards = self.sign_masks(SINGLES, x);
            if opcode == Opcode::Ceil {
                outwards = self.on_bytes(VectorOp::Not, &[outwards]);
            }
            let inexact = self.lanewise(VectorOp::Greater, SINGLES, &[magnitude, whole]);
            let grows = self.on_bytes(VectorOp::And, &[inexact, outwards]);
            let step = self.on_bytes(VectorOp::And, &[grows, one]);
            whole = self.lanewise(VectorOp::FloatAdd, SINGLES, &[whole, step]);
        }
        let is_small = self.lanewise(VectorOp::Greater, SINGLES, &[limit, magnitude]);
        let (rounded, large) = (self.with_signs_of(SINGLES, whole, x), self.quieten(x));
        self.on_bytes(VectorOp::Blend, &[is_small, rounded, large])
    }
}
