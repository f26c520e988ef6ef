//! Soft float, for any IEEE binary format. Rounding is to nearest, with ties to even.

pub(crate) mod arithmetic;
pub(crate) mod compare;
pub(crate) mod convert;
mod format;

pub(crate) use format::{Format, Unpacked};
