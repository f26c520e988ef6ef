//! Loads, stores and the other operators on memories.

use super::Translator;
use crate::emit::{Alignment, Site, memory_flags};
use crate::program::{Constant, Routine};
use crate::{Trap, glue};
use cranelift_codegen::ir::types::{F32, F64, I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Opcode, Type, Value};
use cranelift_mcu::ext::Intrinsic;
use wasmparser::{MemArg, MemArgTarget, Operator};

fn memory_of(memarg: MemArg) -> u32 {
    match memarg.target {
        MemArgTarget::Memory(memory) => memory,
        MemArgTarget::Array(_) => unreachable!("arrays do not validate"),
    }
}

impl Translator<'_, '_> {
    pub(super) fn memory(&mut self, operator: &Operator) -> bool {
        use Opcode::{Sextend, Uextend};
        use Operator::*;
        match *operator {
            I32Load { memarg } => self.push_load(memarg, I32),
            I64Load { memarg } => self.push_load(memarg, I64),
            F32Load { memarg } => self.push_load(memarg, F32),
            F64Load { memarg } => self.push_load(memarg, F64),
            V128Load { memarg } => self.push_load(memarg, I8X16),
            I32Load8S { memarg } => self.extending_load(memarg, I8, Sextend, I32),
            I32Load8U { memarg } => self.extending_load(memarg, I8, Uextend, I32),
            I32Load16S { memarg } => self.extending_load(memarg, I16, Sextend, I32),
            I32Load16U { memarg } => self.extending_load(memarg, I16, Uextend, I32),
            I64Load8S { memarg } => self.extending_load(memarg, I8, Sextend, I64),
            I64Load8U { memarg } => self.extending_load(memarg, I8, Uextend, I64),
            I64Load16S { memarg } => self.extending_load(memarg, I16, Sextend, I64),
            I64Load16U { memarg } => self.extending_load(memarg, I16, Uextend, I64),
            I64Load32S { memarg } => self.extending_load(memarg, I32, Sextend, I64),
            I64Load32U { memarg } => self.extending_load(memarg, I32, Uextend, I64),

            I32Store { memarg }
            | I64Store { memarg }
            | F32Store { memarg }
            | F64Store { memarg }
            | V128Store { memarg } => {
                let value = self.pop();
                self.store(memarg, value);
            }
            I32Store8 { memarg } | I64Store8 { memarg } => self.truncating_store(memarg, I8),
            I32Store16 { memarg } | I64Store16 { memarg } => self.truncating_store(memarg, I16),
            I64Store32 { memarg } => self.truncating_store(memarg, I32),

            MemorySize { mem } => self.stack.push(glue::memory_pages(self.e, mem)),
            MemoryGrow { mem } => self.call_routine(Routine::MemoryGrow(mem), 1),
            MemoryFill { mem } => {
                // Arm's helper takes the length before the byte.
                let top = self.stack.len() - 1;
                self.stack.swap(top - 1, top);
                self.call_routine(Routine::MemoryFill(mem), 3)
            }
            MemoryCopy { dst_mem, src_mem } => {
                self.call_routine(Routine::MemoryCopy { to: dst_mem, from: src_mem }, 3);
            }
            MemoryInit { data_index, mem } => self.memory_init(data_index, mem),
            DataDrop { data_index } => {
                self.drop_segment(self.e.env.layout.data[data_index as usize])
            }
            _ => return false,
        }
        true
    }

    /// Loads from the address on top of the stack.
    pub(super) fn load(&mut self, memarg: MemArg, ty: Type) -> Value {
        let (index, flags) = (self.pop(), memory_flags(self.e.b.func));
        let value = self.e.b.ins().load(ty, flags, index, memarg.offset as i32);
        let load = self.e.b.func.dfg.value_def(value).unwrap_inst();
        self.e.sites[load] = self.access(memarg, ty);
        value
    }

    /// Stores to the address on top of the stack.
    pub(super) fn store(&mut self, memarg: MemArg, value: Value) {
        let (index, flags) = (self.pop(), memory_flags(self.e.b.func));
        let store = self.e.b.ins().store(flags, value, index, memarg.offset as i32);
        self.e.sites[store] = self.access(memarg, self.type_of(value));
    }

    fn access(&self, memarg: MemArg, ty: Type) -> Site {
        let (bytes, model) = (ty.bytes() as u8, self.e.env.target.model());
        // The float unit's own loads and stores, and those of two words, need alignment.
        let gains = !model.unaligned || ty == F32 && model.f32 || bytes > 4;
        let is_wanted = gains && (2..=8).contains(&bytes) && 1 << memarg.align == bytes;
        let alignment = if is_wanted { Alignment::Wanted } else { Alignment::Unknown };
        Site::Access { memory: memory_of(memarg), bytes, guarded: false, alignment }
    }

    fn push_load(&mut self, memarg: MemArg, ty: Type) {
        let value = self.load(memarg, ty);
        self.stack.push(value);
    }

    fn extending_load(&mut self, memarg: MemArg, from: Type, extension: Opcode, to: Type) {
        let narrow = self.load(memarg, from);
        let value = self.unary(extension, to, narrow);
        self.stack.push(value);
    }

    fn truncating_store(&mut self, memarg: MemArg, to: Type) {
        let value = self.pop();
        let narrow = self.e.b.ins().ireduce(to, value);
        self.store(memarg, narrow);
    }

    fn memory_init(&mut self, segment: u32, memory: u32) {
        let [to, from, length] = self.pop_array();
        let passive = self.e.env.layout.data[segment as usize];
        let available = self.segment_length(passive);
        let e = &mut *self.e;
        glue::check_bounds(e, memory, to, length);
        e.check_range(from, length, available, Trap::MemoryOutOfBounds);
        if passive.is_some() {
            let (to, source) =
                (glue::address_of(e, memory, to, length), e.constant(Constant::Segment(segment)));
            let from = e.b.ins().iadd(source, from);
            e.intrinsic(Intrinsic::Memcpy(1), &[to, from, length], &[]);
        }
    }
}
