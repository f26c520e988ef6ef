//! The bits and the text of Advanced SIMD instructions, as A32 has them. Thumb's differ only in
//! their top byte.

use super::{Neon, NeonOp, NeonOperand};
use crate::ir::Width;
use crate::isa::arm32::inst::{Direction, Precision, float_immediate};
use crate::machine::{Class, Reg};
use std::fmt::{self, Display, Formatter};

/// Where an instruction's fields are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Three registers of one size.
    Same,
    /// The same, with the sources in the other order.
    Swapped,
    /// Two or three halves.
    Halves,
    /// A vector from two halves.
    Long,
    /// A vector from a vector and a half.
    Wide,
    /// Two registers of one size.
    Unary,
    /// A move, which is `vorr` with its source twice.
    Copy,
    CopyPair,
    Pairs,
    Narrow,
    Left,
    Right,
    Lengthen,
    RightNarrow,
    Window,
    Table,
    DupWord,
    DupLane,
    ToLane,
    FromLane,
    ToHalf,
    FromHalf,
}

/// What follows the mnemonic.
#[derive(Clone, Copy)]
pub(super) enum Suffix {
    /// This text. The lane width is not encoded.
    Fixed(&'static str),
    /// This letter, and the width.
    Sized(&'static str),
    /// `s` or `u`, and the width. This bit says that it is `u`.
    Signed(u32),
    /// A conversion's two types, if signed and if not. Bit 7 says that it is not.
    Conversion(&'static str, &'static str),
}

impl NeonOp {
    pub(super) fn row(self) -> (&'static str, u32, Form, Suffix) {
        use Form::*;
        use NeonOp::*;
        use Suffix::*;
        const BITS: Suffix = Fixed("");
        const BYTES: Suffix = Fixed(".8");
        const FLOAT: Suffix = Fixed(".f32");
        const ANY: Suffix = Sized("");
        const INT: Suffix = Sized("i");
        const EITHER: Suffix = Signed(24);
        match self {
            Vand => ("vand", 0xf200_0110, Same, BITS),
            Vbic => ("vbic", 0xf210_0110, Same, BITS),
            Vorr => ("vorr", 0xf220_0110, Same, BITS),
            Vorn => ("vorn", 0xf230_0110, Same, BITS),
            Veor => ("veor", 0xf300_0110, Same, BITS),
            Vbsl => ("vbsl", 0xf310_0110, Same, BITS),
            Vbit => ("vbit", 0xf320_0110, Same, BITS),
            Vbif => ("vbif", 0xf330_0110, Same, BITS),
            Vmvn => ("vmvn", 0xf3b0_0580, Unary, BITS),
            Vmov => ("vmov", 0xf220_0110, Copy, BITS),
            VmovPair => ("vmov", 0xf220_0110, CopyPair, BITS),
            Vadd => ("vadd", 0xf200_0800, Same, INT),
            Vsub => ("vsub", 0xf300_0800, Same, INT),
            Vqadd => ("vqadd", 0xf200_0010, Same, EITHER),
            Vqsub => ("vqsub", 0xf200_0210, Same, EITHER),
            Vrhadd => ("vrhadd", 0xf200_0100, Same, EITHER),
            Vpadd => ("vpadd", 0xf200_0b10, Halves, INT),
            Vmul => ("vmul", 0xf200_0910, Same, INT),
            Vmla => ("vmla", 0xf200_0900, Same, INT),
            Vmls => ("vmls", 0xf300_0900, Same, INT),
            Vqrdmulh => ("vqrdmulh", 0xf300_0b00, Same, Sized("s")),
            Vmin => ("vmin", 0xf200_0610, Same, EITHER),
            Vmax => ("vmax", 0xf200_0600, Same, EITHER),
            Vabd => ("vabd", 0xf200_0700, Same, EITHER),
            Vaba => ("vaba", 0xf200_0710, Same, EITHER),
            Vabs => ("vabs", 0xf3b1_0300, Unary, Sized("s")),
            Vneg => ("vneg", 0xf3b1_0380, Unary, Sized("s")),
            Vcnt => ("vcnt", 0xf3b0_0500, Unary, BYTES),
            Vceq => ("vceq", 0xf300_0810, Same, INT),
            Vcgt => ("vcgt", 0xf200_0300, Same, EITHER),
            Vcge => ("vcge", 0xf200_0310, Same, EITHER),
            VshlRegister => ("vshl", 0xf200_0400, Swapped, EITHER),
            Vshl => ("vshl", 0xf280_0510, Left, INT),
            Vshr => ("vshr", 0xf280_0010, Right, EITHER),
            Vsra => ("vsra", 0xf280_0110, Right, EITHER),
            Vmovl => ("vmovl", 0xf280_0a10, Lengthen, EITHER),
            Vaddl => ("vaddl", 0xf280_0000, Long, EITHER),
            Vsubl => ("vsubl", 0xf280_0200, Long, EITHER),
            Vaddw => ("vaddw", 0xf280_0100, Wide, EITHER),
            Vsubw => ("vsubw", 0xf280_0300, Wide, EITHER),
            Vmull => ("vmull", 0xf280_0c00, Long, EITHER),
            Vmlal => ("vmlal", 0xf280_0800, Long, EITHER),
            Vmlsl => ("vmlsl", 0xf280_0a00, Long, EITHER),
            Vabdl => ("vabdl", 0xf280_0700, Long, EITHER),
            Vabal => ("vabal", 0xf280_0500, Long, EITHER),
            Vpaddl => ("vpaddl", 0xf3b0_0200, Pairs, Signed(7)),
            Vpadal => ("vpadal", 0xf3b0_0600, Pairs, Signed(7)),
            Vmovn => ("vmovn", 0xf3b2_0200, Narrow, INT),
            Vqmovn => ("vqmovn", 0xf3b2_0280, Narrow, Signed(6)),
            Vqmovun => ("vqmovun", 0xf3b2_0240, Narrow, Sized("s")),
            Vshrn => ("vshrn", 0xf280_0810, RightNarrow, INT),
            Vqshrn => ("vqshrn", 0xf280_0910, RightNarrow, EITHER),
            Vqshrun => ("vqshrun", 0xf380_0810, RightNarrow, Sized("s")),
            Vext => ("vext", 0xf2b0_0000, Window, BYTES),
            Vrev16 => ("vrev16", 0xf3b0_0100, Unary, ANY),
            Vrev32 => ("vrev32", 0xf3b0_0080, Unary, ANY),
            Vrev64 => ("vrev64", 0xf3b0_0000, Unary, ANY),
            Vzip => ("vzip", 0xf3b2_0180, Unary, ANY),
            Vuzp => ("vuzp", 0xf3b2_0100, Unary, ANY),
            Vtrn => ("vtrn", 0xf3b2_0080, Unary, ANY),
            Vtbl => ("vtbl", 0xf3b0_0900, Table, BYTES),
            Vtbx => ("vtbx", 0xf3b0_0940, Table, BYTES),
            VdupWord => ("vdup", 0xeea0_0b10, DupWord, ANY),
            VdupLane => ("vdup", 0xf3b0_0c00, DupLane, ANY),
            WordToLane => ("vmov", 0xee00_0b10, ToLane, ANY),
            LaneToWord => ("vmov", 0xee10_0b10, FromLane, Signed(23)),
            WordsToHalf => ("vmov", 0xec40_0b10, ToHalf, BITS),
            HalfToWords => ("vmov", 0xec50_0b10, FromHalf, BITS),
            VaddFloat => ("vadd", 0xf200_0d00, Same, FLOAT),
            VsubFloat => ("vsub", 0xf220_0d00, Same, FLOAT),
            VceqFloat => ("vceq", 0xf200_0e00, Same, FLOAT),
            VabsFloat => ("vabs", 0xf3b9_0700, Unary, FLOAT),
            VnegFloat => ("vneg", 0xf3b9_0780, Unary, FLOAT),
            FloatToInt => ("vcvt", 0xf3bb_0700, Unary, Conversion(".s32.f32", ".u32.f32")),
            IntToFloat => ("vcvt", 0xf3bb_0600, Unary, Conversion(".f32.s32", ".f32.u32")),
        }
    }
}

/// The number of the double register that is a half of `reg`, or that is all of a float register.
pub fn double(reg: Reg, half: u8) -> u32 {
    let number = reg.allocated().number();
    (if reg.class() == Class::Vector { 16 + 2 * number + half } else { number }).into()
}

/// A register of VFP or Advanced SIMD, or a core one beside those, as fields and as text.
#[derive(Clone, Copy)]
pub struct Field {
    letter: char,
    /// For a quad register, that of its first double.
    pub number: u32,
}

impl Field {
    pub fn new(reg: Reg, half: Option<u8>) -> Self {
        let letter = match (reg.class(), half) {
            (Class::Int, _) => 'r',
            (Class::Vector, None) => 'q',
            _ => 'd',
        };
        Self { letter, number: double(reg, half.unwrap_or(0)) }
    }

    pub fn float(precision: Precision, number: u32) -> Self {
        Self { letter: ['s', 'd'][precision as usize], number }
    }

    /// Its number, as four bits at one place and one at another.
    fn split(self, four: u32, one: u32) -> u32 {
        match self.letter {
            's' => self.number >> 1 << four | (self.number & 1) << one,
            _ => (self.number & 15) << four | self.number >> 4 << one,
        }
    }

    pub fn d(self) -> u32 {
        self.split(12, 22)
    }

    pub fn n(self) -> u32 {
        self.split(16, 7)
    }

    pub fn m(self) -> u32 {
        self.split(0, 5)
    }

    /// VFP's bit for double precision.
    pub fn size(self) -> u32 {
        u32::from(self.letter == 'd') << 8
    }

    fn q(self) -> u32 {
        u32::from(self.letter == 'q') << 6
    }

    /// As a list of double registers.
    fn list(self) -> impl Display {
        fmt::from_fn(move |f| match self.letter {
            'q' => write!(f, "{{d{}, d{}}}", self.number, self.number + 1),
            _ => write!(f, "{{{self}}}"),
        })
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.letter, self.number) {
            ('r', 13) => f.write_str("sp"),
            ('r', 14) => f.write_str("lr"),
            ('q', number) => write!(f, "q{}", number / 2),
            (letter, number) => write!(f, "{letter}{number}"),
        }
    }
}

impl Neon {
    /// The operands. The last stands in for any that are missing.
    fn fields(&self) -> [Field; 3] {
        let is_pair = self.op == NeonOp::VmovPair;
        let last = if is_pair { 1 } else { self.operands.len() - 1 };
        std::array::from_fn(|index| {
            let NeonOperand { reg, half, .. } = self.operands[index.min(last)];
            let field = Field::new(reg, half);
            if is_pair { Field { letter: 'q', ..field } } else { field }
        })
    }

