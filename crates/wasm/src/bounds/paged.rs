//! Reaching [paged memory](crate::paging): each access goes through the translation of a span.
//!
//! A routine checks the span's bounds and gives a pointer to it. For speed it is called only if
//! the span is outside the window, and not at all in a loop whose guard has found it inside.
//!
//! ```text
//! load p; load p + 8    =>    q = p - origin; if q >= limit { q = outside(q, 12) }
//!                             load context + q; load context + q + 8
//! ```

use super::accesses::{Access, AccessInfo, Extent};
use super::address;
use super::checks::Writer;
use crate::Trap;
use crate::emit::{state_flags, trap_code};
use crate::glue::paging::Paged;
use crate::layout::Space;
use crate::paging::{BUFFERS, PAGE, SPAN, Window, pager};
use crate::program::{ModuleEnv, Program, Routine};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, FuncRef, Function, Inst, InstBuilder, Value};
use cranelift_mcu::analysis::Cfg;
use cranelift_module::Module as _;
use rustc_hash::{FxHashMap, FxHashSet};

/// Accesses in one block that share a translation, which goes before the first.
struct Span {
    members: Vec<Access>,
    extent: Extent,
    writes: bool,
    /// It is one store, in a loop that counts on the window, and so it must not dissolve that.
    is_put: bool,
}

/// A span whose pointer is still good, and what has happened since its translation.
struct Open {
    index: usize,
    /// Something that can be seen from outside, so that a trap for a later access would be early.
    has_effects: bool,
    /// A check that a later access may owe its proof to.
    has_checks: bool,
    /// An older span was used, whose pointer would go bad if this one were to write.
    has_older_uses: bool,
    /// Translations for reading, each of which may take a buffer.
    reads: u32,
}

/// The bytes to translate. They start at the index, where that is near, as it cannot have wrapped.
fn extent_of(access: &Access) -> Extent {
    match access.extent.length <= SPAN.into() {
        true => access.extent,
        false => {
            Extent { start: access.displacement(), length: access.bytes.into(), ..access.extent }
        }
    }
}

fn is_store(func: &Function, access: &Access) -> bool {
    func.dfg.insts[access.inst].opcode().can_store()
}

/// The blocks that may run between a guard and an access that it has proved.
fn under_guards(func: &Function, accesses: &[Access]) -> FxHashSet<Block> {
    let guarded = accesses.iter().filter(|access| access.guarded);
    let guarded: FxHashSet<_> = guarded.filter_map(|it| func.layout.inst_block(it.inst)).collect();
    if guarded.is_empty() {
        return guarded;
    }
    let cfg = Cfg::of(func);
    let calls = |&block: &Block| {
        func.layout.block_insts(block).any(|it| func.dfg.insts[it].opcode().is_call())
    };
    let nests =
        cfg.low_loops(super::guard::MOST_STRIDES as u32).into_iter().map(|lp| cfg.loop_blocks(lp));
    let nests =
        nests.filter(|it| it.iter().any(|block| guarded.contains(block)) && !it.iter().any(calls));
    nests.flatten().copied().collect()
}

fn plan(func: &Function, accesses: &[Access], memories: &[Space]) -> Vec<Span> {
    let has_seam = memories[0].window.is_some_and(|window| window.origin != 0);
    let under_guards = if has_seam { under_guards(func, accesses) } else { FxHashSet::default() };
    let (mut spans, mut open) = (Vec::<Span>::new(), Vec::<Open>::new());
    let mut previous: Option<Inst> = None;
    for access in accesses {
        let after = |&inst: &Inst| func.layout.next_inst(inst);
        let between = std::iter::successors(previous.replace(access.inst), after).skip(1);
        for inst in between.take_while(|&inst| inst != access.inst) {
            let opcode = func.dfg.insts[inst].opcode();
            if opcode.is_call() || opcode.is_terminator() {
                open.clear();
                break;
            }
            for span in &mut open {
                span.has_effects |= opcode.can_store() || opcode.can_trap();
                span.has_checks |= opcode.can_trap();
            }
        }

        let (extent, writes) = (extent_of(access), is_store(func, access));
        let is_put = writes
            && extent.memory == 0
            && func.layout.inst_block(access.inst).is_some_and(|it| under_guards.contains(&it));
        let joins = |it: &Open| {
            let span = &spans[it.index];
            let hull = span.extent.hull(extent).filter(|hull| hull.length <= SPAN.into())?;
            let may_grow = !it.has_effects || access.proved && !it.has_checks;
            let may_write = !is_put && (span.writes || !it.has_older_uses);
            (span.members[0].root == access.root
                && (hull == span.extent || may_grow)
                && (!writes || may_write))
                .then_some((it.index, hull))
        };
        let own = match open.iter().rev().find_map(joins) {
            _ if access.guarded => None,
            Some((index, hull)) => {
                let span = &mut spans[index];
                span.members.push(*access);
                (span.extent, span.writes) = (hull, span.writes || writes);
                Some(index)
            }
            None => {
                open.iter_mut().for_each(|it| it.reads += 1);
                open.retain(|it| spans[it.index].writes || it.reads < BUFFERS);
                let index = spans.len();
                spans.push(Span { members: vec![*access], extent, writes, is_put });
                open.push(Open {
                    index,
                    has_effects: false,
                    has_checks: false,
                    has_older_uses: false,
                    reads: 0,
                });
                Some(index)
            }
        };
        for it in &mut open {
            it.has_effects |= writes;
            it.has_checks |= !access.proved && own != Some(it.index);
            it.has_older_uses |= own.is_some_and(|own| own < it.index);
        }
        // A store makes copies stale, and its translation may have moved pages.
        if writes {
            let stays =
                |index: usize| own.map_or(spans[index].writes, |own| own == index && !is_put);
            open.retain(|it| stays(it.index));
        }
    }
    spans
}

