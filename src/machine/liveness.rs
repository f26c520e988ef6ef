//! Which real registers and flags hold something that is still needed.

use super::{BlockData, Condition, Exit, FlagSet, Function, Inst, PhysReg, Pseudo, RegSet};
use crate::ir::Block;
use cranelift_entity::EntityRef;

/// The registers and flags that are live at one point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub regs: RegSet,
    pub flags: FlagSet,
}

impl From<RegSet> for Live {
    fn from(regs: RegSet) -> Self {
        Self { regs, flags: FlagSet::NONE }
    }
}

impl From<PhysReg> for Live {
    fn from(reg: PhysReg) -> Self {
        RegSet::EMPTY.with(reg).into()
    }
}

impl Live {
    /// Moves the point from just after `inst` to just before it.
    pub fn step_back(&mut self, inst: &mut impl Inst) {
        let (reads, writes) = Self::touched_by(inst);
        *self = self.except(writes).and(reads);
    }

    /// What `inst` reads, and what it writes.
    pub fn touched_by(inst: &mut impl Inst) -> (Self, Self) {
        let effects = inst.effects();
        let mut reads = Self { regs: RegSet::EMPTY, flags: effects.reads_flags };
        let mut writes = Self { regs: effects.clobbers, flags: effects.writes_flags };
        inst.for_operands(|reg, role| {
            if let Some(reg) = reg.as_real() {
                if role.is_def() { writes.regs.insert(reg) } else { reads.regs.insert(reg) }
            }
        });
        (reads, writes)
    }

    pub fn and(self, other: Self) -> Self {
        Self { regs: self.regs | other.regs, flags: self.flags.and(other.flags) }
    }

    pub fn except(self, other: Self) -> Self {
        Self { regs: self.regs - other.regs, flags: self.flags.except(other.flags) }
    }

    pub fn intersects(self, other: Self) -> bool {
        self.regs.intersects(other.regs) || self.flags.intersects(other.flags)
    }
}

/// What is live at the borders of blocks.
///
/// Only named operands count: the caller's values in callee-saved registers do not.
pub struct Liveness {
    entry: Vec<Live>,
    exits: RegSet,
}

impl Liveness {
    pub fn new<I: Inst>(func: &mut Function<I>) -> Self {
        Self::with_exits(func, RegSet::EMPTY)
    }

    /// With `exits` live too wherever control leaves the function.
    pub fn with_exits<I: Inst>(func: &mut Function<I>, exits: RegSet) -> Self {
        let mut liveness = Self { entry: vec![Live::default(); func.blocks.len()], exits };
        let mut written = liveness.entry.clone();
        for &block in &func.order {
            let (reads, writes) = (&mut liveness.entry[block.index()], &mut written[block.index()]);
            for item in &mut func.blocks[block].items {
                let (read, write) = Live::touched_by(&mut item.inst);
                *reads = reads.and(read.except(*writes));
                // What the entry defines was there before the prologue.
                match item.inst.as_pseudo() {
                    Some(Pseudo::Entry { .. }) => {}
                    _ => *writes = writes.and(write),
                }
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in func.order.iter().rev() {
                let through = liveness.at_end(&func.blocks[block]).except(written[block.index()]);
                let entry = &mut liveness.entry[block.index()];
                changed |= entry.and(through) != *entry;
                *entry = entry.and(through);
            }
        }
        liveness
    }

    pub fn at_entry(&self, block: Block) -> Live {
        self.entry[block.index()]
    }

    /// What the block's successors need.
    pub fn at_successors<I: Inst>(&self, block: &BlockData<I>) -> Live {
        block.succs.iter().fold(Live::default(), |live, &succ| live.and(self.at_entry(succ)))
    }

    /// What is live after the block's last instruction, before its branch.
    pub fn at_end<I: Inst>(&self, block: &BlockData<I>) -> Live {
        let mut live = self.at_successors(block);
        match block.exit {
            Exit::Branch(cond) => live = live.and(Live { regs: cond.regs(), flags: cond.reads() }),
            Exit::Leave => live.regs |= self.exits,
            _ => {}
        }
        live
    }

    /// What is live after each of the block's instructions.
    pub fn after_each<I: Inst>(&self, block: &mut BlockData<I>, after: &mut Vec<Live>) {
        let mut live = self.at_end(block);
        after.clear();
        after.resize(block.items.len(), live);
        for (item, place) in block.items.iter_mut().zip(after).rev() {
            *place = live;
            live.step_back(&mut item.inst);
        }
    }
}
