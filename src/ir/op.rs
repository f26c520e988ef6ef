//! The operations of the word-level form.

use super::{CallId, Slot, SymbolId, Table, VectorOp};
use crate::code::RelocKind;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{AtomicRmwOp, TrapCode};

/// An operation. A *wide* operand is several words, the lowest first.
///
/// Only the operations that a target's [`Description`](crate::isa::Description) allows may reach
/// its instruction selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A word. The bits above the word's width are zero.
    Const {
        bits: u32,
    },
    FloatConst {
        bits: u64,
    },
    VectorConst {
        index: u32,
    },
    Undefined,
    /// The pinned register, in a function during which it does not change.
    Pinned,
    Symbol {
        symbol: SymbolId,
        offset: i32,
    },
    /// A word that the linker provides. By `kind` it is the symbol's address from the global offset
    /// table, its distance from the thread pointer, or the argument for `__tls_get_addr`.
    Linked {
        kind: RelocKind,
        symbol: SymbolId,
    },
    ThreadPointer,
    Frame {
        area: Area,
        offset: i32,
    },

    /// A block's parameter.
    Param,
    /// A member of the tuple that is its argument.
    Result,
    /// The tuple of the registers that hold the function's parameters.
    Entry,

    /// A constant operand of a commutative operation comes second, and is added, not subtracted.
    Add,
    /// Negation subtracts from zero.
    Sub,
    /// A target with no multiplier does it in a loop.
    Mul,
    /// The divisor is not zero.
    Udiv,
    Sdiv,
    /// Zero extension is a mask.
    And,
    Or,
    /// The complement is an exclusive or with all ones.
    Xor,
    /// Counts from the word's width up to 255 shift every bit out. Larger ones give any result.
    Shl,
    Lshr,
    Ashr,
    /// The count is taken modulo the word's width.
    Rotr,
    Sext8,
    Sext16,
    Clz,
    ReverseBits,
    ReverseBytes,
    /// Clamps a signed word to the range of a signed or unsigned number of this many bits.
    Saturate {
        bits: u8,
        signed: bool,
    },
    /// `(a.., b..)`: 1 or 0. The operands may be wide.
    Compare {
        cc: IntCC,
    },
    /// `(condition, if nonzero, if zero)`. It becomes a branch before instruction selection.
    Select,

    /// `(a.., b..)`, both wide, giving as many words.
    AddWide,
    SubWide,
    /// `(a.., count)`, giving as many words, on targets with no barrel shifter. The count is
    /// below the operand's width. See also `Description::shift_through_carry`.
    ShiftWide {
        shift: Shift,
    },
    /// `(a, b)`: the product's low and high words.
    MulWide {
        signed: bool,
    },
    /// `(a, b, low, high)`: the wide product plus a wide operand.
    MulAddWide {
        signed: bool,
    },
    /// `(a, b, c, d)`: the unsigned wide product plus two words.
    MulAddAdd,
    /// `(a, b, c..)`: a word or a wide operand, plus the products of the signed halves of `a` and
    /// `b`. If crossed, each half goes with the other's opposite half.
    MulAddPairs {
        crossed: bool,
    },
    /// `(a.., b..)`: every word of the unsigned product, on targets with no multiplier. Each factor
    /// has one or two words, and `a` has `first`.
    MulLong {
        first: u8,
    },

    Fadd,
    Fsub,
    Fmul,
    Fdiv,
    /// `a * b + c`, rounded once.
    Fma,
    Fsqrt,
    Fneg,
    Fabs,
    /// CLIF's roundings to a whole number.
    Ceil,
    Floor,
    Trunc,
    Nearest,
    FloatCompare {
        cc: FloatCC,
    },
    /// To the other float type.
    FloatResize,
    /// Rounds towards zero and saturates; a NaN gives zero.
    FloatToWord {
        signed: bool,
    },
    WordToFloat {
        signed: bool,
    },
    /// Between a word and an `F32`.
    Bitcast,
    /// `(low, high)`: the `F64` with these bits. The halves are both words or both `F32`s.
    Pair,
    /// The halves of an `F64`, as a tuple of two words or two `F32`s.
    Unpair,

    Vector {
        op: VectorOp,
        width: Width,
        signed: bool,
        imm: u8,
    },

    /// `(address)`, which is aligned as the target needs. Narrow values are extended, except
    /// that half a vector leaves the upper half unspecified.
    Load {
        access: Access,
        signed: bool,
    },
    /// `(address, value)`.
    Store {
        access: Access,
    },
    /// `(register arguments.., the callee if indirect)`: the tuple of register results.
    Call {
        call: CallId,
    },
    /// A tuple, of however many results.
    System {
        op: System,
    },

    Jump,
    /// `(condition)`: takes the first edge if it is nonzero, and else the second.
    Branch,
    /// `(index)`, which is within the table.
    Switch {
        table: Table,
    },
    /// Takes the first edge if the block's call returned, and another if it threw. What stands
    /// between that call and this runs either way.
    Catch,
    /// `(register results..)`. Leaves the stack pointer `pop` bytes above where it was on entry,
    /// before a return address on the stack is taken off.
    Return {
        pop: u32,
    },
    /// Takes what [`Op::Call`] takes. The callee finds the stack pointer `pop` bytes above where
    /// this function found it.
    TailCall {
        call: CallId,
        pop: i32,
    },
    Trap {
        code: TrapCode,
    },
    Unreachable,
}

