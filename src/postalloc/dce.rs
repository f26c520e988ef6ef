//! Dead-code elimination by the liveness of registers and flags.

use crate::machine::{Function, Inst, Live, Liveness};

pub fn run<I: Inst>(func: &mut Function<I>) {
    let liveness = Liveness::new(func);
    for block in func.blocks.values_mut() {
        let mut live = liveness.at_end(block);
        block.items.reverse();
        block.items.retain_mut(|item| {
            let (reads, writes) = Live::touched_by(&mut item.inst);
            let mut needed = writes.intersects(live)
                || item.inst.effects().side_effects
                || !item.origin.is_plain();
            if !needed {
                item.inst.for_operands(|reg, constraint| {
                    needed |= constraint.is_def() && reg.as_slot().is_some()
                });
            }
            if needed {
                live = liveness.before(live, (reads, writes));
            }
            needed
        });
        block.items.reverse();
    }
}
