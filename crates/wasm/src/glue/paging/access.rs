//! What a module's own loads, stores and bulk operators call. These trap.

use super::pool::{compare, hint_place, pointer_to, tag_of};
use super::{Paged, ask, ask_piece, below, give, is_pooled, leave_if, pool, repeat, reserver};
use crate::Trap;
use crate::abi::ALIGNMENT;
use crate::emit::{Emitter, memory_flags, trap_code};
use crate::glue::bulk::{self, check_bounds};
use crate::paging::{BUFFER_SIZE, PAGE, pager};
use crate::program::Routine;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, InstBuilder, Value};

/// The pointer through which to write bytes that are in bounds.
pub(crate) fn claim(e: &mut Emitter, memory: u32, address: Value, length: Value) -> Value {
    let done = e.b.create_block();
    if let Some(window) = e.env.layout.memories[memory as usize].window {
        let place = e.offset(address, -(window.origin as i32));
        let (is_within, pointer) = (in_window(e, place, length), e.b.ins().iadd(e.context, place));
        leave_if(e, is_within, |e| _ = e.b.ins().jump(done, &[pointer.into()]));
    }
    let pointer = ask(e, reserver(e, memory), &[e.context, address, length]);
    // A memory that the host made may be empty, and have no address.
    let checked =
        if is_pooled(e, memory) { pointer } else { e.b.ins().select(length, pointer, e.context) };
    e.b.ins().trapz(checked, trap_code(Trap::OutOfRam));
    e.b.ins().jump(done, &[pointer.into()]);
    e.b.switch_to_block(done);
    e.b.append_block_param(done, I32)
}

fn in_window(e: &mut Emitter, place: Value, length: Value) -> Value {
    let limit = e.get(pager::LIMIT);
    let (starts, room) = (below(e, place, limit), e.b.ins().isub(limit, place));
    let ends = e.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, length, room);
    e.b.ins().band(starts, ends)
}

/// Goes on if the hint leads to a span, and gives the pointer to it. If not, goes to `miss`.
fn follow_hint(e: &mut Emitter, address: Value, length: Value, miss: Block) -> Value {
    if !pool(e).has_whole_pages {
        check_bounds(e, 0, address, length);
    }
    let hint = hint_place(e, address);
    let index = e.load(I32, hint, 0);
    let pointer = pointer_to(e, index, address);
    let extra = e.offset(length, -1);
    let (last, to_last) = (e.b.ins().iadd(address, extra), e.b.ins().iadd(pointer, extra));
    let offset = e.b.ins().isub(to_last, e.context);
    let last_index = e.b.ins().ushr_imm_u(offset, i64::from(PAGE.ilog2()));
    for (index, address) in [(index, address), (last_index, last)] {
        let (is_there, next) = (compare(e, IntCC::Equal, index, address), e.b.create_block());
        e.b.ins().brif(is_there, next, &[], miss, &[]);
        e.b.switch_to_block(next);
    }
    pointer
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

pub(super) fn choose(e: &mut Emitter, memory: u32, writes: bool) {
    let arguments = [e.params[0], e.params[1], e.int(writes.into())];
    e.return_call(Routine::Paged(Paged::Translate(memory)), &arguments);
}

pub(super) fn translate(e: &mut Emitter, memory: u32) {
    let [address, length, writes] = e.word_params();
    if is_pooled(e, memory) {
        let miss = e.b.create_block();
        let pointer = follow_hint(e, address, length, miss);
        give(e, pointer);
        e.b.switch_to_block(miss);
    }
    check_bounds(e, memory, address, length);
    leave_if(e, writes, |e| {
        let pointer = claim(e, memory, address, length);
        give(e, pointer);
    });
    let pointer = view(e, memory, address, length);
    give(e, pointer);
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
    let pointer = follow_hint(e, address, length, miss);
    give_place(e, pointer);
    e.b.switch_to_block(miss);
    e.call(Routine::Paged(Paged::Unhinted { writes }), &[]);
    e.b.ins().return_(&[]);
}

pub(super) fn unhinted(e: &mut Emitter, writes: bool) {
    let [_, address, length] = span(e);
    check_bounds(e, 0, address, length);
    let pointer = if writes { claim(e, 0, address, length) } else { view(e, 0, address, length) };
    give_place(e, pointer);
}

pub(super) fn put(e: &mut Emitter) {
    let ([place, address, length], from) = (span(e), buffers(e));
    check_bounds(e, 0, address, length);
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

/// Copies bytes that are in bounds, and returns.
pub(crate) fn memory_copy(e: &mut Emitter, memories: [u32; 2], [to, from, length]: [Value; 3]) {
    let [target, source] = memories.map(|index| e.env.layout.memories[index as usize]);
    let ahead = e.b.ins().isub(to, from);
    if memories[0] == memories[1] {
        if let Some(window) = target.window {
            let [to, from] = [to, from].map(|it| e.offset(it, -(window.origin as i32)));
            let higher = e.b.ins().umax(to, from);
            let is_within = in_window(e, higher, length);
            leave_if(e, is_within, |e| {
                let [to, from] = [to, from].map(|place| e.b.ins().iadd(e.context, place));
                bulk::copy(e, to, from, length);
            });
        }
        // Pieces are copied from the lowest up, which would overwrite these before they are read.
        let overlaps = below(e, ahead, length);
        leave_if(e, overlaps, |e| {
            let both = e.b.ins().iadd(ahead, length);
            let from = claim(e, memories[0], from, both);
            let to = e.b.ins().iadd(from, ahead);
            e.memmove(to, from, length);
            e.b.ins().return_(&[]);
        });
    } else if target.contents.is_none() && source.contents.is_none() {
        let [first, second] = [target, source].map(|space| e.locate(space.region).0);
        let are_one = e.b.ins().icmp(IntCC::Equal, first, second);
        let within_one = Routine::MemoryCopy { to: memories[0], from: memories[0] };
        leave_if(e, are_one, |e| e.return_call(within_one, &[to, from, length]));
    }
    let to = claim(e, memories[0], to, length);
    e.call(Routine::Paged(Paged::Gather(memories[1])), &[e.context, from, length, to]);
    e.b.ins().return_(&[]);
}
