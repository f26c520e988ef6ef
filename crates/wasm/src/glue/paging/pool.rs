//! Finding pages, reading what is not in one, and admitting them.

use super::{Paged, ask_piece, below, give, give_piece, leave_if, pool, repeat, when};
use crate::emit::{Emitter, memory_flags};
use crate::paging::{PAGE, cache, pager};
use crate::program::{Constant, Routine};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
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
fn pointer_to(e: &mut Emitter, index: Value, address: Value) -> Value {
    let (page, within) = (page_at(e, index), e.b.ins().band_imm_u(address, i64::from(PAGE - 1)));
    e.b.ins().iadd(page, within)
}

pub(super) fn index_of(e: &mut Emitter, pointer: Value) -> Value {
    let offset = e.b.ins().isub(pointer, e.context);
    e.b.ins().ushr_imm_u(offset, i64::from(PAGE.ilog2()))
}

/// The top of an address's column in the cache, as a pointer and an offset.
pub(super) fn cache_column(e: &mut Emitter, address: Value) -> Option<(Value, i32)> {
    let cache = pool(e).cache?;
    let page = e.b.ins().ushr_imm_u(address, i64::from(PAGE.ilog2()));
    let column = e.b.ins().band_imm_u(page, i64::from(cache::COLUMNS - 1));
    Some((element(e, e.context, column, 4), cache))
}

/// Notes that the bytes from the start of an address's page up to `end` follow each other.
fn remember(e: &mut Emitter, address: Value, pointer: Value, end: Value, is_in_ram: bool) {
    let Some((column, offset)) = cache_column(e, address) else { return };
    let (beyond, delta) = (e.offset(end, 1), e.b.ins().isub(pointer, address));
    let for_writing = if is_in_ram { beyond } else { e.int(0) };
    for (row, value) in
        [(cache::READ_END, beyond), (cache::WRITE_END, for_writing), (cache::DELTA, delta)]
    {
        e.store(value, column, offset + row);
    }
}

pub(super) fn clear_cache(e: &mut Emitter) {
    let Some(cache) = pool(e).cache else { return };
    let (start, size) = (e.offset(e.context, cache), e.int(cache::DELTA as u32));
    let (zero, alignment) = (e.b.ins().iconst(I8, 0), e.env.target.pointer_type().bytes() as u8);
    e.intrinsic(Intrinsic::InlineMemset(alignment), &[start, zero, size], &[]);
}

/// Where in the pool an address is, or would be. If it is there, it is then in the cache too.
pub(super) fn find(e: &mut Emitter, address: Value) -> Value {
    ask_piece(e, 0, address);
    e.get(pager::FOUND)
}

/// The first index in a range that is not `is_before`, or else the range's end.
fn search(
    e: &mut Emitter,
    first: [Value; 2],
    is_before: impl Fn(&mut Emitter, Value) -> Value,
) -> Value {
    let halve = |e: &mut Emitter, [low, high]: [Value; 2]| {
        let sum = e.b.ins().iadd(low, high);
        let middle = e.b.ins().ushr_imm_u(sum, 1);
        let (is_before, next) = (is_before(e, middle), e.offset(middle, 1));
        [e.b.ins().select(is_before, next, low), e.b.ins().select(is_before, high, middle)]
    };
    repeat(e, first, |e, [low, high]| below(e, low, high), halve)[0]
}

fn search_tags(e: &mut Emitter, address: Value) -> Value {
    let has_window = e.env.layout.memories[0].window.is_some();
    let origin = if has_window { e.get(pager::ORIGIN) } else { e.int(0) };
    let (rank, count) = (e.b.ins().isub(address, origin), e.get(pager::PAGES));
    let mut lowest = e.int(0);
    if has_window {
        let extent = e.get(pager::EXTENT);
        let known = e.b.ins().umin(rank, extent);
        lowest = e.b.ins().ushr_imm_u(known, i64::from(PAGE.ilog2()));
    }
    search(e, [lowest, count], |e, index| {
        let tag = tag_at(e, index);
        let other = e.b.ins().isub(tag, origin);
        below(e, other, rank)
    })
}

