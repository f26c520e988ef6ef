//! Finds what each local function can do to its callers, callees first, and drops the calls that do
//! nothing. The passes that follow reuse loads across calls, and know which pointers are kept.
//!
//! ```text
//! f(p) { g(p); return 1 }    =>    f(p) { return 1 }
//! g(p) = *p + 1
//! ```

use super::{Definition, Program};
use crate::ext::Attribute::*;
use cranelift_codegen::ir::{ArgumentPurpose, UserExternalName};

pub fn run(program: &mut Program) {
    if !program.is_naive() {
        return;
    }
    let graph = program.call_graph();
    for &index in graph.bottom_up() {
        if !program.functions[index].is_naive || !program.body(index).is_analysable() {
            continue;
        }
        if !graph.callees(index).is_empty() {
            program.body(index).remove_dead_code();
        }
        let function = &program.functions[index];
        if graph.calls_to(index) > 0 && function.is_exact() && is_all_in_body(function) {
            let (name, signature) =
                (UserExternalName::new(0, function.id.as_u32()), function.func.signature.clone());
            let summary = program.body(index).summary();
            program.facts.summaries.insert(name, (signature, summary));
        }
    }
}

/// Whether its instructions show all that a function does.
fn is_all_in_body(Definition { func, attributes, .. }: &Definition) -> bool {
    attributes
        .iter()
        .all(|it| matches!(it, Optimized | ClangAbi | NoInline | UnwindTable | FramePointer(_)))
        && func.signature.params.iter().all(|param| param.purpose == ArgumentPurpose::Normal)
        && func.stack_limit.is_none()
}
