//! Autoincrement: follows a base register until it dies or is added to, and lets its loads step it if
//! that saves words. `mov @r12, r13; add 2(r12), r13` gives `mov @r12+, r13; add @r12, r13`.

use super::super::inst::{Binary, Inst};
use super::super::operand::{Address, Constant, Dst, Size, Src};
use super::{Editor, Line, names, register_of};
use crate::machine::Reg;
use smallvec::SmallVec;

/// How far the uses of one base register are followed.
const REACH: usize = 48;

pub fn run(code: &mut Editor) {
    for index in 0..code.lines.len() {
        let Some(line) = code.get(index) else { continue };
        match line.item.inst.as_binary() {
            Some((_, _, Src::Mem(Address { base: Some(base), offset }), _))
                if let Some(start) = offset.as_number() =>
            {
                step_through(code, index, base, start);
            }
            _ => {
                if let Some((base, step)) = addition(line) {
                    sink_addition(code, index, base, step);
                }
            }
        }
    }
}

/// The register and the number, if all that the line does is to add one to the other.
fn addition(line: &Line) -> Option<(Reg, i16)> {
    let (op, Size::Word, src, Dst::Modify(reg, _)) = line.item.inst.as_binary()? else {
        return None;
    };
    let number =
        src.as_number().filter(|_| line.live.flags.is_empty() && reg.as_real().is_some())?;
    match op {
        Binary::Add => Some((reg, number)),
        Binary::Sub => Some((reg, number.wrapping_neg())),
        _ => None,
    }
}

/// The words of code in a source's index, or in an addition's number.
fn index_words(offset: Constant) -> i32 {
    i32::from(offset.as_number() != Some(0))
}

fn addition_words(number: i16) -> i32 {
    match number {
        0 => 0,
        -8 | -4 | -2 | -1 | 1 | 2 | 4 | 8 => 1,
        _ => 2,
    }
}

/// The line's instruction for a base that is `ahead` further on, which it may step further, and the
/// words that this saves. `None` if it uses the register as anything but a base.
fn shifted(line: &Line, base: Reg, ahead: &mut i16, may_step: bool) -> Option<(Inst, i32)> {
    let (op, size, mut src, mut dst) = line.item.inst.as_binary()?;
    let mut saved = 0;
    match src {
        Src::Mem(address) if address.base == Some(base) => {
            let moved = address.plus(ahead.wrapping_neg());
            saved = index_words(address.offset) - index_words(moved.offset);
            src = Src::Mem(moved);
            if may_step && moved.offset.as_number() == Some(0) && !names(dst, base) {
                src = Src::Next(base);
                *ahead += size.bytes();
            }
        }
        _ if register_of(src) == Some(base) => return None,
        _ => {}
    }
    match dst {
        Dst::Mem(address) if address.base == Some(base) => {
            dst = Dst::Mem(address.plus(ahead.wrapping_neg()))
        }
        Dst::Read(reg) | Dst::Modify(reg, _) if reg == base => return None,
        _ => {}
    }
    Some((Inst::from_binary(op, size, src, dst), saved))
}

/// Follows `base` from a load at `start(base)` until it dies or is added to.
fn step_through(code: &mut Editor, first: usize, base: Reg, start: i16) -> Option<()> {
    code.is_allocatable(base).then_some(())?;
    let Line { live, effects, .. } = code.get(first)?;
    let flags_matter =
        !live.flags.difference(effects.writes_flags).union(effects.reads_flags).is_empty();
    if start != 0 && flags_matter {
        return None;
    }
    let (mut edits, mut ahead, mut saved) =
        (SmallVec::<[_; 8]>::new(), start, -addition_words(start));
    let lines = code.lines.iter().enumerate().skip(first).take(REACH);
    let mut lines =
        lines.filter_map(|(at, line)| Some((at, line.as_ref().filter(|line| line.touches(base))?)));
    loop {
        let (at, line) = lines.next()?;
        if let Some((_, number)) = addition(line).filter(|&(reg, _)| reg == base) {
            let rest = number.wrapping_sub(ahead);
            saved += addition_words(number) - addition_words(rest);
            edits.push((at, (rest != 0).then(|| Inst::add_number(rest, Dst::in_place(base)))));
            break;
        }
        let is_last = line.leaves_dead(base) || line.changes(base);
        let (inst, words) = shifted(line, base, &mut ahead, !is_last)?;
        edits.push((at, Some(inst)));
        saved += words;
        if is_last {
            break;
        }
    }
    if saved > 0 {
        code.additions
            .extend((start != 0).then(|| (first, Inst::add_number(start, Dst::in_place(base)))));
        for (at, inst) in edits {
            match inst {
                Some(inst) => code.replace(at, inst),
                None => code.lines[at] = None,
            }
        }
    }
    Some(())
}

/// `add #2, base; mov -2(base), x` is `mov @base+, x`.
fn sink_addition(code: &mut Editor, index: usize, base: Reg, step: i16) -> Option<()> {
    let (at, line) = code.next_touching(index, base)?;
    let (op, size, src, dst) = line.item.inst.as_binary()?;
    (step == size.bytes() && src == Src::Mem(Address::indexed(base, -step)) && !names(dst, base))
        .then(|| {
            code.replace(at, Inst::Binary(op, size, Src::Next(base), dst));
            code.lines[index] = None;
        })
}
