//! Copies a small block that ends in a branch onto an edge that leads to it.
//!
//! Where the edge settles the branch, this threads the jump. Where it enters a loop, this moves
//! the loop's test to the bottom.

use crate::ir::{Block, Builder, Cfg, Edge, Function, Op, Type, Value, Values};
use crate::isa::{Description, Goal};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// The most instructions that are copied, beside the branch and its comparison.
const COPIED: usize = 4;
/// How many times over the function may be searched for uses of copied values.
const SEARCHES: usize = 8;

pub fn run(func: &mut Function, target: &Description) {
    let cfg = func.cached_cfg();
    let mut edges = SecondaryMap::<Block, SmallVec<[(Block, usize); 1]>>::new();
    for &block in &cfg.order {
        for (index, edge) in func.blocks[block].edges.iter().enumerate() {
            if is_worth_copying(func, &cfg, block, index, target) {
                edges[edge.to].push((block, index));
            }
        }
    }
    if edges.is_empty() {
        return;
    }
    let def_blocks = func.defining_blocks(&cfg);
    let mut escapes = SecondaryMap::<Block, Vec<(Block, Value)>>::new();
    for &block in &cfg.order {
        for operand in func.operands(block).filter(|&operand| {
            def_blocks[operand] != block && !edges[def_blocks[operand]].is_empty()
        }) {
            escapes[def_blocks[operand]].push((block, operand));
        }
    }
    // A block with new parameters has uses that were not listed, so it is not copied as well.
    let mut changed = SecondaryMap::<Block, bool>::new();
    let mut budget = SEARCHES * func.values.len();
    let mut chosen = Vec::new();
    for &block in cfg.order.iter().filter(|&&block| !edges[block].is_empty()) {
        let successors = [0, 1].map(|index| func.blocks[block].edges[index].to);
        let escapes = &escapes[block];
        let cost: usize = escapes
            .chunk_by(|a, b| a.0 == b.0)
            .map(|uses| func.blocks[uses[0].0].insts.len())
            .sum();
        if changed[block]
            || cost > budget
            || !escapes.is_empty() && successors.iter().any(|&next| changed[next])
        {
            continue;
        }
        budget -= cost;
        if pass_on(func, &cfg, block, escapes).is_some() {
            successors.into_iter().for_each(|next| changed[next] |= !escapes.is_empty());
            changed[block] = true;
            chosen.push(block);
        }
    }
    func.in_bounds.retain(|_, base| !changed[def_blocks[*base]]);
    // Backwards, so that a copy gets the edges that were threaded beyond it.
    for &block in chosen.iter().rev() {
        edges[block].iter().for_each(|&(from, index)| copy_onto_edge(func, from, index, target));
    }
}

fn is_worth_copying(
    func: &Function,
    cfg: &Cfg,
    from: Block,
    index: usize,
    target: &Description,
) -> bool {
    let edge = &func.blocks[from].edges[index];
    let (data, branch) = (&func.blocks[edge.to], &func[func.terminator(edge.to)]);
    if branch.op != Op::Branch || cfg.preds(edge.to).len() < 2 || data.insts.len() > COPIED + 2 {
        return false;
    }
    let condition = branch.args[0];
    let is_test =
        matches!(func[condition].op, Op::Compare { .. }) && data.insts.contains(&condition);
    let others = data.insts.len() - 1 - usize::from(is_test);
    let is_plain = |&inst: &Value| {
        inst == func.terminator(edge.to)
            || func[inst].op.is_pure()
            || matches!(func[inst].op, Op::Load { .. })
    };
    let is_constant = |value: &Value| {
        let param = data.params.iter().position(|param| param == value);
        func.as_word(param.map_or(*value, |index| edge.args[index])).is_some()
    };
    let settled = is_constant(&condition)
        || is_test && func[condition].args.iter().all(is_constant)
        || repeats_test(func, from, condition) && !data.params.contains(&condition);
    if !data.insts.iter().all(is_plain) || data.cold {
        return false;
    }
    match cfg.headed_loop(edge.to) {
        None => settled && others <= if target.goal == Goal::Speed { 2 } else { 0 },
        Some(lp) if cfg.in_loop(from, lp) => false,
        Some(lp) => {
            let leaves = |block: Block| {
                func.blocks[block].edges.iter().any(|edge| !cfg.in_loop(edge.to, lp))
            };
            let entries = cfg.preds(edge.to).iter().filter(|&&pred| !cfg.in_loop(pred, lp)).count();
            let tests_at_top = leaves(edge.to)
                && !cfg.preds(edge.to).iter().any(|&pred| cfg.in_loop(pred, lp) && leaves(pred));
            entries == 1 && tests_at_top && (target.goal == Goal::Speed || settled && others == 0)
        }
    }
}

