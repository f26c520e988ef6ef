//! Passes over the word-level form. They name no instruction set: a [`Description`] steers them.

mod address_duplication;
mod alias_analysis;
mod aliases;
mod anchors;
mod available_loads;
mod condition_splitting;
mod dce;
mod demand;
mod incoming_values;
mod jump_threading;
mod latency_scheduling;
mod load_store_combining;
mod loops;
mod post_increment;
mod pressure_scheduling;
mod read_modify_write;
mod reassociation;
mod select_expansion;
mod shift_duplication;
mod simplify;
mod simplify_cfg;
mod sink;
mod tail_calls;
#[cfg(test)]
mod tests;
mod wide_combining;

use crate::ir::Function;
use crate::isa::Description;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Function, &Description),
    /// Whether it runs at [`Goal::None`](crate::isa::Goal) too.
    pub always: bool,
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Function, &Description)) -> Self {
        Self { name, run, always: false }
    }

    const fn always(name: &'static str, run: fn(&mut Function, &Description)) -> Self {
        Self { name, run, always: true }
    }
}

/// Every pass, in the order in which they run.
pub const PASSES: &[Pass] = &[
    Pass::optional("flow", simplify_cfg::run),
    Pass::optional("simplify", simplify::run),
    Pass::optional("demand", demand::run),
    Pass::optional("flow", simplify_cfg::run),
    Pass::optional("thread", jump_threading::run),
    Pass::optional("flow", simplify_cfg::run),
    Pass::optional("counters", loops::counters::run),
    Pass::optional("addresses", reassociation::run),
    Pass::optional("simplify", simplify::run),
    Pass::optional("demand", demand::run),
    Pass::optional("hoist", loops::hoist::run),
    Pass::optional("induction", loops::induction::run),
    Pass::optional("tidy-loops", loops::tidy),
    Pass::optional("fuse", wide_combining::run),
    Pass::optional("merge", load_store_combining::run),
    Pass::always("selects", select_expansion::run),
    Pass::optional("conditions", condition_splitting::run),
    Pass::optional("anchors", anchors::run),
    Pass::always("demand", demand::run),
    Pass::optional("flow", simplify_cfg::run),
    Pass::optional("indexes", address_duplication::run),
    Pass::optional("sink", sink::run),
    Pass::optional("steps", post_increment::run),
    Pass::optional("updates", read_modify_write::run),
    Pass::optional("dead", dce::run),
    Pass::optional("shifts", shift_duplication::run),
    Pass::optional("schedule", pressure_scheduling::run),
    Pass::optional("latency", latency_scheduling::run),
    Pass::optional("flow", simplify_cfg::run),
    Pass::optional("tail-calls", tail_calls::run),
];
