//! DWARF's location expressions. Their stack holds 32 bits, so a wider value goes in pieces.

use super::Target;
use crate::McuModule;
use crate::debug::{Contents, Held, Operator, Piece, Place, Term};
use crate::module::item::Body;
use cranelift_module::FuncOrDataId;
use gimli::Register;
use gimli::write::Expression;

/// A variable in more pieces than this is shown in part, so that a location list can hold it.
const MOST_PIECES: usize = 256;
/// The DWARF numbers from here on are of float registers, which an expression cannot compute with.
const FIRST_FLOAT: u16 = 16;

/// Where a variable of `size` bits is, unless none of it can be shown.
pub fn location(module: &McuModule, pieces: &[Piece], size: u32) -> Option<Expression> {
    let mut parts = Vec::new();
    for Piece { bits, contents } in pieces {
        match contents {
            Contents::Memory(address) => parts.push((bits.clone(), Part::At(address.clone()))),
            Contents::Value(term) => split(term, bits.start..bits.end.min(size), &mut parts),
        }
    }
    let (mut writer, mut end) = (Writer { module, ops: Expression::new() }, 0);
    for (bits, part) in parts.into_iter().take(MOST_PIECES) {
        if (Writer { module, ops: Expression::new() }).part(&part).is_some() {
            writer.end_piece(bits.start - end);
            writer.part(&part)?;
            if bits == (0..size) {
                return Some(writer.ops);
            }
            end = bits.end;
            writer.end_piece(bits.len() as u32);
        }
    }
    // GDB shows zeros for what follows the last piece.
    writer.end_piece(if size == crate::debug::Variable::UNSIZED {
        0
    } else {
        size.saturating_sub(end)
    });
    (end > 0).then_some(writer.ops)
}

/// What one piece can say.
enum Part {
    At(Term<Held>),
    In(Place),
    Bytes(Box<[u8]>),
    /// The word with this index.
    Computed(Term<Held>, u32),
}

fn split(
    term: &Term<Held>,
    bits: std::ops::Range<u32>,
    parts: &mut Vec<(std::ops::Range<u32>, Part)>,
) {
    let chunks = |width: u32| {
        let starts = bits.clone().step_by(width as usize);
        starts.map(move |start| start..bits.end.min(start + width))
    };
    match term {
        _ if bits.is_empty() => {}
        &Term::Value(Held::In(place, width)) => {
            parts.extend(chunks(width).next().map(|bits| (bits, Part::In(place))))
        }
        Term::Value(Held::Parts(width, words)) => {
            for (bits, word) in chunks(*width).zip(words.iter()) {
                word.iter().for_each(|word| split(word, bits.clone(), parts));
            }
        }
        Term::Constant(number) if bits.len() > 32 => {
            let bits = bits.start..bits.end.min(bits.start + 128);
            let bytes = number.to_le_bytes()[..bits.len().div_ceil(8)].into();
            parts.push((bits, Part::Bytes(bytes)));
        }
        _ => {
            let words = chunks(32).zip(0..4);
            parts.extend(words.map(|(bits, index)| (bits, Part::Computed(term.clone(), index))));
        }
    }
}

struct Writer<'a> {
    module: &'a McuModule,
    ops: Expression,
}

