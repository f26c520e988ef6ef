//! Inline assembly's part in layout. Its sizes may depend on its addresses, so it is assembled again
//! whenever they change.

use super::{Emit, Layout, stack};
use crate::Result;
use crate::assembler::inline::{self, Assembled, Piece, refusal};
use crate::code::Reloc;
use crate::machine::{Assembly, Inst, Pseudo};
use std::ops::Range;
use std::sync::Arc;

/// After this many rounds a template is padded rather than let shrink, so that layout ends.
const EXACT_ROUNDS: u32 = 8;
const MOST_ROUNDS: u32 = 200;

#[derive(Default)]
pub(super) struct Templates {
    /// Each one's fragment, and the stack's state before it.
    fragments: Vec<(usize, stack::State)>,
    /// One for each, and one more for the function's end.
    pieces: Vec<Piece>,
    assembled: Option<Assembled>,
    /// Literals have turned out to be too far from the function's end.
    near_pools: bool,
    rounds: u32,
}

/// The instruction, if it is assembly that has statements.
pub(super) fn template(inst: &impl Inst) -> Option<&Assembly> {
    match inst.as_pseudo() {
        Some(Pseudo::Assembly(assembly)) if !assembly.block.sketch.is_blank => Some(assembly),
        _ => None,
    }
}

impl<B: Emit> Layout<'_, B> {
    /// Assembles the templates for the present addresses, and says whether one has changed its size.
    pub(super) fn assemble(&mut self) -> Result<bool> {
        let Templates { fragments: places, pieces, assembled, near_pools, rounds } =
            &mut self.templates;
        if places.is_empty() || assembled.as_ref().is_some_and(|it| !it.is_placed) {
            return Ok(false);
        }
        places.sort_unstable_by_key(|it| it.0);
        let fragments = &mut self.fragments;
        let of = |index: usize| template(&*fragments[index].inst).expect("it was noted as one");
        let blame = |piece: usize, problem: &str| {
            let location = fragments[places[piece.min(places.len() - 1)].0].origin.location;
            refusal(problem).at(self
                .func
                .notes
                .as_ref()
                .map_or(location, |it| it.original(location)))
        };
        if pieces.is_empty() {
            for (piece, &(index, state)) in places.iter().enumerate() {
                let lines =
                    of(index).block.lines(&of(index).numbers()).map_err(|it| blame(piece, &it))?;
                let frame_offset = state.frame_base.map(|(_, depth)| depth + self.sink.stack.bias);
                pieces.push(Piece { lines, depth: state.depth, frame_offset, ..Piece::default() });
            }
            pieces.push(Piece::default());
        }
        let ends =
            places.iter().map(|&(index, _)| fragments[index].address + fragments[index].size);
        let starts = places.iter().map(|&(index, _)| fragments[index].address).chain([self.end]);
        for (piece, (end, start)) in [0].into_iter().chain(ends).zip(starts).enumerate() {
            pieces[piece].gap = start - end;
            if let Some(before) = piece.checked_sub(1) {
                pieces[before].is_continued = start == end && piece < places.len();
                pieces[before].least_size =
                    if *rounds < EXACT_ROUNDS { 0 } else { fragments[places[before].0].size };
            }
        }

        let (context, is_naked) = (&of(places[0].0).block.context, self.func.frame.naked);
        let result = inline::assemble(context, pieces, is_naked, *near_pools).or_else(|problem| {
            let is_new = !std::mem::replace(near_pools, true);
            is_new
                .then(|| inline::assemble(context, pieces, is_naked, true).ok())
                .flatten()
                .ok_or(problem)
        });
        let result = result.map_err(|problem| blame(problem.piece, &problem.message))?;
        if *rounds == MOST_ROUNDS {
            return Err(blame(0, "its size does not settle"));
        }
        let mut is_resized = false;
        for (&(index, _), range) in places.iter().zip(&result.inline.ranges) {
            is_resized |= std::mem::replace(&mut fragments[index].size, range.len() as u32)
                != range.len() as u32;
        }
        *rounds += u32::from(is_resized);
        *assembled = Some(result);
        Ok(is_resized)
    }

    /// Notes a template while sizes are first found, and writes it once they are final.
    pub(super) fn emit_template(&mut self, index: usize, size: u32) -> u32 {
        let start = self.fragments[index].address;
        self.sink.offset = start;
        if self.sink.output.is_none() {
            self.templates.fragments.push((index, self.sink.stack.state));
            return size;
        }
        self.put_piece(self.templates.fragments.partition_point(|it| it.0 < index));
        self.sink.offset - start
    }

    /// Writes the literals that wait for the function's end, and all else that its assembly has.
    pub(super) fn finish_templates(&mut self) {
        self.put_piece(self.templates.fragments.len());
        if let (Some(assembled), Some(output)) =
            (self.templates.assembled.take(), &mut self.sink.output)
        {
            output.code.assembly = Some(Arc::new(assembled.inline));
            self.sink.stack.deepest = self.sink.stack.deepest.max(assembled.deepest);
            self.sink.align_function(assembled.alignment);
        }
    }

    fn put_piece(&mut self, piece: usize) {
        let (Some(assembled), Some(output)) = (&self.templates.assembled, &mut self.sink.output)
        else {
            return;
        };
        let range = assembled.inline.ranges[piece].clone();
        let moved = |offset: u32| offset - range.start + self.sink.offset;
        output.code.bytes.extend(&assembled.bytes[range.start as usize..range.end as usize]);
        let relocs = within(&assembled.relocs, &range, |it| it.offset..it.offset + 1).iter();
        output
            .code
            .relocs
            .extend(relocs.map(|it| Reloc { offset: moved(it.offset), ..it.clone() }));
        output
            .code
            .calls
            .extend_from_slice(within(&assembled.calls, &range, |it| it.offset..it.offset + 1));
        for data in within(&assembled.data, &range, Range::clone) {
            output.add_data(moved(data.start.max(range.start))..moved(data.end.min(range.end)));
        }
        for line in self.templates.pieces[piece].listed().chain(&assembled.added[piece]) {
            output.line(format_args!("{}", line.text));
        }
        self.sink.offset += range.len() as u32;
    }
}

/// Of things in the order of their places, those that overlap `range`.
fn within<'a, T>(all: &'a [T], range: &Range<u32>, place: impl Fn(&T) -> Range<u32>) -> &'a [T] {
    let rest = &all[all.partition_point(|it| place(it).end <= range.start)..];
    &rest[..rest.partition_point(|it| place(it).start < range.end && !range.is_empty())]
}
