//! Each instruction's bytes and text, side by side.

mod a32;
mod arithmetic;
mod atomic;
mod constants;
mod control;
mod float;
mod linkage;
mod memory;
mod system;
mod vector;

use super::inst::{AluOp, Code, Direction, Flags, Inst, Operand};
use super::neon::Neon;
use super::regs::{LR, is_low};
use super::{Arm, Encoding};
use crate::layout::Sink;
use crate::machine::{Class, Pseudo, Reg, RegSet};
use std::fmt::{self, Display, Formatter};

/// `narrow!(emitter, bits, mnemonic; operands)`: a 16-bit instruction. The mnemonic and the
/// operands are format strings, and the condition of an IT block goes between them.
macro_rules! narrow {
    ($emitter:expr, $bits:expr, $mnemonic:literal; $($operands:tt)*) => {{
        let (bits, condition): (u32, _) = ($bits, $emitter.condition());
        $emitter.sink.put(&[bits as u16], format_args!("{}{condition}{}", format_args!($mnemonic), format_args!($($operands)*)))
    }};
}

/// As `narrow!`, for a 32-bit instruction. In A32 a condition replaces a top nibble of 0xe.
macro_rules! wide {
    ($emitter:expr, $bits:expr, $mnemonic:literal; $($operands:tt)*) => {{
        let (bits, condition): (u32, _) = ($bits, $emitter.condition());
        let halfwords = $emitter.halfwords(bits);
        $emitter.sink.put(&halfwords, format_args!("{}{condition}{}", format_args!($mnemonic), format_args!($($operands)*)))
    }};
}

/// `either!(emitter, thumb, a32, mnemonic; operands)`: an instruction that has 16 bits in Thumb.
macro_rules! either {
    ($emitter:expr, $thumb:expr, $a32:expr, $($text:tt)*) => {
        match $emitter.arm.is_a32() {
            true => $crate::isa::arm32::emit::wide!($emitter, $a32, $($text)*),
            false => $crate::isa::arm32::emit::narrow!($emitter, $thumb, $($text)*),
        }
    };
}
use {either, narrow, wide};

pub struct Emitter<'e, 's> {
    arm: &'e Arm,
    sink: &'e mut Sink<'s>,
    /// The condition that instructions are under.
    predicate: Option<Code>,
}

/// A core register, as a field and as text.
#[derive(Clone, Copy, PartialEq, Eq)]
struct R(u32);

fn r(reg: impl Into<Reg>) -> R {
    R(reg.into().allocated().number().into())
}

impl R {
    /// The register's number, shifted to its field.
    fn at(self, bit: u32) -> u32 {
        self.0 << bit
    }

    fn is_low(self) -> bool {
        self.0 < 8
    }

    /// The split field of the 16-bit instructions that can name any register.
    fn split(self) -> u32 {
        self.0 >> 3 << 7 | self.0 & 7
    }
}

impl Display for R {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.checked_sub(13) {
            Some(special) => f.write_str(["sp", "lr", "pc"][special as usize]),
            None => write!(f, "r{}", self.0),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Reg { reg } => r(reg).fmt(f),
            Self::Imm { imm } => write!(f, "#{}", imm.value()),
            Self::Shifted { reg, op, amount } => write!(f, "{}, {op} #{amount}", r(reg)),
            Self::ShiftedBy { reg, op, count } => write!(f, "{}, {op} {}", r(reg), r(count)),
        }
    }
}

fn list(regs: RegSet) -> impl Display {
    fmt::from_fn(move |f| {
        regs.iter().enumerate().try_for_each(|(index, reg)| {
            write!(f, "{}{}", if index == 0 { "{" } else { ", " }, r(reg))
        })?;
        f.write_str("}")
    })
}

fn all_low<const N: usize>(regs: [Reg; N]) -> bool {
    regs.into_iter().all(is_low)
}

impl<'e, 's> Emitter<'e, 's> {
    pub fn new(arm: &'e Arm, sink: &'e mut Sink<'s>) -> Self {
        Self { arm, sink, predicate: None }
    }

    fn condition(&self) -> impl Display + use<> {
        let predicate = self.predicate;
        fmt::from_fn(move |f| predicate.map_or(Ok(()), |code| code.fmt(f)))
    }

