//! Section anchors: reaches a symbol's parts, and a structure's far fields, from one base. Accesses
//! are sorted by base and offset, and each run that an access's own offset can span gets one
//! anchor.
//! ```text
//! store b32 %state+0, v0  =>  store b32 %state+0, v0
//! store b32 %state+4, v0      v1 = add %state+0, 4
//!                             store b32 v1, v0
//! ```

use super::alias_analysis::{Base, MemoryLocation};
use crate::ir::{Block, Function, Op, Type, Value, Width};
use crate::target::model::TargetModel;
use cranelift_entity::SecondaryMap;

/// An access whose address could be made from an anchor.
#[derive(Clone, Copy)]
struct Use {
    /// Only uses of one region share an anchor. Region zero is the whole function.
    region: u32,
    base: Value,
    offset: i32,
    width: Width,
    block: Block,
    inst: Value,
    /// Its place among the function's instructions.
    rank: u32,
}

pub fn run(func: &mut Function, target: &TargetModel) {
    if target.word_immediates {
        return;
    }
    let cfg = func.cached_cfg();
    let mut uses = Vec::new();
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
            let Some(MemoryLocation { base, offset, bytes }) =
                MemoryLocation::of(func, inst, target)
            else {
                continue;
            };
            let width = Width::of_bytes(bytes);
            let (region, base) = match base {
                Base::Symbol(symbol) => {
                    (0, func.constant(Op::Symbol { symbol, offset: 0 }, Type::Word))
                }
                Base::Absolute => (0, func.word(0)),
                Base::Value(_) if target.encoding.is_legal_offset(width, offset) => continue,
                // An anchor that has to be reloaded is no dearer than such an offset.
                Base::Value(base) if offset.unsigned_abs() > 255 => (0, base),
                Base::Value(base) => (region, base),
                _ => continue,
            };
            uses.push(Use { region, base, offset, width, block, inst, rank });
        }
    }
    if uses.is_empty() {
        return;
    }
    let def_blocks = func.defining_blocks(&cfg);
    uses.sort_unstable_by_key(|used| (used.region, used.base, used.offset, used.rank));

    // Each new instruction, with the block and the instruction that it goes before.
    let mut insertions: Vec<(u32, Block, Value, Value)> = Vec::new();
    let mut rest = &uses[..];
    while let Some(&first) = rest.first() {
        let reaches = |from: i32, used: &Use| {
            let distance = used.offset.wrapping_sub(from);
            (used.region, used.base) == (first.region, first.base)
                && distance >= 0
                && target.encoding.is_legal_offset(used.width, distance)
        };
        let count = |from: i32| rest.iter().take_while(|used| reaches(from, used)).count();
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
        let word =
            |func: &mut Function, it: i32| func.word(it.cast_unsigned() & target.word_mask());
        let is_free = target.immediate_cost(Op::Add, start.cast_unsigned()) == 0;
        let anchor = match func[first.base].op {
            Op::Symbol { symbol, .. } => {
                func.constant(Op::Symbol { symbol, offset: start }, Type::Word)
            }
            Op::Const { .. } => word(func, start),
            _ if run.len() < 2 + usize::from(is_free) => continue,
            _ => {
                let distance = word(func, start);
                let anchor = func.add_value(Op::Add, Type::Word, &[first.base, distance], location);
                let earliest = run.iter().min_by_key(|used| used.rank).unwrap_or(&first);
                let mut block = run
                    .iter()
                    .fold(first.block, |above, used| cfg.common_dominator(above, used.block));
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
                insertions.push((2 * rank, block, before, anchor));
                anchor
            }
        };
        for used in run {
            let mut address = anchor;
            if used.offset != start {
                let distance = word(func, used.offset.wrapping_sub(start));
                address = func.add_value(Op::Add, Type::Word, &[anchor, distance], location);
                insertions.push((2 * used.rank + 1, used.block, used.inst, address));
            }
            func[used.inst].args[0] = address;
        }
    }
    insertions.sort_unstable();
    for run in insertions.chunk_by(|a, b| a.1 == b.1) {
        let mut pending = run.iter().peekable();
        let insts = &mut func.blocks[run[0].1].insts;
        for inst in std::mem::take(insts) {
            while let Some(&(.., added)) = pending.next_if(|insertion| insertion.2 == inst) {
                insts.push(added);
            }
            insts.push(inst);
        }
    }
}
