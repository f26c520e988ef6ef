//! Checking the accesses that no proof covers.
//!
//! Accesses from one root share a check, made before the first of them, if nothing between them
//! can be seen from outside: then trapping early and trapping late are the same.
//!
//! ```text
//! load p; load p + 8    =>    trapnz p > size - 12; load p; load p + 8
//! ```

use super::accesses::{Access, Extent};
use crate::Trap;
use crate::emit::{state_flags, trap_code};
use crate::layout::{Place, Space, region};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{FuncRef, Function, Inst, InstBuilder, Opcode, Value};
use cranelift_mcu::analysis::{LinearExpr, Range};
use cranelift_mcu::ext::Intrinsic;
use rustc_hash::FxHashMap;

pub(super) type Linear = LinearExpr<Value>;

/// One comparison, which goes before `first`.
pub(super) struct Check {
    pub first: Access,
    pub extent: Extent,
}

/// Whether a trap before an instruction differs from one after it.
fn is_observable(opcode: Opcode) -> bool {
    opcode.can_store() || opcode.is_call() || opcode.can_trap() || opcode.is_terminator()
}

pub(super) fn plan(func: &Function, accesses: &[Access]) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();
    let mut open = FxHashMap::<Option<Value>, usize>::default();
    let mut previous: Option<Inst> = None;
    for access in accesses.iter().filter(|access| !access.proved) {
        let between = std::iter::successors(previous.replace(access.inst), |&inst| {
            func.layout.next_inst(inst)
        });
        if between
            .take_while(|&inst| inst != access.inst)
            .any(|inst| is_observable(func.dfg.insts[inst].opcode()))
        {
            open.clear();
        }
        if let Some(&index) = open.get(&access.root)
            && let Some(hull) = checks[index].extent.hull(access.extent)
        {
            checks[index].extent = hull;
        } else {
            open.insert(access.root, checks.len());
            checks.push(Check { first: *access, extent: access.extent });
        }
    }
    checks
}

/// Writes instructions that know where the instance is.
pub(super) struct Writer<'a> {
    pub cursor: FuncCursor<'a>,
    pub context: Value,
    in_bounds: Option<FuncRef>,
}

impl<'a> Writer<'a> {
    pub fn new(func: &'a mut Function) -> Self {
        Self { context: super::context(func), cursor: FuncCursor::new(func), in_bounds: None }
    }

    pub fn go_before(&mut self, inst: Inst) {
        self.cursor.goto_inst(inst);
        self.cursor.use_srcloc(inst);
    }

    pub fn int(&mut self, value: u32) -> Value {
        self.cursor.ins().iconst(I32, i64::from(value))
    }

    pub fn offset(&mut self, root: Option<Value>, offset: u32) -> Value {
        match root {
            Some(root) if offset == 0 => root,
            Some(root) => self.cursor.ins().iadd_imm_u(root, i64::from(offset)),
            None => self.int(offset),
        }
    }

    pub fn sum(&mut self, linear: &Linear) -> Value {
        let mut total = None;
        for &(value, factor) in &linear.terms {
            let term = self.cursor.ins().imul_imm_u(value, i64::from(factor as u32));
            total = Some(total.map_or(term, |total| self.cursor.ins().iadd(total, term)));
        }
        self.offset(total, linear.constant as u32)
    }

    fn field(&mut self, space: Space, field: i32) -> Value {
        let flags = state_flags(self.cursor.func, I32);
        let (address, offset) = match space.region {
            Place::Own(offset) => (self.context, offset),
            Place::Imported(slot) => (self.cursor.ins().load(I32, flags, self.context, slot), 0),
        };
        self.cursor.ins().load(I32, flags, address, offset + field)
    }

    pub fn base(&mut self, space: Space) -> Value {
        match space.contents {
            Some(offset) => self.offset(Some(self.context), offset as u32),
            None => self.field(space, region::BASE),
        }
    }

    pub fn size(&mut self, space: Space) -> Value {
        match space.fixed_size() {
            Some(size) => self.int(size),
            None => self.field(space, region::SIZE),
        }
    }

    pub fn in_bounds(&mut self, base: Value, address: Value) -> Value {
        let import = || Intrinsic::InBounds.import(self.cursor.func, &[I32; 2], &[I32]);
        let callee = *self.in_bounds.get_or_insert_with(import);
        let call = self.cursor.ins().call(callee, &[base, address]);
        self.cursor.func.dfg.first_result(call)
    }

    fn trap_if_above(&mut self, a: Value, b: Value) {
        let above = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
        self.cursor.ins().trapnz(above, trap_code(Trap::MemoryOutOfBounds));
    }

    pub fn check(&mut self, Check { first, extent }: &Check, space: Space) {
        self.go_before(first.inst);
        let Some(room) = u64::from(space.max).checked_sub(extent.length) else {
            let always = self.int(1);
            self.cursor.ins().trapnz(always, trap_code(Trap::MemoryOutOfBounds));
            return;
        };
        let (room, length) = (room as u32, extent.length as u32);
        let root_range: Range = first.range.offset(first.extent.start.wrapping_neg());
        let fixed = space.fixed_size().is_some();
        // Between one aligned address and the next, any limit will do, and the size is an immediate.
        let slack = (1u64 << root_range.offset(extent.start).trailing_zeros()) - 1;
        let room =
            if u64::from(room) | slack == u64::from(space.max) - 1 { space.max - 1 } else { room };
        // If adding the start to the root cannot wrap, it can come off the limit.
        if fixed
            && extent.start <= room
            && root_range.most() + i64::from(extent.start) <= u32::MAX.into()
        {
            let (root, limit) = (self.offset(first.root, 0), self.int(room - extent.start));
            return self.trap_if_above(root, limit);
        }
        let start = match extent.start == first.extent.start {
            true => first.index,
            false => self.offset(first.root, extent.start),
        };
        let limit = if fixed {
            self.int(room)
        } else {
            let (size, needed) = (self.size(space), self.int(length));
            if length > space.min {
                self.trap_if_above(needed, size);
            }
            self.cursor.ins().isub(size, needed)
        };
        self.trap_if_above(start, limit);
    }
}
