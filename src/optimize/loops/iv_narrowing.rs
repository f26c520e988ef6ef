//! Ends a loop on the low word of a wide counter, if it cannot run long enough to tell.
//!
//! The loop is that short if its trip count is known, or if it walks through an object. The high
//! word is then often dead. On a 16-bit target:
//!
//! ```text
//! branch (low, high) < (1000, 0)        branch low != 1000
//! ```

use super::induction::InductionVariables;
use super::{HEIGHT, LoopInfo, build_at_end, with_preheaders};
use crate::analysis::ExitTest;
use crate::ir::{Block, Builder, Function, Op, Type, Value};
use crate::target::model::TargetModel;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_entity::SecondaryMap;

pub(crate) fn run(func: &mut Function, target: &TargetModel) {
    if !func.values.values().any(|data| matches!(data.op, Op::AddWide | Op::SubWide)) {
        return;
    }
    let Some(cfg) = with_preheaders(func) else { return };
    let (def_blocks, uses) = (func.defining_blocks(&cfg), func.use_counts(&cfg));
    let mut builder = Builder::new(func, target);
    for lp in cfg.low_loops(HEIGHT) {
        let info = LoopInfo::new(&cfg, lp);
        for (block, exit) in info.tests(builder.func) {
            let terminator = builder.func.terminator(block);
            if let Some((leave, low)) =
                narrow_test(&mut builder, &info, &def_blocks, &uses, terminator, exit)
            {
                let op = Op::Compare { cc: if exit == 0 { leave } else { leave.complement() } };
                builder.func[terminator].args[0] = build_at_end(&mut builder, block, |builder| {
                    builder.value(op, Type::Word, &low)
                });
            }
        }
    }
}

/// A comparison of single words that holds when `branch` first takes the edge `exit`.
fn narrow_test(
    builder: &mut Builder,
    info: &LoopInfo,
    def_blocks: &SecondaryMap<Value, Block>,
    uses: &SecondaryMap<Value, u32>,
    branch: Value,
    exit: usize,
) -> Option<(IntCC, [Value; 2])> {
    let (zero, target) = (builder.word(0), builder.target);
    let func = &*builder.func;
    let test = &func[func[branch].args[0]];
    let (cc, tested, limit) = match (test.op, &test.args[..]) {
        (Op::Compare { cc }, &[a0, a1, b0, b1]) if info.contains(def_blocks[b0]) => {
            (cc.swap_args(), [b0, b1], [a0, a1])
        }
        (Op::Compare { cc }, &[a0, a1, b0, b1]) => (cc, [a0, a1], [b0, b1]),
        (Op::Or, &[low, high]) => (IntCC::NotEqual, [low, high], [zero; 2]),
        _ => return None,
    };
    let counter = Counter::find(func, info, tested, target)?;
    let leave = if exit == 0 { cc } else { cc.complement() };
    if let Some(last) = counter.last_tested(func, leave, limit, target) {
        return Some((IntCC::Equal, [tested[0], builder.word(last)]));
    }
    // In fewer trips than there are addresses, the low word takes no value twice.
    let counts_trips = match leave {
        IntCC::Equal => counter.step.abs() == 1,
        IntCC::UnsignedGreaterThanOrEqual => counter.step == 1 && counter.start == Some(0),
        _ => false,
    };
    let may_be_short = counts_trips
        && limit.iter().all(|&word| !info.contains(def_blocks[word]))
        && info.has_one_exit(func);
    // Its inner loops must end too, or it might rightly never get to a far limit.
    let mut loops = info.blocks().iter().filter_map(|&block| info.cfg.headed_loop(block));
    let is_short = may_be_short
        && loops.all(|lp| {
            let info = LoopInfo::new(info.cfg, lp);
            let ivs = InductionVariables::new(builder, &info, def_blocks);
            ivs.promised_stride(builder.func, uses, target) > 0
        });
    is_short.then_some((leave, [tested[0], limit[0]]))
}

/// Two parameters to which each trip adds a constant.
struct Counter {
    /// What is tested in the first trip, if that is a constant.
    first: Option<i64>,
    start: Option<i64>,
    step: i64,
}

fn wide_constant(func: &Function, words: [Value; 2], target: &TargetModel) -> Option<i64> {
    Some(
        i64::from(target.signed(func.as_word(words[1])?)) << target.word_bits
            | i64::from(func.as_word(words[0])?),
    )
}

impl Counter {
    /// The counter that `tested` is, before or after its step.
    fn find(
        func: &Function,
        info: &LoopInfo,
        tested: [Value; 2],
        target: &TargetModel,
    ) -> Option<Self> {
        let index =
            |word: Value| func.blocks[info.header].params.iter().position(|&param| param == word);
        let stepped = index(tested[0]).is_none();
        let sum =
            func.definition(if stepped { tested[0] } else { info.next(func, index(tested[0])?)? });
        let (op @ (Op::AddWide | Op::SubWide), &[a0, a1, b0, b1]) =
            (func[sum].op, &func[sum].args[..])
        else {
            return None;
        };
        let (low, high) = (index(a0)?, index(a1)?);
        let next = [info.next(func, low)?, info.next(func, high)?];
        if !func.results(sum).eq(next) || tested != if stepped { next } else { [a0, a1] } {
            return None;
        }
        let step = wide_constant(func, [b0, b1], target)
            .filter(|step| (1..256).contains(&step.unsigned_abs()))?;
        let step = if op == Op::AddWide { step } else { -step };
        let start =
            wide_constant(func, [info.initial(func, low), info.initial(func, high)], target);
        Some(Self {
            first: start.and_then(|start| start.checked_add(step * i64::from(stepped))),
            start,
            step,
        })
    }

    /// The value at which the loop is left, if the counter stays within a word until then.
    fn last_tested(
        &self,
        func: &Function,
        leave: IntCC,
        limit: [Value; 2],
        target: &TargetModel,
    ) -> Option<u32> {
        let in_word =
            |number: i64| (0..=i64::from(target.word_mask())).contains(&number).then_some(number);
        let (first, limit) = (in_word(self.first?)?, in_word(wide_constant(func, limit, target)?)?);
        let (bits, stay) = (target.word_bits, leave.complement().unsigned());
        let test = ExitTest::constant(bits, first as i32, self.step as i32, stay, limit as i32);
        in_word(first + self.step * test.most_passes()?).map(|last| last as u32)
    }
}
