//! Checks that a function is well-formed SSA.

use super::{Block, Function, Op, Value};
use cranelift_entity::SecondaryMap;

impl Function {
    /// Says what is wrong, if anything is.
    pub fn verify(&self) -> Result<(), String> {
        let cfg = self.cfg();
        let mut defined_in = SecondaryMap::<Value, Option<Block>>::new();
        for &block in &cfg.order {
            let data = &self.blocks[block];
            let available = |defined_in: &SecondaryMap<_, _>, arg: Value| {
                let dominates = Option::is_some_and(defined_in[arg], |def_block| {
                    cfg.dominates(def_block, block)
                });
                (dominates || self[arg].op.is_constant())
                    .then_some(())
                    .ok_or_else(|| format!("{block} uses {arg} before it is defined"))
            };
            data.params.iter().for_each(|&param| defined_in[param] = Some(block));
            for (index, &inst) in data.insts.iter().enumerate() {
                let op = self[inst].op;
                let misplaced = op.is_constant() || matches!(op, Op::Param | Op::Result);
                if misplaced || op.is_terminator() != (index + 1 == data.insts.len()) {
                    return Err(format!("{inst} is out of place in {block}"));
                }
                self[inst].args.iter().try_for_each(|&arg| available(&defined_in, arg))?;
                if self.results(inst).any(|result| defined_in[result].replace(block).is_some()) {
                    return Err(format!("{inst} is defined twice"));
                }
            }
            let edges = match data.insts.last().map(|&inst| self[inst].op) {
                None => return Err(format!("{block} is empty")),
                Some(Op::Jump) => 1,
                Some(Op::Branch) => 2,
                Some(Op::Switch { .. } | Op::Catch) => data.edges.len(),
                Some(_) => 0,
            };
            if edges != data.edges.len() {
                return Err(format!("{block} has the wrong number of edges"));
            }
            for edge in &data.edges {
                edge.args.iter().try_for_each(|&arg| available(&defined_in, arg))?;
                let ty = |&value: &Value| self[value].ty;
                if !edge.args.iter().map(ty).eq(self.blocks[edge.to].params.iter().map(ty)) {
                    return Err(format!("{block} gives {} the wrong arguments", edge.to));
                }
            }
        }
        Ok(())
    }
}