impl Writer<'_> {
    fn end_piece(&mut self, bits: u32) {
        match bits % 8 {
            _ if bits == 0 => {}
            0 => self.ops.op_piece((bits / 8).into()),
            _ => self.ops.op_bit_piece(bits.into(), 0),
        }
    }

    fn part(&mut self, part: &Part) -> Option<()> {
        match part {
            Part::At(address) => self.address(address)?,
            &Part::In(Place::Register(number)) => self.ops.op_reg(Register(number)),
            &Part::In(Place::Frame(offset)) => self.ops.op_fbreg(offset.into()),
            Part::Bytes(bytes) => self.ops.op_implicit_value(bytes.clone()),
            Part::Computed(term, index) => {
                self.word(term, *index)?;
                self.ops.op(gimli::DW_OP_stack_value);
            }
        }
        Some(())
    }

    fn address(&mut self, term: &Term<Held>) -> Option<()> {
        let bits = self.module.target().pointer_type().bits();
        match term.split_offset().0 {
            Term::Symbol(_) | Term::Value(Held::FrameAddress) => self.word(term, 0),
            _ => self.word(&term.clone().extend(bits, false), 0),
        }
    }

    fn number(&mut self, bits: u32) {
        match bits.cast_signed() {
            negative @ ..0 => self.ops.op_consts(negative.into()),
            _ => self.ops.op_constu(bits.into()),
        }
    }

    fn with_number(&mut self, op: gimli::DwOp, bits: u32) {
        self.number(bits);
        self.ops.op(op);
    }

    /// Pushes 32 bits of a term.
    fn word(&mut self, term: &Term<Held>, index: u32) -> Option<()> {
        match (term.split_offset(), index) {
            ((Term::Value(Held::FrameAddress), offset), 0) => {
                self.ops.op_fbreg((offset as i32).into())
            }
            ((&Term::Symbol(item), offset), 0) => self.symbol(item, offset as i32)?,
            ((base, offset @ 1..=0xffff), 0) => {
                self.word(base, 0)?;
                self.ops.op_plus_uconst(offset as u64);
            }
            _ => match term {
                Term::Constant(number) => self.number(number.unbounded_shr(32 * index) as u32),
                Term::Value(held) => self.held(held, index)?,
                Term::Load(address, bytes @ 1..=4) if index == 0 => {
                    self.address(address)?;
                    self.ops.op_deref_size(*bytes);
                }
                &Term::Extend { ref of, bits, signed } => self.extended(of, bits, signed, index)?,
                Term::Binary(operator, pair) => self.binary(*operator, pair, index)?,
                Term::Symbol(_) | Term::Slot(_) | Term::Load(..) => return None,
            },
        }
        Some(())
    }

    /// A reference to what the object does not define could make the link fail.
    fn symbol(&mut self, item: FuncOrDataId, offset: i32) -> Option<()> {
        let items = &self.module.items;
        let is_common = matches!(items.get(item).ok()?.body, Body::Common(_));
        (is_common || items.definition(item).is_some()).then_some(())?;
        match item {
            FuncOrDataId::Data(data) if items.is_thread_local(item) => {
                matches!(self.module.target().isa(), crate::target::Isa::Arm(_)).then_some(())?;
                self.ops.op_addr(Target::ThreadLocal(data).address(0));
                self.ops.op(gimli::DW_OP_GNU_push_tls_address);
                (offset != 0).then(|| self.with_number(gimli::DW_OP_plus, offset as u32));
            }
            _ => self.ops.op_addr(Target::Symbol(item).address(offset.into())),
        }
        Some(())
    }

    fn held(&mut self, held: &Held, index: u32) -> Option<()> {
        match *held {
            Held::In(Place::Register(number @ ..FIRST_FLOAT), _) if index == 0 => {
                self.ops.op_breg(Register(number), 0)
            }
            Held::In(Place::Frame(offset), bits) if 32 * index < bits => {
                self.ops.op_fbreg((offset + 4 * index as i32).into());
                self.ops.op_deref_size(bits.min(32).div_ceil(8) as u8);
            }
            Held::Parts(32, ref words) => self.word(words.get(index as usize)?.as_ref()?, 0)?,
            Held::Parts(16, ref words) => {
                let [low, high] = words.as_chunks().0.get(index as usize)?;
                self.extended(low.as_ref()?, 16, false, 0)?;
                self.word(high.as_ref()?, 0)?;
                self.with_number(gimli::DW_OP_shl, 16);
                self.ops.op(gimli::DW_OP_or);
            }
            _ => return None,
        }
        Some(())
    }

    fn extended(&mut self, of: &Term<Held>, bits: u32, signed: bool, index: u32) -> Option<()> {
        let top = bits.checked_sub(1)? / 32;
        if index > top && !signed {
            self.number(0);
            return Some(());
        }
        self.word(of, index.min(top))?;
        let spare = if index < top { 0 } else { 32 * top + 32 - bits };
        if spare > 0 && signed {
            self.with_number(gimli::DW_OP_shl, spare);
            self.with_number(gimli::DW_OP_shra, spare);
        } else if spare > 0 {
            self.with_number(gimli::DW_OP_and, u32::MAX >> spare);
        }
        (index > top).then(|| self.with_number(gimli::DW_OP_shra, 31));
        Some(())
    }

    fn binary(&mut self, operator: Operator, [a, b]: &[Term<Held>; 2], index: u32) -> Option<()> {
        use Operator::*;
        let (op, words) = match operator {
            Add => (gimli::DW_OP_plus, 2),
            Sub => (gimli::DW_OP_minus, 2),
            Mul => (gimli::DW_OP_mul, 1),
            And => (gimli::DW_OP_and, 4),
            Or => (gimli::DW_OP_or, 4),
            Xor => (gimli::DW_OP_xor, 4),
            Shl => (gimli::DW_OP_shl, 1),
            LogicalShr => (gimli::DW_OP_shr, 1),
            ArithmeticShr => (gimli::DW_OP_shra, 1),
            SignedDiv => (gimli::DW_OP_div, 1),
            Equal => (gimli::DW_OP_eq, 1),
            SignedLess => (gimli::DW_OP_lt, 1),
        };
        (index < words).then_some(())?;
        self.word(a, index)?;
        self.word(b, index)?;
        self.ops.op(op);
        if let (Add | Sub, 1) = (operator, index) {
            // A sum carries if it is below an addend, and a difference if the subtrahend is larger.
            let operands = match operator {
                Add => [a.clone().binary(Add, b.clone()), b.clone()],
                _ => [a.clone(), b.clone()],
            };
            let below = cranelift_codegen::ir::condcodes::IntCC::UnsignedLessThan;
            self.word(&Term::compare(below, 32, operands), 0)?;
            self.ops.op(op);
        }
        Some(())
    }
}