struct Lowering<'a, 'b> {
    env: &'a ModuleEnv<'a>,
    program: &'a mut Program,
    writer: Writer<'b>,
    references: FxHashMap<Paged, FuncRef>,
}

/// Gives a function's accesses their real addresses, and gives the number of translations.
pub(super) fn lower(
    env: &ModuleEnv,
    program: &mut Program,
    func: &mut Function,
    info: &AccessInfo,
) -> usize {
    let memories = &env.layout.memories;
    let spans = plan(func, &info.accesses, memories);
    let mut it =
        Lowering { env, program, writer: Writer::new(func), references: FxHashMap::default() };
    let anchors = address::anchors(&info.accesses);
    for access in info.accesses.iter().filter(|access| access.guarded) {
        let window = memories[0].window.expect("only a window is guarded");
        let space = Space { contents: Some(-(window.origin as i32)), ..memories[0] };
        address::relocate(&mut it.writer, access, &anchors, space, env.target.pointer_type());
    }
    // Splitting a block takes as long as what follows, so the last comes first.
    spans.iter().rev().for_each(|span| it.span(span));
    spans.len()
}

/// Adds the tests that `width` bytes, and `travel` more, are in the window from `start` on. Up to
/// `offset` has been added to an index to get there, which must not have wrapped.
pub(super) fn test_window(
    writer: &mut Writer,
    window: Window,
    (start, offset): (Value, u32),
    (width, travel): (u32, Option<Value>),
    tests: &mut Vec<Value>,
) {
    use IntCC::{UnsignedGreaterThanOrEqual, UnsignedLessThan, UnsignedLessThanOrEqual};
    if offset > window.origin {
        tests.push(writer.cursor.ins().icmp_imm_u(
            UnsignedGreaterThanOrEqual,
            start,
            i64::from(offset),
        ));
    }
    let (place, mut limit) =
        (writer.offset(Some(start), window.origin.wrapping_neg()), get(writer, pager::LIMIT));
    if travel.is_some() || width > PAGE {
        let excess = writer.offset(travel, width.saturating_sub(PAGE));
        tests.push(writer.cursor.ins().icmp(UnsignedLessThanOrEqual, excess, limit));
        limit = writer.cursor.ins().isub(limit, excess);
    }
    tests.push(writer.cursor.ins().icmp(UnsignedLessThan, place, limit));
}

fn get(writer: &mut Writer, offset: i32) -> Value {
    let flags = state_flags(writer.cursor.func, I32);
    writer.cursor.ins().load(I32, flags, writer.context, offset)
}

impl Lowering<'_, '_> {
    fn span(&mut self, span: &Span) {
        // Where an offset is added to its index, the sum must not wrap.
        let is_added = |access: &&Access| span.is_put || extent_of(access) != access.extent;
        span.members.iter().filter(is_added).for_each(|access| self.check_wrap(access));
        let Span { extent, writes, .. } = *span;
        let first = &span.members[0];
        self.writer.go_before(first.inst);
        let pointer = match self.env.layout.memories[extent.memory as usize].window {
            Some(window) if span.is_put => return self.put(first, window),
            Some(window) => {
                let place =
                    self.writer.offset(first.root, extent.start.wrapping_sub(window.origin));
                let (inside, outside) = self.branch(first.inst, place, true);
                self.writer.cursor.goto_bottom(outside);
                self.call_outside(Paged::Outside { writes }, place, extent.length as u32);
                let found = get(&mut self.writer, pager::PLACE);
                self.writer.cursor.ins().jump(inside, &[found.into()]);
                self.writer.go_before(first.inst);
                let place = self.writer.cursor.func.dfg.block_params(inside)[0];
                self.writer.cursor.ins().iadd(self.writer.context, place)
            }
            None => {
                let word = self.env.target.pointer_type();
                let address = self.writer.offset(first.root, extent.start);
                let length = self.writer.cursor.ins().iconst(word, extent.length as i64);
                let routine = if writes { Paged::Write } else { Paged::Read };
                let call = self.call(routine(extent.memory), &[address, length]);
                let pointer = self.writer.cursor.func.dfg.first_result(call);
                if word == I32 { pointer } else { self.writer.cursor.ins().uextend(I32, pointer) }
            }
        };
        for access in &span.members {
            let offset = access.displacement().wrapping_sub(extent.start);
            address::redirect(self.writer.cursor.func, access, pointer, offset);
        }
    }

