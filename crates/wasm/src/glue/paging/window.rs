//! Opening, widening and dissolving the [window](crate::paging::window).

use super::pool::{clear_cache, compare, find, index_of, page_at, tag_at, tag_place};
use super::{Paged, ask, below, give, leave_if, repeat, when};
use crate::emit::Emitter;
use crate::paging::{PAGE, Window, pager};
use crate::program::Routine;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Value};

const SHIFT: i64 = PAGE.ilog2() as i64;

pub(super) fn open(e: &mut Emitter, window: Window) {
    let [origin, extent, spare] = [window.origin, window.extent, window.spare].map(|it| e.int(it));
    e.set(pager::ORIGIN, origin);
    e.set(pager::SPARE, spare);
    e.call(Routine::Paged(Paged::Admit), &[e.context, origin, extent]);
    set_extent(e, origin, extent);
}

/// The bytes of the memory from the window's start on.
fn room(e: &mut Emitter, origin: Value) -> Value {
    let size = e.size(e.env.layout.memories[0]);
    e.b.ins().isub(size, origin)
}

/// The last page is left out of the limit, so that a check needs no length.
fn set_extent(e: &mut Emitter, origin: Value, extent: Value) {
    e.set(pager::EXTENT, extent);
    let (room, page) = (room(e, origin), e.int(PAGE));
    let in_bounds = e.b.ins().umin(extent, room);
    let at_least_a_page = e.b.ins().umax(in_bounds, page);
    let limit = e.b.ins().isub(at_least_a_page, page);
    e.set(pager::LIMIT, limit);
}

/// Whether bytes are in the window, short of its last page.
pub(super) fn is_within(e: &mut Emitter, place: Value, length: Value) -> Value {
    let limit = e.get(pager::LIMIT);
    let (starts, room) = (below(e, place, limit), e.b.ins().isub(limit, place));
    let ends = e.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, length, room);
    e.b.ins().band(starts, ends)
}

pub(super) fn reserve(e: &mut Emitter) {
    let [context, address, length] = e.word_params();
    e.context = context;
    let window = e.env.layout.memories[0].window.expect("without a window, `Admit` is called");
    let origin = e.int(window.origin);
    let start = e.b.ins().isub(address, origin);
    let (is_within, pointer) = (is_within(e, start, length), e.b.ins().iadd(context, start));
    leave_if(e, is_within, |e| give(e, pointer));
    let end = e.b.ins().iadd(start, length);
    if window.origin != 0 {
        let starts_below = e.b.ins().icmp_imm_u(IntCC::SignedLessThan, start, 0);
        let ends_above = e.b.ins().icmp_imm_u(IntCC::SignedGreaterThan, end, 0);
        let crosses = e.b.ins().band(starts_below, ends_above);
        when(e, crosses, |e| drop(e.call(Routine::Paged(Paged::Dissolve), &[context])));
    }
    let pointer = ask(e, Paged::Admit, &[context, address, length]);
    let extent = e.get(pager::EXTENT);
    let [failed, dissolved, is_empty] =
        [pointer, extent, length].map(|it| e.b.ins().icmp_imm_u(IntCC::Equal, it, 0));
    let stays = [dissolved, is_empty].into_iter().fold(failed, |a, b| e.b.ins().bor(a, b));
    leave_if(e, stays, |e| give(e, pointer));

    // The window ends with a page that has not been written. A write that passes over it wastes it.
    let skips = e.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, start, extent);
    let (wasted, spare) = (e.b.ins().uextend(I32, skips), e.get(pager::SPARE));
    let (allowed, count) = (e.b.ins().isub(spare, wasted), e.get(pager::PAGES));
    let gaps_below = |e: &mut Emitter, index: Value| {
        let tag = tag_at(e, index);
        let distance = e.b.ins().isub(tag, origin);
        let rank = e.b.ins().ushr_imm_u(distance, SHIFT);
        e.b.ins().isub(rank, index)
    };
    let is_near = |e: &mut Emitter, [index, _]: [Value; 2]| {
        let (exists, gaps) = (below(e, index, count), gaps_below(e, index));
        let is_near = e.b.ins().icmp(IntCC::SignedLessThanOrEqual, gaps, allowed);
        e.b.ins().band(exists, is_near)
    };
    let first = [e.b.ins().ushr_imm_u(extent, SHIFT), e.int(0)];
    let [next, gaps] =
        repeat(e, first, is_near, |e, [index, _]| [e.offset(index, 1), gaps_below(e, index)]);
    let joins_nothing = e.b.ins().icmp(IntCC::Equal, next, first[0]);
    let stays = e.b.ins().band(joins_nothing, skips);
    leave_if(e, stays, |e| give(e, pointer));

    let left = e.b.ins().isub(allowed, gaps);
    e.set(pager::SPARE, left);
    let pages = e.b.ins().iadd(next, gaps);
    let pages = e.offset(pages, 1);
    let (wanted, room) = (e.b.ins().ishl_imm_u(pages, SHIFT), room(e, origin));
    let wanted = e.b.ins().umin(wanted, room);
    let wanted = e.b.ins().umax(wanted, extent);
    let (from, more) = (e.b.ins().iadd(origin, extent), e.b.ins().isub(wanted, extent));
    e.call(Routine::Paged(Paged::Admit), &[context, from, more]);

    // The pool may have had room for only some.
    let follows = |e: &mut Emitter, [extent]: [Value; 1]| {
        let (index, address) =
            (e.b.ins().ushr_imm_u(extent, SHIFT), e.b.ins().iadd(origin, extent));
        compare(e, IntCC::Equal, index, address)
    };
    let [extent] = repeat(e, [extent], follows, |e, [extent]| [e.offset(extent, PAGE as i32)]);
    set_extent(e, origin, extent);
    let pointer = find(e, address);
    give(e, pointer);
}

/// Rotates the pages that are below the window from the end of the pool to its start.
pub(super) fn dissolve(e: &mut Emitter) {
    let [context] = e.word_params();
    e.context = context;
    let (origin, zero) = (e.get(pager::ORIGIN), e.int(0));
    when(e, origin, |e| {
        let lowest = find(e, zero);
        let (lowest, count) = (index_of(e, lowest), e.get(pager::PAGES));
        for place in [tag_place, page_at] {
            let [start, middle, end] = [zero, lowest, count].map(|index| place(e, index));
            for range in [[start, middle], [middle, end], [start, end]] {
                e.call(Routine::Paged(Paged::Reverse), &range);
            }
        }
        clear_cache(e);
        [pager::ORIGIN, pager::EXTENT, pager::LIMIT]
            .into_iter()
            .for_each(|field| e.set(field, zero));
    });
    e.b.ins().return_(&[]);
}

pub(super) fn reverse(e: &mut Emitter) {
    let range = e.word_params();
    let swap = |e: &mut Emitter, [start, end]: [Value; 2]| {
        let (first, last) = (e.load(I32, start, 0), e.load(I32, end, -4));
        e.store(last, start, 0);
        e.store(first, end, -4);
        [e.offset(start, 4), e.offset(end, -4)]
    };
    repeat(e, range, |e, [start, end]| below(e, start, end), swap);
    e.b.ins().return_(&[]);
}
