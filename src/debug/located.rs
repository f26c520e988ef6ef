//! Where a compiled function's scopes and variables are. Offsets count from its first byte.

use super::{Contents, Entry, SourcePosition, Term, Variable};
use cranelift_codegen::ir::{StackSlot, ValueLabel};
use std::ops::Range;
use std::sync::Arc;

/// Something that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The register with this DWARF number.
    Register(u16),
    /// Memory at this offset from the canonical frame address.
    Frame(i32),
}

/// Where the value with a label is, while the program counter is in a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelRange {
    /// The label.
    pub label: ValueLabel,
    /// The offsets.
    pub range: Range<u32>,
    /// The place, of which the value takes the low bits.
    pub place: Place,
}

/// Where a function's stack slots are. The bottom of its frame is the stack pointer after the prologue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameLayout {
    /// How far the bottom is below the stack pointer on entry.
    pub bottom: u32,
    /// How far the frame pointer is above the bottom, if there is one.
    pub frame_pointer: Option<u32>,
    /// The slots that are in use and have a fixed place, each with its offset from the bottom.
    pub slots: Vec<(StackSlot, u32)>,
}

/// A value of the running code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Held {
    /// The low bits of a place.
    In(Place, u32),
    /// The canonical frame address.
    FrameAddress,
    /// Parts of so many bits each, the lowest first, of which some may be lost.
    Parts(u32, Arc<[Option<Term<Self>>]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub bits: Range<u32>,
    pub contents: Contents<Held>,
}

/// A variable's known pieces, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LocationList {
    Always(Vec<Piece>),
    Within(Vec<(Range<u32>, Vec<Piece>)>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocatedScope {
    /// The index of the scope that it is in, which comes earlier.
    pub parent: usize,
    /// The function that it is the body of, unless it is a lexical block.
    pub function: Option<Entry>,
    /// Where that was called, if it is inlined.
    pub call: Option<SourcePosition>,
    pub ranges: Vec<Range<u32>>,
    pub variables: Vec<(Variable, LocationList)>,
}

/// A row of the line table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub offset: u32,
    pub position: SourcePosition,
    pub ends_prologue: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Located {
    pub lines: Vec<Line>,
    /// The first is the whole function.
    pub scopes: Vec<LocatedScope>,
}
