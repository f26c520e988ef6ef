//! Keeps the address of a much-called function in a spare register, since `blx` is half a `bl`:
//! `bl f; bl f; ...` gives `ldr r4, =f; blx r4; blx r4; ...`.

use crate::ir::SymbolId;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::{CALLEE_SAVED, LOW, LR};
use crate::isa::arm32::{Arm, Function};
use crate::machine::{Callee, Exit, Inst as _, Item, PhysReg, Pseudo, RegSet};
use std::collections::{BTreeMap, BTreeSet};

/// Saved whenever a high register is, and dead on entry.
const CARRIER: PhysReg = PhysReg::int(4);

pub fn keep_in_registers(arm: &Arm, func: &mut Function) {
    let mut counts: BTreeMap<SymbolId, u32> = BTreeMap::new();
    // Tail merging will leave one of the calls that end the function, as failed assertions' do.
    let mut last_calls = BTreeSet::new();
    for block in func.order.iter().map(|&block| &func.blocks[block]) {
        for (index, item) in block.items.iter().enumerate() {
            if let Some(Pseudo::Call(call)) = item.inst.as_pseudo()
                && let Callee::Direct(symbol) = call.callee
                && !call.kept
            {
                let is_last = block.exit == Exit::Leave && index + 1 == block.items.len();
                if !is_last || func.frame.no_merge || last_calls.insert(symbol) {
                    *counts.entry(symbol).or_default() += 1;
                }
            }
        }
    }
    let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 3).collect();
    if counts.is_empty() {
        return;
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let used = func.items_mut().fold(RegSet::EMPTY, |used, item| {
        let (reads, writes) = item.inst.reads_and_writes();
        used | reads | writes
    });
    let spare = (func.registers.assignable() & CALLEE_SAVED.without(LR)) - used;
    let mut saves_high = used.intersects(CALLEE_SAVED.without(LR) - LOW);
    let mut registers = BTreeMap::new();
    let mut loads = Vec::new();
    for ((symbol, count), reg) in counts.into_iter().zip(spare.iter()) {
        let is_high = !LOW.contains(reg);
        // The load and its literal, and what saving the register adds.
        let cost = match (is_high, arm.is_thumb1(), saves_high) {
            (false, ..) => 7,
            (true, false, true) => 9,
            (true, false, false) | (true, true, true) => 13,
            (true, true, false) => 17,
        };
        if 2 * count <= cost {
            break;
        }
        saves_high |= is_high;
        registers.insert(symbol, reg);
        let first = if is_high && arm.is_thumb1() { CARRIER } else { reg };
        let mut load =
            vec![Inst::SymbolAddress { flags: Flags::Keep, dst: first.into(), symbol, offset: 0 }];
        load.extend((first != reg).then(|| Inst::copy(reg.into(), first.into())));
        loads.splice(0..0, load);
    }
    for item in func.items_mut() {
        if let Some(Pseudo::Call(call)) = item.inst.as_pseudo_mut()
            && let Callee::Direct(symbol) = call.callee
        {
            call.through = registers.get(&symbol).copied();
        }
    }
    func.blocks[func.order[0]].items.splice(0..0, loads.into_iter().map(Item::from));
}
