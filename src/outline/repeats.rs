//! Finds the repeated substrings that save most, none overlapping another.

use std::collections::BinaryHeap;

/// The most instructions in a repeat, which bounds the search.
const LONGEST: usize = 40;
/// What a call costs for each time that its block runs, in bytes.
const CALL_PENALTY: f32 = 0.05;
/// The chance that a linker keeps another function too.
const KEPT: f32 = 0.5;

#[derive(Clone, Copy, Default)]
pub struct Letter {
    /// `None` matches nothing.
    pub id: Option<u32>,
    pub may_start: bool,
    pub needs_flags: bool,
    pub frequency: f32,
    pub func: u32,
}

/// What is known about the instruction that a letter stands for.
#[derive(Clone, Copy)]
pub struct Kind {
    pub bytes: u32,
    /// How much longer it is in an outlined function.
    pub growth: u32,
    pub literal_bytes: u32,
    /// What a function that ends with it needs as well.
    pub ending_bytes: i32,
    pub is_call: bool,
    pub must_end: bool,
}

pub struct Repeat {
    pub length: usize,
    /// In rising order.
    pub starts: Vec<u32>,
}

struct Search<'a> {
    letters: &'a [Letter],
    kinds: &'a [Kind],
    call_bytes: u32,
    taken: Vec<bool>,
}

pub fn choose(letters: &[Letter], kinds: &[Kind], call_bytes: u32) -> Vec<Repeat> {
    let mut search = Search { letters, kinds, call_bytes, taken: vec![false; letters.len()] };
    let mut candidates = search.candidates();
    let mut queue: BinaryHeap<_> =
        candidates.iter().enumerate().map(|(index, &(gain, _))| (gain, index)).collect();
    let mut chosen = Vec::new();
    while let Some((promised, index)) = queue.pop() {
        let repeat = &mut candidates[index].1;
        let gain = search.prune(repeat);
        if gain >= promised {
            repeat
                .starts
                .iter()
                .for_each(|&start| search.taken[start as usize..][..repeat.length].fill(true));
            chosen
                .push(Repeat { length: repeat.length, starts: std::mem::take(&mut repeat.starts) });
        } else if gain > 0 {
            queue.push((gain, index));
        }
    }
    chosen
}

impl Search<'_> {
    /// Sorts the starts by one more letter at a time, and keeps each set that cannot all go on.
    fn candidates(&self) -> Vec<(i32, Repeat)> {
        let mut starts: Vec<u32> = (0..self.letters.len() as u32)
            .filter(|&start| self.letters[start as usize].may_start)
            .collect();
        let mut candidates = Vec::new();
        let mut work = vec![(0..starts.len(), 0)];
        while let Some((range, length)) = work.pop() {
            let group = &mut starts[range.clone()];
            let is_closed = length == LONGEST
                || length > 0 && self.kind(group[0] as usize + length - 1).must_end;
            let next = |start: u32| self.letters[start as usize + length].id.filter(|_| !is_closed);
            let all_go_on =
                group.iter().all(|&start| next(start).is_some() && next(start) == next(group[0]));
            let is_call = |offset: usize| self.kind(group[0] as usize + offset).is_call;
            if length > 1 && (!all_go_on || is_call(length) || is_call(length - 1)) {
                let mut repeat = Repeat { length, starts: group.to_vec() };
                let gain = self.prune(&mut repeat);
                candidates.extend((gain > 0).then_some((gain, repeat)));
            }
            group.sort_by_key(|&start| next(start));
            let mut first = range.start;
            for run in group.chunk_by(|&a, &b| next(a) == next(b)) {
                work.extend(
                    (run.len() > 1 && next(run[0]).is_some())
                        .then_some((first..first + run.len(), length + 1)),
                );
                first += run.len();
            }
        }
        candidates
    }

    fn kind(&self, position: usize) -> Kind {
        self.kinds
            [self.letters[position].id.expect("repeats hold only letters that match") as usize]
    }

    /// Drops the starts that are taken or do not pay, and gives the bytes that the rest save.
    fn prune(&self, repeat: &mut Repeat) -> i32 {
        let (first, length) = (repeat.starts[0] as usize, repeat.length);
        let sum = |part: fn(Kind) -> u32| {
            (first..first + length).map(|position| part(self.kind(position))).sum::<u32>() as f32
        };
        let (bytes, literal_bytes) = (sum(|kind| kind.bytes), sum(|kind| kind.literal_bytes));
        // A pool needs padding, and the literals may still be needed where they were.
        let padding = if literal_bytes > 0.0 { 2.0 } else { 0.0 };
        let mut gain = -(bytes
            + sum(|kind| kind.growth)
            + literal_bytes
            + padding
            + self.kind(first + length - 1).ending_bytes as f32);
        let each = bytes + literal_bytes / 2.0 - self.call_bytes as f32;
        let (mut free_from, mut last_func) = (0, None);
        repeat.starts.retain(|&start| {
            let (start, letter) = (start as usize, self.letters[start as usize]);
            let saved = each - CALL_PENALTY * letter.frequency;
            let is_kept = start >= free_from
                && saved > 0.0
                && !self.taken[start..start + length].contains(&true);
            if is_kept {
                free_from = start + length;
                gain += if last_func.replace(letter.func).is_none_or(|last| last == letter.func) {
                    saved
                } else {
                    saved * KEPT
                };
            }
            is_kept
        });
        gain.ceil() as i32
    }
}
