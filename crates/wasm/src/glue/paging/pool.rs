//! Finding pages, reading what is not in one, and admitting them.

use super::{Paged, ask, ask_piece, below, give, give_piece, leave_if, pool, repeat, when};
use crate::emit::Emitter;
use crate::paging::{HINTS, PAGE, pager};
use crate::program::{Constant, Routine};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_mcu::ext::Intrinsic;

/// The tag of the page that holds an address.
pub(super) fn tag_of(e: &mut Emitter, address: Value) -> Value {
    e.b.ins().bor_imm_u(address, i64::from(PAGE - 1))
}

fn element(e: &mut Emitter, start: Value, index: Value, size: u32) -> Value {
    let offset = e.b.ins().ishl_imm_u(index, i64::from(size.ilog2()));
    e.b.ins().iadd(start, offset)
}

pub(super) fn tag_place(e: &mut Emitter, index: Value) -> Value {
    let tags = e.offset(e.context, pool(e).tags);
    element(e, tags, index, 4)
}

pub(super) fn tag_at(e: &mut Emitter, index: Value) -> Value {
    let place = tag_place(e, index);
    e.load(I32, place, 0)
}

/// Compares the page at an index with the one that holds an address.
pub(super) fn compare(e: &mut Emitter, condition: IntCC, index: Value, address: Value) -> Value {
    let (found, wanted) = (tag_at(e, index), tag_of(e, address));
    e.b.ins().icmp(condition, found, wanted)
}

pub(super) fn page_at(e: &mut Emitter, index: Value) -> Value {
    element(e, e.context, index, PAGE)
}

/// Where an address is, if its page has this index.
pub(super) fn pointer_to(e: &mut Emitter, index: Value, address: Value) -> Value {
    let (page, within) = (page_at(e, index), e.b.ins().band_imm_u(address, i64::from(PAGE - 1)));
    e.b.ins().iadd(page, within)
}

pub(super) fn hint_place(e: &mut Emitter, address: Value) -> Value {
    let page = e.b.ins().ushr_imm_u(address, i64::from(PAGE.ilog2()));
    let slot = e.b.ins().band_imm_u(page, i64::from(HINTS - 1));
    let hints = e.offset(e.context, pool(e).hints);
    element(e, hints, slot, 4)
}

/// The first index below `count` that is not `is_before`, or else `count`.
fn search(
    e: &mut Emitter,
    count: Value,
    is_before: impl Fn(&mut Emitter, Value) -> Value,
) -> Value {
    let first = [e.int(0), count];
    let halve = |e: &mut Emitter, [low, high]: [Value; 2]| {
        let sum = e.b.ins().iadd(low, high);
        let middle = e.b.ins().ushr_imm_u(sum, 1);
        let (is_before, next) = (is_before(e, middle), e.offset(middle, 1));
        [e.b.ins().select(is_before, next, low), e.b.ins().select(is_before, high, middle)]
    };
    repeat(e, first, |e, [low, high]| below(e, low, high), halve)[0]
}

pub(super) fn find(e: &mut Emitter) {
    let [context, address] = e.word_params();
    e.context = context;
    let has_window = e.env.layout.memories[0].window.is_some();
    let origin = if has_window { e.get(pager::ORIGIN) } else { e.int(0) };
    let (rank, count) = (e.b.ins().isub(address, origin), e.get(pager::PAGES));
    let index = search(e, count, |e, index| {
        let tag = tag_at(e, index);
        let other = e.b.ins().isub(tag, origin);
        below(e, other, rank)
    });
    let hint = hint_place(e, address);
    e.store(index, hint, 0);
    give(e, index);
}

