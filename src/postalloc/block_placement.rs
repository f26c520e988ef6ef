//! Block placement, as Pettis and Hansen do it. Edges are weighed by what falling through would
//! save. From the heaviest, each joins two chains of blocks if it leads from the end of one to the
//! start of the other. Chains keep their blocks' order, but for speed cold ones that end the
//! function go last.

use crate::ir::Block;
use crate::machine::{Exit, Function, Inst};
use crate::target::model::Goal;
use cranelift_entity::EntityRef;

/// Below this frequency, code is kept out of the way when the goal is speed.
const COLD: f32 = 0.01;

pub fn run<I: Inst>(func: &mut Function<I>) {
    let cfg = func.cfg();
    let mut edges: Vec<(f32, Block, Block)> = Vec::new();
    for &from in &cfg.order {
        let data = &func.blocks[from];
        let base = if func.goal == Goal::Size { 1e4 } else { 0.02 };
        match data.exit {
            Exit::Goto | Exit::Catch => {
                edges.push((base + 2.6 * data.frequency, from, data.succs[0]))
            }
            // What it seldom goes to ends the function, so it is as good as a jump to the other.
            Exit::Branch(_) if let Some(to) = likely_successor(func, from) => {
                edges.push((base + 2.0 * data.frequency, from, to));
            }
            Exit::Branch(_) => {
                for (&to, share) in data.succs.iter().zip([data.likelihood, 1.0 - data.likelihood])
                {
                    // Some jump of a loop is taken, and a conditional one at its end costs least.
                    let closes_loop = cfg.position(to) <= cfg.position(from)
                        && cfg.position(data.succs[usize::from(data.succs[0] == to)])
                            > cfg.position(from);
                    let gain = share * data.frequency;
                    let gain = match cfg.innermost_loop(from) {
                        _ if closes_loop => 0.0,
                        // Failing that, the cycle is best cut where it can fall out of the loop.
                        Some(lp)
                            if func.goal == Goal::Size
                                && data.succs.iter().all(|&succ| cfg.in_loop(succ, lp)) =>
                        {
                            gain + data.frequency
                        }
                        _ => gain,
                    };
                    edges.push((gain, from, to));
                }
            }
            Exit::Switch(_) | Exit::Leave => {}
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut next: Vec<Option<Block>> = vec![None; func.blocks.len()];
    let mut has_previous = vec![false; func.blocks.len()];
    // For the first and the last block of a chain, the one at its other end.
    let mut other_end: Vec<Block> = func.blocks.keys().collect();
    for (_, from, to) in edges {
        if next[from.index()].is_none()
            && !has_previous[to.index()]
            && other_end[from.index()] != to
        {
            (next[from.index()], has_previous[to.index()]) = (Some(to), true);
            let (first, last) = (other_end[from.index()], other_end[to.index()]);
            (other_end[first.index()], other_end[last.index()]) = (last, first);
        }
    }

    // A chain goes where its earliest block was, which keeps jumps short and tables forward.
    let chain = |first: Block| std::iter::successors(Some(first), |block| next[block.index()]);
    let mut firsts: Vec<Block> =
        cfg.order.iter().copied().filter(|block| !has_previous[block.index()]).collect();
    firsts[1..].sort_by_cached_key(|&first| {
        let cold = func.goal == Goal::Speed
            && func.blocks[first].frequency < COLD
            && cfg.loop_depth(first) == 0
            && func.blocks[other_end[first.index()]].exit == Exit::Leave;
        (cold && func.blocks.len() < 64, chain(first).map(|block| cfg.position(block)).min())
    });
    func.order = firsts.into_iter().flat_map(chain).collect();
}

/// Where a branch goes on to, if its other way is to a trap or the like.
fn likely_successor<I: Inst>(func: &Function<I>, from: Block) -> Option<Block> {
    let data = &func.blocks[from];
    let usual = usize::from(data.likelihood < 0.5);
    let rare = data.likelihood.min(1.0 - data.likelihood) < COLD;
    (rare && func.blocks[data.succs[1 - usual]].exit == Exit::Leave).then_some(data.succs[usual])
}
