//! What ranges allow besides removing checks: constant parameters, and bulk operations in place.

use super::accesses::{Call, operands};
use super::checks::Writer;
use crate::emit::Site;
use crate::layout::Space;
use crate::program::{Body, Routine};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Function, Inst, InstBuilder, Value};
use cranelift_mcu::analysis::{Range, SsaGraph};
use cranelift_mcu::ext::Intrinsic;

/// Replaces each parameter that every caller gives the same number.
///
/// The address of a structure stays: its fields are nearer to a register than to the memory's base.
pub(super) fn constant_params(body: &mut Body, ranges: &[Range]) {
    const MOST_ACCESSES: u32 = 2;
    let graph = SsaGraph::new(&body.func);
    let mut accesses = SecondaryMap::<Value, u32>::new();
    for (inst, _) in body.sites.iter().filter(|(_, site)| matches!(site, Site::Access { .. })) {
        let root = graph.offset(operands(&body.func, inst).0).root;
        root.into_iter().for_each(|root| accesses[root] += 1);
    }
    let func = &mut body.func;
    let context = func.dfg.value_def(super::context(func)).unwrap_inst();
    let entry = func.layout.entry_block().expect("a function has an entry");
    for (index, range) in ranges.iter().enumerate() {
        let param = func.dfg.block_params(entry)[index];
        if let Some(value) = range.constant().filter(|_| accesses[param] <= MOST_ACCESSES) {
            func.dfg.replace_block_param(param, I32);
            let mut cursor = FuncCursor::new(func).after_inst(context);
            cursor.ins().with_result(param).iconst(I32, i64::from(value));
        }
    }
}

/// Makes each `bor` an `iadd`, which the analysis can follow.
pub(super) fn into_sums(func: &mut Function, sums: &[Inst]) {
    for &inst in sums {
        let [a, b] = [0, 1].map(|index| func.dfg.inst_args(inst)[index]);
        func.replace(inst).iadd(a, b);
    }
}

/// Does a `memory.copy` or `memory.fill` in place, if it cannot be out of bounds.
pub(super) fn bulk_call(writer: &mut Writer, call: &Call, memories: &[Space]) {
    let (memory_indices, places) = match call.callee {
        Routine::MemoryCopy { to, from } => ([to, from], 2),
        Routine::MemoryFill(to) => ([to; 2], 1),
        _ => return,
    };
    let (spaces, length) = (memory_indices.map(|it| memories[it as usize]), call.arguments[places]);
    let ranges = &call.arguments[..places];
    let within = |(range, space): (&Range, Space)| {
        space.contents.is_some() && range.most() + length.most() <= space.min.into()
    };
    if !ranges.iter().zip(spaces).all(within) {
        return;
    }
    writer.go_before(call.inst);
    let mut arguments = writer.cursor.func.dfg.inst_args(call.inst).to_vec();
    for (argument, space) in arguments.iter_mut().zip(spaces).take(places) {
        let base = writer.base(space);
        *argument = writer.cursor.ins().iadd(base, *argument);
    }
    let alignment = 1 << ranges.iter().map(|range| range.trailing_zeros()).fold(2, u32::min);
    let before = |a: Range, b: Range| a.most() + length.most() <= b.unsigned().0;
    let (intrinsic, second) = match *ranges {
        [to, from] if before(to, from) || before(from, to) => (Intrinsic::Memcpy(alignment), I32),
        [_, _] => (Intrinsic::Memmove(alignment), I32),
        _ => {
            arguments.swap(1, 2);
            arguments[1] = writer.cursor.ins().ireduce(I8, arguments[1]);
            (Intrinsic::Memset(alignment), I8)
        }
    };
    let callee = intrinsic.import(writer.cursor.func, &[I32, second, I32], &[]);
    writer.cursor.func.replace(call.inst).call(callee, &arguments);
}
