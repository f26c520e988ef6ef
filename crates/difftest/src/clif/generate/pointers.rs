//! Addresses that take a long way to their accesses, and copies and fills.

use super::Generator;
use super::memory::{Base, LENT_ALIGNMENT, Region, WINDOW};
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value};
use cranelift_mcu::ext::Intrinsic;

impl Generator<'_, '_> {
    /// One of the regions, or `None` if the function has none.
    pub(super) fn any_region(&mut self) -> Option<Region> {
        let region = self.rng.choice(&self.regions)?.clone();
        if !self.is_naive || region.is_plain || !self.chance(4) {
            return Some(region);
        }
        let other = self.rng.choice(&self.regions)?.clone();
        let other = if other.is_plain { region.clone() } else { other };
        let [own, others] = [&region, &other].map(|it| self.address_in(it, it.start));
        let address = match self.rng.u8(..5) {
            0 => {
                let condition = self.condition(0);
                self.builder.ins().select(condition, own, others)
            }
            1 => self.through_memory(own),
            // A distance within another region, which is zero.
            2 => {
                let end = if self.chance(2) { self.through_memory(others) } else { others };
                let distance = self.builder.ins().isub(others, end);
                let own = self.through_memory(own);
                self.builder.ins().iadd(own, distance)
            }
            3 => {
                let distance = self.builder.ins().isub(own, others);
                self.builder.ins().iadd(others, distance)
            }
            _ => {
                let in_bounds = Intrinsic::InBounds.import(self.builder.func, &[I32; 2], &[I32]);
                let call = self.builder.ins().call(in_bounds, &[own, own]);
                self.builder.inst_results(call)[0]
            }
        };
        Some(Region::at(Base::Value(address), region.alignment.min(other.alignment)))
    }

    fn through_memory(&mut self, address: Value) -> Value {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 4, 2);
        let slot = self.builder.create_sized_stack_slot(data);
        let holder = self.builder.ins().stack_addr(I32, slot, 0);
        self.builder.ins().store(MemFlagsData::trusted(), address, holder, 0);
        if self.chance(2) {
            return self.builder.ins().load(I32, MemFlagsData::trusted(), holder, 0);
        }
        let load = Intrinsic::VolatileLoad.import(self.builder.func, &[I32], &[I32]);
        let call = self.builder.ins().call(load, &[holder]);
        self.builder.inst_results(call)[0]
    }

    /// A region that is reached by a variable, which [`Self::move_pointer`] points elsewhere.
    pub(super) fn new_pointer(&mut self) {
        let (pointer, address) = (self.builder.declare_var(I32), self.lend());
        self.builder.def_var(pointer, address);
        self.regions.push(Region::at(Base::Variable(pointer), LENT_ALIGNMENT));
    }

    pub(super) fn move_pointer(&mut self) {
        if let Some(&Region { base: Base::Variable(pointer), .. }) = self.regions.last() {
            let address = self.lend();
            self.builder.def_var(pointer, address);
        }
    }

    pub(super) fn copy_or_fill(&mut self) {
        let Some((to, from)) = self.any_region().zip(self.any_region()) else { return };
        let align = self.pick(&[1, 1, 2, 4]).min(to.alignment).min(from.alignment);
        let bytes = if self.chance(3) { WINDOW } else { self.rng.u32(1..=WINDOW / align) * align };
        let mut length = self.constant(I32, bytes.into());
        if !to.is_plain && !from.is_plain && self.chance(3) {
            let any = self.expression(I32, 0);
            length = self.builder.ins().band(length, any);
        }
        let [to, from] = [to, from].map(|region| {
            let offset = self.rng.u32(..=(WINDOW - bytes) / align) * align;
            self.address_in(&region, region.start + offset)
        });
        let (intrinsic, second) = match self.chance(3) {
            true => (Intrinsic::Memset(align as u8), self.expression(I8, 0)),
            false => (Intrinsic::Memmove(align as u8), from),
        };
        let types = [I32, self.type_of(second), I32];
        let callee = intrinsic.import(self.builder.func, &types, &[]);
        self.builder.ins().call(callee, &[to, second, length]);
    }
}
