//! The Rust side of the rules in `isle/msp430`.

mod memory;
mod shift;
mod wide;

use super::inst::{Binary, Cond, Inst, Unary};
use super::multiply::LongProduct;
use super::operand::{Address, Constant, Dst, Size, Src};
use crate::isle::prelude::*;
use crate::lower::{Lower, Regs, lower_prelude};
use crate::machine::{Condition, PhysReg, Reg};
use crate::target::model::Goal;
use crate::target::msp430::Features;
use cranelift_codegen::ir::condcodes::CondCode;
use std::ops::{Deref, DerefMut};
use wide::WideUpdate;

crate::isle::include_rules!("msp430");

/// How far the search for a zero high byte goes.
const BYTE_DEPTH: u32 = 3;

pub fn lower(features: Features, lower: &mut Lower<'_, Inst>, value: Value) -> Option<Regs> {
    generated::constructor_lower(&mut Selector { features, lower, takes_loads: true }, value)
}

pub fn condition(features: Features, lower: &mut Lower<'_, Inst>, value: Value) -> Cond {
    generated::constructor_condition(&mut Selector { features, lower, takes_loads: true }, value)
}

struct Selector<'s, 'a> {
    features: Features,
    lower: &'s mut Lower<'a, Inst>,
    /// Whether what is being emitted is emitted once only, and so may do its operands' loads.
    takes_loads: bool,
}

impl<'a> Deref for Selector<'_, 'a> {
    type Target = Lower<'a, Inst>;

    fn deref(&self) -> &Self::Target {
        self.lower
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.lower
    }
}

impl Selector<'_, '_> {
    fn source(&mut self, value: Value) -> Src {
        generated::constructor_source(self, &Size::Word, value)
    }

    fn alu(&mut self, op: Binary, x: Reg, y: Src) -> Reg {
        generated::constructor_alu(self, &op, &Size::Word, x, &y)
    }

    fn unary(&mut self, op: Unary, x: Reg) -> Reg {
        generated::constructor_unary(self, &op, &Size::Word, x)
    }

    fn has_zero_high_byte(&self, value: Value, depth: u32) -> bool {
        let data = &self.func[value];
        let is_byte = |&arg: &Value| depth > 0 && self.has_zero_high_byte(arg, depth - 1);
        match data.op {
            Op::Const { bits } => bits < 0x100,
            Op::Load { access, signed } => access.width == Width::B8 && !signed,
            Op::Compare { .. } => true,
            Op::And => data.args.iter().any(is_byte),
            Op::Or | Op::Xor => data.args.iter().all(is_byte),
            Op::Lshr => self.func.as_word(data.args[1]) >= Some(8) || is_byte(&data.args[0]),
            _ => false,
        }
    }

    /// Whether the high byte is known to repeat bit 7.
    fn is_signed_byte(&self, value: Value) -> bool {
        match self.func[value].op {
            Op::Const { bits } => i8::try_from(bits as i16).is_ok(),
            Op::Load { access, signed } => access.width == Width::B8 && signed,
            op => op == Op::Sext8,
        }
    }
}

impl generated::Context for Selector<'_, '_> {
    lower_prelude!();

    fn extended(&mut self) -> bool {
        self.features.extended
    }

    fn wants_speed(&mut self) -> bool {
        self.goal() == Goal::Speed
    }

    fn numbered(&mut self, number: u8) -> Reg {
        PhysReg::int(number).into()
    }

    fn unit(&mut self) {}

    fn number(&mut self, value: i32) -> Constant {
        Constant::number(value as i16)
    }

    fn plus(&mut self, a: i32, b: i32) -> i32 {
        a + b
    }

    fn minus(&mut self, a: i32, b: i32) -> i32 {
        a - b
    }

    fn within(&mut self, value: i32, low: i32, high: i32) -> bool {
        (low..=high).contains(&value)
    }

    fn low_mask(&mut self, bits: i32) -> i32 {
        (1 << bits) - 1
    }

    fn as_u8(&mut self, value: i32) -> u8 {
        value as u8
    }

    fn is_generated(&mut self, size: &Size, value: i32) -> bool {
        let value = if *size == Size::Byte { (value as i8).into() } else { value as i16 };
        Constant::number(value).is_generated()
    }

    fn commutes(&mut self, op: &Binary) -> bool {
        op.commutes()
    }

    fn is_last_use(&mut self, value: Value) -> bool {
        !self.is_read_later(value) && !self.func[value].op.is_constant()
    }

    fn is_byte(&mut self, value: Value) -> bool {
        self.has_zero_high_byte(value, BYTE_DEPTH)
    }

    fn constant(&mut self, value: Value) -> Option<Constant> {
        self.as_constant(value)
    }

    fn frame_address(&mut self, area: Area, offset: i32) -> Address {
        self.in_frame(area, offset)
    }

    fn add_frame(&mut self, index: Reg, at: Address) -> Reg {
        let based = at.base.map_or(index, |base| self.alu(Binary::Add, index, Src::Reg(base)));
        self.alu(Binary::Add, based, Src::Imm(at.offset))
    }

    fn address(&mut self, value: Value) -> Address {
        self.addressing_mode(value)
    }

