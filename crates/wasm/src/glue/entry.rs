//! Into a module, and out of it again by a trap.

use super::{allocate_slots, load_slots, store_slots, use_instance};
use crate::emit::{Emitter, Values};
use crate::program::Routine;
use crate::{Place, Trap, translate, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};
use wasmparser::ExternalKind;

/// A thunk's second argument. `Enter` has made its first the pinned register.
pub(super) fn begin_thunk(e: &mut Emitter) -> Value {
    e.resize(e.params[1], I32)
}

pub(super) fn thunk(e: &mut Emitter, function: u32) {
    let (slots, ty) = (begin_thunk(e), e.env.module.function_type(function));
    let arguments = load_slots(e, slots, ty.params());
    let results = e.call(Routine::Function(function), &arguments);
    store_slots(e, slots, ty.results(), &results);
    e.b.ins().return_(&[]);
}

/// The thunk that gives an exported global's value, or the address of a memory's or table's region.
pub(super) fn getter(e: &mut Emitter, export: usize, place: Place) {
    let (slots, export) = (begin_thunk(e), e.env.module.exports[export]);
    let value = if export.kind == ExternalKind::Global {
        translate::global(e, export.index)
    } else {
        let (address, offset) = e.locate(place);
        e.offset(address, offset)
    };
    e.store(value, slots, 0);
    e.b.ins().return_(&[]);
}

pub(super) fn setter(e: &mut Emitter, export: usize) {
    let (slots, global) = (begin_thunk(e), e.env.module.exports[export].index);
    let ty = e.env.module.globals[global as usize].ty.content_type;
    let value = e.load(types::clif(ty), slots, 0);
    translate::set_global(e, global, value);
    e.b.ins().return_(&[]);
}

/// The C function for an export: `status f(instance, arguments..., pointers to results...)`.
pub(super) fn wrapper(e: &mut Emitter, function: u32) {
    let ty = e.env.module.function_type(function);
    let [instance] = e.word_params();
    use_instance(e, instance);
    let params = e.params.clone();
    let (arguments, pointers) = params[1..].split_at(ty.params().len());
    let arguments: Values = (arguments.iter().zip(ty.params()))
        .map(|(&argument, &ty)| match types::is_scalar(ty) {
            true => argument,
            false => {
                let address = e.resize(argument, I32);
                e.load(types::clif(ty), address, 0)
            }
        })
        .collect();
    let thunk = e.address_of(Routine::Thunk(function));

    // With no argument, the one result can go straight to where the host wants it.
    if let ([], [] | [_]) = (&*arguments, pointers) {
        let slots = pointers.first().copied().unwrap_or(instance);
        return e.return_call(Routine::Enter, &[e.context, slots, thunk]);
    }
    let slots = allocate_slots(e, ty);
    store_slots(e, slots, ty.params(), &arguments);
    let status = e.call(Routine::Enter, &[e.context, slots, thunk]);
    if !pointers.is_empty() {
        let returned = e.b.ins().icmp_imm_u(IntCC::Equal, status[0], 0);
        let done = e.begin_if(returned);
        for (&pointer, (ty, offset)) in pointers.iter().zip(types::slots(ty.results())) {
            let (address, result) = (e.resize(pointer, I32), e.load(ty, slots, offset));
            e.store(result, address, 0);
        }
        e.b.ins().jump(done, &[]);
        e.b.switch_to_block(done);
    }
    e.b.ins().return_(&status);
}

/// `trap(instance, status)`. A status of zero would pass for success, so it becomes the host's.
pub(super) fn host_trap(e: &mut Emitter) {
    let [instance, status] = e.word_params();
    use_instance(e, instance);
    e.b.ins().set_pinned_reg(e.context);
    let host = e.int(Trap::Host as u32);
    let status = e.b.ins().select(status, status, host);
    e.diverge(Routine::Raise, &[status]);
}
