//! Atomic accesses and fences.

use super::memory::Location;
use super::{Builder, Values};
use crate::ast::{AtomicOrdering, FloatOp, MemoryAccess, Operand, Pair, RmwOp, TypeId};
use crate::error::{Result, bail, ensure};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};
use cranelift_mcu::ext::Intrinsic;
use smallvec::smallvec;

const FLAGS: MemFlagsData = MemFlagsData::trusted();

impl Builder<'_> {
    /// The CLIF type of an atomic access, once it is known to be possible.
    fn atomic_type(&self, location: Location, ty: TypeId) -> Result<Type> {
        let Some(scalar) = self.unit.layouts.scalar(ty).filter(|scalar| scalar.spare_bits() == 0)
        else {
            bail!("`{}` cannot be accessed atomically", self.type_name(ty));
        };
        let needed = scalar.ty.bytes().min(self.unit.layouts.of(ty)?.align);
        ensure!(location.align >= needed, "an atomic access must be aligned");
        Ok(scalar.ty)
    }

    /// Whether one plain access, with no barrier, does all that is asked.
    fn is_plain(&self, atomicity: AtomicOrdering, ty: Type) -> bool {
        atomicity == AtomicOrdering::Relaxed && ty.bits() <= self.word.bits()
    }

    pub(super) fn atomic_load(
        &mut self,
        location: Location,
        atomicity: AtomicOrdering,
        ty: TypeId,
    ) -> Result<Values> {
        let ty = self.atomic_type(location, ty)?;
        let bits = match self.is_plain(atomicity, ty) {
            true => self.intrinsic_value(Intrinsic::VolatileLoad, &[location.address], ty.as_int()),
            false => self.cursor.ins().atomic_load(ty.as_int(), FLAGS, location.address),
        };
        Ok(smallvec![self.reinterpret(bits, ty)])
    }

    pub(super) fn atomic_store(
        &mut self,
        location: Location,
        atomicity: AtomicOrdering,
        ty: TypeId,
        value: &[Value],
    ) -> Result<()> {
        let ty = self.atomic_type(location, ty)?;
        let bits = self.reinterpret(value[0], ty.as_int());
        match self.is_plain(atomicity, ty) {
            true => _ = self.intrinsic(Intrinsic::VolatileStore, &[location.address, bits], &[]),
            false => _ = self.cursor.ins().atomic_store(FLAGS, bits, location.address),
        }
        Ok(())
    }

    pub(super) fn atomic_rmw(
        &mut self,
        access: MemoryAccess,
        modify: RmwOp,
        operand: Operand,
    ) -> Result<Values> {
        let location = self.accessed(access, operand.ty)?;
        let (ty, value) = (self.atomic_type(location, operand.ty)?, self.value(operand)?);
        let old = match modify {
            RmwOp::Integer(op) => {
                let bits = self.reinterpret(value, ty.as_int());
                self.cursor.ins().atomic_rmw(ty.as_int(), FLAGS, op, location.address, bits)
            }
            RmwOp::Float(op) => {
                self.float_lane(operand.ty)?;
                self.modify_float(location.address, op, value)?
            }
        };
        Ok(smallvec![self.reinterpret(old, ty)])
    }

    /// Retries until no one else has written in between, and returns the old bits.
    fn modify_float(&mut self, address: Value, op: FloatOp, operand: Value) -> Result<Value> {
        let ty = self.type_of(operand);
        let (done, retry) = (self.new_block(), self.new_block());
        self.cursor.ins().jump(retry, &[]);
        self.cursor.goto_bottom(retry);
        let old = self.cursor.ins().atomic_load(ty.as_int(), FLAGS, address);
        let new = self.reinterpret(old, ty);
        let new = self.float(op, [new, operand])?;
        let new = self.reinterpret(new, ty.as_int());
        let found = self.cursor.ins().atomic_cas(FLAGS, address, old, new);
        let stored = self.cursor.ins().icmp(IntCC::Equal, found, old);
        self.cursor.ins().brif(stored, done, &[], retry, &[]);
        self.cursor.goto_bottom(done);
        Ok(old)
    }

    pub(super) fn compare_exchange(&mut self, access: MemoryAccess, pair: Pair) -> Result<Values> {
        let [expected, new] = pair;
        let location = self.accessed(access, new.ty)?;
        self.atomic_type(location, new.ty)?;
        self.integer_lane(new.ty)?;
        let (expected, new) = (self.value(expected)?, self.value(new)?);
        let found = self.cursor.ins().atomic_cas(FLAGS, location.address, expected, new);
        Ok(smallvec![found, self.cursor.ins().icmp(IntCC::Equal, found, expected)])
    }

    pub(super) fn fence(&mut self, single_thread: bool) -> Result<Values> {
        if single_thread {
            self.compiler_barrier();
        } else {
            self.cursor.ins().fence();
        }
        Ok(Values::new())
    }
}
