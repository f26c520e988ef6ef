//! References, tables and segments.

use super::{Translator, function_reference};
use crate::Trap;
use crate::emit::Emitter;
use crate::layout::{Passive, REFERENCE, Space, Table};
use crate::program::Routine;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};
use wasmparser::Operator;

fn bytes(e: &mut Emitter, references: Value) -> Value {
    e.b.ins().ishl_imm_u(references, i64::from(REFERENCE.ilog2()))
}

/// The address of an element, unchecked.
pub(crate) fn element_address(e: &mut Emitter, table: Space, index: Value) -> Value {
    let (base, offset) = (e.base(table), bytes(e, index));
    e.b.ins().iadd(base, offset)
}

impl Translator<'_, '_> {
    pub(super) fn table(&mut self, operator: &Operator) -> bool {
        let layout = &self.e.env.layout;
        match *operator {
            Operator::RefNull { .. } => self.stack.push(self.e.int(0)),
            Operator::RefFunc { function_index } => {
                self.stack.push(function_reference(self.e, function_index));
            }
            Operator::TableGet { table } => {
                let address = self.pop_element(layout.stored_table(table));
                self.stack.push(self.e.load(I32, address, 0));
            }
            Operator::TableSet { table } => {
                let value = self.pop();
                let address = self.pop_element(layout.stored_table(table));
                self.e.store(value, address, 0);
            }
            Operator::TableSize { table } => self.stack.push(match layout.tables[table as usize] {
                Table::Constant { size, .. } => self.e.int(size),
                Table::Stored(table) => self.e.size(table),
            }),
            Operator::TableGrow { table } => self.call_routine(Routine::TableGrow(table), 2),
            Operator::TableFill { table } => self.call_routine(Routine::TableFill(table), 3),
            Operator::TableCopy { dst_table, src_table } => {
                let source = layout.stored_table(src_table);
                let (base, size) = (self.e.base(source), self.e.size(source));
                self.copy_references(layout.stored_table(dst_table), base, size);
            }
            Operator::TableInit { elem_index, table } => {
                let segment = layout.elements[elem_index as usize];
                let base = self.e.offset(self.e.context, segment.map_or(0, |it| it.contents));
                let size = self.segment_length(segment);
                self.copy_references(layout.stored_table(table), base, size);
            }
            Operator::ElemDrop { elem_index } => {
                self.drop_segment(layout.elements[elem_index as usize])
            }
            _ => return false,
        }
        true
    }

    /// The address of the element whose index is on top of the stack.
    pub(super) fn pop_element(&mut self, table: Space) -> Value {
        let (index, size) = (self.pop(), self.e.size(table));
        self.e.trap_if(IntCC::UnsignedGreaterThanOrEqual, index, size, Trap::TableOutOfBounds);
        element_address(self.e, table, index)
    }

    fn copy_references(&mut self, table: Space, source: Value, source_size: Value) {
        let [to, from, length] = self.pop_array();
        let e = &mut *self.e;
        let size = e.size(table);
        e.check_range(to, length, size, Trap::TableOutOfBounds);
        e.check_range(from, length, source_size, Trap::TableOutOfBounds);
        let (to, from, length) = (element_address(e, table, to), bytes(e, from), bytes(e, length));
        let from = e.b.ins().iadd(source, from);
        e.memmove(to, from, length);
    }

    pub(super) fn segment_length(&mut self, segment: Option<Passive>) -> Value {
        match segment {
            Some(segment) => self.e.get(segment.length),
            None => self.e.int(0),
        }
    }

    pub(super) fn drop_segment(&mut self, segment: Option<Passive>) {
        if let Some(segment) = segment {
            let zero = self.e.int(0);
            self.e.set(segment.length, zero);
        }
    }
}
