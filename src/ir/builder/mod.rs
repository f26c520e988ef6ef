//! Appends instructions to blocks, in the simplest form that it can find.

mod fold;
mod rules;
mod vector;
mod wide;

use super::{
    Block, BlockData, Callee, Cfg, Edge, Function, KnownBitsAnalysis, Op, Type, Value, Values,
};
use crate::target::model::TargetModel;
use cranelift_codegen::ir::SourceLoc;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// How deeply one rewrite may lead to another.
const REWRITE_DEPTH: u32 = 12;

/// Appends instructions to the current block.
///
/// It folds constants, applies the rules of `isle/simplify`, and makes no computation twice.
pub struct Builder<'a> {
    pub func: &'a mut Function,
    pub target: &'a TargetModel,
    /// Where new instructions came from.
    pub location: SourceLoc,
    block: Block,
    known: KnownBitsAnalysis,
    /// Without it, only the values of the current block are reused.
    cfg: Option<&'a Cfg>,
    /// The latest computation with each hash.
    computed: FxHashMap<u64, (Value, Block)>,
    depth: u32,
}

impl<'a> Builder<'a> {
    pub fn new(func: &'a mut Function, target: &'a TargetModel) -> Self {
        Self {
            known: KnownBitsAnalysis::new(func.values.len(), target),
            func,
            target,
            location: SourceLoc::default(),
            block: Function::ENTRY,

            cfg: None,
            computed: FxHashMap::default(),
            depth: 0,
        }
    }

    /// A builder that refills the blocks of `cfg` in order, and reuses values from dominators.
    pub fn refilling(func: &'a mut Function, target: &'a TargetModel, cfg: &'a Cfg) -> Self {
        let known = KnownBitsAnalysis::of_params(func, cfg, target);
        let computed = FxHashMap::with_capacity_and_hasher(func.values.len() / 2, FxBuildHasher);
        Self { known, cfg: Some(cfg), computed, ..Self::new(func, target) }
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
        let inst = self.func.add_value(op, ty, args, self.location);
        self.place(inst)
    }

