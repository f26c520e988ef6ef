//! Move folding: takes out moves whose source or destination another instruction can name for itself.
//! `mov 2(sp), r12; add r12, r13` gives `add 2(sp), r13`.

use super::super::inst::{Binary, Inst, Unary};
use super::super::operand::{Dst, SP, SR, Size, Src};
use super::{Editor, Line, names, register_of};
use crate::machine::Reg;
use smallvec::SmallVec;

pub fn run(code: &mut Editor) {
    for index in 0..code.lines.len() {
        if let Some((Binary::Mov, size, src, Dst::Write(reg))) =
            code.get(index).and_then(|line| line.item.inst.as_binary())
            && code.is_allocatable(reg)
            && src != Src::Reg(SR)
        {
            let _ = update_in_place(code, index, size, src, reg)
                .or_else(|| forward(code, index, size, src, reg));
        }
    }
    for index in 0..code.lines.len() {
        let _ = narrow(code, index).or_else(|| commute_into_copy(code, index));
    }
}

/// `mov src, reg; op reg, dst` is `op src, dst`.
fn forward(code: &mut Editor, index: usize, size: Size, src: Src, reg: Reg) -> Option<()> {
    let (at, user) = code.next_touching(index, reg)?;
    let is_plain = code.get(index)?.item.origin.is_plain();
    if code.between(index, at).any(|line| line.disturbs(src) || (!is_plain && line.effects.loads)) {
        return None;
    }
    let mut inst = user.item.inst.clone();
    let (op, used, first, second) = match inst {
        Inst::CompareIfEqual(first, second) if is_plain => (Binary::Cmp, Size::Word, first, second),
        _ => inst.as_binary()?,
    };
    let overwritten = second == Dst::Write(reg);
    let keeps_access = is_plain || (size == used && !user.effects.loads);
    if !(user.leaves_dead(reg) || overwritten) || !keeps_access {
        return None;
    }
    // A byte that was extended is the same byte, and a move of it is the same move.
    let size = match (size, used) {
        (Size::Byte, Size::Word) if op == Binary::Mov && second.reg()?.as_real().is_some() => size,
        (Size::Byte, Size::Word) => return None,
        _ => used,
    };
    let (first, second) = match (first == Src::Reg(reg), second, src) {
        (true, _, _) if overwritten || !names(second, reg) => (src, second),
        (false, Dst::Read(_), _) if register_of(first) == Some(reg) => return None,
        (false, Dst::Read(_), Src::Reg(from)) => (first, Dst::Read(from)),
        (false, Dst::Read(_), Src::Mem(address)) => (first, Dst::Mem(address)),
        (false, _, Src::Reg(base))
            if used == size && is_word_copy(code, index) && base.as_real().is_some() =>
        {
            rebased(first, second, reg, base)?
        }
        _ => return None,
    };
    inst = match inst {
        Inst::CompareIfEqual(..) => Inst::CompareIfEqual(first, second),
        _ => Inst::from_binary(op, size, first, second),
    };
    code.replace(at, inst);
    code.merge(index, at);
    code.keep_alive(src, index, at);
    Some(())
}

fn is_word_copy(code: &Editor, index: usize) -> bool {
    code.get(index)
        .and_then(|line| line.item.inst.as_binary())
        .is_some_and(|(_, size, ..)| size == Size::Word)
}

/// The operands with `new` for `old`, if they use it only as a base.
fn rebased(mut src: Src, mut dst: Dst, old: Reg, new: Reg) -> Option<(Src, Dst)> {
    if matches!(dst, Dst::Modify(reg, _) if reg == old) || src == Src::Next(old) || new == SP {
        return None;
    }
    let from = if let Src::Mem(address) = &mut src { Some(address) } else { None };
    let to = if let Dst::Mem(address) = &mut dst { Some(address) } else { None };
    for address in from.into_iter().chain(to).filter(|address| address.base == Some(old)) {
        address.base = Some(new);
    }
    Some((src, dst))
}

