//! Which values each register and spill slot is known to hold.

use smallvec::SmallVec;
use std::rc::Rc;

/// A register, a spill slot, or the place that stands for a constant.
pub type Location = u32;
/// A virtual register of the reference, or a constant.
pub type Value = u32;
type List = SmallVec<[u32; 4]>;

/// The pairs of a location and a value that it holds, to be looked up by either.
#[derive(Clone, Default)]
pub struct State {
    by_location: Relation,
    by_value: Relation,
}

impl State {
    /// The values that are all equal to what `location` holds.
    pub fn values(&self, location: Location) -> List {
        self.by_location.get(location)
    }

    pub fn holders(&self, value: Value) -> List {
        self.by_value.get(value)
    }

    fn set(&mut self, location: Location, value: Value, holds: bool) {
        self.by_location.set((location, value), holds);
        self.by_value.set((value, location), holds);
    }

    /// Notes that `location` holds these as well.
    pub fn add(&mut self, location: Location, values: &[Value]) {
        values.iter().for_each(|&value| self.set(location, value, true));
    }

    pub fn overwrite(&mut self, location: Location, values: &[Value]) {
        self.values(location).into_iter().for_each(|old| self.set(location, old, false));
        self.add(location, values);
    }

    /// For a value that is about to be defined again, as on each trip of a loop.
    pub fn forget(&mut self, value: Value) {
        self.holders(value).into_iter().for_each(|location| self.set(location, value, false));
    }

    /// Keeps what holds in `other` too, and says whether anything was lost.
    pub fn meet(&mut self, other: &Self) -> bool {
        self.by_location.meet(&other.by_location) | self.by_value.meet(&other.by_value)
    }
}

/// Sorted pairs, in chunks that the states of different blocks share until they differ.
#[derive(Clone, Default)]
struct Relation(Vec<Rc<Vec<(u32, u32)>>>);

impl Relation {
    const CHUNK: usize = 64;

    fn get(&self, key: u32) -> List {
        let pairs = self.0.get(key as usize / Self::CHUNK).map_or(&[][..], |pairs| pairs);
        let from = &pairs[pairs.partition_point(|pair| pair.0 < key)..];
        from.iter().take_while(|pair| pair.0 == key).map(|pair| pair.1).collect()
    }

    fn set(&mut self, pair: (u32, u32), present: bool) {
        let chunk = pair.0 as usize / Self::CHUNK;
        self.0.resize_with(self.0.len().max(chunk + 1), Rc::default);
        match (self.0[chunk].binary_search(&pair), present) {
            (Err(place), true) => Rc::make_mut(&mut self.0[chunk]).insert(place, pair),
            (Ok(place), false) => _ = Rc::make_mut(&mut self.0[chunk]).remove(place),
            _ => {}
        }
    }

    fn meet(&mut self, other: &Self) -> bool {
        let mut changed = self.0.iter().skip(other.0.len()).any(|pairs| !pairs.is_empty());
        self.0.truncate(other.0.len());
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            if !Rc::ptr_eq(ours, theirs) {
                let (mut rest, before) = (theirs.iter().peekable(), ours.len());
                Rc::make_mut(ours).retain(|pair| {
                    while rest.next_if(|&other| other < pair).is_some() {}
                    rest.peek() == Some(&pair)
                });
                changed |= ours.len() < before;
                if ours.len() == theirs.len() {
                    ours.clone_from(theirs);
                }
            }
        }
        changed
    }
}
