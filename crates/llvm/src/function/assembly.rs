//! Inline assembly.

use super::{Builder, Values};
use crate::ast::{Assembly, Call};
use crate::error::{Result, ensure};
use cranelift_codegen::ir::InstBuilder;

impl Builder<'_> {
    /// Keeps memory accesses on their own sides of this point.
    pub(super) fn compiler_barrier(&mut self) {
        self.cursor.ins().fence();
    }

    pub(super) fn assembly(&mut self, assembly: &Assembly<'_>, call: &Call<'_>) -> Result<Values> {
        ensure!(assembly.template.trim().is_empty(), "inline assembly is not supported");
        let parts = self.unit.layouts.parts(call.result.ty)?;
        let mut results: Values = parts.iter().map(|part| self.undefined(part.scalar)).collect();
        let takes_argument =
            |constraint: &&str| !constraint.starts_with(['~', '=']) || constraint.contains('*');
        for (constraint, &argument) in
            assembly.constraints.split(',').filter(takes_argument).zip(&call.arguments)
        {
            if let Some(result) =
                constraint.parse().ok().and_then(|tied: usize| results.get_mut(tied))
            {
                let value = self.value(argument)?;
                ensure!(
                    self.type_of(value) == self.type_of(*result),
                    "an input is tied to an output of another type"
                );
                *result = value;
            }
        }
        self.compiler_barrier();
        Ok(results)
    }
}
