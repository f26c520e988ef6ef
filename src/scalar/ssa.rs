//! Builds pruned SSA form for variables, as Cytron and others do: a block gets a parameter if it is
//! in the iterated dominance frontier of the writes, and the variable is live there.
//!
//! A variable that has not been written reads as zero, so that all its uses agree.

use crate::analysis::Cfg;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64};
use cranelift_codegen::ir::{
    Block, Function, InstBuilder, InstructionData, JumpTable, JumpTables, Type, Value,
    ValueListPool, types,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Each block's new parameters, with their variables.
pub(super) type Params = SecondaryMap<Block, SmallVec<[(usize, Value); 2]>>;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Read,
    Write(Value),
}

#[derive(Default)]
struct Variable {
    ty: Type,
    /// The blocks that write it, and those that read it before that.
    writers: Vec<Block>,
    readers: Vec<Block>,
}

#[derive(Default)]
pub(super) struct Variables {
    variables: Vec<Variable>,
    /// For each block in order: a variable, a value, and whether that is written or stands for a read.
    steps: SecondaryMap<Block, Vec<(usize, Value, bool)>>,
}

impl Variables {
    pub fn add(&mut self, ty: Type) -> usize {
        self.variables.push(Variable { ty, ..Variable::default() });
        self.variables.len() - 1
    }

    /// Notes an access, and gives its value. A block's accesses must come together and in order.
    pub fn step(&mut self, func: &mut Function, block: Block, index: usize, step: Step) -> Value {
        let variable = &mut self.variables[index];
        let is_written = variable.writers.last() == Some(&block);
        let value = match step {
            Step::Write(value) => {
                variable.writers.extend((!is_written).then_some(block));
                value
            }
            Step::Read => {
                variable.readers.extend((!is_written).then_some(block));
                // A value that nothing defines, until it becomes an alias.
                let value = func.dfg.append_block_param(block, variable.ty);
                func.dfg.remove_block_param(value);
                value
            }
        };
        self.steps[block].push((index, value, matches!(step, Step::Write(_))));
        value
    }

    /// Each read becomes an alias.
    pub fn build(self, func: &mut Function, cfg: &Cfg<Block>) -> Params {
        let params = self.add_params(func, cfg);
        let mut current: Vec<Option<Value>> = vec![None; self.variables.len()];
        let (mut undo, mut scopes) = (Vec::new(), Vec::<(Block, usize)>::new());
        let mut zeros = FxHashMap::default();
        let mut or_zero = |func: &mut Function, value: Option<Value>, index: usize| {
            let ty = self.variables[index].ty;
            value.unwrap_or_else(|| *zeros.entry(ty).or_insert_with(|| zero(func, ty)))
        };
        for block in cfg.dominator_preorder() {
            while let Some((_, mark)) = scopes.pop_if(|it| !cfg.dominates(it.0, block)) {
                undo.drain(mark..).rev().for_each(|(index, old): (usize, _)| current[index] = old);
            }
            scopes.push((block, undo.len()));
            let arrivals = params[block].iter().map(|&(index, param)| (index, param, true));
            for (index, value, is_write) in arrivals.chain(self.steps[block].iter().copied()) {
                if is_write {
                    undo.push((index, current[index].replace(value)));
                } else {
                    let known = or_zero(func, current[index], index);
                    func.dfg.change_to_alias(value, known);
                }
            }
            let last = func.layout.last_inst(block).expect("a block has a terminator");
            for edge in 0..crate::analysis::destinations(func, last).len() {
                let to =
                    crate::analysis::destinations(func, last)[edge].block(&func.dfg.value_lists);
                for &(index, _) in &params[to] {
                    let (value, dfg) =
                        (or_zero(func, current[index], index), &mut func.stencil.dfg);
                    let calls = dfg.insts[last]
                        .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
                    calls[edge].append_argument(value, &mut dfg.value_lists);
                }
            }
        }
        params
    }