    fn suffix(&self) -> Suffix {
        match self.op.row() {
            (_, _, Form::FromLane, _) if self.width == Width::B32 => Suffix::Sized(""),
            (.., suffix) => suffix,
        }
    }

    pub fn bits(&self) -> u32 {
        let ((_, opcode, form, _), [a, b, c]) = (self.op.row(), self.fields());
        let (size, unsigned) = match self.suffix() {
            Suffix::Fixed(_) => (0, 0),
            Suffix::Sized(_) => (self.width as u32, 0),
            Suffix::Signed(bit) => (self.width as u32, u32::from(!self.signed) << bit),
            Suffix::Conversion(..) => (0, u32::from(!self.signed) << 7),
        };
        let (bits, imm) = (self.width.bits(), u32::from(self.imm));
        let shift = |field: u32| a.d() | b.m() | (field & 63) << 16 | field >> 6 << 7;
        let lane = || {
            let field = imm << size | [8, 1, 0][size as usize];
            field >> 2 << 21 | (field & 3) << 5
        };
        let fields = match form {
            Form::Same | Form::Halves | Form::Copy | Form::CopyPair => {
                a.d() | b.n() | c.m() | a.q() | size << 20
            }
            Form::Swapped => a.d() | b.m() | c.n() | a.q() | size << 20,
            Form::Long | Form::Wide => a.d() | b.n() | c.m() | (size - 1) << 20,
            Form::Unary => a.d() | b.m() | a.q() | size << 18,
            Form::Pairs | Form::Narrow => a.d() | b.m() | a.q() | (size - 1) << 18,
            Form::Left => shift(bits + imm) | a.q(),
            Form::Right => shift(2 * bits - imm) | a.q(),
            Form::Lengthen => shift(bits / 2),
            Form::RightNarrow => shift(bits - imm),
            Form::Window => a.d() | b.n() | c.m() | a.q() | imm << 8,
            Form::Table => a.d() | b.n() | c.m(),
            Form::DupWord => a.n() | b.d() | [1 << 22, 1 << 5, 0][size as usize],
            Form::DupLane => a.d() | b.m() | a.q() | (2 * imm + 1) << (16 + size),
            Form::ToLane => a.n() | b.d() | lane(),
            Form::FromLane => a.d() | b.n() | lane(),
            Form::ToHalf => a.m() | b.d() | c.n(),
            Form::FromHalf => a.d() | b.n() | c.m(),
        };
        opcode | unsigned | fields
    }
}

impl Display for Neon {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ((name, _, form, _), [a, b, c], imm) = (self.op.row(), self.fields(), self.imm);
        let widens = matches!(form, Form::Long | Form::Wide | Form::Pairs | Form::Lengthen);
        let bits = self.width.bits() >> u32::from(widens);
        match self.suffix() {
            Suffix::Fixed(text) => write!(f, "{name}{text} "),
            Suffix::Sized(letter) => write!(f, "{name}.{letter}{bits} "),
            Suffix::Signed(_) => write!(f, "{name}.{}{bits} ", if self.signed { 's' } else { 'u' }),
            Suffix::Conversion(signed, unsigned) => {
                write!(f, "{name}{} ", if self.signed { signed } else { unsigned })
            }
        }?;
        match form {
            Form::Left | Form::Right | Form::RightNarrow => write!(f, "{a}, {b}, #{imm}"),
            Form::Window => write!(f, "{a}, {b}, {c}, #{imm}"),
            Form::Table => write!(f, "{a}, {}, {c}", b.list()),
            Form::DupLane | Form::FromLane => write!(f, "{a}, {b}[{imm}]"),
            Form::ToLane => write!(f, "{a}[{imm}], {b}"),
            Form::CopyPair => write!(f, "{a}, {b}"),
            _ if self.operands.len() == 2 => write!(f, "{a}, {b}"),
            _ => write!(f, "{a}, {b}, {c}"),
        }
    }
}

