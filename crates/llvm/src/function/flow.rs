//! A function's control-flow graph, and which of its blocks seldom run.

use super::Builtin;
use super::in_bounds::{Derivation, derivations};
use crate::ast::{Attribute, BlockId, Body, LocalId, Operation, Position, Tail, TerminatorKind};
use crate::error::{Diag, Result};
use crate::symbols::Unit;
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_mcu::analysis::Cfg;

/// An edge is cold when its weight is below one part in this many.
const COLD_ODDS: u64 = 100;

pub struct ControlFlow {
    pub cfg: Cfg<BlockId>,
    /// Only loops need these.
    pub derivations: SecondaryMap<LocalId, Option<Derivation>>,
    /// Whether the function calls the like of `setjmp`.
    pub returns_twice: bool,
    /// Where a `musttail` call is, if there is one.
    pub required_tail_call: Option<Position>,
    /// The blocks that trap before they reach their terminator.
    trapping: EntitySet<BlockId>,
    cold: EntitySet<BlockId>,
}

fn successors<'b>(body: &'b Body<'_>, trapping: &EntitySet<BlockId>, of: BlockId) -> &'b [BlockId] {
    if trapping.contains(of) { &[] } else { &body.blocks[of].terminator.targets }
}

impl ControlFlow {
    pub fn new(unit: &Unit<'_>, body: &Body<'_>) -> Result<Self> {
        let (mut trapping, mut cold) = (EntitySet::new(), EntitySet::new());
        let (mut returns_twice, mut required_tail_call) = (false, None);
        for (id, block) in body.blocks.iter() {
            if block.terminator.targets.contains(&BlockId::ENTRY) {
                return Err(Diag::new("nothing may branch to the entry block").at(block.end.offset));
            }
            let mut is_cold = matches!(block.terminator.kind, TerminatorKind::Unreachable);
            for instruction in body.instructions(id) {
                let Operation::Call(call) = &instruction.operation else { continue };
                for attribute in unit.call_attributes(call) {
                    is_cold |= *attribute == Attribute::Cold;
                    returns_twice |= *attribute == Attribute::ReturnsTwice;
                }
                if call.tail == Tail::Must {
                    required_tail_call = Some(instruction.place);
                }
                if let Some((Builtin::Trap, _)) = unit.builtin(instruction) {
                    trapping.insert(id);
                }
            }
            if is_cold {
                cold.insert(id);
            }
        }
        let cfg = Cfg::new(body.blocks.len(), |of| successors(body, &trapping, of).iter().copied());
        let derivations =
            if cfg.loops.is_empty() { SecondaryMap::new() } else { derivations(body) };
        let mut flow = Self { cfg, derivations, returns_twice, required_tail_call, trapping, cold };
        flow.spread_cold(unit, body);
        Ok(flow)
    }

    pub fn successors<'b>(&self, body: &'b Body<'_>, block: BlockId) -> &'b [BlockId] {
        successors(body, &self.trapping, block)
    }

    pub fn is_cold(&self, block: BlockId) -> bool {
        self.cold.contains(block)
    }

    /// A block is cold if it only leads to cold blocks, or if only cold edges lead to it.
    fn spread_cold(&mut self, unit: &Unit<'_>, body: &Body<'_>) {
        for &block in self.cfg.order.iter().rev() {
            let successors = self.successors(body, block);
            if !successors.is_empty() && successors.iter().all(|&next| self.cold.contains(next)) {
                self.cold.insert(block);
            }
        }
        // Where everything is cold, nothing is colder than the rest.
        if self.cold.contains(BlockId::ENTRY) {
            self.cold.clear();
        }
        let mut warm = EntitySet::with_capacity(body.blocks.len());
        warm.insert(BlockId::ENTRY);
        for &block in &self.cfg.order {
            if !warm.contains(block) || self.cold.contains(block) {
                self.cold.insert(block);
                continue;
            }
            let weights =
                body.blocks[block].profile.and_then(|node| unit.ir.branch_weights.get(&node));
            let weights = weights.map_or(&[][..], Vec::as_slice);
            let most = weights.iter().copied().max().map_or(0, u64::from);
            for (index, &next) in self.successors(body, block).iter().enumerate() {
                let is_rare =
                    weights.get(index).is_some_and(|&weight| u64::from(weight) * COLD_ODDS < most);
                // However seldom a loop is left, what follows it runs as often as what came before.
                let leaves_loop =
                    self.cfg.innermost_loop(block).is_some_and(|lp| !self.cfg.in_loop(next, lp));
                if !is_rare || leaves_loop {
                    warm.insert(next);
                }
            }
        }
    }
}
