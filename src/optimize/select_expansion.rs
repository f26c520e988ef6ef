//! Turns each `select` into a branch with block parameters. Nearby selects with one condition share
//! a branch. Targets with conditional instructions get them back by if-conversion.

use crate::ir::{Block, BlockData, Edge, Function, Op, Type, Value, Values};
use crate::target::model::TargetModel;

/// How many other instructions may stand between two selects that share a branch.
const REACH: usize = 8;

pub fn run(func: &mut Function, _: &TargetModel) {
    for mut block in func.blocks.keys() {
        if !func.blocks[block].insts.iter().any(|&inst| func[inst].op == Op::Select) {
            continue;
        }
        let insts = std::mem::take(&mut func.blocks[block].insts);
        let mut rest = &insts[..];
        while let Some(&first) = rest.first() {
            let (run, after) = rest.split_at(if func[first].op == Op::Select {
                shared_run(func, rest)
            } else {
                1
            });
            let (selects, others): (Values, Values) =
                run.iter().copied().partition(|&inst| func[inst].op == Op::Select);
            func.blocks[block].insts.extend(others);
            if !selects.is_empty() {
                block = branch(func, block, selects);
            }
            rest = after;
        }
    }
}

/// How many of `insts` end with the last select that can share the branch of the first.
fn shared_run(func: &Function, insts: &[Value]) -> usize {
    let condition = func[insts[0]].args[0];
    let mut members = Values::from_slice(&insts[..1]);
    let mut length = 1;
    for (index, &inst) in insts.iter().enumerate().skip(1) {
        let data = &func[inst];
        if data.op == Op::Select && data.args[0] == condition && members.len() < 2 * REACH {
            members.push(inst);
            length = index + 1;
        } else if data.op == Op::Select
            || data.op.has_effect()
            || index >= length + REACH
            || data.args.iter().any(|arg| members.contains(arg))
        {
            break;
        }
    }
    length
}

/// Ends `block` with a branch to a new block, whose parameters are `selects`.
fn branch(func: &mut Function, block: Block, selects: Values) -> Block {
    let (condition, location) = (func[selects[0]].args[0], func[selects[0]].location);
    let arm = |side: usize| {
        let chosen = |&select: &Value| {
            let mut value = select;
            while selects.contains(&value) {
                value = func[value].args[side];
            }
            value
        };
        selects.iter().map(chosen).collect()
    };
    let arms: [Values; 2] = [arm(1), arm(2)];
    for &select in &selects {
        func[select].op = Op::Param;
        func[select].args.clear();
    }
    let edges = std::mem::take(&mut func.blocks[block].edges);
    let cold = func.blocks[block].cold;
    let join = func.blocks.push(BlockData { params: selects, insts: Vec::new(), edges, cold });
    let terminator = func.add_value(Op::Branch, Type::NONE, &[condition], location);
    func.blocks[block].insts.push(terminator);
    func.blocks[block].edges.extend(arms.map(|args| Edge { to: join, args }));
    join
}
