//! Which values stand for the words of the CLIF values that a debugger wants.
//!
//! A name is no use: it keeps nothing alive, and a value that goes takes its names with it. A pass
//! must tell only if it replaces a value, makes it compute something else, or copies its block.

use super::{Block, Cfg, Function, Value};
use crate::debug::Term;
use cranelift_codegen::ir::{self as clif, SourceLoc};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Says that one part of a CLIF value equals a term.
#[derive(Clone)]
pub struct Name<V = Value> {
    pub of: clif::Value,
    pub part: Part,
    pub term: Term<V>,
    pub region: Option<Region>,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub index: u8,
    pub count: u8,
    /// How many of its bits are specified.
    pub bits: u8,
}

/// The instructions that were in a block, or below it, when a pass copied blocks.
#[derive(Clone)]
pub struct Region {
    graph: Arc<(Arc<Cfg>, FxHashMap<SourceLoc, Block>)>,
    block: Block,
    and_below: bool,
}

impl Region {
    pub fn contains(&self, location: SourceLoc) -> bool {
        let (cfg, blocks) = &*self.graph;
        let is_inside =
            |&block| block == self.block || self.and_below && cfg.dominates(self.block, block);
        blocks.get(&location).is_some_and(is_inside)
    }
}

impl Function {
    /// Moves each name to the value that is equal to its own, and has taken its place.
    pub fn rename(&mut self, replace: impl Fn(Value) -> Value) {
        for name in &mut self.names {
            let term = name.term.substitute(&mut |&it| Some(Term::Value(replace(it))), &|_| None);
            name.term = term.expect("it has no slots");
        }
    }

    /// Drops the names that need more of a value than the bits that `exact` says it still has.
    pub fn forget_names(&mut self, exact: impl Fn(Value) -> u32) {
        self.names.retain(|name| {
            // The bits of a sum or a product depend on no higher ones, but those of a quotient do.
            let bits =
                if matches!(name.term, Term::Value(_)) { name.part.bits.min(32) } else { 32 };
            let mut holds = true;
            name.term.for_values(|&value| holds &= exact(value).trailing_ones() >= bits.into());
            holds
        });
    }

    /// Gives the names of each value to a term that is equal to it, as a second choice.
    pub fn add_names(&mut self, equal: impl Fn(Value) -> Vec<Term<Value>>) {
        for index in 0..self.names.len() {
            if let Term::Value(value) = self.names[index].term {
                let name = self.names[index].clone();
                self.names
                    .extend(equal(value).into_iter().map(|term| Name { term, ..name.clone() }));
            }
        }
    }

    /// For blocks that are about to be `copied`, and so will no longer dominate what they do now.
    /// Their values keep their names only there. Below each successor, the names go to the
    /// parameters that `passed` lists with it.
    pub fn split_names(
        &mut self,
        cfg: &Arc<Cfg>,
        copied: &[Block],
        passed: &FxHashMap<Value, Vec<(Block, Value)>>,
    ) {
        if self.names.is_empty() {
            return;
        }
        let mut blocks = FxHashMap::default();
        for &block in &cfg.order {
            for &inst in &self.blocks[block].insts {
                let known = blocks.entry(self[inst].location).or_insert(block);
                *known = cfg.common_dominator(*known, block);
            }
        }
        let (graph, def_blocks) = (Arc::new((cfg.clone(), blocks)), self.defining_blocks(cfg));
        let region = |block, and_below| Some(Region { graph: graph.clone(), block, and_below });
        let mut is_copied = SecondaryMap::<Block, bool>::new();
        copied.iter().for_each(|&block| is_copied[block] = true);
        for name in std::mem::take(&mut self.names) {
            let mut is_affected = false;
            name.term.for_values(|&value| is_affected |= is_copied[def_blocks[value]]);
            if !is_affected {
                self.names.push(name);
            } else if let (&Term::Value(value), None) = (&name.term, &name.region) {
                for &(successor, param) in passed.get(&value).into_iter().flatten() {
                    let (term, region) = (Term::Value(param), region(successor, true));
                    self.names.push(Name { term, region, ..name.clone() });
                }
                self.names.push(Name { region: region(def_blocks[value], false), ..name });
            }
        }
    }
}
