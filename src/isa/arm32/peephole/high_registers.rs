//! Lets Thumb-1's additions and comparisons name the high registers that values are parked in:
//! `mov r0, r8; adds r0, r0, r1; mov r8, r0` gives `add r8, r1`.

use super::Editor;
use crate::isa::arm32::inst::*;
use crate::isa::arm32::regs::is_low;
use crate::machine::{Inst as _, Live, Reg};

fn just(reg: Reg) -> Live {
    reg.allocated().into()
}

fn is_high(reg: Reg) -> bool {
    reg.as_real().is_some() && !is_low(reg)
}

fn add(dst: Reg, reg: Reg) -> Inst {
    Inst::in_place(AluOp::Add, Flags::Keep, dst, reg.into())
}

pub fn fold(code: &mut Editor) {
    for at in 0..code.lines.len() {
        if let Some((low, high)) =
            code.inst(at).and_then(Inst::as_copy).filter(|&(dst, src)| is_low(dst) && is_high(src))
        {
            fold_fetch(code, at, low, high);
        }
    }
}

/// The next line that names `reg`, if nothing before it overwrites `kept`.
fn next_mention(code: &Editor, at: usize, reg: Reg, kept: Reg) -> Option<usize> {
    let next = code.following(at).find(|&next| {
        code.touches(next, just(reg)) || code.lines[next].writes.intersects(just(kept))
    })?;
    code.lines[next].reads.intersects(just(reg)).then_some(next)
}

fn fold_fetch(code: &mut Editor, at: usize, low: Reg, high: Reg) -> Option<()> {
    let user = next_mention(code, at, low, high)?;
    let line = &code.lines[user];
    let (dies, flags_are_dead) =
        (!line.after.intersects(just(low)), !line.writes.flags.intersects(line.after.flags));
    let rename = |reg: Reg| if reg == low { high } else { reg };
    let inst = match *code.inst(user)? {
        Inst::Compare { op: CompareOp::Cmp, lhs, rhs: Operand::Reg { reg } } if dies => {
            Inst::cmp(rename(lhs), rename(reg).into())
        }
        Inst::Alu { op: AluOp::Add, dst, lhs, rhs: Operand::Reg { reg }, .. }
            if flags_are_dead && lhs != reg && (dies || dst == low) =>
        {
            let other = if lhs == low { reg } else { lhs };
            let put_back = next_mention(code, user, dst, high).filter(|&next| {
                let untouched = !(user + 1..next).any(|between| code.touches(between, just(high)));
                untouched
                    && code.inst(next).and_then(Inst::as_copy) == Some((high, dst))
                    && !code.lines[next].after.intersects(just(dst))
            });
            if let Some(next) = put_back {
                code.delete(next);
                code.keep_live(user..next, just(high));
                add(high, other)
            } else if dst == other {
                add(dst, high)
            } else {
                return None;
            }
        }
        ref inst => inst
            .as_copy()
            .filter(|&(dst, _)| dies && dst.as_real().is_some())
            .map(|(dst, _)| Inst::copy(dst, high))?,
    };
    code.replace(user, inst);
    code.delete(at);
    code.keep_live(at..user, just(high));
    Some(())
}
