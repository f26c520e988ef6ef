//! Making a failing case small.
//!
//! Instructions are replaced with the values that they had, or with their operands, and branches
//! with jumps. A change is kept if the case still fails in the same way.

use super::case::Case;
use super::generate::constant;
use super::image::{self, Failure};
use super::oracle::{self, bits};
use anyhow::Result;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};
use cranelift_codegen::settings::{self, Flags};
use cranelift_codegen::{Context, verify_function};
use cranelift_mcu::Target;
use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

/// A second place for the interpreter's stack, beyond all that a case uses of the first.
const MOVED_STACK: usize = 0x1_2340;

#[derive(Clone, Copy)]
enum Edit {
    /// Always take this successor.
    Jump(usize),
    /// Remove the instruction, and use the first values that it gave.
    Fold,
    /// Use this operand in place of the result.
    Forward(usize),
}

struct Shrinker<'a> {
    target: &'a Target,
    case: Case,
    failure: Failure,
}

/// The smallest form of `case` that was found, and how that fails.
pub(super) fn shrink(target: &Target, case: &Case, failure: Failure) -> Result<(Case, Failure)> {
    let mut shrinker = Shrinker { target, case: case.clone(), failure };
    for run in &case.runs {
        if shrinker.adopt(Case { runs: vec![run.clone()], ..case.clone() })? {
            break;
        }
    }
    // A case that fails only among others stays as it is.
    let mut progress = shrinker.case.runs.len() == 1;
    while std::mem::take(&mut progress) {
        use Edit::*;
        for (edit, stride) in [
            (Jump(0), 1),
            (Jump(1), 1),
            (Fold, 16),
            (Fold, 4),
            (Fold, 1),
            (Forward(0), 1),
            (Forward(1), 1),
        ] {
            progress |= shrinker.sweep(edit, stride)?;
        }
    }
    Ok((shrinker.case, shrinker.failure))
}

impl Shrinker<'_> {
    /// Goes on from `candidate` if it fails in the same way.
    fn adopt(&mut self, candidate: Case) -> Result<bool> {
        if candidate.runs.is_empty() {
            return Ok(false);
        }
        let cases = std::slice::from_ref(&candidate);
        let failure = match image::build(self.target, cases) {
            Ok(image) if matches!(self.failure, Failure::Wrong(_)) => {
                image::check(&image, cases)?.remove(0)
            }
            built => built.err(),
        };
        let Some(failure) =
            failure.filter(|failure| discriminant(failure) == discriminant(&self.failure))
        else {
            return Ok(false);
        };
        (self.case, self.failure) = (candidate, failure);
        Ok(true)
    }

    /// Tries `edit` on `stride` instructions at a time, last first. Tells whether any try was kept.
    fn sweep(&mut self, edit: Edit, stride: usize) -> Result<bool> {
        let mut progress = false;
        for original in self.case.functions.clone().iter().rev() {
            let mut places: Vec<_> = instructions(original).collect();
            places.reverse();
            for places in places.chunks(stride) {
                if let Some(candidate) = self.edited(original, places, edit) {
                    progress |= self.adopt(candidate)?;
                }
            }
        }
        Ok(progress)
    }

    fn edited(&self, original: &Function, places: &[Inst], edit: Edit) -> Option<Case> {
        let arguments = self.case.runs[0].arguments.clone();
        let mut seen = HashMap::new();
        oracle::run(&self.case.functions, &arguments, 0, |func, name, value| {
            if func.name == original.name {
                seen.entry(name).or_insert(bits(value));
            }
        });
        let mut functions = self.case.functions.clone();
        let func = functions.iter_mut().find(|func| func.name == original.name)?;
        if places.iter().filter(|&&inst| apply(func, inst, edit, &seen).is_some()).count() == 0 {
            return None;
        }
        tidy(func)?;
        drop_uncalled(&mut functions);
        // Addresses differ between the interpreter and the target, so none may have become a number,
        // or have got into a result.
        let moved = oracle::run(&functions, &arguments, MOVED_STACK, |_, _, _| {})?;
        let case = Case::new(self.case.seed, functions, [arguments]);
        (case.runs.first()?.expected == moved).then_some(case)
    }
}

