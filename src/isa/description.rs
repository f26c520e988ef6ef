//! What the shared stages need to know about a target, so that they name no instruction set.

use crate::ir::{Op, Width};
use crate::machine::{Class, RegSet};
use crate::target::{Isa, Target, arm::Architecture, msp430::Multiplier};
use cranelift_codegen::settings::OptLevel;

/// What the code is tuned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Compile quickly.
    None,
    Size,
    Speed,
}

impl Goal {
    pub fn of(target: &Target) -> Self {
        match target.flags().opt_level() {
            OptLevel::None => Self::None,
            OptLevel::Speed => Self::Speed,
            OptLevel::SpeedAndSize => Self::Size,
        }
    }
}

/// A multiplier that is a peripheral, used by storing operands and loading the product.
#[derive(Clone, Copy, Debug)]
pub struct MappedMultiplier {
    base: u32,
    /// The most words that an operand can have.
    pub operand_words: usize,
    /// Interrupts are masked while it is in use.
    pub guard: bool,
}

impl MappedMultiplier {
    fn new(kind: Multiplier, guard: bool) -> Self {
        let (base, operand_words) = match kind {
            Multiplier::Bits16 => (0x130, 1),
            Multiplier::Bits32 => (0x130, 2),
            Multiplier::F5 => (0x4c0, 2),
        };
        Self { base, operand_words, guard }
    }

    /// The addresses of the first operand, the second operand and the product.
    pub fn registers(self, operand_words: usize, signed: bool) -> [u32; 3] {
        let offsets = match operand_words {
            1 => [2 * u32::from(signed), 0x08, 0x0a],
            _ => [0x10 + 4 * u32::from(signed), 0x20, 0x24],
        };
        offsets.map(|offset| self.base + offset)
    }
}

/// Which operations of the word-level form a target has, and what they cost.
///
/// Every target adds, subtracts, compares (all three wide too), has the bitwise operations,
/// `Sext8`, `ReverseBytes`, and shifts of one word by any count.
#[derive(Clone, Debug)]
pub struct Description {
    pub goal: Goal,
    pub word_bits: u32,
    /// What the stack pointer is a multiple of at a call.
    pub stack_align: u32,
    /// How many words can be kept in registers that every instruction can use.
    pub registers: u32,
    /// Shifts take the same time for any count, and there is `Rotr`. Otherwise: `ShiftWide`.
    pub barrel_shifter: bool,
    /// An operand can be shifted by a constant at no cost.
    pub shifted_operands: bool,
    /// Every instruction has four bytes, and an immediate is a byte rotated by an even count.
    pub fixed_width: bool,
    /// With a barrel shifter too, there is `ShiftWide`: of two words, to the right by one.
    pub shift_through_carry: bool,
    /// `Mul`.
    pub multiply: bool,
    /// `MulWide` and `MulAddWide`.
    pub multiply_wide: bool,
    /// `MulAddAdd`.
    pub multiply_add_add: bool,
    /// `MulAddPairs`.
    pub multiply_pairs: bool,
    pub mapped_multiplier: Option<MappedMultiplier>,
    /// `Udiv` and `Sdiv`.
    pub divide: bool,
    /// `Clz`.
    pub count_zeros: bool,
    /// `ReverseBits`.
    pub reverse_bits: bool,
    /// `Saturate`.
    pub saturate: bool,
    /// Words can be loaded and stored at any address. Floats never can.
    pub unaligned: bool,
    /// `LoadPair` and `StorePair`, at an address that is a multiple of this.
    pub pair_align: Option<u32>,
    /// The sizes that there are exclusive loads and stores of.
    pub exclusives: &'static [Width],
    /// `Fence`.
    pub fence: bool,
    /// Where there are none, an access is made atomic by masking interrupts, not by a helper.
    pub mask_atomics: bool,
    /// `F32` is a type, with arithmetic, square root, comparisons and conversions.
    pub f32: bool,
    /// The same for `F64`.
    pub f64: bool,
    /// `Fma`.
    pub fma: bool,
    /// `Ceil`, `Floor`, `Trunc` and `Nearest`.
    pub float_rounding: bool,
    /// `Vector` is a type, with every operation. It can be loaded and stored at any address, but
    /// with no offset. There is `F64` too.
    pub vectors: bool,
    /// Short branches become conditional instructions.
    pub predication: bool,
    /// An address can be the sum of two registers, the second shifted left by up to this much.
    pub index_shift: Option<u32>,
    /// An access can add to its base register afterwards at no cost.
    pub post_increment: bool,
    /// Arithmetic can read and write memory.
    pub memory_operands: bool,
    /// Neighbouring loads overlap, and float results come late.
    pub pipelined: bool,
    /// One instruction jumps to any function.
    pub far_jump: bool,
    /// The integer registers that a function need not preserve.
    pub caller_saved: RegSet,
}

