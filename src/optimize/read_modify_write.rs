//! Where arithmetic can change memory in place, loads again a value that is known to be there. The
//! load, the operation and the store then have no other users, and become one instruction.
//! ```text
//! v1 = load b16 v0 ; used later  =>  v1 = load b16 v0
//! v2 = add v1, 1                     v3 = load b16 v0
//! store b16 v0, v2                   v2 = add v3, 1
//!                                    store b16 v0, v2
//! ```

use super::available_loads::AvailableLoads;
use crate::ir::{Function, Op, Type, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

pub fn run(func: &mut Function, target: &TargetModel) {
    if !target.memory_operands {
        return;
    }
    let cfg = func.cached_cfg();
    let uses = func.use_counts(&cfg);
    let (mut available, mut insts) = (AvailableLoads::default(), Vec::new());
    for &block in &cfg.order {
        available.enter(&cfg, block);
        insts.append(&mut func.blocks[block].insts);
        for inst in insts.drain(..) {
            if let Some(old) = available.value_at(func, inst, target) {
                let added = reload(func, inst, old, &uses);
                func.blocks[block].insts.extend(added.into_iter().flatten());
            }
            available.note(func, inst, target);
            func.blocks[block].insts.push(inst);
        }
        available.leave(block);
    }
}

/// Makes the value of `store` anew from a load of `old`, which has other uses.
fn reload(
    func: &mut Function,
    store: Value,
    old: Value,
    uses: &SecondaryMap<Value, u32>,
) -> Option<[Value; 2]> {
    let (Op::Store { access }, &[address, new]) = (func[store].op, &func[store].args[..]) else {
        return None;
    };
    let side = match func[new].op {
        Op::Add | Op::And | Op::Or | Op::Xor => {
            func[new].args.iter().position(|&arg| arg == old)?
        }
        Op::Sub if func[new].args[0] == old => 0,
        _ => return None,
    };
    (uses[new] == 1 && uses[old] > 1 && !access.volatile && access.trap.is_none()).then_some(())?;
    let load = func.add_value(
        Op::Load { access, signed: false },
        Type::Word,
        &[address],
        func[store].location,
    );
    let update = func.values.push(func[new].clone());
    func[update].args[side] = load;
    func[store].args[1] = update;
    Some([load, update])
}
