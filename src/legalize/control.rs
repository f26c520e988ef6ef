//! Blocks, branches and traps.

use super::Legalizer;
use super::multiword::join;
use super::operand::Operand;
use crate::ir::{Block, Edge, Op, Value, Values};
use crate::target::model::Goal;
use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, SourceLoc, TrapCode};

pub(super) fn edge(to: Block, args: &[Value]) -> Edge {
    Edge { to, args: Values::from_slice(args) }
}

impl Legalizer<'_> {
    /// A block that is as cold as the current one.
    pub(super) fn new_block(&mut self) -> Block {
        let block = self.b.new_block();
        self.b.func.blocks[block].cold = self.b.func.blocks[self.b.block()].cold;
        block
    }

    pub(super) fn jump(&mut self, to: Block, args: &[Value]) {
        self.b.terminate(Op::Jump, &[], [edge(to, args)]);
    }

    pub(super) fn branch(&mut self, condition: Value, nonzero: Edge, zero: Edge) {
        self.b.terminate(Op::Branch, &[condition], [nonzero, zero]);
    }

    /// A new block with parameters for values like these.
    fn block_taking(&mut self, values: &[Value]) -> (Block, Values) {
        let block = self.new_block();
        (
            block,
            values
                .iter()
                .map(|&value| self.b.func.add_param(block, self.b.func[value].ty))
                .collect(),
        )
    }

    /// What `nonzero` or `zero` gives. Only the one that `condition` picks is run.
    pub(super) fn if_else(
        &mut self,
        condition: Value,
        nonzero: impl FnOnce(&mut Self) -> Values,
        zero: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let [first, second] = [(); 2].map(|()| self.new_block());
        self.branch(condition, edge(first, &[]), edge(second, &[]));
        self.b.switch_to(first);
        let values = nonzero(self);
        let (done, results) = self.block_taking(&values);
        self.jump(done, &values);
        self.b.switch_to(second);
        let values = zero(self);
        self.jump(done, &values);
        self.b.switch_to(done);
        results
    }

    /// What `change` gives if `condition` is nonzero, and else `unchanged`.
    pub(super) fn if_then(
        &mut self,
        condition: Value,
        unchanged: &[Value],
        change: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        self.if_else(condition, change, |_| unchanged.into())
    }

    /// Applies `step` to `state` a number of times that is not zero.
    pub(super) fn do_times(
        &mut self,
        times: Value,
        state: &[Value],
        step: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Values {
        let start = join(&[times], state);
        let ((head, params), done) = (self.block_taking(&start), self.new_block());
        self.jump(head, &start);
        self.b.switch_to(head);
        let state = step(self, &params[1..]);
        let left = self.op_constant(Op::Sub, params[0], 1);
        self.branch(left, edge(head, &join(&[left], &state)), edge(done, &[]));
        self.b.switch_to(done);
        state
    }

    /// The edge for a CLIF branch's target. `results` are those of a `try_call`, or its payload.
    pub(super) fn edge_to(&mut self, target: BlockCall, results: &[Operand]) -> Edge {
        let pool = &self.clif.dfg.value_lists;
        let mut args = Values::new();
        for arg in target.args(pool) {
            match arg {
                BlockArg::Value(value) => args.extend(self.get(value).parts),
                BlockArg::TryCallRet(index) | BlockArg::TryCallExn(index) => {
                    args.extend_from_slice(&results[index as usize].parts)
                }
            }
        }
        Edge { to: self.block_for(target.block(pool)), args }
    }

    fn block_for(&mut self, original: clif::Block) -> Block {
        if let Some(block) = self.blocks[original].expand() {
            return block;
        }
        let block = self.b.new_block();
        self.b.func.blocks[block].cold = self.clif.layout.is_cold(original);
        for &param in self.clif.dfg.block_params(original) {
            let (ty, count) = self.parts_of(self.clif.dfg.value_type(param));
            let parts: Values = (0..count).map(|_| self.b.func.add_param(block, ty)).collect();
            self.set(param, &parts);
        }
        self.blocks[original] = block.into();
        self.pending.push(original);
        block
    }

    /// Jumps along one of CLIF's edges.
    pub(super) fn take(&mut self, target: BlockCall) {
        let edge = self.edge_to(target, &[]);
        self.b.terminate(Op::Jump, &[], [edge]);
    }

    pub(super) fn trap_if(&mut self, condition: Value, code: TrapCode) {
        if !self.is_zero(condition) {
            let (trap, rest) = (self.trap_block(code), self.new_block());
            self.branch(condition, edge(trap, &[]), edge(rest, &[]));
            self.b.switch_to(rest);
        }
    }

    /// The second condition is tested only when the first, which is rare, holds.
    pub(super) fn trap_if_both(&mut self, first: Value, second: Value, code: TrapCode) {
        let (trap, test, rest) = (self.trap_block(code), self.new_block(), self.new_block());
        self.branch(first, edge(test, &[]), edge(rest, &[]));
        self.b.switch_to(test);
        self.branch(second, edge(trap, &[]), edge(rest, &[]));
        self.b.switch_to(rest);
    }

    /// Optimised code has one such block for each code, which then has no single source location.
    fn trap_block(&mut self, code: TrapCode) -> Block {
        if let Some(&(_, block)) = self.traps.iter().find(|&&(other, _)| other == code) {
            let trap = self.b.func.terminator(block);
            if self.b.func[trap].location != self.b.location {
                self.b.func[trap].location = SourceLoc::default();
            }
            return block;
        }
        let block = self.b.new_block();
        let trap = self.b.func.add_tuple(Op::Trap { code }, &[], &[], self.b.location);
        self.b.func.blocks[block].insts.push(trap);
        self.b.func.blocks[block].cold = true;
        if self.model.goal != Goal::None && !self.extensions.no_merge {
            self.traps.push((code, block));
        }
        block
    }
}
