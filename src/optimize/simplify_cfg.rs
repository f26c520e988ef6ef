//! CFG simplification: removes redundant block parameters, skips empty blocks, folds branches with
//! one possible edge, and merges each block into its only predecessor.

use super::aliases::Aliases;
use super::incoming_values::{IncomingValues, retain_params};
use crate::ir::{Block, Cfg, Edge, Function, Op, Value};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// Each round finds the redundant parameters of one more level of loops.
const PARAM_ROUNDS: usize = 4;

pub fn run(func: &mut Function, _: &TargetModel) {
    if func.blocks[Function::ENTRY].edges.is_empty() {
        return;
    }
    let cfg = func.cached_cfg();
    remove_redundant_params(func, &cfg);
    skip_empty_blocks(func, &cfg);
    merge_blocks(func, &cfg);
}

/// Removes the parameters that always get one value, or always the same as another parameter.
fn remove_redundant_params(func: &mut Function, cfg: &Cfg) {
    let incoming = IncomingValues::new(func, cfg);
    let mut aliases = Aliases::default();
    let mut congruent = FxHashMap::default();
    let mut rounds = 0;
    let mut changed = true;
    while rounds < PARAM_ROUNDS && std::mem::take(&mut changed) {
        rounds += 1;
        for &block in &cfg.order {
            for &param in &func.blocks[block].params {
                if aliases.resolve(param) != param {
                    continue;
                }
                let incoming_of = |param: Value| {
                    let aliases = &aliases;
                    incoming.of(param).map(move |source| {
                        Some(aliases.resolve(source)).filter(|&source| source != param)
                    })
                };
                let same = only_value(func, incoming_of(param).flatten()).or_else(|| {
                    func.blocks[block].params.get(1)?;
                    let mut hasher = FxHasher::default();
                    incoming_of(param).for_each(|source| (block, source).hash(&mut hasher));
                    let leader = *congruent.entry(hasher.finish()).or_insert((block, param));
                    let (def_block, leader) = (leader.0, aliases.resolve(leader.1));
                    let is_sibling = def_block == block
                        && leader != param
                        && func.blocks[block].params.contains(&leader);
                    (is_sibling && incoming_of(leader).eq(incoming_of(param))).then_some(leader)
                });
                if let Some(same) = same {
                    aliases.set(param, same);
                    changed = true;
                }
            }
        }
    }
    if changed || rounds > 1 {
        retain_params(func, cfg, |param| aliases.resolve(param) == param);
        aliases.apply(func, &cfg.order);
    }
}

fn only_value(func: &Function, mut values: impl Iterator<Item = Value>) -> Option<Value> {
    // Only a constant is sure to be at hand where an undefined value came from.
    let yields_to = |a: Value, b: Value| func[a].op == Op::Undefined && func[b].op.is_constant();
    let first = values.next()?;
    values.try_fold(first, |a, b| {
        if a == b || yields_to(b, a) { Some(a) } else { yields_to(a, b).then_some(b) }
    })
}

/// Leads each edge past the blocks that only jump, and drops edges that cannot be taken.
fn skip_empty_blocks(func: &mut Function, cfg: &Cfg) {
    let only = |func: &Function, block: Block, op: Op| matches!(func.blocks[block].insts[..], [inst] if func[inst].op == op);
    let mut escaping = None;
    let mut skipped = SecondaryMap::<Block, bool>::new();
    // Backwards, so that a chain of empty blocks is short by the time that it is followed.
    for &block in cfg.order.iter().rev() {
        for index in 0..func.blocks[block].edges.len() {
            let edge = &func.blocks[block].edges[index];
            if skipped[edge.to] {
                func.blocks[block].edges[index] = onward_edge(func, edge);
            }
        }
        let edges = &func.blocks[block].edges;
        if !edges.is_empty() {
            let is_impossible = |edge: &Edge| only(func, edge.to, Op::Unreachable);
            let impossible = func.branch_condition(block).and(edges.iter().position(is_impossible));
            if let Some(edge) = func.certain_edge(block).or(impossible.map(|edge| 1 - edge)) {
                func.keep_only_edge(block, edge);
            }
        }
        let data = &func.blocks[block];
        if only(func, block, Op::Jump)
            && (!data.cold || func.blocks[data.edges[0].to].cold)
            && cfg.headed_loop(block).is_none()
        {
            let mut escapes = |&param: &Value| {
                escaping.get_or_insert_with(|| func.used_outside_block(cfg))[param]
            };
            skipped[block] = !data.params.iter().any(&mut escapes);
        }
    }
}

/// Where `edge` leads after the block at its end, which only jumps.
fn onward_edge(func: &Function, edge: &Edge) -> Edge {
    let through = &func.blocks[edge.to];
    let pass = |&arg: &Value| {
        through.params.iter().position(|&param| param == arg).map_or(arg, |index| edge.args[index])
    };
    Edge { to: through.edges[0].to, args: through.edges[0].args.iter().map(pass).collect() }
}

/// Appends each block to its only predecessor, if that has no other successor.
fn merge_blocks(func: &mut Function, cfg: &Cfg) {
    let (reached, preds) = func.pred_counts();
    let mut aliases = Aliases::default();
    for &block in cfg.order.iter().filter(|&&block| block == Function::ENTRY || preds[block] > 0) {
        while let [edge] = &func.blocks[block].edges[..]
            && preds[edge.to] == 1
            && func[func.terminator(block)].op == Op::Jump
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut func.blocks[edge.to]);
            aliases.set_all(next.params, edge.args);
            let data = &mut func.blocks[block];
            data.insts.pop();
            data.insts.extend(next.insts);
            data.edges = next.edges;
            data.cold |= next.cold && block != Function::ENTRY;
        }
    }
    aliases.apply(func, &reached);
}
