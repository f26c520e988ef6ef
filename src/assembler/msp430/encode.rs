//! From an instruction to its words.

use super::table::{self, Access, CG, Extension, Format, Mode};
use super::{Instruction, Label, Op, Operand, PC, Prefix, SR, Size, Term};
use crate::code::{Field20, RelocKind};

/// Whether a jump can go this many bytes from its own start.
pub fn jump_reaches(distance: i32) -> bool {
    (-1022..=1024).contains(&distance)
}

/// An instruction's words, of which there are at most four.
#[derive(Default)]
pub struct Words {
    words: [u16; 4],
    len: usize,
}

impl std::ops::Deref for Words {
    type Target = [u16];

    fn deref(&self) -> &[u16] {
        &self.words[..self.len]
    }
}

/// What an operand has in a word after the opcode.
#[derive(Clone, Copy)]
enum Extra<L> {
    Value(Term<L>),
    /// The distance from that word.
    Distance(L),
}

impl Words {
    /// Adds an operand's word. Bits 19 to 16 go into the first word, if they have a `field` there.
    #[inline]
    fn push<L: Label>(
        &mut self,
        extra: Extra<L>,
        field: Option<Field20>,
        link: &mut impl FnMut(u32, RelocKind, L),
    ) {
        let at = 2 * self.len as u32;
        let mut linked = |label, narrow, wide: fn(Field20) -> RelocKind| {
            link(if field.is_some() { 0 } else { at }, field.map_or(narrow, wide), label);
            0
        };
        let value = match extra {
            Extra::Value(Term::Number(value)) => value,
            Extra::Value(Term::Label(label)) => linked(label, RelocKind::Abs16, RelocKind::Abs20),
            Extra::Distance(label) => match label.distance() {
                Some(distance) => distance.wrapping_sub(at as i32),
                None => linked(label, RelocKind::Rel16, RelocKind::Rel20),
            },
        };
        self.words[self.len] = value as u16;
        self.words[0] |= field.map_or(0, |field| ((value >> 16) as u16 & 15) << field.high_bits());
        self.len += 1;
    }
}

impl<L: Label> Operand<L> {
    /// The register, the mode bits and any further word, in formats I and II.
    #[inline]
    fn fields(self) -> (u16, u16, Option<Extra<L>>) {
        let (register, mode, extra) = match self {
            Self::Register(register) => (register, 0, None),
            Self::Indexed(index, base) => (base, 1, Some(Extra::Value(index))),
            Self::Symbolic(label) => (PC, 1, Some(Extra::Distance(label))),
            Self::Absolute(address) => (SR, 1, Some(Extra::Value(address))),
            Self::Indirect(base) => (base, 2, None),
            Self::Increment(base) => (base, 3, None),
            Self::Immediate(Term::Number(value))
                if let Some((register, mode)) = table::generator(value) =>
            {
                (register, mode, None)
            }
            Self::Immediate(value) => (PC, 3, Some(Extra::Value(value))),
            Self::Long(value) => (PC, 3, Some(Extra::Value(Term::Number(value)))),
        };
        (register.into(), mode, extra)
    }

    /// Whether it needs nothing but a register's number, as the operands of `rpt` must.
    fn is_in_register(self) -> bool {
        matches!(self.fields(), (_, 0, _))
            || self.mode() == Mode::Immediate && self.fields().2.is_none()
    }
}

impl<L: Label> Instruction<L> {
    /// The words of an instruction that passes [`Self::check`]. `link` is told of each field that
    /// is left zero for a linker, with its offset in bytes.
    #[inline]
    pub fn encode(&self, mut link: impl FnMut(u32, RelocKind, L)) -> Words {
        let row = self.op.row();
        let mut out = Words { words: [row.bits, 0, 0, 0], len: 1 };
        let is_word = u16::from(self.size == Size::Word);
        match (row.format, self.operands) {
            (Format::Double | Format::Single, [Some(first), second]) => {
                let extended = self.prefix != Prefix::None;
                let byte_bit =
                    u16::from(self.size != Size::Word && row.sizes.contains(&Size::Byte));
                let (register, mode, extra) = first.fields();
                let mut opcode = row.bits | byte_bit << 6 | mode << 4;
                if extended {
                    out = Words { words: [self.extension_word(), 0, 0, 0], len: 2 };
                }
                if let Some(extra) = extra {
                    let field = second.map_or(Field20::Destination, |_| Field20::Source);
                    out.push(extra, extended.then_some(field), &mut link);
                }
                if let Some((to, mode, second_extra)) = second.map(Operand::fields) {
                    opcode |= register << 8 | mode << 7 | to;
                    if let Some(second_extra) = second_extra {
                        let field = extra.map_or(Field20::Destination, |_| Field20::AfterSource);
                        out.push(second_extra, extended.then_some(field), &mut link);
                    }
                } else {
                    opcode |= register;
                }
                out.words[usize::from(extended)] = opcode;
            }
            (Format::Jump, [Some(Operand::Symbolic(label)), _]) => match label.distance() {
                Some(distance) => out.words[0] |= (distance / 2 - 1) as u16 & 0x3ff,
                None => link(0, RelocKind::Msp430Jump, label),
            },
            (Format::Forms(_), _) => self.encode_address(&mut out, &mut link),
            (Format::Rotate, _) if let Some((count, register)) = self.count_and_register() => {
                out.words[0] |= (count - 1) << 10 | is_word << 4 | register;
            }
            (Format::Multiple, _) if let Some((count, highest)) = self.count_and_register() => {
                let first = if self.op == Op::Popm { highest + 1 - count } else { highest };
                out.words[0] |= is_word << 8 | (count - 1) << 4 | first;
            }
            _ => {}
        }
        out
    }

