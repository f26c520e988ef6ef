//! Sends every instruction through the [`Builder`] again, now that the whole graph is known.

use super::aliases::Aliases;
use crate::ir::{Builder, Function, Type};
use crate::isa::Description;

pub(super) fn run(func: &mut Function, target: &Description) {
    let cfg = func.cfg();
    let mut builder = Builder::refilling(func, target, &cfg);
    let mut aliases = Aliases::default();
    let mut insts = Vec::new();
    for &block in &cfg.order {
        builder.switch_to(block);
        insts.append(&mut builder.func.blocks[block].insts);
        for inst in insts.drain(..) {
            let data = &mut builder.func[inst];
            data.args.iter_mut().for_each(|arg| *arg = aliases.resolve(*arg));
            builder.location = data.location;
            if data.op.is_terminator() {
                let edges = builder.func.blocks[block].edges.iter_mut();
                edges.flat_map(|edge| &mut edge.args).for_each(|arg| *arg = aliases.resolve(*arg));
                builder.place_terminator(inst);
            } else if let Type::Tuple(_) = data.ty {
                let results = builder.place_tuple(inst);
                builder
                    .func
                    .results(inst)
                    .zip(results)
                    .for_each(|(old, new)| aliases.set(old, new));
            } else {
                aliases.set(inst, builder.place(inst));
            }
        }
    }
}
