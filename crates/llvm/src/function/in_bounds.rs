//! Which object an address stays in, as `getelementptr inbounds` promises.
//!
//! The flag only makes poison, so the promise is passed on at an access, where poison would be
//! undefined behaviour. It bounds the trips of a loop.

use super::Builder;
use crate::ast::{self, BlockId, Body, LocalId, Operand, Operation};
use crate::error::Result;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::Value;
use cranelift_mcu::analysis::Loop;
use cranelift_mcu::ext::Intrinsic;
use smallvec::{SmallVec, smallvec};

/// The most pointers that one search looks at.
const EFFORT: usize = 24;

/// How a pointer comes from others in the same object.
#[derive(Clone, Copy)]
pub enum Derivation {
    Step(ast::Value),
    /// By its index in its block.
    Phi(BlockId, u32),
}

pub fn derivations(body: &Body<'_>) -> SecondaryMap<LocalId, Option<Derivation>> {
    let mut derivations = SecondaryMap::with_capacity(body.uses.len());
    for instruction in body.instructions.iter().filter(|instruction| instruction.in_bounds) {
        if let (Some(result), Operation::GetElementPtr(_, base, _)) =
            (instruction.result, &instruction.operation)
        {
            derivations[result] = Some(Derivation::Step(base.value));
        }
    }
    for (id, block) in &body.blocks {
        for (phi, index) in block.phis.iter().zip(0..) {
            derivations[phi.result] = Some(Derivation::Phi(id, index));
        }
    }
    derivations
}

impl Builder<'_> {
    /// `address`, with the promise that it stays in one object throughout its loop, if it does.
    pub(super) fn in_bounds(&mut self, pointer: Operand, address: Value) -> Result<Value> {
        let lp = self.flow.cfg.innermost_loop(self.current);
        let Some(base) = lp.and_then(|lp| self.invariant_base(pointer.value, lp)) else {
            return Ok(address);
        };
        let base = self.value(Operand { value: base, ..pointer })?;
        Ok(self.intrinsic_value(Intrinsic::InBounds, &[base, address], self.word))
    }

    /// The one pointer from before a loop that a pointer made in the loop derives from.
    fn invariant_base(&self, pointer: ast::Value, lp: Loop) -> Option<ast::Value> {
        let cfg = &self.flow.cfg;
        let local = |value| if let ast::Value::Local(local) = value { Some(local) } else { None };
        let is_invariant = |value| {
            let header = cfg.loops[lp].header;
            let is_above = |block| block != header && cfg.dominates(block, header);
            local(value).is_none_or(|it| self.definitions[it].is_some_and(|it| is_above(it.block)))
        };
        if is_invariant(pointer) {
            return None;
        }
        let (mut seen, mut base): (SmallVec<[_; 8]>, _) = (smallvec![pointer], None);
        for next in 0..EFFORT {
            let Some(&value) = seen.get(next) else { return base };
            let mut follow = |source| seen.extend((!seen.contains(&source)).then_some(source));
            match local(value).and_then(|local| self.flow.derivations[local]) {
                Some(Derivation::Step(source)) => follow(source),
                Some(Derivation::Phi(block, index)) if cfg.in_loop(block, lp) => {
                    let incoming = &self.source.body.blocks[block].phis[index as usize].incoming;
                    (incoming.len() <= EFFORT).then_some(())?;
                    incoming.iter().for_each(|&(_, source)| follow(source));
                }
                _ if base.is_none() && is_invariant(value) => base = Some(value),
                _ => return None,
            }
        }
        None
    }
}
