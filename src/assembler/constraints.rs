//! What constraints mean on a target.

use super::template::{self, Meaning};
use super::{Bank, Block, Choice, Input, Operand, Register, Role};
use crate::ext::constraint::{Constraint, Direction, Place};
use crate::target::Isa;

/// GCC's limit.
const MAX_OPERANDS: usize = 30;
const IMMEDIATE_LETTERS: &str = "inIJKLMNOPjgX";
const MEMORY_LETTERS: &str = "mQoUg";

/// An empty block with the operands, and what each `$n` of the template stands for.
pub(super) fn parse(
    isa: &Isa,
    constraints: &[Constraint],
    inputs: &[Input],
    outputs: &[Bank],
    prefer_constants: bool,
) -> Result<(Block, Vec<Meaning>), String> {
    let mismatch = || {
        format!(
            "the constraints do not fit {} arguments and {} results",
            inputs.len(),
            outputs.len()
        )
    };
    if inputs.len() + outputs.len() > MAX_OPERANDS {
        return Err(format!("it has more than {MAX_OPERANDS} operands"));
    }
    let (mut inputs, mut outputs) = (inputs.iter().enumerate(), outputs.iter().enumerate());
    let (mut block, mut meanings) = (Block::default(), Vec::new());
    for constraint @ &Constraint { direction, indirect, ref place } in constraints {
        if direction == Direction::Clobber {
            let registers = clobbered(isa, place);
            block
                .clobbers
                .extend(registers.ok_or(format!("the clobber `{constraint}` is not supported"))?);
            continue;
        }
        let allows = |letters: &str| matches!(place, Place::Classes(codes) if codes.contains(|it| letters.contains(it)));
        let unsupported =
            || format!("the constraint `{constraint}` is not supported for its operand");
        let next = block.operands.len();

        let (role, bank) = if constraint.is_result() {
            let (index, &bank) = outputs.next().ok_or_else(mismatch)?;
            (Role::Output { index, early: direction == Direction::EarlyOutput }, bank)
        } else {
            let (index, input) = inputs.next().ok_or_else(mismatch)?;
            let may_be_register = choice(isa, place, input.bank).is_some();
            match input.constant {
                _ if indirect && (!allows(MEMORY_LETTERS) || input.bank != Bank::Core) => {
                    return Err(unsupported());
                }
                Some(value)
                    if !indirect
                        && allows(IMMEDIATE_LETTERS)
                        && (prefer_constants || !may_be_register) =>
                {
                    meanings.push(Meaning::Constant(value));
                    continue;
                }
                None if !indirect && allows(IMMEDIATE_LETTERS) && !may_be_register => {
                    return Err(format!("the operand for `{constraint}` is not a constant"));
                }
                _ => (Role::Input(index), input.bank),
            }
        };
        let mut tied_to = None;
        let choice = match *place {
            _ if indirect => Choice::Any,
            Place::Tied(output) => match meanings.get(output) {
                Some(&Meaning::Register(output))
                    if is_output(&block.operands[output], bank)
                        && block.operands.iter().all(|other| other.tied_to != Some(output))
                        && !constraint.is_output() =>
                {
                    tied_to = Some(output);
                    Choice::Any
                }
                _ => return Err(unsupported()),
            },
            _ => choice(isa, place, bank).ok_or_else(unsupported)?,
        };
        block.operands.push(Operand { role, bank, choice, tied_to });
        meanings.push(if indirect { Meaning::Memory(next) } else { Meaning::Register(next) });
    }
    if inputs.next().is_some() || outputs.next().is_some() {
        return Err(mismatch());
    }
    Ok((block, meanings))
}

fn is_output(operand: &Operand, bank: Bank) -> bool {
    matches!(operand.role, Role::Output { .. }) && operand.bank == bank
}

/// The registers that `place` allows for a value in `bank`, if any.
fn choice(isa: &Isa, place: &Place, bank: Bank) -> Option<Choice> {
    let arm = if let Isa::Arm(features) = isa { Some(features) } else { None };
    let has_pairs = arm.and_then(|arm| arm.fpu).is_some_and(|fpu| fpu.double);
    match place {
        Place::Register(name) => match template::register(isa, name)? {
            Register::Named(Bank::Single, number) if has_pairs && number % 2 == 1 => None,
            Register::Named(named, number)
                if named == bank && is_allocatable(isa, bank, number) =>
            {
                Some(Choice::Fixed(number))
            }
            _ => None,
        },
        Place::Classes(codes) => codes.chars().find_map(|letter| match (letter, bank) {
            ('r' | 'g' | 'X', Bank::Core) | ('t' | 'w', Bank::Single | Bank::Double) => {
                Some(Choice::Any)
            }
            ('l', Bank::Core) if arm.is_some() => Some(Choice::Low),
            _ => None,
        }),
        Place::Tied(_) => None,
    }
}

impl Place {
    pub(crate) fn is_stack_pointer(&self, isa: &Isa) -> bool {
        matches!(self, Self::Register(name) if template::register(isa, name) == template::register(isa, "sp"))
    }
}

fn is_allocatable(isa: &Isa, bank: Bank, number: u8) -> bool {
    match (isa, bank) {
        (Isa::Msp430(_), _) => number >= 4,
        (Isa::Arm(_), Bank::Core) => !matches!(number, 13 | 15),
        (Isa::Arm(features), _) => features.fpu.is_some() && (bank == Bank::Single || number < 16),
    }
}

/// The registers that a clobber takes from the allocator, if it is one that can be honoured.
fn clobbered(isa: &Isa, place: &Place) -> Option<Vec<(Bank, u8)>> {
    const ALWAYS: [&str; 9] =
        ["memory", "cc", "flags", "sr", "r2", "cpsr", "apsr", "fpscr", "vfpcc"];
    let Place::Register(name) = place else { return None };
    let has_neon = matches!(isa, Isa::Arm(arm) if arm.fpu.is_some_and(|fpu| fpu.neon));
    let named = match (template::register(isa, name), name.strip_prefix('q').map(str::parse)) {
        (Some(Register::Named(bank, number)), _)
            if bank != Bank::Core || is_allocatable(isa, bank, number) =>
        {
            vec![(bank, number)]
        }
        (_, Some(Ok(quad @ ..16u8))) if matches!(isa, Isa::Arm(_)) => {
            vec![(Bank::Double, 2 * quad), (Bank::Double, 2 * quad + 1)]
        }
        _ => return ALWAYS.contains(&name.as_str()).then(Vec::new),
    };
    let exists = |&(bank, number): &(Bank, u8)| has_neon || is_allocatable(isa, bank, number);
    Some(named.into_iter().filter(exists).collect())
}
