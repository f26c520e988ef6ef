//! Vectors that are put together from parts that are known, or taken apart into such parts.

use super::{Builder, rules};
use crate::ir::{Op, Type, Value, VectorOp, Width, ones};

impl Builder<'_> {
    /// The vector that has the low bits of `lane` in every lane.
    pub fn splat_constant(&mut self, width: Width, lane: u128) -> Value {
        let ones = ones(width.bits());
        self.func.vector_constant((lane & ones) * (u128::MAX / ones))
    }

    /// The `F64` with the bits of two words or of two `F32`s.
    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        if let (Some(low), Some(high)) = (self.scalar_bits(low), self.scalar_bits(high)) {
            return self.scalar_constant(Type::F64, low | high << 32);
        }
        let source = self.func.definition(low);
        match self.func[source].op {
            Op::Unpair if self.func.results(source).eq([low, high]) => self.func[source].args[0],
            _ => self.value(Op::Pair, Type::F64, &[low, high]),
        }
    }

    /// The vector whose halves both widen to `value`, if that is a constant whose lanes fit.
    pub(super) fn narrow_constant(
        &mut self,
        width: Width,
        signed: bool,
        value: Value,
    ) -> Option<Value> {
        let (bits, wide, narrow) = (self.func.as_vector(value)?, width.bits(), width.bits() / 2);
        let bias = u128::from(signed) << (narrow - 1);
        let half = (0..128 / wide).try_fold(0, |half, index| {
            let lane = bits >> (index * wide);
            let fits = (lane.wrapping_add(bias) & ones(wide)) >> narrow == 0;
            fits.then_some(half | (lane & ones(narrow)) << (index * narrow))
        })?;
        Some(self.splat_constant(Width::B64, half))
    }

    fn scalar_bits(&self, value: Value) -> Option<u128> {
        match self.func[value].op {
            Op::Const { bits } => Some(bits.into()),
            Op::FloatConst { bits } => Some(bits.into()),
            _ => None,
        }
    }

    fn scalar_constant(&mut self, ty: Type, bits: u128) -> Value {
        match ty {
            Type::Word => self.word(bits as u32),
            _ => self.func.constant(Op::FloatConst { bits: bits as u64 }, ty),
        }
    }

    pub(super) fn simplify_vector(&mut self, inst: Value) -> Option<Value> {
        self.fold_parts(inst).or_else(|| rules::simplify_vector(self, inst))
    }

    fn fold_parts(&mut self, inst: Value) -> Option<Value> {
        let (ty, x) = (self.func[inst].ty, self.func[inst].args[0]);
        let Op::Vector { op, width, imm, .. } = self.func[inst].op else { return None };
        let source = match self.func[x].op {
            Op::Vector { op, width, .. } => Some((op, width)),
            _ => None,
        };
        match (op, source) {
            (VectorOp::Splat, _) => Some(self.splat_constant(width, self.scalar_bits(x)?)),
            (VectorOp::Join, _) => {
                let high = self.func[inst].args[1];
                let high = if self.func[high].op == Op::Undefined { x } else { high };
                let bits = self.scalar_bits(x)? | self.scalar_bits(high)? << 64;
                Some(self.func.vector_constant(bits))
            }
            (VectorOp::Extract | VectorOp::Half, None) => {
                let lane = self.func.as_vector(x)? >> (u32::from(imm) * width.bits());
                Some(self.scalar_constant(ty, lane & ones(width.bits())))
            }
            // The upper half need not be made.
            (VectorOp::Widen, Some((VectorOp::Join, _))) if imm == 0 => {
                self.scalar_bits(self.func[x].args[1])?;
                let halves = [self.func[x].args[0], self.func.constant(Op::Undefined, Type::F64)];
                let low = self.value(self.func[x].op, ty, &halves);
                Some(self.value(self.func[inst].op, ty, &[low]))
            }
            (VectorOp::Half, Some((VectorOp::Join, _))) => {
                Some(self.func[x].args[usize::from(imm)])
            }
            (VectorOp::Extract, Some((VectorOp::Join, _))) if width == Width::B32 => {
                let half = self.func[x].args[usize::from(imm / 2)];
                let is_computed = !self.func[half].op.is_constant();
                is_computed.then(|| self.tuple(Op::Unpair, &[ty; 2], &[half])[usize::from(imm % 2)])
            }
            (VectorOp::Extract, Some((VectorOp::Splat, Width::B32))) if width == Width::B32 => {
                Some(self.func[x].args[0]).filter(|&lane| self.func[lane].ty == ty)
            }
            _ => None,
        }
    }
}
