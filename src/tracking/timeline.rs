//! What each variable is at each moment of a function, as the front end wrote it.
//!
//! The moments are the instructions in reverse postorder. Where paths join, a variable keeps the
//! pieces that it has on all of them.

use super::FieldWrite;
use crate::analysis::Cfg;
use crate::debug::{
    Assignment, Contents, FunctionInfo, Scope, ScopeId, SourcePosition, Term, Variable, VariableId,
};
use cranelift_codegen::ir::{
    Block, Function, Inst, StackSlot, Value, ValueDef, ValueLabel, ValueLabelAssignments,
};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges of a variable's bits, in order, each with an index into [`Timeline::contents`].
type Pieces = SmallVec<[(Range<u32>, u32); 1]>;

#[derive(Clone)]
struct Event {
    moment: u32,
    bits: Range<u32>,
    contents: Option<u32>,
    spares_memory: bool,
}

pub struct Timeline {
    /// There are none if the function has only value labels.
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub variables: PrimaryMap<VariableId, Variable>,
    pub labels: Vec<(ValueLabel, VariableId)>,
    pub start: Option<SourcePosition>,
    /// Where the instruction of each moment is from.
    pub places: Vec<Option<(ScopeId, SourcePosition)>>,
    /// An address here is that of the variable's first byte, whichever bits it is for.
    pub contents: Vec<Contents>,
    events: SecondaryMap<VariableId, Vec<Event>>,
    /// The events of each slot whose fields have become values.
    promoted: FxHashMap<StackSlot, Vec<Event>>,
    /// Each block's first moment, and the indices of its predecessors.
    blocks: Vec<(u32, SmallVec<[usize; 2]>)>,
}

/// A variable's pieces, each from a moment on.
pub struct History(Vec<(u32, Pieces)>);

impl History {
    pub fn at(&self, moment: u32) -> &[(Range<u32>, u32)] {
        let index = self.0.partition_point(|change| change.0 <= moment).checked_sub(1);
        index.map_or(&[], |index| &self.0[index].1)
    }
}

impl Timeline {
    /// Gives the instruction of each moment too.
    pub fn new(func: &Function, mut info: FunctionInfo) -> (Self, Vec<Inst>) {
        let cfg = Cfg::of(func);
        let (mut order, mut blocks, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let mut moments = SecondaryMap::new();
        for &block in &cfg.order {
            let start = order.len();
            blocks.push((
                start as u32,
                cfg.preds(block).iter().map(|&it| cfg.position(it)).collect(),
            ));
            order.extend(func.layout.block_insts(block));
            let mut place = match start {
                0 => info.start.map(|start| (FunctionInfo::OUTERMOST, start)),
                _ => order[start..].iter().find_map(|&inst| info.places[inst]),
            };
            for &inst in &order[start..] {
                moments[inst] = places.len() as u32;
                place = info.places[inst].or(place);
                places.push(place);
            }
        }

        let labels = assign_labels(func, &mut info);
        let (mut events, mut contents) = (SecondaryMap::<_, Vec<_>>::new(), Vec::new());
        let mut indices = FxHashMap::default();
        for Assignment { block, after, variable, bits, contents: new, spares_memory } in
            info.assignments
        {
            if !cfg.is_reachable(block) {
                continue;
            }
            let new = new.and_then(|new| match new {
                Contents::Memory(_) if bits.start % 8 != 0 => None,
                Contents::Memory(at) => {
                    Some(Contents::Memory(at.plus(-i128::from(bits.start / 8))))
                }
                value => Some(value),
            });
            let index = new.map(|new| {
                *indices.entry(new).or_insert_with_key(|new| {
                    contents.push(new.clone());
                    contents.len() as u32 - 1
                })
            });
            let moment = after.map_or(blocks[cfg.position(block)].0, |inst| moments[inst] + 1);
            events[variable].push(Event { moment, bits, contents: index, spares_memory });
        }
        events.values_mut().for_each(|events| events.sort_by_key(|event| event.moment));
        let promoted = FxHashMap::default();
        let FunctionInfo { scopes, variables, start, .. } = info;
        (
            Self { scopes, variables, labels, start, places, contents, events, promoted, blocks },
            order,
        )
    }

    /// The values that variables are made of.
    pub fn values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        for Contents::Value(term) | Contents::Memory(term) in &self.contents {
            term.for_values(|&value| values.push(value));
        }
        values
    }

