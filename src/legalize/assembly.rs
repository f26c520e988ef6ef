//! Inline assembly.

use super::Legalizer;
use super::operand::{Operand, Operands};
use crate::ext::InlineAssembly;
use crate::ext::constraint::{Constraint, Direction, Place};
use crate::ir::{self, Op, System, Value, Values};
use crate::{Error, Result};
use cranelift_codegen::ir::{Type, types};

impl Legalizer<'_> {
    /// Assembly from the program. If it is blank, it may be there to read the stack pointer.
    pub(super) fn program_assembly(
        &mut self,
        source: &InlineAssembly,
        args: &[Operand],
        results: &[Type],
    ) -> Result<Operands> {
        let isa = self.target.isa();
        let names_stack = |it: &Constraint| !it.indirect && it.place.is_stack_pointer(isa);
        let is_tied = |it: &Constraint| matches!(it.place, Place::Tied(_));
        let Some(index) = source
            .constraints
            .iter()
            .position(names_stack)
            .filter(|_| source.is_blank(isa) && !source.constraints.iter().any(is_tied))
        else {
            return self.inline_assembly(source, args, results);
        };
        let mut rest = source.clone();
        let constraint = rest.constraints.remove(index);
        let is_alike = |it: &&Constraint| {
            it.direction != Direction::Clobber && it.is_result() == constraint.is_result()
        };
        let position = rest.constraints[..index].iter().filter(is_alike).count();
        let (mut args, mut results) = (args.to_vec(), results.to_vec());
        if constraint.is_result() && position < results.len() {
            let (ty, pointer) =
                (results.remove(position), self.system(System::GetStackPointer, &[]));
            let mut values = self.program_assembly(&rest, &args, &results)?;
            values.insert(position, self.address_operand(ty, pointer)?);
            return Ok(values);
        }
        if constraint.direction == Direction::Input && position < args.len() {
            let given = self.b.func[args.remove(position).parts[0]].op;
            if !matches!(given, Op::Undefined | Op::System { op: System::GetStackPointer }) {
                return Err(Error::unsupported("inline assembly cannot set the stack pointer"));
            }
        }
        self.program_assembly(&rest, &args, &results)
    }

    pub(super) fn inline_assembly(
        &mut self,
        source: &InlineAssembly,
        args: &[Operand],
        results: &[Type],
    ) -> Result<Operands> {
        if let Some(ty) = args
            .iter()
            .map(|arg| &arg.ty)
            .chain(results)
            .find(|&&ty| self.parts_of(ty).1 != 1 || self.is_simd(ty))
        {
            return Err(Error::unsupported(format!(
                "an operand of type {ty} does not fit in one register"
            )));
        }
        let args: Values = args
            .iter()
            .map(|arg| if arg.ty.is_int() { self.extended(arg, false)[0] } else { arg.parts[0] })
            .collect();
        let types: Vec<_> = results.iter().map(|&ty| self.parts_of(ty).0).collect();
        let values = self.assemble(source, &args, &types)?;
        Ok(results.iter().zip(values).map(|(&ty, value)| Operand::single(ty, value)).collect())
    }

    pub(super) fn assemble(
        &mut self,
        source: &InlineAssembly,
        args: &[Value],
        results: &[ir::Type],
    ) -> Result<Values> {
        let op = self.b.func.add_assembly(self.target.isa(), source, args, results)?;
        Ok(self.b.tuple(op, results, args))
    }

    /// The same value, by way of an effect. What computes it stays before this point, what uses it
    /// stays after, and nothing is known about it.
    pub(super) fn opaque(&mut self, x: &Operand) -> Result<Operand> {
        if self.is_simd(x.ty) {
            let halves = self.halves(x);
            let halves = self.opaque(&Operand { ty: types::F64, parts: halves })?;
            return Ok(Operand::single(x.ty, self.join_halves(&halves.parts)));
        }
        let source = InlineAssembly::new("", "=rw,0");
        let hide = |&part: &Value| Ok(self.assemble(&source, &[part], &[self.b.func[part].ty])?[0]);
        Ok(Operand { ty: x.ty, parts: x.parts.iter().map(hide).collect::<Result<_>>()? })
    }
}