pub(super) fn piece(e: &mut Emitter) {
    let [context, address] = e.word_params();
    e.context = context;
    let index = search_tags(e, address);
    let pointer = pointer_to(e, index, address);
    e.set(pager::FOUND, pointer);
    let tag = tag_of(e, address);
    let page_end = e.offset(tag, 1);
    let is_resident = compare(e, IntCC::Equal, index, address);
    leave_if(e, is_resident, |e| {
        let mut end = page_end;
        if pool(e).cache.is_some() {
            let (place, following) = (tag_place(e, index), tag_of(e, page_end));
            let next = e.load(I32, place, 4);
            let follows = e.b.ins().icmp(IntCC::Equal, next, following);
            let last = e.b.ins().select(follows, next, tag);
            end = e.offset(last, 1);
            if !pool(e).has_whole_pages {
                let size = e.size(e.env.layout.memories[0]);
                end = e.b.ins().umin(end, size);
            }
        }
        remember(e, address, pointer, end, true);
        let length = e.b.ins().isub(end, address);
        give_piece(e, pointer, length);
    });
    let in_page = e.b.ins().isub(page_end, address);

    // The first run that ends after the address, or else any.
    let (end, start, offset) = match &*pool(e).flash.runs {
        [] => {
            let null = e.int(0);
            return give_piece(e, null, in_page);
        }
        [(run, _)] => (e.int(run.end), e.int(run.start), e.int(0)),
        runs => {
            let (table, all) =
                (e.constant(Constant::Runs), [0, runs.len() as u32].map(|it| e.int(it)));
            let index = search(e, all, |e, index| {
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
    if pool(e).cache.is_some() {
        let within = e.b.ins().band_imm_u(address, i64::from(PAGE - 1));
        let starts_page = e.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, within, into);
        let (is_whole, end) =
            (e.b.ins().band(is_data, starts_page), e.b.ins().iadd(address, length));
        when(e, is_whole, |e| remember(e, address, pointer, end, false));
    }
    give_piece(e, pointer, length);
}

pub(super) fn gather(e: &mut Emitter, memory: u32) {
    let [context, address, length, to] = e.word_params();
    e.context = context;
    let advance = |e: &mut Emitter, [address, left, to]: [Value; 3]| {
        let (from, found) = ask_piece(e, memory, address);
        let part = e.b.ins().umin(found, left);
        copy_piece(e, to, from, part);
        [e.b.ins().iadd(address, part), e.b.ins().isub(left, part), e.b.ins().iadd(to, part)]
    };
    repeat(e, [address, length, to], |_, [_, left, _]| left, advance);
    e.b.ins().return_(&[]);
}

/// For size it calls nothing, so that the module's code can keep floats in registers across it.
fn copy_piece(e: &mut Emitter, to: Value, from: Value, length: Value) {
    let (again, done) = (e.b.create_block(), e.b.create_block());
    if e.env.optimizes_for_speed() {
        leave_if(e, from, |e| {
            e.memmove(to, from, length);
            e.b.ins().jump(done, &[]);
        });
        e.clear(to, length, 1);
        e.b.ins().jump(done, &[]);
    } else {
        let (index, zero, write) =
            (e.b.append_block_param(again, I32), e.int(0), e.b.create_block());
        let (flags, nothing) = (memory_flags(e.b.func), e.b.ins().iconst(I8, 0));
        e.b.ins().jump(again, &[zero.into()]);
        e.b.switch_to_block(again);
        leave_if(e, from, |e| {
            let place = e.b.ins().iadd(from, index);
            let byte = e.b.ins().load(I8, flags, place, 0);
            e.b.ins().jump(write, &[byte.into()]);
        });
        e.b.ins().jump(write, &[nothing.into()]);
        e.b.switch_to_block(write);
        let (byte, place) = (e.b.append_block_param(write, I8), e.b.ins().iadd(to, index));
        e.b.ins().store(flags, byte, place, 0);
        let next = e.offset(index, 1);
        let goes_on = below(e, next, length);
        e.b.ins().brif(goes_on, again, &[next.into()], done, &[]);
    }
    e.b.switch_to_block(done);
}

pub(super) fn admit(e: &mut Emitter) {
    let [context, address, length] = e.word_params();
    e.context = context;
    let (end, pointer) = (e.b.ins().iadd(address, length), find(e, address));
    let index = index_of(e, pointer);
    let visit = |e: &mut Emitter, [next, index]: [Value; 2]| {
        let (is_absent, tag) = (compare(e, IntCC::NotEqual, index, next), tag_of(e, next));
        when(e, is_absent, |e| insert(e, index, tag, end));
        [e.offset(tag, 1), e.offset(index, 1)]
    };
    repeat(e, [address, index], |e, [next, _]| below(e, next, end), visit);
    give(e, pointer);
}

/// Puts a page at an index, with what it held so far, or returns null from the routine. For speed,
/// the absent pages that follow it up to `end` come too, so that those above move only once.
fn insert(e: &mut Emitter, index: Value, tag: Value, end: Value) {
    let (count, capacity) = (e.get(pager::PAGES), e.int(pool(e).capacity));
    let (is_full, start) =
        (e.b.ins().icmp(IntCC::Equal, count, capacity), e.offset(tag, 1 - PAGE as i32));
    leave_if(e, is_full, |e| {
        let null = e.int(0);
        give(e, null);
    });
    let (is_for_speed, mut added) = (e.env.optimizes_for_speed(), e.int(1));
    if is_for_speed {
        // A tag of zero, like one below the window, is far ahead.
        let [wanted, absent] =
            [e.offset(end, 2 * PAGE as i32 - 2), tag_at(e, index)].map(|limit| {
                let distance = e.b.ins().isub(limit, tag);
                e.b.ins().ushr_imm_u(distance, i64::from(PAGE.ilog2()))
            });
        let (wanted, free) = (e.b.ins().umin(wanted, absent), e.b.ins().isub(capacity, count));
        added = e.b.ins().umin(wanted, free);
    }
    let total = e.b.ins().iadd(count, added);
    e.set(pager::PAGES, total);
    let lift = |e: &mut Emitter, [above]: [Value; 1]| {
        let (from, size) = (e.offset(above, -1), e.int(PAGE));
        let to = e.b.ins().iadd(from, added);
        let (moved, place) = (tag_at(e, from), tag_place(e, to));
        e.store(moved, place, 0);
        let [target, source] = [to, from].map(|index| page_at(e, index));
        let alignment = e.env.target.pointer_type().bytes() as u8;
        e.intrinsic(Intrinsic::InlineMemcpy(alignment), &[target, source, size], &[]);
        [from]
    };
    repeat(e, [count], |e, [above]| below(e, index, above), lift);
    // The pages have no tags yet, so this reads what they start with.
    let (size, pages) = (e.b.ins().imul_imm_u(added, i64::from(PAGE)), page_at(e, index));
    e.call(Routine::Paged(Paged::Gather(0)), &[e.context, start, size, pages]);
    clear_cache(e);
    let label = |e: &mut Emitter, [index, tag]: [Value; 2]| {
        let place = tag_place(e, index);
        e.store(tag, place, 0);
        [e.offset(index, 1), e.offset(tag, PAGE as i32)]
    };
    if is_for_speed {
        let past = e.b.ins().iadd(index, added);
        repeat(e, [index, tag], |e, [index, _]| below(e, index, past), label);
    } else {
        label(e, [index, tag]);
    }
}
