//! The three instruction formats, as bytes and as GNU assembly.

use super::inst::{Binary, Cond, Unary};
use super::operand::{Address, Anchor, Constant, Dst, PC, SP, SR, Size, Src};
use crate::code::RelocKind;
use crate::layout::{Name, Sink};
use crate::machine::Reg;
use std::fmt::{self, Display, Formatter};

/// The opcodes of the one-operand format that only read their operand.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stacking {
    Push = 4,
    Call,
}

/// An operand as it is encoded.
#[derive(Clone, Copy)]
struct Field {
    register: u16,
    mode: u16,
    word: Option<Constant>,
}

pub fn number(reg: Reg) -> u16 {
    reg.allocated().number().into()
}

impl Field {
    fn immediate(constant: Constant) -> Self {
        Self { register: 0, mode: 3, word: Some(constant) }
    }

    fn indexed(address: Address) -> Self {
        Self { register: number(address.base.unwrap_or(SR)), mode: 1, word: Some(address.offset) }
    }

    fn source(src: Src) -> Self {
        let (register, mode) = match src {
            Src::Reg(reg) => (number(reg), 0),
            Src::Next(base) => (number(base), 3),
            Src::Mem(address) => match indirect(address) {
                Some(base) => (number(base), 2),
                None => return Self::indexed(address),
            },
            Src::Imm(constant) => match constant.as_number() {
                Some(value @ -1..=2) => (3, value as u16 & 3),
                Some(4) => (2, 2),
                Some(8) => (2, 3),
                _ => return Self::immediate(constant),
            },
        };
        Self { register, mode, word: None }
    }

    fn destination(dst: Dst) -> Self {
        match dst {
            Dst::Mem(address) => Self::indexed(address),
            _ => Self::source(dst.as_src()),
        }
    }
}

/// The register, if `@Rn` can stand for the address.
fn indirect(address: Address) -> Option<Reg> {
    address.base.filter(|_| address.offset.as_number() == Some(0))
}

fn put(sink: &mut Sink<'_>, opcode: u16, fields: &[Field], text: fmt::Arguments<'_>) {
    let (mut words, mut len) = ([opcode, 0, 0], 1);
    for Constant { anchor, offset } in fields.iter().filter_map(|field| field.word) {
        match anchor {
            Some(Anchor::Symbol(symbol)) => {
                sink.reloc(2 * len as u32, RelocKind::Abs16, symbol, offset.into());
            }
            _ => words[len] = offset as u16,
        }
        len += 1;
    }
    sink.put(&words[..len], text);
}

fn size_bit(size: Size) -> u16 {
    if size == Size::Byte { 0x40 } else { 0 }
}

fn put_binary(
    sink: &mut Sink<'_>,
    op: Binary,
    size: Size,
    src: Src,
    dst: Dst,
    text: fmt::Arguments<'_>,
) {
    let (from, to) = (Field::source(src), Field::destination(dst));
    let modes = to.mode << 7 | size_bit(size) | from.mode << 4;
    put(sink, (op as u16) << 12 | from.register << 8 | modes | to.register, &[from, to], text);
}

pub fn binary(sink: &mut Sink<'_>, op: Binary, size: Size, mut src: Src, dst: Dst) {
    if let (Size::Byte, Some(value)) = (size, src.as_number()) {
        src = Src::number((value as i8).into());
    }
    put_binary(sink, op, size, src, dst, format_args!("{}", Spelling(op, size, src, dst)));
}

pub fn unary(sink: &mut Sink<'_>, op: Unary, size: Size, dst: Dst) {
    let src = dst.as_src();
    match op {
        Unary::Rla | Unary::Rlc if dst.reg().is_some() => {
            let add = if op == Unary::Rla { Binary::Add } else { Binary::Addc };
            put_binary(sink, add, size, src, dst, format_args!("{op}{size} {dst}"));
        }
        Unary::Rla => binary(sink, Binary::Add, size, src, dst),
        Unary::Rlc => binary(sink, Binary::Addc, size, src, dst),
        _ => single(sink, op as u16, size, Field::source(src), format_args!("{op}{size} {src}")),
    }
}

