//! Inline assembly: from a template and its constraints to one opaque machine instruction.
//!
//! A template is assembled before registers are allocated. Its size is then fixed, and all that
//! is left for a back end is to put each operand's register into the fields that wait for it.

mod arm;
#[allow(dead_code)]
pub mod arm32;
mod constraints;
#[allow(dead_code)]
pub mod instruction;
mod msp430;
#[allow(dead_code, unused_imports)]
pub mod msp430x;
mod pinning;
mod template;
#[cfg(test)]
mod tests;

use crate::ext::InlineAssembly;
use crate::target::Isa;
use crate::{Error, Result};
use template::{Argument, Statement};

/// A set of registers that are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Core,
    Single,
    Double,
}

/// What is passed to a template.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub bank: Bank,
    pub constant: Option<i32>,
}

/// Assembled instructions, with their operands' registers left open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub source: InlineAssembly,
    pub operands: Vec<Operand>,
    /// Other registers that it changes. It may always change the flags and memory.
    pub clobbers: Vec<(Bank, u8)>,
    /// Whether it may jump out of the function or move the stack pointer, unseen by the compiler.
    pub escapes: bool,
    pub alignment: Option<Alignment>,
    halfwords: Vec<u16>,
    fields: Vec<Field>,
    /// Instructions and labels, with `$0` for the register of the first operand.
    lines: Vec<String>,
}

/// A place in a block that must be at a multiple of `bytes`. Padding goes before the block and the
/// rest of it after, so that the whole has one size wherever it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alignment {
    pub bytes: u32,
    /// The place, in bytes from the block's start.
    pub offset: u32,
    /// An instruction of the least size that does nothing, and its text.
    pub nop: (&'static [u16], &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub role: Role,
    pub bank: Bank,
    pub choice: Choice,
    /// For an input, the output that replaces it in its register, by its index among the operands.
    pub tied_to: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The argument with this index.
    Input(usize),
    /// The result with this index. An early one shares its register with no input.
    Output { index: usize, early: bool },
}

/// The registers that an operand may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    Any,
    /// r0 to r7.
    Low,
    Fixed(u8),
}

/// A register, as a template names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Register {
    Named(Bank, u8),
    Operand(usize),
}

/// Bits of an operand's register number that go into a halfword.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Field {
    operand: usize,
    halfword: usize,
    run: Run,
}

/// Takes `length` bits from bit `from` of a number to bit `to` of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Run {
    from: u8,
    to: u8,
    length: u8,
}

impl Run {
    fn place(self, number: u32) -> u32 {
        (number >> self.from & ((1 << self.length) - 1)) << self.to
    }
}

/// A branch to a label, whose distance in halfwords, or for A32 in words, goes into the low `bits` bits.
struct Branch {
    halfword: usize,
    bits: u32,
    label: u32,
    forward: bool,
}

impl Block {
    pub fn assemble(
        isa: &Isa,
        source: &InlineAssembly,
        inputs: &[Input],
        outputs: &[Bank],
    ) -> Result<Self> {
        // An operand that may be a constant or a register goes in one if the constant does not fit.
        let attempt = |prefer_constants| {
            let (mut block, meanings) =
                constraints::parse(isa, &source.constraints, inputs, outputs, prefer_constants)?;
            block.add_statements(isa, &template::expand(isa, &source.template, &meanings)?)?;
            pinning::pin(isa, &mut block)?;
            Ok(Self { source: source.clone(), ..block })
        };
        attempt(true).or_else(|_| attempt(false)).map_err(|problem: String| {
            Error::unsupported(format!("inline assembly {:?}: {problem}", source.template))
        })
    }

    /// The machine code, given the number of each operand's register.
    pub fn encode(&self, registers: &[u8]) -> Vec<u16> {
        let mut halfwords = self.halfwords.clone();
        for field in &self.fields {
            halfwords[field.halfword] |= field.run.place(registers[field.operand].into()) as u16;
        }
        halfwords
    }

