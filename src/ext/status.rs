//! The intrinsics for MSP430's status register.

use strum::{Display, EnumString};

/// An operation on MSP430's status register, with the NOPs that the errata ask for.
///
/// No memory access moves past one. Those that act on return are for interrupt handlers only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// `() -> i16`: the register. Its condition flags mean nothing.
    #[default]
    ReadStatus,
    /// `(i16)`: sets these bits, as to enter a low-power mode.
    SetStatus,
    /// `(i16)`: clears these bits.
    ClearStatus,
    /// `(i16)`: sets these bits for the code that was interrupted.
    SetStatusOnReturn,
    /// `(i16)`: clears these bits for the code that was interrupted.
    ClearStatusOnReturn,
    /// `()`: disables interrupts.
    Dint,
    /// `()`: enables interrupts.
    Eint,
    /// `()`: enables interrupts and enters low-power mode 0, in one step.
    Sleep,
    /// `()`: ends any low-power mode when the handler returns.
    Wake,
}

impl Status {
    /// How many parameters and results it has.
    pub(crate) fn arity(self) -> (usize, usize) {
        match self {
            Self::ReadStatus => (0, 1),
            Self::Dint | Self::Eint | Self::Sleep | Self::Wake => (0, 0),
            _ => (1, 0),
        }
    }
}
