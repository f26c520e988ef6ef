//! Where a function's locals are kept.
//!
//! SSA construction takes time and memory for each variable in each block. So where there are many
//! locals, only the busiest of those that live across joins become variables, and the others of
//! them stay in the frame. One that is never mentioned costs nothing.

use super::{Translator, VALID};
use crate::types;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, StackSlot, StackSlotData, StackSlotKind, Type, Value};
use cranelift_frontend::Variable;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use wasmparser::{FunctionBody, Operator};

/// How many variables any function may have.
const VARIABLES: usize = 128;

/// One with few blocks may have more: this many pairs of a variable and a block for each byte.
const PAIRS_PER_BYTE: usize = 2;

#[derive(Clone, Copy)]
pub(super) enum Local {
    Variable(Variable),
    /// The latest value, of a local that is always set between a join and a use.
    Temporary(Value),
    Slot(StackSlot, Type),
}

#[derive(Default)]
struct Usage {
    mentions: u32,
    /// How many joins came before it was last set.
    set_after: u32,
    crosses_join: bool,
}

/// How each local is used, and about how many blocks there will be.
fn summary(body: &FunctionBody) -> (BTreeMap<u32, Usage>, usize) {
    use Operator::*;
    let (mut usages, mut joins, mut blocks) = (BTreeMap::<u32, Usage>::new(), 0, 0);
    for operator in body.get_operators_reader().expect(VALID) {
        match operator.expect(VALID) {
            LocalGet { local_index } => {
                let usage = usages.entry(local_index).or_default();
                usage.mentions += 1;
                usage.crosses_join |= usage.set_after != joins;
            }
            LocalSet { local_index } | LocalTee { local_index } => {
                let usage = usages.entry(local_index).or_default();
                (usage.mentions, usage.set_after) = (usage.mentions + 1, joins);
            }
            Loop { .. } | Else | End => joins += 1,
            BrIf { .. } | If { .. } | Call { .. } | CallIndirect { .. } => blocks += 1,
            BrTable { targets } => blocks += targets.len() as usize,
            _ => {}
        }
    }
    (usages, blocks + joins as usize)
}

impl Translator<'_, '_> {
    pub(super) fn declare_locals(&mut self, body: &FunctionBody, arguments: &[Value]) {
        // Locals that start with one value, by the index at which they end.
        let mut runs: Vec<(u32, Value)> = (1..).zip(arguments.iter().copied()).collect();
        let mut count = runs.len() as u32;
        for locals in body.get_locals_reader().expect(VALID) {
            let (more, ty) = locals.expect(VALID);
            count += more;
            runs.push((count, self.zero(types::clif(ty))));
        }
        let initial = |index: u32| runs[runs.partition_point(|run| run.0 <= index)].1;
        if count as usize <= VARIABLES {
            return (0..count).for_each(|index| self.declare(index, initial(index), true));
        }
        let (usages, blocks) = summary(body);
        let variables = VARIABLES.max(PAIRS_PER_BYTE * body.as_bytes().len() / blocks);
        let mut usages = Vec::from_iter(usages);
        usages.sort_by_key(|(_, usage)| Reverse((usage.crosses_join, usage.mentions)));
        for (rank, (index, usage)) in usages.into_iter().enumerate() {
            if usage.crosses_join {
                self.declare(index, initial(index), rank < variables);
            } else {
                self.locals.insert(index, Local::Temporary(initial(index)));
            }
        }
    }

    fn declare(&mut self, index: u32, value: Value, is_variable: bool) {
        let ty = self.type_of(value);
        let local = if is_variable {
            Local::Variable(self.e.b.declare_var(ty))
        } else {
            let most = if self.e.env.target.pointer_type() == I32 { 8 } else { 2 };
            let alignment = ty.bytes().min(most).ilog2() as u8;
            let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, ty.bytes(), alignment);
            Local::Slot(self.e.b.create_sized_stack_slot(slot), ty)
        };
        self.locals.insert(index, local);
        self.set_local(index, value);
    }

    pub(super) fn local(&mut self, index: u32) -> Value {
        match self.locals[&index] {
            Local::Variable(variable) => self.e.b.use_var(variable),
            Local::Temporary(value) => value,
            Local::Slot(slot, ty) => {
                let address = self.e.b.ins().stack_addr(I32, slot, 0);
                self.e.load(ty, address, 0)
            }
        }
    }

    pub(super) fn set_local(&mut self, index: u32, value: Value) {
        match self.locals[&index] {
            Local::Variable(variable) => self.e.b.def_var(variable, value),
            Local::Temporary(_) => drop(self.locals.insert(index, Local::Temporary(value))),
            Local::Slot(slot, _) => {
                let address = self.e.b.ins().stack_addr(I32, slot, 0);
                self.e.store(value, address, 0);
            }
        }
    }
}
