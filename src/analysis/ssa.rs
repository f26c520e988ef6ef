//! How the values of a CLIF function derive from each other.

use super::{Cfg, LinearExpr, Loop};
use cranelift_codegen::ir::{
    Block, BlockCall, Function, Inst, InstructionData, Opcode, Value, ValueDef,
};
use cranelift_entity::SecondaryMap;

/// How many operations deep a value is taken apart.
const DEPTH: u32 = 4;

/// A value as `root + offset`, in wrapping arithmetic. A constant has no root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offset {
    pub root: Option<Value>,
    pub offset: u32,
}

/// A value that a branch gives to a block's parameter.
#[derive(Clone, Copy)]
struct Source {
    value: Value,
    is_back_edge: bool,
    /// The number of the same parameter's next source.
    next: u32,
}

/// A function that has no aliases and no exception tables.
pub struct SsaGraph<'a> {
    pub func: &'a Function,
    pub cfg: Cfg<Block>,
    /// One linked list a parameter. Sources are numbered from one.
    first_sources: SecondaryMap<Value, u32>,
    sources: Vec<Source>,
    offsets: SecondaryMap<Value, Option<Offset>>,
}

pub(crate) fn destinations(func: &Function, inst: Inst) -> &[BlockCall] {
    func.dfg.insts[inst].branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables)
}

impl Cfg<Block> {
    pub fn of(func: &Function) -> Self {
        let entry = func.layout.entry_block().expect("a function has an entry");
        Self::with_entry(entry, func.dfg.num_blocks(), |block| {
            let calls = func.layout.last_inst(block).map_or(&[][..], |it| destinations(func, it));
            calls.iter().map(|call| call.block(&func.dfg.value_lists))
        })
    }
}

impl<'a> SsaGraph<'a> {
    pub fn new(func: &'a Function) -> Self {
        let mut graph = Self::without_offsets(func);
        graph.offsets.resize(func.dfg.num_values());
        for &block in &graph.cfg.order {
            for inst in func.layout.block_insts(block) {
                if let InstructionData::UnaryImm { .. } | InstructionData::Binary { .. } =
                    func.dfg.insts[inst]
                    && let &[result] = func.dfg.inst_results(inst)
                {
                    graph.offsets[result] = graph.as_offset(result);
                }
            }
        }
        graph
    }

    /// A graph in which every value is its own root.
    pub(super) fn without_offsets(func: &'a Function) -> Self {
        let (first_sources, sources, offsets) = Default::default();
        let mut graph = Self { func, cfg: Cfg::of(func), first_sources, sources, offsets };
        graph.first_sources.resize(func.dfg.num_values());
        for &from in graph.cfg.order.iter().rev() {
            let calls = func.layout.last_inst(from).map_or(&[][..], |it| destinations(func, it));
            for call in calls.iter().rev() {
                let is_back_edge = graph.cfg.dominates(call.block(&func.dfg.value_lists), from);
                for (param, value) in graph.passed(call) {
                    graph.sources.push(Source {
                        value,
                        is_back_edge,
                        next: graph.first_sources[param],
                    });
                    graph.first_sources[param] = graph.sources.len() as u32;
                }
            }
        }
        graph
    }

    fn as_offset(&self, value: Value) -> Option<Offset> {
        let (sum, spare) = (self.operation(value, 0)?, 32 - self.width(value)?);
        let root = sum.terms.first().map(|term| term.0);
        let offset = (sum.constant as u32) << spare >> spare;
        matches!(sum.terms[..], [] | [(_, 1)]).then_some(Offset { root, offset })
    }

    /// The bits of an integer that has at most 32. No other value is analysed.
    pub fn width(&self, value: Value) -> Option<u32> {
        let ty = self.func.dfg.value_type(value);
        (ty.is_int() && ty.bits() <= 32).then(|| ty.bits())
    }

    #[inline]
    pub fn offset(&self, value: Value) -> Offset {
        self.offsets[value].unwrap_or(Offset { root: Some(value), offset: 0 })
    }

