//! Inline assembly as an operation.

use super::{Function, Op, System, Type, Value};
use crate::Result;
use crate::assembler::{Bank, Block, Input};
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
    /// Assembles `source` for these operands, and gives the operation that runs it.
    pub fn add_assembly(
        &mut self,
        isa: &Isa,
        source: &InlineAssembly,
        args: &[Value],
        results: &[Type],
    ) -> Result<Op> {
        let input = |&arg: &Value| Input {
            bank: bank(self[arg].ty),
            constant: self.as_word(arg).map(|bits| bits as i32),
        };
        let inputs: Vec<_> = args.iter().map(input).collect();
        let outputs: Vec<_> = results.iter().copied().map(bank).collect();
        self.assembly.push(Block::assemble(isa, source, &inputs, &outputs)?.into());
        Ok(Op::System { op: System::Assembly { block: self.assembly.len() as u32 - 1 } })
    }
}
