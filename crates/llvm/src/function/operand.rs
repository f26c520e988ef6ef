//! The CLIF values of operands.

use super::{Builder, Values};
use crate::ast::{
    self, BlockId, Constant, Instruction, LocalId, Operand, Pair, Type, TypeId, low_bits,
};
use crate::error::{Result, bail, ensure};
use crate::layout::Scalar;
use cranelift_codegen::ir::{self, InstBuilder, StackSlot};
use cranelift_mcu::ext::Intrinsic;
use smallvec::smallvec;

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub ty: TypeId,
    pub block: BlockId,
    pub binding: Binding<'a>,
}

/// Where a local's value is to be found.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Value(ir::Value),
    /// A range of the builder's pool.
    Parts {
        start: u32,
        end: u32,
    },
    /// An address in a slot, which is computed again wherever it is used.
    Stack(StackSlot, u32),
    /// An address in memory that never changes.
    ReadOnly(ir::Value),
    /// Part of its block's branch condition, which is computed by the branch.
    Deferred(&'a Instruction<'a>),
}

impl<'a> Builder<'a> {
    /// Checks that a use of a local is a valid one, and finds its value.
    pub(super) fn binding(&self, local: LocalId, ty: TypeId) -> Result<Binding<'a>> {
        match self.definitions[local] {
            Some(definition) if self.flow.cfg.dominates(definition.block, self.current) => {
                self.unit.ir.types.check(definition.ty, ty)?;
                Ok(definition.binding)
            }
            _ => bail!("an operand is not a value that is defined on every path to here"),
        }
    }

    /// The value of an operand that is one scalar.
    pub(super) fn value(&mut self, operand: Operand) -> Result<ir::Value> {
        match self.values(operand)?[..] {
            [value] => Ok(value),
            _ => bail!("a value of type `{}` is not supported here", self.type_name(operand.ty)),
        }
    }

    pub(super) fn values(&mut self, operand: Operand) -> Result<Values> {
        let unit = self.unit;
        match operand.value {
            ast::Value::Local(local) => {
                let binding = self.binding(local, operand.ty)?;
                self.values_at(binding)
            }
            ast::Value::Global(global) => Ok(smallvec![self.global_address(global)?]),
            ast::Value::Small(small) => {
                self.for_each_part(operand.ty, |builder, scalar, offset| {
                    builder.constant(scalar, (i128::from(small) >> offset.min(127)) as u128)
                })
            }
            ast::Value::Undefined => {
                self.for_each_part(operand.ty, |builder, scalar, _| builder.undefined(scalar))
            }
            ast::Value::Constant(id) => match &unit.ir.constants[id] {
                Constant::Bits(limbs) => {
                    self.for_each_part(operand.ty, |builder, scalar, offset| {
                        builder.constant(scalar, low_bits(&limbs[offset as usize / 32..]))
                    })
                }
                Constant::Bytes(bytes) => {
                    self.for_each_part(operand.ty, |builder, scalar, offset| {
                        builder.constant(scalar, bytes[offset as usize / 8].into())
                    })
                }
                Constant::Members(members) => {
                    unit.layouts.parts(operand.ty)?;
                    self.concatenate(members)
                }
                &Constant::Splat(lane) => {
                    Ok(smallvec![self.value(lane)?; unit.layouts.parts(operand.ty)?.len()])
                }
                Constant::Expression(operation) => self.operation(operand.ty, operation),
            },
        }
    }

    pub(super) fn concatenate(&mut self, operands: &[Operand]) -> Result<Values> {
        let mut values = Values::new();
        for &operand in operands {
            values.extend(self.values(operand)?);
        }
        Ok(values)
    }

    pub(super) fn values_at(&mut self, binding: Binding<'a>) -> Result<Values> {
        Ok(match binding {
            Binding::Value(value) | Binding::ReadOnly(value) => smallvec![value],
            Binding::Parts { start, end } => self.part_pool[start as usize..end as usize].into(),
            Binding::Stack(slot, offset) => {
                smallvec![self.cursor.ins().stack_addr(self.word, slot, offset as i32)]
            }
            Binding::Deferred(instruction) => self.at(instruction.place, |builder| {
                builder.operation(instruction.ty, &instruction.operation)
            })?,
        })
    }

    /// Makes a value for each part of a type, given the part's offset in bits.
    fn for_each_part(
        &mut self,
        ty: TypeId,
        mut make: impl FnMut(&mut Self, Scalar, u64) -> ir::Value,
    ) -> Result<Values> {
        if let Some(scalar) = self.unit.layouts.scalar(ty) {
            return Ok(smallvec![make(self, scalar, 0)]);
        }
        let parts = self.unit.layouts.parts(ty)?;
        Ok(parts.iter().map(|part| make(self, part.scalar, part.offset)).collect())
    }

    pub(super) fn undefined(&mut self, scalar: Scalar) -> ir::Value {
        match scalar.spare_bits() {
            0 if !self.freezes => self.intrinsic_value(Intrinsic::Undefined, &[], scalar.ty),
            _ => self.constant(scalar, 0),
        }
    }

    /// Applies `apply` to each lane of two operands of one type. A scalar has one lane.
    pub(super) fn zip_lanes(
        &mut self,
        [left, right]: Pair,
        mut apply: impl FnMut(&mut Self, Pair<ir::Value>) -> Result<ir::Value>,
    ) -> Result<Values> {
        let (mut left, right) = (self.values(left)?, self.values(right)?);
        for (left, &right) in left.iter_mut().zip(&right) {
            *left = apply(self, [*left, right])?;
        }
        Ok(left)
    }

    /// The scalar in each lane of a type made of integers or pointers.
    pub(super) fn integer_lane(&self, ty: TypeId) -> Result<Scalar> {
        self.lane(ty, ir::Type::is_int, "an integer of at most 128 bits")
    }

    pub(super) fn float_lane(&self, ty: TypeId) -> Result<Scalar> {
        self.lane(ty, ir::Type::is_float, "a float")
    }

    fn lane(&self, ty: TypeId, suits: fn(ir::Type) -> bool, kind: &str) -> Result<Scalar> {
        match self.unit.layouts.scalar(self.unit.ir.types.lanes(ty).0) {
            Some(scalar) if suits(scalar.ty) => Ok(scalar),
            _ => bail!("expected {kind}, found `{}`", self.type_name(ty)),
        }
    }

    pub(super) fn type_name(&self, ty: TypeId) -> impl std::fmt::Display {
        self.unit.ir.types.display(ty)
    }

    /// Whether a type is an integer that takes several CLIF values.
    pub(super) fn is_wide(&self, ty: TypeId) -> bool {
        matches!(self.unit.ir.types[ty], Type::Integer(129..))
    }

    /// An integer operand, brought to the width of an address.
    pub(super) fn word_of(&mut self, operand: Operand, signed: bool) -> Result<ir::Value> {
        let (from, value) = (self.integer_lane(operand.ty)?, self.value(operand)?);
        Ok(self.resize(value, from, Scalar::of(self.word), signed))
    }

    pub(super) fn pointer(&mut self, operand: Operand) -> Result<ir::Value> {
        let ty = operand.ty;
        ensure!(ty == TypeId::POINTER, "expected a pointer, found `{}`", self.type_name(ty));
        self.value(operand)
    }
}
