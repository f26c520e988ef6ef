//! Stack memory: fixed slots, shared between allocas that are never live together, and dynamic ones.

use super::operand::Home;
use super::{Builder, Builtin, Values};
use crate::ast::{BlockId, Instruction, LocalId, Operand, Operation, TypeId, Value};
use crate::error::{Result, ensure};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, Opcode, StackSlot, StackSlotData, StackSlotKind};
use cranelift_mcu::ext::Intrinsic;
use cranelift_mcu::target::Isa;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use std::cmp::Reverse;

/// A set of a function's largest allocas. Only as many as it has bits take part in sharing.
type Set = u128;

struct Variable {
    local: LocalId,
    size: u32,
    align: u32,
}

struct Slot {
    size: u32,
    align: u32,
    /// The index of each variable in the slot, and its offset.
    tenants: Vec<(usize, u32)>,
}

impl Builder<'_> {
    /// Gives a place to each alloca of the entry block whose size is constant.
    pub(super) fn allocate_frame(&mut self) -> Result<()> {
        let mut variables = Vec::new();
        for instruction in self.source.body.instructions(BlockId::ENTRY) {
            variables.extend(
                self.fixed_variable(instruction)
                    .map_err(|fault| fault.at(instruction.place.offset))?,
            );
        }
        variables.sort_by_key(|variable| Reverse(variable.size));
        let slots = pack(&variables, &self.conflicts(&variables));
        let total: u64 = slots.iter().map(|slot| u64::from(slot.size)).sum();
        self.unit.layouts.object_size(TypeId::I8, total)?;
        for Slot { size, align, tenants } in slots {
            let slot = self.new_slot(size, align);
            for (index, offset) in tenants {
                self.define_at(variables[index].local, TypeId::POINTER, Home::Stack(slot, offset));
            }
        }
        Ok(())
    }

    pub(super) fn new_slot(&mut self, size: u32, align: u32) -> StackSlot {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, size, align.ilog2() as u8);
        self.cursor.func.create_sized_stack_slot(data)
    }

    fn fixed_variable(&self, instruction: &Instruction<'_>) -> Result<Option<Variable>> {
        let (Some(local), &Operation::Alloca { ty, count, align }) =
            (instruction.result, &instruction.operation)
        else {
            return Ok(None);
        };
        let Some(count) = count.map_or(Some(1), |count| self.unit.number(count)) else {
            return Ok(None);
        };
        let size = self.unit.layouts.object_size(ty, count.try_into().unwrap_or(u64::MAX))?.max(1);
        let align = align.unwrap_or(self.unit.layouts.of(ty)?.align);
        // Word alignment lets an array be copied and filled by words.
        let align = if size >= self.word.bytes() { align.max(self.word.bytes()) } else { align };
        Ok(Some(Variable { local, size, align }))
    }

    /// For each variable that may share, those that are live at some point where it is.
    fn conflicts(&self, variables: &[Variable]) -> Vec<Set> {
        if variables.len() < 2 || self.flow.returns_twice {
            return Vec::new();
        }
        let variables = &variables[..variables.len().min(Set::BITS as usize)];
        let indices: FxHashMap<_, _> =
            variables.iter().enumerate().map(|(index, each)| (each.local, index)).collect();
        let mut markers = SecondaryMap::<BlockId, Vec<(usize, bool)>>::new();
        let mut unmarked = Set::MAX;
        for &block in &self.flow.order {
            for instruction in self.source.body.instructions(block) {
                if let Some((Builtin::Lifetime { starts }, call)) = self.unit.builtin(instruction)
                    && let Some(&Operand { value: Value::Local(local), .. }) = call.arguments.last()
                {
                    if let Some(&index) = indices.get(&local) {
                        markers[block].push((index, starts));
                        unmarked &= !(Set::from(starts) << index);
                    } else if starts && variables.len() < Set::BITS as usize {
                        // The marker is on a derived pointer, so it could be that of any variable.
                        return Vec::new();
                    }
                }
            }
        }

        let mut conflicts = vec![0; variables.len()];
        let mut live_in = SecondaryMap::<BlockId, Set>::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.flow.order {
                let mut live = live_in[block];
                for &(index, starts) in &markers[block] {
                    conflicts[index] |= if starts { live } else { 0 };
                    live = live & !(1 << index) | Set::from(starts) << index;
                }
                for &next in self.flow.successors(self.source.body, block) {
                    changed |= live & !live_in[next] != 0;
                    live_in[next] |= live;
                }
            }
        }
        let with_others = |one: usize| {
            (0..variables.len())
                .filter(|&other| conflicts[other] >> one & 1 != 0)
                .fold(0, |set, other| set | 1 << other)
        };
        let all_of = |one: usize| {
            if unmarked >> one & 1 != 0 {
                Set::MAX
            } else {
                conflicts[one] | with_others(one) | unmarked
            }
        };
        (0..variables.len()).map(all_of).collect()
    }

    pub(super) fn dynamic_alloca(
        &mut self,
        ty: TypeId,
        count: Option<Operand>,
        align: Option<u32>,
    ) -> Result<Values> {
        let element = self.unit.layouts.object_size(ty, 1)?;
        let align = align.unwrap_or(self.unit.layouts.of(ty)?.align);
        ensure!(align.ilog2() < self.word.bits(), "this alignment is too large");
        let size = match count {
            Some(count) => {
                let count = self.word_of(count, false)?;
                self.scale(count, element.into())
            }
            None => self.int(self.word, element.into()),
        };
        let stack_align = if matches!(self.target.isa(), Isa::Arm(_)) { 8 } else { 2 };
        let slack = align.saturating_sub(stack_align).into();
        let size = self.add_constant(size, slack);
        let mut address: ir::Value = self.intrinsic_value(Intrinsic::Alloca, &[size], self.word);
        if slack > 0 {
            address = self.add_constant(address, slack);
            address = self.binary_with(Opcode::Band, address, !u128::from(align - 1));
        }
        Ok(smallvec![address])
    }
}

/// Puts each variable, largest first, in the first gap that it fits, or else in a new slot.
fn pack(variables: &[Variable], conflicts: &[Set]) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for (index, variable) in variables.iter().enumerate() {
        let gap = conflicts.get(index).and_then(|conflicts| {
            slots.iter_mut().find_map(|slot| {
                let mut offset = 0u32;
                for &(other, start) in
                    slot.tenants.iter().filter(|&&(other, _)| conflicts >> other & 1 != 0)
                {
                    if offset.saturating_add(variable.size) > start {
                        offset = offset.max(
                            (start + variables[other].size)
                                .checked_next_multiple_of(variable.align)?,
                        );
                    }
                }
                (offset.saturating_add(variable.size) <= slot.size).then_some((slot, offset))
            })
        });
        match gap {
            Some((slot, offset)) => {
                slot.align = slot.align.max(variable.align);
                let position = slot.tenants.partition_point(|&(_, start)| start <= offset);
                slot.tenants.insert(position, (index, offset));
            }
            None => slots.push(Slot {
                size: variable.size,
                align: variable.align,
                tenants: vec![(index, 0)],
            }),
        }
    }
    slots
}
