//! Who is right, where we and llvm-mc differ.

use super::tools::{Tool, assemble};
use super::{Cpu, bytes};

#[derive(Debug, Default)]
pub struct Verdicts {
    /// The same bytes as llvm-mc's.
    pub same: usize,
    pub both_refuse: usize,
    /// llvm-mc does not know the spelling, and GNU as makes the same bytes of it.
    pub as_gnu: usize,
    /// llvm-mc takes what is unpredictable, or what GNU as does not take either.
    pub stricter: usize,
    /// See [`is_known`].
    pub known: usize,
}

/// What both tools take and we refuse on purpose: how the mnemonic starts, and part of our message.
const REFUSED: &[(&[&str], &str)] = &[
    // They cut a distance down to the bits that there are.
    (&["b", "ldc", "stc"], "not aligned for it"),
    (&["bl"], "cannot encode"),
    // They let Cortex-M name what it does not have.
    (&["cps", "mov", "vmrs", "vmsr"], "needs the A or R profile"),
    (&["mrs", "msr"], "needs Armv8-M"),
    // They let `fldmx` go past d15.
    (&["fldm", "fstm"], "cannot encode"),
    // A32's vector instructions have no bits for a condition.
    (&["vaddl", "vsubl", "vmovl"], "cannot have a condition"),
    // They look for a vector constant among other types of lane.
    (&["vmov.i", "vmvn.i"], "cannot encode"),
];

/// The differences that are meant.
fn is_known(case: &str, ours: &Result<Vec<u8>, String>, llvm_accepts: bool) -> bool {
    let last = case.rsplit("; ").next().unwrap().replace(" ,", ",");
    let starts = |names: &[&str]| names.iter().any(|name| last.starts_with(name));
    match ours {
        Err(problem) => REFUSED.iter().any(|(names, part)| starts(names) && problem.contains(part)),
        // llvm-mc makes an unpredictable instruction of `sub` from pc and of `push {sp}`, and
        // drops a rotation that is spelled out in an addition to pc.
        Ok(_) if llvm_accepts => {
            starts(&["sub"]) && last.contains(", pc, #")
                || starts(&["push"]) && last.ends_with("{sp}")
                || starts(&["add"]) && last.contains(" pc, #") && last.matches('#').count() == 2
        }
        // It takes only some of the negative constants that `statements` checks, and GNU as has no
        // negative zero. Neither lets the number of `csdb` have a condition, nor a shifted operand
        // follow `add.w` with one register.
        Ok(_) => {
            starts(&["add", "sub"]) && (last.contains("#-") || last.contains("#42949"))
                || starts(&["add", "sub"])
                    && last.contains(".w ")
                    && last.matches(',').count() == 2
                    && [" ls", " as", " ro", " rr"].iter().any(|shift| last.contains(shift))
                || last.ends_with("#-0]")
                || starts(&["hint"]) && last.ends_with("#20")
        }
    }
}

/// Whether we refuse a statement only because the table has nothing like it.
fn is_missing(problem: &str) -> bool {
    ["unknown instruction", "is not in", "no form with"].iter().any(|part| problem.contains(part))
}

impl Verdicts {
    /// Counts the cases, and adds a line to `faults` for each that we get wrong.
    pub fn judge(
        &mut self,
        cpu: Cpu,
        cases: &[&str],
        faults: &mut Vec<String>,
    ) -> Vec<Result<Vec<u8>, String>> {
        let features = cpu.features();
        let ours: Vec<_> = cases.iter().map(|case| bytes(&features, case)).collect();
        let llvm: Vec<_> =
            assemble(Tool::Llvm, cpu, cases).into_iter().map(|it| Some(it?.bytes)).collect();
        let (agreed, disputed): (Vec<_>, Vec<_>) =
            (0..cases.len()).partition(|&index| ours[index].as_ref().ok() == llvm[index].as_ref());
        let same = agreed.iter().filter(|&&index| ours[index].is_ok()).count();
        self.same += same;
        self.both_refuse += agreed.len() - same;

        let texts: Vec<_> = disputed.iter().map(|&index| cases[index]).collect();
        for (index, gnu) in disputed.into_iter().zip(assemble(Tool::Gnu, cpu, &texts)) {
            let (case, ours, llvm) = (cases[index], &ours[index], &llvm[index]);
            match (ours, llvm, &gnu) {
                (Ok(ours), None, Some(gnu)) if gnu.bytes == *ours => self.as_gnu += 1,
                (Err(problem), _, None) if !is_missing(problem) => self.stricter += 1,
                (Err(problem), _, Some(gnu))
                    if gnu.has_warning && !is_missing(problem)
                        || problem.contains("unpredictable") =>
                {
                    self.stricter += 1
                }
                _ if is_known(case, ours, llvm.is_some()) => self.known += 1,
                _ => faults.push(format!(
                    "{} {}: `{case}`: ours {ours:02x?}, theirs {llvm:02x?} GNU {:02x?}",
                    cpu.1,
                    features.thumb,
                    gnu.map(|it| it.bytes)
                )),
            }
        }
        ours
    }
}