    /// The lines of assembly text, given the number of each operand's register.
    pub fn text(&self, registers: &[u8]) -> impl Iterator<Item = String> {
        self.lines.iter().map(move |line| {
            // From the last, so that `$1` does not match the start of `$10`.
            self.operands.iter().zip(registers).enumerate().rev().fold(
                line.clone(),
                |line, (index, (operand, &number))| {
                    line.replace(
                        &Register::Operand(index).to_string(),
                        &Register::Named(operand.bank, number).to_string(),
                    )
                },
            )
        })
    }

    fn add_statements(&mut self, isa: &Isa, text: &str) -> Result<(), String> {
        let (mut labels, mut branches) = (Vec::new(), Vec::new());
        for statement in template::statements(isa, text) {
            match statement? {
                Statement::Label(label) => {
                    labels.push((label, self.halfwords.len()));
                    self.lines.push(format!("{label}:"));
                }
                Statement::Align(bytes) => self.align(isa, bytes)?,
                Statement::Instruction(mnemonic, arguments) => {
                    self.escapes |= escapes(isa, mnemonic, &arguments);
                    branches.extend(self.add_instruction(isa, mnemonic, &arguments)?)
                }
            }
        }
        for Branch { halfword, bits, label, forward } in branches {
            let mut places =
                labels.iter().filter(|&&(name, at)| name == label && forward == (at > halfword));
            let &(_, to) = if forward { places.next() } else { places.next_back() }
                .ok_or(format!("label {label} is not defined"))?;
            let (unit, ahead) = match isa {
                Isa::Arm(features) => (if features.thumb { 1 } else { 2 }, 2),
                Isa::Msp430(_) => (1, 1),
            };
            let distance = (to as i32 - halfword as i32) / unit - ahead;
            if !matches!(distance >> (bits - 1), -1 | 0) {
                return Err(format!("label {label} is out of reach"));
            }
            let field = distance & ((1 << bits) - 1);
            for (half, shift) in self.halfwords[halfword..].iter_mut().zip([0, 16]) {
                *half |= (field >> shift) as u16;
            }
        }
        Ok(())
    }

    fn align(&mut self, isa: &Isa, bytes: u32) -> Result<(), String> {
        // Old Arm processors have no `nop` of their own.
        let nop: (&[u16], _) = match isa {
            Isa::Arm(features) if features.thumb => (&[0x46c0], "mov r8, r8"),
            Isa::Arm(_) => (&[0x0000, 0xe1a0], "mov r0, r0"),
            Isa::Msp430(_) => (&[0x4303], "nop"),
        };
        let alignment = Alignment { bytes, offset: 2 * self.halfwords.len() as u32, nop };
        if bytes as usize > 2 * nop.0.len() && self.alignment.replace(alignment).is_some() {
            return Err("only one place in it can be aligned".into());
        }
        Ok(())
    }

    fn add_instruction(
        &mut self,
        isa: &Isa,
        mnemonic: &str,
        arguments: &[Argument],
    ) -> Result<Option<Branch>, String> {
        match isa {
            Isa::Arm(features) => arm::assemble(self, features, mnemonic, arguments),
            Isa::Msp430(_) => msp430::assemble(self, mnemonic, arguments),
        }
    }

    fn bank(&self, register: Register) -> Bank {
        match register {
            Register::Named(bank, _) => bank,
            Register::Operand(index) => self.operands[index].bank,
        }
    }
}

fn escapes(isa: &Isa, mnemonic: &str, arguments: &[Argument]) -> bool {
    let (destination, sp_and_pc) = match isa {
        Isa::Arm(_) => (arguments.first(), [13, 15]),
        Isa::Msp430(_) => (arguments.last(), [1, 0]),
    };
    let only_reads = ["cmp", "cmn", "tst", "str", "bit"].iter().any(|it| mnemonic.starts_with(it));
    let is_written = |number| matches!(destination, Some(&Argument::Register(it)) if it == Register::Named(Bank::Core, number));
    mnemonic.starts_with("bx") || !only_reads && sp_and_pc.into_iter().any(is_written)
}

impl std::fmt::Display for Register {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(Bank::Core, number) => write!(f, "r{number}"),
            Self::Named(Bank::Single, number) => write!(f, "s{number}"),
            Self::Named(Bank::Double, number) => write!(f, "d{number}"),
            Self::Operand(index) => write!(f, "${index}"),
        }
    }
}
