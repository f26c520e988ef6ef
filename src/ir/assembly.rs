//! Inline assembly as an operation.

use super::{Function, Op, System, Type, Value};
use crate::Result;
use crate::assembler::inline::{Block, Context, Input};
use crate::assembler::registers::Bank;
use crate::code::object::Surroundings;
use crate::ext::InlineAssembly;
use crate::target::Isa;

fn bank(ty: Type) -> Bank {
    match ty {
        Type::F32 => Bank::Single,
        Type::F64 => Bank::Double,
        _ => Bank::Core,
    }
}

impl Function {
    /// Fits `source` to these operands, and gives the operation that runs it.
    pub fn add_assembly(
        &mut self,
        isa: &Isa,
        surroundings: Option<&Surroundings>,
        source: &InlineAssembly,
        args: &[Value],
        results: &[Type],
    ) -> Result<Op> {
        let input = |&arg: &Value| Input {
            bank: bank(self[arg].ty),
            constant: self.as_word(arg).map(|bits| bits as i32),
            first: args.iter().take_while(|&&other| other != arg).count(),
        };
        let inputs: Vec<_> = args.iter().map(input).collect();
        let outputs: Vec<_> = results.iter().copied().map(bank).collect();
        let Surroundings { scope, function } = surroundings.cloned().unwrap_or_default();
        let (context, index) = (Context { isa: *isa, scope, function }, self.assembly.len());
        self.assembly.push(Block::new(&context, index, source, &inputs, &outputs)?.into());
        Ok(Op::System { op: System::Assembly { block: index as u32 } })
    }
}