    /// What Thumb has here, or what A32 has.
    fn pick<T>(&self, thumb: T, a32: T) -> T {
        if self.arm.is_a32() { a32 } else { thumb }
    }

    /// A 32-bit instruction, in the order that it has in memory.
    fn halfwords(&self, bits: u32) -> [u16; 2] {
        if self.arm.is_a32() {
            self.a32_halfwords(bits)
        } else {
            [(bits >> 16) as u16, bits as u16]
        }
    }

    fn is_thumb2(&self) -> bool {
        self.arm.encoding == Encoding::Thumb2
    }

    /// Whether most 16-bit instructions do this here: they set the flags except in an IT block.
    fn suits_narrow(&self, flags: Flags) -> bool {
        !self.arm.is_a32() && (flags == Flags::Keep) == self.predicate.is_some()
    }

    pub fn emit(&mut self, inst: &Inst, form: u8) {
        self.sink.align_function(self.pick(2, 4));
        match *inst {
            Inst::Pseudo(Pseudo::Entry { .. } | Pseudo::Undefined { .. }) => {}
            Inst::Pseudo(Pseudo::Copy { dst, src }) => match dst.class() {
                Class::Int => self.copy(r(dst), r(src)),
                Class::Float => self.float_copy(dst, src),
                Class::Vector => self.neon(&Neon::copy(dst, src)),
            },
            Inst::Pseudo(Pseudo::Call(ref call)) => self.call(call),
            Inst::Pseudo(Pseudo::TailCall { ref call, .. }) => self.tail_call(call),
            Inst::Pseudo(Pseudo::Return { .. }) => self.jump_to(r(LR)),
            Inst::Pseudo(Pseudo::Trap { code }) => self.trap(code),
            Inst::Pseudo(Pseudo::Assembly(ref assembly)) => self.sink.put_assembly(assembly),

            Inst::Alu { op, flags, dst, lhs, rhs, .. } => self.alu(op, flags, dst, lhs, rhs),
            Inst::Move { op, flags, dst, src } => self.move_operand(op, flags, dst, src),
            Inst::Shift { op, flags, dst, lhs, count, .. } => {
                self.shift(op, flags, [dst, lhs, count])
            }
            Inst::Compare { op, lhs, rhs } => self.compare(op, lhs, rhs),
            Inst::Mul { flags, dst, lhs, rhs, .. } => self.mul(flags, r(dst), r(lhs), r(rhs)),
            Inst::MulAdd { op, dst, lhs, rhs, addend } => {
                self.mul_add(op, [dst, lhs, rhs, addend].map(r))
            }
            Inst::MulLong { op, low, high, lhs, rhs }
            | Inst::MulAddLong { op, low, high, lhs, rhs, .. } => {
                self.mul_long(op, [low, high, lhs, rhs].map(r))
            }
            Inst::Unary { op, dst, src } => self.unary(op, r(dst), r(src)),
            Inst::Binary { op, dst, lhs, rhs } => self.binary(op, [dst, lhs, rhs].map(r)),
            Inst::Extract { signed, dst, src, lowest, width } => {
                self.extract(signed, r(dst), r(src), lowest, width)
            }
            Inst::Insert { dst, src, lowest, width, .. } => {
                self.insert(r(dst), Some(r(src)), lowest, width)
            }
            Inst::Clear { dst, lowest, width, .. } => self.insert(r(dst), None, lowest, width),
            Inst::Saturate { signed, bits, dst, src, shift } => {
                self.saturate(signed, bits, r(dst), r(src), shift)
            }
            Inst::BorrowMask { dst } => self.alu(AluOp::Sbc, Flags::Set, dst, dst, dst.into()),
            Inst::SetIf { code, dst } => self.set_if(code, dst),
            Inst::ZeroUnless { code, dst, .. } => {
                self.skipping(code, 2, |emitter| emitter.constant(Flags::Set, dst, 0))
            }

            Inst::Const { flags, dst, value } => self.constant(flags, dst, value),
            Inst::SymbolAddress { flags, dst, symbol, offset } => {
                self.symbol_address(flags, r(dst), symbol, offset)
            }
            Inst::Linked { kind, dst, symbol } => self.linked(kind, dst, symbol),
            Inst::ThreadPointer { dst } => self.thread_pointer(r(dst)),
            Inst::FrameAddress { .. } => unreachable!("the frame has been built"),
            Inst::StackAddress { dst, base, offset } => self.stack_address(dst, base, offset),

            Inst::Load { datum, dst, address } => {
                self.transfer(Direction::Load, datum, dst, address)
            }
            Inst::Store { datum, src, address } => {
                self.transfer(Direction::Store, datum, src, address)
            }
            Inst::LoadPair { low, high, address, .. } => {
                self.transfer_pair(Direction::Load, [low, high, address], 0)
            }
            Inst::StorePair { low, high, address, .. } => {
                self.transfer_pair(Direction::Store, [low, high, address], 0)
            }
            Inst::TransferPair { direction, first, second, base, offset } => {
                self.transfer_pair(direction, [first, second, base].map(Reg::real), offset)
            }
            Inst::TransferMultiple { direction, regs, base, writeback } => {
                self.transfer_multiple(direction, regs, base, writeback)
            }
            Inst::LoadSingles { regs, base, offset } => self.load_singles(regs, base, offset),
            Inst::LoadExclusive { width, dst, address } => {
                self.load_exclusive(width, r(dst), r(address))
            }
            Inst::StoreExclusive { width, status, src, address } => {
                self.store_exclusive(width, [status, src, address].map(r))
            }
            Inst::LoadExclusivePair { low, high, address } => {
                self.load_exclusive_pair([low, high, address].map(r))
            }
            Inst::Atomic { ref inst } => self.atomic(inst),
            Inst::Push { regs, saves } => self.push(regs, saves),
            Inst::Pop { regs, .. } => self.pop(regs),
            Inst::LowerStack { bytes, temp } => self.lower_stack(bytes, temp),
            Inst::BasePointer { direction } => self.base_pointer(direction),

            Inst::FloatConst { precision, dst, bits } => self.float_const(precision, dst, bits),
            Inst::FloatAlu { op, precision, dst, lhs, rhs } => {
                self.float_alu(op, precision, [dst, lhs, rhs])
            }
            Inst::FloatAccumulate { op, precision, dst, lhs, rhs, .. } => {
                self.float_accumulate(op, precision, [dst, lhs, rhs])
            }
            Inst::FloatUnary { op, precision, dst, src } => {
                self.float_unary(op, precision, [dst, src])
            }
            Inst::Convert { op, precision, dst, src } => self.convert(op, precision, dst, src),
            Inst::FloatCompare { precision, lhs, rhs, unordered_is_equal } => {
                self.float_compare(precision, lhs, rhs, unordered_is_equal)
            }
            Inst::MoveBits { dst, src } => self.move_bits(dst, src),
            Inst::JoinWords { dst, low, high } => self.move_double(dst, r(low), r(high), false),
            Inst::SplitWords { low, high, src } => self.move_double(src, r(low), r(high), true),
            Inst::JoinSingles { dst, high, .. } => self.move_single((dst, 1), (high, 0)),
            Inst::UpperSingle { dst, src } => self.move_single((dst, 0), (src, 1)),

            Inst::Neon { ref inst } => self.neon(inst),
            Inst::VectorConst { dst, halves } => self.vector_const(dst, halves),

            Inst::Control { op } => self.control(op),
            Inst::ReadSpecial { special, dst } => self.read_special(special, r(dst)),
            Inst::WriteSpecial { special, src } => self.write_special(special, r(src)),
            Inst::UpperDoubles { direction } => self.upper_doubles(direction),
            Inst::ExceptionReturn { back } => self.exception_return(back.into()),
            Inst::ReturnIf { code, regs, results } => {
                let exit = match regs.is_empty() {
                    true => Pseudo::Return { results: Box::default(), pop: 0 }.into(),
                    false => Inst::Pop { regs, results },
                };
                self.if_then(code, 1, &[exit])
            }
            Inst::TrapIf { code, trap } => {
                self.skipping(code.invert(), 2, |emitter| emitter.trap(trap))
            }
            Inst::IfThen { code, then, ref insts } => self.if_then(code, then.into(), insts),
            Inst::Jump { cond, to } => self.jump(cond, to, form),
            Inst::TableJump { index, temp } => self.table_jump(index, temp, form),
        }
    }
}
