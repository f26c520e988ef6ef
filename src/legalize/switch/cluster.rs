//! Grouping a switch's cases into range checks, jump tables and bit tests, by dynamic programming.

use crate::target::model::SwitchCosts;
use cranelift_codegen::ir::BlockCall;
use smallvec::SmallVec;

/// Consecutive values that go to one block.
#[derive(Clone, Copy)]
pub struct CaseRange {
    pub low: i128,
    pub high: i128,
    pub target: BlockCall,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// One range, found by a comparison.
    Range,
    JumpTable,
    /// For each target, a word with a bit for each value that goes there.
    BitTests,
}

/// Neighbouring ranges that are told apart in one way.
#[derive(Clone, Copy)]
pub struct Cluster<'r> {
    pub kind: Kind,
    pub ranges: &'r [CaseRange],
}

impl Cluster<'_> {
    pub fn low(&self) -> i128 {
        self.ranges[0].low
    }

    pub fn high(&self) -> i128 {
        self.ranges[self.ranges.len() - 1].high
    }
}

/// The widest span of values that masks can cover.
const MASK_BITS: u128 = 32;
const MAX_MASKS: usize = 3;

/// Splits sorted ranges into the clusters that cost least in all.
pub fn cluster<'r>(
    ranges: &'r [CaseRange],
    costs: &SwitchCosts,
    jump_tables: bool,
) -> Vec<Cluster<'r>> {
    let entries =
        |count: u128| u64::try_from(count).unwrap_or(u64::MAX).saturating_mul(costs.entry);
    // For the ranges before each index: the least cost, and the kind and start of the last cluster.
    let mut best = vec![(0u64, Kind::Range, 0)];
    // The same, among the plans that end in a table. Tables cost by the entry, so one candidate is enough.
    let mut table = (u64::MAX, Kind::JumpTable, 0);
    for (index, range) in ranges.iter().enumerate() {
        let before = best[index].0;
        let extended = table
            .0
            .saturating_add(entries(range.high.abs_diff(ranges[index.saturating_sub(1)].high)));
        let opened = (before + costs.table + costs.entry)
            .saturating_add(entries(range.high.abs_diff(range.low)));
        table = if extended <= opened {
            (extended, Kind::JumpTable, table.2)
        } else {
            (opened, Kind::JumpTable, index)
        };

        let compare = (
            before + if range.low == range.high { costs.single } else { costs.range },
            Kind::Range,
            index,
        );
        let mut choice = if jump_tables && table.0 < compare.0 { table } else { compare };
        if let Some((check, each)) = costs.bit_tests {
            let mut targets = SmallVec::<[BlockCall; 4]>::new();
            for start in (0..=index)
                .rev()
                .take_while(|&start| range.high.abs_diff(ranges[start].low) < MASK_BITS)
            {
                if !targets.contains(&ranges[start].target) {
                    targets.push(ranges[start].target);
                }
                if targets.len() > MAX_MASKS {
                    break;
                }
                let cost = best[start].0 + check + each * targets.len() as u64;
                choice = if cost < choice.0 { (cost, Kind::BitTests, start) } else { choice };
            }
        }
        best.push(choice);
    }

    let (mut clusters, mut end) = (Vec::new(), ranges.len());
    while end > 0 {
        let (_, kind, start) = best[end];
        clusters.push(Cluster { kind, ranges: &ranges[start..end] });
        end = start;
    }
    clusters.reverse();
    clusters
}
