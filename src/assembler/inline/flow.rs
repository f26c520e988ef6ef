//! Following a function's assembly, to find what it calls and how deep it takes the stack.

use crate::assembler::expression::Sum;
use crate::assembler::instruction::StackEffect;
use crate::assembler::symbols::Symbols;
use crate::code::object::SymbolId;
use std::ops::Range;

/// An instruction, or several that do nothing.
#[derive(Clone, Debug)]
pub struct Step {
    pub range: Range<u32>,
    pub way: Way,
    pub conditional: bool,
    pub stack: StackEffect,
}

/// Where control goes. `None` is an address that is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Next,
    Jump(Option<Sum>),
    Call(Option<Sum>),
    Return,
}

/// A call, a jump out, or with no callee anything that cannot be followed.
pub struct Exit {
    pub range: Range<u32>,
    pub callee: Option<SymbolId>,
    pub depth: i32,
    pub returns: bool,
}

#[derive(Default)]
pub struct Trail {
    /// For each step that is reached: how far the stack pointer has gone down before it, if that is known.
    pub depths: Vec<Option<Option<i32>>>,
    pub exits: Vec<Exit>,
    /// The first place at which compiled code goes on with the stack pointer elsewhere.
    pub unbalanced: Option<u32>,
}

/// `pieces` are the templates' bytes. Only a naked function's may return, or run off their end.
pub fn follow(
    steps: &[Step],
    pieces: &[Range<u32>],
    symbols: &Symbols<'_>,
    is_naked: bool,
) -> Trail {
    let mut trail = Trail { depths: vec![None; steps.len()], ..Trail::default() };
    let step_at = |offset: u32| {
        let index = steps.partition_point(|it| it.range.end <= offset);
        steps.get(index).is_some_and(|it| it.range.start == offset).then_some(index)
    };
    let is_assembly = |offset: u32| {
        let piece = pieces.get(pieces.partition_point(|it| it.end <= offset));
        piece.is_some_and(|it| it.contains(&offset))
    };
    for piece in pieces.iter().filter(|it| !it.is_empty()) {
        if step_at(piece.start).is_some_and(|index| trail.depths[index].is_some()) {
            continue;
        }
        // Each place to go on from, with its depth, and the instruction that leads there.
        let mut work = vec![(piece.start, Some(0), piece.clone())];
        while let Some((offset, depth, from)) = work.pop() {
            let mut leave = |range: &Range<u32>, callee, depth: Option<i32>, returns| {
                trail.exits.push(Exit {
                    range: range.clone(),
                    callee,
                    depth: depth.unwrap_or(0),
                    returns,
                })
            };
            let Some(index) = step_at(offset) else {
                let is_astray = is_assembly(offset) || offset != from.end;
                let is_unbalanced = !is_naked && depth.is_some_and(|it| it != 0);
                if is_astray || is_unbalanced {
                    leave(&from, None, depth, false);
                }
                if is_unbalanced && !is_astray {
                    trail.unbalanced = Some(trail.unbalanced.map_or(offset, |it| it.min(offset)));
                }
                continue;
            };
            let Step { ref range, way, conditional, stack } = steps[index];
            let depth = match trail.depths[index] {
                None => depth,
                Some(known) if known == depth || known.is_none() => continue,
                Some(_) => {
                    leave(range, None, depth, false);
                    None
                }
            };
            trail.depths[index] = Some(depth);
            let after = match stack {
                StackEffect::None => depth,
                StackEffect::Lower(bytes) => depth
                    .and_then(|it| it.checked_add(bytes))
                    .filter(|it| it.unsigned_abs() < 1 << 28),
                StackEffect::Unknown => None,
            };
            if depth.is_some() && after.is_none() {
                leave(range, None, depth, false);
            }
            let inside = |to: Sum| match symbols.place(to.plus?, false)? {
                ((0, offset), _) => u32::try_from(offset.wrapping_add(to.offset)).ok(),
                _ => None,
            };
            let outside =
                |to: Option<Sum>| to.filter(|&it| it.offset == 0 && inside(it).is_none())?.plus;
            match way {
                Way::Next => {}
                Way::Jump(Some(to)) if let Some(to) = inside(to) => {
                    work.push((to, after, range.clone()))
                }
                Way::Jump(to) => leave(range, outside(to), after, false),
                Way::Call(to) => leave(range, outside(to), after, true),
                Way::Return if is_naked && after.is_some_and(|it| it <= 0) => {}
                Way::Return => leave(range, None, after, false),
            }
            if matches!(way, Way::Next | Way::Call(_)) {
                work.push((range.end, after, range.clone()));
            }
            if conditional {
                work.push((range.end, depth, range.clone()));
            }
        }
    }
    trail.exits.sort_by_key(|it| it.range.start);
    trail
}
