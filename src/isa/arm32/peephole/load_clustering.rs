//! Load clustering, for spill code too: on Cortex-M3 and M4 a load that follows one takes a cycle less,
//! unless its address needs that one's result. Each load moves up to the first place where that gains,
//! in another register if need be. `ldr r0; adds r2, #1; ldr r1` gives `ldr r0; ldr r1; adds r2, #1`.

use super::{Editor, Line};
use crate::isa::arm32::inst::*;
use crate::machine::{Inst as _, PhysReg, RegSet};

fn loaded(line: &Line) -> Option<PhysReg> {
    match line.item.as_ref()?.inst {
        Inst::Load { datum, dst, .. } if !datum.is_float() => dst.as_real(),
        // A literal.
        Inst::SymbolAddress { dst, .. } => dst.as_real(),
        _ => None,
    }
}

/// Whether `second` is a cycle quicker for coming straight after `first`.
fn overlaps(first: &Line, second: Option<&Line>) -> bool {
    let (Some(result), Some(second)) = (loaded(first), second) else { return false };
    match second.item.as_ref().map(|item| &item.inst) {
        Some(&Inst::Store { address: Address::Indexed { base, index, .. }, .. }) => {
            base != result.into() && index != result.into()
        }
        _ => loaded(second).is_some() && !second.reads.regs.contains(result),
    }
}

/// `spare` registers may be overwritten wherever they are dead.
pub fn gather(code: &mut Editor, spare: RegSet) {
    code.lines.retain(|line| line.item.is_some());
    // After the epilogue a saved register holds the caller's value, although nothing reads it.
    let framed = (0..code.lines.len())
        .take_while(|&line| !matches!(code.inst(line), Some(Inst::Pop { .. })))
        .count();
    for from in 1..framed {
        let lines = &code.lines;
        let Some(result) =
            loaded(&lines[from]).filter(|&reg| lines[from].writes.regs == RegSet::EMPTY.with(reg))
        else {
            continue;
        };
        let count = |pairs: &[(usize, usize)]| {
            pairs.iter().filter(|&&(a, b)| overlaps(&lines[a], lines.get(b))).count() as i32
        };
        let lost = count(&[(from - 1, from), (from, from + 1)]) - count(&[(from - 1, from + 1)]);
        let mut best = None;
        for to in code.preceding(from).take_while(|&passed| can_pass(&lines[from], &lines[passed]))
        {
            let (made, broken) = match to.checked_sub(1) {
                Some(before) => (count(&[(before, from), (from, to)]), count(&[(before, to)])),
                None => (count(&[(from, to)]), 0),
            };
            if made - broken > lost {
                best = Some(to);
                break;
            }
        }
        let Some(to) = best else { continue };
        let is_in_use = |reg: PhysReg| {
            (to..from).any(|line| {
                code.touches(line, reg.into()) || code.lines[line].after.regs.contains(reg)
            })
        };
        let result =
            if is_in_use(result) { rename(code, to, from, result, spare) } else { Some(result) };
        if let Some(result) = result {
            code.lines[to..=from].rotate_right(1);
            let next = &code.lines[to + 1];
            code.lines[to].after = next.after.difference(next.writes).union(next.reads);
            code.keep_live(to..from + 1, result.into());
        }
    }
}

/// Whether a load may be done before an instruction, given a register to hold its result.
fn can_pass(load: &Line, other: &Line) -> bool {
    let (Some(moved), Some(passed)) = (&load.item, &other.item) else { return false };
    let is_independent = match (moved.inst.as_transfer(), passed.inst.as_transfer()) {
        (
            Some((_, datum, _, Address::Offset { base, offset })),
            Some((_, size, _, Address::Offset { base: other_base, offset: other })),
        ) if base == other_base => {
            offset + datum.bytes() <= other || other + size.bytes() <= offset
        }
        (None, Some(_)) => true,
        _ => false,
    };
    let is_ordered = !moved.origin.is_plain() || passed.origin.volatile;
    !is_ordered
        && !other.writes.regs.intersects(load.reads.regs)
        && (is_independent || !passed.inst.effects().side_effects)
}

/// Gives the load at `from`, and its readers, a register that is free from `to` onwards.
fn rename(
    code: &mut Editor,
    to: usize,
    from: usize,
    old: PhysReg,
    spare: RegSet,
) -> Option<PhysReg> {
    let last = code.last_use(from, old)?;
    let new = (spare - code.busy(to..=last)).first()?;
    code.rename(from..=last, old, new).map(|()| new)
}
