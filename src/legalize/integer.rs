//! Integer comparisons, and arithmetic that reports overflow.

use super::Legalizer;
use super::operand::Operand;
use crate::ir::{Op, Value, Values, ones};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Type};

impl Legalizer<'_> {
    /// An operand of an operation that ignores the bits above its type. A small negative
    /// constant is cheaper when it is negative as a word too.
    pub(super) fn modular(&mut self, x: &Operand) -> Values {
        if self.b.as_number(&x.parts).is_some() { self.extended(x, true) } else { x.parts.clone() }
    }

    /// 1 or 0.
    pub(super) fn compare_integers(&mut self, cc: IntCC, a: &Operand, b: &Operand) -> Value {
        // Sign extension keeps the unsigned order too, so use it if it has been done already.
        let is_extended = |x: &Operand, signed| {
            self.b.as_number(&x.parts).is_some()
                || self.significant_bits(&x.parts, signed) <= x.bits()
        };
        let both = |signed| is_extended(a, signed) && is_extended(b, signed);
        let signed =
            cc != cc.unsigned() || a.bits() < self.model.word_bits && !both(false) && both(true);
        let (a, b) = (self.extended(a, signed), self.extended(b, signed));
        self.compare(cc, &a, &b)
    }

    /// `a` if it compares to `b` as `cc` says, and else `b`.
    pub(super) fn min_max(&mut self, cc: IntCC, a: &Operand, b: &Operand) -> Values {
        let signed = cc != cc.unsigned();
        let (a, b) = (self.extended(a, signed), self.extended(b, signed));
        let first = self.compare(cc, &a, &b);
        self.select(first, &a, &b)
    }

    pub(super) fn absolute(&mut self, x: &Operand) -> Values {
        let x = self.extended(x, true);
        if self.model.barrel_shifter && (x.len() > 1 || !self.model.predication) {
            let sign = self.sign(&x);
            return self.negate_if(sign, &x);
        }
        let negative = self.compare_constant(IntCC::SignedLessThan, &x[x.len() - 1..], 0);
        let negated = self.negate(&x);
        self.select(negative, &negated, &x)
    }

    /// All ones for a flag of 1, and zero for 0.
    pub(super) fn mask(&mut self, ty: Type, flag: Value) -> Operand {
        let word = self.subtract_from(0, flag);
        Operand { ty, parts: Values::from_elem(word, self.word_count(ty.bits())) }
    }

    /// 1 if an integer is not zero, and else 0.
    pub(super) fn flag(&mut self, x: &Operand) -> Value {
        let truth = self.is_nonzero(x);
        self.compare_constant(IntCC::NotEqual, &[truth], 0)
    }

    /// The result of one of the `*_overflow*` instructions, and 1 if it overflowed.
    pub(super) fn overflowing(&mut self, opcode: Opcode, args: &[Operand]) -> (Operand, Value) {
        use Opcode::*;
        let (a, b, ty) = (&args[0], &args[1], args[0].ty);
        let signed = matches!(
            opcode,
            SaddOverflow | SsubOverflow | SmulOverflow | SaddOverflowCin | SsubOverflowBin
        );
        let subtracts =
            matches!(opcode, UsubOverflow | SsubOverflow | UsubOverflowBin | SsubOverflowBin);
        let multiplies = matches!(opcode, UmulOverflow | SmulOverflow);
        let step = if subtracts { Self::subtract } else { Self::add };

        if !multiplies && args.len() == 2 && ty.bits() >= self.model.word_bits {
            let result = Operand { ty, parts: step(self, &a.parts, &b.parts) };
            let overflow = match (signed, subtracts) {
                (false, false) => self.compare(IntCC::UnsignedLessThan, &result.parts, &a.parts),
                (false, true) => self.compare(IntCC::UnsignedLessThan, &a.parts, &b.parts),
                (true, false) => self.sign_differs_from_both(&result, a, b),
                (true, true) => self.sign_differs_from_both(a, b, &result),
            };
            return (result, overflow);
        }

        let bits = if multiplies { 2 * ty.bits() } else { ty.bits() + 1 };
        let (a, b) = (self.extended_to(a, bits, signed), self.extended_to(b, bits, signed));
        let mut exact = if multiplies { self.multiply(&a, &b) } else { step(self, &a, &b) };
        if let Some(carry) = args.get(2) {
            let carry = self.flag(carry);
            let carry = self.resize(&[carry], exact.len(), false);
            exact = step(self, &exact, &carry);
        }
        let result = self.operand(ty, &exact);
        let kept = self.extended_to(&result, bits, signed);
        let from = ty.bits() as usize / self.model.word_bits as usize;
        (result, self.compare(IntCC::NotEqual, &exact[from..], &kept[from..]))
    }

    fn sign_differs_from_both(&mut self, x: &Operand, a: &Operand, b: &Operand) -> Value {
        let top = x.parts.len() - 1;
        let [a, b] = [a, b].map(|other| self.op(Op::Xor, x.parts[top], other.parts[top]));
        let both = self.op(Op::And, a, b);
        self.compare_constant(IntCC::SignedLessThan, &[both], 0)
    }

    /// The upper half of the whole product.
    pub(super) fn multiply_high(&mut self, a: &Operand, b: &Operand, signed: bool) -> Values {
        let bits = a.bits();
        let (a, b) = (self.extended_to(a, 2 * bits, signed), self.extended_to(b, 2 * bits, signed));
        let product = self.multiply(&a, &b);
        self.upper_half(&product, bits)
    }

    /// The upper half of a number whose halves have `bits` bits.
    pub(super) fn upper_half(&mut self, words: &[Value], bits: u32) -> Values {
        match *words {
            [word] => Values::from_elem(self.op_constant(Op::Lshr, word, bits), 1),
            _ => Values::from_slice(&words[words.len() / 2..]),
        }
    }

    /// Limits a number to the range of a signed or an unsigned type that has fewer bits.
    pub(super) fn clamp(
        &mut self,
        words: &[Value],
        from_signed: bool,
        ty: Type,
        signed: bool,
    ) -> Operand {
        let bits = ty.bits();
        if let ([word], true) = (words, from_signed && self.model.saturate) {
            return Operand::single(
                ty,
                self.unary(Op::Saturate { bits: bits as u8, signed }, *word),
            );
        }
        let highest = self.b.number(ones(bits - u32::from(signed)), words.len());
        let above = if from_signed { IntCC::SignedGreaterThan } else { IntCC::UnsignedGreaterThan };
        let too_high = self.compare(above, words, &highest);
        let mut result = self.select(too_high, &highest, words);
        if from_signed {
            let flip = self.b.word(if signed { u32::MAX } else { 0 });
            let op = if signed { Op::Xor } else { Op::And };
            let lowest = self.bitwise_each(op, &highest, flip);
            let too_low = self.compare(IntCC::SignedLessThan, words, &lowest);
            result = self.select(too_low, &lowest, &result);
        }
        self.operand(ty, &result)
    }
}
