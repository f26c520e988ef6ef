//! Tidies the control flow: needless parameters, empty blocks and straight lines.

use super::aliases::Aliases;
use super::incoming_values::{IncomingValues, retain_params};
use crate::ir::{Block, Cfg, Edge, Function, Op, Value};
use crate::isa::Description;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::{Hash, Hasher};

/// Each round finds the needless parameters of one more level of loops.
const PARAM_ROUNDS: usize = 4;

pub fn run(func: &mut Function, _: &Description) {
    if func.blocks[Function::ENTRY].edges.is_empty() {
        return;
    }
    let cfg = func.cached_cfg();
    remove_needless_params(func, &cfg);
    skip_empty_blocks(func, &cfg);
    merge_straight_lines(func, &cfg);
}

/// Removes the parameters that always get one value, or always the same as another parameter.
fn remove_needless_params(func: &mut Function, cfg: &Cfg) {
    let sources = IncomingValues::new(func, cfg);
    let mut aliases = Aliases::default();
    let mut twins = FxHashMap::default();
    let mut rounds = 0;
    let mut changed = true;
    while rounds < PARAM_ROUNDS && std::mem::take(&mut changed) {
        rounds += 1;
        for &block in &cfg.order {
            for &param in &func.blocks[block].params {
                if aliases.resolve(param) != param {
                    continue;
                }
                let inflow = |param: Value| {
                    let aliases = &aliases;
                    sources.of(param).map(move |source| {
                        Some(aliases.resolve(source)).filter(|&source| source != param)
                    })
                };
                let same = only_value(func, inflow(param).flatten()).or_else(|| {
                    func.blocks[block].params.get(1)?;
                    let mut hasher = FxHasher::default();
                    inflow(param).for_each(|source| (block, source).hash(&mut hasher));
                    let twin = *twins.entry(hasher.finish()).or_insert((block, param));
                    let (def_block, twin) = (twin.0, aliases.resolve(twin.1));
                    let is_sibling = def_block == block
                        && twin != param
                        && func.blocks[block].params.contains(&twin);
                    (is_sibling && inflow(twin).eq(inflow(param))).then_some(twin)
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
            let impossible = edges
                .iter()
                .position(|edge| only(func, edge.to, Op::Unreachable))
                .filter(|_| func[func.terminator(block)].op == Op::Branch);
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
fn merge_straight_lines(func: &mut Function, cfg: &Cfg) {
    let mut entries = SecondaryMap::<Block, u32>::with_capacity(func.blocks.len());
    let mut reached = vec![Function::ENTRY];
    let mut next = 0;
    while let Some(&block) = reached.get(next) {
        next += 1;
        for edge in &func.blocks[block].edges {
            entries[edge.to] += 1;
            reached.extend((entries[edge.to] == 1).then_some(edge.to));
        }
    }
    let mut aliases = Aliases::default();
    for &block in cfg.order.iter().filter(|&&block| block == Function::ENTRY || entries[block] > 0)
    {
        while let [edge] = &func.blocks[block].edges[..]
            && entries[edge.to] == 1
            && func[func.terminator(block)].op == Op::Jump
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut func.blocks[edge.to]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| aliases.set(param, arg));
            let data = &mut func.blocks[block];
            data.insts.pop();
            data.insts.extend(next.insts);
            data.edges = next.edges;
            data.cold |= next.cold && block != Function::ENTRY;
        }
    }
    aliases.apply(func, &reached);
}
