//! Function bodies.

use super::{Attributes, CallingConvention, ConstantId, GlobalId, Name, Param, TypeId};
use cranelift_codegen::entity::{PrimaryMap, entity_impl};
use cranelift_codegen::ir::AtomicRmwOp;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::Range;

/// A name that starts with `%`. A function's parameters come first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LocalId(u32);
entity_impl!(LocalId, "local");

/// A block, counted in the order of the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

impl BlockId {
    pub const ENTRY: Self = Self(0);
}

pub struct Body<'s> {
    pub blocks: PrimaryMap<BlockId, Block<'s>>,
    pub instructions: Vec<Instruction<'s>>,
    pub records: Vec<Record>,
    /// How many operands refer to each local.
    pub uses: PrimaryMap<LocalId, u32>,
}

impl<'s> Body<'s> {
    pub fn instructions(&self, block: BlockId) -> &[Instruction<'s>] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }
}

pub struct Block<'s> {
    pub name: Name<'s>,
    pub phis: Vec<Phi>,
    pub instructions: Range<usize>,
    pub records: Range<usize>,
    pub terminator: Terminator,
    /// Where the terminator is.
    pub end: Position,
    /// The number of the terminator's `!prof` node.
    pub profile: Option<u32>,
}

/// A debug record, or a call that stands for one.
pub struct Record {
    pub place: Position,
    /// The index of the instruction that follows it.
    pub before: usize,
    /// The operands in each argument. A node has none.
    pub arguments: Vec<SmallVec<[Operand; 1]>>,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub offset: u32,
    pub line: u32,
}

pub struct Phi {
    pub place: Position,
    pub result: LocalId,
    pub ty: TypeId,
    /// Sorted by block.
    pub incoming: Vec<(BlockId, Value)>,
}

impl Phi {
    pub fn from(&self, block: BlockId) -> Option<Operand> {
        let index = self.incoming.binary_search_by_key(&block, |&(from, _)| from).ok()?;
        Some(Operand { ty: self.ty, value: self.incoming[index].1 })
    }
}

pub struct Terminator {
    pub kind: TerminatorKind,
    /// A branch has its taken block first, and a switch its default.
    pub targets: SmallVec<[BlockId; 4]>,
}

pub enum TerminatorKind {
    Return(Option<Operand>),
    Jump,
    Branch(Operand),
    /// The value, and the case for each target after the first.
    Switch(Operand, Vec<Value>),
    Indirect(Operand),
    /// `callbr`, whose call is the block's last instruction.
    AssemblyGoto,
    Unreachable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub ty: TypeId,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Local(LocalId),
    Global(GlobalId),
    /// The bits of a scalar, to be sign-extended or cut to its width. Zero suits any type.
    Small(i32),
    Constant(ConstantId),
    Undefined,
}

pub struct Instruction<'s> {
    pub place: Position,
    pub result: Option<LocalId>,
    /// The type of the result.
    pub ty: TypeId,
    pub operation: Operation<'s>,
    /// Whether an address is promised to stay within its object.
    pub in_bounds: bool,
}

pub enum Operation<'s> {
    Integer(IntegerOp, Pair),
    Float(FloatOp, Pair),
    Negate(Operand),
    Compare(IntCC, Pair),
    FloatCompare(FloatCC, Pair),
    Cast(Cast, Operand),
    Select(Operand, Pair),
    Freeze(Operand),
    /// `getelementptr`: the type pointed to, the pointer and the indices.
    GetElementPtr(TypeId, Operand, SmallVec<[Operand; 2]>),
    Alloca {
        ty: TypeId,
        count: Option<Operand>,
        align: Option<u32>,
    },
    Load(MemoryAccess),
    Store(MemoryAccess, Operand),
    AtomicRmw(MemoryAccess, RmwOp, Operand),
    CompareExchange(MemoryAccess, Pair),
    Fence {
        single_thread: bool,
    },
    ExtractValue(Operand, Indices),
    InsertValue(Operand, Operand, Indices),
    ExtractElement(Operand, Operand),
    InsertElement(Operand, Operand, Operand),
    Shuffle(Pair, Operand),
    VaArg(Operand),
    Call(Box<Call<'s>>),
}

/// Two operands of one type.
pub type Pair<T = Operand> = [T; 2];

pub type Indices = SmallVec<[u32; 2]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    /// An `or` whose operands have no set bit in common.
    DisjointOr,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Divide {
        signed: bool,
        exact: bool,
    },
    Remainder {
        signed: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    /// Between integers and pointers of any widths.
    Resize {
        signed: bool,
    },
    FloatResize,
    FloatToInteger {
        signed: bool,
    },
    IntegerToFloat {
        signed: bool,
    },
    Bits,
}

#[derive(Clone, Copy)]
pub struct MemoryAccess {
    pub pointer: Operand,
    pub align: Option<u32>,
    pub volatile: bool,
    pub atomicity: AtomicOrdering,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicOrdering {
    None,
    /// Indivisible, but in no order with other accesses.
    Relaxed,
    Ordered,
}

/// What an `atomicrmw` does.
#[derive(Clone, Copy)]
pub enum RmwOp {
    Integer(AtomicRmwOp),
    Float(FloatOp),
}

pub struct Call<'s> {
    pub callee: Callee<'s>,
    pub tail: Tail,
    pub convention: CallingConvention,
    pub result: Param,
    pub params: SmallVec<[Param; 4]>,
    pub arguments: SmallVec<[Operand; 4]>,
    /// For a variadic callee, how many parameters it names.
    pub named: Option<usize>,
    pub attributes: Attributes<'s>,
}

pub enum Callee<'s> {
    Pointer(Operand),
    Assembly(Assembly<'s>),
}

pub struct Assembly<'s> {
    pub template: Cow<'s, str>,
    pub constraints: &'s str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    /// `notail`
    Never,
    No,
    May,
    Must,
}
