//! Operators on memories and tables that are too long to repeat at each use.

use super::paging;
use crate::emit::Emitter;
use crate::layout::{REFERENCE, Space, Table, control, region};
use crate::program::Routine;
use crate::translate::element_address;
use crate::{Helpers, Trap};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_mcu::ext::Intrinsic;

/// Traps unless `length` bytes from `start` are within a memory.
pub(crate) fn check_bounds(e: &mut Emitter, memory: u32, start: Value, length: Value) {
    let size = e.size(e.env.layout.memories[memory as usize]);
    e.check_range(start, length, size, Trap::MemoryOutOfBounds);
}

/// The address of bytes that are in bounds. In a paged memory they take RAM, as if written.
pub(crate) fn address_of(e: &mut Emitter, memory: u32, start: Value, length: Value) -> Value {
    let space = e.env.layout.memories[memory as usize];
    if space.is_paged {
        return paging::claim(e, memory, start, length);
    }
    let base = e.base(space);
    e.b.ins().iadd(base, start)
}

fn checked_address(e: &mut Emitter, memory: u32, start: Value, length: Value) -> Value {
    if e.env.layout.paging.is_none() {
        check_bounds(e, memory, start, length);
    } else {
        // Claiming pages checks them, but for this.
        let zero = e.int(0);
        e.trap_if(IntCC::SignedLessThan, length, zero, Trap::MemoryOutOfBounds);
    }
    address_of(e, memory, start, length)
}

pub(super) fn memory_copy(e: &mut Emitter, to_memory: u32, from_memory: u32) {
    let [to, from, length] = e.word_params();
    if e.env.layout.paging.is_some() {
        return paging::memory_copy(e, [to_memory, from_memory], [to, from, length]);
    }
    let to = checked_address(e, to_memory, to, length);
    let from = checked_address(e, from_memory, from, length);
    copy(e, to, from, length);
}

/// Copies between machine addresses, and returns.
pub(super) fn copy(e: &mut Emitter, to: Value, from: Value, length: Value) {
    // A small C library's `memmove` goes by bytes, and its `memcpy` by words.
    if e.env.optimizes_for_speed() && e.env.options.helpers != Helpers::All {
        let [ahead, behind] = [(to, from), (from, to)].map(|(a, b)| {
            let distance = e.b.ins().isub(a, b);
            e.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, distance, length)
        });
        let apart = e.b.ins().band(ahead, behind);
        let overlapping = e.begin_if(apart);
        e.intrinsic(Intrinsic::Memcpy(1), &[to, from, length], &[]);
        e.b.ins().return_(&[]);
        e.b.switch_to_block(overlapping);
    }
    e.memmove(to, from, length);
    e.b.ins().return_(&[]);
}

pub(super) fn memory_fill(e: &mut Emitter, memory: u32) {
    let [to, length, byte] = e.word_params();
    let (to, byte) = (checked_address(e, memory, to, length), e.resize(byte, I8));
    e.intrinsic(Intrinsic::Memset(1), &[to, byte, length], &[]);
    e.b.ins().return_(&[]);
}

/// `memory.size`. A memory that was limited to less than it declares still reports the latter.
pub(crate) fn memory_pages(e: &mut Emitter, index: u32) -> Value {
    let memory = e.env.layout.memories[index as usize];
    let ty = e.env.module.memories[index as usize].ty;
    if memory.fixed_size().is_some() {
        return e.int(ty.initial as u32);
    }
    let size = e.size(memory);
    e.b.ins().ushr_imm_u(size, i64::from(ty.page_size_log2()))
}

/// Adds `count << shift` to a size, or returns -1 from the routine. Gives the old size.
///
/// A count that does not fit is stored at the offset `refusal`.
fn grow(e: &mut Emitter, space: Space, count: Value, shift: i64, refusal: Option<i32>) -> Value {
    let (size, capacity) = (e.size(space), e.capacity(space));
    let room = e.b.ins().isub(capacity, size);
    let room = e.b.ins().ushr_imm_u(room, shift);
    let too_many = e.b.ins().icmp(IntCC::UnsignedGreaterThan, count, room);
    let fits = e.begin_if(too_many);
    refusal.into_iter().for_each(|offset| e.set(offset, count));
    let failure = e.int(u32::MAX);
    e.b.ins().return_(&[failure]);

    e.b.switch_to_block(fits);
    let added = e.b.ins().ishl_imm_u(count, shift);
    let grown = e.b.ins().iadd(size, added);
    let (address, offset) = e.locate(space.region);
    e.store(grown, address, offset + region::SIZE);
    size
}

pub(super) fn memory_grow(e: &mut Emitter, index: u32) {
    let memory = e.env.layout.memories[index as usize];
    let shift = e.env.module.memories[index as usize].ty.page_size_log2().into();
    let ([count], pages) = (e.word_params(), memory_pages(e, index));
    let size = grow(e, memory, count, shift, Some(control::REFUSED_PAGES));
    if !memory.is_paged || memory.contents.is_none() {
        // What a paged memory gains is zero already.
        if memory.is_paged {
            let is_paged = paging::has_pager(e, memory);
            let flat = e.begin_if(is_paged);
            e.b.ins().return_(&[pages]);
            e.b.switch_to_block(flat);
        }
        let base = e.base(memory);
        let (start, added) = (e.b.ins().iadd(base, size), e.b.ins().ishl_imm_u(count, shift));
        e.clear(start, added, 1);
    }
    e.b.ins().return_(&[pages]);
}

pub(super) fn table_grow(e: &mut Emitter, table: u32) {
    let [value, count] = e.word_params();
    let size = grow(e, e.env.layout.stored_table(table), count, 0, None);
    e.call(Routine::TableFill(table), &[size, value, count]);
    e.b.ins().return_(&[size]);
}

pub(super) fn table_fill(e: &mut Emitter, table: u32) {
    let table = e.env.layout.stored_table(table);
    let ([start, value, count], size) = (e.word_params(), e.size(table));
    e.check_range(start, count, size, Trap::TableOutOfBounds);
    let first = element_address(e, table, start);
    let head = e.b.create_block();
    let [address, left] = [(); 2].map(|()| e.b.append_block_param(head, I32));
    e.b.ins().jump(head, &[first.into(), count.into()]);

    e.b.switch_to_block(head);
    let done = e.begin_if(left);
    e.store(value, address, 0);
    let next = [e.offset(address, REFERENCE as i32).into(), e.offset(left, -1).into()];
    e.b.ins().jump(head, &next);

    e.b.switch_to_block(done);
    e.b.ins().return_(&[]);
}

/// Raises the trap that tells why `call_indirect` found nothing at an index of a constant table.
pub(super) fn miss(e: &mut Emitter, table: u32) {
    let Table::Constant { size, functions, .. } = &e.env.layout.tables[table as usize] else {
        unreachable!("only a constant table is dispatched")
    };
    let [index] = e.word_params();
    let mut status = e.int(Trap::TableOutOfBounds as u32);
    let mut prefer = |start: u32, count: u32, trap: Trap| {
        let (distance, trap) = (e.offset(index, start.wrapping_neg() as i32), e.int(trap as u32));
        let within = e.b.ins().icmp_imm_u(IntCC::UnsignedLessThan, distance, i64::from(count));
        status = e.b.ins().select(within, trap, status);
    };
    prefer(0, *size, Trap::NullFunction);
    let filled: Vec<_> = functions.keys().copied().collect();
    for run in filled.chunk_by(|a, b| a + 1 == *b) {
        prefer(run[0], run.len() as u32, Trap::SignatureMismatch);
    }
    e.diverge(Routine::Raise, &[status]);
}
