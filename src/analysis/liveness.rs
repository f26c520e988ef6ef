//! Which variables are live where: as a set for each block, or as an interval for each variable.

use super::PersistentSet;
use std::collections::BTreeMap;
use std::ops::Range;

/// The variables that are live on some path, at both ends of each block.
///
/// Liveness flows backwards from a use, or forwards from the start of a lifetime. The two ends are
/// named for the direction of that flow.
pub struct LiveSets {
    /// Where the flow enters each block.
    pub entering: Vec<PersistentSet>,
    /// Where it leaves.
    pub leaving: Vec<PersistentSet>,
}

impl LiveSets {
    /// Solves for blocks that are numbered from zero, best in the order of the flow. Each has its
    /// `events`, which make a variable live or dead, and flows into the `next` blocks.
    pub fn new<N: Iterator<Item = usize>>(
        variables: usize,
        events: &[&[(u32, bool)]],
        next: impl Fn(usize) -> N,
    ) -> Self {
        let mut entering = vec![PersistentSet::new(variables); events.len()];
        let mut leaving = entering.clone();
        let mut is_due = vec![true; events.len()];
        while let Some(first) = is_due.iter().position(|&is_due| is_due) {
            for block in first..events.len() {
                if std::mem::take(&mut is_due[block]) {
                    let mut live = entering[block].clone();
                    events[block].iter().for_each(|&(it, now)| _ = live.set(it as usize, now));
                    next(block).for_each(|next| is_due[next] |= entering[next].union_with(&live));
                    leaving[block] = live;
                }
            }
        }
        Self { entering, leaving }
    }
}

/// The positions at which a variable is live: the end of each segment, by its start.
#[derive(Clone, Default)]
pub struct LiveInterval(BTreeMap<u32, u32>);

impl FromIterator<Range<u32>> for LiveInterval {
    /// The segments must not overlap.
    fn from_iter<T: IntoIterator<Item = Range<u32>>>(segments: T) -> Self {
        Self(segments.into_iter().map(|segment| (segment.start, segment.end)).collect())
    }
}

impl LiveInterval {
    /// In rising order.
    pub fn segments(&self) -> impl Iterator<Item = Range<u32>> {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    /// Whether some segment starts before `end` and ends after `start`.
    pub(crate) fn meets(&self, start: u32, end: u32) -> bool {
        self.0.range(..end).next_back().is_some_and(|(_, &own_end)| own_end > start)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        few.segments().any(|segment| many.meets(segment.start, segment.end))
    }

    /// Adds an interval that does not overlap this one.
    pub(crate) fn merge(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }
}

/// Makes each variable's interval, in one walk through rising positions.
pub struct IntervalBuilder {
    live: PersistentSet,
    /// Each variable's interval so far, and where it last became live.
    intervals: Vec<(LiveInterval, u32)>,
    /// How many more segments may end between blocks. Thousands of variables with thousands of
    /// holes each would take quadratic space, so past this they count as live in those holes.
    holes: usize,
}

impl IntervalBuilder {
    const FIRST_HOLES: usize = 1 << 16;
    const HOLES_PER_BLOCK: usize = 32;

    /// For variables that are numbered from zero.
    pub fn new(variables: usize) -> Self {
        let intervals = vec![Default::default(); variables];
        Self { live: PersistentSet::new(variables), intervals, holes: Self::FIRST_HOLES }
    }

    pub(crate) fn is_live(&self, variable: usize) -> bool {
        self.live.contains(variable)
    }

    /// Goes on to a block that is entered with the variables of `live`.
    pub fn enter(&mut self, live: &PersistentSet, position: u32) {
        let mut all = self.live.clone();
        all.union_with(live);
        live.difference(&self.live, |variable| self.intervals[variable].1 = position);
        self.holes += Self::HOLES_PER_BLOCK;
        self.live = match self.holes.checked_sub(all.count() - live.count()) {
            Some(left) => {
                self.holes = left;
                all.difference(live, |variable| self.close(variable, position));
                live.clone()
            }
            None => all,
        };
    }

    /// Makes a variable live, or dead, from `position` on.
    pub fn set(&mut self, variable: usize, live: bool, position: u32) {
        match (self.live.set(variable, live), live) {
            (false, true) => self.intervals[variable].1 = position,
            (true, false) => self.close(variable, position),
            _ => {}
        }
    }

    fn close(&mut self, variable: usize, end: u32) {
        let (LiveInterval(segments), start) = &mut self.intervals[variable];
        match segments.last_entry() {
            Some(mut last) if *last.get() == *start => *last.get_mut() = end,
            _ => segments.extend((*start < end).then_some((*start, end))),
        }
    }

    /// The intervals, of which those that are still open stop at `end`.
    pub fn finish(mut self, end: u32) -> Vec<LiveInterval> {
        (0..self.intervals.len()).for_each(|variable| self.set(variable, false, end));
        self.intervals.into_iter().map(|(interval, _)| interval).collect()
    }
}
