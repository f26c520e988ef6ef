//! In a loop, gives a load its own copy of an address that only other blocks also need. The load
//! adds two registers for nothing, and `sink` can then move the original out of the loop.
//! ```text
//! v2 = add v0, v1  =>  v2 = add v0, v1 ; used after the loop
//! v3 = load b8 v2      v4 = add v0, v1
//!                      v3 = load b8 v4
//! ```

use super::alias_analysis::is_word_load;
use crate::ir::{Function, Op};
use crate::target::model::{Goal, TargetModel};

pub fn run(func: &mut Function, target: &TargetModel) {
    if !target.encoding.is_legal_index(1) || target.goal != Goal::Speed {
        return;
    }
    let cfg = func.cached_cfg();
    if cfg.loops.is_empty() {
        return;
    }
    let (escaping, def_blocks) = (func.used_outside_block(&cfg), func.defining_blocks(&cfg));
    let mut is_computed = func.value_map::<bool>();
    for &block in cfg.order.iter().filter(|&&block| cfg.loop_depth(block) > 0) {
        let insts = std::mem::take(&mut func.blocks[block].insts);
        let passed = func.blocks[block].edges.iter().flat_map(|edge| &edge.args);
        let operands = insts
            .iter()
            .filter(|&&inst| !is_word_load(func, inst))
            .flat_map(|&inst| &func[inst].args);
        passed.chain(operands).for_each(|&value| is_computed[value] = true);
        for inst in insts {
            if let Some(&sum) = func[inst].args.first().filter(|_| is_word_load(func, inst))
                && func[sum].op == Op::Add
                && func.as_word(func[sum].args[1]).is_none()
                && def_blocks[sum] == block
                && escaping[sum]
                && !is_computed[sum]
            {
                let copy = func.values.push(func[sum].clone());
                func[inst].args[0] = copy;
                func.blocks[block].insts.push(copy);
            }
            func.blocks[block].insts.push(inst);
        }
    }
}