pub fn stacking(sink: &mut Sink<'_>, op: Stacking, src: Src) {
    let field = match src {
        // Erratum CPU4: the base CPU pushes these two wrongly from the constant generator.
        Src::Imm(constant) if matches!(constant.as_number(), Some(4 | 8)) => {
            Field::immediate(constant)
        }
        _ => Field::source(src),
    };
    single(sink, op as u16, Size::Word, field, format_args!("{op} {src}"));
}

fn single(sink: &mut Sink<'_>, opcode: u16, size: Size, field: Field, text: fmt::Arguments<'_>) {
    let operand = size_bit(size) | field.mode << 4 | field.register;
    put(sink, 0x1000 | opcode << 7 | operand, &[field], text);
}

/// A jump to `distance` bytes from its own start. The condition is not [`Cond::NotNegative`].
pub fn jump(sink: &mut Sink<'_>, cond: Option<Cond>, distance: i32, target: impl Display) {
    debug_assert_ne!(cond, Some(Cond::NotNegative));
    let code = cond.map_or(7, |cond| cond as usize);
    let name = ["jne", "jeq", "jlo", "jhs", "jn", "jge", "jl", "jmp"][code];
    let words = (distance / 2 - 1) as u16 & 0x3ff;
    sink.put(&[0x2000 | (code as u16) << 10 | words], format_args!("{name} {target}"));
}

pub fn jump_reaches(distance: i32) -> bool {
    (-1022..=1024).contains(&distance)
}

/// A two-operand instruction's text, under the name that TI gives its special cases.
struct Spelling(Binary, Size, Src, Dst);

impl Display for Spelling {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self(op, size, src, dst) = self;
        let emulated = match (op, src.as_number()) {
            (Binary::Mov, _) if dst == Dst::Write(PC) => {
                return if src == Src::Next(SP) {
                    f.write_str("ret")
                } else {
                    write!(f, "br {src}")
                };
            }
            (Binary::Mov, _) if src == Src::Next(SP) => "pop",
            (Binary::Mov, Some(0)) => "clr",
            (Binary::Add, Some(1)) => "inc",
            (Binary::Add, Some(2)) => "incd",
            (Binary::Addc, Some(0)) => "adc",
            (Binary::Sub, Some(1)) => "dec",
            (Binary::Sub, Some(2)) => "decd",
            (Binary::Subc, Some(0)) => "sbc",
            (Binary::Cmp, Some(0)) => "tst",
            (Binary::Xor, Some(-1)) => "inv",
            (Binary::Bic, Some(1)) if dst.reg() == Some(SR) => return f.write_str("clrc"),
            (Binary::Bis, Some(1)) if dst.reg() == Some(SR) => return f.write_str("setc"),
            (Binary::Bic, Some(8)) if dst.reg() == Some(SR) => return f.write_str("dint"),
            (Binary::Bis, Some(8)) if dst.reg() == Some(SR) => return f.write_str("eint"),
            _ => return write!(f, "{op}{size} {src}, {dst}"),
        };
        write!(f, "{emulated}{size} {dst}")
    }
}

/// A register's name.
pub struct Named(pub Reg);

impl Display for Named {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            PC => f.write_str("pc"),
            SP => f.write_str("sp"),
            SR => f.write_str("sr"),
            reg => write!(f, "{reg:?}"),
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Byte { ".b" } else { "" })
    }
}

impl Display for Constant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.anchor {
            Some(Anchor::Symbol(symbol)) => Name::symbol(symbol, self.offset.into()).fmt(f),
            _ => self.offset.fmt(f),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.base, self.offset.as_number()) {
            (Some(base), _) => write!(f, "{}({})", self.offset, Named(base)),
            (None, Some(address)) => write!(f, "&{address:#06x}"),
            (None, None) => write!(f, "&{}", self.offset),
        }
    }
}

impl Display for Src {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Reg(reg) => Named(reg).fmt(f),
            Self::Imm(constant) => write!(f, "#{constant}"),
            Self::Next(base) => write!(f, "@{}+", Named(base)),
            Self::Mem(address) => match indirect(address) {
                Some(base) => write!(f, "@{}", Named(base)),
                None => address.fmt(f),
            },
        }
    }
}

impl Display for Dst {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mem(address) => address.fmt(f),
            _ => self.as_src().fmt(f),
        }
    }
}