/// `vld1` or `vst1` of a vector or of its low half, at any alignment.
pub fn transfer(
    direction: Direction,
    reg: Reg,
    half: Option<u8>,
    base: Reg,
    steps: bool,
) -> (u32, impl Display) {
    let (d, n) = (Field::new(reg, half), Field::new(base, None));
    let count = if half.is_some() { 0x700 } else { 0xa00 };
    let (step, bang) = if steps { (13, "!") } else { (15, "") };
    let text = fmt::from_fn(move |f| write!(f, "v{direction}1.8 {}, [{n}]{bang}", d.list()));
    (0xf400_0000 | (direction as u32) << 21 | d.d() | n.n() | count | step, text)
}

/// The `vmov` or `vmvn` that fills a vector, or one half of it, with copies of `bits`.
pub fn constant(reg: Reg, half: Option<u8>, bits: u64) -> Option<(u32, impl Display)> {
    let (d, (inverts, mode, byte)) = (Field::new(reg, half), modified_immediate(bits)?);
    let text = fmt::from_fn(move |f| match (mode, inverts) {
        (15, _) => write!(f, "vmov.f32 {d}, #{:?}", f32::from_bits(bits as u32)),
        (14, true) => write!(f, "vmov.i64 {d}, #{bits:#x}"),
        (14, false) => write!(f, "vmov.i8 {d}, #{byte:#x}"),
        _ => {
            let (name, bits) = if inverts { ("vmvn", !bits) } else { ("vmov", bits) };
            let width = if matches!(mode, 8 | 10) { 16 } else { 32 };
            write!(f, "{name}.i{width} {d}, #{:#x}", bits >> (64 - width))
        }
    });
    let fields = byte >> 7 << 24 | (byte >> 4 & 7) << 16 | byte & 15;
    Some((0xf280_0010 | d.d() | d.q() | u32::from(inverts) << 5 | mode << 8 | fields, text))
}

