//! Multiplication with no multiplier, as loops that keep the next bit in the carry.

use super::emit::{local_jump, only_if, word};
use super::encode;
use super::inst::{Binary, Cond, Unary};
use super::operand::{Dst, Size, Src};
use crate::layout::Sink;
use crate::machine::{Constraint, PhysReg, Reg, Visitor};
use smallvec::SmallVec;

type Words = SmallVec<[Reg; 4]>;

/// The whole unsigned product of two numbers, of one or two words each.
///
/// Its registers are fixed, since regalloc2 would want a second one for each tied operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LongProduct {
    pub x: Words,
    /// Its bits are shifted out as the product's low words are shifted in.
    pub y: Words,
    pub product: Words,
    /// With a counter it is a loop, and without one it is written out.
    pub counter: Option<Reg>,
}

impl LongProduct {
    pub fn operands(&mut self, visitor: &mut impl Visitor) {
        let result = |word: usize| PhysReg::int(12 + word as u8);
        let mut others = (12 + self.product.len() as u8..16).chain([11, 10, 9]).map(PhysReg::int);
        for (reg, place) in self.x.iter_mut().zip(&mut others) {
            visitor.visit(reg, Constraint::FixedUse(place));
        }
        for (word, reg) in self.y.iter_mut().enumerate() {
            visitor.visit(reg, Constraint::FixedUse(result(word)));
        }
        for (word, reg) in self.product.iter_mut().enumerate() {
            visitor.visit(reg, Constraint::FixedDef(result(word)));
        }
        for (reg, place) in self.counter.iter_mut().zip(others) {
            visitor.visit(reg, Constraint::FixedDef(place));
        }
    }

    pub fn emit(&self, sink: &mut Sink<'_>) {
        let (low, high) = self.product.split_at(self.y.len());
        high.iter().for_each(|&reg| word(sink, Binary::Mov, Src::number(0), Dst::Write(reg)));
        if let Some(counter) = self.counter {
            return self.emit_loop(sink, counter);
        }
        for &bits in low {
            let add_and_shift = |sink: &mut Sink<'_>| {
                only_if(sink, Cond::Hs, |sink| self.add_x(sink, high));
                high.iter().rev().chain([&bits]).for_each(|&reg| step(sink, Unary::Rrc, reg));
            };
            step(sink, Unary::Rra, bits);
            (0..16).for_each(|_| add_and_shift(sink));
        }
    }

    fn emit_loop(&self, sink: &mut Sink<'_>, counter: Reg) {
        let (low, high) = self.product.split_at(self.y.len());
        let round = |sink: &mut Sink<'_>| {
            word(sink, Binary::Bit, Src::number(1), Dst::Read(low[0]));
            only_if(sink, Cond::Hs, |sink| self.add_x(sink, high));
            self.product.iter().rev().for_each(|&reg| step(sink, Unary::Rrc, reg));
            word(sink, Binary::Sub, Src::number(1), Dst::in_place(counter));
        };
        word(sink, Binary::Mov, Src::number(16 * low.len() as i16), Dst::Write(counter));
        round(sink);
        local_jump(sink, Some(Cond::Ne), -(Sink::measure(round) as i32));
    }

    fn add_x(&self, sink: &mut Sink<'_>, sum: &[Reg]) {
        for ((&x, &sum), op) in self.x.iter().zip(sum).zip([Binary::Add, Binary::Addc]) {
            word(sink, op, Src::Reg(x), Dst::in_place(sum));
        }
    }
}

/// The low word of a product. The loop is over the bits of the smaller factor; both are lost.
pub fn emit_short(sink: &mut Sink<'_>, product: Reg, x: Reg, y: Reg) {
    word(sink, Binary::Cmp, Src::Reg(y), Dst::Read(x));
    only_if(sink, Cond::Lo, |sink| {
        for (from, to) in [(x, product), (y, x), (product, y)] {
            word(sink, Binary::Mov, Src::Reg(from), Dst::Write(to));
        }
    });
    // This clears the carry too.
    word(sink, Binary::And, Src::number(0), Dst::in_place(product));
    step(sink, Unary::Rrc, y);
    only_if(sink, Cond::Hs, |sink| word(sink, Binary::Add, Src::Reg(x), Dst::in_place(product)));
    step(sink, Unary::Rla, x);
    step(sink, Unary::Rra, y);
    local_jump(sink, Some(Cond::Hs), -6);
    local_jump(sink, Some(Cond::Ne), -6);
}

fn step(sink: &mut Sink<'_>, op: Unary, reg: Reg) {
    encode::unary(sink, op, Size::Word, Dst::in_place(reg));
}
