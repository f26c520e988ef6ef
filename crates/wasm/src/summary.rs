//! What a module's code does with its memories, tables and functions.

use crate::Result;
use crate::parse::{self, Module, Origin};
use std::collections::BTreeSet;
use wasmparser::Operator;

/// What the function bodies do, which decides how an instance is laid out.
#[derive(Default)]
pub(crate) struct CodeSummary {
    pub grown_memories: BTreeSet<u32>,
    pub grown_tables: BTreeSet<u32>,
    /// Tables that are read or written other than by `call_indirect`.
    pub accessed_tables: BTreeSet<u32>,
    /// Functions that `ref.func` names.
    pub referenced: BTreeSet<u32>,
    /// Functions that call one that the module defines, or might.
    pub callers: BTreeSet<u32>,
    pub has_tail_calls: bool,
}

impl CodeSummary {
    pub fn of(module: &Module<'_>) -> Result<Self> {
        let mut summary = Self::default();
        for global in &module.globals {
            if let Origin::Defined(expr) = &global.origin {
                parse::operators(expr).for_each(|operator| summary.note(0, &operator));
            }
        }
        for (function, index) in module.functions.iter().zip(0..) {
            if let Origin::Defined(body) = &function.origin {
                for operator in body.get_operators_reader()? {
                    summary.note(index, &operator?);
                }
            }
        }
        Ok(summary)
    }

    fn note(&mut self, function: u32, operator: &Operator<'_>) {
        use Operator::*;
        match *operator {
            MemoryGrow { mem } => self.grown_memories.extend([mem]),
            TableGrow { table } => {
                self.grown_tables.insert(table);
                self.accessed_tables.insert(table);
            }
            TableGet { table } | TableSet { table } | TableFill { table } => {
                self.accessed_tables.insert(table);
            }
            TableInit { table, .. } => self.accessed_tables.extend([table]),
            TableCopy { dst_table, src_table } => {
                self.accessed_tables.extend([dst_table, src_table])
            }
            RefFunc { function_index } => self.referenced.extend([function_index]),
            Call { .. } | CallIndirect { .. } => self.callers.extend([function]),
            ReturnCall { .. } | ReturnCallIndirect { .. } => {
                self.callers.insert(function);
                self.has_tail_calls = true;
            }
            _ => {}
        }
    }
}
