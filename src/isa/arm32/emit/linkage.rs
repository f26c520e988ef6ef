//! The global offset table and the thread pointer.

use super::{Emitter, R, r};
use crate::assembler::arm32::named::{self as forms, Op};
use crate::code::RelocKind;
use crate::ir::SymbolId;
use crate::isa::arm32::inst::{Address, Datum, Direction};
use crate::isa::arm32::regs::PC;
use crate::layout::Literal;
use crate::machine::Reg;

impl Emitter<'_, '_> {
    pub(super) fn linked(&mut self, kind: RelocKind, dst: Reg, symbol: SymbolId) {
        let d = r(dst);
        if kind == RelocKind::TlsLocalExec {
            return self.load_literal(d, Literal::Address(kind, symbol, 0));
        }
        self.load_distance(d, kind, symbol, 0);
        let entry = match kind {
            RelocKind::TlsGeneralDynamic => return self.add_in_place(d, r(PC)),
            _ if self.arm.is_a32() => Address::Indexed { base: PC.into(), index: dst, shift: 0 },
            _ => {
                self.add_in_place(d, r(PC));
                Address::Offset { base: dst, offset: 0 }
            }
        };
        self.transfer(Direction::Load, Datum::Word, dst, entry);
    }

    pub(super) fn thread_pointer(&mut self, d: R) {
        self.put(forms::coprocessor_word(Op::Mrc), [15, 0, d, 13, 0, 3]);
    }
}