    /// As [`Self::value`], for an operation on two words.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.value(op, Type::Word, &[a, b])
    }

    /// As [`Self::value`], for an operation on a word and a constant.
    pub fn binary_const(&mut self, op: Op, a: Value, bits: u32) -> Value {
        let b = self.word(bits);
        self.binary(op, a, b)
    }

    /// A word that equals the low `bits` bits of `word`.
    pub fn extend(&mut self, word: Value, bits: u32, signed: bool) -> Value {
        match (bits, signed) {
            _ if bits >= self.target.word_bits => word,
            (_, false) => self.binary_const(Op::And, word, (1 << bits) - 1),
            (8, true) => self.value(Op::Sext8, Type::Word, &[word]),
            (_, true) => self.value(Op::Sext16, Type::Word, &[word]),
        }
    }

    /// As [`Self::value`], for an operation that gives a tuple.
    pub fn tuple(&mut self, op: Op, types: &[Type], args: &[Value]) -> Values {
        let inst = self.func.add_tuple(op, types, args, self.location);
        self.place_tuple(inst)
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.tuple(op, &[], args);
    }

    /// Ends the current block.
    pub fn terminate(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.func.blocks[self.block].edges = edges.into_iter().collect();
        let inst = self.func.add_tuple(op, &[], args, self.location);
        self.place_terminator(inst);
    }

    /// Records that a parameter or a call's result arrives extended from `bits` bits.
    pub fn assume_extended(&mut self, value: Value, bits: u32, signed: bool) {
        self.func.extended.insert(value, (bits, signed));
        self.known.learn(self.func, self.func.definition(value));
    }

    /// The bits of a word that are certainly zero.
    pub fn known_zeros(&self, value: Value) -> u32 {
        self.known.get(self.func, value).zeros
    }

    /// How many of a word's top bits certainly equal its sign bit, that bit included.
    pub fn sign_bits(&self, value: Value) -> u32 {
        self.known.get(self.func, value).signs
    }

    /// The bits of a word that may be one, which is also the most that it can be.
    fn possible_ones(&self, value: Value) -> u32 {
        !self.known_zeros(value) & self.target.word_mask()
    }

    /// Appends `inst`, which is in no block, or something simpler. Gives its value.
    pub fn place(&mut self, inst: Value) -> Value {
        if !self.func[inst].op.is_pure() {
            return self.append(inst);
        }
        self.order_operands(inst);
        if let Some(simpler) = self.rewrite(|this| this.simplify(inst)) {
            return simpler;
        }
        self.append_once(inst)
    }

    /// As [`Self::place`], for an instruction that gives a tuple.
    pub fn place_tuple(&mut self, inst: Value) -> Values {
        let placed = if self.func.is_pure(inst) {
            self.order_operands(inst);
            if let Some(simpler) = self.rewrite(|this| this.simplify_tuple(inst)) {
                return simpler;
            }
            self.append_once(inst)
        } else {
            if let Op::Store { access } = self.func[inst].op
                && access.width.bits() < self.target.word_bits
            {
                let value = self.func[inst].args[1];
                self.func[inst].args[1] = self.source_of_low_bits(value, access.width.bits());
            }
            self.append(inst)
        };
        self.func.results(placed).collect()
    }

    /// As [`Self::place`], for the terminator of a block whose edges are set.
    pub fn place_terminator(&mut self, inst: Value) {
        if self.func[inst].op == Op::Branch {
            while let Some((tested, inverted)) = self.zero_test(self.func[inst].args[0]) {
                self.func[inst].args[0] = tested;
                if inverted {
                    self.func.blocks[self.block].edges.swap(0, 1);
                }
            }
        }
        self.append(inst);
        if let Some(edge) = self.func.certain_edge(self.block) {
            self.func.keep_only_edge(self.block, edge);
        }
    }

    /// The word that `condition` is nonzero with, or, if the flag is set, zero with.
    fn zero_test(&self, condition: Value) -> Option<(Value, bool)> {
        let &[x, y] = &self.func[condition].args[..] else { return None };
        match (self.func[condition].op, self.func.as_word(y)?) {
            (Op::Compare { cc: IntCC::NotEqual }, 0) => Some((x, false)),
            (Op::Compare { cc: IntCC::Equal }, 0) => Some((x, true)),
            (Op::Xor, 1) if self.possible_ones(x) == 1 => Some((x, true)),
            _ => None,
        }
    }

    fn simplify(&mut self, inst: Value) -> Option<Value> {
        if let Some(bits) = self.fold(inst) {
            return Some(self.word(bits));
        }
        if matches!(self.func[inst].op, Op::Compare { .. }) && self.func[inst].args.len() > 2 {
            return self.narrow_compare(inst);
        }
        if let Op::Vector { .. } = self.func[inst].op {
            return self.simplify_vector(inst);
        }
        rules::simplify(self, inst)
    }

    fn rewrite<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == REWRITE_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = attempt(self);
        self.depth -= 1;
        result
    }

    /// Puts a constant operand second, where the operation allows.
    fn order_operands(&mut self, inst: Value) {
        let data = &self.func[inst];
        let swapped = match data.op {
            Op::Compare { cc } => Op::Compare { cc: cc.swap_args() },
            op if op.is_commutative() => op,
            _ => return,
        };
        let rank = |words: &[Value]| {
            let rank = |&word: &Value| match self.func[word].op {
                Op::Const { .. } => 2,
                op => u8::from(op.is_constant()),
            };
            words.iter().map(rank).min()
        };
        let half = data.args.len() / 2;
        if rank(&data.args[..half]) > rank(&data.args[half..]) {
            self.func[inst].op = swapped;
            self.func[inst].args.rotate_left(half);
        }
    }

    fn append(&mut self, inst: Value) -> Value {
        self.func.blocks[self.block].insts.push(inst);
        self.known.learn(self.func, inst);
        inst
    }

    /// Appends a pure instruction, unless one that computes the same is at hand.
    fn append_once(&mut self, inst: Value) -> Value {
        let hash = FxBuildHasher.hash_one(self.computation(inst));
        if let Some(&(earlier, def_block)) = self.computed.get(&hash)
            && (def_block == self.block
                || self.cfg.is_some_and(|cfg| cfg.dominates(def_block, self.block)))
            && self.computation(earlier) == self.computation(inst)
        {
            return earlier;
        }
        self.append(inst);
        if self.func[inst].ty == Type::Word && self.possible_ones(inst) == 0 {
            self.func.blocks[self.block].insts.pop();
            return self.word(0);
        }
        self.computed.insert(hash, (inst, self.block));
        inst
    }

    /// What two pure instructions have in common exactly if they give the same results.
    fn computation(&self, inst: Value) -> (Op, Option<Callee>, Type, [&[Value]; 2]) {
        let data = &self.func[inst];
        let (a, b) = data.args.split_at(data.args.len() / 2);
        match data.op {
            // Each call has a number of its own, so the callee stands for it.
            Op::Call { call } => {
                (Op::Undefined, Some(self.func.calls[call].callee), data.ty, [a, b])
            }
            // Its results may be words or floats, which the tuple's type does not tell.
            Op::Unpair => {
                let half =
                    self.func.results(inst).next().map_or(data.ty, |half| self.func[half].ty);
                (Op::Unpair, None, half, [a, b])
            }
            op if op.is_commutative() && a > b => (op, None, data.ty, [b, a]),
            op => (op, None, data.ty, [a, b]),
        }
    }
}
