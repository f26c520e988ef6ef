//! Dead-code elimination in one backward walk. It is quicker than `demanded_bits`, but keeps block
//! parameters and whatever feeds them.

use crate::ir::Function;
use crate::target::model::TargetModel;

pub fn run(func: &mut Function, _: &TargetModel) {
    let mut used = func.value_map::<bool>();
    for block in func.cached_cfg().order.iter().copied().rev() {
        let passed = func.blocks[block].edges.iter().flat_map(|edge| &edge.args);
        passed.for_each(|&arg| used[arg] = true);
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        for &inst in insts.iter().rev() {
            used[inst] = func.has_effect(inst) || func.results(inst).any(|result| used[result]);
            if used[inst] {
                func[inst].args.iter().for_each(|&arg| used[arg] = true);
            }
        }
        insts.retain(|&inst| used[inst]);
        func.blocks[block].insts = insts;
    }
}
