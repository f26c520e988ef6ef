//! The routines around a module's own functions. Together they stand in for a runtime.

mod bulk;
mod entry;
pub(crate) mod gate;
mod import;
mod init;
pub(crate) mod paging;
mod task;
mod trace;

pub(crate) use bulk::{address_of, check_bounds, memory_pages};
pub(crate) use import::call_import;

use crate::emit::{Emitter, Values};
use crate::program::Routine;
use crate::{Linking, abi, translate, types};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value};
use wasmparser::{FuncType, ValType};

pub(crate) fn build(e: &mut Emitter, routine: Routine) {
    match routine {
        Routine::Function(index) => import::adaptor(e, index),
        Routine::Dispatch { table, ty } => {
            let mut arguments = e.params.clone();
            let index = arguments.pop().expect("the index is the last parameter");
            translate::dispatch(e, (table, ty), index, &arguments, None);
        }
        Routine::Miss { table } => bulk::miss(e, table),
        Routine::Foreign { ty } => import::foreign(e, ty),
        Routine::MemoryCopy { to, from } => bulk::memory_copy(e, to, from),
        Routine::MemoryFill(memory) => bulk::memory_fill(e, memory),
        Routine::MemoryGrow(memory) => bulk::memory_grow(e, memory),
        Routine::TableFill(table) => bulk::table_fill(e, table),
        Routine::TableGrow(table) => bulk::table_grow(e, table),
        Routine::Paged(routine) => paging::build(e, routine),
        Routine::Recorder => trace::recorder(e),
        Routine::HostTrap => entry::host_trap(e),
        Routine::Thunk(function) => entry::thunk(e, function),
        Routine::Export(export) => {
            let function = e.env.module.exports[export].index;
            match (e.env.interface.exports[export].place, e.env.options.linking) {
                (Some(place), _) => entry::getter(e, export, place),
                (None, Linking::Static) => entry::wrapper(e, function),
                (None, Linking::Dynamic) => entry::thunk(e, function),
            }
        }
        Routine::Setter(export) => entry::setter(e, export),
        Routine::Init => init::init(e),
        Routine::InitZeroed => init::init_zeroed(e),
        Routine::Instantiate => init::instantiate(e),
        Routine::Resume => task::resume(e),
        Routine::Run => task::run(e),
        Routine::Suspend => task::suspend(e),
        Routine::Wait(reason) => task::wait(e, reason),
        Routine::Delegate => task::delegate(e),
        Routine::Start => task::start(e),
        Routine::Detour(import) => import::detour(e, import),
        Routine::Serve(import) => import::serve(e, import),
        Routine::TaskThunk(export) => entry::thunk(e, e.env.module.exports[export].index),
        Routine::Enter
        | Routine::Trap(_)
        | Routine::Raise
        | Routine::SwitchIn
        | Routine::SwitchOut
        | Routine::Import(_) => {
            unreachable!("{routine:?} is not written in CLIF")
        }
    }
}

/// Stack space for a call's slots.
fn allocate_slots(e: &mut Emitter, ty: &FuncType) -> Value {
    let count = abi::slot_count(types::text(ty).as_bytes()).max(1);
    let alignment = if e.env.target.pointer_type() == I32 { 3 } else { 1 };
    let size = count as u32 * types::SLOT as u32;
    let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size, alignment);
    let slot = e.b.create_sized_stack_slot(slot);
    e.b.ins().stack_addr(I32, slot, 0)
}

fn load_slots(e: &mut Emitter, slots: Value, types: &[ValType]) -> Values {
    types::slots(types).map(|(ty, offset)| e.load(ty, slots, offset)).collect()
}

fn store_slots(e: &mut Emitter, slots: Value, types: &[ValType], values: &[Value]) {
    for ((_, offset), &value) in types::slots(types).zip(values) {
        e.store(value, slots, offset);
    }
}

/// Makes the context of the instance that starts at `instance` the routine's.
fn use_instance(e: &mut Emitter, instance: Value) {
    e.context = e.offset(instance, e.env.layout.context_offset as i32);
}

fn return_status(e: &mut Emitter, status: u32) {
    let status = e.b.ins().iconst(e.env.target.pointer_type(), i64::from(status));
    e.b.ins().return_(&[status]);
}
