//! Pre- and post-indexing: folds the addition that moves a pointer into the nearest access through it.
//! `ldr r0, [r1]; adds r1, #4` gives `ldr r0, [r1], #4`, or `ldm r1!, {r0}`.

use super::Editor;
use crate::isa::arm32::Arm;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::is_low;
use crate::machine::{Live, PhysReg, Reg, RegSet};
use crate::target::model::Goal;

pub fn fold(arm: &Arm, code: &mut Editor) {
    for at in 0..code.lines.len() {
        let Some(&Inst::Alu { op, dst, lhs, rhs, .. }) = code.inst(at) else { continue };
        let step = match (op, rhs.as_imm()) {
            (AluOp::Add, Some(bytes @ ..256)) => bytes as i32,
            (AluOp::Sub, Some(bytes @ ..256)) => -(bytes as i32),
            _ => continue,
        };
        let (line, base) = (&code.lines[at], dst.allocated());
        if dst != lhs || line.writes.flags.intersects(line.after.flags) {
            continue;
        }
        let pointer = Live::from(base);
        // Each neighbouring use of the pointer, with how far it has been moved by then.
        let is_use = |&other: &usize| code.touches(other, pointer);
        let earlier = code.preceding(at).find(is_use).map(|other| (other, 0));
        let later = code.following(at).find(is_use).map(|other| (other, step));
        for (other, moved) in earlier.into_iter().chain(later) {
            if let Some(inst) = with_writeback(arm, code, other, base, step, moved) {
                code.replace(other, inst);
                code.delete(at);
                code.keep_live(at.min(other)..at.max(other), pointer);
                break;
            }
        }
    }
}

fn with_writeback(
    arm: &Arm,
    code: &Editor,
    at: usize,
    base: PhysReg,
    step: i32,
    moved: i32,
) -> Option<Inst> {
    let item = code.lines[at].item.as_ref()?;
    let (direction, datum, reg, address) = item.inst.as_transfer()?;
    let Address::Offset { base: used, offset } = address else { return None };
    if used != Reg::from(base) || reg == used || (offset + moved != 0 && offset + moved != step) {
        return None;
    }
    let before = offset + moved != 0;
    let walks_up = !before && step == datum.bytes();
    let is_list = walks_up
        && datum == Datum::Word
        && is_low(reg)
        && is_low(used)
        && !item.origin.unaligned
        && !item.origin.volatile;
    if is_list && (arm.is_thumb1() || arm.goal == Goal::Size && !arm.is_a32()) {
        let regs = RegSet::EMPTY.with(reg.allocated());
        return Some(Inst::TransferMultiple { direction, regs, base, writeback: true });
    }
    let address = Address::Writeback { base, step, before };
    let inst = Inst::transfer(direction, datum, reg, address);
    (!arm.is_thumb1() && (walks_up || !datum.is_float())).then_some(inst)
}
