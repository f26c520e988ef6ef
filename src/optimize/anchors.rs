//! Reaches neighbouring addresses from one base: a symbol's parts, and a structure's far fields.
//!
//! The builder would fold these sums away again, so it must not run after this.

use super::alias_analysis::{Base, Location};
use crate::ir::{Block, Function, Op, Type, Value, Width};
use crate::isa::Description;
use cranelift_entity::SecondaryMap;

/// An access whose address could be made from an anchor.
#[derive(Clone, Copy)]
struct Client {
    /// Only clients of one region share an anchor. Region zero is the whole function.
    region: u32,
    base: Value,
    offset: i32,
    width: Width,
    block: Block,
    inst: Value,
    /// Its place among the function's instructions.
    rank: u32,
}

pub fn run(func: &mut Function, target: &Description) {
    if target.memory_operands {
        return;
    }
    let cfg = func.cached_cfg();
    let mut clients = Vec::new();
    let (mut region, mut rank) = (0, 0);
    let mut ends = SecondaryMap::new();
    for &block in &cfg.order {
        region += 1;
        ends[block] = rank + func.blocks[block].insts.len() as u32;
        for index in 0..func.blocks[block].insts.len() {
            let inst = func.blocks[block].insts[index];
            rank += 1;
            // An anchor is not worth a register that a call preserves.
            region += u32::from(matches!(func[inst].op, Op::Call { .. }));
            let (
                Op::Load { access, .. } | Op::Store { access },
                Some(Location { base, offset, .. }),
            ) = (func[inst].op, Location::of(func, inst, target))
            else {
                continue;
            };
            let (region, base) = match base {
                Base::Symbol(symbol) => {
                    (0, func.constant(Op::Symbol { symbol, offset: 0 }, Type::Word))
                }
                Base::Absolute => (0, func.constant(Op::Const { bits: 0 }, Type::Word)),
                Base::Value(_) if target.offset_fits(access.width, offset) => continue,
                // An anchor that has to be reloaded is no dearer than such an offset.
                Base::Value(base) if offset.unsigned_abs() > 255 => (0, base),
                Base::Value(base) => (region, base),
                _ => continue,
            };
            clients.push(Client { region, base, offset, width: access.width, block, inst, rank });
        }
    }
    if clients.is_empty() {
        return;
    }
    let def_blocks = func.defining_blocks(&cfg);
    clients.sort_unstable_by_key(|client| (client.region, client.base, client.offset, client.rank));

    // Each new instruction, with the block and the instruction that it goes before.
    let mut additions: Vec<(u32, Block, Value, Value)> = Vec::new();
    let mut rest = &clients[..];
    while let Some(&first) = rest.first() {
        let reaches = |from: i32, client: &Client| {
            let distance = client.offset.wrapping_sub(from);
            (client.region, client.base) == (first.region, first.base)
                && distance >= 0
                && target.offset_fits(client.width, distance)
        };
        let count = |from: i32| rest.iter().take_while(|client| reaches(from, client)).count();
        // The symbol itself is likely to be wanted anyway.
        let starts = [first.offset, first.offset & !3, 0];
        let start = starts
            .into_iter()
            .filter(|&start| start != 0 || func[first.base].op.is_constant())
            .max_by_key(|&start| count(start))
            .unwrap_or(first.offset);
        let (run, after) = rest.split_at(count(start).max(1));
        rest = after;
        let location = func[first.inst].location;
        let word = |func: &mut Function, number: i32| {
            func.constant(
                Op::Const { bits: number.cast_unsigned() & target.word_mask() },
                Type::Word,
            )
        };
        let anchor = match func[first.base].op {
            Op::Symbol { symbol, .. } => {
                func.constant(Op::Symbol { symbol, offset: start }, Type::Word)
            }
            Op::Const { .. } => word(func, start),
            _ if run.len()
                < if target.operand_cost(Op::Add, start.cast_unsigned()) == 0 { 3 } else { 2 } =>
            {
                continue;
            }
            _ => {
                let distance = word(func, start);
                let anchor = func.add_value(Op::Add, Type::Word, &[first.base, distance], location);
                let earliest = run.iter().min_by_key(|client| client.rank).unwrap_or(&first);
                let mut block = run
                    .iter()
                    .fold(first.block, |above, client| cfg.common_dominator(above, client.block));
                while let Some(lp) = cfg
                    .innermost_loop(block)
                    .filter(|&lp| first.region == 0 && !cfg.in_loop(def_blocks[first.base], lp))
                {
                    block = cfg.idom(cfg.loops[lp].header);
                }
                let (rank, before) = if block == earliest.block {
                    (earliest.rank, earliest.inst)
                } else {
                    (ends[block], func.terminator(block))
                };
                additions.push((2 * rank, block, before, anchor));
                anchor
            }
        };
        for client in run {
            let mut address = anchor;
            if client.offset != start {
                let distance = word(func, client.offset.wrapping_sub(start));
                address = func.add_value(Op::Add, Type::Word, &[anchor, distance], location);
                additions.push((2 * client.rank + 1, client.block, client.inst, address));
            }
            func[client.inst].args[0] = address;
        }
    }
    additions.sort_unstable();
    for run in additions.chunk_by(|a, b| a.1 == b.1) {
        let mut pending = run.iter().peekable();
        let insts = &mut func.blocks[run[0].1].insts;
        for inst in std::mem::take(insts) {
            insts.extend(
                std::iter::from_fn(|| pending.next_if(|addition| addition.2 == inst))
                    .map(|addition| addition.3),
            );
            insts.push(inst);
        }
    }
}
