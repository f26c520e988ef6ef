//! Compares with a round number, which is an immediate, in place of a limit that must be loaded.
//! Only what is above that goes on to the exact test, out of line.
//! ```text
//! v1 = compare ugt v0, 0x1fffc  =>      v1 = compare ugt v0, 0x1fe00
//! branch v1, trap, block1               branch v1, block2, block1
//!                                   block2 cold:
//!                                       v2 = compare ugt v0, 0x1fffc
//!                                       branch v2, trap, block1
//! ```

use crate::ir::{Block, BlockData, Edge, Function, Op, Type, Values};
use crate::target::model::{ImmediateUse, TargetModel};
use cranelift_codegen::ir::condcodes::IntCC::*;

/// The bytes between the costs of an immediate and a literal.
const LEAST_GAIN: u32 = 4;

pub fn run(func: &mut Function, target: &TargetModel) {
    for &block in &func.cached_cfg().order {
        round(func, target, block);
    }
}

fn round(func: &mut Function, target: &TargetModel, block: Block) -> Option<()> {
    let exact = func.branch_condition(block).filter(|_| !func.blocks[block].cold)?;
    let above = match func[exact].op {
        Op::Compare { cc: UnsignedGreaterThan | UnsignedGreaterThanOrEqual } => 0,
        Op::Compare { cc: UnsignedLessThan | UnsignedLessThanOrEqual } => 1,
        _ => return None,
    };
    let edges = func.blocks[block].edges.clone();
    let &[value, limit] = func[exact].args.as_slice() else { return None };
    let traps = matches!(func[func.terminator(edges[above].to)].op, Op::Trap { .. });
    let limit = func.as_word(limit).filter(|_| traps)?;
    let cost = |bits| target.immediate_cost(ImmediateUse::Compare, bits);
    // An immediate holds seven bits, wherever they start.
    let dropped = limit.checked_ilog2()?.checked_sub(6)?;
    let round = limit >> dropped << dropped;
    (cost(round) + LEAST_GAIN <= cost(limit)).then_some(())?;

    let (terminator, op) = (func.terminator(block), func[exact].op);
    let location = func[terminator].location;
    let [rough, exact] = [round, limit].map(|bits| {
        let bound = func.word(bits);
        func.add_value(op, Type::Word, &[value, bound], location)
    });
    let branch = func.add_value(Op::Branch, Type::NONE, &[exact], location);
    let insts = vec![exact, branch];
    let to = func.blocks.push(BlockData { params: Values::new(), insts, edges, cold: true });
    let data = &mut func.blocks[block];
    data.edges[above] = Edge { to, args: Values::new() };
    data.insts.insert(data.insts.len() - 1, rough);
    func[terminator].args[0] = rough;
    Some(())
}
