//! The most stack that a function can take, with all that it calls.

use super::graph::{Callee, Graph};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap, HashSet};

/// A reason why a function may take more stack than was counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gap<'a> {
    Recursion { function: &'a str },
    UnknownCallee { function: &'a str, callee: &'a str },
    IndirectCall { function: &'a str },
    DynamicAllocation { function: &'a str },
    ForeignFunction { function: &'a str },
}

/// A function on the deepest path, and the bytes that it adds.
#[derive(Serialize)]
pub struct Step<'a> {
    pub function: &'a str,
    pub bytes: u64,
}

pub struct Bounds<'a> {
    graph: &'a Graph<'a>,
    /// What the user says that functions take, with all that they call.
    assumed: &'a HashMap<&'a str, u32>,
    results: Vec<Bound<'a>>,
}

#[derive(Clone, Default)]
struct Bound<'a> {
    state: DfsState,
    bytes: u64,
    /// The call that goes deepest, unless the function's own frame does.
    deepest: Option<(Callee<'a>, u32)>,
    own_gaps: Vec<Gap<'a>>,
    /// Whether it or anything below it has a gap.
    open: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum DfsState {
    #[default]
    Unvisited,
    OnStack,
    Done,
}

impl<'a> Bounds<'a> {
    pub fn new(graph: &'a Graph<'a>, assumed: &'a HashMap<&'a str, u32>) -> Self {
        Self { graph, assumed, results: vec![Bound::default(); graph.functions.len()] }
    }

    /// Whether some earlier [`Self::measure`] went through `function`.
    pub fn has_reached(&self, function: usize) -> bool {
        self.results[function].state != DfsState::Unvisited
    }

    /// The deepest path from `root`, and every gap below it.
    pub fn measure(&mut self, root: usize) -> (Vec<Step<'a>>, Vec<Gap<'a>>) {
        let graph = self.graph;
        let mut path = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(function) = next.filter(|&function| !self.has_reached(function)) {
                self.results[function].state = DfsState::OnStack;
                path.push((function, graph.callees(function)));
            }
            let Some((function, callees)) = path.last_mut() else { break };
            next = callees.next();
            if next.is_none() {
                self.results[*function] = self.combine(*function);
                path.pop();
            }
        }
        (self.deepest_path(root), self.gaps(root))
    }

    /// Works out a function's bound, once each callee has its own or is among its callers.
    fn combine(&self, index: usize) -> Bound<'a> {
        let node = &self.graph.functions[index];
        let function = &*node.name;
        let mut bound =
            Bound { state: DfsState::Done, bytes: node.frame_size.into(), ..Bound::default() };
        bound.own_gaps.extend(node.dynamic_frame.then_some(Gap::DynamicAllocation { function }));
        bound.own_gaps.extend(node.foreign.then_some(Gap::ForeignFunction { function }));
        for &(callee, depth) in &node.calls {
            let below = match callee {
                Callee::Known(callee) if self.results[callee].state == DfsState::Done => {
                    bound.open |= self.results[callee].open;
                    Ok(self.results[callee].bytes)
                }
                Callee::Known(callee) => {
                    Err(Gap::Recursion { function: &self.graph.functions[callee].name })
                }
                Callee::Unknown(callee) => self
                    .assumed
                    .get(callee)
                    .map(|&bytes| bytes.into())
                    .ok_or(Gap::UnknownCallee { function, callee }),
                Callee::Indirect => Err(Gap::IndirectCall { function }),
                Callee::Veneer => Ok(0),
            };
            bound.own_gaps.extend(below.err());
            let bytes = u64::from(depth) + below.unwrap_or(0);
            if bytes > bound.bytes {
                (bound.bytes, bound.deepest) = (bytes, below.is_ok().then_some((callee, depth)));
            }
        }
        bound.open |= !bound.own_gaps.is_empty();
        if let Some(bytes) = self.assumed.get(function).map(|&bytes| u64::from(bytes)) {
            let deepest = bound.deepest.filter(|_| bound.bytes > bytes);
            let bytes = bound.bytes.max(bytes);
            return Bound { state: DfsState::Done, bytes, deepest, ..Bound::default() };
        }
        bound
    }

    fn deepest_path(&self, mut index: usize) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        loop {
            let bound = &self.results[index];
            let own = bound.deepest.map_or(bound.bytes, |(_, depth)| depth.into());
            steps.push(Step { function: &self.graph.functions[index].name, bytes: own });
            match bound.deepest {
                Some((Callee::Known(callee), _)) => index = callee,
                Some((Callee::Unknown(function), _)) => {
                    steps.push(Step { function, bytes: bound.bytes - own });
                    return steps;
                }
                _ => return steps,
            }
        }
    }

    fn gaps(&self, root: usize) -> Vec<Gap<'a>> {
        let (mut gaps, mut seen, mut pending) =
            (BTreeSet::new(), HashSet::from([root]), vec![root]);
        while let Some(function) = pending.pop() {
            gaps.extend(&self.results[function].own_gaps);
            pending.extend(
                self.graph
                    .callees(function)
                    .filter(|&callee| self.results[callee].open && seen.insert(callee)),
            );
        }
        gaps.into_iter().collect()
    }
}

impl std::fmt::Display for Gap<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Recursion { function } => write!(f, "recursion through {function}"),
            Self::UnknownCallee { function, callee } => {
                write!(f, "unknown callee {callee} in {function}")
            }
            Self::IndirectCall { function } => write!(f, "indirect call in {function}"),
            Self::DynamicAllocation { function } => write!(f, "dynamic allocation in {function}"),
            Self::ForeignFunction { function } => write!(f, "{function} is from another compiler"),
        }
    }
}