/// The fields `op`, `cmode` and `imm8` that stand for `bits`.
fn modified_immediate(bits: u64) -> Option<(bool, u32, u32)> {
    /// Each `cmode`, with its lanes' width, where in them the byte is, and the ones below it.
    const PLACES: [(u32, u32, u32, u64); 9] = [
        (0, 32, 0, 0),
        (2, 32, 8, 0),
        (4, 32, 16, 0),
        (6, 32, 24, 0),
        (14, 8, 0, 0),
        (8, 16, 0, 0),
        (10, 16, 8, 0),
        (12, 32, 8, 0xff),
        (13, 32, 16, 0xffff),
    ];
    let placed = |inverts: bool| {
        let bits = if inverts { !bits } else { bits };
        PLACES.into_iter().find_map(|(mode, width, shift, ones)| {
            let (byte, spread) = (bits >> shift & 0xff, u64::MAX / ((1 << width) - 1));
            ((byte << shift | ones) * spread == bits).then_some((inverts, mode, byte as u32))
        })
    };
    let byte_mask = || {
        let bit = |mask: u32, &byte: &u8| {
            matches!(byte, 0 | 0xff).then_some(mask << 1 | u32::from(byte & 1))
        };
        Some((true, 14, bits.to_be_bytes().iter().try_fold(0, bit)?))
    };
    let float = || {
        let single = Some(bits >> 32).filter(|&single| single == bits & 0xffff_ffff)?;
        Some((false, 15, float_immediate(single, Precision::Single)?))
    };
    placed(false).or_else(|| placed(true)).or_else(byte_mask).or_else(float)
}
