//! From WebAssembly's operators to CLIF.
//!
//! Loads and stores come out unchecked, with WebAssembly's own addresses, and marked as
//! [`Site::Access`]. The bounds pass then checks and relocates every one.

mod call;
mod control;
mod locals;
mod memory;
mod numeric;
mod simd;
mod table;

pub(crate) use call::dispatch;
pub(crate) use table::element_address;

use crate::emit::{Emitter, Site, Values};
use crate::layout::control::{FUEL, INTERRUPT};
use crate::parse::{self, Origin};
use crate::program::Routine;
use crate::{Trap, emit, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I32};
use cranelift_codegen::ir::{InstBuilder, Opcode, SourceLoc, Type, Value};
use cranelift_mcu::ext::Intrinsic;
use rustc_hash::FxHashMap;
use wasmparser::{ConstExpr, FunctionBody, Operator};

const VALID: &str = "the module is valid";

struct Translator<'e, 'a> {
    e: &'e mut Emitter<'a>,
    stack: Vec<Value>,
    locals: FxHashMap<u32, locals::Local>,
    checks: Vec<control::Frame>,
    /// In code that cannot be reached, how many blocks have been opened there.
    skipping: Option<u32>,
    /// The trap that `unreachable` stands for.
    unreachable: Trap,
}

/// Translates a function. The bits of each `SourceLoc` are an offset in the module, and a function
/// that was added to it has none.
pub(crate) fn function(e: &mut Emitter, index: u32, body: &FunctionBody) {
    let (env, arguments) = (e.env, e.params.clone());
    let start = env.module.body_offset(index);
    let location = |offset| start.map_or(SourceLoc::default(), |_| SourceLoc::new(offset));
    e.b.set_srcloc(location(start.unwrap_or(0)));
    let mut translator = Translator::new(e);
    if env.module.from_wasi.contains(&index) {
        translator.unreachable = Trap::Exit;
    }
    translator.declare_locals(body, &arguments);
    if env.summary.callers.contains(&index) {
        translator.poll();
    }
    translator.begin_body(env.module.function_type(index));
    let mut operators = body.get_operators_reader().expect(VALID);
    while !operators.eof() {
        translator.e.b.set_srcloc(location(operators.original_position() as u32));
        translator.operator(&operators.read().expect(VALID));
    }
    if translator.skipping.is_none() {
        translator.e.b.ins().return_(&translator.stack);
    }
}

/// The value of a constant expression.
pub(crate) fn constant(e: &mut Emitter, expr: &ConstExpr) -> Value {
    let mut translator = Translator::new(e);
    parse::operators(expr).for_each(|operator| translator.straight(&operator));
    translator.pop()
}

pub(crate) fn global(e: &mut Emitter, index: u32) -> Value {
    let global = &e.env.module.globals[index as usize];
    match (e.env.layout.globals[index as usize], &global.origin) {
        (Some(place), _) => {
            let (address, offset) = e.locate(place);
            let value = e.load(types::clif(global.ty.content_type), address, offset);
            e.sites[e.b.func.dfg.value_def(value).unwrap_inst()] = Site::Global(index);
            value
        }
        (None, Origin::Defined(expr)) => constant(e, expr),
        (None, Origin::Import(_)) => unreachable!("an imported global has a place"),
    }
}

pub(crate) fn set_global(e: &mut Emitter, index: u32, value: Value) {
    let place = e.env.layout.globals[index as usize].expect("a global that is set has a place");
    let (address, offset) = e.locate(place);
    let store = e.store(value, address, offset);
    e.sites[store] = Site::Global(index);
}

pub(crate) fn function_reference(e: &mut Emitter, function: u32) -> Value {
    e.offset(e.context, e.env.layout.funcrefs[&function])
}

/// Traps, or lets a task wait, if `condition` holds.
fn stop_if(e: &mut Emitter, condition: Value, reason: Trap, otherwise: impl FnOnce(&mut Emitter)) {
    if !e.env.options.suspendable {
        e.b.ins().trapnz(condition, emit::trap_code(reason));
        return otherwise(e);
    }
    let (usual, join) = (e.begin_if(condition), e.b.create_block());
    let waiting = e.b.current_block().expect("a block was just begun");
    e.b.set_cold_block(waiting);
    e.call(Routine::Wait(reason), &[]);
    e.b.ins().jump(join, &[]);
    e.b.seal_block(usual);
    e.b.switch_to_block(usual);
    otherwise(e);
    e.b.ins().jump(join, &[]);
    e.b.seal_block(join);
    e.b.switch_to_block(join);
}

