//! Which accesses can touch the same bytes.

use crate::ir::{Area, Cfg, Function, Op, SymbolId, Type, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

pub(super) fn is_word_load(func: &Function, inst: Value) -> bool {
    matches!(func[inst].op, Op::Load { .. }) && func[inst].ty == Type::Word
}

/// Which values are a word plus a constant, and used only as addresses.
pub(super) fn folded_addresses(func: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut only = func.value_map();
    for &block in &cfg.order {
        let data = &func.blocks[block];
        for &inst in &data.insts {
            only[inst] = func.split_offset(inst).0 != inst;
            let addresses =
                usize::from(matches!(func[inst].op, Op::Load { .. } | Op::Store { .. }));
            func[inst].args[addresses..].iter().for_each(|&arg| only[arg] = false);
        }
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| only[arg] = false);
    }
    only
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Absolute,
    Symbol(SymbolId),
    Frame(Area),
    Value(Value),
}

/// The bytes that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MemoryLocation {
    pub base: Base,
    pub offset: i32,
    pub bytes: u32,
}

impl MemoryLocation {
    #[inline]
    pub fn of(func: &Function, inst: Value, target: &TargetModel) -> Option<Self> {
        let (Op::Load { access, .. } | Op::Store { access }) = func[inst].op else { return None };
        let (address, added) = func.split_offset(func[inst].args[0]);
        let (base, offset) = match func[address].op {
            Op::Const { bits } => (Base::Absolute, bits.cast_signed()),
            Op::Symbol { symbol, offset } => (Base::Symbol(symbol), offset),
            Op::Frame { area, offset } => (Base::Frame(area), offset),
            _ => (Base::Value(address), 0),
        };
        Some(Self {
            base,
            offset: target.signed(added.wrapping_add_signed(offset)),
            bytes: access.width.bytes(),
        })
    }

    pub fn is_followed_by(self, other: Self) -> bool {
        self.base == other.base && self.offset.wrapping_add_unsigned(self.bytes) == other.offset
    }

    /// Whether a store here may change what is loaded from `read`.
    pub fn may_clobber(self, read: Self, target: &TargetModel) -> bool {
        // Nothing reads the outgoing arguments through a pointer.
        (self.base != Base::Frame(Area::Outgoing) || read.base == self.base)
            && self.may_alias(read, target)
    }

    pub fn may_alias(self, other: Self, target: &TargetModel) -> bool {
        let ahead =
            |a: Self, b: Self| b.offset.wrapping_sub(a.offset).cast_unsigned() & target.word_mask();
        match (self.base, other.base) {
            (a, b) if a == b => ahead(self, other) < self.bytes || ahead(other, self) < other.bytes,
            (Base::Frame(Area::Slot(_)), Base::Frame(_))
            | (Base::Frame(_), Base::Frame(Area::Slot(_))) => false,
            (Base::Frame(_), Base::Symbol(_)) | (Base::Symbol(_), Base::Frame(_)) => false,
            // Two symbols may be names for one object.
            _ => true,
        }
    }
}
