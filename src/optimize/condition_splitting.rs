//! Short-circuits a branch on an `and` or `or` of comparisons, so that neither becomes a word.
//! ```text
//! v3 = and v1, v2            =>      branch v1, block3, block2
//! branch v3, block1, block2      block3:
//!                                    branch v2, block1, block2
//! ```

use crate::ir::{Block, BlockData, Edge, Function, Op, Type, Value, Values};
use crate::target::model::TargetModel;

/// How deep a tree of conditions is looked into.
const DEPTH: u32 = 6;

pub fn run(func: &mut Function, _: &TargetModel) {
    let cfg = func.cached_cfg();
    let mut work = cfg.order.clone();
    work.retain(|&block| compound_condition(func, block).is_some());
    if work.is_empty() {
        return;
    }
    let uses = func.use_counts(&cfg);
    while let Some(block) = work.pop() {
        let Some(compound) =
            compound_condition(func, block).filter(|&compound| uses[compound] == 1)
        else {
            continue;
        };
        let (terminator, first, second) =
            (func.terminator(block), func[compound].args[0], func[compound].args[1]);
        // The edge that the first half can settle alone is shared, and its copies with it.
        let short_circuit = usize::from(func[compound].op == Op::And);
        if !func.blocks[block].edges[short_circuit].args.is_empty() {
            func.split_edge(block, short_circuit);
        }
        let branch = func.add_value(Op::Branch, Type::NONE, &[second], func[terminator].location);
        let (edges, cold) = (func.blocks[block].edges.clone(), func.blocks[block].cold);
        let next = BlockData { params: Values::new(), insts: vec![branch], edges, cold };
        let next = func.blocks.push(next);
        func.blocks[block].edges[1 - short_circuit] = Edge { to: next, args: Values::new() };
        func[terminator].args[0] = first;
        work.extend([block, next]);
    }
}

fn compound_condition(func: &Function, block: Block) -> Option<Value> {
    let condition = func.branch_condition(block)?;
    let halves = func[condition].args.iter();
    let worthwhile = match func[condition].op {
        Op::And => {
            halves.clone().all(|&half| is_boolean(func, half, DEPTH))
                && halves.clone().any(|&half| is_comparison(func, half, DEPTH))
        }
        Op::Or => halves.clone().any(|&half| is_comparison(func, half, DEPTH)),
        _ => false,
    };
    worthwhile.then_some(condition)
}

/// Whether a comparison is among what `value` joins.
fn is_comparison(func: &Function, value: Value, depth: u32) -> bool {
    match func[value].op {
        Op::Compare { .. } | Op::FloatCompare { .. } => true,
        Op::And | Op::Or => {
            depth > 0 && func[value].args.iter().any(|&half| is_comparison(func, half, depth - 1))
        }
        _ => false,
    }
}

fn is_boolean(func: &Function, value: Value, depth: u32) -> bool {
    let mut halves =
        func[value].args.iter().map(|&half| depth > 0 && is_boolean(func, half, depth - 1));
    match func[value].op {
        Op::Compare { .. } | Op::FloatCompare { .. } | Op::Const { bits: 1 } => true,
        Op::And => halves.any(|boolean| boolean),
        Op::Or | Op::Xor => halves.all(|boolean| boolean),
        _ => false,
    }
}
