//! Drops a copy of the pinned register that shortens fewer than two of the instructions that read it.
//! ```text
//! mov r3, r9            =>  add.w r7, r12, r9
//! add.w r7, r12, r3
//! ```

use super::Editor;
use crate::isa::arm32::regs::{PINNED, is_low};
use crate::machine::{Constraint, Inst as _, Reg};
use smallvec::SmallVec;

pub fn fold(code: &mut Editor) {
    for at in 0..code.lines.len() {
        let copy = code.inst(at).and_then(|inst| inst.as_copy());
        if let Some((copy, _)) = copy.filter(|&(_, source)| source == PINNED.into())
            && let Some(readers) = readers(code, at, copy)
        {
            code.delete(at);
            for reader in readers {
                let mut inst = code.inst(reader).expect("it reads the copy").clone();
                inst.for_operands(|reg, constraint| {
                    if *reg == copy && constraint == Constraint::Use {
                        *reg = PINNED.into();
                    }
                });
                code.replace(reader, inst);
            }
        }
    }
}

/// All the lines that read the copy, if they are near and it does not pay for itself.
fn readers(code: &Editor, at: usize, copy: Reg) -> Option<SmallVec<[usize; 4]>> {
    let (mut readers, mut shortened, real) = (SmallVec::new(), 0, copy.as_real()?);
    for next in code.following(at) {
        let line = &code.lines[next];
        if line.reads.regs.contains(real) {
            let (mut is_free, mut all_low) = (true, true);
            code.inst(next)?.clone().for_operands(|reg, constraint| {
                is_free &= *reg != copy || constraint.is_def() || constraint == Constraint::Use;
                all_low &= is_low(*reg);
            });
            shortened += usize::from(all_low);
            (is_free && shortened < 2).then(|| readers.push(next))?;
        }
        if line.writes.regs.contains(real) || !line.after.regs.contains(real) {
            return Some(readers);
        }
        (!line.writes.regs.contains(PINNED)).then_some(())?;
    }
    None
}
