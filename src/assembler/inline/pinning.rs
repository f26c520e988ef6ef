//! Choosing a template's registers in advance, where the allocator cannot be told its needs.
//!
//! The allocator cannot keep an operand in some of a class, nor an input out of a register that is
//! clobbered or written early. So once a template names one register, all of its operands are given
//! theirs here. Each has a different one, for as long as there are enough.

use super::{Block, Choice, Operand, Role};
use crate::assembler::registers::{self, Bank, Register};
use crate::target::Isa;

/// The core registers to choose from, those that need no saving first.
pub(super) fn order(isa: &Isa) -> &'static [u8] {
    match isa {
        Isa::Arm(_) => &[0, 1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 14, 9, 7],
        Isa::Msp430(_) => &[12, 13, 14, 15, 11, 10, 9, 8, 7, 6, 5, 4],
    }
}

impl Block {
    /// Each operand's register, unless the allocator can choose. `core` has a bit for each that is free.
    pub fn pinned(&self, core: u32) -> Result<Option<Vec<u8>>, String> {
        let inputs = self.operands.iter().filter(|it| !it.is_output()).count();
        // The allocator may give a tied register to another input that has the same value.
        let is_late =
            |index: usize| matches!(self.operands[index].role, Role::Output { early: false, .. });
        let is_free = |it: &Operand| {
            let is_clobbered = |&(bank, number): &Register| match bank {
                Bank::Core => it.bank == bank && core >> number & 1 != 0,
                _ => it.bank != Bank::Core,
            };
            it.choice == Choice::Any
                && (it.tied_to.is_none_or(is_late) || inputs == 1)
                && !self.clobbers.iter().any(is_clobbered)
        };
        if self.operands.iter().all(is_free) {
            return Ok(None);
        }
        let order = order(&self.context.isa).iter().copied().filter(|it| core >> it & 1 != 0);
        self.choose_registers(&order.collect::<Vec<_>>()).map(Some)
    }

    pub(super) fn choose_registers(&self, core: &[u8]) -> Result<Vec<u8>, String> {
        let operands = &self.operands;
        let mut chosen: Vec<Option<u8>> = vec![None; operands.len()];
        let mut waiting: Vec<_> = (0..operands.len())
            .filter(|&index| {
                operands[index].tied_to.is_none() && operands[index].choice != Choice::Next
            })
            .collect();
        let words = |index: usize| {
            1 + operands[index + 1..].iter().take_while(|it| it.choice == Choice::Next).count()
                as u8
        };
        // The most particular come first.
        waiting.sort_by_key(|&index| match operands[index].choice {
            Choice::Fixed(_) => 0,
            _ if words(index) > 1 => 1,
            Choice::Among(_) => 2,
            _ => 3,
        });
        for index in waiting {
            let (Operand { bank, choice, .. }, words) = (operands[index], words(index));
            let is_free = |first: u8, may_share: bool| {
                (first..first + words).all(|number| {
                    let is_rival = |(other, taken): (usize, &Option<u8>)| {
                        taken.is_some_and(|it| {
                            self.overlap((operands[other].bank, it), (bank, number))
                        }) && !(may_share && self.may_share(index, other))
                    };
                    !chosen.iter().enumerate().any(is_rival)
                })
            };
            let first = if let Choice::Fixed(number) = choice {
                let name = || registers::name((bank, number));
                if words > 1 && !(number..number + words).all(|it| core.contains(&it)) {
                    return Err(format!("a wide operand does not fit in {}", name()));
                }
                let is_rival = |(other, taken): (usize, &Option<u8>)| {
                    operands[other].is_output() == operands[index].is_output()
                        && taken.is_some_and(|it| {
                            (number..number + words)
                                .any(|own| self.overlap((operands[other].bank, it), (bank, own)))
                        })
                };
                if chosen.iter().enumerate().any(is_rival) {
                    return Err(format!("two operands ask for {}", name()));
                }
                number
            } else {
                let fits = |&first: &u8| {
                    let is_usable = |number| {
                        (bank != Bank::Core || core.contains(&number))
                            && !self.clobbers.iter().any(|&it| self.overlap(it, (bank, number)))
                    };
                    (words == 1 || first % 2 == 0)
                        && !matches!(choice, Choice::Among(mask) if mask >> first & 1 == 0)
                        && (first..first + words).all(is_usable)
                };
                let all: Vec<u8> = match bank {
                    Bank::Core => core.to_vec(),
                    Bank::Single => (0..32)
                        .step_by(2)
                        .chain((1..32).step_by(2).filter(|_| !self.has_pairs()))
                        .collect(),
                    Bank::Double => (0..16).collect(),
                };
                let find =
                    |may_share| all.iter().copied().filter(fits).find(|&it| is_free(it, may_share));
                find(false)
                    .or_else(|| find(true))
                    .ok_or("it needs more registers than there are")?
            };
            (0..words).for_each(|word| chosen[index + usize::from(word)] = Some(first + word));
        }
        let number = |(index, it): (usize, &Operand)| chosen[it.tied_to.unwrap_or(index)];
        let numbers: Option<Vec<u8>> = operands.iter().enumerate().map(number).collect();
        let numbers = numbers.ok_or("the constraints do not fit together")?;
        // A tie may have brought an input into a register that another input has asked for.
        for (index, (it, &number)) in operands.iter().zip(&numbers).enumerate() {
            let is_rival = |(other, &taken): (&Operand, &u8)| {
                !it.is_output()
                    && !other.is_output()
                    && self.overlap((other.bank, taken), (it.bank, number))
            };
            if operands[..index].iter().zip(&numbers).any(is_rival) {
                return Err(format!("two operands ask for {}", registers::name((it.bank, number))));
            }
        }
        Ok(numbers)
    }

    /// An input and an output may have one register, unless the output is early or has its own input.
    fn may_share(&self, a: usize, b: usize) -> bool {
        let is_late = |index: usize| {
            matches!(self.operands[index].role, Role::Output { early: false, .. })
                && self.operands.iter().all(|it| it.tied_to != Some(index))
        };
        is_late(a) && !self.operands[b].is_output() || is_late(b) && !self.operands[a].is_output()
    }

    /// Whether the unit has doubles, so that a single takes a whole register.
    fn has_pairs(&self) -> bool {
        matches!(self.context.isa, Isa::Arm(arm) if arm.fpu.is_some_and(|fpu| fpu.double))
    }

    fn overlap(&self, a: Register, b: Register) -> bool {
        let whole = |it: Register| {
            if it.0 == Bank::Single && self.has_pairs() { (Bank::Double, it.1 / 2) } else { it }
        };
        registers::overlap(whole(a), whole(b))
    }
}
