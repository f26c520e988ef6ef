//! Operations on values of any shape. Aggregates and vectors are just lists of their scalars.

use super::{Builder, Values};
use crate::ast::{self, Constant, Operand, Pair, Type, TypeId};
use crate::error::{Diag, Result};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};
use smallvec::smallvec;
use std::ops::Range;

impl Builder<'_> {
    pub(super) fn select(&mut self, condition: Operand, [yes, no]: Pair) -> Result<Values> {
        // This is how LLVM writes `&&` and `||`.
        let logic = match (yes.value, no.value) {
            _ if yes.ty != TypeId::I1 => None,
            (_, ast::Value::Small(0)) => Some((Opcode::Band, yes)),
            (ast::Value::Small(1), _) => Some((Opcode::Bor, no)),
            _ => None,
        };
        if let Some((opcode, other)) = logic {
            return self
                .zip_lanes([condition, other], |this, [a, b]| Ok(this.binary(opcode, a, b)));
        }
        let conditions = self.values(condition)?;
        let mut lane = 0;
        self.zip_lanes([yes, no], |builder, [yes, no]| {
            lane += 1;
            Ok(builder.cursor.ins().select(conditions[(lane - 1) % conditions.len()], yes, no))
        })
    }

    pub(super) fn extract_value(&mut self, aggregate: Operand, indices: &[u32]) -> Result<Values> {
        let values = self.values(aggregate)?;
        Ok(values[self.member_range(aggregate.ty, indices)?].into())
    }

    pub(super) fn insert_value(
        &mut self,
        aggregate: Operand,
        member: Operand,
        indices: &[u32],
    ) -> Result<Values> {
        let (mut values, member) = (self.values(aggregate)?, self.values(member)?);
        values[self.member_range(aggregate.ty, indices)?].copy_from_slice(&member);
        Ok(values)
    }

    /// Which of an aggregate's parts are those of a member.
    fn member_range(&self, mut ty: TypeId, indices: &[u32]) -> Result<Range<usize>> {
        let types = &self.unit.ir.types;
        let count = |ty| self.unit.layouts.of(ty).map(|layout| layout.parts as usize);
        let mut start = 0;
        for &index in indices {
            let member = types.member(ty, index.into()).expect("the parser checked the indices");
            start += match &types[ty] {
                Type::Struct { fields, .. } => {
                    fields[..index as usize].iter().map(|&field| count(field)).sum::<Result<_>>()?
                }
                _ => index as usize * count(member)?,
            };
            ty = member;
        }
        Ok(start..start + count(ty)?)
    }

    pub(super) fn extract_element(&mut self, vector: Operand, index: Operand) -> Result<Values> {
        let lanes = self.values(vector)?;
        if let Some(index) = self.unit.number(index) {
            return Ok(smallvec![lanes[index as usize % lanes.len()]]);
        }
        let index = self.word_of(index, false)?;
        let others = (1..).zip(&lanes[1..]);
        Ok(smallvec![others.fold(lanes[0], |chosen, (position, &lane)| {
            self.choose_at(index, position, lane, chosen)
        })])
    }

    pub(super) fn insert_element(
        &mut self,
        vector: Operand,
        lane: Operand,
        index: Operand,
    ) -> Result<Values> {
        let (mut lanes, new) = (self.values(vector)?, self.value(lane)?);
        if let Some(index) = self.unit.number(index) {
            let index = index as usize % lanes.len();
            lanes[index] = new;
            return Ok(lanes);
        }
        let index = self.word_of(index, false)?;
        let choose = |(position, old)| self.choose_at(index, position, new, old);
        Ok((0..).zip(lanes).map(choose).collect())
    }

    fn choose_at(&mut self, index: Value, position: u128, yes: Value, no: Value) -> Value {
        let is_here = self.compare_with(IntCC::Equal, index, position);
        self.cursor.ins().select(is_here, yes, no)
    }

    pub(super) fn shuffle(&mut self, pair: Pair, mask: Operand) -> Result<Values> {
        let (unit, lanes) = (self.unit, self.concatenate(&pair)?);
        let choice = |position: usize| match mask.value {
            ast::Value::Constant(id) if let Constant::Members(members) = &unit.ir.constants[id] => {
                members[position]
            }
            ast::Value::Constant(id) if let Constant::Splat(lane) = unit.ir.constants[id] => lane,
            value => Operand { ty: TypeId::I32, value },
        };
        (0..unit.layouts.parts(mask.ty)?.len())
            .map(|position| {
                unit.number(choice(position)).and_then(|index| lanes.get(index as usize).copied())
            })
            .collect::<Option<_>>()
            .ok_or_else(|| Diag::new("each lane of a mask must be a constant that names a lane"))
    }
}