    pub fn is_assigned(&self, variable: VariableId) -> bool {
        !self.events[variable].is_empty()
    }

    fn block_of(&self, moment: u32) -> usize {
        self.blocks.partition_point(|block| block.0 <= moment) - 1
    }

    /// What `variable` is, at least as far as the moment `last`.
    pub fn history(&self, variable: VariableId, last: u32) -> History {
        let own = self.solve(&self.events[variable], last);
        let mut slots = FxHashMap::default();
        for (slot, _) in own.0.iter().flat_map(|it| &it.1).filter_map(|it| self.promoted_home(it.1))
        {
            slots.entry(slot).or_insert_with(|| self.solve(&self.promoted[&slot], last));
        }
        if slots.is_empty() {
            return own;
        }
        let changes = slots.values().chain([&own]).flat_map(|history| &history.0);
        let moments = BTreeSet::from_iter(changes.map(|change| change.0));
        let at = |moment| {
            let mut pieces = Pieces::new();
            for (bits, contents) in own.at(moment) {
                let Some((slot, start)) = self.promoted_home(*contents) else {
                    pieces.push((bits.clone(), *contents));
                    continue;
                };
                let moved = |bit: u32| u32::try_from(i128::from(bit) - start).ok();
                let fields = slots[&slot].at(moment).iter();
                let fields =
                    fields.filter_map(|it| Some((moved(it.0.start)?..moved(it.0.end)?, it.1)));
                pieces.extend(fields.filter(|it| bits.start <= it.0.start && it.0.end <= bits.end));
            }
            (moment, pieces)
        };
        History(moments.into_iter().map(at).collect())
    }

    /// The promoted slot that a variable was in, and the bit of it where the variable starts.
    fn promoted_home(&self, contents: u32) -> Option<(StackSlot, i128)> {
        let Contents::Memory(address) = &self.contents[contents as usize] else { return None };
        let (&Term::Slot(slot), offset) = address.split_offset() else { return None };
        self.promoted.contains_key(&slot).then_some((slot, offset.wrapping_mul(8)))
    }

    /// Each write comes with the moment of its instruction.
    pub fn promote(&mut self, writes: impl Iterator<Item = (u32, FieldWrite)>) {
        for (moment, FieldWrite { slot, bits, value, is_parameter, .. }) in writes {
            let moment =
                if is_parameter { self.blocks[self.block_of(moment)].0 } else { moment + 1 };
            let contents = Some(self.contents.len() as u32);
            self.contents.push(Contents::Value(Term::Value(value)));
            let event = Event { moment, bits, contents, spares_memory: false };
            self.promoted.entry(slot).or_default().push(event);
        }
        self.promoted.values_mut().for_each(|events| events.sort_by_key(|event| event.moment));
    }

    fn solve(&self, events: &[Event], last: u32) -> History {
        let Some(first) = events.first().map(|event| self.block_of(event.moment)) else {
            return History(Vec::new());
        };
        // An earlier block can be reached with no assignment. A later one matters if it leads back.
        let (mut end, mut next) = (self.block_of(last).max(first) + 1, first + 1);
        while next < end {
            end = self.blocks[next].1.iter().fold(end, |end, &pred| end.max(pred + 1));
            next += 1;
        }
        let mut exits: Vec<Option<Pieces>> = vec![None; end - first];
        loop {
            let (mut history, mut changed) = (Vec::<(u32, Pieces)>::new(), false);
            let mut events = events.iter().peekable();
            for block in first..end {
                let preds = self.blocks[block].1.iter().filter(|_| block > first);
                let arriving = preds.filter_map(|&pred| match pred.checked_sub(first) {
                    Some(index) => exits[index].clone(),
                    None => Some(Pieces::new()),
                });
                let mut pieces = arriving.reduce(|a, b| self.meet(&a, &b)).unwrap_or_default();
                if history.last().is_none_or(|last| last.1 != pieces) {
                    history.push((self.blocks[block].0, pieces.clone()));
                }
                let limit = self.blocks.get(block + 1).map_or(u32::MAX, |next| next.0);
                while let Some(event) = events.next_if(|event| event.moment < limit) {
                    pieces = self.assign(&pieces, event);
                    history.push((event.moment, pieces.clone()));
                }
                changed |= exits[block - first].replace(pieces.clone()) != Some(pieces);
            }
            if !changed {
                return History(history);
            }
        }
    }

