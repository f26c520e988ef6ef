//! Addresses, loads and stores.

use super::operand::Binding;
use super::{Builder, Values};
use crate::ast::{
    self, AtomicOrdering, Constant, Item, MemoryAccess, Operand, Operation, Type, TypeId,
};
use crate::error::{Result, ensure};
use crate::layout::{Part, Parts, Scalar};
use crate::offset::Offset;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Opcode, Value};
use cranelift_mcu::ext::Intrinsic;

/// Memory that is about to be read or written.
#[derive(Clone, Copy)]
pub struct Location {
    pub address: Value,
    pub align: u32,
    pub volatile: bool,
    pub read_only: bool,
}

/// The alignment of an address that is `offset` bytes after one aligned to `align`.
fn align_at(align: u32, offset: u32) -> u32 {
    1 << (align | offset).trailing_zeros()
}

/// Integers of at most `widest` bytes that cover `length` bytes from `offset`, the widest first.
fn cover(mut offset: u64, length: u64, widest: u32) -> Parts {
    let (end, mut pieces) = (offset + length, Parts::new());
    while offset < end {
        let bytes = 1 << (end - offset).min(widest.into()).ilog2();
        let scalar = Scalar::integer(bytes * 8).expect("a width that CLIF has");
        pieces.push(Part { scalar, offset: offset * 8 });
        offset += u64::from(bytes);
    }
    pieces
}

/// What the address of a volatile piece is a multiple of, if that is less than its size.
fn misalignment(location: Location, piece: Part) -> Option<u8> {
    let align = align_at(location.align, (piece.offset / 8) as u32);
    (align < piece.scalar.ty.bytes().min(8)).then_some(align as u8)
}

