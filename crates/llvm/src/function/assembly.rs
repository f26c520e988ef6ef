//! Inline assembly.

use super::{Builder, Values};
use crate::ast::{Assembly, Call};
use crate::error::{Result, ensure};
use cranelift_codegen::ir::{InstBuilder, Type};
use cranelift_mcu::ext::{InlineAssembly, Intrinsic, Processor};

impl Builder<'_> {
    /// Keeps memory accesses on their own sides of this point.
    pub(super) fn compiler_barrier(&mut self) {
        self.intrinsic(Intrinsic::Processor(Processor::CompilerBarrier), &[], None);
    }

    pub(super) fn assembly(&mut self, assembly: &Assembly<'_>, call: &Call<'_>) -> Result<Values> {
        if assembly.template.trim().is_empty() {
            return self.empty_assembly(assembly, call);
        }
        let mut arguments = Values::new();
        for &argument in &call.arguments {
            arguments.push(self.value(argument)?);
        }
        let params: Vec<Type> = arguments.iter().map(|&argument| self.type_of(argument)).collect();
        let results: Vec<Type> =
            self.unit.layouts.parts(call.result.ty)?.iter().map(|part| part.scalar.ty).collect();
        let source = InlineAssembly::new(&*assembly.template, assembly.constraints);
        let callee = Intrinsic::Assembly(source).import(self.cursor.func, &params, &results);
        let call = self.cursor.ins().call(callee, &arguments);
        Ok(self.cursor.func.dfg.inst_results(call).into())
    }

    /// Assembly that is there only to hold the optimiser back. Its operands may have any type.
    fn empty_assembly(&mut self, assembly: &Assembly<'_>, call: &Call<'_>) -> Result<Values> {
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
