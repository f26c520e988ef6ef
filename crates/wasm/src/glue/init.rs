//! Making an instance.

use super::entry::begin_thunk;
use super::{address_of, paging, return_status, use_instance};
use crate::Trap;
use crate::emit::Emitter;
use crate::layout::{REFERENCE, Space, Table, control, funcref, region};
use crate::parse::{self, Item, Origin};
use crate::program::{Constant, Routine};
use crate::translate::{self, element_address};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_mcu::ext::Intrinsic;
use wasmparser::{DataKind, Element, ElementKind};

/// Takes the host's arguments, and returns from the routine if the instance is too small.
fn begin(e: &mut Emitter) -> [Value; 3] {
    let [instance, size, stack] = e.word_params();
    let least = i64::from(e.env.layout.instance_size());
    let small = e.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, size, least);
    let fits = e.begin_if(small);
    return_status(e, Trap::TooSmall as u32);
    e.b.switch_to_block(fits);
    use_instance(e, instance);
    [instance, size, stack]
}

/// `init(instance, size, stack_size)`: clears all but the imports and the host's own fields.
pub(super) fn init(e: &mut Emitter) {
    let (arguments, layout) = (begin(e), &e.env.layout);
    let state = layout.state_size as i32;
    let memory = if layout.pool().is_some() { 0 } else { layout.memory_sizes().0 as i32 };
    let ranges = [
        (-state, control::MEMORY + size_of::<crate::abi::Region>() as i32),
        (control::INTERRUPT, memory),
    ];
    for (start, end) in ranges {
        let (address, length) = (e.offset(e.context, start), e.int((end - start) as u32));
        e.clear(address, length, 4.min(e.env.target.pointer_type().bytes() as u8));
    }
    e.return_call(Routine::InitZeroed, &arguments);
}

pub(super) fn init_zeroed(e: &mut Emitter) {
    let [_, size, stack] = begin(e);
    e.set(control::STACK_ALLOWANCE, stack);
    if let Some(offset) = e.env.layout.host_fpu {
        let has_fpu = e.constant(Constant::HostFpu);
        e.set(offset, has_fpu);
    }
    let thunk = e.address_of(Routine::Instantiate);
    e.return_call(Routine::Enter, &[e.context, size, thunk]);
}

/// Does what the specification calls instantiation, in its order.
pub(super) fn instantiate(e: &mut Emitter) {
    let size = begin_thunk(e);
    let (module, layout) = (&e.env.module, &e.env.layout);
    let tables = layout.tables.iter().filter_map(|table| match table {
        Table::Stored(space) => Some(space),
        Table::Constant { .. } => None,
    });
    let (imported, own): (Vec<Space>, Vec<Space>) =
        layout.memories.iter().chain(tables).partition(|space| space.contents.is_none());
    imported.into_iter().for_each(|space| check_import(e, space));
    own.into_iter().for_each(|space| describe(e, space, size));

    for (&function, &offset) in &layout.funcrefs {
        let ty = module.functions[function as usize].ty;
        for (field, value) in [
            (funcref::OWNER, e.context),
            (funcref::SIGNATURE, e.constant(Constant::Signature(ty))),
            (funcref::CODE, e.address_of(Routine::Function(function))),
            (funcref::THUNK, e.address_of(Routine::Thunk(function))),
            (funcref::ENTER, e.address_of(Routine::Enter)),
        ] {
            e.set(offset + field, value);
        }
    }
    for ((global, place), index) in module.globals.iter().zip(&layout.globals).zip(0..) {
        if let (Origin::Defined(expr), Some(_)) = (&global.origin, place) {
            let value = translate::constant(e, expr);
            translate::set_global(e, index, value);
        }
    }
    for (element, passive) in module.elements.iter().zip(&layout.elements) {
        if let Some(passive) = passive {
            let items = parse::items(element);
            let length = e.int(items.len() as u32);
            e.set(passive.length, length);
            store_items(e, &items, e.context, passive.contents);
        }
    }
    for (data, passive) in module.data.iter().zip(&layout.data) {
        if let Some(passive) = passive {
            let length = e.int(data.data.len() as u32);
            e.set(passive.length, length);
        }
    }

    module.elements.iter().for_each(|element| apply_elements(e, element));
    for (address, piece) in layout.flat_data.pieces(e.env.data_alignment().into()) {
        let start = e.int(address);
        copy_data(e, 0, start, Constant::Data(piece.start, piece.end), piece.len());
    }
    (layout.flat_data.first_written..module.data.len()).for_each(|index| apply_data(e, index));
    if let Some(start) = module.start {
        e.call(Routine::Function(start), &[]);
    }
    e.b.ins().return_(&[]);
}

