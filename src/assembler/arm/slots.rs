//! The kinds of operand that Arm instructions have, and how each is encoded.

use super::thumb::SPECIAL_REGISTERS;
use crate::assembler::template::Argument;
use crate::assembler::{Bank, Block, Choice, Register, Run};
use crate::target::arm::Features;
use crate::target::model::arm::{rotated, thumb_modified};

/// An operand, with the bits of the instruction that it goes into.
#[derive(Clone, Copy)]
pub(in crate::assembler) enum Slot {
    /// r0 to r7.
    Low(&'static [Run]),
    /// Any core register but sp and pc.
    Wide(&'static [Run]),
    Any(&'static [Run]),
    Single(&'static [Run]),
    Double(&'static [Run]),
    /// A number, stored less `least`.
    Number {
        least: i32,
        runs: &'static [Run],
    },
    /// A number whose zero would mean something else.
    Positive(&'static [Run]),
    /// A coprocessor's register, such as `c7`.
    Coprocessor(&'static [Run]),
    /// A byte that is rotated, or in Thumb shifted or repeated.
    Modified,
    /// A shift of this kind.
    Shifted(&'static str, &'static [Run]),
    Address {
        base: &'static Slot,
        offset: &'static [Run],
    },
    Special {
        write: bool,
    },
    /// A label, in this many bits.
    Target(u32),
    Word(&'static str),
}

/// An instruction whose operands have been matched so far.
#[derive(Default)]
pub(super) struct Encoding {
    pub bits: u32,
    /// The operands whose registers are still open, and whether each must be a low one.
    pub open: Vec<(usize, &'static [Run], bool)>,
    pub target: Option<(u32, u32, bool)>,
}

impl Slot {
    /// Encodes `argument` and gives its text, if it fits.
    pub(super) fn encode(
        self,
        argument: Argument,
        block: &Block,
        features: &Features,
        out: &mut Encoding,
    ) -> Option<String> {
        Some(match (self, argument) {
            (
                Self::Low(runs)
                | Self::Wide(runs)
                | Self::Any(runs)
                | Self::Single(runs)
                | Self::Double(runs),
                Argument::Register(register),
            ) => {
                self.encode_register(runs, register, block, out)?;
                register.to_string()
            }
            (Self::Number { least, runs }, Argument::Immediate(value)) => {
                out.add(runs, value.wrapping_sub(least))?;
                format!("#{value}")
            }
            (Self::Positive(runs), Argument::Immediate(value @ 1..)) => {
                out.add(runs, value)?;
                format!("#{value}")
            }
            (Self::Coprocessor(runs), Argument::Word(name)) => {
                let number: u8 = name.strip_prefix('c')?.parse().ok()?;
                out.add(runs, number.into())?;
                format!("c{number}")
            }
            (Self::Modified, Argument::Immediate(value)) if !features.thumb => {
                out.bits |= rotated(value as u32)?;
                format!("#{:#x}", value as u32)
            }
            (Self::Modified, Argument::Immediate(value)) => {
                let code = thumb_modified(value as u32)?;
                out.bits |= code & 0xff | (code >> 8 & 7) << 12 | (code >> 11) << 26;
                format!("#{:#x}", value as u32)
            }
            (Self::Shifted(kind, runs), Argument::Shift(given, amount))
                if kind == given && (kind, amount) != ("asr", 0) =>
            {
                out.add(runs, if (kind, amount) == ("asr", 32) { 0 } else { amount })?;
                format!("{kind} #{amount}")
            }
            (Self::Address { base, offset: runs }, Argument::Memory(register, offset)) => {
                let base = match (*base, register) {
                    (Self::Wide(runs), Register::Named(_, 13)) => Self::Any(runs),
                    (base, _) => base,
                };
                let base = base.encode(Argument::Register(register), block, features, out)?;
                out.add(runs, offset)?;
                if offset == 0 { format!("[{base}]") } else { format!("[{base}, #{offset}]") }
            }
            (Self::Special { write }, Argument::Word(name))
                if features.architecture.is_m_profile() =>
            {
                let (register, mask) = match (name, write) {
                    ("apsr_nzcvq", true) => ("apsr", 2),
                    ("apsr_g", true) if features.dsp => ("apsr", 1),
                    ("apsr_nzcvqg", true) if features.dsp => ("apsr", 3),
                    _ => (name, if write { 2 } else { 0 }),
                };
                out.bits |= mask << 10
                    | SPECIAL_REGISTERS
                        .iter()
                        .find(|row| row.0 == register && row.2.is_met(features))?
                        .1;
                name.to_owned()
            }
            (Self::Special { write }, Argument::Word(name)) => {
                let (is_saved, fields) = status_register(name, write)?;
                let (saved_bit, fields_bit) = if features.thumb { (20, 8) } else { (22, 16) };
                out.bits |= u32::from(is_saved) << saved_bit | fields << fields_bit;
                name.to_owned()
            }
            (Self::Target(bits), Argument::Label { label, forward }) => {
                out.target = Some((bits, label, forward));
                format!("{label}{}", if forward { 'f' } else { 'b' })
            }
            (Self::Word(word), Argument::Word(given)) if word == given => word.to_owned(),
            _ => return None,
        })
    }

    fn encode_register(
        self,
        runs: &'static [Run],
        register: Register,
        block: &Block,
        out: &mut Encoding,
    ) -> Option<()> {
        let bank = match self {
            Self::Single(_) => Bank::Single,
            Self::Double(_) => Bank::Double,
            _ => Bank::Core,
        };
        let number = match register {
            _ if block.bank(register) != bank => return None,
            Register::Named(_, 13 | 15) if matches!(self, Self::Wide(_)) => return None,
            Register::Named(_, number) => number,
            Register::Operand(index) => match block.operands[index].choice {
                Choice::Fixed(number) => number,
                _ => {
                    out.open.push((index, runs, matches!(self, Self::Low(_))));
                    return Some(());
                }
            },
        };
        out.add(runs, number.into())
    }
}

impl Encoding {
    /// Adds a number, if the runs hold every bit of it.
    fn add(&mut self, runs: &[Run], number: i32) -> Option<()> {
        let held = runs
            .iter()
            .fold(0, |held, run| held | Run { to: run.from, ..*run }.place(number as u32));
        self.bits |= runs.iter().fold(0, |bits, run| bits | run.place(number as u32));
        (held == number as u32).then_some(())
    }
}

/// On the A and R profiles: whether `name` is SPSR, and a mask of the bytes that are written.
fn status_register(name: &str, write: bool) -> Option<(bool, u32)> {
    let (register, fields) = match (name, write) {
        ("cpsr" | "spsr" | "apsr", false) => (name, ""),
        ("cpsr" | "spsr", true) => (name, "fc"),
        ("apsr_nzcvq", true) => ("cpsr", "f"),
        (_, true) => name.split_once('_').filter(|&(register, fields)| {
            matches!(register, "cpsr" | "spsr") && !fields.is_empty()
        })?,
        _ => return None,
    };
    let add = |mask: u32, field| Some(mask | 1 << "cxsf".find(field)?).filter(|&new| new != mask);
    Some((register == "spsr", fields.chars().try_fold(0, add)?))
}
