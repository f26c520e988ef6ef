//! CFG simplification: skips empty blocks, and merges each block into its only predecessor.

use crate::ir::Block;
use crate::machine::{BlockData, Exit, Function, Inst};
use cranelift_entity::EntityRef;

pub fn run<I: Inst>(func: &mut Function<I>) {
    skip_empty_blocks(func);
    drop_unreachable(func);
    let preds = func.pred_counts();
    for &block in &func.order {
        while let (Exit::Goto, &[next]) =
            (&func.blocks[block].exit, func.blocks[block].succs.as_slice())
            && preds[next.index()] == 1
        {
            if let Some(notes) = &mut func.notes {
                notes.join(&mut func.blocks[block].items, next);
            }
            let mut next = std::mem::take(&mut func.blocks[next]);
            let data = &mut func.blocks[block];
            data.items.append(&mut next.items);
            *data = BlockData {
                items: std::mem::take(&mut data.items),
                frequency: data.frequency,
                ..next
            };
        }
    }
    drop_unreachable(func);
}

fn skip_empty_blocks<I: Inst>(func: &mut Function<I>) {
    // Later blocks come first, so that a run of empty ones is followed only once.
    let mut destinations: Vec<Block> = func.blocks.keys().collect();
    for &block in func.order[1..].iter().rev() {
        let data = &mut func.blocks[block];
        data.succs.iter_mut().for_each(|succ| *succ = destinations[succ.index()]);
        if matches!(data.exit, Exit::Branch(_)) && data.succs[0] == data.succs[1] {
            data.exit = Exit::Goto;
            data.succs.pop();
        }
        if data.items.is_empty() && data.exit == Exit::Goto {
            destinations[block.index()] = data.succs[0];
        }
    }
    for succ in func.blocks.values_mut().flat_map(|data| &mut data.succs) {
        *succ = destinations[succ.index()];
    }
}

pub fn drop_unreachable<I: Inst>(func: &mut Function<I>) {
    let mut reached = vec![false; func.blocks.len()];
    let mut work = vec![func.order[0]];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reached[block.index()], true) {
            work.extend(&func.blocks[block].succs);
        }
    }
    func.order.retain(|&block| {
        if !reached[block.index()] {
            func.blocks[block] = BlockData::default();
        }
        reached[block.index()]
    });
}
