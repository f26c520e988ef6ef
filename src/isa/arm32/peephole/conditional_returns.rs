//! Replaces a branch to a short return with conditional instructions, which cost A32 nothing extra:
//! `beq 1f; ...; 1: mov r0, #0; bx lr` gives `moveq r0, #0; bxeq lr; ...`.

use super::branches::is_predicable;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::PC;
use crate::isa::arm32::{Arm, Function};
use crate::machine::{BlockData, Exit, Inst as _, Item, Origin, Pseudo, RegSet};
use crate::target::model::Goal;
use cranelift_entity::EntityRef;

/// The block's instructions under a condition, if it returns after at most `most` others.
fn conditional(
    arm: &Arm,
    block: &BlockData<Inst>,
    code: Code,
    most: usize,
) -> Option<Vec<Item<Inst>>> {
    let (last, before) = block.items.split_last()?;
    let (regs, results) = match last.inst {
        Inst::Pop { regs, results } if regs.contains(PC) => (regs, results),
        Inst::Pseudo(Pseudo::Return { .. }) => {
            (RegSet::EMPTY, last.inst.clone().reads_and_writes().0)
        }
        _ => return None,
    };
    if before.len() > most || !before.iter().all(|item| is_predicable(arm, item)) {
        return None;
    }
    let guarded = |item: &Item<Inst>| Item {
        inst: Inst::IfThen { code, then: 1, insts: [item.inst.clone()].into() },
        origin: Origin { noted: false, ..item.origin },
    };
    let exit = Item { inst: Inst::ReturnIf { code, regs, results }, ..*last };
    Some(before.iter().map(guarded).chain([exit]).collect())
}

/// Blocks are in their final order.
pub fn predicate(arm: &Arm, func: &mut Function) {
    let mut preds = func.pred_counts();
    for (position, &block) in func.order.iter().enumerate() {
        let head = &func.blocks[block];
        let (&Exit::Branch(Cond::Flags { code }), &[yes, no]) = (&head.exit, head.succs.as_slice())
        else {
            continue;
        };
        let arms =
            [(code, yes, no, head.likelihood), (code.invert(), no, yes, 1.0 - head.likelihood)];
        let choice = arms.into_iter().find_map(|(code, exit, other, share)| {
            // Otherwise a jump would take the place of the branch.
            let mut later = func.order[position + 1..].iter().take(2);
            let is_sole = preds[exit.index()] == 1;
            if later.find(|&&next| next != exit || !is_sole) != Some(&other) {
                return None;
            }
            let is_rare = share < 0.3 && (arm.goal == Goal::Speed || head.frequency > 2.0);
            let most = if is_sole && !is_rare { 2 } else { 0 };
            Some((conditional(arm, &func.blocks[exit], code, most)?, exit, other))
        });
        if let Some((items, exit, other)) = choice {
            preds[exit.index()] -= 1;
            let head = &mut func.blocks[block];
            head.items.extend(items);
            (head.exit, head.succs) = (Exit::Goto, [other].into_iter().collect());
        }
    }
    crate::postalloc::simplify_cfg::drop_unreachable(func);
}
