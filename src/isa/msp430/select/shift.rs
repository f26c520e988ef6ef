//! Shifts of several words, and shifts by a count that is not known.

use super::super::inst::{Binary, Inst, Tied, Unary};
use super::super::operand::{Dst, Size, Src};
use super::Selector;
use super::generated::constructor_stripped;
use crate::ir::{Op, Shift, Type, Value};
use crate::lower::Regs;
use crate::machine::Reg;
use crate::target::model::Goal;
use smallvec::SmallVec;

type Words = SmallVec<[Reg; 4]>;

/// The words of code that a loop adds to one step, and one more for the register that it takes.
const LOOP_WORDS: usize = 6;

/// regalloc2 keeps all the tied inputs but one alive beside the results, so more do not fit.
const MOST_TIED_WORDS: usize = 4;

impl Selector<'_, '_> {
    pub(super) fn emit_shift(&mut self, mut shift: Shift, value: Value) -> Regs {
        let func = self.lower.func;
        let (&count, all) = func[value].args.split_last().expect("a shift has a count");
        // Bits move one way only, so the words beyond the last that is needed do not matter.
        let needed = |word: &usize| self.result_needed(*word);
        let (lowest, highest) =
            ((0..all.len()).find(needed).unwrap_or(0), (0..all.len()).rfind(needed).unwrap_or(0));
        let (skipped, words) =
            if shift == Shift::Left { (0, &all[..=highest]) } else { (lowest, &all[lowest..]) };
        let mut regs: Words = words.iter().map(|&word| self.reg(word)).collect();
        match func.as_word(count).filter(|&count| count < 16) {
            None => regs = self.shift_by(shift, &regs, count),
            Some(count) => {
                let top = words.len() - 1;
                let spare = if shift == Shift::Left { lowest > 0 } else { highest < all.len() - 1 };
                if spare && shift == Shift::Logical {
                    shift = Shift::Arithmetic;
                }
                // A spare word that repeats the far end makes it a rotation.
                let rotates = spare && top > 0 && words[0] == words[top];
                if self.goal() == Goal::Size
                    && (count as usize).saturating_sub(1) * regs.len() > LOOP_WORDS
                {
                    let count = self.constant_reg(count as i16);
                    regs = self.shift_loop(shift, &regs, count, false);
                } else if rotates {
                    let ring = if shift == Shift::Left { 1..top + 1 } else { 0..top };
                    (0..count).for_each(|_| self.rotate_once(shift, &mut regs[ring.clone()]));
                } else {
                    // One logical step clears the sign.
                    let later = if shift == Shift::Logical { Shift::Arithmetic } else { shift };
                    (0..count).for_each(|step| {
                        self.shift_once(if step == 0 { shift } else { later }, &mut regs)
                    });
                }
            }
        }
        std::iter::repeat_n(regs[0], skipped).chain(regs).fold(Regs::default(), Regs::then)
    }

    /// The operation for the word that is shifted after `before` others.
    pub(super) fn shift_step(&mut self, shift: Shift, before: usize) -> Unary {
        match (shift, before) {
            (Shift::Left, 0) => Unary::Rla,
            (Shift::Left, _) => Unary::Rlc,
            (Shift::Arithmetic, 0) => Unary::Rra,
            (Shift::Logical, 0) => {
                self.emit(Inst::SetCarry(false));
                Unary::Rrc
            }
            _ => Unary::Rrc,
        }
    }

    fn shift_once(&mut self, shift: Shift, regs: &mut [Reg]) {
        for step in 0..regs.len() {
            let word = if shift == Shift::Left { step } else { regs.len() - 1 - step };
            let op = self.shift_step(shift, step);
            regs[word] = self.unary(op, regs[word]);
        }
    }

    fn rotate_once(&mut self, shift: Shift, regs: &mut [Reg]) {
        if shift == Shift::Left {
            self.shift_once(shift, regs);
            regs[0] = self.alu(Binary::Addc, regs[0], Src::number(0));
        } else {
            self.emit(Inst::Binary(Binary::Bit, Size::Word, Src::number(1), Dst::Read(regs[0])));
            regs.iter_mut().rev().for_each(|reg| *reg = self.unary(Unary::Rrc, *reg));
        }
    }

    fn shift_by(&mut self, shift: Shift, words: &[Reg], count: Value) -> Words {
        let data = &self.func[count];
        let is_small =
            data.op == Op::And && self.func.as_word(data.args[1]).is_some_and(|mask| mask < 16);
        if self.features.extended && words.len() == 1 && is_small {
            let count = self.reg(count);
            return self.shift_in_place(words, count, |regs| Inst::ShiftRepeatBy { shift, regs });
        }
        let count = constructor_stripped(self, &Size::Byte, count);
        let count = self.reg(count);
        self.shift_loop(shift, words, count, true)
    }

    /// A long number is shifted by less than a word, so its halves need share only one word.
    fn shift_loop(&mut self, shift: Shift, words: &[Reg], count: Reg, may_be_zero: bool) -> Words {
        if words.len() <= MOST_TIED_WORDS {
            return self.shift_in_place(words, count, |regs| Inst::ShiftLoop {
                shift,
                may_be_zero,
                regs,
            });
        }
        let middle = words.len() / 2;
        let mut low = self.shift_loop(shift, &words[..=middle], count, may_be_zero);
        let high = self.shift_loop(shift, &words[middle..], count, may_be_zero);
        // The shared word is right only on the side that its new bits come from.
        let from_low = usize::from(shift == Shift::Left);
        low.truncate(middle + from_low);
        low.extend_from_slice(&high[from_low..]);
        low
    }

    fn shift_in_place(
        &mut self,
        words: &[Reg],
        count: Reg,
        inst: impl FnOnce(Tied) -> Inst,
    ) -> Words {
        let regs: Tied =
            words.iter().chain([&count]).map(|&old| (self.temp(Type::Word), old)).collect();
        let results = regs[..words.len()].iter().map(|&(new, _)| new).collect();
        self.emit(inst(regs));
        results
    }
}
