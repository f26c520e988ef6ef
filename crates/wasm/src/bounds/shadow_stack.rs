//! The stack that C and Rust keep in linear memory.
//!
//! If a private global is only ever set to what it was, or to that less a frame, it never rises
//! above its first value, provided that no subtraction wraps. One check where each frame is made
//! sees to that, and then proves every access to the frame. The check fails only when this stack
//! has run out, and it reports that, as the specification lets any call do.

use super::flow::Flow;
use super::range::Range;
use crate::Trap;
use crate::emit::{Site, trap_code};
use crate::parse::{self, Origin};
use crate::program::{Body, Plan, Routine};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode};
use rustc_hash::FxHashMap;
use wasmparser::ExternalKind;

/// What LLVM keeps the stack pointer a multiple of.
const ALIGNMENT: u32 = 16;

pub(super) struct ShadowStack {
    global: u32,
    top: u32,
    /// The frame that is made from each read of the pointer.
    frames: FxHashMap<(Routine, Inst), u32>,
}

#[derive(Default)]
struct Read {
    frame: u32,
    lowered: bool,
    restored: bool,
}

impl ShadowStack {
    /// The module's stack, if its first global is used as nothing but a stack pointer.
    pub fn find(plan: &Plan, bodies: &[Body], flows: &[Flow]) -> Option<Self> {
        let mut globals = plan.module.globals.iter().zip(0..);
        let (expr, global) = globals.find_map(|(global, index)| match &global.origin {
            Origin::Defined(expr) => Some((expr, index)),
            Origin::Import(_) => None,
        })?;
        let size = plan.layout.memories.first()?.least;
        let top =
            parse::constant(expr).filter(|&top| top <= size && top.is_multiple_of(ALIGNMENT))?;
        if plan
            .module
            .exports
            .iter()
            .any(|it| it.kind == ExternalKind::Global && it.index == global)
        {
            return None;
        }

        let (mut frames, mut lowered, mut balanced) = (FxHashMap::default(), false, false);
        for (body, flow) in
            bodies.iter().zip(flows).filter(|(body, _)| body.routine != Routine::Instantiate)
        {
            let func = &body.func;
            let mut reads = FxHashMap::<Inst, Read>::default();
            for inst in flow.order.iter().flat_map(|&(block, _)| func.layout.block_insts(block)) {
                let data = func.dfg.insts[inst];
                let is_write =
                    body.sites[inst] == Site::Global(global) && data.opcode() == Opcode::Store;
                let value = match data {
                    InstructionData::Store { args: [value, _], .. } if is_write => value,
                    // A leaf uses its frame without moving the pointer.
                    InstructionData::Binary { opcode: Opcode::Isub, .. } => {
                        func.dfg.first_result(inst)
                    }
                    _ => continue,
                };
                let split = flow.offset(value);
                let frame = split.offset.wrapping_neg();
                let source = (split.root.and_then(|root| func.dfg.value_def(root).inst()))
                    .filter(|&source| body.sites[source] == Site::Global(global))
                    .filter(|_| frame <= top && frame.is_multiple_of(ALIGNMENT));
                match source.map(|source| reads.entry(source).or_default()) {
                    Some(read) => {
                        read.frame = read.frame.max(frame);
                        read.lowered |= is_write && frame > 0;
                        read.restored |= is_write && frame == 0;
                    }
                    None if is_write => return None,
                    None => {}
                }
            }
            lowered |= reads.values().any(|read| read.lowered);
            balanced |= reads.values().any(|read| read.lowered && read.restored);
            frames.extend(reads.into_iter().map(|(inst, read)| ((body.routine, inst), read.frame)));
        }
        // A global that only ever goes down is some other counter.
        (balanced || !lowered).then_some(Self { global, top, frames })
    }

    fn frame(&self, routine: Routine, read: Inst) -> u32 {
        self.frames.get(&(routine, read)).copied().unwrap_or(0)
    }

    /// The range of what an instruction reads from a global, once it has been checked.
    pub fn range(&self, routine: Routine, global: u32, read: Inst) -> Option<Range> {
        (global == self.global).then(|| {
            Range::between(self.frame(routine, read).into(), self.top.into())
                .meet(Range::congruent(0, ALIGNMENT.ilog2()))
        })
    }

    /// Checks that there is room for each frame that a function makes.
    pub fn insert_checks(&self, body: &mut Body) {
        let reads = body.sites.iter().filter(|&(_, site)| *site == Site::Global(self.global));
        for (read, frame) in reads.map(|(read, _)| (read, self.frame(body.routine, read))) {
            if frame > 0 && body.func.layout.inst_block(read).is_some() {
                let mut cursor = FuncCursor::new(&mut body.func).after_inst(read);
                let pointer = cursor.func.dfg.first_result(read);
                let exhausted =
                    cursor.ins().icmp_imm_u(IntCC::UnsignedLessThan, pointer, i64::from(frame));
                cursor.ins().trapnz(exhausted, trap_code(Trap::StackOverflow));
            }
        }
    }
}
