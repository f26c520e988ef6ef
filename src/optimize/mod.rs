//! Passes over the word-level form. They name no instruction set: a [`Description`] steers them.

mod addresses;
mod aliases;
mod anchors;
mod conditions;
mod contents;
mod dead;
mod demand;
mod flow;
mod fuse;
mod indexes;
mod latency;
mod loops;
mod memory;
mod merge;
mod schedule;
mod selects;
mod shifts;
mod simplify;
mod sink;
mod sources;
mod steps;
mod tail_calls;
#[cfg(test)]
mod tests;
mod thread;
mod updates;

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
    Pass::optional("flow", flow::run),
    Pass::optional("simplify", simplify::run),
    Pass::optional("demand", demand::run),
    Pass::optional("flow", flow::run),
    Pass::optional("thread", thread::run),
    Pass::optional("flow", flow::run),
    Pass::optional("counters", loops::counters::run),
    Pass::optional("addresses", addresses::run),
    Pass::optional("simplify", simplify::run),
    Pass::optional("demand", demand::run),
    Pass::optional("hoist", loops::hoist::run),
    Pass::optional("induction", loops::induction::run),
    Pass::optional("tidy-loops", loops::tidy),
    Pass::optional("fuse", fuse::run),
    Pass::optional("merge", merge::run),
    Pass::always("selects", selects::run),
    Pass::optional("conditions", conditions::run),
    Pass::optional("anchors", anchors::run),
    Pass::always("demand", demand::run),
    Pass::optional("flow", flow::run),
    Pass::optional("indexes", indexes::run),
    Pass::optional("sink", sink::run),
    Pass::optional("steps", steps::run),
    Pass::optional("updates", updates::run),
    Pass::optional("dead", dead::run),
    Pass::optional("shifts", shifts::run),
    Pass::optional("schedule", schedule::run),
    Pass::optional("latency", latency::run),
    Pass::optional("flow", flow::run),
    Pass::optional("tail-calls", tail_calls::run),
];