fn repeats_test(func: &Function, block: Block, condition: Value) -> bool {
    let terminator = &func[func.terminator(block)];
    terminator.op == Op::Branch && terminator.args[0] == condition
}

/// Has the values of `block` reach their users through the parameters of its successors.
fn pass_on(func: &mut Function, cfg: &Cfg, block: Block, escapes: &[(Block, Value)]) -> Option<()> {
    let successors = [0, 1].map(|index| func.blocks[block].edges[index].to);
    let side_of = |user: Block| {
        successors.iter().position(|&next| cfg.idom(next) == block && cfg.dominates(next, user))
    };
    let mut wanted: [Values; 2] = Default::default();
    for &(user, value) in escapes {
        wanted[side_of(user)?].push(value);
    }
    // What one side needs, the other must have too if it leads there.
    for side in [0, 1, 0] {
        wanted[side].sort_unstable();
        wanted[side].dedup();
        for &pred in cfg.preds(successors[side]).iter().filter(|&&pred| pred != block) {
            if !wanted[side].is_empty()
                && side_of(pred)? != side
                && !wanted[side].iter().all(|value| wanted[1 - side].contains(value))
            {
                let more = wanted[side].clone();
                wanted[1 - side].extend(more);
            }
        }
    }
    let params = [0, 1].map(|side| {
        wanted[side]
            .iter()
            .map(|&value| func.add_param(successors[side], func[value].ty))
            .collect::<Values>()
    });
    let seen_from = |user: Block, value: Value| {
        let side = side_of(user).filter(|_| user != block)?;
        Some(params[side][wanted[side].iter().position(|&other| other == value)?])
    };
    for uses in escapes.chunk_by(|a, b| a.0 == b.0) {
        func.map_operands(uses[0].0, |value| seen_from(uses[0].0, value).unwrap_or(value));
    }
    for (next, wanted) in successors.into_iter().zip(&wanted) {
        for preds in cfg.preds(next).chunk_by(|a, b| a == b) {
            for edge in func.blocks[preds[0]].edges.iter_mut().filter(|edge| edge.to == next) {
                edge.args.extend(
                    wanted.iter().map(|&value| seen_from(preds[0], value).unwrap_or(value)),
                );
            }
        }
    }
    Some(())
}

fn copy_onto_edge(func: &mut Function, from: Block, index: usize, target: &Description) {
    let Edge { to, args } = func.blocks[from].edges[index].clone();
    let original = func.blocks[to].clone();
    let copy_of = |copies: &[(Value, Value)], value: Value| {
        copies.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1)
    };
    let mut builder = Builder::new(func, target);
    let block = builder.new_block();
    builder.switch_to(block);
    // The copy takes parameters, since `from` may be copied in turn.
    let (mut copies, mut passed) = (Vec::new(), Values::new());
    for (&param, arg) in original.params.iter().zip(args) {
        let (ty, is_constant) = (builder.func[arg].ty, builder.func[arg].op.is_constant());
        passed.extend((!is_constant).then_some(arg));
        copies.push((param, if is_constant { arg } else { builder.func.add_param(block, ty) }));
    }
    for &inst in &original.insts {
        let data = builder.func[inst].clone();
        let mut args: Values = data.args.iter().map(|&arg| copy_of(&copies, arg)).collect();
        builder.location = data.location;
        if data.op == Op::Branch {
            if repeats_test(builder.func, from, args[0]) {
                args[0] = builder.word((index == 0).into());
            }
            let onward = |edge: &Edge| Edge {
                to: edge.to,
                args: edge.args.iter().map(|&arg| copy_of(&copies, arg)).collect(),
            };
            builder.terminate(Op::Branch, &args, original.edges.iter().map(onward));
        } else if let Type::Tuple(_) = data.ty {
            let types: Vec<_> =
                builder.func.results(inst).map(|result| builder.func[result].ty).collect();
            let results = builder.tuple(data.op, &types, &args);
            copies.extend(builder.func.results(inst).zip(results));
        } else {
            copies.push((inst, builder.value(data.op, data.ty, &args)));
        }
    }
    func.blocks[block].cold = func.blocks[from].cold;
    func.blocks[from].edges[index] = Edge { to: block, args: passed };
}
