//! Choosing a template's registers in advance, where the allocator cannot be told its needs.
//!
//! The allocator cannot keep an operand in the low registers, nor an input out of a register that
//! is clobbered or written early. So once a template names one register, all of its operands are
//! given theirs here, each a different one.

use super::{Bank, Block, Choice, Operand, Register, Role};
use crate::target::Isa;

/// The registers to choose from, those that need no saving first.
const ARM: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 8, 10, 11];
const MSP430: &[u8] = &[12, 13, 14, 15, 11, 10, 9, 8, 7, 6, 5];

pub(super) fn pin(isa: &Isa, block: &mut Block) -> Result<(), String> {
    let has_high =
        matches!(isa, Isa::Arm(features) if features.architecture.has_thumb2() || !features.thumb);
    let inputs =
        block.operands.iter().filter(|operand| matches!(operand.role, Role::Input(_))).count();
    let is_free = |operand: &Operand| match operand.choice {
        Choice::Any => true,
        Choice::Low => !has_high,
        Choice::Fixed(_) => false,
    } && (operand.tied_to.is_none() || inputs == 1);
    if block.clobbers.is_empty() && block.operands.iter().all(is_free) {
        return Ok(());
    }

    for index in 0..block.operands.len() {
        let Operand { bank, choice, tied_to, .. } = block.operands[index];
        let partner = block.operands.iter().find(|other| other.tied_to == Some(index));
        let low = !has_high
            || choice == Choice::Low
            || partner.is_some_and(|partner| partner.choice == Choice::Low);
        let taken =
            || block.operands.iter().filter_map(fixed).chain(block.clobbers.iter().copied());
        let candidates = match isa {
            Isa::Arm(_) => ARM.iter().take(if low { 7 } else { ARM.len() }),
            Isa::Msp430(_) => MSP430.iter().take(MSP430.len()),
        };
        block.operands[index].choice = match (choice, tied_to) {
            (Choice::Fixed(_), _) => choice,
            (_, Some(output)) => block.operands[output].choice,
            _ => {
                // A double-precision unit allocates only the low half of each register.
                let step = if bank == Bank::Single { 2 } else { 1 };
                let free = candidates
                    .map(|number| number * step)
                    .find(|&number| !taken().any(|taken| overlap(taken, (bank, number))));
                Choice::Fixed(free.ok_or("it needs more registers than there are")?)
            }
        };
    }
    check(block)
}

/// Refuses two values in one register, and drops the clobbers that an output makes redundant.
fn check(block: &mut Block) -> Result<(), String> {
    let is_output = |operand: &Operand| matches!(operand.role, Role::Output { .. });
    for (index, operand) in block.operands.iter().enumerate() {
        let Some(register) = fixed(operand) else { continue };
        let rivals =
            block.operands[..index].iter().filter(|other| is_output(other) == is_output(operand));
        if rivals.filter_map(fixed).any(|other| overlap(other, register)) {
            return Err(format!(
                "two operands ask for {}",
                Register::Named(register.0, register.1)
            ));
        }
        block.clobbers.retain(|&clobber| !(is_output(operand) && overlap(clobber, register)));
    }
    Ok(())
}

fn overlap(a: (Bank, u8), b: (Bank, u8)) -> bool {
    match (a.0, b.0) {
        (Bank::Single, Bank::Double) => a.1 / 2 == b.1,
        (Bank::Double, Bank::Single) => overlap(b, a),
        _ => a == b,
    }
}

fn fixed(operand: &Operand) -> Option<(Bank, u8)> {
    match operand.choice {
        Choice::Fixed(number) => Some((operand.bank, number)),
        _ => None,
    }
}
