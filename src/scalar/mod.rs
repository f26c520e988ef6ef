//! Passes over one function's CLIF, for front ends that bring no optimiser.
//!
//! They do what has to come before inlining, or before a type is split into words. The passes over
//! the word-level IR do the rest, for every input alike.

mod cfg;
mod constants;
pub mod cost;
mod dce;
mod duplicate;
mod memory;
mod pointers;
mod redundancy;
mod rotate;
mod slot_sharing;
mod slots;
mod ssa;
mod unroll;
mod widen;

pub use constants::{Constant, ConstantData};
pub use memory::integer;

use crate::analysis::value_ranges::alias_trivial_phis;
use crate::ext::{Extensions, Intrinsic};
use crate::target::model::TargetModel;
use crate::tracking::Tracker;
use cranelift_codegen::ir::{
    Function, Inst, InstructionData, Signature, StackSlot, UserExternalName,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// How often folding may uncover more to fold.
const ROUNDS: usize = 4;

/// What is known of the rest of a module.
#[derive(Default)]
pub struct Facts {
    pub constants: FxHashMap<UserExternalName, ConstantData>,
    /// The objects that are not writable.
    pub read_only_data: FxHashSet<UserExternalName>,
    /// The objects that have one name.
    pub private_data: FxHashSet<UserExternalName>,
    pub summaries: FxHashMap<UserExternalName, (Signature, pointers::Summary)>,
}

/// A function, and what the passes need to know about it.
pub struct Body<'a> {
    pub func: &'a mut Function,
    pub extensions: &'a mut Extensions,
    pub tracker: Option<&'a mut Tracker>,
    pub model: &'a TargetModel,
    pub facts: &'a Facts,
}

impl Body<'_> {
    /// The analyses know no exceptional edges.
    pub fn is_analysable(&self) -> bool {
        self.func.dfg.exception_tables.is_empty() && self.func.layout.entry_block().is_some()
    }

    /// Folds constants and branches, and removes what is then dead.
    pub fn simplify(&mut self) {
        if !self.is_analysable() {
            return self.resolve_aliases();
        }
        ssa::unshare_tables(self.func);
        for round in 1..=ROUNDS {
            self.remove_trivial_phis();
            if self.fold_constants() && round < ROUNDS {
                continue;
            }
            let promoted = self.promote_slots();
            self.remove_trivial_phis();
            self.remove_dead_code();
            self.merge_blocks(false);
            if !(round < ROUNDS && self.thread_jumps() || promoted) {
                break;
            }
        }
    }

    pub fn estimator(&self) -> cost::Estimator<'_> {
        cost::Estimator { func: self.func, extensions: self.extensions, model: self.model }
    }

    /// Says whether there were any.
    fn finish_copies(&mut self, mut duplicator: duplicate::Duplicator) -> bool {
        let any = !duplicator.instructions.is_empty();
        if let Some(tracker) = &mut self.tracker {
            let copied: FxHashSet<_> = duplicator.values.iter().map(|pair| pair[0]).collect();
            tracker.update(self.func);
            tracker.forget_values(|value| copied.contains(&value));
            duplicator.instructions.iter().for_each(|&[inst, copy]| tracker.place_at(copy, inst));
        }
        if any {
            duplicator.finish(self.func);
            self.resolve_aliases();
        }
        any
    }

    fn remove_trivial_phis(&mut self) {
        alias_trivial_phis(self.func);
        self.resolve_aliases();
    }

    fn resolve_aliases(&mut self) {
        self.tracker.iter_mut().for_each(|tracker| tracker.update(self.func));
        self.func.dfg.resolve_all_aliases();
    }

    fn forget_slot(&mut self, slot: StackSlot) {
        self.tracker.iter_mut().for_each(|tracker| tracker.forget_slot(slot));
    }

    fn intrinsic(&self, inst: Inst) -> Option<&Intrinsic> {
        intrinsic(self.func, self.extensions, inst)
    }
}

/// The intrinsic that an instruction calls.
pub fn intrinsic<'a>(func: &Function, known: &'a Extensions, inst: Inst) -> Option<&'a Intrinsic> {
    let InstructionData::Call { func_ref, .. } = func.dfg.insts[inst] else { return None };
    known.intrinsics[func_ref].as_ref()
}

pub fn instructions(func: &Function) -> impl Iterator<Item = Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}
