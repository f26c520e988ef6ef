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

/// The differences that are meant.
fn is_known(case: &str, ours: &Result<Vec<u8>, String>, llvm_accepts: bool) -> bool {
    let last = case.rsplit("; ").next().unwrap().replace(" ,", ",");
    let starts = |names: &[&str]| names.iter().any(|name| last.starts_with(name));
    match ours {
        Err(problem) => {
            // Both tools drop the low bit of a distance, let Cortex-M name registers that it does
            // not have, let `fldmx` go past d15, and take a condition on A32's `vaddl` and `vsubl`.
            starts(&["b"]) && last.ends_with(['1', '3', '5', '7', '9'])
                || starts(&["blx"])
                    && last.ends_with(['2', '6', '0', '4', '8'])
                    && problem.contains("encode")
                || problem.contains("needs the A or R profile")
                || starts(&["mrs", "msr"]) && problem.contains("needs Armv8-M")
                || starts(&["vaddl", "vsubl"]) && problem.contains("cannot have a condition")
                || starts(&["fldm", "fstm"]) && problem.contains("cannot encode")
        }
        // It makes an unpredictable instruction of `sub` from pc and of `push {sp}`, and drops a
        // rotation that is spelled out in an addition to pc.
        Ok(_) if llvm_accepts => {
            starts(&["sub", "add"])
                && last.contains(", pc, #")
                && (starts(&["sub"]) || last.matches('#').count() == 2)
                || starts(&["push"]) && last.ends_with("{sp}")
        }
        // It takes only some of the negative constants that `statements` checks.
        Ok(_) => starts(&["add", "sub"]) && (last.contains("#-") || last.contains("#42949")),
    }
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
                (Err(_), _, None) => self.stricter += 1,
                (Err(problem), _, Some(gnu))
                    if gnu.has_warning || problem.contains("unpredictable") =>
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