/// `mov place, reg; op x, reg; mov reg, place` is `op x, place`.
fn update_in_place(code: &mut Editor, index: usize, size: Size, src: Src, reg: Reg) -> Option<()> {
    let place = match src {
        Src::Reg(from) if size == Size::Word && from != SP => Dst::in_place(from),
        Src::Mem(address) if address.base != Some(reg) => Dst::Mem(address),
        _ => return None,
    };
    let in_register = place.reg().is_some_and(|from| from.as_real().is_some());
    let mut steps: SmallVec<[(usize, Inst); 2]> = SmallVec::new();
    let mut lines = code.after(index);
    let (last, stays_live) = loop {
        let (at, line) = lines.next()?;
        if !line.touches(reg) {
            let interferes = match place {
                Dst::Mem(_) => line.effects.loads,
                _ => line.touches(place.reg()?),
            };
            if line.disturbs(src) || (interferes && !steps.is_empty()) {
                return None;
            }
            continue;
        }
        let uses_place = |first: Src| {
            register_of(first) == Some(reg)
                || (!steps.is_empty() && (first == src || first.is_memory()))
        };
        // A byte is updated by any operation whose low byte depends on low bytes alone.
        let fits = |used: Size| used == size || (size == Size::Byte && line.live.flags.is_empty());
        let step = match line.item.inst.as_binary() {
            Some((Binary::Mov, stored, Src::Reg(_), to))
                if to.as_src() == src && stored == size =>
            {
                let is_plain =
                    line.item.origin.is_plain() && code.get(index)?.item.origin.is_plain();
                let stays_live = !line.leaves_dead(reg);
                let most = if in_register {
                    usize::MAX
                } else if stays_live {
                    1
                } else {
                    2
                };
                if !is_plain
                    || !(1..=most).contains(&steps.len())
                    || (stays_live && (in_register || size == Size::Byte))
                {
                    return None;
                }
                break (at, stays_live);
            }
            Some((op, used, first, Dst::Modify(to, _)))
                if to == reg && !uses_place(first) && (fits(used) || in_register) =>
            {
                Inst::Binary(op, if in_register { used } else { size }, first, place)
            }
            _ => match line.item.inst {
                Inst::Unary(op, used, Dst::Modify(..))
                    if in_register
                        || (used == size && (size == Size::Word || op != Unary::Swpb)) =>
                {
                    Inst::Unary(op, used, place)
                }
                _ => return None,
            },
        };
        steps.push((at, step));
    };
    drop(lines);
    steps.into_iter().for_each(|(at, inst)| code.replace(at, inst));
    code.lines[index] = None;
    code.keep_alive(src, index, last);
    match stays_live {
        true => code.replace(last, Inst::from_binary(Binary::Mov, size, src, Dst::Write(reg))),
        false => code.lines[last] = None,
    }
    Some(())
}

/// `op x, reg; mov.b reg, reg` is `op.b x, reg`.
fn narrow(code: &mut Editor, index: usize) -> Option<()> {
    let line = code.get(index)?;
    let (op, size, src, dst) = line.item.inst.as_binary()?;
    let reg = dst.reg().filter(|reg| reg.as_real().is_some() && !op.only_tests())?;
    let (at, next) = code.next_touching(index, reg)?;
    let clears =
        next.item.inst == Inst::Binary(Binary::Mov, Size::Byte, Src::Reg(reg), Dst::Write(reg));
    let unseen = (!op.sets_flags() || line.live.flags.is_empty())
        && line.item.origin.is_plain()
        && !line.effects.side_effects
        && !matches!(src, Src::Next(_));
    let relocated = matches!(src, Src::Imm(constant) if constant.anchor.is_some());
    (clears && !relocated && (size == Size::Byte || unseen)).then(|| {
        code.replace(index, Inst::Binary(op, Size::Byte, src, dst));
        // It now gives the result of the extension.
        if let (Some(extension), Some(Line { item, .. })) =
            (code.lines[at].take(), &mut code.lines[index])
            && item.origin.noted
        {
            let own = extension.item.origin;
            item.origin.noted = own.noted && item.origin.trap.is_none();
            item.origin.location =
                if item.origin.noted { own.location } else { item.origin.location };
        }
    })
}

/// `op x, reg; mov reg, x` is `op reg, x`.
fn commute_into_copy(code: &mut Editor, index: usize) -> Option<()> {
    let (op, size, Src::Reg(other), Dst::Modify(reg, _)) =
        code.get(index)?.item.inst.as_binary()?
    else {
        return None;
    };
    let (at, next) = code.next_touching(index, reg)?;
    let copies_back = next.item.inst.as_binary()
        == Some((Binary::Mov, Size::Word, Src::Reg(reg), Dst::Write(other)));
    let fits = op.commutes() && other != SP && (size == Size::Word || other.as_real().is_some());
    (fits
        && copies_back
        && next.leaves_dead(reg)
        && !code.between(index, at).any(|line| line.touches(other)))
    .then(|| {
        code.replace(index, Inst::Binary(op, size, Src::Reg(reg), Dst::in_place(other)));
        code.lines[at] = None;
        code.keep_alive(Src::Reg(other), index, at);
    })
}
