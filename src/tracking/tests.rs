//! What the tracker makes of passes that do not know of it.

use super::Tracker;
use crate::debug::FunctionInfo;
use cranelift_codegen::ir::{Function, Inst, InstructionData, StackSlot};

const SOURCE: &str = "function %f(i32) {
    ss0 = explicit_slot 4
    ss1 = explicit_slot 4
block0(v0: i32):
    v1 = stack_addr.i32 ss0
    v2 = stack_addr.i32 ss1
    v3 = iadd v0, v0
    store notrap v3, v1
    store notrap v0, v2
    return
}";

/// Whether each slot is given up after `pass`.
fn stale_after(pass: impl FnOnce(&mut Function)) -> [bool; 2] {
    let mut func = cranelift_reader::parse_functions(SOURCE).unwrap().remove(0);
    let tracker = Tracker::new(&func, Some(FunctionInfo::default())).unwrap();
    pass(&mut func);
    let mut tracked = tracker.number(&mut func);
    tracked.leave_clif(&func);
    [0, 1].map(|slot| tracked.is_stale(StackSlot::from_u32(slot)))
}

#[test]
fn a_slot_that_loses_a_store_or_gains_those_of_another_is_given_up() {
    assert_eq!(stale_after(|_| {}), [false, false]);
    assert_eq!(stale_after(|func| func.layout.remove_inst(Inst::from_u32(4))), [false, true]);
    let share = |func: &mut Function| {
        if let InstructionData::StackAddr { stack_slot, .. } =
            &mut func.dfg.insts[Inst::from_u32(1)]
        {
            *stack_slot = StackSlot::from_u32(0);
        }
    };
    assert!(stale_after(share)[0]);
}
