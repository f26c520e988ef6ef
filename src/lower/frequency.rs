//! Static block frequencies: branch heuristics after Ball and Larus, and ten trips for each loop.

use crate::ir::{Block, Cfg, Edge, Function, Op, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_entity::EntityRef;

const TRIPS: f32 = 10.0;
const MOST: f32 = 1e9;

/// Runs for each call of the function, by block.
pub fn estimate(func: &Function, cfg: &Cfg) -> Vec<f32> {
    let mut frequencies = vec![0.0f32; func.blocks.len()];
    let mut left = vec![0.0f32; cfg.loops.len()];
    frequencies[0] = 1.0;
    for &block in &cfg.order {
        if let Some(lp) = cfg.headed_loop(block) {
            left[lp.index()] = frequencies[block.index()];
            frequencies[block.index()] = (frequencies[block.index()] * TRIPS).min(MOST);
        }
        let edges = &func.blocks[block].edges;
        let odds = |index: usize| odds(func, cfg, block, index);
        let total: f32 = (0..edges.len()).map(odds).sum();
        for (index, edge) in edges.iter().enumerate() {
            if cfg.position(edge.to) > cfg.position(block) {
                let mut share = frequencies[block.index()] * odds(index) / total;
                // A loop is left no more often than it is entered.
                if let Some(lp) = cfg.innermost_loop(block).filter(|&lp| !cfg.in_loop(edge.to, lp))
                {
                    share = share.min(left[lp.index()]);
                }
                frequencies[edge.to.index()] += share;
            }
        }
    }
    frequencies
}

fn odds(func: &Function, cfg: &Cfg, from: Block, edge: usize) -> f32 {
    let to = func.blocks[from].edges[edge].to;
    if func.blocks[to].cold
        || edge > 0 && func[func.terminator(from)].op == Op::Catch
        || matches!(func[func.terminator(to)].op, Op::Trap { .. } | Op::Unreachable)
    {
        return 0.001;
    }
    if cfg.innermost_loop(from).is_some_and(|lp| !cfg.in_loop(to, lp)) {
        return 1.0 / (TRIPS - 1.0);
    }
    let branch = &func[func.terminator(from)];
    if branch.op != Op::Branch {
        return 1.0;
    }
    // This is a table's range check.
    if matches!(func[func.terminator(to)].op, Op::Switch { .. }) && func.blocks[to].insts.len() <= 2
    {
        return 4.0;
    }
    if returns_error(func, &func.blocks[from].edges[edge]) {
        return 0.15;
    }
    // Things are seldom equal, and seldom negative.
    let test = &func[branch.args[0]];
    let unlikely_edge = match test.op {
        Op::Compare { cc: IntCC::Equal } => 0,
        Op::Compare { cc: IntCC::SignedLessThan } if func.as_word(test.args[1]) == Some(0) => 0,
        Op::Compare { cc: IntCC::NotEqual } => 1,
        Op::Compare { .. } | Op::FloatCompare { .. } => return 1.0,
        _ => 1,
    };
    if edge == unlikely_edge { 0.6 } else { 1.0 }
}

/// Whether all that happens along `edge` is that a negative constant is returned.
fn returns_error(func: &Function, edge: &Edge) -> bool {
    let block = &func.blocks[edge.to];
    let (returned, last) = match block.edges.as_slice() {
        [onward] => (&onward.args, &func.blocks[onward.to]),
        _ => (&func[func.terminator(edge.to)].args, block),
    };
    let is_error = |&value: &Value| func.as_word(value).is_some_and(|bits| bits & 0xff00 == 0xff00);
    let returns = last.insts.len() <= 2
        && last.insts.last().is_some_and(|&inst| matches!(func[inst].op, Op::Return { .. }));
    block.insts.len() == 1 && returns && returned.iter().any(is_error)
}
