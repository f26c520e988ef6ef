//! Does the work of a very short arm before the branch, which leaves the arm with no jump.

use crate::isa::Goal;
use crate::machine::{Exit, Function, Inst, Live, Liveness};
use cranelift_entity::EntityRef;

/// The least share of a branch's runs that the arm must have: for speed, or in warm code.
const LIKELY: f32 = 0.3;
const WARM: f32 = 5.0;

pub fn run<I: Inst>(func: &mut Function<I>) {
    let liveness = Liveness::new(func);
    let preds = func.pred_counts();
    // What each block now needs on entry beyond what it did.
    let mut gained = vec![Live::default(); func.blocks.len()];
    for &block in &func.order {
        let head = &func.blocks[block];
        let (Exit::Branch(_), &[yes, no]) = (&head.exit, head.succs.as_slice()) else { continue };
        let frequency = head.frequency;
        for (arm, other, share) in [(no, yes, 1.0 - head.likelihood), (yes, no, head.likelihood)] {
            let data = &mut func.blocks[arm];
            let (Exit::Goto, [item], 1) =
                (&data.exit, data.items.as_mut_slice(), preds[arm.index()])
            else {
                continue;
            };
            let (effects, (reads, writes)) =
                (item.inst.effects(), Live::touched_by(&mut item.inst));
            let is_simple =
                item.inst.is_cheap() || item.inst.as_copy().is_some() || func.goal == Goal::Size;
            let is_harmless = !effects.loads && !effects.acts && reads.flags.is_empty();
            let needed = liveness.at_entry(other).and(gained[other.index()]);
            let flags_go_on = !liveness
                .at_entry(arm)
                .and(liveness.at_entry(data.succs[0]))
                .and(needed)
                .flags
                .is_empty();
            let is_ours =
                (writes.regs - func.registers.allocatable - func.registers.parking).is_empty();
            let is_too_rare = share < LIKELY && (func.goal == Goal::Speed || frequency > WARM);
            if !is_simple
                || !is_harmless
                || !is_ours
                || flags_go_on
                || writes.regs.intersects(needed.regs)
                || is_too_rare
            {
                continue;
            }
            // Before the comparison a constant may take a form that overwrites the flags.
            let items = &mut func.blocks[block].items;
            let last = items.last_mut().map(|item| Live::touched_by(&mut item.inst));
            let can_precede = last.is_some_and(|(last_reads, last_writes)| {
                let sets_all = last_reads.flags.is_empty() && !last_writes.flags.is_empty();
                sets_all
                    && !last_reads.and(last_writes).regs.intersects(writes.regs)
                    && !last_writes.regs.intersects(reads.regs)
            });
            let place = items.len() - usize::from(can_precede);
            if can_precede && items[place].inst.effects().clobbers.is_empty()
                || !can_precede && func.blocks[arm].items[0].inst.as_copy().is_some()
            {
                let item = func.blocks[arm].items.remove(0);
                func.blocks[block].items.insert(place, item);
                gained[arm.index()] = writes;
                break;
            }
        }
    }
    super::flow::run(func);
}
