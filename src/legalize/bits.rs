//! Counting and reversing bits.

use super::Legalizer;
use super::control::edge;
use super::operand::Operand;
use crate::abi::helpers::Routine;
use crate::ir::{Op, Type, Value, Values, ones};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, types};
use smallvec::smallvec;

/// For each step of a parallel count or reversal: the width of a field, and every other field.
const FIELDS: [(u32, u32); 3] = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)];

impl Legalizer<'_> {
    /// `clz`, `cls`, `ctz` or `popcnt`. What zero gives matters only if it is `checked`.
    pub(super) fn count_bits(&mut self, opcode: Opcode, x: &Operand, checked: bool) -> Values {
        let padding = self.model.word_bits.saturating_sub(x.bits());
        let count = match opcode {
            Opcode::Clz => {
                let words = self.extended(x, false);
                let zeros = self.count_from_end(&words, Opcode::Clz, checked);
                self.op_constant(Op::Sub, zeros, padding)
            }
            Opcode::Cls => {
                let words = self.extended(x, true);
                let sign = self.sign(&words);
                let words = self.bitwise_each(Op::Xor, &words, sign);
                let zeros = self.count_from_end(&words, Opcode::Clz, checked);
                self.op_constant(Op::Sub, zeros, padding + 1)
            }
            Opcode::Ctz => {
                let mut words: Values = x.parts.iter().rev().copied().collect();
                if checked && padding > 0 {
                    words[0] = self.op_constant(Op::Or, words[0], 1 << x.bits());
                }
                self.count_from_end(&words, Opcode::Ctz, checked && padding == 0)
            }
            _ => {
                let mut total = self.b.word(0);
                for word in self.extended(x, false) {
                    let count = self.popcount(word, x.bits());
                    total = self.op(Op::Add, total, count);
                }
                total
            }
        };
        self.resize(&[count], x.parts.len(), false)
    }

    /// Counts zeros in the last word that is not zero, and adds the widths of those after it.
    fn count_from_end(&mut self, words: &[Value], opcode: Opcode, checked: bool) -> Value {
        let mut chosen: Values = smallvec![words[0], self.b.word(self.width(&words[1..]))];
        for (index, &word) in words.iter().enumerate().skip(1) {
            let skipped = self.b.word(self.width(&words[index + 1..]));
            let nonzero = self.compare_constant(IntCC::NotEqual, &[word], 0);
            chosen = self.select(nonzero, &[word, skipped], &chosen);
        }
        let zeros = self.count_in_word(opcode, chosen[0], checked);
        self.op(Op::Add, zeros, chosen[1])
    }

    /// `clz` or `ctz`.
    fn count_in_word(&mut self, opcode: Opcode, word: Value, checked: bool) -> Value {
        let (model, leading) = (self.model, opcode == Opcode::Clz);
        let routine = Routine::Instruction(opcode, types::I32);
        if model.count_zeros && (leading || model.reverse_bits) {
            let word = if leading { word } else { self.unary(Op::ReverseBits, word) };
            self.unary(Op::Clz, word)
        } else if model.count_zeros {
            let less = self.op_constant(Op::Sub, word, 1);
            let complement = self.op_constant(Op::Xor, word, u32::MAX);
            let below_lowest = self.op(Op::And, less, complement);
            let zeros = self.unary(Op::Clz, below_lowest);
            self.subtract_from(model.word_bits, zeros)
        } else if self.may_call(routine) {
            // Libraries differ on what zero gives.
            let call = |this: &mut Self| this.helper(routine, &[this.word_operand(word)]).parts;
            let all = self.b.word(model.word_bits);
            (if checked { self.if_then(word, &[all], call) } else { call(self) })[0]
        } else {
            let outwards = if leading { Op::Lshr } else { Op::Shl };
            self.count_steps(word, model.word_bits, u32::MAX, |this, word| {
                this.op_constant(outwards, word, 1)
            })
        }
    }

    /// How many of a word's bits are set. None is above the low `bits`.
    fn popcount(&mut self, word: Value, bits: u32) -> Value {
        if self.is_zero(word) {
            return word;
        }
        if !self.wants_speed() && !self.model.shifted_operands {
            return self.count_steps(word, 0, 1, |this, word| {
                let less = this.op_constant(Op::Sub, word, 1);
                this.op(Op::And, word, less)
            });
        }
        let [(_, singles), (_, pairs), (_, nibbles)] = FIELDS;
        let odd = self.field(word, 1, singles);
        let sums = self.op(Op::Sub, word, odd);
        let (even, odd) = (self.field(sums, 0, pairs), self.field(sums, 2, pairs));
        let mut sums = self.op(Op::Add, even, odd);
        for width in [4, 8, 16].into_iter().filter(|&width| width < bits.min(self.model.word_bits))
        {
            let upper = self.op_constant(Op::Lshr, sums, width);
            sums = self.op(Op::Add, sums, upper);
            if width == 4 {
                sums = self.op_constant(Op::And, sums, nibbles);
            }
        }
        self.op_constant(Op::And, sums, 0xff)
    }

    fn field(&mut self, word: Value, shift: u32, mask: u32) -> Value {
        let shifted = self.op_constant(Op::Lshr, word, shift);
        self.op_constant(Op::And, shifted, mask)
    }

    /// A loop that adds `each` to `start` for every `step` that it takes to bring `word` to zero.
    fn count_steps(
        &mut self,
        word: Value,
        start: u32,
        each: u32,
        step: impl Fn(&mut Self, Value) -> Value,
    ) -> Value {
        let [head, body, done] = [(); 3].map(|()| self.new_block());
        let [rest, count] = [(); 2].map(|()| self.b.func.add_param(head, Type::Word));
        let start = self.b.word(start);
        self.jump(head, &[word, start]);
        self.b.switch_to(head);
        self.branch(rest, edge(body, &[]), edge(done, &[]));
        self.b.switch_to(body);
        let next = [step(self, rest), self.op_constant(Op::Add, count, each)];
        self.jump(head, &next);
        self.b.switch_to(done);
        count
    }

    pub(super) fn reverse_bytes(&mut self, x: &Operand) -> Values {
        let words = self.words(x);
        if x.bits() == 8 {
            return words;
        }
        self.reverse_with(&words, x.bits(), |this, word| this.unary(Op::ReverseBytes, word))
    }

    pub(super) fn reverse_bits(&mut self, x: &Operand) -> Values {
        if self.model.reverse_bits {
            return self
                .reverse_with(&x.parts, x.bits(), |this, word| this.unary(Op::ReverseBits, word));
        }
        let used = ones(x.bits()) as u32;
        let swap_fields = |this: &mut Self, word, (width, mask): (u32, u32)| {
            let (upper, lower) =
                (this.field(word, width, mask & used), this.field(word, 0, mask & used));
            let raised = this.op_constant(Op::Shl, lower, width);
            this.op(Op::Or, raised, upper)
        };
        let words = self.reverse_bytes(x);
        words
            .into_iter()
            .map(|word| FIELDS.into_iter().fold(word, |word, step| swap_fields(self, word, step)))
            .collect()
    }

    fn reverse_with(
        &mut self,
        words: &[Value],
        bits: u32,
        reverse: fn(&mut Self, Value) -> Value,
    ) -> Values {
        let padding = self.model.word_bits.saturating_sub(bits);
        let one = |&word| {
            let reversed = reverse(self, word);
            self.op_constant(Op::Lshr, reversed, padding)
        };
        words.iter().rev().map(one).collect()
    }
}
