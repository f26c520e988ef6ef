//! If-conversion of triangles and diamonds. The target predicates the arms if that beats branching.

use super::simplify_cfg;
use crate::machine::{Backend, Condition, Exit, Function};
use cranelift_entity::EntityRef;

pub fn run<B: Backend>(backend: &B, func: &mut Function<B::Inst>) {
    let preds = func.pred_counts();
    let mut changed = false;
    for &block in &func.order {
        let head = &func.blocks[block];
        let (&Exit::Branch(cond), &[yes, no]) = (&head.exit, head.succs.as_slice()) else {
            continue;
        };
        let choice = [(cond, yes, no), (cond.invert(), no, yes)].into_iter().find_map(
            |(cond, arm, other)| {
                let (then, otherwise) = (&func.blocks[arm], &func.blocks[other]);
                if preds[arm.index()] != 1 || then.exit != Exit::Goto {
                    return None;
                }
                let is_diamond = preds[other.index()] == 1
                    && otherwise.exit == Exit::Goto
                    && otherwise.succs == then.succs;
                let otherwise = if is_diamond {
                    &otherwise.items[..]
                } else {
                    (then.succs[0] == other).then_some(&[][..])?
                };
                Some((backend.predicate(head, cond, &then.items, otherwise)?, then.succs[0]))
            },
        );
        if let Some((items, join)) = choice {
            let head = &mut func.blocks[block];
            head.items.extend(items);
            (head.exit, head.succs) = (Exit::Goto, [join].into_iter().collect());
            changed = true;
        }
    }
    if changed {
        simplify_cfg::run(func);
    }
}
