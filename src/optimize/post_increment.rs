//! Keeps a loop's variable from being needed once it has taken its step.
//!
//! The old and the new value can then share a register. The builder would fold these sums away
//! again, so it must not run after this.

use crate::ir::{Block, Cfg, Function, Op, Type, Value};
use crate::isa::{Description, Goal};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy)]
struct Step {
    next: Value,
    size: u32,
    block: Block,
}

pub fn run(func: &mut Function, target: &Description) {
    let cfg = func.cached_cfg();
    if cfg.loops.is_empty() {
        return;
    }
    let mut def_blocks = func.defining_blocks(&cfg);
    if target.goal == Goal::Size && target.memory_operands {
        lift_count_downs(func, &cfg, &mut def_blocks, target);
    }
    let mut steps = func.value_map::<Option<Step>>();
    for &block in &cfg.order {
        for edge in func.blocks[block].edges.iter().filter(|edge| cfg.dominates(edge.to, block)) {
            for (&next, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                let (base, size) = func.split_offset(next);
                if base == param && size != 0 && target.operand_cost(Op::Add, size) <= 2 {
                    steps[param] = Some(Step { next, size, block: def_blocks[next] });
                }
            }
        }
    }
    let mut remade = Vec::new();
    for &block in &cfg.order {
        test_next(func, &cfg, block, &steps, target);
        if target.memory_operands {
            compare_through_next(func, block, &steps, target);
        }
        remade.clear();
        let is_stale = |step: &Step| step.block != block && cfg.dominates(step.block, block);
        for operand in func.operands(block) {
            let (base, offset) = func.split_offset(operand);
            if let Some(step) = steps[base].filter(|step| is_stale(step) && operand != step.next) {
                remade.push((
                    operand,
                    step.next,
                    offset.wrapping_sub(step.size) & target.word_mask(),
                ));
            }
        }
        remade.sort_unstable();
        remade.dedup();
        let mut sums = Vec::new();
        for &(old, next, bits) in &remade {
            let distance = func.constant(Op::Const { bits }, Type::Word);
            sums.push(func.add_value(Op::Add, Type::Word, &[next, distance], func[old].location));
        }
        if !sums.is_empty() {
            func.map_operands(block, |value| {
                remade
                    .binary_search_by_key(&value, |entry| entry.0)
                    .map_or(value, |index| sums[index])
            });
            func.blocks[block].insts.splice(..0, sums);
        }
    }
}

/// Moves a count's step up to the test at the top of its loop, which the borrow can then do.
fn lift_count_downs(
    func: &mut Function,
    cfg: &Cfg,
    def_blocks: &mut SecondaryMap<Value, Block>,
    target: &Description,
) {
    let uses = func.use_counts(cfg);
    for (lp, data) in &cfg.loops {
        let (header, branch) = (data.header, &func[func.terminator(data.header)]);
        let Some(&count) = branch.args.first().filter(|_| branch.op == Op::Branch) else {
            continue;
        };
        let index = func.blocks[header].params.iter().position(|&param| param == count);
        let latch = cfg.preds(header).iter().find(|&&pred| cfg.in_loop(pred, lp));
        let back =
            latch.and_then(|&latch| func.blocks[latch].edges.iter().find(|edge| edge.to == header));
        let Some(next) = index.zip(back).map(|(index, back)| back.args[index]) else { continue };
        if uses[count] == 2
            && def_blocks[next] != header
            && func.split_offset(next) == (count, target.word_mask())
            && cfg.innermost_loop(def_blocks[next]) == Some(lp)
        {
            func.blocks[def_blocks[next]].insts.retain(|&inst| inst != next);
            let insts = &mut func.blocks[header].insts;
            insts.insert(insts.len() - 1, next);
            def_blocks[next] = header;
        }
    }
}

/// A comparison does its own loads, at the end of the block, when their pointers have stepped.
fn compare_through_next(
    func: &mut Function,
    block: Block,
    steps: &SecondaryMap<Value, Option<Step>>,
    target: &Description,
) {
    let Some(&condition) = func[func.terminator(block)].args.first() else { return };
    for load in func[condition].args.clone() {
        let (Op::Load { .. }, &[address]) = (func[load].op, &func[load].args[..]) else { continue };
        let Some(step) = steps[address].filter(|step| step.block == block) else { continue };
        if func.blocks[block].insts.contains(&load) {
            let bits = step.size.wrapping_neg() & target.word_mask();
            let back = func.constant(Op::Const { bits }, Type::Word);
            let sum = func.add_value(Op::Add, Type::Word, &[step.next, back], func[load].location);
            func[load].args[0] = sum;
            let insts = &mut func.blocks[block].insts;
            insts.retain(|&inst| inst != step.next);
            insts.splice(..0, [step.next, sum]);
        }
    }
}

/// Has a branch that compares a variable with a constant compare its next value instead.
fn test_next(
    func: &mut Function,
    cfg: &Cfg,
    block: Block,
    steps: &SecondaryMap<Value, Option<Step>>,
    target: &Description,
) -> Option<()> {
    let terminator = func.terminator(block);
    let condition = *func[terminator].args.first().filter(|_| func[terminator].op == Op::Branch)?;
    let (cc, tested, limit) = match (func[condition].op, &func[condition].args[..]) {
        (Op::Compare { cc: cc @ (IntCC::Equal | IntCC::NotEqual) }, &[a, b]) => {
            (cc, a, func.as_word(b)?)
        }
        _ => (IntCC::NotEqual, condition, 0),
    };
    let step = steps[tested].filter(|step| cfg.dominates(step.block, block))?;
    let (op, bits) = (Op::Compare { cc }, limit.wrapping_add(step.size) & target.word_mask());
    (target.operand_cost(op, bits) <= target.operand_cost(op, limit) + 2).then_some(())?;
    let limit = func.constant(Op::Const { bits }, Type::Word);
    let test = func.add_value(op, Type::Word, &[step.next, limit], func[condition].location);
    func[terminator].args[0] = test;
    let insts = &mut func.blocks[block].insts;
    insts.insert(insts.len() - 1, test);
    Some(())
}
