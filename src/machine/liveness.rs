//! Which real registers and flags hold something that is still needed.

use super::{BlockData, Condition, Exit, FlagSet, Function, Inst, PhysReg, Pseudo, RegSet};
use crate::ir::Block;
use cranelift_entity::EntityRef;
use std::collections::VecDeque;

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
    /// What `inst` reads, and what it writes.
    pub fn touched_by(inst: &mut impl Inst) -> (Self, Self) {
        let effects = inst.effects();
        let mut reads = Self { regs: RegSet::EMPTY, flags: effects.reads_flags };
        let mut writes = Self { regs: effects.clobbers, flags: effects.writes_flags };
        inst.for_operands(|reg, constraint| {
            if let Some(reg) = reg.as_real() {
                if constraint.is_def() { writes.regs.insert(reg) } else { reads.regs.insert(reg) }
            }
        });
        (reads, writes)
    }

    pub fn union(self, other: Self) -> Self {
        Self { regs: self.regs | other.regs, flags: self.flags.union(other.flags) }
    }

    pub fn difference(self, other: Self) -> Self {
        Self { regs: self.regs - other.regs, flags: self.flags.difference(other.flags) }
    }

    pub fn intersects(self, other: Self) -> bool {
        self.regs.intersects(other.regs) || self.flags.intersects(other.flags)
    }
}

/// What is live at the borders of blocks.
///
/// Reserved registers always are. The caller's values in callee-saved registers do not count.
pub struct Liveness {
    entry: Vec<Live>,
    exits: RegSet,
    reserved: Live,
}

impl Liveness {
    pub fn new<I: Inst>(func: &mut Function<I>) -> Self {
        Self::with_exits(func, RegSet::EMPTY)
    }

    /// With `exits` live too wherever control leaves the function.
    pub fn with_exits<I: Inst>(func: &mut Function<I>, exits: RegSet) -> Self {
        let reserved = Live::from(func.registers.reserved);
        let mut liveness = Self { entry: vec![reserved; func.blocks.len()], exits, reserved };
        let mut written = vec![Live::default(); func.blocks.len()];
        for &block in &func.order {
            let (reads, writes) = (&mut liveness.entry[block.index()], &mut written[block.index()]);
            for item in &mut func.blocks[block].items {
                let (read, write) = Live::touched_by(&mut item.inst);
                *reads = reads.union(read.difference(*writes));
                // What the entry defines was there before the prologue.
                match item.inst.as_pseudo() {
                    Some(Pseudo::Entry { .. }) => {}
                    _ => *writes = writes.union(write),
                }
            }
        }
        liveness.propagate(func, &written);
        liveness
    }

    /// Iterates to a fixed point. Whole sweeps would take one round for each level of a nest of
    /// loops, so only the predecessors of a block that has changed are visited again.
    fn propagate<I: Inst>(&mut self, func: &Function<I>, written: &[Live]) {
        // The edges into each block, as linked lists.
        let mut last_edge = vec![None; func.blocks.len()];
        let mut edges = Vec::with_capacity(2 * func.order.len());
        for &block in &func.order {
            for succ in &func.blocks[block].succs {
                edges.push((block, last_edge[succ.index()].replace(edges.len())));
            }
        }
        let mut queue = VecDeque::from_iter(func.order.iter().rev().copied());
        let mut is_queued = vec![true; func.blocks.len()];
        while let Some(block) = queue.pop_front() {
            let index = block.index();
            is_queued[index] = false;
            let through = self.at_end(&func.blocks[block]).difference(written[index]);
            let before = self.entry[index];
            self.entry[index] = before.union(through);
            let mut edge = last_edge[index].filter(|_| self.entry[index] != before);
            while let Some((pred, next)) = edge.map(|edge| edges[edge]) {
                if !std::mem::replace(&mut is_queued[pred.index()], true) {
                    queue.push_back(pred);
                }
                edge = next;
            }
        }
    }

    pub fn at_entry(&self, block: Block) -> Live {
        self.entry[block.index()]
    }

    /// What the block's successors need.
    pub fn at_successors<I: Inst>(&self, block: &BlockData<I>) -> Live {
        block.succs.iter().fold(self.reserved, |live, &succ| live.union(self.at_entry(succ)))
    }

    /// What is live after the block's last instruction, before its branch.
    pub fn at_end<I: Inst>(&self, block: &BlockData<I>) -> Live {
        let mut live = self.at_successors(block);
        match block.exit {
            Exit::Branch(cond) => {
                live = live.union(Live { regs: cond.regs(), flags: cond.reads() })
            }
            Exit::Leave => live.regs |= self.exits,
            _ => {}
        }
        live
    }

    /// What is live before an instruction, given what is after it and what it reads and writes.
    pub fn before(&self, after: Live, (reads, writes): (Live, Live)) -> Live {
        after.difference(writes).union(reads).union(self.reserved)
    }

    /// What is live after each of the block's instructions.
    pub fn after_each<I: Inst>(&self, block: &mut BlockData<I>, after: &mut Vec<Live>) {
        let mut live = self.at_end(block);
        after.clear();
        after.resize(block.items.len(), live);
        for (item, place) in block.items.iter_mut().zip(after).rev() {
            *place = live;
            live = self.before(live, Live::touched_by(&mut item.inst));
        }
    }
}
