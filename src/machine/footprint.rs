//! Whether instructions can change places.

use super::{Inst, Item, Live};

/// All that a run of finished instructions reads and changes.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    reads: Live,
    writes: Live,
    loads: bool,
    acts: bool,
}

impl Footprint {
    pub fn of<I: Inst>(item: &mut Item<I>) -> Self {
        let (effects, (reads, writes)) = (item.inst.effects(), Live::touched_by(&mut item.inst));
        Self { reads, writes, loads: effects.loads, acts: effects.acts || !item.origin.is_plain() }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            reads: self.reads.and(other.reads),
            writes: self.writes.and(other.writes),
            loads: self.loads || other.loads,
            acts: self.acts || other.acts,
        }
    }

    /// For where no flags are live afterwards.
    pub fn without_flag_writes(self) -> Self {
        Self { writes: self.writes.regs.into(), ..self }
    }

    pub fn commutes_with(self, other: Self) -> bool {
        let disturbs = |a: Self, b: Self| {
            a.writes.intersects(b.reads.and(b.writes)) || a.acts && (b.loads || b.acts)
        };
        !disturbs(self, other) && !disturbs(other, self)
    }
}
