//! Reaching [paged memory](crate::paging): each access goes through the translation of a span.
//!
//! A routine checks the span's bounds and gives a pointer to it. For speed it is called only if
//! the span is outside the window, and not at all in a loop whose guard has found it inside.
//!
//! ```text
//! load p; load p + 8    =>    q = p - origin; if q >= limit { q = outside(q, 12) }
//!                             load context + q; load context + q + 8
//! ```

mod limit;
mod spans;

use super::accesses::{Access, AccessInfo};
use super::address;
use super::checks::Writer;
use crate::Trap;
use crate::emit::{state_flags, trap_code};
use crate::glue::paging::Paged;
use crate::layout::Space;
use crate::paging::{PAGE, Window, pager};
use crate::program::{ModuleEnv, Program, Routine};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, FuncRef, Function, Inst, InstBuilder, Value};
use cranelift_mcu::analysis::Cfg;
use cranelift_module::Module as _;
use rustc_hash::FxHashMap;
use spans::{Span, extent_of};

struct Lowering<'a, 'b> {
    env: &'a ModuleEnv<'a>,
    program: &'a mut Program,
    writer: Writer<'b>,
    references: FxHashMap<Paged, FuncRef>,
    limit: limit::Uses,
}

/// Gives a function's accesses their real addresses, and gives the number of translations.
pub(super) fn lower(
    env: &ModuleEnv,
    program: &mut Program,
    func: &mut Function,
    info: &AccessInfo,
) -> usize {
    if info.accesses.is_empty() {
        return 0;
    }
    let memories = &env.layout.memories;
    let spans =
        spans::plan(func, &Cfg::of(func), &info.accesses, memories, env.options.has_exact_traps());
    let mut it = Lowering {
        env,
        program,
        writer: Writer::new(func),
        references: FxHashMap::default(),
        limit: Default::default(),
    };
    let anchors = address::anchors(&info.accesses);
    for access in info.accesses.iter().filter(|access| access.guarded) {
        let window = memories[0].window.expect("only a window is guarded");
        let space = Space { contents: Some(-(window.origin as i32)), ..memories[0] };
        address::relocate(&mut it.writer, access, &anchors, space, env.target.pointer_type());
    }
    // Splitting a block takes as long as what follows, so the last comes first.
    spans.iter().rev().for_each(|span| it.span(span));
    let uses = it.limit;
    if !uses.loads.is_empty() {
        limit::promote(func, &uses);
    }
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
                let request = Paged::request(extent.length as u32, writes);
                let call = self.call(Paged::Request { memory: extent.memory, request }, &[address]);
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
        self.limit.loads.extend(cursor.func.dfg.value_def(limit).inst());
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
        let call = self.call(routine, &[]);
        self.limit.reads.extend((routine == Paged::Outside { writes: false }).then_some(call));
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
