//! What a module's own loads, stores and bulk operators call. These trap.

use super::pool::{cache_column, tag_of};
use super::window::is_within;
use super::{Paged, ask, ask_piece, below, give, is_pooled, leave_if, pool, repeat, reserver};
use crate::Trap;
use crate::abi::ALIGNMENT;
use crate::emit::{Emitter, memory_flags, trap_code};
use crate::glue::bulk::{self, check_bounds};
use crate::paging::{BUFFER_SIZE, PAGE, cache, pager};
use crate::program::Routine;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, InstBuilder, Value};

/// Checks fewer than 2^31 bytes, and gives the pointer through which to write them.
pub(crate) fn claim(e: &mut Emitter, memory: u32, address: Value, length: Value) -> Value {
    let done = e.b.create_block();
    if let Some(window) = e.env.layout.memories[memory as usize].window {
        let place = e.offset(address, -(window.origin as i32));
        let (is_within, pointer) = (is_within(e, place, length), e.b.ins().iadd(e.context, place));
        leave_if(e, is_within, |e| _ = e.b.ins().jump(done, &[pointer.into()]));
    }
    let pointer = ask_to_locate(e, memory, address, length, true);
    e.b.ins().jump(done, &[pointer.into()]);
    e.b.switch_to_block(done);
    e.b.append_block_param(done, I32)
}

/// The length is below 2^31.
fn ask_to_locate(
    e: &mut Emitter,
    memory: u32,
    address: Value,
    length: Value,
    writes: bool,
) -> Value {
    let doubled = e.b.ins().ishl_imm_u(length, 1);
    let request = e.offset(doubled, writes.into());
    ask(e, Paged::Locate(memory), &[address, request])
}

/// Goes on if the cache has a span, and gives the pointer to it. If not, goes to `miss`.
///
/// A column that ends a little after the span is for the page of its first byte, as the pages
/// around that one have other columns.
fn look_up(e: &mut Emitter, [address, length, writes]: [Value; 3], miss: Block) -> Value {
    let (column, offset) = cache_column(e, address).expect("the pool has a cache");
    let row = e.b.ins().imul_imm_u(writes, i64::from(cache::WRITE_END));
    let cell = e.b.ins().iadd(column, row);
    let (end, delta) = (e.load(I32, cell, offset), e.load(I32, column, offset + cache::DELTA));
    let past = e.b.ins().iadd(address, length);
    let (is_before, distance) = (below(e, past, end), e.b.ins().isub(end, past));
    let is_near =
        e.b.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, distance, i64::from(2 * PAGE));
    for condition in [is_before, is_near] {
        let next = e.b.create_block();
        e.b.ins().brif(condition, next, &[], miss, &[]);
        e.b.switch_to_block(next);
    }
    e.b.ins().iadd(address, delta)
}

/// The pointer through which to read a span that is in bounds.
fn view(e: &mut Emitter, memory: u32, address: Value, length: Value) -> Value {
    let ((pointer, found), done) = (ask_piece(e, memory, address), e.b.create_block());
    let is_whole = e.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, found, length);
    let is_stored = e.b.ins().icmp_imm_u(IntCC::NotEqual, pointer, 0);
    let serves = e.b.ins().band(is_whole, is_stored);
    leave_if(e, serves, |e| _ = e.b.ins().jump(done, &[pointer.into()]));
    let last_turn = e.get(pager::TURN);
    let turn = e.b.ins().bxor_imm_u(last_turn, i64::from(BUFFER_SIZE));
    e.set(pager::TURN, turn);
    let (buffers, skew) = (buffers(e), e.b.ins().band_imm_u(address, ALIGNMENT as i64 - 1));
    let copy = [turn, skew].into_iter().fold(buffers, |a, b| e.b.ins().iadd(a, b));
    e.call(Routine::Paged(Paged::Gather(memory)), &[e.context, address, length, copy]);
    e.b.ins().jump(done, &[copy.into()]);
    e.b.switch_to_block(done);
    e.b.append_block_param(done, I32)
}

fn buffers(e: &mut Emitter) -> Value {
    let paging = e.env.layout.paging.as_ref().expect("the memories are paged");
    e.offset(e.context, paging.buffers)
}

pub(super) fn locate(e: &mut Emitter, memory: u32) {
    let [address, request] = e.word_params();
    let length = e.b.ins().ushr_imm_u(request, 1);
    let end = e.b.ins().uadd_overflow_trap(address, length, trap_code(Trap::MemoryOutOfBounds));
    let size = e.size(e.env.layout.memories[memory as usize]);
    e.trap_if(IntCC::UnsignedGreaterThan, end, size, Trap::MemoryOutOfBounds);
    let writes = e.b.ins().band_imm_u(request, 1);
    leave_if(e, writes, |e| {
        let pointer = ask(e, reserver(e, memory), &[e.context, address, length]);
        // A memory that the host made may be empty, and have no address.
        let is_own = is_pooled(e, memory);
        let checked = if is_own { pointer } else { e.b.ins().select(length, pointer, e.context) };
        e.b.ins().trapz(checked, trap_code(Trap::OutOfRam));
        give(e, pointer);
    });
    let pointer = view(e, memory, address, length);
    give(e, pointer);
}

pub(super) fn request(e: &mut Emitter, memory: u32, request: u8) {
    let has_cache = is_pooled(e, memory) && pool(e).cache.is_some();
    let routine = if has_cache { Paged::Translate } else { Paged::Locate(memory) };
    let arguments = [e.params[0], e.int(request.into())];
    e.return_call(Routine::Paged(routine), &arguments);
}

