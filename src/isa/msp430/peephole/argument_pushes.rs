//! Pushes stack arguments, which takes a word less than storing each.
//!
//! The frame has room for them already, so the stack pointer first steps back over that room.

use super::super::emit::emit;
use super::super::inst::{Binary, Inst};
use super::super::operand::{Address, Dst, SP, Size, Src};
use super::{Editor, Line, register_of};
use crate::layout::Sink;
use crate::machine::{Inst as _, Item, RegSet};

/// `outgoing` is the size of the room, and `scratch` what may be overwritten.
pub fn run(code: &mut Editor, outgoing: u32, scratch: RegSet) {
    let mut end = code.lines.len();
    while let Some(last) =
        (0..end).rfind(|&at| code.get(at).is_some_and(|line| stored(line, 0).is_some()))
    {
        end = convert(code, last, outgoing as i16, scratch).unwrap_or(last);
    }
    code.additions.reverse();
}

/// A step back may come straight after the prologue has made the room.
pub fn join_adjustments(items: &mut Vec<Item<Inst>>) {
    items.dedup_by(|later, earlier| match (&later.inst, &mut earlier.inst) {
        (Inst::LowerStack(more), Inst::LowerStack(bytes)) => {
            *bytes += more;
            true
        }
        _ => false,
    });
    items.retain(|item| item.inst != Inst::LowerStack(0));
}

/// What the line stores at this distance from the stack pointer.
fn stored(line: &Line, offset: i16) -> Option<Src> {
    match line.item.inst {
        Inst::Binary(Binary::Mov, Size::Word, src, Dst::Mem(to))
            if to == Address::indexed(SP, offset) && line.item.origin.is_plain() =>
        {
            Some(src)
        }
        _ => None,
    }
}

fn bytes(inst: &Inst) -> i32 {
    Sink::measure(|sink| emit(inst, 0, sink)) as i32
}

/// A line's new instruction, and one to go before it.
type Edit = (usize, Option<Inst>, Inst);

/// Converts the best run of stores that ends at `last`, and gives the line where it starts.
fn convert(code: &mut Editor, last: usize, outgoing: i16, scratch: RegSet) -> Option<usize> {
    let (mut edits, mut saved, mut raised) = (Vec::new(), 0, 0);
    // The saving, the number of edits and the step back.
    let mut best = (0, 0, 0);
    for at in (0..=last).rev() {
        let Some(line) = code.get(at) else { continue };
        let source = stored(line, raised);
        raised += 2 * i16::from(source.is_some());
        let Some(edit) = edit(at, line, source, raised, scratch).filter(|_| raised <= outgoing)
        else {
            break;
        };
        saved += bytes(&line.item.inst) - edit.1.iter().chain([&edit.2]).map(bytes).sum::<i32>();
        edits.push(edit);
        let net = saved - bytes(&Inst::LowerStack(-i32::from(raised)));
        if source.is_some() && line.live.flags.is_empty() && net > best.0 {
            best = (net, edits.len(), raised);
        }
    }
    edits.truncate(best.1);
    let first = edits.last()?.0;
    for (at, before, inst) in edits {
        code.replace(at, inst);
        code.additions.extend(before.map(|inst| (at, inst)));
    }
    code.additions.push((first, Inst::LowerStack(-i32::from(best.2))));
    Some(first)
}

/// What the line becomes while the stack pointer is `raised` bytes higher.
fn edit(at: usize, line: &Line, source: Option<Src>, raised: i16, scratch: RegSet) -> Option<Edit> {
    let inst = match source {
        None if line.item.inst.as_pseudo().is_some() && line.effects.side_effects => return None,
        None if !line.touches(SP) => line.item.inst.clone(),
        None => line.item.inst.with_stack_lowered(-raised)?,
        // Cores differ in whether `push` finds its operand before or after it moves the pointer.
        Some(src) if register_of(src) == Some(SP) => {
            let spare = (scratch - line.live.regs).first()?.into();
            let load = Inst::mov(src, Dst::Write(spare)).with_stack_lowered(-raised)?;
            return Some((at, Some(load), Inst::Push(Src::Reg(spare))));
        }
        Some(src) => Inst::Push(src),
    };
    Some((at, None, inst))
}
