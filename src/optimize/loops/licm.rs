//! Loop-invariant code motion, while there are registers to hold what is moved.
//!
//! Inner loops go first. An instruction whose operands are defined outside moves to the preheader
//! if that frees as many registers as it takes, or, for speed, if some are spare.
//!
//! ```text
//! loop(i):                        t = a * b
//!     store i, a * b              loop(i):
//!                                     store i, t
//! ```

use super::{HEIGHT, LoopInfo, with_preheaders};
use crate::ir::{Function, Op, Value};
use crate::target::model::{Goal, TargetModel};
use rustc_hash::FxHashMap;

pub(crate) fn run(func: &mut Function, target: &TargetModel) {
    let Some(cfg) = with_preheaders(func) else { return };
    let mut def_blocks = func.defining_blocks(&cfg);
    let mut uses = FxHashMap::<Value, u32>::default();
    let mut hoisted = Vec::new();
    for lp in cfg.low_loops(HEIGHT) {
        let info = LoopInfo::new(&cfg, lp);
        let mut spare = None;
        let is_quiet = |inst: Value| !func.has_effect(inst) || func[inst].op.is_terminator();
        let memory_is_fixed = info.insts(func).all(is_quiet);
        for &block in info.blocks().iter().filter(|&&block| cfg.innermost_loop(block) == Some(lp)) {
            let mut index = 0;
            while let Some(&inst) = func.blocks[block].insts.get(index) {
                index += 1;
                let invariant = |&arg: &Value| !info.contains(def_blocks[arg]);
                // The header is the one block that is sure to run.
                let is_fixed_load = memory_is_fixed
                    && block == info.header
                    && matches!(func[inst].op, Op::Load { .. });
                if !func[inst].args.iter().all(invariant)
                    || !(is_fixed_load || may_hoist(func, inst, info.runs_once(block), target))
                {
                    continue;
                }
                let spare = spare.get_or_insert_with(|| {
                    uses = FxHashMap::default();
                    info.blocks()
                        .iter()
                        .flat_map(|&block| func.operands(block))
                        .for_each(|operand| *uses.entry(operand).or_default() += 1);
                    info.spare_registers(func, &def_blocks, target)
                });
                let freed = func[inst]
                    .args
                    .iter()
                    .filter(|&arg| !func[*arg].op.is_constant() && uses[arg] == 1)
                    .count();
                let growth = func.results(inst).len() as i32 - freed as i32;
                let costly = matches!(
                    func[inst].op,
                    Op::Udiv | Op::Sdiv | Op::Fdiv | Op::Fsqrt | Op::ShiftWide { .. }
                );
                let welcome = target.goal == Goal::Speed
                    && (costly || growth <= *spare && info.runs_once(block));
                if growth <= 0 || welcome {
                    *spare -= growth;
                    func[inst].args.iter().for_each(|&arg| *uses.entry(arg).or_default() -= 1);
                    func.results(inst)
                        .chain([inst])
                        .for_each(|value| def_blocks[value] = info.preheader);
                    hoisted.push(inst);
                }
            }
            if !hoisted.is_empty() {
                func.blocks[block].insts.retain(|&inst| def_blocks[inst] != info.preheader);
                let insts = &mut func.blocks[info.preheader].insts;
                let terminator = insts.pop();
                insts.extend(hoisted.drain(..).chain(terminator));
            }
        }
    }
}

fn may_hoist(func: &Function, inst: Value, every_trip: bool, target: &TargetModel) -> bool {
    match func[inst].op {
        // Its branch would repeat it.
        Op::Compare { .. } | Op::FloatCompare { .. } => false,
        Op::Fdiv | Op::Fsqrt => every_trip,
        // A check of the divisor may come first, and any helper may divide.
        Op::Udiv | Op::Sdiv => every_trip && func.as_word(func[inst].args[1]).is_some(),
        Op::Shl | Op::Lshr | Op::Ashr | Op::ShiftWide { .. } if !target.barrel_shifter => {
            every_trip
        }
        op => op.is_pure(),
    }
}
