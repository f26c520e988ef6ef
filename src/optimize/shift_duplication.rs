//! Gives each user of a shift its own copy, if all of them can shift an operand for nothing.
//! Selection folds only what has one use.
//! ```text
//! v3 = shl v2, 3   =>  v3 = shl v2, 3
//! v4 = add v0, v3      v4 = add v0, v3
//! v5 = xor v1, v3      v6 = shl v2, 3
//!                      v5 = xor v1, v6
//! ```

use crate::ir::{Function, Op, Type, Value};
use crate::target::model::{Goal, TargetModel};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub fn run(func: &mut Function, target: &TargetModel) {
    if !target.shifted_operands {
        return;
    }
    // An instruction that shifts is a long one, so a third user makes the code larger.
    let most = if target.goal == Goal::Speed { 4 } else { 2 };
    let cfg = func.cached_cfg();
    let uses = func.use_counts(&cfg);
    let mut shifts = Vec::new();
    let mut taken = SecondaryMap::<Value, bool>::new();
    for &block in &cfg.order {
        let insts = &func.blocks[block].insts;
        shifts.clear();
        shifts.extend(
            insts
                .iter()
                .filter(|&&inst| is_shift(func, inst) && uses[inst] <= most)
                .map(|&inst| (inst, SmallVec::<[Value; 4]>::new())),
        );
        if shifts.iter().all(|&(shift, _)| uses[shift] < 2) {
            continue;
        }
        shifts.sort_unstable();
        for &inst in insts.iter().filter(|&&inst| can_shift(func, inst)) {
            for arg in &func[inst].args {
                if let Ok(index) = shifts.binary_search_by_key(arg, |entry| entry.0) {
                    shifts[index].1.push(inst);
                }
            }
        }
        // Each user can shift one operand.
        shifts.sort_by_key(|(_, users)| users.len());
        let mut copies = Vec::new();
        for (shift, users) in &shifts {
            if users.len() == uses[*shift] as usize && !users.iter().any(|&user| taken[user]) {
                users.iter().for_each(|&user| taken[user] = true);
                copies.extend(users.iter().skip(1).map(|&user| (user, *shift)));
            }
        }
        copies.sort_unstable();
        for inst in std::mem::take(&mut func.blocks[block].insts) {
            if let Ok(index) = copies.binary_search_by_key(&inst, |entry| entry.0) {
                let shift = copies[index].1;
                let copy = func.values.push(func[shift].clone());
                func[inst].args.iter_mut().filter(|arg| **arg == shift).for_each(|arg| *arg = copy);
                func.blocks[block].insts.push(copy);
            }
            func.blocks[block].insts.push(inst);
        }
    }
}

fn is_shift(func: &Function, inst: Value) -> bool {
    matches!(func[inst].op, Op::Shl | Op::Lshr | Op::Ashr | Op::Rotr)
        && func.as_word(func[inst].args[1]).is_some()
}

fn can_shift(func: &Function, inst: Value) -> bool {
    let data = &func[inst];
    data.ty == Type::Word
        && matches!(data.op, Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor)
        && func.as_word(data.args[1]).is_none()
        && data.args[0] != data.args[1]
}
