//! Appends instructions to blocks.

use super::{Block, BlockData, Edge, Function, Op, Type, Value, Values};
use crate::isa::Description;
use cranelift_codegen::ir::SourceLoc;

/// Appends instructions to the current block.
pub struct Builder<'a> {
    pub func: &'a mut Function,
    pub target: &'a Description,
    /// Where new instructions came from.
    pub location: SourceLoc,
    block: Block,
}

impl<'a> Builder<'a> {
    pub fn new(func: &'a mut Function, target: &'a Description) -> Self {
        Self { func, target, location: SourceLoc::default(), block: Function::ENTRY }
    }

    pub fn new_block(&mut self) -> Block {
        self.func.blocks.push(BlockData::default())
    }

    pub fn block(&self) -> Block {
        self.block
    }

    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// The word with the low bits of `bits`.
    pub fn word(&mut self, bits: u32) -> Value {
        self.func.constant(Op::Const { bits: bits & self.target.word_mask() }, Type::Word)
    }

    /// A value equal to the result of `op`. It may be one that exists already.
    pub fn value(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if op.is_constant() {
            return self.func.constant(op, ty);
        }
        let value = self.func.add_value(op, ty, args, self.location);
        self.func.blocks[self.block].insts.push(value);
        value
    }

    /// As [`Self::value`], for an operation that gives a tuple.
    pub fn tuple(&mut self, op: Op, types: &[Type], args: &[Value]) -> Values {
        let tuple = self.func.add_tuple(op, types, args, self.location);
        self.func.blocks[self.block].insts.push(tuple);
        self.func.results(tuple).collect()
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.tuple(op, &[], args);
    }

    /// Ends the current block.
    pub fn terminate(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.effect(op, args);
        self.func.blocks[self.block].edges = edges.into_iter().collect();
    }

    /// The bits of a word that are certainly zero.
    pub fn known_zeros(&self, value: Value) -> u32 {
        self.func.as_word(value).map_or(0, |bits| !bits & self.target.word_mask())
    }

    /// How many of a word's top bits certainly equal its sign bit, that bit included.
    pub fn sign_bits(&self, _value: Value) -> u32 {
        1
    }
}
