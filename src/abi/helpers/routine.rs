//! What each runtime routine does.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{AtomicRmwOp, Opcode, Type, types};

/// The meaning of a runtime routine. Below, `T` is its type, `W` a word and `P` an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// `(T..) -> T`: what this CLIF instruction does. A divisor is not zero, and a quotient fits.
    Instruction(Opcode, Type),
    /// `(T, count: W) -> T`: `ishl`, `ushr` or `sshr`, by less than the type's width.
    Shift(Opcode, Type),
    /// `(T, T) -> twice T`: the whole unsigned product.
    UnsignedProduct(Type),
    /// `(T, T) -> twice T`: the whole signed product.
    SignedProduct(Type),
    /// `(T, T) -> (quotient: T, remainder: T)`, for `udiv` or `sdiv`.
    DivideWithRemainder(Opcode, Type),
    /// `(T, T) -> T`: C's `fmod`.
    FloatRemainder(Type),
    /// `(T, T) -> W`: 1 if the condition holds, and else 0.
    FloatTest(FloatCC, Type),
    /// `(T, T) -> W`: below, at or above zero as the first operand is to the second. A NaN gives
    /// -1 for `gt` and `ge`, and 1 for `eq`, `lt` and `le`, so that the condition does not hold.
    FloatOrder(FloatCC, Type),
    /// `(first type) -> second type`: `fpromote`, `fdemote`, `fcvt_from_sint`, `fcvt_from_uint`,
    /// or `fcvt_to_sint` or `fcvt_to_uint` with any result for a value that does not fit.
    Convert(Opcode, Type, Type),
    /// `(to: P, from: P, length: W) -> P`: C's `memcpy`. The ranges may be the same.
    Memcpy,
    /// `(to: P, from: P, length: W) -> P`: C's `memmove`.
    Memmove,
    /// `(to: P, value: W, length: W) -> P`: C's `memset`.
    Memset,
    /// `(P, P, length: W) -> W`: C's `memcmp`.
    Memcmp,
    /// `(to: P, from: P, length: W)`: `memcpy`, for addresses that are multiples of this.
    AlignedCopy(u8),
    /// `(to: P, from: P, length: W)`: `memmove`, for addresses that are multiples of this.
    AlignedMove(u8),
    /// `(to: P, length: W, value: W)`: `memset`, for an address that is a multiple of this.
    AlignedFill(u8),
    /// `(to: P, length: W)`: as [`Self::AlignedFill`], with zeros.
    AlignedClear(u8),
    /// `(P) -> W`: reads a word at any address.
    UnalignedLoad,
    /// `(W, P) -> W`: writes a word at any address, and gives it back.
    UnalignedStore,
    /// `(P, order: W) -> T`.
    AtomicLoad(Type),
    /// `(P, T, order: W)`.
    AtomicStore(Type),
    /// `(P, T, order: W) -> T`: `atomic_rmw`.
    AtomicUpdate(AtomicRmwOp, Type),
    /// `(P, expected: P, new: T, order: W, order: W) -> i8`: 1 if it stored the new value. If not,
    /// it writes what it found to `expected`, and gives 0.
    AtomicCompareExchange(Type),
    /// `()`: `fence`.
    Fence,
}

impl Routine {
    /// Whether its results depend on its arguments alone, and it does nothing else.
    pub(crate) fn is_pure(self) -> bool {
        matches!(
            self,
            Self::Instruction(..)
                | Self::Shift(..)
                | Self::UnsignedProduct(_)
                | Self::SignedProduct(_)
                | Self::DivideWithRemainder(..)
                | Self::FloatRemainder(_)
                | Self::FloatTest(..)
                | Self::FloatOrder(..)
                | Self::Convert(..)
        )
    }

    /// Whether it copies or fills a block of memory.
    pub(crate) fn is_bulk(self) -> bool {
        use Routine::*;
        matches!(
            self,
            Memcpy
                | Memmove
                | Memset
                | AlignedCopy(_)
                | AlignedMove(_)
                | AlignedFill(_)
                | AlignedClear(_)
        )
    }

    /// Whether the compiler can do it in line on any target.
    pub(crate) fn can_be_inlined(self) -> bool {
        use Routine::*;
        match self {
            Instruction(_, ty) => ty.is_int(),
            Shift(..) | UnsignedProduct(_) | SignedProduct(_) | DivideWithRemainder(..) => true,
            _ => self.is_bulk() || matches!(self, UnalignedLoad | UnalignedStore),
        }
    }

    /// The types of its parameters and of its results.
    pub(super) fn types(self, word: Type) -> (Vec<Type>, Vec<Type>) {
        match self {
            Self::Instruction(opcode, ty) => {
                (vec![ty; opcode.constraints().num_fixed_value_arguments()], vec![ty])
            }
            Self::Shift(_, ty) => (vec![ty, word], vec![ty]),
            Self::UnsignedProduct(ty) | Self::SignedProduct(ty) => {
                (vec![ty; 2], Vec::from_iter(ty.double_width()))
            }
            Self::DivideWithRemainder(_, ty) => (vec![ty; 2], vec![ty; 2]),
            Self::FloatRemainder(ty) => (vec![ty; 2], vec![ty]),
            Self::FloatTest(_, ty) | Self::FloatOrder(_, ty) => (vec![ty; 2], vec![word]),
            Self::Convert(_, from, to) => (vec![from], vec![to]),
            Self::Memcpy | Self::Memmove | Self::Memset | Self::Memcmp => {
                (vec![word; 3], vec![word])
            }
            Self::AlignedCopy(_) | Self::AlignedMove(_) | Self::AlignedFill(_) => {
                (vec![word; 3], vec![])
            }
            Self::AlignedClear(_) => (vec![word; 2], vec![]),
            Self::UnalignedLoad => (vec![word], vec![word]),
            Self::UnalignedStore => (vec![word; 2], vec![word]),
            Self::Fence => (vec![], vec![]),
            Self::AtomicLoad(ty) => (vec![word; 2], vec![ty]),
            Self::AtomicStore(ty) => (vec![word, ty, word], vec![]),
            Self::AtomicUpdate(_, ty) => (vec![word, ty, word], vec![ty]),
            Self::AtomicCompareExchange(ty) => (vec![word, word, ty, word, word], vec![types::I8]),
        }
    }
}
