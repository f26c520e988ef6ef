//! The syntax of templates: operands, statements, labels and numbers.

use super::{Bank, Register};
use crate::ext::InlineAssembly;
use crate::target::Isa;

const MAX_TEMPLATE_BYTES: usize = 16 * 1024;
const MAX_NUMBER_BYTES: usize = 200;
const MAX_ALIGNMENT: u32 = 256;

/// What a `$n` stands for. Registers are indexes of the block's operands.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Register(usize),
    Memory(usize),
    Constant(i32),
}

pub(super) enum Statement<'a> {
    Label(u32),
    /// What follows is to be at a multiple of this many bytes.
    Align(u32),
    Instruction(&'a str, Vec<Argument<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Argument<'a> {
    Register(Register),
    Immediate(i32),
    /// Arm's `[r1, #4]`, and MSP430's `4(r5)` or `@r5`.
    Memory(Register, i32),
    /// `@r5+`.
    PostIncrement(Register),
    /// `&0x21`.
    Absolute(i32),
    /// `=0x1234`.
    Literal(i32),
    /// `ror #8`.
    Shift(&'a str, i32),
    /// `1b` or `1f`.
    Label {
        label: u32,
        forward: bool,
    },
    Word(&'a str),
}

/// The statements in lower case, with constants and memory operands written out, and the other
/// operands renumbered as the block numbers them.
pub(super) fn expand(isa: &Isa, template: &str, meanings: &[Meaning]) -> Result<String, String> {
    if template.len() > MAX_TEMPLATE_BYTES {
        return Err(format!("it is longer than {MAX_TEMPLATE_BYTES} bytes"));
    }
    let template = InlineAssembly::code(template, isa).ok_or("a comment is not closed")?;
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_ascii_lowercase();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None => {
                piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()))
            }
        };
        let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
        let meaning = number.parse().ok().and_then(|number: usize| meanings.get(number));
        text += &match (*meaning.ok_or(format!("`${name}` is not an operand"))?, modifier, isa) {
            // The space keeps any digits that follow out of the operand's number.
            (Meaning::Register(index), "", _) | (Meaning::Register(index), "P", Isa::Arm(_)) => {
                format!("${index} ")
            }
            (Meaning::Memory(index), "", Isa::Arm(_)) => format!("[${index}]"),
            (Meaning::Memory(index), "", Isa::Msp430(_)) => format!("0(${index})"),
            (Meaning::Constant(value), "", _) if !text.ends_with('#') => format!("#{value}"),
            (Meaning::Constant(value), "" | "c", _) => value.to_string(),
            _ => return Err(format!("the modifier `{modifier}` is not supported for its operand")),
        };
        text += &rest.to_ascii_lowercase();
    }
    Ok(text)
}

pub(super) fn statements<'a>(
    isa: &Isa,
    text: &'a str,
) -> impl Iterator<Item = Result<Statement<'a>, String>> {
    let own_mode = if matches!(isa, Isa::Arm(arm) if !arm.thumb) { ".arm" } else { ".thumb" };
    let parts = text.lines().flat_map(|line| line.split_inclusive(':')).map(str::trim);
    parts.filter(|part| !part.is_empty()).filter_map(move |part| {
        if let Some(label) = part.strip_suffix(':') {
            return Some(
                label
                    .trim()
                    .parse()
                    .map(Statement::Label)
                    .map_err(|_| format!("the label `{label}` is not a number")),
            );
        }
        let (mnemonic, rest) = part.split_once(char::is_whitespace).unwrap_or((part, ""));
        match mnemonic {
            // These say what is so already.
            _ if mnemonic == ".syntax" || mnemonic == own_mode => None,
            ".p2align" | ".balign" | ".align" => Some(alignment(mnemonic, rest)),
            _ => Some(Ok(Statement::Instruction(mnemonic, arguments(isa, rest)))),
        }
    })
}

fn alignment(directive: &str, amount: &str) -> Result<Statement<'static>, String> {
    let bytes = number(amount).map(i32::cast_unsigned).and_then(|amount| match directive {
        ".balign" => Some(amount),
        _ => 1u32.checked_shl(amount),
    });
    (bytes.filter(|bytes| bytes.is_power_of_two() && *bytes <= MAX_ALIGNMENT))
        .map(Statement::Align)
        .ok_or(format!("`{directive}` takes one number, for up to {MAX_ALIGNMENT} bytes"))
}

fn arguments<'a>(isa: &Isa, text: &'a str) -> Vec<Argument<'a>> {
    let mut in_brackets = false;
    let parts = text.split_terminator(|c| {
        in_brackets = (in_brackets || c == '[') && c != ']';
        c == ',' && !in_brackets
    });
    parts.map(str::trim).map(|part| argument(isa, part).unwrap_or(Argument::Word(part))).collect()
}