impl<'e, 'a> Translator<'e, 'a> {
    fn new(e: &'e mut Emitter<'a>) -> Self {
        Self {
            e,
            stack: Vec::new(),
            locals: FxHashMap::default(),
            checks: Vec::new(),
            skipping: None,
            unreachable: Trap::Unreachable,
        }
    }

    /// Translates an operator that does not end a block.
    fn straight(&mut self, operator: &Operator) {
        let known = self.variable(operator)
            || self.numeric(operator)
            || self.memory(operator)
            || self.call(operator)
            || self.table(operator)
            || self.simd(operator);
        assert!(known, "{operator:?} passed validation, so it belongs to a supported proposal");
    }

    fn variable(&mut self, operator: &Operator) -> bool {
        match *operator {
            Operator::Nop => {}
            Operator::Drop => drop(self.stack.pop()),
            Operator::Select | Operator::TypedSelect { .. } => {
                let condition = self.pop_condition();
                let [a, b] = self.pop_array();
                self.stack.push(self.e.b.ins().select(condition, a, b));
            }
            Operator::LocalGet { local_index } => {
                let value = self.local(local_index);
                self.stack.push(value);
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let value = self.pop();
                self.set_local(local_index, value);
                self.stack.extend(matches!(operator, Operator::LocalTee { .. }).then_some(value));
            }
            Operator::GlobalGet { global_index } => self.stack.push(global(self.e, global_index)),
            Operator::GlobalSet { global_index } => {
                let value = self.pop();
                set_global(self.e, global_index, value);
            }
            _ => return false,
        }
        true
    }

    /// Burns fuel and looks for an interrupt, if the options ask for that.
    fn poll(&mut self) {
        let e = &mut *self.e;
        if e.env.options.fuel {
            let fuel = e.get(FUEL);
            let empty = e.b.ins().icmp_imm_u(IntCC::Equal, fuel, 0);
            stop_if(e, empty, Trap::OutOfFuel, |e| {
                let left = e.offset(fuel, -1);
                e.set(FUEL, left);
            });
        }
        if e.env.options.interruptible {
            // A host sets the word to 1, so its low half is enough where that is all of a word.
            let (flag, word) = (e.offset(e.context, INTERRUPT), e.env.target.pointer_type());
            let asked = e.intrinsic(Intrinsic::VolatileLoad, &[flag], &[word])[0];
            stop_if(e, asked, Trap::Interrupted, |_| {});
        }
    }

    fn zero(&mut self, ty: Type) -> Value {
        match ty {
            F32 => self.e.b.ins().f32const(0.0),
            F64 => self.e.b.ins().f64const(0.0),
            _ if ty.is_vector() => self.vector_constant(ty, [0; 16]),
            _ => self.e.b.ins().iconst(ty, 0),
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.e.b.func.dfg.value_type(value)
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("valid code has its operands")
    }

    fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let values = self.pop_many(N);
        std::array::from_fn(|index| values[index])
    }

    fn pop_many(&mut self, count: usize) -> Values {
        self.stack.drain(self.stack.len() - count..).collect()
    }

    /// An operand that matters only for being zero or not, without the extension of a comparison.
    fn pop_condition(&mut self) -> Value {
        let value = self.pop();
        let dfg = &self.e.b.func.dfg;
        match dfg.value_def(value).inst() {
            Some(inst) if dfg.insts[inst].opcode() == Opcode::Uextend => dfg.inst_args(inst)[0],
            _ => value,
        }
    }

    fn push_truth(&mut self, truth: Value) {
        self.stack.push(self.e.b.ins().uextend(I32, truth));
    }

    /// An instruction with one operand, whose result has the type `ty`.
    fn unary(&mut self, opcode: Opcode, ty: Type, operand: Value) -> Value {
        let (inst, dfg) = self.e.b.ins().Unary(opcode, ty, operand);
        dfg.first_result(inst)
    }

    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let (inst, dfg) = self.e.b.ins().Binary(opcode, ty, a, b);
        dfg.first_result(inst)
    }
}
