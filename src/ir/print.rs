//! The word-level form as text, for dumps.

use super::{Function, Op, Value};
use std::fmt::{self, Display, Formatter};

impl Function {
    fn list(&self, values: impl IntoIterator<Item = Value>) -> String {
        let show = |value| match self[value].op {
            Op::Const { bits } => format!("{bits:#x}"),
            Op::Symbol { symbol, offset } => format!("{:?}{offset:+}", self.symbols[symbol]),
            Op::Frame { area, offset } => format!("{area:?}{offset:+}"),
            Op::VectorConst { index } => format!("{:#034x}", self.vectors[index as usize]),
            op if op.is_constant() => format!("{op:?}"),
            _ => value.to_string(),
        };
        values.into_iter().map(show).collect::<Vec<_>>().join(", ")
    }

    fn mnemonic(&self, op: Op) -> String {
        match op {
            Op::Load { access, signed } => {
                format!("Load.{}{}", if signed { 's' } else { 'u' }, access.width.bits())
            }
            Op::Store { access } => format!("Store.{}", access.width.bits()),
            Op::Vector { op, width, signed, imm } => {
                format!("{op:?}.{}{} #{imm}", if signed { 's' } else { 'u' }, width.bits())
            }
            Op::Compare { cc } => format!("Compare.{cc}"),
            Op::Call { call } => format!("Call {:?}", self.calls[call].callee),
            _ => format!("{op:?}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for block in self.cfg().order {
            let data = &self.blocks[block];
            let cold = if data.cold { " cold" } else { "" };
            writeln!(f, "{block}({}){cold}:", self.list(data.params.iter().copied()))?;
            for &inst in &data.insts {
                let results = self.list(self.results(inst));
                let equals = if results.is_empty() { "" } else { " = " };
                let args = self.list(self[inst].args.iter().copied());
                writeln!(f, "    {results}{equals}{} {args}", self.mnemonic(self[inst].op))?;
            }
            for edge in &data.edges {
                writeln!(f, "        -> {}({})", edge.to, self.list(edge.args.iter().copied()))?;
            }
        }
        Ok(())
    }
}
