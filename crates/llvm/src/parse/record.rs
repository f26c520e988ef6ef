//! The operands of debug records, which must leave no mark on the code.

use super::{Kind, Parser};
use crate::ast::{Operand, Record, TypeId, Value};
use crate::error::Result;
use smallvec::SmallVec;

impl Parser<'_> {
    /// `#dbg_value(i32 %a, !1, !DIExpression(), !2)`, before the instruction at `before`.
    pub(super) fn record(&mut self, before: usize) -> Result<Record> {
        let (place, mut after) = (self.text.place(), self.text.clone());
        after.skip_keyword()?;
        self.text.advance();
        if self.text.eat(b'(') {
            // What cannot be read is only lost to the debugger.
            let _ = self.list(b')', Self::record_argument);
        }
        self.text = after;
        Ok(Record { place, before, arguments: std::mem::take(&mut self.arguments) })
    }

    /// Adds the operands of a node, a value or a `!DIArgList` to [`Self::arguments`].
    pub(super) fn record_argument(&mut self) -> Result<()> {
        let mut operands = SmallVec::new();
        match (self.text.token.kind, self.text.token.text) {
            (Kind::Metadata, "DIArgList") => {
                self.text.advance();
                self.text.expect(b'(')?;
                self.list(b')', |parser| parser.unused_operand().map(|it| operands.push(it)))?;
            }
            (Kind::Metadata, _) => self.metadata_node()?,
            _ => operands.push(self.unused_operand()?),
        }
        self.arguments.push(operands);
        Ok(())
    }

    fn unused_operand(&mut self) -> Result<Operand> {
        let ty: TypeId = self.ty()?;
        if let (Some(name), Some(locals)) = (self.text.take_if(Kind::Local), &mut self.locals) {
            return Ok(Operand { ty, value: Value::Local(locals.find(name)) });
        }
        self.is_in_metadata = true;
        let operand = self.operand_of(ty);
        self.is_in_metadata = false;
        operand
    }
}
