//! Builds the tree of the scopes that have code, and the line table that goes with it.

use super::Row;
use super::values::Finder;
use crate::debug::{Line, Located, LocatedScope, LocationList, Scope, ScopeId, SourcePosition};
use crate::layout::Emit;
use crate::tracking::{Frame, Point};
use rustc_hash::FxHashMap;

/// A scope of one of the tracker's frames.
type Key = (usize, ScopeId);

struct Tree<'a> {
    frames: &'a [Frame],
    indices: FxHashMap<Key, usize>,
    scopes: Vec<LocatedScope>,
    /// The rows within each scope.
    rows: Vec<Vec<usize>>,
}

pub fn locate<B: Emit>(finder: &Finder<'_, B>, rows: &[Row]) -> Located {
    let frames = &finder.tracked.tracker.frames;
    let (indices, scopes, members) = Default::default();
    let mut tree = Tree { frames, indices, scopes, rows: members };
    let mut scope = tree.index((0, crate::debug::FunctionInfo::OUTERMOST));
    let start = frames[0].timeline.start.expect("a function with scopes has a start");
    let mut lines = vec![Line { offset: 0, position: start, ends_prologue: false }];
    for (index, row) in rows.iter().enumerate() {
        if let Some((own, position)) = tree.place(&finder.points(row)).filter(|_| !row.is_prologue)
        {
            scope = own;
            if lines.last().is_some_and(|last| last.position != position) {
                let ends_prologue = position.line > 0 && lines.iter().all(|it| !it.ends_prologue);
                lines.push(Line { offset: row.range.start, position, ends_prologue });
            }
        }
        for scope in tree.ancestors(scope).collect::<Vec<_>>() {
            tree.rows[scope].push(index);
            match tree.scopes[scope].ranges.last_mut() {
                Some(last) if last.end == row.range.start => last.end = row.range.end,
                _ => tree.scopes[scope].ranges.push(row.range.clone()),
            }
        }
    }

    for (number, frame) in frames.iter().enumerate() {
        for (id, variable) in &frame.timeline.variables {
            let Some(&scope) = tree.indices.get(&(number, variable.scope)) else { continue };
            let list = match finder.follow(number, id, rows, &tree.rows[scope]) {
                (mut ranges, true) => LocationList::Always(ranges.pop().unwrap_or_default().1),
                (ranges, false) => LocationList::Within(ranges),
            };
            tree.scopes[scope].variables.push((variable.clone(), list));
        }
    }
    Located { lines, scopes: tree.scopes }
}

impl Tree<'_> {
    fn source(&self, point: Point) -> Option<(Key, SourcePosition)> {
        let (scope, position) = self.frames[point.frame].timeline.places[point.moment as usize]?;
        Some(((point.frame, scope), position))
    }

    /// The innermost scope that holds all of `points`. Unless they share a line, it has none.
    fn place(&mut self, points: &[Point]) -> Option<(usize, SourcePosition)> {
        let mut common: Option<(usize, SourcePosition)> = None;
        for &point in points {
            let (key, position) = self.source(point)?;
            let scope = self.index(key);
            common = Some(common.map_or((scope, position), |(other, known)| {
                let mut shared = self.ancestors(scope);
                let shared = shared.find(|&it| self.ancestors(other).any(|other| other == it));
                let is_one_line = (known.file, known.line) == (position.file, position.line);
                let line = if is_one_line && scope == other { known.line } else { 0 };
                (shared.unwrap_or(0), SourcePosition { line, column: 0, ..known })
            }));
        }
        common
    }

    fn ancestors(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |&it| (it > 0).then(|| self.scopes[it].parent))
    }

    /// A scope without its parent's index, and that parent.
    fn describe(&self, (frame, id): Key) -> (LocatedScope, Option<Key>) {
        let Frame { timeline, call, .. } = &self.frames[frame];
        let (function, call, parent) = match timeline.scopes[id] {
            Scope::Block(parent) => (None, None, Some((frame, parent))),
            Scope::Inlined { parent, callee, call } => {
                (Some(callee), Some(call), Some((frame, parent)))
            }
            Scope::Function(entry) => {
                let source = call.and_then(|call| self.source(call));
                let outermost =
                    call.map(|call| (call.frame, crate::debug::FunctionInfo::OUTERMOST));
                (Some(entry), source.map(|it| it.1), source.map(|it| it.0).or(outermost))
            }
        };
        (LocatedScope { function, call, ..LocatedScope::default() }, parent)
    }

    /// Adds the scope, and those that it is in, if they are new.
    fn index(&mut self, key: Key) -> usize {
        let (mut new, mut next) = (Vec::new(), Some(key));
        while let Some(key) = next.filter(|key| !self.indices.contains_key(key)) {
            let (scope, parent) = self.describe(key);
            new.push((key, scope));
            next = parent;
        }
        let mut parent = next.map_or(0, |key| self.indices[&key]);
        for (key, scope) in new.into_iter().rev() {
            self.scopes.push(LocatedScope { parent, ..scope });
            self.rows.push(Vec::new());
            parent = self.scopes.len() - 1;
            self.indices.insert(key, parent);
        }
        parent
    }
}