fn instructions(func: &Function) -> impl Iterator<Item = Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}

/// Makes the edit, or gives `None` if it does not apply to this instruction.
fn apply(func: &mut Function, inst: Inst, edit: Edit, seen: &HashMap<Value, u128>) -> Option<()> {
    func.layout.inst_block(inst)?;
    let (data, results) = (func.dfg.insts[inst], func.dfg.inst_results(inst).to_vec());
    let is_constant = !data.opcode().is_call()
        && !results.is_empty()
        && func.dfg.inst_args(inst).iter().all(|&arg| is_literal(func, arg));
    let is_literal_pair =
        is_constant && (func.dfg.inst_args(inst).is_empty() || data.opcode() == Opcode::Iconcat);
    let replacements = match edit {
        Edit::Jump(index) => {
            let successors =
                data.branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables);
            let destination = *successors.get(index).filter(|_| data.opcode() != Opcode::Jump)?;
            func.dfg.insts[inst] = InstructionData::Jump { opcode: Opcode::Jump, destination };
            return Some(());
        }
        _ if data.opcode().is_terminator() || data.opcode() == Opcode::FuncAddr => return None,
        Edit::Fold if is_literal_pair => return None,
        Edit::Fold => {
            let mut at = FuncCursor::new(func).at_inst(inst);
            let fold = |result: &Value| {
                let ty = at.func.dfg.value_type(*result);
                constant(&mut at, ty, seen.get(result).copied().unwrap_or(0))
            };
            results.iter().map(fold).collect()
        }
        Edit::Forward(index) => {
            let operand = *func.dfg.inst_args(inst).get(index)?;
            (results.len() == 1 && func.dfg.value_type(operand) == func.dfg.value_type(results[0]))
                .then_some(vec![operand])?
        }
    };
    func.dfg.clear_results(inst);
    func.layout.remove_inst(inst);
    results.into_iter().zip(replacements).for_each(|(old, new)| func.dfg.change_to_alias(old, new));
    func.dfg.resolve_all_aliases();
    Some(())
}

fn is_literal(func: &Function, value: Value) -> bool {
    func.dfg
        .value_def(value)
        .inst()
        .is_some_and(|inst| func.dfg.insts[inst].opcode() == Opcode::Iconst)
}

/// Removes what is unreachable or unused, or gives `None` if what is left is not valid.
fn tidy(func: &mut Function) -> Option<()> {
    let flags = Flags::new(settings::builder());
    let mut context = Context::for_function(func.clone());
    context.flowgraph();
    context.eliminate_unreachable_code(&flags).ok()?;
    context.remove_constant_phis(&flags).ok()?;
    *func = context.func;
    func.dfg.resolve_all_aliases();
    loop {
        let used: HashSet<_> =
            instructions(func).flat_map(|inst| func.dfg.inst_values(inst)).collect();
        let is_dead = |&inst: &Inst| {
            let (opcode, results) = (func.dfg.insts[inst].opcode(), func.dfg.inst_results(inst));
            let has_effects =
                opcode.is_call() || opcode.can_store() || opcode.can_trap() || results.is_empty();
            !has_effects && !results.iter().any(|result| used.contains(result))
        };
        let dead: Vec<_> = instructions(func).filter(is_dead).collect();
        if dead.is_empty() {
            return verify_function(func, &flags).ok();
        }
        dead.into_iter().for_each(|inst| func.layout.remove_inst(inst));
    }
}

fn drop_uncalled(functions: &mut Vec<Function>) {
    for index in (0..functions.len() - 1).rev() {
        let name = functions[index].name.to_string();
        let refers = |func: &Function| {
            instructions(func).any(|inst| match func.dfg.insts[inst] {
                InstructionData::Call { func_ref, .. }
                | InstructionData::FuncAddr { func_ref, .. } => {
                    func.dfg.ext_funcs[func_ref].name.display(None).to_string() == name
                }
                _ => false,
            })
        };
        if !functions.iter().any(refers) {
            functions.remove(index);
        }
    }
}
