//! What the tracker makes of passes that do not know of it.

use super::{Tracked, Tracker};
use crate::debug::{Assignment, Contents, FunctionInfo, Term, VariableId};
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, SourceLoc, StackSlot, Value};

const SOURCE: &str = "function %f(i32) {
    ss0 = explicit_slot 4
    ss1 = explicit_slot 4
block0(v0: i32):
    @0010 v1 = stack_addr.i32 ss0
    @0011 v2 = stack_addr.i32 ss1
    @0012 v3 = iadd v0, v0
    @0013 store notrap v3, v1
    @0014 store notrap v0, v2
    @0015 return
}";

/// Has a variable be `v0` and another `v3`, runs `pass`, and gives the values that are still wanted.
fn after(pass: impl FnOnce(&mut Function)) -> (Function, Tracked, Vec<Value>) {
    let mut func = cranelift_reader::parse_functions(SOURCE).unwrap().remove(0);
    let assignment = |number| Assignment {
        block: Block::from_u32(0),
        after: Some(Inst::from_u32(2)),
        variable: VariableId::from_u32(number),
        bits: 0..32,
        contents: Some(Contents::Value(Term::Value(Value::from_u32(number)))),
        spares_memory: false,
    };
    let info = FunctionInfo { assignments: [0, 3].map(assignment).into(), ..Default::default() };
    let tracker = Tracker::new(&func, Some(info)).unwrap();
    pass(&mut func);
    let mut tracked = tracker.number(&mut func);
    let mut wanted = tracked.leave_clif(&func);
    wanted.sort();
    (func, tracked, wanted)
}

fn stale(tracked: &Tracked) -> [bool; 2] {
    [0, 1].map(|slot| tracked.is_stale(StackSlot::from_u32(slot)))
}

#[test]
fn a_slot_that_loses_a_store_or_gains_those_of_another_is_given_up() {
    assert_eq!(stale(&after(|_| {}).1), [false, false]);
    assert_eq!(stale(&after(|func| func.layout.remove_inst(Inst::from_u32(4))).1), [false, true]);
    let share = |func: &mut Function| {
        if let InstructionData::StackAddr { stack_slot, .. } =
            &mut func.dfg.insts[Inst::from_u32(1)]
        {
            *stack_slot = StackSlot::from_u32(0);
        }
    };
    assert!(stale(&after(share).1)[0]);
}

#[test]
fn copying_a_block_keeps_its_points_but_not_its_values() {
    assert_eq!(after(|_| {}).2, [0, 3].map(Value::from_u32));
    let (func, tracked, wanted) = after(|func| {
        let (block, copy) = (func.dfg.make_block(), func.dfg.clone_inst(Inst::from_u32(5)));
        func.layout.append_block(block);
        func.layout.append_inst(copy, block);
        func.set_srcloc(copy, SourceLoc::new(0x15));
    });
    assert_eq!(wanted, [Value::from_u32(0)]);
    let moment = |inst| tracked.point(func.srcloc(Inst::from_u32(inst))).map(|it| it.moment);
    assert_eq!([5, 6].map(moment), [Some(5); 2]);
}
