//! The memory sandbox: every access is proved or checked, and then given its real address.
//!
//! Functions are analysed from the callers down, so that the ranges of a private function's
//! parameters are known from its calls.

mod address;
mod analysis;
mod checks;
mod facts;
mod flow;
mod fold;
mod guard;
mod induction;
mod linear;
mod shadow_stack;
mod version;

use crate::Trap;
use crate::calls::CallGraph;
use crate::emit::trap_code;
use crate::program::{Body, Plan, Routine};
use analysis::{Findings, Given};
use checks::Writer;
use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstBuilder, Value};
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_mcu::analysis::Range;
use flow::Flow;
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
    let mut tidier = Tidier::new();
    let flows: Vec<_> = bodies.iter_mut().map(|body| tidier.tidy(&mut body.func)).collect();
    shadow_stack::mark(plan, bodies, &flows);
    let mut flows: Vec<_> = flows.into_iter().map(Some).collect();
    let mut arguments: Vec<Option<SmallVec<[Range; 4]>>> = vec![None; bodies.len()];
    let mut statistics = Statistics::default();
    for &index in graph.top_down() {
        let (body, flow) = (&mut bodies[index], flows[index].take().expect("each comes once"));
        let params = match (body.routine, arguments[index].take()) {
            (Routine::Function(_) | Routine::Dispatch { .. }, seen)
                if !graph.is_reentered(index) =>
            {
                seen
            }
            _ => Some(SmallVec::new()),
        };
        let Some(params) = params else {
            abandon(body);
            continue;
        };
        let given = Given { memories: &plan.layout.memories, params: &params };
        let findings = improve(plan, body, flow, given, &mut tidier);
        for call in &findings.calls {
            match graph.index(call.callee).map(|callee| &mut arguments[callee]) {
                Some(Some(seen)) => {
                    seen.iter_mut().zip(&call.arguments).for_each(|(a, b)| *a = a.join(*b))
                }
                Some(unseen) => *unseen = Some(call.arguments.clone()),
                None => {}
            }
        }
        statistics.accesses += findings.accesses.len();
        statistics.checks += protect(plan, body, given, &findings);
    }
    statistics
}

/// Analyses a function, and again after each change that the analysis suggests.
fn improve(
    plan: &Plan,
    body: &mut Body,
    mut flow: Flow,
    given: Given,
    tidier: &mut Tidier,
) -> Findings {
    if given.params.iter().any(|range| range.constant().is_some()) {
        fold::constant_params(body, &flow, given.params);
        flow = Flow::of(&body.func);
    }
    let (mut may_refold, mut may_version) = (true, plan.optimizes_for_speed());
    loop {
        let analysis = analysis::analyze(body, &flow, given);
        let refolds = std::mem::take(&mut may_refold) && !analysis.findings.decided.is_empty();
        let loops = match !refolds && std::mem::take(&mut may_version) {
            true => version::candidates(&body.func, &flow, &analysis, given.memories),
            false => Vec::new(),
        };
        let findings = analysis.findings;
        if !loops.is_empty() {
            version::apply(body, &loops, given.memories);
            flow = Flow::of(&body.func);
        } else if refolds {
            fold::branches(&mut body.func, &findings.decided);
            flow = tidier.tidy(&mut body.func);
        } else {
            return findings;
        }
    }
}

/// Checks and relocates a function's accesses, and gives the number of checks.
fn protect(plan: &Plan, body: &mut Body, given: Given, findings: &Findings) -> usize {
    let checks = checks::plan(&body.func, &findings.accesses);
    let space = |extent: facts::Extent| given.memories[extent.memory as usize];
    let mut writer = Writer::new(&mut body.func);
    checks.iter().for_each(|check| writer.check(check, space(check.extent)));
    findings.accesses.iter().for_each(|it| address::relocate(&mut writer, it, space(it.extent)));
    if plan.optimizes_for_speed() {
        findings.calls.iter().for_each(|call| fold::bulk_call(&mut writer, call, given.memories));
    }
    findings.unchecked.iter().for_each(|&(inst, it)| fold::unchecked(&mut body.func, inst, it));
    // Accesses that the analysis never reached have no check, so nothing may lead to them.
    fold::branches(&mut body.func, &findings.decided);
    shadow_stack::insert_checks(body);
    checks.len()
}

/// Empties a function that nothing calls any more.
fn abandon(body: &mut Body) {
    let func = &mut body.func;
    let entry = func.layout.entry_block().expect("a function has an entry");
    func.layout.clear();
    func.layout.append_block(entry);
    FuncCursor::new(func).at_bottom(entry).ins().trap(trap_code(Trap::Unreachable));
}

/// The context, which is the first thing that a function reads.
pub(crate) fn context(func: &Function) -> Value {
    let first = func.layout.entry_block().and_then(|entry| func.layout.first_inst(entry));
    func.dfg.first_result(first.expect("every function reads the pinned register"))
}

/// Removes unreachable blocks, and parameters with one value, which would hide that value's range.
struct Tidier(Context, Flags);

impl Tidier {
    fn new() -> Self {
        let mut settings = settings::builder();
        settings.set("enable_verifier", "false").expect("Cranelift has this setting");
        Self(Context::new(), Flags::new(settings))
    }

    fn tidy(&mut self, func: &mut Function) -> Flow {
        let Self(context, flags) = self;
        std::mem::swap(&mut context.func, func);
        context.flowgraph();
        (context.eliminate_unreachable_code(&*flags))
            .and_then(|()| context.remove_constant_phis(&*flags))
            .expect("only the verifier can fail");
        context.func.dfg.resolve_all_aliases();
        std::mem::swap(&mut context.func, func);
        Flow::of(func)
    }
}