pub(super) fn piece(e: &mut Emitter) {
    let [context, address] = e.word_params();
    e.context = context;
    let index = ask(e, Paged::Find, &[context, address]);
    let last = tag_of(e, address);
    let distance = e.b.ins().isub(last, address);
    let in_page = e.offset(distance, 1);
    let is_resident = compare(e, IntCC::Equal, index, address);
    leave_if(e, is_resident, |e| {
        let pointer = pointer_to(e, index, address);
        give_piece(e, pointer, in_page);
    });

    // The first run that ends after the address, or else any.
    let (end, start, offset) = match &*pool(e).flash.runs {
        [] => {
            let null = e.int(0);
            return give_piece(e, null, in_page);
        }
        [(run, _)] => (e.int(run.end), e.int(run.start), e.int(0)),
        runs => {
            let (table, count) = (e.constant(Constant::Runs), e.int(runs.len() as u32));
            let index = search(e, count, |e, index| {
                let place = element(e, table, index, 4);
                let end = e.load(I32, place, 0);
                e.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, address)
            });
            let (place, row) = (element(e, table, index, 4), 4 * (runs.len() as i32 + 1));
            [0, row, 2 * row].map(|offset| e.load(I32, place, offset)).into()
        }
    };
    let (into, size) = (e.b.ins().isub(address, start), e.b.ins().isub(end, start));
    let (is_data, bytes) = (below(e, into, size), e.constant(Constant::Flash));
    let (run, null) = (e.b.ins().iadd(bytes, offset), e.int(0));
    let data = e.b.ins().iadd(run, into);
    let (pointer, size) =
        (e.b.ins().select(is_data, data, null), e.b.ins().select(is_data, size, null));
    let alike = e.b.ins().isub(size, into);
    let length = e.b.ins().umin(alike, in_page);
    give_piece(e, pointer, length);
}

pub(super) fn gather(e: &mut Emitter, memory: u32) {
    let [context, address, length, to] = e.word_params();
    e.context = context;
    let copy_piece = |e: &mut Emitter, [address, left, to]: [Value; 3]| {
        let (from, found) = ask_piece(e, memory, address);
        let (part, done) = (e.b.ins().umin(found, left), e.b.create_block());
        leave_if(e, from, |e| {
            e.memmove(to, from, part);
            e.b.ins().jump(done, &[]);
        });
        e.clear(to, part, 1);
        e.b.ins().jump(done, &[]);
        e.b.switch_to_block(done);
        [e.b.ins().iadd(address, part), e.b.ins().isub(left, part), e.b.ins().iadd(to, part)]
    };
    repeat(e, [address, length, to], |_, [_, left, _]| left, copy_piece);
    e.b.ins().return_(&[]);
}

pub(super) fn admit(e: &mut Emitter) {
    let [context, address, length] = e.word_params();
    e.context = context;
    let end = e.b.ins().iadd(address, length);
    let visit = |e: &mut Emitter, [next]: [Value; 1]| {
        let (index, tag) = (ask(e, Paged::Find, &[context, next]), tag_of(e, next));
        let is_absent = compare(e, IntCC::NotEqual, index, next);
        when(e, is_absent, |e| insert(e, index, tag));
        [e.offset(tag, 1)]
    };
    repeat(e, [address], |e, [next]| below(e, next, end), visit);
    let index = ask(e, Paged::Find, &[context, address]);
    let pointer = pointer_to(e, index, address);
    give(e, pointer);
}

/// Puts a page at an index, with what it held so far, or returns null from the routine.
fn insert(e: &mut Emitter, index: Value, tag: Value) {
    let count = e.get(pager::PAGES);
    let capacity = i64::from(pool(e).capacity);
    let is_full = e.b.ins().icmp_imm_u(IntCC::Equal, count, capacity);
    leave_if(e, is_full, |e| {
        let null = e.int(0);
        give(e, null);
    });
    let size = e.int(PAGE);
    let lift = |e: &mut Emitter, [above]: [Value; 1]| {
        let (place, to) = (tag_place(e, above), page_at(e, above));
        let (moved, from) = (e.load(I32, place, -4), e.offset(to, -(PAGE as i32)));
        e.store(moved, place, 0);
        let alignment = e.env.target.pointer_type().bytes() as u8;
        e.intrinsic(Intrinsic::Memcpy(alignment), &[to, from, size], &[]);
        [e.offset(above, -1)]
    };
    repeat(e, [count], |e, [above]| below(e, index, above), lift);
    // The page has no tag yet, so this reads what it starts with.
    let (start, page) = (e.offset(tag, 1 - PAGE as i32), page_at(e, index));
    e.call(Routine::Paged(Paged::Gather(0)), &[e.context, start, size, page]);
    let place = tag_place(e, index);
    e.store(tag, place, 0);
    let count = e.get(pager::PAGES);
    let more = e.offset(count, 1);
    e.set(pager::PAGES, more);
}