/// Checks are removed on the strength of the declared limits, so an import must keep to them.
///
/// If it does not, the instance is left with no stack, so that none of its code ever runs.
fn check_import(e: &mut Emitter, space: Space) {
    let (size, capacity) = (e.region_field(space, region::SIZE), e.capacity(space));
    let small = e.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, size, i64::from(space.min));
    let large = e.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, capacity, i64::from(space.max));
    let wrong = e.b.ins().bor(small, large);
    let right = e.begin_if(wrong);
    let zero = e.int(0);
    e.set(control::STACK_ALLOWANCE, zero);
    e.trap(Trap::TooSmall);
    e.b.switch_to_block(right);
}

/// Fills in a region. The first memory may grow to the end of the instance.
fn describe(e: &mut Emitter, space: Space, instance_size: Value) {
    if space.is_paged && space.contents == Some(0) {
        return paging::describe(e, space);
    }
    let (base, size, mut capacity) = (e.base(space), e.int(space.min), e.int(space.max));
    if space.contents == Some(0) && space.fixed_size().is_none() {
        let given = e.offset(instance_size, -(e.env.layout.context_offset as i32));
        capacity = e.b.ins().umin(capacity, given);
    }
    let (address, offset) = e.locate(space.region);
    for (field, value) in [(region::BASE, base), (region::SIZE, size), (region::CAPACITY, capacity)]
    {
        e.store(value, address, offset + field);
    }
}

fn store_items(e: &mut Emitter, items: &[Item], address: Value, start: i32) {
    for (item, offset) in items.iter().zip((start..).step_by(REFERENCE as usize)) {
        let reference = match *item {
            Item::Null => e.int(0),
            Item::Function(function) => translate::function_reference(e, function),
            Item::Global(global) => translate::global(e, global),
        };
        e.store(reference, address, offset);
    }
}

/// Where an active segment starts, after checking that it fits.
fn place(
    e: &mut Emitter,
    start: &wasmparser::ConstExpr,
    length: usize,
    space: Space,
    trap: Trap,
) -> Value {
    let proved = parse::constant(start)
        .is_some_and(|start| u64::from(start) + length as u64 <= space.min.into());
    let start = translate::constant(e, start);
    if !proved {
        let (length, size) = (e.int(length as u32), e.size(space));
        e.check_range(start, length, size, trap);
    }
    start
}

fn apply_elements(e: &mut Emitter, element: &Element) {
    if let ElementKind::Active { table_index, offset_expr } = &element.kind
        && let Table::Stored(table) = e.env.layout.tables[table_index.unwrap_or(0) as usize]
    {
        let items = parse::items(element);
        let start = place(e, offset_expr, items.len(), table, Trap::TableOutOfBounds);
        let address = element_address(e, table, start);
        store_items(e, &items, address, 0);
    }
}

fn apply_data(e: &mut Emitter, index: usize) {
    let data = &e.env.module.data[index];
    let DataKind::Active { memory_index, offset_expr } = &data.kind else { return };
    if *memory_index == 0 && e.env.layout.pool().is_some_and(|it| index < it.flash.first_written) {
        return;
    }
    let memory = e.env.layout.memories[*memory_index as usize];
    let start = place(e, offset_expr, data.data.len(), memory, Trap::MemoryOutOfBounds);
    if !data.data.is_empty() {
        copy_data(e, *memory_index, start, Constant::Segment(index as u32), data.data.len());
    }
}

fn copy_data(e: &mut Emitter, memory: u32, start: Value, data: Constant, length: usize) {
    let (length, from) = (e.int(length as u32), e.constant(data));
    let to = address_of(e, memory, start, length);
    e.intrinsic(Intrinsic::Memcpy(1), &[to, from, length], &[]);
}
