//! What a few places in memory are known to hold, so that they need not be loaded again.

use super::alias_analysis::{Base, MemoryLocation};
use crate::ir::{Area, Block, Builder, Cfg, Function, Op, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// How many places are remembered. Each that is used again takes a register until then.
const CAPACITY: usize = 8;

#[derive(Default)]
pub(super) struct AvailableLoads {
    /// A run for each block so far. The current block's is the last, with its oldest first.
    known: Vec<(MemoryLocation, Value)>,
    runs: SecondaryMap<Block, Range<usize>>,
    start: usize,
}

impl AvailableLoads {
    /// Starts `block` with what all its predecessors agree on.
    pub fn enter(&mut self, cfg: &Cfg, block: Block) {
        self.start = self.known.len();
        let Some((&first, others)) = cfg.preds(block).split_first() else { return };
        for index in self.runs[first].clone() {
            let entry = self.known[index];
            if others.iter().all(|&pred| self.known[self.runs[pred].clone()].contains(&entry)) {
                self.known.push(entry);
            }
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.runs[block] = self.start..self.known.len();
    }

    /// What is in the bytes that `inst` accesses.
    pub fn value_at(&self, func: &Function, inst: Value, target: &TargetModel) -> Option<Value> {
        let location = MemoryLocation::of(func, inst, target)?;
        self.known[self.start..].iter().find(|entry| entry.0 == location).map(|entry| entry.1)
    }

    /// The value of `inst`, if it is a load that is not needed.
    pub fn forward(&self, builder: &mut Builder, inst: Value) -> Option<Value> {
        let Op::Load { access, signed } = builder.func[inst].op else { return None };
        let value = self.value_at(builder.func, inst, builder.target)?;
        (!access.volatile && builder.func[value].ty == builder.func[inst].ty)
            .then(|| builder.extend(value, access.width.bits(), signed))
    }

    /// Takes in what `inst` shows of memory, and what it does to it.
    pub fn note(&mut self, func: &Function, inst: Value, target: &TargetModel) {
        let (location, value) = match (func[inst].op, MemoryLocation::of(func, inst, target)) {
            (Op::Load { access, .. }, Some(location)) if !access.volatile => (location, inst),
            (Op::Store { access }, Some(location)) if !access.volatile => {
                self.known
                    .extract_if(self.start.., |entry| entry.0.may_alias(location, target))
                    .for_each(drop);
                (location, func[inst].args[1])
            }
            // What is kept across any call costs more than loading it again.
            (op, _) if op.has_effect() && !op.is_terminator() => {
                return self.known.truncate(self.start);
            }
            _ => return,
        };
        if location.base != Base::Frame(Area::Outgoing) {
            if self.known.len() == self.start + CAPACITY {
                self.known.remove(self.start);
            }
            self.known.push((location, value));
        }
    }
}