fn argument<'a>(isa: &Isa, text: &'a str) -> Option<Argument<'a>> {
    let immediate = |text: &str| number(text.trim().strip_prefix('#').unwrap_or(text));
    let register = |text: &str| register(isa, text.trim());
    if let Some(register) = register(text) {
        return Some(Argument::Register(register));
    }
    if let Some(label) = text.strip_suffix(['b', 'f']).and_then(|label| label.parse().ok()) {
        return Some(Argument::Label { label, forward: text.ends_with('f') });
    }
    let (first, rest) = text.split_at_checked(1)?;
    Some(match (first, isa) {
        ("#", _) => Argument::Immediate(number(rest)?),
        ("=", Isa::Arm(_)) => Argument::Literal(number(rest)?),
        ("[", Isa::Arm(_)) => {
            let inner = rest.strip_suffix(']')?;
            let (base, offset) = inner.split_once(',').unwrap_or((inner, "0"));
            Argument::Memory(register(base)?, immediate(offset)?)
        }
        (_, Isa::Arm(_)) => match text.split_at_checked(3) {
            Some((shift @ ("lsl" | "asr" | "ror"), amount)) => {
                Argument::Shift(shift, immediate(amount)?)
            }
            _ => Argument::Immediate(number(text)?),
        },
        ("&", Isa::Msp430(_)) => Argument::Absolute(number(rest)?),
        ("@", Isa::Msp430(_)) => match rest.strip_suffix('+') {
            Some(base) => Argument::PostIncrement(register(base)?),
            None => Argument::Memory(register(rest)?, 0),
        },
        (_, Isa::Msp430(_)) => {
            let (offset, base) = text.strip_suffix(')')?.rsplit_once('(')?;
            Argument::Memory(register(base)?, number(offset)?)
        }
    })
}

pub(super) fn register(isa: &Isa, name: &str) -> Option<Register> {
    let aliases: &[(&str, u8)] = match isa {
        Isa::Arm(_) => {
            &[("sb", 9), ("sl", 10), ("fp", 11), ("ip", 12), ("sp", 13), ("lr", 14), ("pc", 15)]
        }
        Isa::Msp430(_) => &[("pc", 0), ("sp", 1), ("sr", 2), ("cg", 3)],
    };
    if let Some(&(_, number)) = aliases.iter().find(|(alias, _)| *alias == name) {
        return Some(Register::Named(Bank::Core, number));
    }
    let (prefix, digits) =
        name.split_at_checked(1).filter(|(_, digits)| !digits.starts_with('+'))?;
    match (prefix, digits.parse().ok()?, isa) {
        ("$", index, _) => Some(Register::Operand(usize::from(index))),
        ("r", number @ ..16, _) => Some(Register::Named(Bank::Core, number)),
        ("s", number @ ..32, Isa::Arm(_)) => Some(Register::Named(Bank::Single, number)),
        ("d", number @ ..32, Isa::Arm(_)) => Some(Register::Named(Bank::Double, number)),
        _ => None,
    }
}

/// Evaluates a constant. Assemblers and C rank operators differently, so mixing needs parentheses.
fn number(text: &str) -> Option<i32> {
    let (value, rest) = expression(Some(text).filter(|text| text.len() <= MAX_NUMBER_BYTES)?)?;
    rest.is_empty().then_some(value)
}

fn expression(text: &str) -> Option<(i32, &str)> {
    type Operator = (&'static str, fn(i32, i32) -> Option<i32>);
    const OPERATORS: [Operator; 6] = [
        ("<<", |a, b| a.checked_shl(b as u32)),
        ("|", |a, b| Some(a | b)),
        ("&", |a, b| Some(a & b)),
        ("+", |a, b| Some(a.wrapping_add(b))),
        ("-", |a, b| Some(a.wrapping_sub(b))),
        ("*", |a, b| Some(a.wrapping_mul(b))),
    ];
    let (mut value, mut rest) = term(text)?;
    if let Some((sign, apply)) = OPERATORS.iter().find(|(sign, _)| rest.starts_with(sign)) {
        while let Some(after) = rest.strip_prefix(sign) {
            let (next, after) = term(after)?;
            (value, rest) = (apply(value, next)?, after);
        }
    }
    Some((value, rest))
}

fn term(text: &str) -> Option<(i32, &str)> {
    let text = text.trim_start();
    let (value, rest) = match text.split_at_checked(1)? {
        ("-", rest) => term(rest).map(|(value, rest)| (value.wrapping_neg(), rest))?,
        ("~", rest) => term(rest).map(|(value, rest)| (!value, rest))?,
        ("(", rest) => {
            expression(rest).and_then(|(value, rest)| Some((value, rest.strip_prefix(')')?)))?
        }
        _ => {
            let (digits, rest) = text
                .split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
            let (radix, digits) = match digits.split_at_checked(2) {
                Some(("0x", digits)) => (16, digits),
                Some(("0b", digits)) => (2, digits),
                _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
            };
            (u32::from_str_radix(digits, radix).ok()? as i32, rest)
        }
    };
    Some((value, rest.trim_start()))
}
