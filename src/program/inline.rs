//! Inlines a local function that has one call, or that is tiny and calls nothing, and drops it if
//! nothing else leads to it. Callees come first. Cranelift's inliner does the copying.
//!
//! ```text
//! f(a) = g(a) * 2
//! g(x) = x + 1       =>    f(a) = (a + 1) * 2
//! ```

use super::{CallGraph, Definition, Program, instructions};
use crate::ext::{self, Attribute, Intrinsic};
use crate::tracking::InlinedCall;
use cranelift_codegen::Context;
use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::{
    ArgumentPurpose, DebugTag, ExternalName, FuncRef, Function, GlobalValue, GlobalValueData, Inst,
    InstructionData, Opcode, Value,
};
use cranelift_codegen::settings::OptLevel;
use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use std::borrow::Cow;

/// Calls are inlined this many deep, which bounds how often an instruction is copied.
const MAX_DEPTH: u32 = 4;

pub fn run(program: &mut Program) {
    let graph = program.call_graph();
    // The most operations in a function that has one call, and in one that calls nothing.
    let (largest, tiny) = if program.level == OptLevel::Speed { (350, 16) } else { (150, 3) };
    let count = program.functions.len();
    let (mut is_inlinable, mut depths, mut copies) =
        (vec![false; count], vec![0; count], vec![0; count]);
    for &index in graph.bottom_up() {
        let function = &program.functions[index];
        let is_candidate = function.is_exact() && !graph.is_cycle_entry(index);
        let has_one_call = graph.calls_to(index) == 1 && program.is_private(&graph, index);
        let limit = if has_one_call { largest } else { tiny };
        let is_small = is_candidate && fits(&function.func, limit, has_one_call);
        if graph.callees(index).iter().any(|&callee| is_inlinable[callee])
            && takes_callees(function)
        {
            for callee in inline_into(program, &graph, &is_inlinable, index) {
                depths[index] = depths[index].max(depths[callee] + 1);
                copies[callee] += 1;
            }
        }
        is_inlinable[index] = is_small && depths[index] < MAX_DEPTH;
    }
    let is_dead =
        |it| copies[it] > 0 && copies[it] == graph.calls_to(it) && program.is_private(&graph, it);
    let mut dead = Vec::from_iter((0..count).map(is_dead)).into_iter();
    program.functions.retain(|_| dead.next() == Some(false));
}

/// Whether a function has at most `limit` operations, and needs no frame of its own.
fn fits(func: &Function, limit: usize, may_call: bool) -> bool {
    use {Intrinsic::*, Opcode::*};
    // What makes no code takes time to copy all the same.
    let targets: usize = func.dfg.jump_tables.values().map(|it| it.all_branches().len()).sum();
    if func.dfg.num_insts() + func.dfg.num_values() + targets > 16 * limit {
        return false;
    }
    let mut size = targets;
    for inst in instructions(func) {
        let reserved = match func.dfg.insts[inst] {
            InstructionData::Call { func_ref, .. } => {
                ext::reserved(&func.dfg.ext_funcs[func_ref].name)
            }
            _ => None,
        };
        match (func.dfg.insts[inst].opcode(), reserved.and_then(Intrinsic::parse)) {
            (_, Some(VaStart | Alloca | StackSave | StackRestore))
            | (_, Some(Status(_) | Processor(_) | Assembly(_)))
            | (GetFramePointer | GetStackPointer | GetReturnAddress | SetPinnedReg, _)
            | (ReturnCall | ReturnCallIndirect | TryCall | TryCallIndirect, _) => return false,
            (Iconst | Jump | Return, _) | (_, Some(Pinned | InBounds)) => {}
            (opcode, None | Some(Intrinsic::Call(_) | KeptCall(_)))
                if opcode.is_call() && !may_call =>
            {
                return false;
            }
            _ => size += 1,
        }
    }
    size <= limit
        && func.layout.entry_block().is_some()
        && func.sized_stack_slots.is_empty()
        && func.dynamic_stack_slots.is_empty()
        && func.stack_limit.is_none()
        && func.signature.params.iter().all(|param| param.purpose == ArgumentPurpose::Normal)
}

/// A callee may take the pinned register for a constant.
fn takes_callees(Definition { func, attributes, .. }: &Definition) -> bool {
    !attributes.contains(&Attribute::NoIpa)
        && instructions(func).all(|inst| func.dfg.insts[inst].opcode() != Opcode::SetPinnedReg)
}

/// Whether two functions are compiled alike, leaving aside how the caller is entered and placed.
fn are_compatible(caller: &Definition, callee: &Definition) -> bool {
    use Attribute::*;
    let is_of_body = |it: &&Attribute| {
        let is_of_place = matches!(it, NoInline | OwnSection);
        let is_of_entry = matches!(it, Params(_) | HelperAbi | Interrupt | Handler(_));
        let is_of_frame = matches!(it, Critical | AlignStack(_) | SaveFloats | CallsSetjmp);
        !(is_of_place || is_of_entry || is_of_frame)
    };
    caller.attributes.iter().filter(is_of_body).eq(&callee.attributes)
}

