//! Constraint strings, in the form that LLVM IR has them.

use super::template::{self, Meaning};
use super::{Bank, Block, Choice, Input, Operand, Register, Role};
use crate::target::Isa;

/// GCC's limit.
const MAX_OPERANDS: usize = 30;
const IMMEDIATE_LETTERS: &str = "inIJKLMNOPjgX";
const MEMORY_LETTERS: &str = "mQoUg";

/// An empty block with the operands, and what each `$n` of the template stands for.
pub(super) fn parse(
    isa: &Isa,
    text: &str,
    inputs: &[Input],
    outputs: &[Bank],
    prefer_constants: bool,
) -> Result<(Block, Vec<Meaning>), String> {
    let mismatch = || {
        format!(
            "the constraints {text:?} do not fit {} arguments and {} results",
            inputs.len(),
            outputs.len()
        )
    };
    if inputs.len() + outputs.len() > MAX_OPERANDS {
        return Err(format!("it has more than {MAX_OPERANDS} operands"));
    }
    let (mut inputs, mut outputs) = (inputs.iter().enumerate(), outputs.iter().enumerate());
    let (mut block, mut meanings) = (Block::default(), Vec::new());
    for constraint in text.split(',').map(str::trim).filter(|constraint| !constraint.is_empty()) {
        if let Some(name) = constraint.strip_prefix('~') {
            block.clobbers.extend(clobbered(isa, name)?);
            continue;
        }
        let codes = constraint.trim_start_matches(['=', '&', '*', '%']);
        let has = |modifier| constraint[..constraint.len() - codes.len()].contains(modifier);
        let allows = |letters: &str| {
            !codes.starts_with('{') && codes.contains(|letter| letters.contains(letter))
        };
        let unsupported =
            || format!("the constraint `{constraint}` is not supported for its operand");
        let next = block.operands.len();

        let (role, bank) = if has('=') && !has('*') {
            let (index, &bank) = outputs.next().ok_or_else(mismatch)?;
            (Role::Output { index, early: has('&') }, bank)
        } else {
            let (index, input) = inputs.next().ok_or_else(mismatch)?;
            let may_be_register = choice(isa, codes, input.bank).is_some();
            match input.constant {
                _ if has('*') && (!allows(MEMORY_LETTERS) || input.bank != Bank::Core) => {
                    return Err(unsupported());
                }
                Some(value)
                    if !has('*')
                        && allows(IMMEDIATE_LETTERS)
                        && (prefer_constants || !may_be_register) =>
                {
                    meanings.push(Meaning::Constant(value));
                    continue;
                }
                None if !has('*') && allows(IMMEDIATE_LETTERS) && !may_be_register => {
                    return Err(format!("the operand for `{constraint}` is not a constant"));
                }
                _ => (Role::Input(index), input.bank),
            }
        };
        let mut tied_to = None;
        let choice = match codes.parse::<usize>() {
            _ if has('*') => Choice::Any,
            Ok(output) => match meanings.get(output) {
                Some(&Meaning::Register(output))
                    if is_output(&block.operands[output], bank)
                        && block.operands.iter().all(|other| other.tied_to != Some(output))
                        && !has('=') =>
                {
                    tied_to = Some(output);
                    Choice::Any
                }
                _ => return Err(unsupported()),
            },
            Err(_) => choice(isa, codes, bank).ok_or_else(unsupported)?,
        };
        block.operands.push(Operand { role, bank, choice, tied_to });
        meanings.push(if has('*') { Meaning::Memory(next) } else { Meaning::Register(next) });
    }
    if inputs.next().is_some() || outputs.next().is_some() {
        return Err(mismatch());
    }
    Ok((block, meanings))
}

fn is_output(operand: &Operand, bank: Bank) -> bool {
    matches!(operand.role, Role::Output { .. }) && operand.bank == bank
}

/// The registers that `codes` allow for a value in `bank`, if any.
fn choice(isa: &Isa, codes: &str, bank: Bank) -> Option<Choice> {
    if let Some(name) = braced(codes) {
        let has_pairs =
            matches!(isa, Isa::Arm(features) if features.fpu.is_some_and(|fpu| fpu.double));
        return match template::register(isa, &name)? {
            Register::Named(Bank::Single, number) if has_pairs && number % 2 == 1 => None,
            Register::Named(named, number)
                if named == bank && is_allocatable(isa, bank, number) =>
            {
                Some(Choice::Fixed(number))
            }
            _ => None,
        };
    }
    let is_arm = matches!(isa, Isa::Arm(_));
    codes.chars().find_map(|letter| match (letter, bank) {
        ('r' | 'g' | 'X', Bank::Core) | ('t' | 'w', Bank::Single | Bank::Double) => {
            Some(Choice::Any)
        }
        ('l', Bank::Core) if is_arm => Some(Choice::Low),
        _ => None,
    })
}

fn braced(text: &str) -> Option<String> {
    Some(text.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase())
}

fn is_allocatable(isa: &Isa, bank: Bank, number: u8) -> bool {
    match (isa, bank) {
        (Isa::Msp430(_), _) => number >= 4,
        (Isa::Arm(_), Bank::Core) => !matches!(number, 13 | 15),
        (Isa::Arm(features), _) => features.fpu.is_some() && (bank == Bank::Single || number < 16),
    }
}

fn clobbered(isa: &Isa, text: &str) -> Result<Option<(Bank, u8)>, String> {
    const ALWAYS: [&str; 9] =
        ["memory", "cc", "flags", "sr", "r2", "cpsr", "apsr", "fpscr", "vfpcc"];
    let unsupported = || format!("the clobber `~{text}` is not supported");
    let name = braced(text).ok_or_else(unsupported)?;
    match template::register(isa, &name) {
        Some(Register::Named(bank, number)) if is_allocatable(isa, bank, number) => {
            Ok(Some((bank, number)))
        }
        Some(Register::Named(Bank::Double, number)) if matches!(isa, Isa::Arm(arm) if arm.fpu.is_some_and(|fpu| fpu.neon)) => {
            Ok(Some((Bank::Double, number)))
        }
        // The target lacks the register.
        Some(Register::Named(Bank::Single | Bank::Double, _)) => Ok(None),
        _ if ALWAYS.contains(&name.as_str()) => Ok(None),
        _ => Err(unsupported()),
    }
}
