//! Inline assembly.

use super::{Builder, Values};
use crate::ast::{self, Assembly, Call, Operand, TypeId};
use crate::error::{Diag, Result, ensure};
use cranelift_codegen::ir::Value;
use cranelift_mcu::ext::constraint::{Constraint, Direction, Place};
use cranelift_mcu::ext::{InlineAssembly, Intrinsic, Processor};

/// Where an output goes.
#[derive(Clone, Copy)]
enum Output<'c> {
    /// To this one of the call's results, from wherever the compiler likes.
    Result(usize),
    /// To a result, from this register.
    Register(&'c Place),
    /// Through this pointer.
    Memory(Operand),
}

impl Builder<'_> {
    /// Keeps memory accesses on their own sides of this point.
    pub(super) fn compiler_barrier(&mut self) {
        self.intrinsic(Intrinsic::Processor(Processor::CompilerBarrier), &[], &[]);
    }

    pub(super) fn assembly(&mut self, assembly: &Assembly<'_>, call: &Call<'_>) -> Result<Values> {
        let source = InlineAssembly::new(&*assembly.template, assembly.constraints);
        if source.is_blank(self.target.isa()) {
            return self.blank_assembly(source.constraints(), call);
        }
        let arguments: Values =
            call.arguments.iter().map(|&argument| self.value(argument)).collect::<Result<_>>()?;
        let parts = self.unit.layouts.parts(call.result.ty)?;
        let results: Vec<_> = parts.iter().map(|part| part.scalar.ty).collect();
        Ok(self.intrinsic(Intrinsic::Assembly(source), &arguments, &results))
    }

    /// Assembly with no instructions. What names a register goes to the back end as it is. The
    /// other operands are only made opaque, so they may have any type and any constraint.
    fn blank_assembly(&mut self, constraints: &[Constraint], call: &Call<'_>) -> Result<Values> {
        let misfit = || Diag::new("the constraints do not fit the call");
        let types = self.result_types(constraints, call);
        let mut results = Vec::new();
        for &ty in &types {
            let parts = self.unit.layouts.parts(ty)?;
            results.push(parts.iter().map(|part| self.undefined(part.scalar)).collect::<Values>());
        }
        let (mut arguments, mut next_result) = (call.arguments.iter().copied(), 0..types.len());
        let (mut outputs, mut kept, mut inputs, mut pinned) = (vec![], vec![], vec![], vec![]);
        for constraint in constraints {
            let is_pinned = matches!(constraint.place, Place::Register(_)) && !constraint.indirect;
            kept.extend(is_pinned.then(|| constraint.clone()));
            if constraint.is_result() {
                let index = next_result.next().ok_or_else(misfit)?;
                pinned.extend(is_pinned.then_some(index));
                outputs.push(match is_pinned {
                    true => Output::Register(&constraint.place),
                    false => Output::Result(index),
                });
            }
            if constraint.is_result() || constraint.direction == Direction::Clobber {
                continue;
            }
            let argument = arguments.next().ok_or_else(misfit)?;
            outputs.extend(constraint.is_output().then_some(Output::Memory(argument)));
            let values = self.values(argument)?;
            let tied = match constraint.place {
                Place::Tied(number) => Some(*outputs.get(number).ok_or_else(misfit)?),
                _ => None,
            };
            match tied {
                Some(Output::Result(index)) => {
                    ensure!(
                        types[index] == argument.ty,
                        "an input is tied to an output of another type"
                    );
                    results[index] = values;
                }
                Some(Output::Register(place)) => {
                    kept.push(Constraint::new(Direction::Input, place.clone()));
                    inputs.extend(values);
                }
                Some(Output::Memory(pointer)) => {
                    let location = self.location(pointer, 1, false)?;
                    self.write(location, argument.ty, values)?;
                }
                None if is_pinned => inputs.extend(values),
                // A constant needs no computing, but any other input is wanted here.
                None if !matches!(argument.value, ast::Value::Local(_)) => {}
                None => _ = self.opaque(&values),
            }
        }
        for index in (0..types.len()).filter(|index| !pinned.contains(index)) {
            results[index] = self.opaque(&results[index]);
        }
        let wanted = pinned.iter().flat_map(|&index| &results[index]);
        let wanted: Vec<_> = wanted.map(|&value| self.type_of(value)).collect();
        let rest = Intrinsic::Assembly(InlineAssembly::with_constraints("", kept));
        let mut given = self.intrinsic(rest, &inputs, &wanted).into_iter();
        for index in pinned {
            results[index] = given.by_ref().take(results[index].len()).collect();
        }
        Ok(results.into_iter().flatten().collect())
    }

    /// The type of each output that is a result. Several come in a struct.
    fn result_types(&self, constraints: &[Constraint], call: &Call<'_>) -> Vec<TypeId> {
        let count = constraints.iter().filter(|it| it.is_result()).count();
        match (count, &self.unit.ir.types[call.result.ty]) {
            (0, _) => Vec::new(),
            (2.., ast::Type::Struct { fields, .. }) => fields.to_vec(),
            _ => vec![call.result.ty],
        }
    }

    fn opaque(&mut self, values: &[Value]) -> Values {
        let hide =
            |&value: &Value| self.intrinsic_value(Intrinsic::Opaque, &[value], self.type_of(value));
        values.iter().map(hide).collect()
    }
}
