//! The shape of one function: dominators, loops, and how its values derive from each other.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{
    Block, BlockArg, BlockCall, Function, Inst, InstructionData, Opcode, Value, ValueDef,
};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use smallvec::SmallVec;

/// A value as `root + offset`, modulo 2^32. A constant has no root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Offset {
    pub root: Option<Value>,
    pub offset: u32,
}

/// A value that a branch gives to a block's parameter.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub value: Value,
    /// Whether the branch goes back to the start of a loop.
    pub back: bool,
}

pub(super) struct Flow {
    pub cfg: ControlFlowGraph,
    pub dominators: DominatorTree,
    pub loops: LoopAnalysis,
    /// The dominator tree from the top down, with depths. A block follows all its forward predecessors.
    pub order: Vec<(Block, usize)>,
    pub sources: SecondaryMap<Value, SmallVec<[Source; 2]>>,
    offsets: SecondaryMap<Value, Option<Offset>>,
}

pub(super) fn destinations(func: &Function, inst: Inst) -> &[BlockCall] {
    func.dfg.insts[inst].branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables)
}

/// The parameters that a branch sets, each with its value.
pub(super) fn passed<'a>(
    func: &'a Function,
    call: &'a BlockCall,
) -> impl Iterator<Item = (Value, Value)> + 'a {
    let pool = &func.dfg.value_lists;
    let values =
        call.args(pool).map(|argument: BlockArg| argument.as_value().expect("nothing throws"));
    func.dfg.block_params(call.block(pool)).iter().copied().zip(values)
}

pub(super) fn definition(func: &Function, value: Value) -> Option<InstructionData> {
    func.dfg.value_def(value).inst().map(|inst| func.dfg.insts[inst])
}

pub(super) fn defining_block(func: &Function, value: Value) -> Block {
    match func.dfg.value_def(value) {
        ValueDef::Param(block, _) => block,
        def => func.layout.inst_block(def.unwrap_inst()).expect("a value in use is in the layout"),
    }
}

impl Flow {
    /// The function must have no aliases and no unreachable blocks.
    pub fn of(func: &Function) -> Self {
        let cfg = ControlFlowGraph::with_function(func);
        let dominators = DominatorTree::with_function(func, &cfg);
        let mut loops = LoopAnalysis::new();
        loops.compute(func, &cfg, &dominators);

        let mut children = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
        for &block in dominators.cfg_postorder() {
            dominators.idom(block).into_iter().for_each(|parent| children[parent].push(block));
        }
        let (mut order, mut pending) =
            (Vec::new(), Vec::from_iter(func.layout.entry_block().map(|b| (b, 0))));
        while let Some((block, depth)) = pending.pop() {
            order.push((block, depth));
            pending.extend(children[block].iter().map(|&child| (child, depth + 1)));
        }

        let (sources, offsets) = Default::default();
        let mut flow = Self { cfg, dominators, loops, order, sources, offsets };
        for index in 0..flow.order.len() {
            let from = flow.order[index].0;
            for inst in func.layout.block_insts(from) {
                if let Some(offset) = flow.as_offset(func, inst) {
                    flow.offsets[func.dfg.first_result(inst)] = Some(offset);
                }
                for call in destinations(func, inst) {
                    let back =
                        flow.dominators.block_dominates(call.block(&func.dfg.value_lists), from);
                    passed(func, call).for_each(|(param, value)| {
                        flow.sources[param].push(Source { value, back })
                    });
                }
            }
        }
        flow
    }

    fn as_offset(&self, func: &Function, inst: Inst) -> Option<Offset> {
        let moved = |from, by: u32| {
            let Offset { root, offset } = self.offset(from);
            Offset { root, offset: offset.wrapping_add(by) }
        };
        let offset = match func.dfg.insts[inst] {
            InstructionData::UnaryImm { imm, .. } => {
                Offset { root: None, offset: imm.bits() as u32 }
            }
            InstructionData::Binary { opcode: Opcode::Iadd, args: [a, b] } => self
                .constant(b)
                .map(|by| moved(a, by))
                .or_else(|| self.constant(a).map(|by| moved(b, by)))?,
            InstructionData::Binary { opcode: Opcode::Isub, args: [a, b] } => {
                moved(a, self.constant(b)?.wrapping_neg())
            }
            _ => return None,
        };
        (func.dfg.ctrl_typevar(inst) == I32).then_some(offset)
    }

    pub fn offset(&self, value: Value) -> Offset {
        self.offsets[value].unwrap_or(Offset { root: Some(value), offset: 0 })
    }

    pub fn constant(&self, value: Value) -> Option<u32> {
        self.offsets[value].filter(|it| it.root.is_none()).map(|it| it.offset)
    }

    /// Whether a value is the same on every turn of a loop.
    pub fn is_invariant(&self, func: &Function, value: Value, within: Loop) -> bool {
        self.offset(value)
            .root
            .is_none_or(|root| !self.loops.is_in_loop(defining_block(func, root), within))
    }

    /// What a parameter of a loop's first block starts as, if the loop has one way in.
    pub fn initial(&self, param: Value) -> Option<Value> {
        let mut forward = self.sources[param].iter().filter(|source| !source.back);
        forward.next().filter(|_| forward.next().is_none()).map(|source| source.value)
    }

    /// Tests that every complete turn of a loop passes: each condition, and the truth that stays.
    pub fn exit_tests(&self, func: &Function, of: Loop) -> SmallVec<[(Value, bool); 2]> {
        /// A longer search would make deep nests of loops quadratic.
        const MOST_BLOCKS: usize = 64;
        let header = self.loops.loop_header(of);
        let inside = |block| self.loops.is_in_loop(block, of);
        let latches: SmallVec<[_; 2]> =
            self.cfg.pred_iter(header).map(|it| it.block).filter(|&it| inside(it)).collect();
        std::iter::successors(latches.first().copied(), |&block| self.dominators.idom(block))
            .take_while(|&block| inside(block))
            .take(MOST_BLOCKS)
            .filter(|&block| {
                latches.iter().all(|&latch| self.dominators.block_dominates(block, latch))
            })
            .filter_map(|block| match func.dfg.insts[func.layout.last_inst(block)?] {
                InstructionData::Brif { arg, blocks, .. } => {
                    let [then, otherwise] =
                        blocks.map(|call| inside(call.block(&func.dfg.value_lists)));
                    (then != otherwise).then_some((arg, then))
                }
                _ => None,
            })
            .collect()
    }
}
