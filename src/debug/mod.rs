//! What a front end tells a debugger: scopes, variables, and the values that they take.
//!
//! Types, namespaces and the entries of functions and globals are plain DWARF, which a front end
//! writes with [`gimli`] into [`McuModule::dwarf`]. The compiler adds all that depends on the code.
//!
//! [`McuModule::dwarf`]: crate::McuModule::dwarf

mod located;
mod term;

pub use gimli;
pub use located::{FrameLayout, LabelRange, Place};
pub(crate) use located::{Held, Line, Located, LocatedScope, LocationList, Piece};
pub use term::{Operator, Term};

use cranelift_codegen::ir::{Block, Inst, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use gimli::write::{UnitEntryId, UnitId};
use std::ops::Range;
use std::sync::Arc;

/// A file that was given to [`McuModule::add_source_file`](crate::McuModule::add_source_file).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile(pub(crate) u32);

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    /// The file.
    pub file: SourceFile,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1, or 0 if it is not known.
    pub column: u32,
}

/// An entry of the module's DWARF.
pub type Entry = (UnitId, UnitEntryId);

/// One of [`FunctionInfo::scopes`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(u32);
entity_impl!(ScopeId, "scope");

/// One of [`FunctionInfo::variables`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

/// A part of a function that has variables of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The whole function, with its `DW_TAG_subprogram`.
    Function(Entry),
    /// A lexical block within an earlier scope.
    Block(ScopeId),
    /// The body of a function that has been inlined.
    Inlined {
        /// The earlier scope that the call was in.
        parent: ScopeId,
        /// The callee's `DW_TAG_subprogram`.
        callee: Entry,
        /// Where the call was.
        call: SourcePosition,
    },
}

/// A parameter or a local variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// It may be empty.
    pub name: Arc<str>,
    /// Its type.
    pub ty: Option<Entry>,
    /// Its size, or [`Self::UNSIZED`].
    pub bits: u32,
    /// Where it is visible.
    pub scope: ScopeId,
    /// Where it is declared.
    pub declared: Option<SourcePosition>,
    /// Its place among the parameters, if it is one.
    pub parameter: Option<u32>,
    /// Whether the front end made it up, as it does `this`.
    pub artificial: bool,
}

impl Variable {
    /// The size of a variable whose type does not tell.
    pub const UNSIZED: u32 = u32::MAX - 7;
}

/// What some bits of a variable are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents<V = Value> {
    /// The low bits of this.
    Value(Term<V>),
    /// Whatever is in memory from this address on.
    Memory(Term<V>),
}

/// From one point on, some bits of a variable have other contents.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The block that the point is in.
    pub block: Block,
    /// The instruction before the point, unless the block starts with it.
    pub after: Option<Inst>,
    /// The variable.
    pub variable: VariableId,
    /// The bits.
    pub bits: Range<u32>,
    /// `None` if they are unknown. The definition of each value must dominate the point.
    pub contents: Option<Contents>,
    /// Whether it is only for the bits that are not in memory.
    pub spares_memory: bool,
}

/// A function's scopes and variables, in terms of its CLIF.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The first is [`Self::OUTERMOST`].
    pub scopes: PrimaryMap<ScopeId, Scope>,
    /// Those with no assignment show as optimised out.
    pub variables: PrimaryMap<VariableId, Variable>,
    /// Those at one point take effect in this order.
    pub assignments: Vec<Assignment>,
    /// Where each instruction is from. One with no entry counts with its neighbours.
    pub places: SecondaryMap<Inst, Option<(ScopeId, SourcePosition)>>,
    pub(crate) start: Option<SourcePosition>,
}

impl FunctionInfo {
    /// The scope of the function itself.
    pub const OUTERMOST: ScopeId = ScopeId(0);

    /// For the function whose `DW_TAG_subprogram` is `entry`, and whose prologue is at `start`.
    pub fn new(entry: Entry, start: SourcePosition) -> Self {
        let scopes = [Scope::Function(entry)].into_iter().collect();
        Self { scopes, start: Some(start), ..Self::default() }
    }
}