impl Description {
    pub fn of(target: &Target) -> Self {
        let goal = Goal::of(target);
        let msp430 = Self {
            goal,
            word_bits: 16,
            stack_align: 2,
            registers: 12,
            barrel_shifter: false,
            shifted_operands: false,
            fixed_width: false,
            shift_through_carry: false,
            multiply: false,
            multiply_wide: false,
            multiply_add_add: false,
            multiply_pairs: false,
            mapped_multiplier: None,
            divide: false,
            count_zeros: false,
            reverse_bits: false,
            saturate: false,
            unaligned: false,
            pair_align: None,
            exclusives: &[],
            fence: true,
            mask_atomics: true,
            f32: false,
            f64: false,
            fma: false,
            float_rounding: false,
            vectors: false,
            predication: false,
            index_shift: None,
            post_increment: true,
            memory_operands: true,
            pipelined: false,
            far_jump: true,
            caller_saved: RegSet::from_mask(Class::Int, 0xf800),
        };
        let arm = match target.isa() {
            Isa::Arm(arm) => arm,
            Isa::Msp430(features) => {
                let unit = |kind| MappedMultiplier::new(kind, features.guard_multiplier);
                return Self { mapped_multiplier: features.multiplier.map(unit), ..msp430 };
            }
        };
        let full = !matches!(arm.architecture, Architecture::V6M | Architecture::V8MBase);
        let (v6, m_profile) = (arm.architecture.has_v6(), arm.architecture.is_m_profile());
        let fpu_version = arm.fpu.map_or(0, |fpu| fpu.version);
        Self {
            goal,
            word_bits: 32,
            stack_align: 8,
            registers: if full { 14 } else { 8 },
            barrel_shifter: true,
            shifted_operands: full,
            fixed_width: !arm.thumb,
            shift_through_carry: !m_profile,
            multiply: true,
            multiply_wide: full,
            multiply_add_add: arm.dsp && v6,
            multiply_pairs: arm.dsp && v6,
            mapped_multiplier: None,
            divide: arm.divide,
            count_zeros: full && arm.architecture != Architecture::V4T,
            reverse_bits: arm.architecture.has_thumb2(),
            saturate: full && v6,
            unaligned: arm.unaligned,
            pair_align: match arm.architecture {
                Architecture::V5TE | Architecture::V6 => Some(8),
                architecture => architecture.has_thumb2().then_some(4),
            },
            exclusives: match arm.architecture {
                _ if arm.v6k => &[Width::B8, Width::B16, Width::B32, Width::B64],
                Architecture::V4T | Architecture::V5TE | Architecture::V6M => &[],
                _ if m_profile => &[Width::B8, Width::B16, Width::B32],
                _ => &[Width::B32],
            },
            fence: v6,
            mask_atomics: arm.mask_atomics,
            f32: arm.fpu.is_some(),
            f64: arm.fpu.is_some_and(|fpu| fpu.double),
            fma: fpu_version >= 4,
            float_rounding: fpu_version >= 5,
            vectors: arm.fpu.is_some_and(|fpu| fpu.neon),
            predication: full,
            index_shift: Some(if full { 3 } else { 0 }),
            post_increment: full,
            memory_operands: false,
            pipelined: full,
            far_jump: arm.architecture != Architecture::V6M,
            caller_saved: RegSet::from_mask(Class::Int, 0x500f),
        }
    }

