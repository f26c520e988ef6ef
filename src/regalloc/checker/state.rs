//! Which values each register and spill slot is known to hold.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// A register, a spill slot, or the place that stands for a constant.
pub type Location = u32;
/// A virtual register of the reference, or a constant.
pub type Value = u32;
pub type Values = SmallVec<[Value; 4]>;

/// How many locations share one list of facts.
const CHUNK: u32 = 64;

/// Sorted facts, in chunks that the states of different blocks share until they differ.
#[derive(Clone, Default)]
pub struct State(Vec<Rc<Vec<(Location, Value)>>>);

impl State {
    /// The values that are all equal to what `location` holds.
    pub fn get(&self, location: Location) -> Values {
        let facts = self.0.get((location / CHUNK) as usize).map_or(&[][..], |facts| facts);
        let from = &facts[facts.partition_point(|fact| fact.0 < location)..];
        from.iter().take_while(|fact| fact.0 == location).map(|fact| fact.1).collect()
    }

    fn set(&mut self, location: Location, values: &[Value]) {
        let chunk = (location / CHUNK) as usize;
        self.0.resize(self.0.len().max(chunk + 1), Rc::default());
        let facts = Rc::make_mut(&mut self.0[chunk]);
        let [start, end] = [location, location + 1].map(|at| facts.partition_point(|it| it.0 < at));
        facts.splice(start..end, values.iter().map(|&value| (location, value)));
    }

    /// Keeps what holds in `other` too, and says whether anything was lost.
    pub fn meet(&mut self, other: &Self) -> bool {
        let mut changed = self.0.iter().skip(other.0.len()).any(|facts| !facts.is_empty());
        self.0.truncate(other.0.len());
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            let holds = |fact: &_| theirs.binary_search(fact).is_ok();
            if !Rc::ptr_eq(ours, theirs) && !ours.iter().all(holds) {
                Rc::make_mut(ours).retain(holds);
                changed = true;
            }
        }
        changed
    }
}

/// Changes states, and remembers everywhere that a value has been so that it can be found again.
#[derive(Default)]
pub struct Tracker(FxHashMap<Value, SmallVec<[Location; 4]>>);

impl Tracker {
    pub fn write(&mut self, state: &mut State, location: Location, mut values: Values) {
        values.sort_unstable();
        values.dedup();
        for &value in &values {
            let places = self.0.entry(value).or_default();
            if let Err(index) = places.binary_search(&location) {
                places.insert(index, location);
            }
        }
        state.set(location, &values);
    }

    pub fn holders(&self, state: &State, value: Value) -> SmallVec<[Location; 4]> {
        let places = self.0.get(&value).into_iter().flatten().copied();
        places.filter(|&location| state.get(location).contains(&value)).collect()
    }

    /// Notes that `location` holds `more` as well.
    pub fn add(&mut self, state: &mut State, location: Location, more: &[Value]) {
        let mut values = state.get(location);
        values.extend_from_slice(more);
        self.write(state, location, values);
    }

    /// For a value that is about to be defined again, as on each trip of a loop.
    pub fn forget(&mut self, state: &mut State, value: Value) {
        for location in self.holders(state, value) {
            let mut values = state.get(location);
            values.retain(|other| *other != value);
            state.set(location, &values);
        }
    }
}
