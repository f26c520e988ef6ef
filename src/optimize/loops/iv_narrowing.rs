//! Ends a loop on the low word of a wide counter, if it cannot run long enough to tell.
//!
//! The loop is that short if its trip count is known, or if it walks through an object. The high
//! word is then often dead. On a 16-bit target:
//!
//! ```text
//! branch (low, high) < (1000, 0)        branch low != 1000
//! ```

use super::induction::InductionVariables;
use super::{ExitBranch, HEIGHT, LoopInfo, with_preheaders};
use crate::analysis::ExitTest;
use crate::ir::{Block, Builder, Function, Op, Value};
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
        for exit in info.exit_branches(&mut builder, &def_blocks) {
            if let Some((leave, low)) = narrow_test(&mut builder, &info, &def_blocks, &uses, exit) {
                exit.replace_test(&mut builder, leave, low);
            }
        }
    }
}

/// A comparison of single words that holds when the branch first leaves the loop.
fn narrow_test(
    builder: &mut Builder,
    info: &LoopInfo,
    def_blocks: &SecondaryMap<Value, Block>,
    uses: &SecondaryMap<Value, u32>,
    ExitBranch { leave, tested, limit, .. }: ExitBranch<2>,
) -> Option<(IntCC, [Value; 2])> {
    let counter = Counter::find(builder, info, tested)?;
    if let Some(last) = counter.last_tested(builder, leave, limit) {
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
        && info.has_one_exit(builder.func);
    // Its inner loops must end too, or it might rightly never get to a far limit.
    let mut loops = info.blocks().iter().filter_map(|&block| info.cfg.headed_loop(block));
    let is_short = may_be_short
        && loops.all(|lp| {
            let info = LoopInfo::new(info.cfg, lp);
            InductionVariables::new(builder, &info, def_blocks).promised_stride(builder, uses) > 0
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

fn wide_constant(builder: &Builder, words: [Value; 2]) -> Option<i64> {
    let [low, high] = words.map(|word| builder.func.as_word(word));
    Some(i64::from(builder.target.signed(high?)) << builder.target.word_bits | i64::from(low?))
}

impl Counter {
    /// The counter that `tested` is, before or after its step.
    fn find(builder: &Builder, info: &LoopInfo, tested: [Value; 2]) -> Option<Self> {
        let func = &*builder.func;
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
        let step = wide_constant(builder, [b0, b1])
            .filter(|step| (1..256).contains(&step.unsigned_abs()))?;
        let step = if op == Op::AddWide { step } else { -step };
        let start = wide_constant(builder, [low, high].map(|index| info.initial(func, index)));
        Some(Self {
            first: start.and_then(|start| start.checked_add(step * i64::from(stepped))),
            start,
            step,
        })
    }

    /// The value at which the loop is left, if the counter stays within a word until then.
    fn last_tested(&self, builder: &Builder, leave: IntCC, limit: [Value; 2]) -> Option<u32> {
        let target = builder.target;
        let in_word =
            |number: i64| (0..=i64::from(target.word_mask())).contains(&number).then_some(number);
        let (first, limit) = (in_word(self.first?)?, in_word(wide_constant(builder, limit)?)?);
        let (bits, stay) = (target.word_bits, leave.complement().unsigned());
        let test = ExitTest::constant(bits, first as i32, self.step as i32, stay, limit as i32);
        in_word(first + self.step * test.most_passes()?).map(|last| last as u32)
    }
}
