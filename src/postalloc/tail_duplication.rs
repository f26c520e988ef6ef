//! Tail duplication: replaces a jump with a copy of the small block that it leads to, where that is
//! a return, or a test that a hot path jumps back to.

use super::simplify_cfg;
use crate::ir::Block;
use crate::layout::Emit;
use crate::machine::{BlockData, Exit, Function, Inst};
use crate::target::model::Goal;
use cranelift_entity::{EntityRef, PrimaryMap};

/// For speed, a jump that runs more often than this is worth a copy of a longer return.
const WARM: f32 = 0.3 / 3.0;
/// A jump that runs this often is worth a copy of a test of at most this many bytes.
const HOT: f32 = 1.0;
const TEST_BYTES: u32 = 14;

/// Replaces a jump with the block that it leads to, if that is as small, or for speed nearly so.
pub fn duplicate_returns<B: Emit>(backend: &B, func: &mut Function<B::Inst>) {
    let mut preds = func.pred_counts();
    let jump = backend.size(&Inst::jump(None, func.order[0]));
    for &block in &func.order {
        let data = &func.blocks[block];
        let (Exit::Goto, &[to]) = (&data.exit, data.succs.as_slice()) else { continue };
        let target = &func.blocks[to];
        let allowance = match target.exit {
            Exit::Leave if func.goal == Goal::Speed && data.frequency > WARM => 4 * jump,
            Exit::Leave => jump,
            _ => continue,
        };
        if target.items.len() <= 4 && size(backend, target) <= allowance && preds[to.index()] > 1 {
            preds[to.index()] -= 1;
            duplicate(&mut func.blocks, block, to);
        }
    }
    simplify_cfg::run(func);
}

/// Replaces a hot jump to a short test with that test. Blocks are in their final order.
pub fn duplicate_branches<B: Emit>(backend: &B, func: &mut Function<B::Inst>) {
    let preds = func.pred_counts();
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        let (Exit::Goto, &[to]) = (&data.exit, data.succs.as_slice()) else { continue };
        let (target, next) = (&func.blocks[to], func.order.get(position + 1));
        let is_shared_test = matches!(target.exit, Exit::Branch(_)) && preds[to.index()] > 1;
        let is_short = || target.items.len() <= 12 && size(backend, target) <= TEST_BYTES;
        if is_shared_test && data.frequency >= HOT && next != Some(&to) && is_short() {
            let first = data.items.len();
            duplicate(&mut func.blocks, block, to);
            if let Some(notes) = &mut func.notes {
                let copies = &mut func.blocks[block].items[first..];
                copies.iter_mut().for_each(|item| notes.run_early(&mut item.origin));
            }
        }
    }
    simplify_cfg::drop_unreachable(func);
}

/// What a copy would take. Assembly with labels can have none.
fn size<B: Emit>(backend: &B, block: &BlockData<B::Inst>) -> u32 {
    let size = |inst: &B::Inst| match inst.as_pseudo() {
        Some(crate::machine::Pseudo::Assembly(it)) if it.block.sketch.is_unique => u32::MAX,
        _ => backend.size(inst),
    };
    block.items.iter().map(|item| size(&item.inst)).fold(0, u32::saturating_add)
}

fn duplicate<I: Inst>(blocks: &mut PrimaryMap<Block, BlockData<I>>, from: Block, to: Block) {
    let (tail, data) = (blocks[to].clone(), &mut blocks[from]);
    data.items.extend(tail.items);
    (data.exit, data.succs, data.likelihood) = (tail.exit, tail.succs, tail.likelihood);
}
