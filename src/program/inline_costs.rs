//! Which calls are worth inlining, by what the callee and the call cost on the target.

use super::{CallGraph, Program};
use crate::analysis::Cfg;
use crate::scalar::cost::UNIT;
use crate::scalar::{instructions, integer};
use crate::target::model::Goal;
use cranelift_codegen::ir::Inst;
use rustc_hash::FxHashMap;

/// A function's prologue and epilogue.
const OVERHEAD: u32 = 4 * UNIT;
/// The cost of a function that does no more than read or write a variable.
const LEAST: u32 = 5 * UNIT;
/// For speed, what inlining may add for a call in a loop, for another call, and for a call to a leaf
/// that an optimiser has seen already.
const GROWTH_IN_LOOP: u32 = 80 * UNIT;
const GROWTH: u32 = 40 * UNIT;
const GROWTH_OPTIMIZED: u32 = 12 * UNIT;
/// What it may add to one caller in all.
const MOST_GROWTH: u32 = 3000 * UNIT;
/// Constant arguments seldom shrink a function more than this many times.
const MOST_SHRINKAGE: u32 = 16;
/// So many instructions that have been removed take as long to copy as one that has not.
const DEAD_PER_LIVE: usize = 16;
/// The bytes of slots that may stay while the caller makes other calls, or calls itself.
const MOST_FRAME: u32 = 64;
const MOST_RECURSIVE_FRAME: u32 = 16;

/// What is known of a function that may be inlined, once its own callees have been.
pub(super) struct Candidate {
    cost: u32,
    /// The bytes of its slots.
    frame: u32,
    /// Whether it pays to inline all its calls, since it then goes.
    is_absorbed: bool,
    is_leaf: bool,
    /// Its cost for each list of constant arguments that has been tried.
    specialised: FxHashMap<Vec<Option<i64>>, u32>,
}

impl Candidate {
    /// `calls` is what all the calls to the function cost.
    pub fn of(program: &Program, graph: &CallGraph, index: usize, calls: u32) -> Option<Self> {
        let (function, count) = (&program.functions[index], graph.calls_to(index) as u32);
        let (func, for_speed) = (&function.func, program.model.goal == Goal::Speed);
        // In a larger function the allocator loses more than the call costs.
        let largest = UNIT
            * match (function.is_naive, for_speed) {
                (false, false) => 200,
                (false, true) => 350,
                (true, false) => 400,
                (true, true) => 600,
            };
        // What makes no code takes time to copy all the same.
        // So does what it no longer uses, which would multiply with each level of calls.
        let entities = instructions(func).count()
            + func.dfg.num_insts() / DEAD_PER_LIVE
            + func.dfg.signatures.len().max(func.dfg.ext_funcs.len())
            + func.global_values.len()
            + func.sized_stack_slots.len()
            + func.dfg.jump_tables.values().map(|it| it.all_branches().len()).sum::<usize>();
        (entities <= 4 * largest as usize).then_some(())?;
        let cost = program.estimator(index).function();
        let is_call = |inst| {
            func.dfg.insts[inst].opcode().is_call()
                && crate::scalar::intrinsic(func, &function.extensions, inst).is_none()
        };
        let is_leaf = !instructions(func).any(is_call);
        // An optimiser has weighed the rest already, so of its functions only the least are copied.
        let may_be_copied = function.is_naive || is_leaf && cost <= LEAST;
        let is_absorbed = program.is_private(graph, index)
            && cost <= largest
            && (count == 1 || may_be_copied && cost * count.saturating_sub(1) <= calls + OVERHEAD);
        let frame =
            func.sized_stack_slots.values().fold(0u32, |sum, slot| sum.saturating_add(slot.size));
        (cost <= largest).then(|| Self {
            cost,
            frame,
            is_absorbed,
            is_leaf,
            specialised: FxHashMap::default(),
        })
    }
}

/// The calls of one function that are to be inlined, each with its callee.
pub(super) fn choose(
    program: &Program,
    graph: &CallGraph,
    caller: usize,
    candidates: &mut [Option<Candidate>],
) -> FxHashMap<Inst, usize> {
    let (estimator, for_speed) = (program.estimator(caller), program.model.goal == Goal::Speed);
    let func = estimator.func;
    let cfg = std::cell::LazyCell::new(|| Cfg::of(func));
    let (mut chosen, mut growth) = (FxHashMap::default(), 0);
    for (call, callee) in graph.calls_in(caller) {
        let (Some(candidate), Some(block)) =
            (&mut candidates[callee], func.layout.inst_block(call))
        else {
            continue;
        };
        let is_naive = program.functions[callee].is_naive;
        let mut allowance = estimator.call(call);
        if for_speed && !func.layout.is_cold(block) {
            allowance += match is_naive {
                true if cfg.loop_depth(block) > 0 => GROWTH_IN_LOOP,
                true => GROWTH,
                false if candidate.is_leaf => GROWTH_OPTIMIZED,
                false => 0,
            };
        }
        let arguments: Vec<_> =
            func.dfg.inst_args(call).iter().map(|&it| integer(func, it)).collect();
        let mut cost = candidate.cost;
        if is_naive
            && !candidate.is_absorbed
            && cost > allowance
            && cost <= MOST_SHRINKAGE * allowance
            && arguments.iter().any(Option::is_some)
        {
            let specialise = |arguments: &Vec<_>| program.estimator(callee).specialised(arguments);
            cost = *candidate.specialised.entry(arguments).or_insert_with_key(specialise);
        }
        let deepens = candidate.frame > MOST_FRAME && graph.callees(caller).len() > 1
            || candidate.frame > MOST_RECURSIVE_FRAME && graph.is_cycle_entry(caller);
        if (candidate.is_absorbed || cost <= allowance) && !deepens && growth <= MOST_GROWTH {
            growth += cost.saturating_sub(estimator.call(call));
            chosen.insert(call, callee);
        }
    }
    chosen
}
