//! The limit on the native stack.
//!
//! The stack pointer is compared with the limit on the way into the module, and in one function
//! of each cycle of calls. The limit leaves a margin: the most stack that the code can take from
//! one check until it has made the next. That is measured from the compiled frames.

use crate::calls::CallGraph;
use crate::emit::{state_flags, trap_code};
use crate::glue::gate;
use crate::layout::control::STACK_LIMIT;
use crate::program::{Body, Routine};
use crate::{Trap, bounds};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Function, InstBuilder};
use cranelift_mcu::McuModule;
use cranelift_mcu::code::{CompiledFunction, Symbol};
use cranelift_mcu::ext::Attribute;
use cranelift_module::{FuncId, FuncOrDataId, Module as _};
use rustc_hash::FxHashMap;

/// What a routine from the firmware's own runtime library is taken to need, at most.
const LIBRARY_ALLOWANCE: u32 = 256;

pub(crate) fn insert_checks(graph: &CallGraph, bodies: &mut [Body]) {
    let reentered = bodies.iter_mut().enumerate().filter(|&(index, _)| graph.is_reentered(index));
    reentered.for_each(|(_, body)| insert_check(&mut body.func));
}

fn insert_check(func: &mut Function) {
    Attribute::KeepCalls.apply(func);
    let (context, flags) = (bounds::context(func), state_flags(func, I32));
    let read = func.dfg.value_def(context).unwrap_inst();
    let mut cursor = FuncCursor::new(func).after_inst(read);
    let limit = cursor.ins().load(I32, flags, context, STACK_LIMIT);
    let pointer = cursor.ins().get_stack_pointer(I32);
    let exhausted = cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, pointer, limit);
    cursor.ins().trapnz(exhausted, trap_code(Trap::StackOverflow));
}

/// The routines of an object, in the order that their needs are worked out.
pub(crate) struct Frames(Vec<(Routine, FuncId, bool)>);

impl Frames {
    pub fn new(graph: &CallGraph, bodies: &[Body]) -> Self {
        let bottom_up = graph.top_down().iter().rev();
        Self(
            bottom_up
                .map(|&index| (bodies[index].routine, bodies[index].id, graph.is_reentered(index)))
                .collect(),
        )
    }

    /// The margin, once the object's functions and its trap handlers are compiled.
    pub fn margin(&self, object: &McuModule, handlers: &[FuncId]) -> u32 {
        let code = |id| object.compiled(id).expect("every routine is compiled");
        let checked = self.0.iter().filter(|&&(.., checked)| checked);
        let known: FxHashMap<_, _> = checked.map(|&(_, id, _)| (id, code(id).frame_size)).collect();
        let mut needs =
            Needs { object, indirect: known.values().copied().max().unwrap_or(0), known };
        let (mut inside, mut entering) = (0, 0);
        for &(routine, id, checked) in &self.0 {
            let need = needs.of(code(id));
            needs.known.entry(id).or_insert(need);
            match routine {
                Routine::Enter => entering = need,
                Routine::Export(_) | Routine::Thunk(_) | Routine::Instantiate => {
                    inside = need.max(inside)
                }
                _ if checked => inside = need.max(inside),
                _ => {}
            }
        }
        let trapping = handlers.iter().map(|&id| needs.of(code(id))).max().unwrap_or(0);
        entering + gate::frame_size(object.target()) + inside + trapping
    }
}

struct Needs<'a> {
    object: &'a McuModule,
    /// What a call to each function takes, up to the next check.
    known: FxHashMap<FuncId, u32>,
    /// The same for an indirect call. One to the host is on the host's own account.
    indirect: u32,
}

impl Needs<'_> {
    fn of(&mut self, code: &CompiledFunction) -> u32 {
        let calls = code.calls.iter().map(|call| {
            call.depth + call.callee.as_ref().map_or(self.indirect, |it| self.call(it))
        });
        calls.fold(code.frame_size, u32::max)
    }

    fn call(&mut self, callee: &Symbol) -> u32 {
        let named = |name| match self.object.get_name(name) {
            Some(FuncOrDataId::Func(id)) => Some(id),
            _ => None,
        };
        let id = match callee {
            Symbol::User(name) => Some(FuncId::from_u32(name.index)),
            Symbol::Helper(name) => named(name),
            Symbol::Named(name) => named(name),
            _ => None,
        };
        let Some(id) = id else { return LIBRARY_ALLOWANCE };
        if let Some(&need) = self.known.get(&id) {
            return need;
        }
        // What has no code is the gate, which is counted apart, or the host's.
        let need = self.object.compiled(id).map_or(0, |code| self.of(code));
        self.known.insert(id, need);
        need
    }
}