    fn add_params(&self, func: &mut Function, cfg: &Cfg<Block>) -> Params {
        let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
        for &join in cfg.order.iter().filter(|&&it| cfg.preds(it).len() > 1) {
            for &pred in cfg.preds(join) {
                let mut above = pred;
                while above != cfg.idom(join) && frontiers[above].last() != Some(&join) {
                    frontiers[above].push(join);
                    above = cfg.idom(above);
                }
            }
        }
        let mut params = SecondaryMap::<Block, SmallVec<_>>::new();
        // For each block, the last variable that it writes, that is live in it, and that it joins.
        let [mut writes, mut live, mut joins] =
            [(); 3].map(|()| SecondaryMap::with_default(usize::MAX));
        for (index, variable) in
            self.variables.iter().enumerate().filter(|it| !it.1.readers.is_empty())
        {
            variable.writers.iter().for_each(|&block| writes[block] = index);
            let mut work = variable.readers.clone();
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut live[block], index) != index {
                    work.extend(cfg.preds(block).iter().filter(|&&pred| writes[pred] != index));
                }
            }
            work.extend(&variable.writers);
            while let Some(block) = work.pop() {
                for &join in frontiers[block].iter().filter(|&&join| live[join] == index) {
                    if std::mem::replace(&mut joins[join], index) != index {
                        params[join].push((index, func.dfg.append_block_param(join, variable.ty)));
                        work.push(join);
                    }
                }
            }
        }
        params
    }
}

/// Adds an argument to each edge from one block to another.
pub(super) fn pass(func: &mut Function, from: Block, to: Block, value: Value) {
    let (last, dfg) = (super::cfg::terminator(func, from), &mut func.stencil.dfg);
    for call in
        dfg.insts[last].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
    {
        if call.block(&dfg.value_lists) == to {
            call.append_argument(value, &mut dfg.value_lists);
        }
    }
}

/// Gives each `br_table` and `try_call` a table of its own, so that it can pass values of its own.
pub(super) fn unshare_tables(func: &mut Function) {
    let (mut seen, func) = (SecondaryMap::<_, bool>::new(), &mut func.stencil);
    let (mut seen_handlers, dfg) = (SecondaryMap::<_, bool>::new(), &mut func.dfg);
    for last in func.layout.blocks().filter_map(|block| func.layout.last_inst(block)) {
        match &mut dfg.insts[last] {
            InstructionData::BranchTable { table, .. } if seen[*table] => {
                *table = clone_table(&mut dfg.jump_tables, *table, &mut dfg.value_lists);
            }
            InstructionData::BranchTable { table, .. } => seen[*table] = true,
            InstructionData::TryCall { exception, .. }
            | InstructionData::TryCallIndirect { exception, .. }
                if std::mem::replace(&mut seen_handlers[*exception], true) =>
            {
                let copy = dfg.exception_tables[*exception].deep_clone(&mut dfg.value_lists);
                *exception = dfg.exception_tables.push(copy);
            }
            _ => {}
        }
    }
}

pub(super) fn clone_table(
    tables: &mut JumpTables,
    table: JumpTable,
    pool: &mut ValueListPool,
) -> JumpTable {
    let mut data = tables[table].clone();
    data.all_branches_mut().iter_mut().for_each(|call| *call = call.deep_clone(pool));
    tables.push(data)
}

fn zero(func: &mut Function, ty: Type) -> Value {
    let entry = func.layout.entry_block().expect("a function has an entry");
    let mut cursor = FuncCursor::new(func).at_first_insertion_point(entry);
    match ty {
        types::F16 => cursor.ins().f16const(Ieee16::with_bits(0)),
        types::F32 => cursor.ins().f32const(Ieee32::with_bits(0)),
        types::F64 => cursor.ins().f64const(Ieee64::with_bits(0)),
        types::I128 => {
            let half = cursor.ins().iconst(types::I64, 0);
            cursor.ins().uextend(ty, half)
        }
        _ if ty.is_int() => cursor.ins().iconst(ty, 0),
        _ => {
            let bytes = cursor.func.dfg.constants.insert(vec![0; ty.bytes() as usize].into());
            if ty.is_vector() {
                cursor.ins().vconst(ty, bytes)
            } else {
                cursor.ins().f128const(bytes)
            }
        }
    }
}
