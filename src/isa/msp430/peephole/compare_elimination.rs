//! Compare elimination: drops a comparison that repeats the one before, or whose answer the operation
//! that made its operand left in the flags. `dec r12; tst r12; jne` gives `dec r12; jne`.

use super::super::inst::{Binary, Cond, Inst, Unary};
use super::super::operand::{Dst, Size, Src};
use super::{Editor, Line, WINDOW};
use crate::machine::{Condition, Exit, FlagSet, Function, Liveness, Reg};
use cranelift_entity::EntityRef;

pub fn run(func: &mut Function<Inst>) {
    let liveness = Liveness::new(func);
    let (preds, mut code) = (func.pred_counts(), Editor::new(func));
    // For each block with one predecessor, the comparison whose flags it starts with.
    let mut inherited: Vec<Option<Inst>> = vec![None; func.blocks.len()];
    for (position, &block) in func.order.iter().enumerate() {
        let data = &mut func.blocks[block];
        let (beyond, next) = (liveness.at_successors(data).flags, func.order.get(position + 1));
        code.start(data, &liveness);
        code.drop_additions_of_zero();
        let known = drop_repeats(&mut code, inherited[block.index()].take());
        let mut kept = true;
        if let Exit::Branch(cond) = &mut data.exit
            && beyond.is_empty()
        {
            // There is no jump for "not negative", so that way must be the one that falls through.
            let falls_to = |succ: usize| data.succs.get(succ) == next;
            let can_test_sign = if *cond == Cond::Lt { !falls_to(0) } else { !falls_to(1) };
            kept = drop_last_test(&mut code, cond, can_test_sign).is_none();
        }
        code.finish(data);
        for succ in data.succs.iter().filter(|succ| kept && preds[succ.index()] == 1) {
            inherited[succ.index()].clone_from(&known);
        }
    }
}

impl Editor {
    /// They are left where an area turned out to start at the stack pointer.
    fn drop_additions_of_zero(&mut self) {
        for place in &mut self.lines {
            place.take_if(|line| {
                matches!(line.item.inst, Inst::Binary(Binary::Add, Size::Word, src, Dst::Modify(..)) if src.as_number() == Some(0)) && line.live.flags.is_empty()
            });
        }
    }
}

/// Drops each comparison that repeats the one before, and gives the one that holds at the end.
fn drop_repeats(code: &mut Editor, mut known: Option<Inst>) -> Option<Inst> {
    for place in &mut code.lines {
        let Some(line) = place else { continue };
        match (&line.item.inst, &known) {
            (inst, Some(known)) if inst == known && line.item.origin.is_plain() => *place = None,
            (inst @ Inst::Binary(op, _, src, _), _)
                if op.only_tests()
                    && line.item.origin.is_plain()
                    && !matches!(src, Src::Next(_)) =>
            {
                known = Some(inst.clone());
            }
            (_, &Some(Inst::Binary(_, _, src, dst)))
                if line.effects.writes_flags.is_empty()
                    && !line.disturbs(src)
                    && !line.disturbs(dst.as_src()) => {}
            _ => known = None,
        }
    }
    known
}

/// Drops the comparison before a branch, if the operation that made its operand set the flags.
fn drop_last_test(code: &mut Editor, cond: &mut Cond, can_test_sign: bool) -> Option<()> {
    let uses_flags =
        |line: &Line| !line.effects.writes_flags.union(line.effects.reads_flags).is_empty();
    let mut lines = code
        .lines
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(index, line)| Some((index, line.as_ref()?)))
        .take(2 * WINDOW);
    let (index, test) = lines.find(|(_, line)| uses_flags(line))?;
    let Inst::Binary(Binary::Cmp, size, Src::Imm(number), tested) = test.item.inst else {
        return None;
    };
    let mut tested = Some(tested.as_src()).filter(|_| test.item.origin.is_plain())?;
    let setter = loop {
        let (_, line) = lines.next()?;
        if uses_flags(line) {
            break line;
        }
        match line.item.inst.as_binary() {
            Some((Binary::Mov, Size::Word, from @ Src::Reg(_), to)) if to.as_src() == tested => {
                tested = from
            }
            _ if line.disturbs(tested) => return None,
            _ => {}
        }
    };
    if let (Inst::SetIf(when, reg), Size::Word, Some(0)) =
        (&setter.item.inst, size, number.as_number())
        && tested == Src::Reg(*reg)
        && matches!(cond, Cond::Eq | Cond::Ne)
    {
        *cond = if *cond == Cond::Ne { *when } else { when.invert() };
        code.lines[index] = None;
        return Some(());
    }
    let (set_size, dst, clears_overflow) = match setter.item.inst {
        Inst::Binary(op, size, _, dst) if op.sets_flags() && !op.only_tests() => {
            (size, dst, op == Binary::And)
        }
        Inst::Unary(op, size, dst) => (size, dst, matches!(op, Unary::Sxt | Unary::Rra)),
        _ => return None,
    };
    let in_register = dst.reg().and_then(Reg::as_real).is_some();
    let extends = set_size == Size::Byte && in_register && matches!(cond, Cond::Eq | Cond::Ne);
    if dst.as_src() != tested
        || setter.effects.writes_flags != FlagSet::ALL
        || !(set_size == size || extends)
        || !setter.item.origin.is_plain()
    {
        return None;
    }
    let decrements = set_size == size
        && matches!(setter.item.inst, Inst::Binary(op, _, src, _) if [(Binary::Add, Some(-1)), (Binary::Sub, Some(1))].contains(&(op, src.as_number())));
    *cond = match (number.as_number()?, *cond) {
        (0, Cond::Eq | Cond::Ne) => *cond,
        (0, Cond::Lt | Cond::Ge) if clears_overflow => *cond,
        (0, Cond::Lt) if can_test_sign => Cond::Negative,
        (0, Cond::Ge) if can_test_sign => Cond::NotNegative,
        // Counting down borrows just when it reaches -1.
        (-1, Cond::Eq) if decrements => Cond::Lo,
        (-1, Cond::Ne) if decrements => Cond::Hs,
        _ => return None,
    };
    code.lines[index] = None;
    Some(())
}
