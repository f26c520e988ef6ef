//! Copies blocks, and restores SSA form once their edges have been led where they should go.
//!
//! Each value of a copied block becomes a variable that the block and its copies write. So a copy
//! goes on naming the originals of other blocks' values, until [`Duplicator::finish`].

use super::instructions;
use super::ssa::{Step, Variables};
use crate::analysis::Cfg;
use crate::analysis::value_ranges::remove_unreachable;
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value, ValueDef};
use rustc_hash::FxHashMap;

/// The copies that have been made in one function.
#[derive(Default)]
pub struct Duplicator {
    /// Each value that has been copied, and then its copy.
    pub values: Vec<[Value; 2]>,
    /// Each instruction that has been copied, and then its copy.
    pub instructions: Vec<[Inst; 2]>,
}

impl Duplicator {
    /// A copy of an original block, with the same successors.
    pub fn copy(&mut self, func: &mut Function, block: Block) -> Block {
        let func = &mut func.stencil;
        let (copy, mut values) = (func.dfg.make_block(), FxHashMap::default());
        func.layout.append_block(copy);
        if func.layout.is_cold(block) {
            func.layout.set_cold(copy);
        }
        for param in func.dfg.block_params(block).to_vec() {
            let ty = func.dfg.value_type(param);
            values.insert(param, func.dfg.append_block_param(copy, ty));
        }
        for inst in Vec::from_iter(func.layout.block_insts(block)) {
            let clone = func.dfg.clone_inst(inst);
            if let InstructionData::BranchTable { table, .. } = &mut func.dfg.insts[clone] {
                *table = super::ssa::clone_table(
                    &mut func.dfg.jump_tables,
                    *table,
                    &mut func.dfg.value_lists,
                );
            }
            func.layout.append_inst(clone, copy);
            func.srclocs[clone] = func.srclocs[inst];
            func.dfg.map_inst_values(clone, |value| values.get(&value).copied().unwrap_or(value));
            let results = |inst| func.dfg.inst_results(inst).iter().copied();
            values.extend(results(inst).zip(results(clone)));
            self.instructions.push([inst, clone]);
        }
        self.values.extend(values.into_iter().map(<[Value; 2]>::from));
        copy
    }

    /// Copies blocks whose edges to each other lead to the copies. Those to the first block do only
    /// if the copy `is_cycle`.
    pub fn copy_region(
        &mut self,
        func: &mut Function,
        blocks: &[Block],
        is_cycle: bool,
    ) -> Vec<Block> {
        let copies: Vec<_> = blocks.iter().map(|&block| self.copy(func, block)).collect();
        let pairs = blocks.iter().copied().zip(copies.iter().copied());
        let targets: FxHashMap<_, _> = pairs.skip(usize::from(!is_cycle)).collect();
        copies.iter().for_each(|&copy| redirect(func, copy, |to| targets.get(&to).copied()));
        copies
    }

    /// Gives each use the definition that reaches it, and removes blocks that nothing leads to.
    pub fn finish(&mut self, func: &mut Function) {
        let cfg = Cfg::of(func);
        let home = |func: &Function, value| match func.dfg.value_def(value) {
            ValueDef::Param(block, _) => Some(block),
            definition => func.layout.inst_block(definition.unwrap_inst()),
        };
        self.values.sort_unstable();
        let (mut variables, mut numbers) = (Variables::default(), FxHashMap::default());
        for copies in self.values.chunk_by(|a, b| a[0] == b[0]) {
            let original = copies[0][0];
            let variable = variables.add(func.dfg.value_type(original));
            numbers.insert(original, (variable, home(func, original)));
            for value in copies.iter().map(|pair| pair[1]).chain([original]) {
                if let Some(block) = home(func, value).filter(|&block| cfg.is_reachable(block)) {
                    variables.step(func, block, variable, Step::Write(value));
                }
            }
        }
        remove_unreachable(func, &cfg);
        for inst in Vec::from_iter(instructions(func)) {
            let block = func.layout.inst_block(inst);
            let variable = |value| numbers.get(&value).filter(|it| it.1 != block).map(|it| it.0);
            if let Some(block) =
                block.filter(|_| func.dfg.inst_values(inst).any(|it| variable(it).is_some()))
            {
                let old = Vec::from_iter(func.dfg.inst_values(inst));
                let read = |value| match (variable(value), func.dfg.value_def(value).inst()) {
                    (None, _) => value,
                    // A constant stays one: some operands must be.
                    (_, Some(original)) if is_constant(func, original) => {
                        let copy = func.dfg.clone_inst(original);
                        func.layout.insert_inst(copy, inst);
                        func.dfg.first_result(copy)
                    }
                    (Some(variable), _) => variables.step(func, block, variable, Step::Read),
                };
                let new = Vec::from_iter(old.into_iter().map(read));
                func.dfg.overwrite_inst_values(inst, new.into_iter());
            }
        }
        variables.build(func, &cfg);
    }
}

fn is_constant(func: &Function, inst: Inst) -> bool {
    use Opcode::*;
    matches!(func.dfg.insts[inst].opcode(), Iconst | FuncAddr | SymbolValue | StackAddr)
}

/// Leads some of a block's edges elsewhere, with the same arguments.
pub fn redirect(func: &mut Function, block: Block, mut target: impl FnMut(Block) -> Option<Block>) {
    let (last, dfg) =
        (func.layout.last_inst(block).expect("a block has a terminator"), &mut func.stencil.dfg);
    for call in
        dfg.insts[last].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
    {
        if let Some(to) = target(call.block(&dfg.value_lists)) {
            call.set_block(to, &mut dfg.value_lists);
        }
    }
}