    pub fn word_bytes(&self) -> u32 {
        self.word_bits / 8
    }

    /// The number that a word stands for in two's complement.
    pub fn signed(&self, bits: u32) -> i32 {
        (bits << (32 - self.word_bits)).cast_signed() >> (32 - self.word_bits)
    }

    /// Roughly how many bytes it adds to `op` that its second operand is this constant.
    pub fn operand_cost(&self, op: Op, bits: u32) -> u32 {
        let (negated, inverted) = (bits.wrapping_neg(), !bits);
        let is_byte = |bits: u32| bits < 256;
        let is_shifted_byte = |bits: u32| is_byte(bits.unbounded_shr(bits.trailing_zeros()));
        match op {
            Op::Shl | Op::Lshr | Op::Ashr | Op::Rotr if self.shifted_operands => 0,
            Op::Shl | Op::Lshr | Op::Ashr => 0,
            Op::And if bits == 0xff || bits == 0xffff => 0,
            Op::Xor if bits == self.word_mask() => 0,
            _ if self.memory_operands => {
                let generated = |bits: u32| matches!(self.signed(bits), -1 | 0 | 1 | 2 | 4 | 8);
                let reversed =
                    op == Op::Add && generated(negated) || op == Op::And && generated(inverted);
                if generated(bits) || reversed { 0 } else { 2 }
            }
            _ if self.fixed_width => {
                let other = match op {
                    Op::Add | Op::Compare { .. } => negated,
                    Op::And => inverted,
                    _ => bits,
                };
                let fits = |bits| super::arm32::rotated(bits).is_some();
                if fits(bits) || fits(other) {
                    0
                } else if fits(inverted) || bits < 0x10000 {
                    4
                } else {
                    6
                }
            }
            Op::Add if is_byte(bits) || is_byte(negated) => 0,
            Op::Compare { .. } if is_byte(bits) => 0,
            _ if is_byte(bits) => 2,
            Op::And if is_byte(inverted) || bits.wrapping_add(1).is_power_of_two() => 2,
            Op::Add if self.shifted_operands && bits.min(negated) < 4096 => 2,
            _ if self.shifted_operands && (is_shifted_byte(bits) || is_shifted_byte(inverted)) => 2,
            _ if is_shifted_byte(bits)
                || is_byte(inverted)
                || self.shifted_operands && bits < 0x10000 =>
            {
                4
            }
            _ => 6,
        }
    }

    /// Whether an access to a vector, or to a word or less, can add this to its base register for itself.
    pub fn offset_fits(&self, width: Width, offset: i32) -> bool {
        let size = width.bytes() as i32;
        match () {
            () if width == Width::B128 => offset == 0,
            () if self.memory_operands => true,
            () if self.fixed_width && width == Width::B16 => offset.unsigned_abs() < 256,
            () if self.fixed_width => offset.unsigned_abs() < 4096,
            () if self.shifted_operands => (-255..4096).contains(&offset),
            () => offset % size == 0 && (0..32 * size).contains(&offset),
        }
    }

    /// Whether an access can add `step` to its base register afterwards.
    pub fn steps_after(&self, width: Width, load: bool, step: i32) -> bool {
        match () {
            () if self.memory_operands => load && step == width.bytes() as i32,
            () if width == Width::B128 => step == 16,
            () if self.post_increment => step.unsigned_abs() < 256,
            () => width == Width::B32 && step == 4,
        }
    }

    pub fn word_mask(&self) -> u32 {
        u32::MAX >> (32 - self.word_bits)
    }
}
