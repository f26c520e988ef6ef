//! Limits on the input, each well above what real programs need.

/// Bytes of text.
pub const SOURCE_BYTES: usize = 1 << 30;
/// How deeply types, constants and aliases may nest.
pub const NESTING: u32 = 128;
/// The width of an integer type that is computed with.
pub const INTEGER_BITS: u32 = 4096;
/// The scalars in one value: an aggregate's members, or a vector's lanes.
pub const VALUE_PARTS: u32 = 4096;
/// The bytes of one variable, unless it is writable and starts as zero.
pub const DATA_BYTES: usize = 1 << 26;
