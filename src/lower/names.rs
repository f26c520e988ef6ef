//! Carries names from values to their registers, or to what they are if they have none.

use super::Lower;
use crate::code::Symbol;
use crate::debug::Term;
use crate::ir::{Name, Op, Value};
use crate::machine::{Inst, Word};
use cranelift_module::{DataId, FuncId, FuncOrDataId};

pub fn lower<I: Inst>(lower: &Lower<'_, I>) -> Vec<Name<Word>> {
    let carry = |Name { of, part, term, region }: &Name| {
        let term = term.substitute(&mut |&value| word(lower, value, part.bits), &|_| None)?;
        Some(Name { of: *of, part: *part, term, region: region.clone() })
    };
    lower.func.names.iter().filter_map(carry).collect()
}

fn word<I: Inst>(lower: &Lower<'_, I>, value: Value, bits: u8) -> Option<Term<Word>> {
    if let Some((width, _, _, offset)) = lower.stack_argument(value) {
        return (width.bits() >= bits.into()).then_some(Term::Value(Word::Argument(offset)));
    }
    Some(match lower.func[value].op {
        Op::Const { bits } => Term::Constant(bits.into()),
        Op::FloatConst { bits } => Term::Constant(bits.into()),
        Op::Frame { area, offset } => Term::Value(Word::Address(area)).plus(offset.into()),
        Op::Symbol { symbol, offset } => {
            let Symbol::User(name) = &lower.func.symbols[symbol] else { return None };
            let item = match name.namespace {
                0 => FuncOrDataId::Func(FuncId::from_u32(name.index)),
                _ => FuncOrDataId::Data(DataId::from_u32(name.index)),
            };
            Term::Symbol(item).plus(offset.into())
        }
        Op::Undefined | Op::Pinned => return None,
        _ => Term::Value(Word::Computed(lower.computed_in(value)?.as_virtual()? as u32)),
    })
}
