//! The stack that C and Rust keep in linear memory.
//!
//! If a private global is only ever set to what it was, or to that less a frame, it never rises
//! above its first value, provided that no subtraction wraps. One check where each frame is made
//! sees to that, and then proves every access to the frame. The check fails only when this stack
//! has run out, and it reports that, as the specification lets any call do.
//!
//! ```text
//! sp = global.get 0                 sp = global.get 0; trapnz sp - 32 < 0
//! check sp - 32; store sp - 32  =>  store sp - 32
//! ```

use crate::Trap;
use crate::emit::{Site, trap_code};
use crate::parse::{self, Origin};
use crate::program::{Body, ModuleEnv, Routine};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode};
use cranelift_mcu::analysis::{Range, SsaGraph};
use cranelift_mcu::ext::Intrinsic;
use rustc_hash::FxHashMap;
use wasmparser::ExternalKind;

/// What LLVM keeps the stack pointer a multiple of.
const ALIGNMENT: u32 = 16;

/// What a function does with one read of the pointer.
#[derive(Default)]
struct Read {
    frame: u32,
    lowered: bool,
    restored: bool,
}

/// Marks each read of the module's first global, if that is used as nothing but a stack pointer.
///
/// The frame is kept in the site, so that a copy of the instruction gets its check too.
pub(super) fn mark(env: &ModuleEnv, bodies: &mut [Body]) {
    let Some((global, top)) = candidate(env) else { return };
    let reads = bodies.iter().map(|body| reads(body, global, top));
    let Some(reads) = reads.collect::<Option<Vec<_>>>() else { return };
    let lowered = || reads.iter().flat_map(FxHashMap::values).filter(|read| read.lowered);
    // A global that only ever goes down is some other counter.
    if lowered().next().is_some() && !lowered().any(|read| read.restored) {
        return;
    }
    for (body, reads) in bodies.iter_mut().zip(&reads) {
        for (inst, site) in body.sites.iter_mut() {
            if *site == Site::Global(global) && body.func.dfg.insts[inst].opcode() == Opcode::Load {
                let frame = reads.get(&inst).map_or(0, |read| read.frame);
                *site = Site::StackPointer { frame, top };
            }
        }
    }
}

/// The first global that the module defines and its value, if it is private and could top a stack.
fn candidate(env: &ModuleEnv) -> Option<(u32, u32)> {
    let mut globals = env.module.globals.iter().zip(0..);
    let (expr, global) = globals.find_map(|(global, index)| match &global.origin {
        Origin::Defined(expr) => Some((expr, index)),
        Origin::Import(_) => None,
    })?;
    let size = env.layout.memories.first()?.min;
    let top = parse::constant(expr).filter(|&top| top <= size && top.is_multiple_of(ALIGNMENT))?;
    let mut exports = env.module.exports.iter();
    let exported = exports.any(|it| it.kind == ExternalKind::Global && it.index == global);
    (!exported).then_some((global, top))
}

/// The reads that a function makes frames from, unless it sets the global in any other way.
fn reads(body: &Body, global: u32, top: u32) -> Option<FxHashMap<Inst, Read>> {
    let (func, mut reads) = (&body.func, FxHashMap::<Inst, Read>::default());
    if body.routine == Routine::Instantiate
        || !body.sites.values().any(|it| *it == Site::Global(global))
    {
        return Some(reads);
    }
    let graph = SsaGraph::new(func);
    for inst in func.layout.blocks().flat_map(|block| func.layout.block_insts(block)) {
        let data = func.dfg.insts[inst];
        let is_write = body.sites[inst] == Site::Global(global) && data.opcode() == Opcode::Store;
        let value = match data {
            InstructionData::Store { args: [value, _], .. } if is_write => value,
            // A leaf uses its frame without moving the pointer.
            InstructionData::Binary { opcode: Opcode::Isub, .. } => func.dfg.first_result(inst),
            _ => continue,
        };
        let split = graph.offset(value);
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
    Some(reads)
}

/// The range of a read of the pointer, once it has been checked.
pub(super) fn range(frame: u32, top: u32) -> Range {
    Range::between(32, frame.into(), top.into()).meet(Range::aligned(32, ALIGNMENT.ilog2()))
}

/// Checks that there is room for each frame that a function makes.
pub(super) fn insert_checks(body: &mut Body) {
    for (read, site) in body.sites.iter() {
        if let Site::StackPointer { frame: frame @ 1.., .. } = *site
            && body.func.layout.inst_block(read).is_some()
        {
            let mut cursor = FuncCursor::new(&mut body.func).after_inst(read);
            cursor.use_srcloc(read);
            let old = cursor.func.dfg.first_result(read);
            let pointer = cursor.func.dfg.replace_result(old, I32);
            // The function makes this difference anyway, and no memory is large enough to be negative.
            let lowered = cursor.ins().iadd_imm_u(pointer, i64::from(frame.wrapping_neg()));
            let exhausted = cursor.ins().icmp_imm_u(IntCC::SignedLessThan, lowered, 0);
            cursor.ins().trapnz(exhausted, trap_code(Trap::StackOverflow));
            // All else follows from the lower pointer, so that only one stays in a register.
            let hide = Intrinsic::Opaque.import(cursor.func, &[I32], &[I32]);
            let hidden = cursor.ins().call(hide, &[lowered]);
            let (lowered, size) =
                (cursor.func.dfg.first_result(hidden), cursor.ins().iconst(I32, i64::from(frame)));
            cursor.ins().with_result(old).iadd(lowered, size);
        }
    }
}
