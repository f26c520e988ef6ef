//! The memory sandbox: every access is proved or checked, and then given its real address.
//!
//! Functions are analysed from the callers down, so that the ranges of a private function's
//! parameters are known from its calls.

mod address;
mod analysis;
mod checks;
mod facts;
mod flow;
mod guard;
mod induction;
mod linear;
mod range;
mod shadow_stack;
mod version;

use crate::calls::CallGraph;
use crate::program::{Body, Plan};
use analysis::Given;
use checks::Writer;
use cranelift_codegen::Context;
use cranelift_codegen::ir::{Function, Value};
use cranelift_codegen::settings::{self, Configurable, Flags};
use flow::Flow;
use range::Range;
use shadow_stack::ShadowStack;
use smallvec::SmallVec;

/// How a module's accesses were made safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The loads and stores of linear memory.
    pub accesses: usize,
    /// The bounds checks that are left for them.
    pub checks: usize,
}

pub(crate) fn sandbox(plan: &Plan, graph: &CallGraph, bodies: &mut [Body]) -> Statistics {
    let mut statistics = Statistics::default();
    if plan.layout.memories.is_empty() {
        return statistics;
    }
    simplify(bodies);
    let flows: Vec<_> = bodies.iter().map(|body| Flow::of(&body.func)).collect();
    let stack = ShadowStack::find(plan, bodies, &flows);
    let memories = &plan.layout.memories;
    let mut arguments: Vec<Option<SmallVec<[Range; 4]>>> = vec![None; bodies.len()];
    for &index in graph.top_down() {
        let (body, flow) = (&mut bodies[index], &flows[index]);
        let params =
            arguments[index].take().filter(|_| !graph.is_reentered(index)).unwrap_or_default();
        let given = Given { memories, stack: stack.as_ref(), params: &params };
        let analysis = analysis::analyze(body, flow, given);
        let loops = match plan.optimizes_for_speed() {
            true => version::candidates(&body.func, flow, &analysis, memories),
            false => Vec::new(),
        };
        let mut findings = analysis.into_findings();
        if !loops.is_empty() {
            version::apply(body, &loops, memories);
            findings = analysis::analyze(body, &Flow::of(&body.func), given).into_findings();
        }
        for call in &findings.calls {
            match graph.index(call.callee).map(|callee| &mut arguments[callee]) {
                Some(Some(seen)) => {
                    seen.iter_mut().zip(&call.arguments).for_each(|(a, b)| *a = a.join(*b))
                }
                Some(unseen) => *unseen = Some(call.arguments.clone()),
                None => {}
            }
        }

        let checks = checks::plan(&body.func, &findings.accesses);
        stack.iter().for_each(|stack| stack.insert_checks(body));
        let mut writer = Writer::new(&mut body.func);
        checks.iter().for_each(|check| writer.check(check, memories[check.extent.memory as usize]));
        for access in &findings.accesses {
            address::relocate(&mut writer, access, memories[access.extent.memory as usize]);
        }
        statistics.accesses += findings.accesses.len();
        statistics.checks += checks.len();
    }
    statistics
}

/// The context, which is the first thing that a function reads.
pub(crate) fn context(func: &Function) -> Value {
    let first = func.layout.entry_block().and_then(|entry| func.layout.first_inst(entry));
    func.dfg.first_result(first.expect("every function reads the pinned register"))
}

/// Takes out the block parameters that always have one value, which would hide that value's range.
fn simplify(bodies: &mut [Body]) {
    let mut settings = settings::builder();
    settings.set("enable_verifier", "false").expect("Cranelift has this setting");
    let (flags, mut context) = (Flags::new(settings), Context::new());
    for body in bodies {
        std::mem::swap(&mut context.func, &mut body.func);
        context.flowgraph();
        (context
            .eliminate_unreachable_code(&flags)
            .and_then(|()| context.remove_constant_phis(&flags)))
        .expect("only the verifier can fail");
        context.func.dfg.resolve_all_aliases();
        std::mem::swap(&mut context.func, &mut body.func);
    }
}
