//! Which virtual registers, or which spill slots, are live into each block.

use crate::ir::{Block, Cfg};
use crate::machine::{Function, Inst, Reg};
use cranelift_entity::EntityRef;

/// Lists of values under dense keys, in one allocation.
pub struct Groups<T> {
    starts: Vec<u32>,
    values: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Each key's values keep their order.
    pub fn new(keys: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0; keys + 1];
        pairs.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut values = pairs.first().map_or_else(Vec::new, |&(_, any)| vec![any; pairs.len()]);
        for &(key, value) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            values[starts[key as usize] as usize] = value;
        }
        Self { starts, values }
    }

    pub fn get(&self, key: usize) -> &[T] {
        &self.values[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// For each block, in rising order, the live ones among the `count` operands that `number` counts.
pub fn compute<I: Inst>(
    func: &mut Function<I>,
    cfg: &Cfg,
    count: usize,
    number: impl Fn(Reg) -> Option<usize>,
) -> Groups<Reg> {
    // For each operand, the blocks that write it, and those that read it before they do.
    let mut mentions: Vec<(u32, (Block, Option<Reg>))> = Vec::new();
    let mut seen = vec![(None, false); count];
    for &block in &cfg.order {
        let mut note = |reg: Reg, is_def: bool| {
            let Some(index) = number(reg) else { return };
            let (place, written) = seen[index];
            if place != Some(block) || (is_def && !written) {
                seen[index] = (Some(block), is_def);
                mentions.push((index as u32, (block, (!is_def).then_some(reg))));
            }
        };
        let data = &mut func.blocks[block];
        data.params.iter().for_each(|&param| note(param, true));
        for item in &mut data.items {
            // No instruction writes an operand and then names it as an input.
            item.inst.for_operands(|reg, role| note(*reg, role.is_def()));
        }
        data.args.iter().for_each(|&arg| note(arg, false));
    }
    let mentions = Groups::new(count, &mentions);

    let mut live = Vec::new();
    let (mut written, mut reached) =
        (vec![usize::MAX; func.blocks.len()], vec![usize::MAX; func.blocks.len()]);
    let mut work = Vec::new();
    for index in 0..count {
        for &(block, read) in mentions.get(index) {
            match read {
                Some(reg) => work.push((block, reg)),
                None => written[block.index()] = index,
            }
        }
        while let Some((block, reg)) = work.pop() {
            if std::mem::replace(&mut reached[block.index()], index) != index {
                live.push((block.as_u32(), reg));
                work.extend(
                    cfg.preds(block)
                        .iter()
                        .filter(|pred| written[pred.index()] != index)
                        .map(|&pred| (pred, reg)),
                );
            }
        }
    }
    Groups::new(func.blocks.len(), &live)
}
