//! The values that flow into each block parameter.

use crate::ir::{Cfg, Function, Value};
use cranelift_entity::SecondaryMap;

/// One linked list a parameter. Links count from one.
pub(super) struct IncomingValues {
    first: SecondaryMap<Value, u32>,
    links: Vec<(Value, u32)>,
}

impl IncomingValues {
    pub fn new(func: &Function, cfg: &Cfg) -> Self {
        let mut sources =
            Self { first: func.value_map(), links: Vec::with_capacity(2 * cfg.order.len()) };
        for edge in cfg.order.iter().flat_map(|&block| &func.blocks[block].edges) {
            for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.to].params) {
                sources.links.push((arg, sources.first[param]));
                sources.first[param] = sources.links.len() as u32;
            }
        }
        sources
    }

    /// One value an edge. The parameters of a block all list its edges in the same order.
    pub fn of(&self, param: Value) -> impl Iterator<Item = Value> + Clone {
        let link = |number: u32| Some(self.links[number.checked_sub(1)? as usize]);
        std::iter::successors(link(self.first[param]), move |&(_, next)| link(next))
            .map(|(value, _)| value)
    }
}

/// Keeps only the parameters that `keep` accepts, and the arguments for them.
pub(super) fn retain_params(func: &mut Function, cfg: &Cfg, keep: impl Fn(Value) -> bool) {
    if cfg.order.iter().flat_map(|&block| &func.blocks[block].params).all(|&param| keep(param)) {
        return;
    }
    for &block in &cfg.order {
        let mut edges = std::mem::take(&mut func.blocks[block].edges);
        for edge in &mut edges {
            let mut params = func.blocks[edge.to].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        func.blocks[block].edges = edges;
    }
    cfg.order.iter().for_each(|&block| func.blocks[block].params.retain(|param| keep(*param)));
}
