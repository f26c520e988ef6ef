//! The window: the pages from one address on, for as far as they follow each other in RAM.
//!
//! The order of pages starts at that address and wraps around, so these come first and never move.
//! It is chosen a little below the top of the module's stack, where its data and heap begin. The
//! window grows as the module writes, and takes in a bounded number of pages that it has not
//! written, to get past gaps. Only a write across its start, which needs the pages in their plain
//! order, dissolves it. Nothing here is trusted: a bad guess only costs time.

use super::{PAGE, Pool};
use crate::layout::Space;
use crate::parse::{self, Module, Origin};
use wasmparser::Operator;

/// The most bytes that the window takes in without their being written, or else a third of the pool.
const MOST_UNWRITTEN: u32 = 16 << 10;

/// The stack that is allowed for recursion.
const RECURSION: u32 = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The address that it starts at.
    pub origin: u32,
    /// The bytes that it starts with.
    pub extent: u32,
    /// How many pages that nothing has written it may take in later.
    pub spare: u32,
}

impl Window {
    /// There is none if the pool or the memory is too small to gain from one. `top` is the stack's.
    pub fn choose(module: &Module, memory: Space, pool: &Pool, top: Option<u32>) -> Option<Self> {
        let budget = (pool.capacity / 3 * PAGE).min(MOST_UNWRITTEN);
        let runs = &pool.flash.runs;
        let top = top.filter(|&top| top <= memory.min);
        let top = top.or(runs.first().map(|run| run.0.start)).unwrap_or(0);
        let depth = stack_depth(module);
        let lowest = top.saturating_sub(depth.min(budget / 2));
        // Eight significant bits make an immediate.
        let short = lowest & u32::MAX << (lowest | 1).ilog2().saturating_sub(7);
        let origin = (if top - short <= budget / 2 { short } else { lowest }) / PAGE * PAGE;
        let origin = if top <= budget / 2 { 0 } else { origin };
        let extent_to = |end: u32| {
            let end = (end.next_multiple_of(PAGE) + PAGE).min(memory.min.next_multiple_of(PAGE));
            Some(end.checked_sub(origin)?).filter(|&extent| extent > 0 && extent <= budget)
        };
        let with_data = runs.iter().rev().find_map(|run| extent_to(run.0.end.max(top)));
        let extent = with_data.or_else(|| extent_to(top))?;
        Some(Self { origin, extent, spare: (budget - extent) / PAGE })
    }
}

/// What a function takes from a global as from a stack pointer, and what it calls.
#[derive(Default)]
struct Node {
    frame: u32,
    callees: Vec<usize>,
}

/// A guess at how far the module's own stack grows.
fn stack_depth(module: &Module) -> u32 {
    let nodes = call_graph(module);
    let (mut depths, mut recurses) = (vec![None::<u32>; nodes.len()], false);
    let mut next = vec![0; nodes.len()];
    for root in 0..nodes.len() {
        let mut path = vec![root];
        while let Some(&node) = path.last() {
            let Node { frame, callees } = &nodes[node];
            next[node] += 1;
            match callees.get(next[node] - 1) {
                Some(&callee) if next[callee] == 0 => path.push(callee),
                Some(&callee) => recurses |= depths[callee].is_none(),
                None => {
                    let below = callees.iter().filter_map(|&callee| depths[callee]).max();
                    depths[node].get_or_insert(frame.saturating_add(below.unwrap_or(0)));
                    path.pop();
                }
            }
        }
    }
    let deepest = depths.into_iter().flatten().max().unwrap_or(0);
    deepest.saturating_add(if recurses && deepest > 0 { RECURSION } else { 0 })
}

/// A node for each function, and then one for the indirect calls of each type.
fn call_graph(module: &Module) -> Vec<Node> {
    let of_type = |ty: u32| module.functions.len() + module.canonical[ty as usize] as usize;
    let mut nodes = Vec::new();
    nodes.resize_with(module.functions.len() + module.types.len(), Node::default);
    for item in module.elements.iter().flat_map(parse::items) {
        if let parse::Item::Function(index) = item {
            nodes[of_type(module.functions[index as usize].ty)].callees.push(index as usize);
        }
    }
    for (function, node) in module.functions.iter().zip(&mut nodes) {
        use Operator::*;
        let Origin::Defined(body) = &function.origin else { continue };
        let mut previous = [Nop, Nop];
        for operator in body.get_operators_reader().into_iter().flatten().map_while(Result::ok) {
            match (&previous, &operator) {
                ([GlobalGet { .. }, I32Const { value }], I32Sub) => {
                    node.frame = node.frame.max(*value as u32);
                }
                (_, Call { function_index } | ReturnCall { function_index }) => {
                    node.callees.push(*function_index as usize);
                }
                (_, CallIndirect { type_index, .. } | ReturnCallIndirect { type_index, .. }) => {
                    node.callees.push(of_type(*type_index));
                }
                (_, LocalTee { .. }) => continue,
                _ => {}
            }
            previous.swap(0, 1);
            previous[1] = operator;
        }
    }
    nodes
}
