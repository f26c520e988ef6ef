//! Addressing modes, and which loads can become operands.

use super::super::inst::Binary;
use super::super::operand::{Address, Anchor, Constant, FRAME_POINTER, SP, Size, Src};
use super::Selector;
use super::generated::constructor_alu;
use crate::ir::{Area, Op, Value, Width};

/// How many instructions a load may move down by.
const SINK_DISTANCE: usize = 48;

/// An address as a value, if it has one that is not constant, and what is added to that.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Option<Value>,
    pub offset: Constant,
}

impl Selector<'_, '_> {
    pub(super) fn as_constant(&self, value: Value) -> Option<Constant> {
        match self.func[value].op {
            Op::Const { bits } => Some(Constant::number(bits as i16)),
            Op::Symbol { symbol, offset } => {
                Some(Constant { anchor: Some(Anchor::Symbol(symbol)), offset: offset as i16 })
            }
            _ => None,
        }
    }

    pub(super) fn in_frame(&self, area: Area, offset: i32) -> Address {
        let moving = self.func.frame.dynamic && area != Area::Outgoing;
        Address {
            base: Some(if moving { FRAME_POINTER.into() } else { SP }),
            offset: Constant { anchor: Some(Anchor::Frame(area)), offset: offset as i16 },
        }
    }

    /// As [`Self::as_constant`], counting places in the frame.
    fn as_displacement(&self, value: Value) -> Option<Constant> {
        match self.func[value].op {
            Op::Frame { area, offset } => Some(self.in_frame(area, offset).offset),
            _ => self.as_constant(value),
        }
    }

    /// Takes the constants out of the sums that `splits` allows.
    fn split(&self, address: Value, splits: impl Fn(Value, Value, Constant) -> bool) -> Place {
        if let Some(offset) = self.as_displacement(address) {
            return Place { base: None, offset };
        }
        let (mut base, mut offset) = (address, Constant::number(0));
        while let (Op::Add, &[rest, added]) = (self.func[base].op, &self.func[base].args[..])
            && let Some(added) = self.as_displacement(added)
            && (added.anchor.is_none() || offset.anchor.is_none())
            && splits(base, rest, added)
        {
            base = rest;
            offset =
                Constant { anchor: added.anchor.or(offset.anchor), ..offset.plus(added.offset) };
        }
        Place { base: Some(base), offset }
    }

    pub(super) fn place(&self, address: Value) -> Place {
        self.split(address, |_, _, _| true)
    }

    pub(super) fn addressing_mode(&mut self, address: Value) -> Address {
        let Place { base, offset } = self.split(address, |sum, rest, added| match added.anchor {
            // Adding the stack pointer takes an instruction, which is not worth repeating.
            Some(Anchor::Frame(_)) => {
                self.use_count(sum) == 1 && self.is_foldable(address) && self.is_foldable(sum)
            }
            // If only the sum is needed later, its operand can die here.
            _ => !self.is_read_later(sum) || self.is_read_later(rest),
        });
        let index = base.map(|base| self.reg(base));
        let Some(Anchor::Frame(area)) = offset.anchor else {
            return Address { base: index, offset };
        };
        let frame = self.in_frame(area, 0).base;
        let base = match (index, frame) {
            (Some(index), Some(frame)) => {
                Some(constructor_alu(self, &Binary::Add, &Size::Word, index, &Src::Reg(frame)))
            }
            _ => frame,
        };
        Address { base, offset }
    }

    /// Whether `value` is a load that the instruction being lowered can do in its own place.
    pub(super) fn can_take_load(&self, size: Size, value: Value) -> bool {
        let Op::Load { access, .. } = self.func[value].op else { return false };
        let fits = match access.width {
            Width::B8 => size == Size::Byte,
            _ => size == Size::Word || !access.volatile,
        };
        fits && self.takes_loads && (self.is_foldable_load(value) || self.can_sink(value, &[]))
    }

    /// Whether a load with one user passes nothing but `ignored` and stores to other places.
    pub(super) fn can_sink(&self, load: Value, ignored: &[Value]) -> bool {
        self.is_private(load) && self.is_undisturbed(load, ignored)
    }

    /// Whether the store being lowered may read `value` from `address` again.
    pub(super) fn is_unchanged_at(&self, size: Size, address: Value, value: Value) -> bool {
        let (Op::Load { access: read, .. }, Op::Store { access: written }) =
            (self.func[value].op, self.func[self.root()].op)
        else {
            return false;
        };
        let same = self.func[value].args[0] == address && read.width.bytes() >= size.bytes() as u32;
        same && !written.volatile && self.is_undisturbed(value, &[])
    }

    fn is_undisturbed(&self, load: Value, ignored: &[Value]) -> bool {
        if self.func[load].op.has_effect() {
            return false;
        }
        let passed = self.before_root().iter().rev().take(SINK_DISTANCE);
        let mut stops = passed.filter(|&&inst| {
            inst == load
                || (self.func[inst].op.has_effect()
                    && !ignored.contains(&inst)
                    && !self.spares(inst, load))
        });
        stops.next() == Some(&load)
    }

    /// Whether `inst` is a plain store that cannot change what `load` reads.
    fn spares(&self, inst: Value, load: Value) -> bool {
        let (store, load) = (&self.func[inst], &self.func[load]);
        let (Op::Store { access: written }, Op::Load { access: read, .. }) = (store.op, load.op)
        else {
            return false;
        };
        let (to, from) = (self.place(store.args[0]), self.place(load.args[0]));
        let apart = if (to.base, to.offset.anchor) == (from.base, from.offset.anchor) {
            let distance = i32::from(from.offset.offset.wrapping_sub(to.offset.offset));
            distance >= written.width.bytes() as i32 || -distance >= read.width.bytes() as i32
        } else {
            match (to.base.or(from.base), to.offset.anchor, from.offset.anchor) {
                // Nothing has the address of the outgoing arguments.
                (_, Some(Anchor::Frame(Area::Outgoing)), _) => true,
                (None, Some(Anchor::Frame(Area::Slot(_))), Some(_))
                | (None, Some(_), Some(Anchor::Frame(Area::Slot(_)))) => true,
                _ => false,
            }
        };
        !written.volatile && (read.readonly || apart)
    }
}
