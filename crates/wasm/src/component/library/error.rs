//! Why a call into a component failed.

use super::Trap;
use core::fmt;

/// Why a call into a component failed. It poisons the instance, unless the call was to drop a
/// handle that is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The guest trapped, or an import ended its call.
    Trap(Trap),
    /// A string, a list or a block of values lies outside the guest's memory.
    OutOfBounds,
    /// A pointer is not aligned for what it points to.
    Misaligned,
    /// A string is not valid in its encoding.
    InvalidString,
    /// A `char` is not a Unicode scalar value.
    InvalidChar,
    /// A variant has no case with this tag.
    InvalidTag,
    /// A handle is unknown, is of another type, or is given away by one who may not.
    InvalidHandle,
    /// An export returned without dropping a handle that it had borrowed.
    BorrowNotDropped,
    /// The guest called an import from `realloc` or from `post-return`.
    CannotLeave,
    /// A table of handles is full.
    TooManyHandles,
    /// The guest passed more bytes at once than the host's limit.
    TooLarge,
    /// An earlier call failed, or was cancelled.
    Poisoned,
}

impl From<Trap> for Error {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Trap(trap) => return write!(f, "trap: {trap:?}"),
            Self::OutOfBounds => "a value is out of bounds",
            Self::Misaligned => "a pointer is misaligned",
            Self::InvalidString => "a string is invalid",
            Self::InvalidChar => "a char is invalid",
            Self::InvalidTag => "a variant's tag is invalid",
            Self::InvalidHandle => "a handle is invalid",
            Self::BorrowNotDropped => "a borrowed handle was not dropped",
            Self::CannotLeave => "cannot leave the component",
            Self::TooManyHandles => "too many handles",
            Self::TooLarge => "a value is larger than the limit",
            Self::Poisoned => "an earlier call failed",
        })
    }
}

impl core::error::Error for Error {}
