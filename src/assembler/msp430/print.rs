//! From an instruction to its text.

use super::table::{EMULATED, Part, REGISTER_NAMES};
use super::{Instruction, Label, Operand, Prefix, SP, Size, Term};
use std::fmt::{self, Display, Formatter};

impl Part {
    /// What this stands for in an emulated instruction whose operand is `given`.
    pub(super) fn expand<L: Label>(self, given: Option<Operand<L>>) -> Option<Operand<L>> {
        match self {
            Self::Given => given,
            Self::Constant(value) => Some(Operand::number(value)),
            Self::Fixed(register) => Some(Operand::Register(register)),
            Self::Popped => Some(Operand::Increment(SP)),
        }
    }
}

impl<L: Label> Instruction<L> {
    /// Whether an emulated instruction with these parts can have this size and prefix.
    pub(super) fn suits(&self, parts: [Part; 2]) -> bool {
        let is_plain = self.size == self.op.row().sizes[0] && self.prefix == Prefix::None;
        is_plain || parts[1] == Part::Given
    }

    /// The name and the operands under which it is best known.
    fn spelling(&self) -> (&'static str, [Option<Operand<L>>; 2]) {
        let mut rows = EMULATED.iter().filter(|row| row.1 == self.op && self.suits(row.2));
        let emulated = rows.find_map(|&(name, _, parts)| {
            // GNU as gives `tsta` and its kin only 16 bits.
            if self.op.row().sizes == [Size::Address] && parts[1] == Part::Given {
                return None;
            }
            let given = parts.iter().position(|&part| part == Part::Given);
            let given = given.and_then(|index| self.operands[index]);
            (parts.map(|part| part.expand(given)) == self.operands).then_some((name, [given, None]))
        });
        emulated.unwrap_or((self.op.row().name, self.operands))
    }
}

impl<L: Label + Display> Display for Instruction<L> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.prefix {
            Prefix::Repeat(times) => write!(f, "rpt #{times} {{ ")?,
            Prefix::RepeatBy(register) => write!(f, "rpt {} {{ ", Named(register))?,
            Prefix::None | Prefix::Extended => {}
        }
        let (name, operands) = self.spelling();
        let suffix = match self.size {
            Size::Byte => ".b",
            Size::Address if self.op.row().sizes.len() > 1 => ".a",
            _ => "",
        };
        write!(f, "{name}{}{suffix}", if self.prefix == Prefix::None { "" } else { "x" })?;
        let mut operands = [" ", ", "].into_iter().zip(operands.into_iter().flatten());
        operands.try_for_each(|(separator, operand)| write!(f, "{separator}{operand}"))
    }
}

impl<L: Display> Display for Operand<L> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => Named(*register).fmt(f),
            Self::Indexed(index, base) => write!(f, "{index}({})", Named(*base)),
            Self::Symbolic(label) => label.fmt(f),
            Self::Absolute(Term::Number(address @ 0..)) => write!(f, "&{address:#06x}"),
            Self::Absolute(address) => write!(f, "&{address}"),
            Self::Indirect(base) => write!(f, "@{}", Named(*base)),
            Self::Increment(base) => write!(f, "@{}+", Named(*base)),
            Self::Immediate(value) => write!(f, "#{value}"),
            Self::Long(value) => write!(f, "#{value}"),
        }
    }
}

impl<L: Display> Display for Term<L> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => value.fmt(f),
            Self::Label(label) => label.fmt(f),
        }
    }
}

/// A register's name.
struct Named(u8);

impl Display for Named {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match REGISTER_NAMES.iter().find(|row| row.1 == self.0) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "r{}", self.0),
        }
    }
}
