//! Choosing the tests for a `switch`: comparisons, tables and bit masks, by what each costs.

use crate::ast::BlockId;
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu::target::arm::Architecture;
use smallvec::SmallVec;

/// Consecutive values that go to one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub low: i128,
    pub high: i128,
    pub target: BlockId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One run, found by a comparison.
    Compare,
    Table,
    /// For each target, a word with a bit for each value that goes there.
    Masks,
}

/// Neighbouring runs that are told apart in one way.
#[derive(Clone, Copy, Debug)]
pub struct Cluster<'r> {
    pub method: Method,
    pub runs: &'r [Run],
}

impl Cluster<'_> {
    pub fn low(&self) -> i128 {
        self.runs[0].low
    }

    pub fn high(&self) -> i128 {
        self.runs[self.runs.len() - 1].high
    }
}

/// The bytes of each kind of test. For speed, comparisons count for more than their size.
pub struct Costs {
    single: u64,
    range: u64,
    table: u64,
    pub entry: u64,
    /// The cost of the range check, and of each mask. MSP430 shifts too slowly to use masks.
    masks: Option<(u64, u64)>,
    /// How many tests may follow each other before they are split in two by a comparison.
    pub chain: usize,
}

impl Costs {
    pub fn new(target: &Target, small: bool) -> Self {
        let (single, range, table, entry, masks) = match target.isa() {
            Isa::Arm(arm) if !arm.thumb => (8, 12, 12, 4, Some((12, 12))),
            Isa::Arm(arm) => match arm.architecture {
                Architecture::V7A
                | Architecture::V7R
                | Architecture::V7M
                | Architecture::V7EM
                | Architecture::V8MMain => (4, 6, 10, 1, Some((6, 10))),
                _ => (4, 6, 16, 1, Some((6, 12))),
            },
            Isa::Msp430(_) => (6, 10, 16, 2, None),
        };
        match small {
            true => Self { single, range, table, entry, masks, chain: 24 },
            // A table must still replace four comparisons or so to be the faster.
            false => Self {
                single: single * 3,
                range: range * 3,
                table: table * 3 + single,
                entry,
                masks: masks.map(|(check, each)| (check * 3, each * 2)),
                chain: 3,
            },
        }
    }
}

/// The widest span of values that masks can cover.
const MASK_BITS: u128 = 32;
const MOST_MASKS: usize = 3;

/// Splits sorted runs into the clusters that cost least in all.
pub fn cluster<'r>(runs: &'r [Run], costs: &Costs) -> Vec<Cluster<'r>> {
    let entries =
        |count: u128| u64::try_from(count).unwrap_or(u64::MAX).saturating_mul(costs.entry);
    // For the runs before each index: the least cost, and the method and start of the last cluster.
    let mut best = vec![(0u64, Method::Compare, 0)];
    // The same, among the plans that end in a table. Tables cost by the entry, so one candidate is enough.
    let mut table = (u64::MAX, Method::Table, 0);
    for (index, run) in runs.iter().enumerate() {
        let before = best[index].0;
        let extended =
            table.0.saturating_add(entries(run.high.abs_diff(runs[index.saturating_sub(1)].high)));
        let opened = (before + costs.table + costs.entry)
            .saturating_add(entries(run.high.abs_diff(run.low)));
        table = if extended <= opened {
            (extended, Method::Table, table.2)
        } else {
            (opened, Method::Table, index)
        };

        let compare = (
            before + if run.low == run.high { costs.single } else { costs.range },
            Method::Compare,
            index,
        );
        let mut choice = if table.0 < compare.0 { table } else { compare };
        if let Some((check, each)) = costs.masks {
            let mut targets = SmallVec::<[BlockId; 4]>::new();
            for start in (0..=index)
                .rev()
                .take_while(|&start| run.high.abs_diff(runs[start].low) < MASK_BITS)
            {
                if !targets.contains(&runs[start].target) {
                    targets.push(runs[start].target);
                }
                if targets.len() > MOST_MASKS {
                    break;
                }
                let cost = best[start].0 + check + each * targets.len() as u64;
                choice = if cost < choice.0 { (cost, Method::Masks, start) } else { choice };
            }
        }
        best.push(choice);
    }

    let (mut clusters, mut end) = (Vec::new(), runs.len());
    while end > 0 {
        let (_, method, start) = best[end];
        clusters.push(Cluster { method, runs: &runs[start..end] });
        end = start;
    }
    clusters.reverse();
    clusters
}
