//! Calls out of an instance: to the host, and to other instances.

use super::entry::begin_thunk;
use super::{allocate_slots, load_slots, store_slots, task};
use crate::abi::{ImportedFunction, slot_count};
use crate::emit::{Emitter, Values};
use crate::layout::funcref;
use crate::parse::Origin;
use crate::program::{Constant, Routine};
use crate::{Trap, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;
use wasmparser::FuncType;

/// An imported function, with the convention of the module's own.
pub(super) fn adaptor(e: &mut Emitter, function: u32) {
    let env = e.env;
    let Origin::Import(import) = env.module.functions[function as usize].origin else {
        unreachable!("a function with a body is translated")
    };
    let arguments = e.params.clone();
    let Some(slot) = env.layout.imports[import] else {
        let results = call_import(e, import, &arguments);
        e.b.ins().return_(&results);
        return;
    };
    let ty = env.module.function_type(function);
    let slots = allocate_slots(e, ty);
    // The host sees whole slots, so none of their bytes may be left undefined.
    let zero = e.b.ins().iconst(I64, 0);
    for index in 0..slot_count(types::text(ty).as_bytes()) {
        e.store(zero, slots, index as i32 * types::SLOT);
    }
    store_slots(e, slots, ty.params(), &arguments);
    let code = e.get(slot + offset_of!(ImportedFunction, function) as i32);
    let context = e.get(slot + offset_of!(ImportedFunction, context) as i32);
    let extra = e.get(slot + offset_of!(ImportedFunction, extra) as i32);
    call_out(e, [code, context, slots, extra], import as u32, ty);
}

/// Returns what `function(first, slots, last)` leaves in the slots, or traps with its status.
fn call_out(
    e: &mut Emitter,
    call @ [function, first, slots, last]: [Value; 4],
    import: u32,
    ty: &FuncType,
) {
    let status = if e.env.options.suspendable {
        let import = e.int(import);
        e.call(Routine::Delegate, &[function, first, slots, last, import])[0]
    } else {
        call_address(e, call)
    };
    raise_unless_zero(e, status);
    let results = load_slots(e, slots, ty.results());
    e.b.ins().return_(&results);
}

pub(super) fn call_address(e: &mut Emitter, [function, arguments @ ..]: [Value; 4]) -> Value {
    let arguments = arguments.map(|word| e.resize(word, e.env.target.pointer_type()));
    let signature = e.b.import_signature(e.env.signature(Routine::Enter));
    let call = e.b.ins().call_indirect(signature, function, &arguments);
    e.b.inst_results(call)[0]
}

/// Calls the host's C function for an import, on the host's stack.
pub(crate) fn call_import(e: &mut Emitter, import: usize, arguments: &[Value]) -> Values {
    match e.env.options.suspendable {
        true => e.call(Routine::Detour(import), arguments),
        false => call_c_function(e, import, arguments),
    }
}

pub(super) fn detour(e: &mut Emitter, import: usize) {
    let (arguments, ty) = (e.params.clone(), e.env.import_type(import));
    let task = task::running_task(e);
    let plain = e.begin_if(task);
    let slots = allocate_slots(e, ty);
    store_slots(e, slots, ty.params(), &arguments);
    let (enter, thunk) = (e.address_of(Routine::Enter), e.address_of(Routine::Serve(import)));
    call_out(e, [enter, e.context, slots, thunk], import as u32, ty);
    e.b.switch_to_block(plain);
    let results = call_c_function(e, import, &arguments);
    e.b.ins().return_(&results);
}

pub(super) fn serve(e: &mut Emitter, import: usize) {
    let (slots, ty) = (begin_thunk(e), e.env.import_type(import));
    let arguments = load_slots(e, slots, ty.params());
    let results = call_c_function(e, import, &arguments);
    store_slots(e, slots, ty.results(), &results);
    e.b.ins().return_(&[]);
}

fn call_c_function(e: &mut Emitter, import: usize, arguments: &[Value]) -> Values {
    let ty = e.env.import_type(import);
    let mut c_arguments = vec![e.offset(e.context, -(e.env.layout.context_offset as i32))];
    for (&argument, &param) in arguments.iter().zip(ty.params()) {
        c_arguments.push(if types::is_scalar(param) {
            argument
        } else {
            let copy = allocate_slots(e, &FuncType::new([param], []));
            e.store(argument, copy, 0);
            copy
        });
    }
    if e.env.interface.imports[import].is_optional {
        let (function, done) = (e.address_of(Routine::Import(import)), e.b.create_block());
        let (absent, result) = (e.begin_if(function), types::clif(ty.results()[0]));
        let given = e.call(Routine::Import(import), &c_arguments)[0];
        e.b.ins().jump(done, &[given.into()]);
        e.b.switch_to_block(absent);
        let denied = e.b.ins().iconst(result, (u64::MAX >> (64 - result.bits())) as i64);
        e.b.ins().jump(done, &[denied.into()]);
        e.b.switch_to_block(done);
        return [e.b.append_block_param(done, result)][..].into();
    }
    if types::import_results(ty).1.is_empty() {
        return e.call(Routine::Import(import), &c_arguments);
    }
    let slots = allocate_slots(e, ty);
    c_arguments.extend(types::slots(ty.results()).map(|(_, offset)| e.offset(slots, offset)));
    e.call(Routine::Import(import), &c_arguments);
    load_slots(e, slots, ty.results())
}

/// Calls a reference whose instance or signature is not the caller's own.
pub(super) fn foreign(e: &mut Emitter, ty: u32) {
    let mut arguments = e.params.clone();
    let function = arguments.pop().expect("the reference is the last parameter");

    // Each module has its own copy of a signature's text, so compare the letters.
    let (actual, expected) =
        (e.load(I32, function, funcref::SIGNATURE), e.constant(Constant::Signature(ty)));
    let (compare, same) = (e.b.create_block(), e.b.create_block());
    let (index, zero) = (e.b.append_block_param(compare, I32), e.int(0));
    e.b.ins().jump(compare, &[zero.into()]);
    e.b.switch_to_block(compare);
    let [actual, expected] = [actual, expected].map(|text| {
        let address = e.b.ins().iadd(text, index);
        e.load(I8, address, 0)
    });
    e.trap_if(IntCC::NotEqual, actual, expected, Trap::SignatureMismatch);
    let next = e.offset(index, 1);
    e.b.ins().brif(expected, compare, &[next.into()], same, &[]);

    e.b.switch_to_block(same);
    let ty = &e.env.module.types[ty as usize];
    let slots = allocate_slots(e, ty);
    store_slots(e, slots, ty.params(), &arguments);
    let (owner, thunk) =
        (e.load(I32, function, funcref::OWNER), e.load(I32, function, funcref::THUNK));
    let enter = e.load(I32, function, funcref::ENTER);
    call_out(e, [enter, owner, slots, thunk], u32::MAX, ty);
}

pub(super) fn raise_unless_zero(e: &mut Emitter, status: Value) {
    let returned = e.begin_if(status);
    e.diverge(Routine::Raise, &[status]);
    e.b.switch_to_block(returned);
}