impl<'a> Builder<'a> {
    /// A `getelementptr` that gives one pointer.
    pub(super) fn address(
        &mut self,
        pointee: TypeId,
        base: Operand,
        indices: &[Operand],
    ) -> Result<Binding<'a>> {
        let offset = self.unit.address_offset(pointee, indices)?;
        if let ast::Value::Local(local) = base.value
            && let Binding::Stack(slot, start) = self.binding(local, base.ty)?
            && let Ok(start) = u32::try_from(offset.constant.wrapping_add(start.into()))
            && offset.scaled.is_empty()
            && start < self.cursor.func.sized_stack_slots[slot].size
        {
            return Ok(Binding::Stack(slot, start));
        }
        let address = self.value(base)?;
        let address = self.add_offset(address, &offset, 0)?;
        let bind = if self.is_read_only(base) { Binding::ReadOnly } else { Binding::Value };
        Ok(bind(address))
    }

    /// A `getelementptr` that may give a vector of pointers.
    pub(super) fn addresses(
        &mut self,
        ty: TypeId,
        pointee: TypeId,
        base: Operand,
        indices: &[Operand],
    ) -> Result<Values> {
        let (offset, bases) = (self.unit.address_offset(pointee, indices)?, self.values(base)?);
        (0..self.unit.layouts.parts(ty)?.len())
            .map(|lane| self.add_offset(bases[lane % bases.len()], &offset, lane))
            .collect()
    }

    /// The constant goes last, where a load or a store can take it in.
    fn add_offset(&mut self, mut address: Value, offset: &Offset, lane: usize) -> Result<Value> {
        for &(index, stride) in &offset.scaled {
            let (from, lanes) = (self.integer_lane(index.ty)?, self.values(index)?);
            let index = self.resize(lanes[lane % lanes.len()], from, Scalar::of(self.word), true);
            let bytes = self.scale(index, stride.into());
            address = self.binary(Opcode::Iadd, address, bytes);
        }
        Ok(self.add_constant(address, offset.constant.into()))
    }

    fn is_read_only(&self, pointer: Operand) -> bool {
        let ir = self.unit.ir;
        match pointer.value {
            ast::Value::Local(local) => self.definitions[local]
                .is_some_and(|found| matches!(found.binding, Binding::ReadOnly(_))),
            ast::Value::Global(id) => {
                matches!(&ir.globals[id].item, Item::Variable(variable) if variable.constant)
            }
            ast::Value::Constant(id) => {
                matches!(ir.constants[id], Constant::Expression(Operation::GetElementPtr(_, base, _)) if self.is_read_only(base))
            }
            _ => false,
        }
    }

    /// What a pointer points to, with the stated alignment or a better one that is known.
    pub(super) fn location(
        &mut self,
        pointer: Operand,
        align: u32,
        volatile: bool,
    ) -> Result<Location> {
        let known = match pointer.value {
            ast::Value::Local(local)
                if let Binding::Stack(slot, offset) = self.binding(local, pointer.ty)? =>
            {
                align_at(1 << self.cursor.func.sized_stack_slots[slot].align_shift, offset)
            }
            _ => 1,
        };
        let (read_only, address) = (self.is_read_only(pointer), self.pointer(pointer)?);
        Ok(Location { address, align: align.max(known), volatile, read_only })
    }

    pub(super) fn accessed(&mut self, access: MemoryAccess, ty: TypeId) -> Result<Location> {
        let align =
            access.align.map_or_else(|| self.unit.layouts.of(ty).map(|layout| layout.align), Ok)?;
        let location = self.location(access.pointer, align, access.volatile)?;
        Ok(Location { address: self.in_bounds(access.pointer, location.address)?, ..location })
    }

    pub(super) fn load(&mut self, access: MemoryAccess, ty: TypeId) -> Result<Values> {
        let location = self.accessed(access, ty)?;
        match access.atomicity {
            AtomicOrdering::None => self.read(location, ty),
            atomicity => self.atomic_load(location, atomicity, ty),
        }
    }

    pub(super) fn store(&mut self, access: MemoryAccess, operand: Operand) -> Result<Values> {
        if operand.value == ast::Value::Undefined && !access.volatile {
            return Ok(Values::new());
        }
        let (values, location) = (self.values(operand)?, self.accessed(access, operand.ty)?);
        match access.atomicity {
            AtomicOrdering::None => self.write(location, operand.ty, values)?,
            atomicity => self.atomic_store(location, atomicity, operand.ty, &values)?,
        }
        Ok(Values::new())
    }

    pub(super) fn read(&mut self, location: Location, ty: TypeId) -> Result<Values> {
        let parts = self.unit.layouts.parts(ty)?;
        let Some(units) = self.storage_units(location, ty, &parts)? else {
            return Ok(parts.iter().map(|&part| self.read_part(location, part)).collect());
        };
        let bits: Vec<_> =
            units.into_iter().map(|unit| (unit, self.read_part(location, unit))).collect();
        Ok(self.cut(&bits, &parts, 0))
    }

    pub(super) fn write(
        &mut self,
        location: Location,
        ty: TypeId,
        mut values: Values,
    ) -> Result<()> {
        let mut parts = self.unit.layouts.parts(ty)?;
        if let Some(units) = self.storage_units(location, ty, &parts)? {
            let bits: Vec<_> = parts.into_iter().zip(values).collect();
            (values, parts) = (self.cut(&bits, &units, 0), units);
        }
        for (part, value) in parts.into_iter().zip(values) {
            self.write_part(location, part, value);
        }
        Ok(())
    }

    /// The integers that hold a vector, if it is not accessed lane by lane: because its lanes do
    /// not start on byte boundaries, or because a volatile access is as wide as it can be.
    fn storage_units(
        &self,
        location: Location,
        ty: TypeId,
        parts: &[Part],
    ) -> Result<Option<Parts>> {
        let is_vector = matches!(self.unit.ir.types[ty], Type::Vector(..));
        if parts.iter().all(|part| part.offset % 8 == 0) && !(is_vector && location.volatile) {
            return Ok(None);
        }
        ensure!(is_vector, "a vector of bits inside an aggregate is not supported");
        let bits: u64 = parts.iter().map(|part| u64::from(part.scalar.bits)).sum();
        Ok(Some(cover(0, bits.div_ceil(8), if location.volatile { 8 } else { 1 })))
    }

    /// The accesses that cover a part exactly. Most parts take one.
    fn pieces(part: Part) -> Parts {
        let mut pieces = cover(part.offset / 8, part.scalar.bits.div_ceil(8).into(), 16);
        if pieces.len() == 1 && pieces[0].scalar.bits == part.scalar.ty.bits() {
            pieces[0].scalar.ty = part.scalar.ty;
        }
        pieces
    }

    fn read_part(&mut self, location: Location, part: Part) -> Value {
        match Self::pieces(part)[..] {
            // A byte that is read as an `i1` was written as one.
            [piece] if piece.scalar == part.scalar || part.scalar == Scalar::BOOL => {
                self.read_piece(location, piece)
            }
            ref pieces => {
                let bits: Vec<_> =
                    pieces.iter().map(|&piece| (piece, self.read_piece(location, piece))).collect();
                self.slice(&bits, part.offset as i64, part.scalar)
            }
        }
    }

    fn write_part(&mut self, location: Location, part: Part, value: Value) {
        for piece in Self::pieces(part) {
            let is_whole = piece.scalar.ty == part.scalar.ty;
            let value = if is_whole {
                value
            } else {
                self.slice(&[(part, value)], piece.offset as i64, piece.scalar)
            };
            let (flags, offset) = (self.memory_flags(location, piece), (piece.offset / 8) as i32);
            if location.volatile {
                let address = self.add_constant(location.address, offset.into());
                let store = misalignment(location, piece)
                    .map_or(Intrinsic::VolatileStore, Intrinsic::PackedVolatileStore);
                self.intrinsic(store, &[address, value], &[]);
            } else {
                self.cursor.ins().store(flags, value, location.address, offset);
            }
        }
    }

    fn read_piece(&mut self, location: Location, piece: Part) -> Value {
        let (flags, offset) = (self.memory_flags(location, piece), (piece.offset / 8) as i32);
        if location.volatile {
            let address = self.add_constant(location.address, offset.into());
            let load = misalignment(location, piece)
                .map_or(Intrinsic::VolatileLoad, Intrinsic::PackedVolatileLoad);
            return self.intrinsic_value(load, &[address], piece.scalar.ty);
        }
        let flags = if location.read_only { flags.with_readonly() } else { flags };
        self.cursor.ins().load(piece.scalar.ty, flags, location.address, offset)
    }

    /// No access is wider than a word in the end, so a word's alignment is enough for any type.
    fn memory_flags(&self, location: Location, piece: Part) -> MemFlagsData {
        let needed = piece.scalar.ty.bytes().min(self.word.bytes());
        match align_at(location.align, (piece.offset / 8) as u32) >= needed {
            true => MemFlagsData::trusted(),
            false => MemFlagsData::new().with_notrap(),
        }
    }
}