    /// A store whose way outside the window goes through a buffer.
    fn put(&mut self, access: &Access, window: Window) {
        let place =
            self.writer.offset(access.root, access.displacement().wrapping_sub(window.origin));
        let (_, outside) = self.branch(access.inst, place, false);
        let func = &mut *self.writer.cursor.func;
        let (after, next) = (func.dfg.make_block(), func.layout.next_inst(access.inst));
        split(func, after, next.expect("a store does not end a block"));
        let copy = Access { inst: func.dfg.clone_inst(access.inst), ..*access };
        func.layout.append_inst(copy.inst, outside);
        self.writer.cursor.goto_bottom(outside);
        self.call_outside(Paged::Put, place, access.bytes.into());
        self.writer.cursor.ins().jump(after, &[]);

        let buffers = self.env.layout.paging.as_ref().expect("the memory is paged").buffers;
        self.writer.cursor.goto_inst(copy.inst);
        let buffer = self.writer.offset(Some(self.writer.context), buffers as u32);
        address::redirect(self.writer.cursor.func, &copy, buffer, 0);
        self.writer.go_before(access.inst);
        let pointer = self.writer.cursor.ins().iadd(self.writer.context, place);
        address::redirect(self.writer.cursor.func, access, pointer, 0);
        self.writer.cursor.goto_after_inst(access.inst);
        self.writer.cursor.ins().jump(after, &[]);
    }

    fn check_wrap(&mut self, access: &Access) {
        if access.proved || access.range.most() as u64 + access.extent.length <= 1 << 32 {
            return;
        }
        self.writer.go_before(access.inst);
        let wraps = match access.extent.length >> 31 {
            0 => self.writer.cursor.ins().icmp_imm_u(IntCC::SignedLessThan, access.index, 0),
            _ => self.writer.int(1),
        };
        self.writer.cursor.ins().trapnz(wraps, trap_code(Trap::MemoryOutOfBounds));
    }

    /// Splits the block before `inst`, which is reached if a place is in the window, and is then
    /// given that if it `takes_place`. Gives that block, and an empty one for other places.
    fn branch(&mut self, inst: Inst, place: Value, takes_place: bool) -> (Block, Block) {
        let limit = get(&mut self.writer, pager::LIMIT);
        let cursor = &mut self.writer.cursor;
        let is_inside = cursor.ins().icmp(IntCC::UnsignedLessThan, place, limit);
        let [inside, outside] = [(); 2].map(|()| cursor.func.dfg.make_block());
        let arguments = takes_place.then(|| {
            cursor.func.dfg.append_block_param(inside, I32);
            place.into()
        });
        cursor.ins().brif(is_inside, inside, arguments.as_slice(), outside, &[]);
        split(cursor.func, inside, inst);
        cursor.func.layout.append_block(outside);
        cursor.func.layout.set_cold(outside);
        (inside, outside)
    }

    fn call_outside(&mut self, routine: Paged, place: Value, length: u32) {
        let flags = state_flags(self.writer.cursor.func, I32);
        self.writer.cursor.ins().store(flags, place, self.writer.context, pager::PLACE);
        let length = self.writer.int(length);
        self.writer.cursor.ins().store(flags, length, self.writer.context, pager::LENGTH);
        self.call(routine, &[]);
    }

    fn call(&mut self, routine: Paged, arguments: &[Value]) -> Inst {
        let callee = *self.references.entry(routine).or_insert_with(|| {
            let id = self.program.routine(self.env, Routine::Paged(routine));
            self.program.object.declare_func_in_func(id, self.writer.cursor.func)
        });
        self.writer.cursor.ins().call(callee, arguments)
    }
}

/// Moves the instructions from `inst` on to a new block, which is as cold as their old one.
fn split(func: &mut Function, block: Block, inst: Inst) {
    let is_cold = func.layout.inst_block(inst).is_some_and(|old| func.layout.is_cold(old));
    func.layout.split_block(block, inst);
    if is_cold {
        func.layout.set_cold(block);
    }
}
