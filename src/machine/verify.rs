//! Checks finished machine code.

use super::{Constraint, Exit, Function, Inst, Liveness, Pseudo, Reg};

/// Says what is wrong, if anything is.
pub fn verify<I: Inst>(func: &mut Function<I>) -> Result<(), String> {
    for &block in &func.order {
        let data = &mut func.blocks[block];
        let shape_is_right = match &data.exit {
            Exit::Goto => data.succs.len() == 1,
            Exit::Branch(_) => data.succs.len() == 2,
            Exit::Switch(table) => table.iter().all(|&succ| (succ as usize) < data.succs.len()),
            Exit::Catch => data.items.last().is_some_and(|item| item.inst.has_handlers()),
            Exit::Leave => data.succs.is_empty(),
        };
        if !shape_is_right {
            return Err(format!("{block} has the wrong successors"));
        }
        for item in &mut data.items {
            let (mut sound, mut previous) = (true, None::<Reg>);
            item.inst.for_operands(|reg, constraint| {
                sound &= reg
                    .as_real()
                    .is_some_and(|real| constraint.fixed().is_none_or(|place| place == real));
                sound &= constraint != Constraint::TiedDef || previous == Some(*reg);
                previous = Some(*reg);
            });
            if !sound {
                return Err(format!("{:?} in {block} has an operand out of place", item.inst));
            }
        }
    }
    // No call keeps the flags, and no caller sets them.
    let liveness = Liveness::new(func);
    if !liveness.at_entry(func.order[0]).flags.is_empty() {
        return Err("the flags are read before they are set".into());
    }
    let mut after = Vec::new();
    for &block in &func.order {
        liveness.after_each(&mut func.blocks[block], &mut after);
        let mut items = func.blocks[block].items.iter().zip(&after);
        if items.any(|(item, live)| {
            matches!(item.inst.as_pseudo(), Some(Pseudo::Call(_))) && !live.flags.is_empty()
        }) {
            return Err(format!("the flags are live across a call in {block}"));
        }
    }
    Ok(())
}
