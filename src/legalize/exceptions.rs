//! `try_call`: a call, and then a choice between its normal return and its handlers.

use super::Legalizer;
use super::arguments::Incoming;
use super::control::edge;
use super::memory::Place;
use crate::Result;
use crate::code::Symbol;
use crate::ir::{Area, Handler, Op, SymbolId, Value};
use cranelift_codegen::ir::{self as clif, ExceptionTable, ExceptionTableItem, types};

/// How many words an unwinder gives a handler.
pub(super) const PAYLOAD_WORDS: u8 = 2;

impl Legalizer<'_> {
    /// The table of `inst`, if that has a handler.
    pub(super) fn handler_table(&self, inst: clif::Inst) -> Option<ExceptionTable> {
        let dfg = &self.clif.dfg;
        let has_handler = |&table: &_| dfg.exception_tables[table].all_branches().len() > 1;
        dfg.insts[inst].exception_table().filter(has_handler)
    }

    /// Lists the handlers of `inst`, and stores its contexts above `stack_bytes` of arguments.
    pub(super) fn handlers(&mut self, inst: clif::Inst, stack_bytes: u32) -> Result<Vec<Handler>> {
        let Some(table) = self.handler_table(inst) else { return Ok(Vec::new()) };
        let block = self.clif.layout.inst_block(inst).expect("it is being translated");
        let (word, mut offset) = (self.model.word_bytes(), stack_bytes);
        let (mut handlers, mut edge) = (Vec::new(), 0);
        for item in self.clif.dfg.exception_tables[table].items() {
            let tag = match item {
                ExceptionTableItem::Tag(tag, _) => Some(tag),
                ExceptionTableItem::Default(_) => None,
                ExceptionTableItem::Context(context) => {
                    let context = self.address(&self.get(context))?;
                    let place = Place::aligned(self.frame_address(Area::Outgoing, offset as i32));
                    self.store_words(place, &[context], word);
                    handlers.push(Handler::Context { offset });
                    offset += word;
                    continue;
                }
            };
            let label = self.handler_label(block, edge);
            edge += 1;
            handlers.push(Handler::Landing { tag, edge, label });
        }
        let outgoing = &mut self.b.func.frame.outgoing;
        *outgoing = offset.next_multiple_of(self.model.stack_align).max(*outgoing);
        Ok(handlers)
    }

    /// Ends the block of a call that has handlers, and starts the one for its normal return.
    pub(super) fn catch(&mut self, table: ExceptionTable, first_register: u8, results: &Incoming) {
        // Cranelift knows no 16-bit payload.
        let payload = results.words(first_register, PAYLOAD_WORDS).into_iter();
        let payload: Vec<_> =
            payload.map(|word| self.cast(&self.word_operand(word), types::I32, false)).collect();
        let normal = self.new_block();
        let mut edges = vec![edge(normal, &[])];
        for item in self.clif.dfg.exception_tables[table].items() {
            if let ExceptionTableItem::Tag(_, to) | ExceptionTableItem::Default(to) = item {
                edges.push(self.edge_to(to, &payload));
            }
        }
        self.b.terminate(Op::Catch, &[], edges);
        self.b.switch_to(normal);
    }

    /// Where to resume for a handler of the `try_call` that ends `block`.
    pub(super) fn handler_address(&mut self, block: clif::Block, index: u32) -> Value {
        self.b.func.frame.names_handlers = true;
        let symbol = self.handler_label(block, index);
        let offset = self.target.is_thumb().into();
        self.b.value(Op::Symbol { symbol, offset }, crate::ir::Type::Word, &[])
    }

    fn handler_label(&mut self, block: clif::Block, index: u32) -> SymbolId {
        let symbols = &mut self.b.func.symbols;
        *self.handler_labels.entry((block, index)).or_insert_with(|| symbols.push(Symbol::Start))
    }
}
