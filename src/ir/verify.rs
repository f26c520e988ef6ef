//! Checks that a function is well-formed SSA.

use super::{Block, Function, Op, Value};
use cranelift_entity::SecondaryMap;

/// What is wrong, and the instruction at fault unless its block is empty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{block} {problem}")]
pub struct Fault {
    pub block: Block,
    pub inst: Option<Value>,
    problem: &'static str,
}

impl Function {
    pub fn verify(&self) -> Result<(), Fault> {
        let cfg = self.cfg();
        let mut def_blocks = SecondaryMap::<Value, Option<Block>>::new();
        for &block in &cfg.order {
            let data = &self.blocks[block];
            let check = |inst, holds: bool, problem| {
                holds.then_some(()).ok_or(Fault { block, inst, problem })
            };
            check(None, !data.insts.is_empty(), "is empty")?;
            data.params.iter().for_each(|&param| def_blocks[param] = Some(block));
            for (index, &inst) in data.insts.iter().enumerate() {
                let (op, is_last) = (self[inst].op, index + 1 == data.insts.len());
                let check = |holds, problem| check(Some(inst), holds, problem);
                let is_listed = !op.is_constant() && !matches!(op, Op::Param | Op::Result);
                check(is_listed && op.is_terminator() == is_last, "has a misplaced instruction")?;
                let passed = data.edges.iter().filter(|_| is_last).flat_map(|edge| &edge.args);
                let is_available = |&arg: &Value| {
                    def_blocks[arg].is_some_and(|def_block| cfg.dominates(def_block, block))
                        || self[arg].op.is_constant()
                };
                let all_available = self[inst].args.iter().chain(passed).all(is_available);
                check(all_available, "uses a value whose definition does not dominate it")?;
                let is_new = |result| def_blocks[result].replace(block).is_none();
                check(self.results(inst).all(is_new), "defines a value again")?;
            }
            let last = self.terminator(block);
            let edges = match self[last].op {
                Op::Jump => 1,
                Op::Branch => 2,
                Op::Switch { .. } | Op::Catch => data.edges.len().max(1),
                _ => 0,
            };
            check(Some(last), edges == data.edges.len(), "has the wrong number of edges")?;
            for edge in &data.edges {
                let ty = |&value: &Value| self[value].ty;
                let fits = edge.args.iter().map(ty).eq(self.blocks[edge.to].params.iter().map(ty));
                check(Some(last), fits, "gives a successor the wrong arguments")?;
            }
        }
        Ok(())
    }
}
