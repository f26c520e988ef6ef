//! Every instruction of MSP430 and MSP430X: its name, its bits and the operands that it takes.

use super::Size::{self, Address, Byte, Word};
use super::{PC, SP, SR};
use Mode::*;

/// A way to name an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Register,
    Indexed,
    Symbolic,
    Absolute,
    Indirect,
    Increment,
    Immediate,
}

/// Where an instruction's operands go.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// Format I: a source and a destination.
    Double,
    /// Format II: one operand.
    Single,
    Jump,
    Bare,
    /// An address instruction has bits of its own for each list of modes.
    Forms(&'static [(&'static [Mode], u16)]),
    /// `#n, Rn`: by 1 to 4 places.
    Rotate,
    /// `#n, Rn`: 1 to 16 registers, from `Rn` down.
    Multiple,
}

/// What an instruction does with its last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Reads,
    Writes,
}

/// Whether an instruction has an extension word, and so an `x` after its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Never,
    Optional,
    Always,
}

pub struct Row {
    pub name: &'static str,
    pub format: Format,
    pub bits: u16,
    /// The first needs no suffix. An address needs the extension word, if it is optional.
    pub sizes: &'static [Size],
    pub extension: Extension,
    pub access: Access,
}

macro_rules! table {
    ($($op:ident $name:literal $format:expr, $bits:literal $sizes:ident $extension:ident $access:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $($op),*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            #[inline]
            pub fn row(self) -> &'static Row {
                use Format::*;
                const ROWS: &[Row] = &[$(Row {
                    name: $name,
                    format: $format,
                    bits: $bits,
                    sizes: $sizes,
                    extension: Extension::$extension,
                    access: Access::$access,
                }),*];
                &ROWS[self as usize]
            }
        }
    };
}

const ANY: &[Size] = &[Word, Byte, Address];
const WIDE: &[Size] = &[Word, Address];
const WORD: &[Size] = &[Word];
const ADDRESS: &[Size] = &[Address];

table! {
    Mov   "mov"   Double,            0x4000 ANY     Optional Writes;
    Add   "add"   Double,            0x5000 ANY     Optional Writes;
    Addc  "addc"  Double,            0x6000 ANY     Optional Writes;
    Subc  "subc"  Double,            0x7000 ANY     Optional Writes;
    Sub   "sub"   Double,            0x8000 ANY     Optional Writes;
    Cmp   "cmp"   Double,            0x9000 ANY     Optional Reads;
    Dadd  "dadd"  Double,            0xa000 ANY     Optional Writes;
    Bit   "bit"   Double,            0xb000 ANY     Optional Reads;
    Bic   "bic"   Double,            0xc000 ANY     Optional Writes;
    Bis   "bis"   Double,            0xd000 ANY     Optional Writes;
    Xor   "xor"   Double,            0xe000 ANY     Optional Writes;
    And   "and"   Double,            0xf000 ANY     Optional Writes;
    Rrc   "rrc"   Single,            0x1000 ANY     Optional Writes;
    Rru   "rru"   Single,            0x1000 ANY     Always   Writes;
    Swpb  "swpb"  Single,            0x1080 WIDE    Optional Writes;
    Rra   "rra"   Single,            0x1100 ANY     Optional Writes;
    Sxt   "sxt"   Single,            0x1180 WIDE    Optional Writes;
    Push  "push"  Single,            0x1200 ANY     Optional Reads;
    Call  "call"  Single,            0x1280 WORD    Never    Reads;
    Reti  "reti"  Bare,              0x1300 WORD    Never    Reads;
    Jne   "jne"   Jump,              0x2000 WORD    Never    Reads;
    Jeq   "jeq"   Jump,              0x2400 WORD    Never    Reads;
    Jlo   "jlo"   Jump,              0x2800 WORD    Never    Reads;
    Jhs   "jhs"   Jump,              0x2c00 WORD    Never    Reads;
    Jn    "jn"    Jump,              0x3000 WORD    Never    Reads;
    Jge   "jge"   Jump,              0x3400 WORD    Never    Reads;
    Jl    "jl"    Jump,              0x3800 WORD    Never    Reads;
    Jmp   "jmp"   Jump,              0x3c00 WORD    Never    Reads;
    Mova  "mova"  Forms(MOVA),       0x0000 ADDRESS Never    Writes;
    Cmpa  "cmpa"  Forms(ARITHMETIC), 0x0010 ADDRESS Never    Reads;
    Adda  "adda"  Forms(ARITHMETIC), 0x0020 ADDRESS Never    Writes;
    Suba  "suba"  Forms(ARITHMETIC), 0x0030 ADDRESS Never    Writes;
    Calla "calla" Forms(CALLA),      0x1300 ADDRESS Never    Reads;
    Rrcm  "rrcm"  Rotate,            0x0040 WIDE    Never    Writes;
    Rram  "rram"  Rotate,            0x0140 WIDE    Never    Writes;
    Rlam  "rlam"  Rotate,            0x0240 WIDE    Never    Writes;
    Rrum  "rrum"  Rotate,            0x0340 WIDE    Never    Writes;
    Pushm "pushm" Multiple,          0x1400 WIDE    Never    Reads;
    Popm  "popm"  Multiple,          0x1600 WIDE    Never    Writes;
}

