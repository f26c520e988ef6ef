//! Which routines call which.

use crate::program::{Body, Plan, Routine};
use rustc_hash::FxHashMap;

/// The direct calls among the bodies, which are known by their indices.
pub(crate) struct CallGraph {
    indices: FxHashMap<Routine, usize>,
    order: Vec<usize>,
    /// Whether each can be reached again while it runs: every cycle of calls has one of these.
    reentered: Vec<bool>,
}

impl CallGraph {
    pub fn new(plan: &Plan, bodies: &[Body]) -> Self {
        let indices: FxHashMap<_, _> = bodies.iter().map(|body| body.routine).zip(0..).collect();
        let mut reentered: Vec<_> = (bodies.iter())
            .map(|body| matches!(body.routine, Routine::Function(index) if plan.layout.records.contains_key(&index)))
            .collect();
        let (mut seen, mut active) = (vec![false; bodies.len()], vec![false; bodies.len()]);
        let (mut order, mut path) = (Vec::new(), Vec::new());
        for root in 0..bodies.len() {
            let mut next = Some(root).filter(|&root| !seen[root]);
            loop {
                if let Some(node) = next.take() {
                    (seen[node], active[node]) = (true, true);
                    path.push((
                        node,
                        bodies[node].callees.iter().filter_map(|callee| indices.get(callee)),
                    ));
                }
                let Some((node, callees)) = path.last_mut() else { break };
                match callees.next() {
                    Some(&callee) if seen[callee] => reentered[callee] |= active[callee],
                    Some(&callee) => next = Some(callee),
                    None => {
                        active[*node] = false;
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order.reverse();
        Self { indices, order, reentered }
    }

    pub fn index(&self, routine: Routine) -> Option<usize> {
        self.indices.get(&routine).copied()
    }

    /// Every body, each after those that call it unless it [is reentered](Self::is_reentered).
    pub fn top_down(&self) -> &[usize] {
        &self.order
    }

    /// Whether a body is called through a reference, or by something that it calls.
    pub fn is_reentered(&self, index: usize) -> bool {
        self.reentered[index]
    }
}
