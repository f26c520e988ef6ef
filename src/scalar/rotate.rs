//! Loop rotation. For speed, a test at a loop's top is copied to its entry, so that each trip takes one
//! branch. For size, a test that the front end has written in both places is made once.
//!
//! ```text
//! while (c) body    <=>    if (c) do body while (c)
//! ```

use super::cfg::{arguments, terminator};
use super::cost::UNIT;
use super::duplicate::{Duplicator, redirect};
use super::memory::definition;
use super::{Body, integer};
use crate::analysis::Cfg;
use crate::target::model::Goal;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, InstructionData, Value};

/// The dearest header that is copied.
const HEADER_COST: u32 = 10 * UNIT;

impl Body<'_> {
    pub fn rotate_loops(&mut self) {
        if self.model.goal != Goal::Speed {
            let cfg = Cfg::of(self.func);
            let shared = cfg
                .loops
                .values()
                .filter_map(|it| self.share_test(it.header, cfg.preds(it.header)));
            if shared.count() > 0 {
                self.simplify();
            }
        } else if self.move_tests_down() {
            self.simplify();
            self.remove_redundancy();
        }
    }

    fn move_tests_down(&mut self) -> bool {
        let (cfg, mut duplicator) = (Cfg::of(self.func), Duplicator::default());
        let mut chosen = Vec::new();
        for (lp, data) in &cfg.loops {
            let leaves = |block| {
                let InstructionData::Brif { blocks, .. } =
                    self.func.dfg.insts[terminator(self.func, block)]
                else {
                    return false;
                };
                blocks.iter().any(|call| !cfg.in_loop(call.block(&self.func.dfg.value_lists), lp))
            };
            let mut latches = cfg.preds(data.header).iter().filter(|&&pred| cfg.in_loop(pred, lp));
            if leaves(data.header)
                && !latches.any(|&latch| leaves(latch))
                && self.copy_cost(&[data.header], true).is_some_and(|cost| cost <= HEADER_COST)
            {
                chosen.push((lp, data.header));
            }
        }
        // One header may lead straight to the next, and then its copy must lead to that one's copy.
        chosen.sort_unstable_by_key(|&(_, header)| std::cmp::Reverse(cfg.position(header)));
        for (lp, header) in chosen {
            let copy = duplicator.copy(self.func, header);
            for entry in cfg.loop_entries(lp) {
                redirect(self.func, entry, |to| (to == header).then_some(copy));
            }
        }
        self.finish_copies(duplicator)
    }

    /// Both ways into the header must end in one test, but for the values that they pass it.
    fn share_test(&mut self, header: Block, preds: &[Block]) -> Option<()> {
        let (func, pool) = (&*self.func, &self.func.dfg.value_lists);
        let branches = <[Block; 2]>::try_from(preds).ok()?.map(|pred| terminator(func, pred));
        let [
            InstructionData::Brif { arg: x, blocks: first, .. },
            InstructionData::Brif { arg: y, blocks: second, .. },
        ] = branches.map(|it| func.dfg.insts[it])
        else {
            return None;
        };
        let targets = first.map(|call| call.block(pool));
        (targets == second.map(|call| call.block(pool)) && targets[0] != targets[1])
            .then_some(())?;
        let pairs = |side: usize| {
            arguments(func, first[side]).into_iter().zip(arguments(func, second[side]))
        };
        let inward = usize::from(targets[1] == header);
        let is_same = |a: Value, b: Value| {
            a == b
                || integer(func, a).is_some_and(|it| Some(it) == integer(func, b))
                    && func.dfg.value_type(a) == func.dfg.value_type(b)
        };
        // The place of a parameter, or a value that does not depend on the way.
        let operand = |(a, b): (Value, Value)| {
            let place = pairs(inward).position(|(c, d)| is_same(a, c) && is_same(b, d));
            place.map(Ok).or(is_same(a, b).then_some(Err((a, integer(func, a)))))
        };
        let (condition, tested) = match [x, y].map(|it| definition(func, it)) {
            [
                Some(InstructionData::IntCompare { cond, args: a, .. }),
                Some(InstructionData::IntCompare { cond: other, args: b, .. }),
            ] if cond == other => {
                (Some(cond), vec![operand((a[0], b[0]))?, operand((a[1], b[1]))?])
            }
            _ => (None, vec![operand((x, y))?]),
        };
        let operands = [
            tested,
            pairs(0).map(operand).collect::<Option<_>>()?,
            pairs(1).map(operand).collect::<Option<_>>()?,
        ];

        let test = self.block_like(header).0;
        let mut cursor = FuncCursor::new(self.func).at_bottom(test);
        cursor.use_srcloc(branches[0]);
        let mut value = |operand: Result<usize, (Value, Option<i64>)>| match operand {
            Ok(place) => cursor.func.dfg.block_params(test)[place],
            Err((value, None)) => value,
            Err((value, Some(_))) => {
                let original = cursor.func.dfg.value_def(value).unwrap_inst();
                let copy = cursor.func.dfg.clone_inst(original);
                cursor.insert_inst(copy);
                cursor.func.dfg.first_result(copy)
            }
        };
        let [tested, then, otherwise] =
            operands.map(|list| Vec::from_iter(list.into_iter().map(&mut value)));
        let outcome = condition
            .map_or(tested[0], |condition| cursor.ins().icmp(condition, tested[0], tested[1]));
        let passed = |values: &[Value]| Vec::from_iter(values.iter().copied().map(BlockArg::Value));
        cursor.ins().brif(outcome, targets[0], &passed(&then), targets[1], &passed(&otherwise));
        for (branch, call) in branches.into_iter().zip([first[inward], second[inward]]) {
            let values = passed(&arguments(self.func, call));
            self.func.replace(branch).jump(test, &values);
        }
        Some(())
    }
}
