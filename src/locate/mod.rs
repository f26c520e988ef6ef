//! Finds where each variable is in the finished code.
//!
//! An instruction shows the variables as they are at its own point of the source, which
//! [`crate::tracking`] knows in terms of values. [`holdings`] says which places hold those values,
//! and [`values`] puts the two together.

mod holdings;
mod scopes;
mod values;

use crate::code::CompiledFunction;
use crate::debug::{Contents, Held, LabelRange, Term};
use crate::layout::{Emit, Placement};
use crate::machine::Function;
use cranelift_codegen::ir::SourceLoc;
use holdings::Holdings;
use smallvec::SmallVec;
use std::ops::Range;
use std::rc::Rc;
use values::Finder;

/// Bytes of code over which nothing changes for a debugger.
#[derive(Clone)]
struct Row {
    range: Range<u32>,
    /// The instructions of the function that they do the work of. The prologue has none.
    sources: SmallVec<[SourceLoc; 1]>,
    is_prologue: bool,
    holdings: Rc<Holdings>,
}

/// Completes `code`, if `func` has notes. `func` is of no use afterwards.
pub fn run<B: Emit>(
    backend: &B,
    func: &mut Function<B::Inst>,
    placements: &[Placement],
    code: &mut CompiledFunction,
) {
    let Some(notes) = func.notes.take() else { return };
    let bottom = -(code.frame_layout.bottom as i32);
    let rows = holdings::rows(backend, func, &notes, placements, bottom);
    let finder = Finder::new(backend, func, &notes, bottom);
    let timeline = &notes.tracked.tracker.frames[0].timeline;
    let all: Vec<_> = (0..rows.len()).collect();
    for &(label, variable) in &timeline.labels {
        for (range, pieces) in finder.follow(0, variable, &rows, &all).0 {
            if let [piece] = &pieces[..]
                && let Contents::Value(Term::Value(Held::In(place, _))) = piece.contents
            {
                code.value_labels.push(LabelRange { label, range, place });
            }
        }
    }
    if !timeline.scopes.is_empty() {
        code.located = Some(Box::new(scopes::locate(&finder, &rows)));
    }
}