/// Gives the callee of each call that it has replaced.
fn inline_into(
    program: &mut Program,
    graph: &CallGraph,
    is_inlinable: &[bool],
    index: usize,
) -> Vec<usize> {
    let func = std::mem::replace(&mut program.functions[index].func, Function::new());
    let (mut context, mut tracker) =
        (Context::for_function(func), program.functions[index].tracker.take());
    tracker.iter_mut().for_each(|tracker| tracker.update(&context.func));
    context.func.debug_tags.clear();
    let (functions, first_copy) = (&program.functions, context.func.dfg.num_insts());
    let mut policy = Policy { functions, graph, is_inlinable, caller: index, chosen: Vec::new() };
    context.inline(&mut policy).expect("the functions are valid");

    // Cranelift drops the source locations, and does not renumber the names of variables.
    let mut func = context.func;
    let mut copies = vec![Vec::new(); policy.chosen.len()];
    let mut last_choice = None;
    for copy in (first_copy..func.dfg.num_insts()).map(Inst::new) {
        let &[DebugTag::User(choice), DebugTag::User(inst)] = func.debug_tags.get(copy) else {
            continue;
        };
        if last_choice.replace(choice) != Some(choice) {
            program.inlined.push([(functions[index].id, policy.chosen[choice as usize].call); 2]);
        }
        let (callee, inst) =
            (&functions[policy.chosen[choice as usize].callee], Inst::from_u32(inst));
        copies[choice as usize].extend(tracker.as_ref().map(|_| (inst, copy)));
        if !callee.func.srcloc(inst).is_default() {
            func.set_srcloc(copy, callee.func.srcloc(inst));
        }
        program.inlined.push([(functions[index].id, copy), (callee.id, inst)]);
    }
    func.debug_tags.clear();
    for (choice, copies) in policy.chosen.iter().zip(&copies) {
        let Definition { func: callee, tracker: tracked, .. } = &functions[choice.callee];
        if let Some(tracker) = &mut tracker {
            let Choice { call, ref arguments, first_slot, .. } = *choice;
            tracker.inline(
                &func,
                &InlinedCall { call, arguments, callee, copies, first_slot },
                tracked.as_ref(),
            );
        }
        let first = choice.first_global;
        for value in (first..first + callee.global_values.len()).map(GlobalValue::new) {
            if let GlobalValueData::Symbol { name: ExternalName::User(name), .. } =
                &mut func.stencil.global_values[value]
            {
                let user = callee.params.user_named_funcs()[*name].clone();
                *name = func.params.ensure_user_func_name(user);
            }
        }
    }
    tracker.iter_mut().for_each(|tracker| tracker.update(&func));
    func.dfg.resolve_all_aliases();
    let callees = policy.chosen.into_iter().map(|choice| choice.callee).collect();
    (program.functions[index].func, program.functions[index].tracker) = (func, tracker);
    callees
}

struct Policy<'a> {
    functions: &'a [Definition],
    graph: &'a CallGraph,
    is_inlinable: &'a [bool],
    caller: usize,
    chosen: Vec<Choice>,
}

/// A call that is inlined.
struct Choice {
    call: Inst,
    callee: usize,
    arguments: SmallVec<[Value; 4]>,
    /// Where the callee's global values and stack slots start among the caller's.
    first_global: usize,
    first_slot: usize,
}

impl Inline for Policy<'_> {
    fn inline(
        &mut self,
        caller: &Function,
        call: Inst,
        opcode: Opcode,
        reference: FuncRef,
        arguments: &[Value],
    ) -> InlineCommand<'_> {
        let signature = &caller.dfg.signatures[caller.dfg.ext_funcs[reference].signature];
        let Some(index) = self.graph.named_by(caller, call).filter(|&it| {
            self.is_inlinable[it]
                && opcode == Opcode::Call
                && self.functions[it].func.signature == *signature
                && are_compatible(&self.functions[self.caller], &self.functions[it])
        }) else {
            return InlineCommand::KeepCall;
        };
        let choice = self.chosen.len() as u32;
        self.chosen.push(Choice {
            call,
            callee: index,
            arguments: arguments.into(),
            first_global: caller.global_values.len(),
            first_slot: caller.sized_stack_slots.len(),
        });
        // Tags are all that Cranelift carries over from an instruction to its copy.
        let original = &self.functions[index].func;
        let mut callee = original.clone();
        for inst in instructions(original) {
            callee.debug_tags.set(inst, [choice, inst.as_u32()].map(DebugTag::User));
        }
        InlineCommand::Inline { callee: Cow::Owned(callee), visit_callee: false }
    }
}