const MOVA: &[(&[Mode], u16)] = &[
    (&[Indirect, Register], 0x00),
    (&[Increment, Register], 0x10),
    (&[Absolute, Register], 0x20),
    (&[Indexed, Register], 0x30),
    (&[Symbolic, Register], 0x30),
    (&[Register, Absolute], 0x60),
    (&[Register, Indexed], 0x70),
    (&[Register, Symbolic], 0x70),
    (&[Immediate, Register], 0x80),
    (&[Register, Register], 0xc0),
];

const ARITHMETIC: &[(&[Mode], u16)] =
    &[(&[Immediate, Register], 0x80), (&[Register, Register], 0xc0)];

const CALLA: &[(&[Mode], u16)] = &[
    (&[Register], 0x40),
    (&[Indexed], 0x50),
    (&[Indirect], 0x60),
    (&[Increment], 0x70),
    (&[Absolute], 0x80),
    (&[Symbolic], 0x90),
    (&[Immediate], 0xb0),
];

/// The constants that need no word of their own, each with its register and mode bits.
#[inline]
pub fn generator(value: i32) -> Option<(u8, u16)> {
    match value {
        -1..=2 => Some((CG, value as u16 & 3)),
        4 => Some((SR, 2)),
        8 => Some((SR, 3)),
        _ => None,
    }
}

/// The register that is only a constant generator.
pub const CG: u8 = 3;

pub const ALIASES: &[(&str, Op)] =
    &[("jnz", Op::Jne), ("jz", Op::Jeq), ("jnc", Op::Jlo), ("jc", Op::Jhs)];

/// An operand of the instruction that an emulated one stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The emulated instruction's own operand.
    Given,
    Constant(i32),
    Fixed(u8),
    /// `@sp+`.
    Popped,
}

/// TI's names for special cases. An instruction is printed as the first that fits it.
pub const EMULATED: &[(&str, Op, [Part; 2])] = {
    use Part::*;
    &[
        ("ret", Op::Mov, [Popped, Fixed(PC)]),
        ("br", Op::Mov, [Given, Fixed(PC)]),
        ("nop", Op::Mov, [Constant(0), Fixed(CG)]),
        ("clrc", Op::Bic, [Constant(1), Fixed(SR)]),
        ("setc", Op::Bis, [Constant(1), Fixed(SR)]),
        ("clrz", Op::Bic, [Constant(2), Fixed(SR)]),
        ("setz", Op::Bis, [Constant(2), Fixed(SR)]),
        ("clrn", Op::Bic, [Constant(4), Fixed(SR)]),
        ("setn", Op::Bis, [Constant(4), Fixed(SR)]),
        ("dint", Op::Bic, [Constant(8), Fixed(SR)]),
        ("eint", Op::Bis, [Constant(8), Fixed(SR)]),
        ("pop", Op::Mov, [Popped, Given]),
        ("clr", Op::Mov, [Constant(0), Given]),
        ("inc", Op::Add, [Constant(1), Given]),
        ("incd", Op::Add, [Constant(2), Given]),
        ("adc", Op::Addc, [Constant(0), Given]),
        ("dec", Op::Sub, [Constant(1), Given]),
        ("decd", Op::Sub, [Constant(2), Given]),
        ("sbc", Op::Subc, [Constant(0), Given]),
        ("tst", Op::Cmp, [Constant(0), Given]),
        ("dadc", Op::Dadd, [Constant(0), Given]),
        ("inv", Op::Xor, [Constant(-1), Given]),
        ("rla", Op::Add, [Given, Given]),
        ("rlc", Op::Addc, [Given, Given]),
        ("reta", Op::Mova, [Popped, Fixed(PC)]),
        ("bra", Op::Mova, [Given, Fixed(PC)]),
        ("clra", Op::Mova, [Constant(0), Given]),
        ("tsta", Op::Cmpa, [Constant(0), Given]),
        ("incda", Op::Adda, [Constant(2), Given]),
        ("decda", Op::Suba, [Constant(2), Given]),
    ]
};

pub const REGISTER_NAMES: [(&str, u8); 3] = [("pc", PC), ("sp", SP), ("sr", SR)];
