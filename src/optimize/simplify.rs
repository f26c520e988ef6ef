//! Value numbering and instruction simplification: in dominator order, sends every instruction
//! through the [`Builder`] again, now that the whole graph is known. It also forwards stored and
//! loaded values to later loads, and folds a branch whose condition a dominating branch has tested.

use super::aliases::Aliases;
use super::available_loads::AvailableLoads;
use crate::ir::{Block, Builder, Function, Type};
use crate::target::model::TargetModel;

pub fn run(func: &mut Function, target: &TargetModel) {
    let cfg = func.cached_cfg();
    let mut builder = Builder::refilling(func, target, &cfg);
    let mut aliases = Aliases::default();
    // For a condition, a block below which it is known to be nonzero, or zero.
    let mut outcomes = builder.func.value_map::<Option<(Block, bool)>>();
    let mut available = AvailableLoads::default();
    let mut insts = Vec::new();
    for &block in &cfg.order {
        builder.switch_to(block);
        available.enter(&cfg, block);
        if let &[pred] = cfg.preds(block)
            && let Some(condition) = builder.func.branch_condition(pred)
        {
            let taken = builder.func.blocks[pred].edges[0].to == block;
            let outcome = &mut outcomes[condition];
            *outcome =
                outcome.filter(|&(from, _)| cfg.dominates(from, block)).or(Some((block, taken)));
        }
        insts.append(&mut builder.func.blocks[block].insts);
        for inst in insts.drain(..) {
            let data = &mut builder.func[inst];
            data.args.iter_mut().for_each(|arg| *arg = aliases.resolve(*arg));
            builder.location = data.location;
            let (op, ty) = (data.op, data.ty);
            if let Some(loaded) = available.forward(&mut builder, inst) {
                aliases.set(inst, loaded);
                continue;
            }
            available.note(builder.func, inst, target);
            if op.is_terminator() {
                available.leave(block);
                let edges = builder.func.blocks[block].edges.iter_mut();
                edges.flat_map(|edge| &mut edge.args).for_each(|arg| *arg = aliases.resolve(*arg));
                builder.place_terminator(inst);
                if let Some(condition) = builder.func.branch_condition(block)
                    && let Some((from, taken)) = outcomes[condition]
                    && cfg.dominates(from, block)
                {
                    builder.func.keep_only_edge(block, usize::from(!taken));
                }
            } else if let Type::Tuple(_) = ty {
                let results = builder.place_tuple(inst);
                aliases.set_all(builder.func.results(inst), results);
            } else {
                aliases.set(inst, builder.place(inst));
            }
        }
    }
    func.rename(|value| aliases.resolve(value));
}