    pub fn constant(&self, value: Value) -> Option<u32> {
        self.offsets[value].filter(|it| it.root.is_none()).map(|it| it.offset)
    }

    /// An integer as a linear expression.
    pub fn linear(&self, value: Value) -> LinearExpr<Value> {
        self.expand(value, DEPTH)
    }

    pub(super) fn expand(&self, value: Value, depth: u32) -> LinearExpr<Value> {
        let bits = self.func.dfg.value_type(value).bits();
        let Offset { root, offset } = self.offset(value);
        let Some(root) = root else { return LinearExpr::constant(bits, offset as i32) };
        let sum = depth.checked_sub(1).and_then(|depth| self.operation(root, depth));
        sum.unwrap_or_else(|| LinearExpr::value(bits, root)).offset(offset as i32)
    }

    /// A constant, sum, difference or multiple, with its operands expanded to `depth`.
    pub(super) fn operation(&self, value: Value, depth: u32) -> Option<LinearExpr<Value>> {
        let (bits, part) = (self.width(value)?, |value| self.expand(value, depth));
        Some(match self.definition(value)? {
            InstructionData::UnaryImm { imm, .. } => LinearExpr::constant(bits, imm.bits() as i32),
            InstructionData::Binary { opcode, args: [a, b] } => match opcode {
                Opcode::Iadd => part(a).plus(&part(b), 1),
                Opcode::Isub => part(a).plus(&part(b), -1),
                Opcode::Imul => part(a).times(self.constant(b)? as i32),
                Opcode::Ishl => part(a).times(1 << (self.constant(b)? % bits)),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub(super) fn definition(&self, value: Value) -> Option<InstructionData> {
        self.func.dfg.value_def(value).inst().map(|inst| self.func.dfg.insts[inst])
    }

    /// The parameters that a branch sets, each with its value.
    pub(super) fn passed(
        &self,
        call: &'a BlockCall,
    ) -> impl Iterator<Item = (Value, Value)> + use<'a> {
        let (dfg, pool) = (&self.func.dfg, &self.func.dfg.value_lists);
        let values = call.args(pool).map(|argument| argument.as_value().expect("nothing throws"));
        dfg.block_params(call.block(pool)).iter().copied().zip(values)
    }

    /// What a parameter is given along back edges, or along the other edges.
    pub(crate) fn sources(&self, param: Value, back: bool) -> impl Iterator<Item = Value> {
        let source = |number: u32| Some(self.sources[number.checked_sub(1)? as usize]);
        let all =
            std::iter::successors(source(self.first_sources[param]), move |it| source(it.next));
        all.filter(move |it| it.is_back_edge == back).map(|it| it.value)
    }

    /// What a parameter of a loop's header starts as, if the loop has one way in.
    pub fn initial(&self, param: Value) -> Option<Value> {
        let mut forward = self.sources(param, false);
        forward.next().filter(|_| forward.next().is_none())
    }

    /// The loop whose header has `value` as a parameter.
    pub fn carrying_loop(&self, value: Value) -> Option<Loop> {
        let ValueDef::Param(block, _) = self.func.dfg.value_def(value) else { return None };
        self.cfg.headed_loop(block)
    }

    /// Whether a value is the same in every trip of a loop.
    pub fn is_invariant(&self, value: Value, lp: Loop) -> bool {
        let defining_block = |root| match self.func.dfg.value_def(root) {
            ValueDef::Param(block, _) => Some(block),
            def => self.func.layout.inst_block(def.unwrap_inst()),
        };
        self.offset(value).root.and_then(defining_block).is_none_or(|it| !self.cfg.in_loop(it, lp))
    }

    /// The condition of a block's `brif`, and where it goes if true and if false.
    pub(super) fn branch(&self, block: Block) -> Option<(Value, [Block; 2])> {
        let dfg = &self.func.dfg;
        match dfg.insts[self.func.layout.last_inst(block)?] {
            InstructionData::Brif { arg, blocks, .. } => {
                Some((arg, blocks.map(|call| call.block(&dfg.value_lists))))
            }
            _ => None,
        }
    }
}