    fn in_memory(&mut self, size: &Size, value: Value) -> bool {
        self.can_take_load(*size, value)
    }

    fn take_load(&mut self, load: Value) -> Address {
        Lower::fold_load(self, load);
        self.addressing_mode(self.func[load].args[0])
    }

    fn is_old(&mut self, size: &Size, address: Value, value: Value) -> bool {
        self.can_take_load(*size, value) && self.func[value].args[0] == address
    }

    fn is_current(&mut self, size: &Size, address: Value, value: Value) -> bool {
        self.is_unchanged_at(*size, address, value)
    }

    fn is_plain(&mut self, value: Value) -> Option<()> {
        (!self.func[value].op.has_effect()).then_some(())
    }

    fn wide_update(&mut self, store: Value) -> Option<WideUpdate> {
        self.find_wide_update(store)
    }

    fn update_words(&mut self, update: WideUpdate) {
        self.emit_wide_update(update);
    }

    fn carry_chain(&mut self, op: &Binary, value: Value) -> Regs {
        self.emit_carry_chain(*op, value)
    }

    fn short_product(&mut self, x: Reg, y: Reg) -> Reg {
        let [product, lost_x, lost_y] = [(); 3].map(|()| self.lower.temp(Type::Word));
        self.lower.emit(Inst::ShortProduct { product, factors: [(lost_x, x), (lost_y, y)] });
        product
    }

    fn long_product(&mut self, first: u8, value: Value) -> Regs {
        let lower = &mut *self.lower;
        let (x, y) = lower.func[value].args.split_at(first.into());
        let product = LongProduct {
            x: x.iter().map(|&word| lower.reg(word)).collect(),
            y: y.iter().map(|&word| lower.reg(word)).collect(),
            product: x.iter().chain(y).map(|_| lower.temp(Type::Word)).collect(),
            counter: (lower.goal() != Goal::Speed).then(|| lower.temp(Type::Word)),
        };
        let results = product.product.iter().copied().fold(Regs::default(), Regs::then);
        lower.emit(Inst::LongProduct(Box::new(product)));
        results
    }

    fn shift_words(&mut self, shift: &Shift, value: Value) -> Regs {
        self.emit_shift(*shift, value)
    }

    fn wide_comparison(&mut self, cc: &IntCC, value: Value) -> Cond {
        self.emit_wide_comparison(*cc, value)
    }

    fn repeat_comparison(&mut self, comparison: Value) {
        self.takes_loads = self.is_foldable(comparison);
    }

    fn inverted(&mut self, cond: &Cond) -> Cond {
        cond.invert()
    }

    fn swapped(&mut self, cc: &IntCC) -> IntCC {
        cc.swap_args()
    }

    fn jump_for(&mut self, cc: &IntCC) -> Option<Cond> {
        jump_for(*cc)
    }

    fn compares_bytes(&mut self, x: Value, y: Value) -> bool {
        let gains = [x, y].into_iter().any(|side| {
            let bare = generated::constructor_stripped(self, &Size::Byte, side);
            bare != side
                || (self.can_take_load(Size::Byte, side) && !self.can_take_load(Size::Word, side))
        });
        let alike = |is: &dyn Fn(Value) -> bool| is(x) && is(y);
        gains
            && (alike(&|side| self.has_zero_high_byte(side, BYTE_DEPTH))
                || alike(&|side| self.is_signed_byte(side)))
    }

    fn order_for(&mut self, size: &Size, cc: &IntCC, x: Value, y: Value) -> IntCC {
        let unsigned = *size == Size::Byte && self.is_byte(x) && self.is_byte(y);
        if unsigned { cc.unsigned() } else { *cc }
    }

    fn with_next(&mut self, size: &Size, cc: &IntCC, value: i32) -> Option<IntCC> {
        let bits = 8 * size.bytes() as u32;
        with_next(*cc, value as u128 & ((1 << bits) - 1), bits)
    }
}

fn jump_for(cc: IntCC) -> Option<Cond> {
    Some(match cc {
        IntCC::Equal => Cond::Eq,
        IntCC::NotEqual => Cond::Ne,
        IntCC::UnsignedLessThan => Cond::Lo,
        IntCC::UnsignedGreaterThanOrEqual => Cond::Hs,
        IntCC::SignedLessThan => Cond::Lt,
        IntCC::SignedGreaterThanOrEqual => Cond::Ge,
        _ => return None,
    })
}

/// For an order that no jump tests, the one that says the same of `value + 1`.
fn with_next(cc: IntCC, value: u128, bits: u32) -> Option<IntCC> {
    let (next, signed) = match cc {
        IntCC::UnsignedLessThanOrEqual => (IntCC::UnsignedLessThan, false),
        IntCC::UnsignedGreaterThan => (IntCC::UnsignedGreaterThanOrEqual, false),
        IntCC::SignedLessThanOrEqual => (IntCC::SignedLessThan, true),
        IntCC::SignedGreaterThan => (IntCC::SignedGreaterThanOrEqual, true),
        _ => return None,
    };
    (value != u128::MAX >> (128 - bits + u32::from(signed))).then_some(next)
}
