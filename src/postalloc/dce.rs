//! Dead-code elimination by the liveness of registers and flags.

use crate::machine::{Function, Inst, Live, Liveness};

pub fn run<I: Inst>(func: &mut Function<I>) {
    let liveness = Liveness::new(func);
    let ours = func.registers.allocatable | func.registers.parking;
    for block in func.blocks.values_mut() {
        let mut live = liveness.at_end(block);
        block.items.reverse();
        block.items.retain_mut(|item| {
            let (reads, writes) = Live::touched_by(&mut item.inst);
            let mut needed = writes.intersects(live) || !(writes.regs - ours).is_empty();
            needed |= item.inst.effects().acts || !item.origin.is_plain();
            if !needed {
                item.inst
                    .for_operands(|reg, role| needed |= role.is_def() && reg.as_slot().is_some());
            }
            if needed {
                live = live.except(writes).and(reads);
            }
            needed
        });
        block.items.reverse();
    }
}
