//! The MSP430 instructions that a template may hold: all but those that call or move the stack.

use super::template::Argument::{self, Absolute, Immediate, Label, Memory, PostIncrement};
use super::{Bank, Block, Branch, Field, Register, Run};

/// From opcode 4 up.
pub(super) const TWO_OPERANDS: [&str; 12] =
    ["mov", "add", "addc", "subc", "sub", "cmp", "dadd", "bit", "bic", "bis", "xor", "and"];
pub(super) const ONE_OPERAND: [&str; 4] = ["rrc", "swpb", "rra", "sxt"];
pub(super) const JUMPS: [(&str, u16); 12] = [
    ("jne", 0),
    ("jnz", 0),
    ("jeq", 1),
    ("jz", 1),
    ("jnc", 2),
    ("jlo", 2),
    ("jc", 3),
    ("jhs", 3),
    ("jn", 4),
    ("jge", 5),
    ("jl", 6),
    ("jmp", 7),
];

/// Instructions that are another with a constant source, and perhaps a fixed destination.
pub(super) const EMULATED: [(&str, &str, i32, Option<u8>); 19] = [
    ("nop", "mov", 0, Some(3)),
    ("dint", "bic", 8, Some(2)),
    ("eint", "bis", 8, Some(2)),
    ("clrc", "bic", 1, Some(2)),
    ("setc", "bis", 1, Some(2)),
    ("clrz", "bic", 2, Some(2)),
    ("setz", "bis", 2, Some(2)),
    ("clrn", "bic", 4, Some(2)),
    ("setn", "bis", 4, Some(2)),
    ("clr", "mov", 0, None),
    ("tst", "cmp", 0, None),
    ("inv", "xor", -1, None),
    ("inc", "add", 1, None),
    ("incd", "add", 2, None),
    ("dec", "sub", 1, None),
    ("decd", "sub", 2, None),
    ("adc", "addc", 0, None),
    ("sbc", "subc", 0, None),
    ("dadc", "dadd", 0, None),
];

/// The constants that need no extra word, each with its register and mode.
const GENERATED: [(i16, u8, u16); 6] =
    [(0, 3, 0), (1, 3, 1), (2, 3, 2), (-1, 3, 3), (4, 2, 2), (8, 2, 3)];

struct Mode {
    register: Register,
    bits: u16,
    extension: Option<i32>,
    text: String,
}

pub(super) fn assemble(
    block: &mut Block,
    mnemonic: &str,
    arguments: &[Argument],
) -> Result<Option<Branch>, String> {
    let refusal = || format!("`{mnemonic}` is not supported with these operands");
    if let Some(&(_, condition)) = JUMPS.iter().find(|(name, _)| *name == mnemonic) {
        let &[Label { label, forward }] = arguments else { return Err(refusal()) };
        block.halfwords.push(0x2000 | condition << 10);
        block.lines.push(format!("{mnemonic} {label}{}", if forward { 'f' } else { 'b' }));
        return Ok(Some(Branch { halfword: block.halfwords.len() - 1, bits: 10, label, forward }));
    }

    let (name, byte) = mnemonic
        .strip_suffix(".b")
        .map_or((mnemonic.strip_suffix(".w").unwrap_or(mnemonic), false), |name| (name, true));
    let (real, operands) = match (EMULATED.iter().find(|row| row.0 == name), name, arguments) {
        (Some(&(_, real, source, Some(number))), _, []) if !byte => {
            (real, vec![Immediate(source), Argument::Register(core(number))])
        }
        (Some(&(_, real, source, None)), _, &[destination]) => {
            (real, vec![Immediate(source), destination])
        }
        (Some(_), ..) => return Err(refusal()),
        (_, "rla", &[both]) => ("add", vec![both, both]),
        (_, "rlc", &[both]) => ("addc", vec![both, both]),
        _ => (name, arguments.to_vec()),
    };
    let position =
        |names: &[&str]| names.iter().position(|&name| name == real).map(|index| index as u16);
    let (opcode, modes) = match (position(&TWO_OPERANDS), position(&ONE_OPERAND), &operands[..]) {
        (None, None, _) => return Err(format!("the instruction `{mnemonic}` is not supported")),
        (Some(index), _, &[from, to]) => {
            ((4 + index) << 12, vec![(source(from), 8, 4), (destination(to), 0, 7)])
        }
        (_, Some(index), &[only]) if !(matches!(only, Immediate(_)) || byte && index % 2 == 1) => {
            (0x1000 | index << 7, vec![(source(only), 0, 4)])
        }
        _ => return Err(refusal()),
    };

    let halfword = block.halfwords.len();
    block.halfwords.push(opcode | u16::from(byte) << 6);
    let mut texts = Vec::new();
    for (mode, register_shift, mode_shift) in modes {
        let mode = mode
            .filter(|mode| mode.extension.is_none_or(|value| (-0x8000..=0xffff).contains(&value)))
            .ok_or_else(refusal)?;
        block.halfwords[halfword] |= mode.bits << mode_shift;
        let run = Run { from: 0, to: register_shift, length: 4 };
        match mode.register {
            Register::Named(_, number) => {
                block.halfwords[halfword] |= run.place(number.into()) as u16
            }
            Register::Operand(operand) => block.fields.push(Field { operand, halfword, run }),
        }
        block.halfwords.extend(mode.extension.map(|value| value as u16));
        texts.push(mode.text);
    }
    block.lines.push(match arguments {
        [] => name.to_owned(),
        _ => format!("{real}{} {}", if byte { ".b" } else { "" }, texts.join(", ")),
    });
    Ok(None)
}

fn core(number: u8) -> Register {
    Register::Named(Bank::Core, number)
}

/// With these as a base, the modes mean other things.
fn can_be_base(register: Register) -> bool {
    !matches!(register, Register::Named(_, 0 | 2 | 3))
}

fn source(argument: Argument) -> Option<Mode> {
    let (register, bits, extension, text) = match argument {
        Immediate(value @ -0x8000..=0xffff) => {
            match GENERATED.iter().find(|row| row.0 == value as i16) {
                Some(&(value, number, bits)) => (core(number), bits, None, format!("#{value}")),
                None => (core(0), 3, Some(value), format!("#{value}")),
            }
        }
        Memory(base, 0) if can_be_base(base) => (base, 2, None, format!("@{base}")),
        PostIncrement(base) if can_be_base(base) => (base, 3, None, format!("@{base}+")),
        _ => return destination(argument),
    };
    Some(Mode { register, bits, extension, text })
}

fn destination(argument: Argument) -> Option<Mode> {
    let (register, bits, extension, text) = match argument {
        Argument::Register(register) => (register, 0, None, register.to_string()),
        Memory(base, offset) if can_be_base(base) => {
            (base, 1, Some(offset), format!("{offset}({base})"))
        }
        Absolute(address) => (core(2), 1, Some(address), format!("&{address}")),
        _ => return None,
    };
    Some(Mode { register, bits, extension, text })
}
