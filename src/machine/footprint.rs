//! Whether instructions can change places.

use super::{Inst, Item, Live};

/// All that a run of finished instructions reads and changes.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    reads: Live,
    writes: Live,
    loads: bool,
    side_effects: bool,
}

impl Footprint {
    pub fn of<I: Inst>(item: &mut Item<I>) -> Self {
        let (effects, (reads, writes)) = (item.inst.effects(), Live::touched_by(&mut item.inst));
        Self {
            reads,
            writes,
            loads: effects.loads,
            side_effects: effects.side_effects || !item.origin.is_plain(),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            reads: self.reads.union(other.reads),
            writes: self.writes.union(other.writes),
            loads: self.loads || other.loads,
            side_effects: self.side_effects || other.side_effects,
        }
    }

    /// For where no flags are live afterwards.
    pub fn without_flag_writes(self) -> Self {
        Self { writes: self.writes.regs.into(), ..self }
    }

    pub fn commutes_with(self, other: Self) -> bool {
        let disturbs = |a: Self, b: Self| {
            a.writes.intersects(b.reads.union(b.writes))
                || a.side_effects && (b.loads || b.side_effects)
        };
        !disturbs(self, other) && !disturbs(other, self)
    }
}
