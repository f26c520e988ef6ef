//! The intrinsics for MSP430's status register, and its delays.

use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{I16, I32};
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
    /// `() -> i16`: the register of the code that was interrupted.
    ReadStatusOnReturn,
    /// `(i32)`: takes exactly this constant number of cycles.
    DelayCycles,
}

impl Status {
    /// The types of its parameters and of its results.
    pub(crate) fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self {
            Self::ReadStatus | Self::ReadStatusOnReturn => (&[], &[I16]),
            Self::Dint | Self::Eint | Self::Sleep | Self::Wake => (&[], &[]),
            Self::DelayCycles => (&[I32], &[]),
            _ => (&[I16], &[]),
        }
    }
}
