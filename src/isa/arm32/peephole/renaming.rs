//! Moves a value that lives within one block to another register.

use super::Editor;
use crate::isa::arm32::inst::Inst;
use crate::machine::{Constraint, Inst as _, PhysReg, RegSet};
use std::ops::RangeInclusive;

impl Editor {
    /// The line at which the value that `from` puts in `reg` ends, if that is near.
    pub(super) fn last_use(&self, from: usize, reg: PhysReg) -> Option<usize> {
        self.following(from).find(|&line| {
            !self.lines[line].after.regs.contains(reg) || self.lines[line].writes.regs.contains(reg)
        })
    }

    /// The registers that are live or named anywhere in `lines`.
    pub(super) fn busy(&self, lines: RangeInclusive<usize>) -> RegSet {
        self.lines[lines].iter().fold(RegSet::EMPTY, |busy, line| {
            busy | line.after.regs | line.reads.regs | line.writes.regs
        })
    }

    /// The instructions of `lines`, if the first can write `new` for `old`, and the others read it.
    pub(super) fn renamed(
        &self,
        lines: RangeInclusive<usize>,
        old: PhysReg,
        new: PhysReg,
    ) -> Option<Vec<(usize, Inst)>> {
        let from = *lines.start();
        let change = |(line, inst): (usize, &Inst)| {
            let (mut inst, mut is_free) = (inst.clone(), true);
            inst.for_operands(|reg, constraint| {
                if *reg == old.into() && constraint.is_def() == (line == from) {
                    is_free &= matches!(
                        constraint,
                        Constraint::Use | Constraint::UseAnywhere | Constraint::Def
                    );
                    *reg = new.into();
                }
            });
            // Some instructions name registers by number, and an IT block's inputs may be its own.
            let is_stale = line > from && inst.reads_and_writes().0.contains(old)
                || matches!(inst, Inst::IfThen { .. });
            (is_free && !is_stale).then_some((line, inst))
        };
        lines.filter_map(|line| Some((line, self.inst(line)?))).map(change).collect()
    }

    /// Makes the changes of [`Self::renamed`], or none.
    pub(super) fn rename(
        &mut self,
        lines: RangeInclusive<usize>,
        old: PhysReg,
        new: PhysReg,
    ) -> Option<()> {
        let changes = self.renamed(lines.clone(), old, new)?;
        changes.into_iter().for_each(|(line, inst)| self.replace(line, inst));
        self.keep_live(*lines.start()..*lines.end(), new.into());
        Some(())
    }
}
