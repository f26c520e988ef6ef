//! Which virtual registers, or which spill slots, are live at the borders of each block.

use crate::analysis::{LiveSets, PersistentSet};
use crate::ir::{Block, Cfg};
use crate::machine::{Function, Inst, Reg};

pub struct BlockLiveness<'a> {
    cfg: &'a Cfg,
    sets: LiveSets,
}

impl<'a> BlockLiveness<'a> {
    /// For the operands to which `number` gives a number, which is below `count`.
    pub fn new<I: Inst>(
        func: &mut Function<I>,
        cfg: &'a Cfg,
        count: usize,
        number: impl Fn(Reg) -> Option<usize>,
    ) -> Self {
        // An operand's first mention in a block decides whether it is live into that.
        let (mut mentions, mut bounds) = (Vec::new(), vec![0]);
        let mut seen = vec![0; count];
        for &block in cfg.order.iter().rev() {
            let stamp = bounds.len() as u32;
            let mut note = |reg: Reg, is_use: bool| {
                if let Some(index) = number(reg)
                    && std::mem::replace(&mut seen[index], stamp) != stamp
                {
                    mentions.push((index as u32, is_use));
                }
            };
            let data = &mut func.blocks[block];
            data.params.iter().for_each(|&param| note(param, false));
            for item in &mut data.items {
                // No instruction writes an operand and then names it as an input.
                item.inst.for_operands(|reg, constraint| note(*reg, !constraint.is_def()));
            }
            data.args.iter().for_each(|&arg| note(arg, true));
            bounds.push(mentions.len());
        }
        let events: Vec<_> = bounds.windows(2).map(|ends| &mentions[ends[0]..ends[1]]).collect();
        let preds = |place: usize| cfg.preds(cfg.order[events.len() - 1 - place]).iter();
        let next = |place| preds(place).map(|&pred| from_end(cfg, pred));
        Self { cfg, sets: LiveSets::new(count, &events, next) }
    }

    pub fn live_in(&self, block: Block) -> &PersistentSet {
        &self.sets.leaving[from_end(self.cfg, block)]
    }

    /// What its successors need, not counting the arguments that it passes.
    pub fn live_out(&self, block: Block) -> &PersistentSet {
        &self.sets.entering[from_end(self.cfg, block)]
    }
}

fn from_end(cfg: &Cfg, block: Block) -> usize {
    cfg.order.len() - 1 - cfg.position(block)
}
