//! `switch`, as a tree of the tests that [`plan`] chooses.

mod plan;

use super::Builder;
use crate::ast::{self, BlockId, Exit, Operand};
use crate::error::{Fault, Result, ensure};
use crate::layout::Scalar;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Opcode, Value, types};
use plan::{Cluster, Costs, Method, Run};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

struct Switch {
    value: Value,
    /// Whether the cases are ordered as signed numbers.
    signed: bool,
    landings: FxHashMap<BlockId, Block>,
    /// Nothing if some case always matches.
    default: Option<Block>,
    costs: Costs,
}

/// The least and the greatest that the value can be, at some point in the tree.
type Bounds = (i128, i128);

impl Builder<'_> {
    pub(super) fn switch(
        &mut self,
        operand: Operand,
        cases: impl Iterator<Item = (ast::Value, BlockId)>,
        default: Option<BlockId>,
    ) -> Result<()> {
        let (scalar, value) = (self.integer_lane(operand.ty)?, self.value(operand)?);
        let default = default.filter(|&block| !self.is_unreachable(block));
        let cases = cases.filter(|&(_, target)| Some(target) != default).map(|(case, target)| {
            let number = self.unit.number(Operand { value: case, ..operand });
            number
                .map(|number| (number, target))
                .ok_or_else(|| Fault::new("a case must be a number"))
        });
        let (runs, signed) = runs(&cases.collect::<Result<Vec<_>>>()?, scalar)?;

        let default_landing = default.map(|block| self.landing(block)).transpose()?;
        let mut landings = FxHashMap::default();
        for run in runs.iter().rev() {
            if let Entry::Vacant(entry) = landings.entry(run.target) {
                entry.insert(self.landing(run.target)?);
            }
        }
        let costs = Costs::new(&self.target, self.small);
        let clusters = plan::cluster(&runs, &costs);
        let bounds = match signed {
            true => (scalar.signed(scalar.sign_bit()), (scalar.sign_bit() - 1) as i128),
            false => (0, scalar.mask() as i128),
        };
        let value = self.widen(value, scalar, signed);
        self.decide(
            &Switch { value, signed, landings, default: default_landing, costs },
            &clusters,
            bounds,
        );
        Ok(())
    }

    fn is_unreachable(&self, block: BlockId) -> bool {
        let body = self.source.body;
        matches!(body.blocks[block].terminator.kind, Exit::Unreachable)
            && body.instructions(block).is_empty()
    }

    fn decide(&mut self, switch: &Switch, clusters: &[Cluster<'_>], (mut least, most): Bounds) {
        if clusters.len() > switch.costs.chain {
            let (lower, upper) = clusters.split_at(clusters.len() / 2);
            let (pivot, above, below) = (upper[0].low(), self.new_block(), self.new_block());
            self.branch_if(switch.value, switch.order(IntCC::SignedLessThan), pivot, below, above);
            self.cursor.goto_bottom(below);
            self.decide(switch, lower, (least, pivot - 1));
            self.cursor.goto_bottom(above);
            return self.decide(switch, upper, (pivot, most));
        }
        let Some((last, others)) = clusters.split_last() else {
            match switch.default {
                Some(default) => _ = self.cursor.ins().jump(default, &[]),
                None => self.unreachable(),
            }
            return;
        };
        for cluster in others {
            let next = self.new_block();
            self.test(switch, cluster, (least, most), Some(next));
            self.cursor.goto_bottom(next);
            if cluster.low() <= least || switch.default.is_none() {
                least = cluster.high() + 1;
            }
        }
        let is_certain = last.low() <= least && last.high() >= most;
        self.test(switch, last, (least, most), switch.default.filter(|_| !is_certain));
    }

    /// Decides the values within a cluster, and sends those outside it, if any, to `outside`.
    fn test(
        &mut self,
        switch: &Switch,
        cluster: &Cluster<'_>,
        bounds: Bounds,
        outside: Option<Block>,
    ) {
        let (low, high) = (cluster.low(), cluster.high());
        match (cluster.method, outside) {
            (Method::Table, _) => self.table(switch, cluster, outside),
            (Method::Masks, _) => self.masks(switch, cluster, outside),
            (Method::Compare, None) => {
                _ = self.cursor.ins().jump(switch.landings[&cluster.runs[0].target], &[]);
            }
            (Method::Compare, Some(outside)) => {
                let (value, condition, limit) = match switch.value {
                    value if low == high => (value, IntCC::Equal, low),
                    value if low <= bounds.0 => {
                        (value, switch.order(IntCC::SignedLessThanOrEqual), high)
                    }
                    value if high >= bounds.1 => {
                        (value, switch.order(IntCC::SignedGreaterThanOrEqual), low)
                    }
                    _ => (
                        self.index(switch, low),
                        IntCC::UnsignedLessThanOrEqual,
                        high.wrapping_sub(low),
                    ),
                };
                self.branch_if(
                    value,
                    condition,
                    limit,
                    switch.landings[&cluster.runs[0].target],
                    outside,
                );
            }
        }
    }

    fn branch_if(&mut self, value: Value, condition: IntCC, constant: i128, yes: Block, no: Block) {
        let holds = self.compare_with(condition, value, constant as u128);
        self.cursor.ins().brif(holds, yes, &[], no, &[]);
    }

    /// The value less `base`, in at least a word.
    fn index(&mut self, switch: &Switch, base: i128) -> Value {
        let is_narrow = self.type_of(switch.value).bits() < self.word.bits();
        let value =
            if is_narrow { self.fit(switch.value, self.word, switch.signed) } else { switch.value };
        self.add_constant(value, base.wrapping_neg())
    }

    /// Goes on in a new block if `index` is at most `last`.
    fn check_index(&mut self, index: Value, last: i128, outside: Block) {
        let inside = self.new_block();
        self.branch_if(index, IntCC::UnsignedGreaterThan, last, outside, inside);
        self.cursor.goto_bottom(inside);
    }

    fn table(&mut self, switch: &Switch, cluster: &Cluster<'_>, mut outside: Option<Block>) {
        // An entry or two cost less than a subtraction. Whatever lies below has been dealt with.
        let is_near_zero = (0..=i128::from(2 / switch.costs.entry.min(2))).contains(&cluster.low());
        let base = if is_near_zero { 0 } else { cluster.low() };
        let index = self.index(switch, base);
        if let Some(outside) = outside.take_if(|_| self.type_of(index).bits() > 32) {
            self.check_index(index, cluster.high() - base, outside);
        }
        let index = self.fit(index, types::I32, false);

        let mut entries = Vec::new();
        for run in cluster.runs {
            let target = switch.landings[&run.target];
            entries.resize((run.low - base) as usize, switch.default.unwrap_or(target));
            entries.resize((run.high - base) as usize + 1, target);
        }
        let outside = outside.unwrap_or_else(|| {
            let (current, never) = (self.block(), self.new_block());
            self.cursor.func.layout.set_cold(never);
            self.cursor.goto_bottom(never);
            self.unreachable();
            self.cursor.goto_bottom(current);
            never
        });
        let dfg = &mut self.cursor.func.dfg;
        let entries: Vec<_> = entries.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let table = JumpTableData::new(dfg.block_call(outside, &[]), &entries);
        let table = self.cursor.func.create_jump_table(table);
        self.cursor.ins().br_table(index, table);
    }

    fn masks(&mut self, switch: &Switch, cluster: &Cluster<'_>, outside: Option<Block>) {
        let base = if cluster.low() >= 0 && cluster.high() < 32 { 0 } else { cluster.low() };
        let index = self.index(switch, base);
        if let Some(outside) = outside {
            self.check_index(index, cluster.high() - base, outside);
        }
        let mut masks: Vec<(Block, u128)> = Vec::new();
        for run in cluster.runs {
            let (target, bits) =
                (switch.landings[&run.target], (2 << (run.high - base)) - (1 << (run.low - base)));
            match masks.iter_mut().find(|(block, _)| *block == target) {
                Some((_, mask)) => *mask |= bits,
                None => masks.push((target, bits)),
            }
        }
        let rest = switch
            .default
            .or_else(|| masks.pop().map(|(target, _)| target))
            .expect("a cluster has a run");
        let one = self.int(types::I32, 1);
        let bit = self.shift(Opcode::Ishl, one, index);
        for (target, mask) in masks {
            let (found, next) = (self.binary_with(Opcode::Band, bit, mask), self.new_block());
            self.branch_if(found, IntCC::NotEqual, 0, target, next);
            self.cursor.goto_bottom(next);
        }
        self.cursor.ins().jump(rest, &[]);
    }
}

impl Switch {
    fn order(&self, signed: IntCC) -> IntCC {
        if self.signed { signed } else { signed.unsigned() }
    }
}

/// Sorts cases and joins neighbours. Also says whether they lie closer together as signed numbers.
fn runs(cases: &[(u128, BlockId)], scalar: Scalar) -> Result<(Vec<Run>, bool)> {
    let spread = |flip: u128| {
        let keys = cases.iter().map(|&(number, _)| number ^ flip);
        keys.clone().max().unwrap_or(0) - keys.min().unwrap_or(0)
    };
    let signed = scalar.bits == 128 || spread(scalar.sign_bit()) < spread(0);
    let key = |number| if signed { scalar.signed(number) } else { number as i128 };
    let mut runs: Vec<_> = cases
        .iter()
        .map(|&(number, target)| Run { low: key(number), high: key(number), target })
        .collect();
    runs.sort_unstable_by_key(|run| run.low);

    ensure!(
        runs.windows(2).all(|pair| pair[0].low != pair[1].low),
        "two cases have the same value"
    );
    runs.dedup_by(|next, run| {
        let joins = run.target == next.target && run.high + 1 == next.low;
        run.high = if joins { next.high } else { run.high };
        joins
    });
    Ok((runs, signed))
}