impl Op {
    /// Whether it has the same value everywhere, and so belongs to no block.
    pub fn is_constant(self) -> bool {
        matches!(
            self,
            Self::Const { .. }
                | Self::FloatConst { .. }
                | Self::VectorConst { .. }
                | Self::Undefined
                | Self::Pinned
                | Self::Symbol { .. }
                | Self::Linked { .. }
                | Self::ThreadPointer
                | Self::Frame { .. }
        )
    }

    pub fn is_terminator(self) -> bool {
        matches!(
            self,
            Self::Jump
                | Self::Branch
                | Self::Switch { .. }
                | Self::Catch
                | Self::Return { .. }
                | Self::TailCall { .. }
                | Self::Trap { .. }
                | Self::Unreachable
        )
    }

    /// Whether the two halves of its arguments can change places.
    pub fn is_commutative(self) -> bool {
        matches!(
            self,
            Self::Add
                | Self::Mul
                | Self::And
                | Self::Or
                | Self::Xor
                | Self::AddWide
                | Self::MulWide { .. }
        )
    }

    /// Whether it must run even if its results are unused, and in order with others that must.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load { access, .. } => access.volatile || access.trap.is_some(),
            Self::Entry | Self::Store { .. } | Self::Call { .. } | Self::System { .. } => true,
            _ => self.is_terminator(),
        }
    }

    /// Whether its results depend on its arguments alone.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Self::Load { .. } | Self::Param)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Left,
    Logical,
    Arithmetic,
}

impl Shift {
    /// This shift of a single word.
    pub fn op(self) -> Op {
        match self {
            Self::Left => Op::Shl,
            Self::Logical => Op::Lshr,
            Self::Arithmetic => Op::Ashr,
        }
    }
}

/// A part of the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Slot(Slot),
    /// Offset zero is the stack pointer on entry.
    Incoming,
    /// Offset zero is the stack pointer just before a call.
    Outgoing,
    /// The word that holds the return address.
    ReturnAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    B8,
    B16,
    B32,
    B64,
    B128,
}

impl Width {
    /// `bytes` is a power of two.
    pub fn of_bytes(bytes: u32) -> Self {
        [Self::B8, Self::B16, Self::B32, Self::B64, Self::B128][bytes.ilog2() as usize]
    }

    pub fn bytes(self) -> u32 {
        1 << self as u32
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }
}

/// How memory is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub width: Width,
    /// The address is a multiple of the width, or of the word's size if that is less.
    pub aligned: bool,
    pub volatile: bool,
    /// The location does not change while the function runs.
    pub readonly: bool,
    /// What a fault here means, if the program may cause one.
    pub trap: Option<TrapCode>,
}

impl Access {
    /// An aligned access that cannot fault.
    pub fn plain(width: Width) -> Self {
        Self { width, aligned: true, volatile: false, readonly: false, trap: None }
    }
}

/// An operation on the processor's state. None moves past another, or past a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    Fence,
    Breakpoint,
    /// `(address) -> value..`.
    LoadExclusive {
        width: Width,
    },
    /// `(address, value) -> nonzero on failure`.
    StoreExclusive {
        width: Width,
    },
    ClearExclusive,
    /// `(address) -> low, high`: one volatile access to two words.
    LoadPair,
    /// `(address, low, high)`.
    StorePair,
    /// `(address, operand..) -> old value..`, with no barrier. A minimum's or maximum's operand is
    /// extended as it compares.
    AtomicUpdate {
        op: AtomicRmwOp,
        width: Width,
    },
    /// `(address, expected.., new..) -> old value..`, with no barrier. `expected` is zero-extended.
    CompareExchange {
        width: Width,
    },
    /// `() -> state`: masks interrupts.
    MaskInterrupts,
    /// `(state)`: undoes [`Self::MaskInterrupts`].
    RestoreInterrupts,
    /// `() -> bits`: MSP430's status register.
    GetStatus,
    /// `(bits)`.
    SetStatusBits,
    /// `(bits)`.
    ClearStatusBits,
    GetPinned,
    SetPinned,
    GetStackPointer,
    SetStackPointer,
    GetFramePointer,
    /// Inline assembly, by its index in [`Function::assembly`](super::Function).
    Assembly {
        block: u32,
    },
}

/// The number whose low `bits` bits are set.
pub fn ones(bits: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - bits.min(128))
}
