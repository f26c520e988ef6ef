//! Stack colouring: lets variables that are never live together share memory.
//!
//! Each variable goes into the first bin with room for it throughout its interval, on top of what
//! is there already, or else starts a bin of its own size. So the largest should come first.
//!
//! ```text
//! a: 8 bytes, live 0..2        bin 0   aaaaaaaa     at 0..2
//! b: 4 bytes, live 2..5                bbbbcccc     at 2..5
//! c: 4 bytes, live 3..4
//! ```
//!
//! To try every bin would take quadratic time. Each remembers the obstacle that last kept a variable
//! out, and a tree holds what a range of bins' obstacles have in common, so the search skips it whole.

use super::LiveInterval;
use std::collections::BTreeMap;

/// Bins of memory that are being filled.
pub struct Packer {
    bins: Vec<Bin>,
    /// A binary tree with its root at one, and a leaf for each bin that there can be.
    obstacles: Vec<Obstacle>,
}

struct Bin {
    size: u32,
    /// How many bytes are taken, from each position until the next.
    heights: BTreeMap<u32, u32>,
}

/// What is live somewhere before `end` and on until after `start` finds at most `room` bytes.
#[derive(Clone, Copy, Default)]
struct Obstacle {
    start: u32,
    end: u32,
    room: u32,
}

impl Packer {
    /// For at most this many variables.
    pub fn new(variables: usize) -> Self {
        let obstacles = vec![Obstacle::default(); 2 * variables.next_power_of_two()];
        Self { bins: Vec::new(), obstacles }
    }

    /// Gives a variable's bin, counted from zero in order of first use, and its offset in that.
    pub fn place(&mut self, live: &LiveInterval, size: u32, align: u32) -> (usize, u32) {
        self.search(1, live, size, align).expect("there is a bin for each variable")
    }

    fn search(
        &mut self,
        node: usize,
        live: &LiveInterval,
        size: u32,
        align: u32,
    ) -> Option<(usize, u32)> {
        let Obstacle { start, end, room } = self.obstacles[node];
        if size > room && live.meets(start, end) {
            return None;
        }
        let Some(bin) = node.checked_sub(self.obstacles.len() / 2) else {
            let children = [2 * node, 2 * node + 1];
            let found = children.iter().find_map(|&child| self.search(child, live, size, align));
            let [a, b] = children.map(|child| self.obstacles[child]);
            self.obstacles[node] = Obstacle {
                start: a.start.max(b.start),
                end: a.end.min(b.end),
                room: a.room.max(b.room),
            };
            return found;
        };
        if bin == self.bins.len() {
            self.bins.push(Bin { size, heights: [(0, 0)].into() });
        }
        let fit = self.bins[bin].fit(live, size, align);
        match fit {
            Ok(offset) => self.bins[bin].raise(live, offset + size),
            Err(obstacle) => self.obstacles[node] = obstacle,
        }
        fit.ok().map(|offset| (bin, offset))
    }
}

impl Bin {
    /// The last change of height at or before `position`.
    fn step_at(&self, position: u32) -> (u32, u32) {
        let (&start, &height) =
            self.heights.range(..=position).next_back().expect("one is at zero");
        (start, height)
    }

    fn fit(&self, live: &LiveInterval, size: u32, align: u32) -> Result<u32, Obstacle> {
        let mut offset = 0;
        for segment in live.segments() {
            for (&start, &height) in self.heights.range(self.step_at(segment.start).0..segment.end)
            {
                offset = offset.max(u64::from(height).next_multiple_of(align.into()));
                if offset + u64::from(size) > self.size.into() {
                    let end =
                        self.heights.range(start + 1..).next().map_or(u32::MAX, |(&end, _)| end);
                    return Err(Obstacle { start, end, room: self.size - height });
                }
            }
        }
        Ok(offset as u32)
    }

    fn raise(&mut self, live: &LiveInterval, height: u32) {
        for segment in live.segments() {
            let after = self.step_at(segment.end).1;
            self.heights.extract_if(segment.clone(), |_, _| true).for_each(drop);
            self.heights.extend([(segment.start, height), (segment.end, after)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{LiveInterval, Packer};

    #[test]
    fn the_search_finds_the_first_bin_and_nothing_overlaps() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut packer = Packer::new(400);
        let mut placed: Vec<(LiveInterval, usize, std::ops::Range<u32>)> = Vec::new();
        for size in (1..=40).rev().flat_map(|size| [size; 10]) {
            let starts = [rng.u32(..50), rng.u32(70..120)];
            let live: LiveInterval = starts.into_iter().map(|at| at..at + rng.u32(1..20)).collect();
            let align = 1 << rng.u32(..3);
            let first = packer.bins.iter().position(|bin| bin.fit(&live, size, align).is_ok());
            let first = first.unwrap_or(packer.bins.len());
            let (bin, offset) = packer.place(&live, size, align);
            assert!(bin == first && offset % align == 0 && offset + size <= packer.bins[bin].size);
            for (other, _, bytes) in placed.iter().filter(|other| other.1 == bin) {
                assert!(
                    !live.overlaps(other) || offset >= bytes.end || offset + size <= bytes.start
                );
            }
            placed.push((live, bin, offset..offset + size));
        }
    }
}
