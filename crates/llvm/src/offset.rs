//! What the indices of a `getelementptr` add to its pointer.

use crate::ast::{Constant, Operand, Type, TypeId, Value};
use crate::error::{Result, bail, ensure};
use crate::symbols::Unit;
use smallvec::SmallVec;

/// A sum of bytes, which wraps.
#[derive(Default)]
pub struct Offset {
    /// Indices that are not numbers, each with the bytes that it steps by.
    pub scaled: SmallVec<[(Operand, u64); 2]>,
    pub constant: i64,
}

impl Unit<'_> {
    pub fn address_offset(&self, pointee: TypeId, indices: &[Operand]) -> Result<Offset> {
        let types = &self.ir.types;
        let (mut ty, mut offset) = (pointee, Offset::default());
        for (position, &index) in indices.iter().enumerate() {
            let lane = match index.value {
                Value::Constant(id) if let Constant::Splat(lane) = self.ir.constants[id] => lane,
                Value::Small(0) => Operand { ty: types.lanes(index.ty).0, ..index },
                _ => index,
            };
            ensure!(
                matches!(types[types.lanes(index.ty).0], Type::Integer(..=128)),
                "an index must be an integer"
            );
            let number = self
                .number(lane)
                .zip(self.layouts.scalar(lane.ty))
                .map(|(bits, scalar)| scalar.signed(bits));
            match types[ty] {
                _ if position == 0 => {}
                Type::Array(_, member) | Type::Vector(_, member) => ty = member,
                Type::Struct { .. } => {
                    let field = number.and_then(|field| u64::try_from(field).ok());
                    let member = field.and_then(|field| types.member(ty, field));
                    let Some((field, member)) = field.zip(member) else {
                        bail!("this index is no field of `{}`", types.display(ty))
                    };
                    let start = self.layouts.member_offset(ty, field)? / 8;
                    (offset.constant, ty) = (offset.constant.wrapping_add_unsigned(start), member);
                    continue;
                }
                _ => bail!("`{}` has no members to index", types.display(ty)),
            }
            let stride = self.layouts.of(ty)?.size;
            match number {
                Some(number) => {
                    offset.constant =
                        offset.constant.wrapping_add((number as i64).wrapping_mul(stride as i64))
                }
                None => offset.scaled.push((index, stride)),
            }
        }
        Ok(offset)
    }
}