    fn is_memory(&self, contents: u32) -> bool {
        matches!(self.contents[contents as usize], Contents::Memory(_))
    }

    /// The part of a piece that is in `bits`. Only memory can be cut.
    fn within(&self, piece: &(Range<u32>, u32), bits: Range<u32>) -> Option<(Range<u32>, u32)> {
        let part = piece.0.start.max(bits.start)..piece.0.end.min(bits.end);
        let can_cut = self.is_memory(piece.1) && part.start < part.end && part.start % 8 == 0;
        (part == piece.0 || can_cut).then_some((part, piece.1))
    }

    fn assign(&self, pieces: &Pieces, event: &Event) -> Pieces {
        if event.spares_memory {
            let is_apart =
                |bits: &Range<u32>| bits.end <= event.bits.start || bits.start >= event.bits.end;
            return pieces
                .iter()
                .filter(|it| self.is_memory(it.1) || is_apart(&it.0))
                .cloned()
                .collect();
        }
        let kept =
            |bits: Range<u32>| pieces.iter().filter_map(move |it| self.within(it, bits.clone()));
        let new = event.contents.map(|contents| (event.bits.clone(), contents));
        let all = kept(0..event.bits.start).chain(new).chain(kept(event.bits.end..u32::MAX));
        let mut pieces: Pieces = all.collect();
        pieces.dedup_by(|later, earlier| {
            let joins =
                self.is_memory(later.1) && later.1 == earlier.1 && later.0.start == earlier.0.end;
            earlier.0.end = if joins { later.0.end } else { earlier.0.end };
            joins
        });
        pieces
    }

    /// The pieces that are in both.
    pub fn meet(&self, a: &[(Range<u32>, u32)], b: &[(Range<u32>, u32)]) -> Pieces {
        if a == b {
            return a.into();
        }
        let common = |ours| {
            b.iter().filter_map(move |theirs: &(Range<u32>, u32)| {
                let part = self.within(ours, theirs.0.clone())?;
                (self.within(theirs, ours.0.clone())? == part).then_some(part)
            })
        };
        a.iter().flat_map(common).collect()
    }
}

/// Makes a variable of each value label. As in Cranelift, a value has it from its definition on.
fn assign_labels(func: &Function, info: &mut FunctionInfo) -> Vec<(ValueLabel, VariableId)> {
    let Some(labelled) = &func.dfg.values_labels else { return Vec::new() };
    let mut variables = BTreeMap::new();
    for (&value, assignments) in labelled {
        let chain = std::iter::successors(Some(assignments), |it| match it {
            ValueLabelAssignments::Alias { value, .. } => labelled.get(value),
            ValueLabelAssignments::Starts(_) => None,
        });
        let Some(ValueLabelAssignments::Starts(starts)) = chain.take(labelled.len()).last() else {
            continue;
        };
        let Some(value) = super::resolved(func, value) else { continue };
        let (block, after): (Option<Block>, _) = match func.dfg.value_def(value) {
            ValueDef::Result(inst, _) => (func.layout.inst_block(inst), Some(inst)),
            ValueDef::Param(block, _) => (Some(block), None),
            ValueDef::Union(..) => continue,
        };
        let bits = func.dfg.value_type(value).bits();
        for (start, block) in starts.iter().filter_map(|start| Some((start, block?))) {
            let first = info.variables.len();
            let next = VariableId::from_u32((first + variables.len()) as u32);
            let variable = variables.entry(start.label.as_u32()).or_insert((start.label, next)).1;
            let contents = Some(Contents::Value(Term::Value(value)));
            let (bits, spares_memory) = (0..bits, false);
            info.assignments.push(Assignment {
                block,
                after,
                variable,
                bits,
                contents,
                spares_memory,
            });
        }
    }
    variables.into_values().collect()
}
