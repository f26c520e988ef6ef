//! What constraints mean on a target.

use super::{Block, Choice, Input, LOW, Meaning, Operand, Role};
use crate::assembler::registers::{self, Bank, Register};
use crate::ext::constraint::{Constraint, Direction, Place};
use crate::target::Isa;

/// Twice GCC's limit, for an operand may have two words.
const MOST_OPERANDS: usize = 60;

impl Block {
    /// Finds the operands and clobbers, and what each `$n` of the template stands for.
    pub(super) fn constrain(
        &mut self,
        inputs: &[Input],
        outputs: &[Bank],
        prefer_constants: bool,
    ) -> Result<(), String> {
        let (isa, all) = (&self.context.isa, inputs);
        let mismatch = || {
            format!(
                "the constraints do not fit {} arguments and {} results",
                all.len(),
                outputs.len()
            )
        };
        if inputs.len() + outputs.len() > MOST_OPERANDS {
            return Err(format!("it has more than {MOST_OPERANDS} operands"));
        }
        let (mut inputs, mut outputs) = (inputs.iter().enumerate(), outputs.iter().enumerate());
        for (number, constraint) in self.source.constraints.iter().enumerate() {
            let &Constraint { direction, indirect, ref place } = constraint;
            if direction == Direction::Clobber {
                let refusal = || format!("the clobber `{constraint}` is not supported");
                self.clobbers.extend(clobbered(isa, place).ok_or_else(refusal)?);
                continue;
            }
            let unsupported =
                || format!("the constraint `{constraint}` is not supported for its operand");
            let (role, bank) = if constraint.is_result() {
                let (index, &bank) = outputs.next().ok_or_else(mismatch)?;
                (Role::Output { index, early: direction == Direction::EarlyOutput }, bank)
            } else {
                let (index, input) = inputs.next().ok_or_else(mismatch)?;
                let may_be_register = choice(isa, place, input.bank).is_some();
                let may_be_constant = !indirect && place.allows_constant();
                match input.constant {
                    _ if indirect && (!place.allows_memory() || input.bank != Bank::Core) => {
                        return Err(unsupported());
                    }
                    Some(value) if may_be_constant && (prefer_constants || !may_be_register) => {
                        self.meanings.push(Meaning::Constant(value));
                        continue;
                    }
                    None if may_be_constant && !may_be_register => {
                        return Err(format!("the operand for `{constraint}` is not a constant"));
                    }
                    _ => (Role::Input(index), input.bank),
                }
            };
            let mut tied_to = None;
            let choice = match *place {
                _ if indirect => Choice::Any,
                Place::Tied(output) => match self.meanings.get(output) {
                    Some(&Meaning::Register(output))
                        if self.operands[output].is_output()
                            && self.operands[output].bank == bank
                            && self.operands.iter().all(|other| other.tied_to != Some(output))
                            && !constraint.is_output() =>
                    {
                        tied_to = Some(output);
                        Choice::Any
                    }
                    _ => return Err(unsupported()),
                },
                _ if place.is_next_word() && !self.operands.is_empty() => Choice::Next,
                _ => choice(isa, place, bank).ok_or_else(unsupported)?,
            };
            // Two inputs with one value need only one register, unless it is one word of several.
            let operand = Operand { role, bank, choice, tied_to };
            let is_alone = choice != Choice::Next
                && !self
                    .source
                    .constraints
                    .get(number + 1)
                    .is_some_and(|it| it.place.is_next_word());
            let is_same = |other: &Operand| match (role, other.role) {
                (Role::Input(a), Role::Input(b)) if all[a].first == all[b].first => {
                    is_alone && tied_to.is_none() && Operand { role, ..*other } == operand
                }
                _ => false,
            };
            let index = self.operands.iter().position(is_same).unwrap_or_else(|| {
                self.operands.push(operand);
                self.operands.len() - 1
            });
            self.meanings.push(if indirect {
                Meaning::Memory(index)
            } else {
                Meaning::Register(index)
            });
        }
        if inputs.next().is_some() || outputs.next().is_some() { Err(mismatch()) } else { Ok(()) }
    }
}

impl Operand {
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Output { .. })
    }
}

/// The registers that `place` allows for a value in `bank`, if any.
fn choice(isa: &Isa, place: &Place, bank: Bank) -> Option<Choice> {
    let arm = if let Isa::Arm(features) = isa { Some(features) } else { None };
    let has_high = arm.is_some_and(|it| it.architecture.has_thumb2() || !it.thumb);
    match place {
        Place::Register(name) => registers::named(isa, name)
            .filter(|&register| register.0 == bank && is_allocatable(isa, register))
            .map(|(_, number)| Choice::Fixed(number)),
        Place::Classes(_) => place.codes().find_map(|code| match (code, bank) {
            ("r" | "g" | "X" | "p", Bank::Core)
            | ("t" | "w" | "X", Bank::Single | Bank::Double) => Some(Choice::Any),
            _ if arm.is_none() => None,
            ("l", Bank::Core) => Some(if has_high { Choice::Among(LOW) } else { Choice::Any }),
            ("h", Bank::Core) => Some(Choice::Among(!LOW)),
            ("Te", Bank::Core) => Some(Choice::Among(0x5555)),
            ("To", Bank::Core) => Some(Choice::Among(0xaaaa)),
            ("x", Bank::Single) => Some(Choice::Among(0xffff)),
            ("x", Bank::Double) => Some(Choice::Among(0xff)),
            _ => None,
        }),
        Place::Tied(_) => None,
    }
}

fn is_allocatable(isa: &Isa, (bank, number): Register) -> bool {
    match (isa, bank) {
        (Isa::Msp430(_), _) => number >= 4,
        (Isa::Arm(_), Bank::Core) => !matches!(number, 13 | 15),
        (Isa::Arm(features), _) => features.fpu.is_some() && (bank == Bank::Single || number < 16),
    }
}

/// The registers that a clobber takes from the allocator, if it is one that is known.
fn clobbered(isa: &Isa, place: &Place) -> Option<Vec<Register>> {
    const ALWAYS: [&str; 8] = ["memory", "cc", "flags", "cpsr", "apsr", "fpscr", "vfpcc", "vpr"];
    let Place::Register(name) = place else { return None };
    let has_neon = matches!(isa, Isa::Arm(arm) if arm.fpu.is_some_and(|fpu| fpu.neon));
    let named = match (registers::named(isa, name), name.strip_prefix('q').map(str::parse)) {
        (Some(register), _) => vec![register],
        (_, Some(Ok(quad @ ..16u8))) if matches!(isa, Isa::Arm(_)) => {
            vec![(Bank::Double, 2 * quad), (Bank::Double, 2 * quad + 1)]
        }
        _ => return (ALWAYS.contains(&name.as_str()) || name == "sr").then(Vec::new),
    };
    let exists = |&it: &Register| has_neon && it.0 == Bank::Double || is_allocatable(isa, it);
    Some(named.into_iter().filter(exists).collect())
}
