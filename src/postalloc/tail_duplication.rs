//! Copies small blocks into the jumps to them.

use super::simplify_cfg;
use crate::isa::Goal;
use crate::machine::{Backend, Exit, Function, Inst};
use cranelift_entity::EntityRef;

/// For speed, a jump that runs more often than this is worth a copy of a longer return.
const WARM: f32 = 0.3 / 3.0;
/// A jump that runs this often is worth a copy of a test of at most this many bytes.
const HOT: f32 = 1.0;
const TEST_BYTES: u32 = 14;

/// Replaces a jump with the block that it leads to, if that is as small, or for speed nearly so.
pub fn duplicate_returns<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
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
        let is_small = target.items.len() <= 4
            && target.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>() <= allowance;
        if is_small && preds[to.index()] > 1 {
            preds[to.index()] -= 1;
            let target = target.clone();
            let data = &mut func.blocks[block];
            data.items.extend(target.items);
            (data.exit, data.succs) = (target.exit, target.succs);
        }
    }
    simplify_cfg::run(func);
}

/// Replaces a hot jump to a short test with that test. Blocks are in their final order.
pub fn duplicate_branches<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
    let preds = func.pred_counts();
    for (position, &block) in func.order.iter().enumerate() {
        let data = &func.blocks[block];
        let (Exit::Goto, &[to]) = (&data.exit, data.succs.as_slice()) else { continue };
        let (target, next) = (&func.blocks[to], func.order.get(position + 1));
        let is_shared_test = matches!(target.exit, Exit::Branch(_))
            && preds[to.index()] > 1
            && target.items.len() <= 12;
        if is_shared_test
            && data.frequency >= HOT
            && next != Some(&to)
            && target.items.iter().map(|item| backend.size(&item.inst)).sum::<u32>() <= TEST_BYTES
        {
            let target = target.clone();
            let data = &mut func.blocks[block];
            data.items.extend(target.items);
            (data.exit, data.succs, data.likelihood) =
                (target.exit, target.succs, target.likelihood);
        }
    }
    simplify_cfg::drop_unreachable(func);
}
