//! What ranges allow: fewer branches and traps, and shifts and divisions without their edge cases.

use super::ValueRanges;
use crate::analysis::SsaGraph;
use crate::ext::{Extensions, Intrinsic, Unchecked};
use cranelift_codegen::ir::{BlockCall, Function, Inst, InstBuilder, InstructionData, Opcode};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Folds {
    /// The branches that can go only one way. What lies the other way was not analysed.
    pub constant_branches: Vec<(Inst, BlockCall)>,
    /// The conditional traps that never trap.
    pub(super) redundant_traps: Vec<Inst>,
    /// The shifts and divisions that never meet an edge case.
    pub(super) unchecked: Vec<(Inst, Unchecked)>,
}

impl Folds {
    pub fn apply_to_branches(&self, func: &mut Function) {
        for &(inst, destination) in &self.constant_branches {
            func.dfg.insts[inst] = InstructionData::Jump { opcode: Opcode::Jump, destination };
        }
    }

    pub fn apply(&self, func: &mut Function) {
        self.apply_with(func, &mut Extensions::default());
    }

    /// Enters the intrinsics that it imports in `declared`.
    pub(crate) fn apply_with(&self, func: &mut Function, declared: &mut Extensions) {
        self.apply_to_branches(func);
        self.redundant_traps.iter().for_each(|&inst| func.layout.remove_inst(inst));
        let mut imports = FxHashMap::default();
        for &(inst, operation) in &self.unchecked {
            let arguments = [0, 1].map(|index| func.dfg.inst_args(inst)[index]);
            let types = arguments.map(|value| func.dfg.value_type(value));
            let import =
                || declared.import(func, Intrinsic::Unchecked(operation), &types, &types[..1]);
            let callee = *imports.entry((operation, types)).or_insert_with(import);
            func.replace(inst).call(callee, &arguments);
        }
    }
}

/// Simplifies a function by its ranges, unless its control flow is beyond the analysis.
pub(crate) fn run(func: &mut Function, declared: &mut Extensions) {
    if func.layout.entry_block().is_none() || !func.dfg.exception_tables.is_empty() {
        return;
    }
    func.dfg.resolve_all_aliases();
    let graph = SsaGraph::new(func);
    if graph.cfg.is_reducible {
        let folds = ValueRanges::compute(&graph, &[], |_, (), _, _| {}).0.folds;
        folds.apply_with(func, declared);
    }
}