    fn encode_address(&self, out: &mut Words, link: &mut impl FnMut(u32, RelocKind, L)) {
        out.words[0] |= self.form().unwrap_or(0);
        let fields = [Field20::AddressSource, Field20::AddressDestination];
        for (operand, field) in self.operands.iter().flatten().rev().zip(fields.into_iter().rev()) {
            let (register, _, extra) = operand.long().fields();
            let is_wide = self.has_20_bits(*operand);
            out.words[0] |= if is_wide { 0 } else { register << field.high_bits() };
            if let Some(extra) = extra {
                out.push(extra, is_wide.then_some(field), link);
            }
        }
    }

    fn extension_word(&self) -> u16 {
        let repeat = match self.prefix {
            Prefix::Repeat(times) => times - 1,
            Prefix::RepeatBy(register) => 0x80 | register,
            Prefix::None | Prefix::Extended => 0,
        };
        let (zero_carry, narrow) = (self.op == Op::Rru, self.size != Size::Address);
        0x1800 | u16::from(zero_carry) << 8 | u16::from(narrow) << 6 | u16::from(repeat)
    }

    /// The bits of an address instruction for these modes.
    fn form(&self) -> Option<u16> {
        let Format::Forms(forms) = self.op.row().format else { return None };
        let modes = || self.operands.iter().flatten().map(|operand| operand.mode());
        forms.iter().find(|form| modes().eq(form.0.iter().copied())).map(|form| form.1)
    }

    fn count_and_register(&self) -> Option<(u16, u16)> {
        match self.operands {
            [Some(Operand::Immediate(Term::Number(count))), Some(Operand::Register(register))] => {
                Some((count.try_into().ok()?, register.into()))
            }
            _ => None,
        }
    }

    /// Whether an operand's number has 20 bits, and not 16.
    fn has_20_bits(&self, operand: Operand<L>) -> bool {
        match (self.op.row().format, operand.mode()) {
            (Format::Forms(_), Mode::Absolute | Mode::Immediate) => true,
            (Format::Forms(_), Mode::Symbolic) => self.op == Op::Calla,
            _ => self.prefix != Prefix::None,
        }
    }

    pub fn needs_msp430x(&self) -> bool {
        self.prefix != Prefix::None
            || matches!(self.op.row().format, Format::Forms(_) | Format::Rotate | Format::Multiple)
    }

    /// Says what is wrong, if there is no such instruction.
    pub fn check(&self) -> Result<(), &'static str> {
        let row = self.op.row();
        let ensure = |holds: bool, problem| if holds { Ok(()) } else { Err(problem) };
        let extended = self.prefix != Prefix::None;
        let refused = if extended { Extension::Never } else { Extension::Always };
        ensure(row.extension != refused, "it has no such form")?;
        let lacks_word = row.extension == Extension::Optional && !extended;
        let has_size =
            row.sizes.contains(&self.size) && !(lacks_word && self.size == Size::Address);
        ensure(has_size, "it has no such size")?;

        let modes = self.operands.map(|operand| operand.map(Operand::mode));
        let takes_modes = match (row.format, modes) {
            (Format::Double, [Some(_), Some(to)]) => {
                matches!(to, Mode::Register | Mode::Indexed | Mode::Symbolic | Mode::Absolute)
            }
            // Only the extension word for registers has the bit that clears the carry.
            (Format::Single, [Some(only), None]) if self.op == Op::Rru => only == Mode::Register,
            (Format::Single, [Some(only), None]) => {
                only != Mode::Immediate || row.access == Access::Reads
            }
            (Format::Jump, [Some(Mode::Symbolic), None]) | (Format::Bare, [None, None]) => true,
            (Format::Forms(_), _) => self.form().is_some(),
            (Format::Rotate | Format::Multiple, _) => self.count_and_register().is_some(),
            _ => false,
        };
        ensure(takes_modes, "it does not take these operands")?;
        let operands = || self.operands.into_iter().flatten();
        let can_repeat = operands().all(Operand::is_in_register);
        ensure(can_repeat || !self.prefix.is_open(), "only work on registers can be repeated")?;

        match (row.format, self.count_and_register()) {
            (Format::Rotate, Some((count, _))) => {
                ensure((1..=4).contains(&count), "it shifts by 1 to 4 places")
            }
            (Format::Multiple, Some((count, highest))) => {
                ensure((1..=highest + 1).contains(&count), "there are not that many registers")
            }
            _ => operands().try_for_each(|operand| self.check_operand(operand)),
        }
    }

    fn check_operand(&self, operand: Operand<L>) -> Result<(), &'static str> {
        let limit = if self.has_20_bits(operand) { 1 << 20 } else { 1 << 16 };
        let format = self.op.row().format;
        match (operand, operand.long().fields().2) {
            (Operand::Indexed(_, SR | CG), _) => Err("r2 and r3 cannot be indexed"),
            (Operand::Indexed(_, PC), _) if self.op == Op::Calla => {
                Err("a number needs `#` or `&`")
            }
            (_, Some(Extra::Value(Term::Number(value))))
                if !(-limit / 2..limit).contains(&value) =>
            {
                Err("a number is out of range")
            }
            (Operand::Symbolic(label), _) if let Some(distance) = label.distance() => {
                let reaches = match format {
                    Format::Jump => jump_reaches(distance) && distance % 2 == 0,
                    // The sum does not wrap at 16 bits.
                    _ if self.op == Op::Mova => (-0x7ffe..0x8002).contains(&distance),
                    _ => (1 - limit..limit).contains(&distance),
                };
                if reaches { Ok(()) } else { Err("the label is out of reach") }
            }
            _ => Ok(()),
        }
    }
}