pub(super) fn translate(e: &mut Emitter) {
    let ([address, request], miss) = (e.word_params(), e.b.create_block());
    let (length, writes) = (e.b.ins().ushr_imm_u(request, 1), e.b.ins().band_imm_u(request, 1));
    let pointer = look_up(e, [address, length, writes], miss);
    give(e, pointer);
    e.b.switch_to_block(miss);
    e.return_call(Routine::Paged(Paged::Locate(0)), &[address, request]);
}

/// The place, address and length that a routine which preserves every register is given.
fn span(e: &mut Emitter) -> [Value; 3] {
    let window = e.env.layout.memories[0].window.expect("a place is in a window");
    let place = e.get(pager::PLACE);
    [place, e.offset(place, window.origin as i32), e.get(pager::LENGTH)]
}

fn give_place(e: &mut Emitter, pointer: Value) {
    let place = e.b.ins().isub(pointer, e.context);
    e.set(pager::PLACE, place);
    e.b.ins().return_(&[]);
}

pub(super) fn outside(e: &mut Emitter, writes: bool) {
    let ([place, address, length], miss) = (span(e), e.b.create_block());
    if writes {
        // A write to the window's last page widens it.
        let extent = e.get(pager::EXTENT);
        let widens = below(e, place, extent);
        leave_if(e, widens, |e| _ = e.b.ins().jump(miss, &[]));
    }
    let row = e.int(writes.into());
    let pointer = look_up(e, [address, length, row], miss);
    give_place(e, pointer);
    e.b.switch_to_block(miss);
    e.call(Routine::Paged(Paged::Uncached { writes }), &[]);
    e.b.ins().return_(&[]);
}

pub(super) fn uncached(e: &mut Emitter, writes: bool) {
    let [_, address, length] = span(e);
    let pointer = ask_to_locate(e, 0, address, length, writes);
    give_place(e, pointer);
}

pub(super) fn put(e: &mut Emitter) {
    let ([place, address, length], from) = (span(e), buffers(e));
    check_bounds(e, 0, address, length);
    // Its last page is reserved first, so that running out of RAM cannot tear it.
    let (past, one) = (e.b.ins().iadd(place, length), e.int(1));
    let last = e.offset(past, -1);
    e.set(pager::PLACE, last);
    e.set(pager::LENGTH, one);
    e.call(Routine::Paged(Paged::Outside { writes: true }), &[]);
    let put_in_page = |e: &mut Emitter, [place, from, left]: [Value; 3]| {
        let last = tag_of(e, place);
        let distance = e.b.ins().isub(last, place);
        let in_page = e.offset(distance, 1);
        let part = e.b.ins().umin(in_page, left);
        e.set(pager::PLACE, place);
        e.set(pager::LENGTH, part);
        e.call(Routine::Paged(Paged::Outside { writes: true }), &[]);
        let found = e.get(pager::PLACE);
        let (to, end) = (e.b.ins().iadd(e.context, found), e.b.ins().iadd(from, part));
        let copy_byte = |e: &mut Emitter, [to, from]: [Value; 2]| {
            let flags = memory_flags(e.b.func);
            let byte = e.b.ins().load(I8, flags, from, 0);
            e.b.ins().store(flags, byte, to, 0);
            [e.offset(to, 1), e.offset(from, 1)]
        };
        repeat(e, [to, from], |e, [_, from]| below(e, from, end), copy_byte);
        [e.b.ins().iadd(place, part), end, e.b.ins().isub(left, part)]
    };
    repeat(e, [place, from, length], |_, [.., left]| left, put_in_page);
    e.b.ins().return_(&[]);
}

/// Checks and copies bytes, and returns.
pub(crate) fn memory_copy(e: &mut Emitter, memories: [u32; 2], [to, from, length]: [Value; 3]) {
    let [target, source] = memories.map(|index| e.env.layout.memories[index as usize]);
    let ahead = e.b.ins().isub(to, from);
    let gather = |e: &mut Emitter, to: Value| {
        e.call(Routine::Paged(Paged::Gather(memories[1])), &[e.context, from, length, to]);
        e.b.ins().return_(&[]);
    };
    if memories[0] == memories[1] {
        if let Some(window) = target.window {
            let [to, from] = [to, from].map(|it| e.offset(it, -(window.origin as i32)));
            let higher = e.b.ins().umax(to, from);
            let is_within = is_within(e, higher, length);
            leave_if(e, is_within, |e| {
                let [to, from] = [to, from].map(|place| e.b.ins().iadd(e.context, place));
                bulk::copy(e, to, from, length);
            });
        }
        check_bounds(e, memories[1], from, length);
        // Pieces are copied from the lowest up, which would overwrite these before they are read.
        let overlaps = below(e, ahead, length);
        let (zero, lowest) = (e.int(0), e.b.ins().select(overlaps, from, to));
        let more = e.b.ins().select(overlaps, ahead, zero);
        let all = e.b.ins().iadd(length, more);
        let start = claim(e, memories[0], lowest, all);
        leave_if(e, more, |e| {
            let to = e.b.ins().iadd(start, more);
            e.memmove(to, start, length);
            e.b.ins().return_(&[]);
        });
        return gather(e, start);
    }
    if target.contents.is_none() && source.contents.is_none() {
        let [first, second] = [target, source].map(|space| e.locate(space.region).0);
        let are_one = e.b.ins().icmp(IntCC::Equal, first, second);
        let within_one = Routine::MemoryCopy { to: memories[0], from: memories[0] };
        leave_if(e, are_one, |e| e.return_call(within_one, &[to, from, length]));
    }
    check_bounds(e, memories[1], from, length);
    let to = claim(e, memories[0], to, length);
    gather(e, to);
}
