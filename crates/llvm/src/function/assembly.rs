//! Inline assembly.

use super::{Builder, Values};
use crate::ast::{Assembly, Call, Operand};
use crate::error::{Result, ensure};
use cranelift_codegen::ir::{InstBuilder, Type};
use cranelift_mcu::ext::{InlineAssembly, Intrinsic, Processor};

/// Where an output goes.
#[derive(Clone, Copy)]
enum Output {
    /// To this one of the call's results.
    Result(usize),
    /// Through this pointer.
    Memory(Operand),
}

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
        let mut arguments = call.arguments.iter().copied();
        let (mut outputs, mut next_result) = (Vec::new(), 0..);
        for constraint in assembly.constraints.split(',').filter(|it| !it.starts_with('~')) {
            let first_choice = constraint.split('|').next().unwrap_or_default();
            let code = first_choice.trim_start_matches(['=', '&', '*', '%']);
            if constraint.starts_with('=') {
                let output = match constraint.contains('*') {
                    true => arguments.next().map(Output::Memory),
                    false => next_result.next().map(Output::Result),
                };
                outputs.extend(output.map(|output| (code, output)));
                continue;
            }
            let Some(input) = arguments.next() else { break };
            // An input reaches the output that it names by number, or that has its register.
            let tied = match code.parse::<usize>() {
                Ok(number) => outputs.get(number),
                Err(_) => outputs.iter().find(|output| code.starts_with('{') && output.0 == code),
            };
            match tied {
                Some(&(_, Output::Result(index))) => {
                    let value = self.value(input)?;
                    ensure!(
                        results
                            .get(index)
                            .is_some_and(|&it| self.type_of(it) == self.type_of(value)),
                        "an input is tied to an output of another type"
                    );
                    results[index] = value;
                }
                Some(&(_, Output::Memory(pointer))) => {
                    let (location, values) =
                        (self.location(pointer, 1, false)?, self.values(input)?);
                    self.write(location, input.ty, values)?;
                }
                None => {}
            }
        }
        self.compiler_barrier();
        Ok(results)
    }
}
