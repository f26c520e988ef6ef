//! Widens a loop's narrow counter that is used extended, where its range shows that it does not wrap.
//!
//! ```text
//! loop(i: i8):                      loop(i: i8, w: i32):
//!     use sextend i                     use w
//!     jump loop(i + 1)        =>        jump loop(i + 1, w + 1)
//! ```

use super::Body;
use super::cfg::{arguments, terminator};
use super::memory::definition;
use crate::analysis::value_ranges::ValueRanges;
use crate::analysis::{Offset, SsaGraph, destinations};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode, Type, Value};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Notes {
    /// For a narrow value that is a counter plus a constant, that counter and constant, and whether
    /// the sum stays in range as an unsigned number and as a signed one.
    sums: FxHashMap<Value, (Value, i64, [bool; 2])>,
    extensions: Vec<Inst>,
}

impl Body<'_> {
    pub fn widen_counters(&mut self) {
        let graph = SsaGraph::new(self.func);
        let dfg = &self.func.dfg;
        let is_narrow =
            |value: Value| graph.width(value).is_some_and(|bits| bits < self.model.word_bits);
        let headers = graph.cfg.loops.values().map(|it| it.header);
        if !graph.cfg.is_reducible
            || !headers.flat_map(|it| dfg.block_params(it)).any(|&it| is_narrow(it))
        {
            return;
        }
        let (_, Notes { sums, extensions }) =
            ValueRanges::compute(&graph, &[], |ranges, notes: &mut Notes, _, inst| {
                let &[result] = dfg.inst_results(inst) else { return };
                let extended = |value| match definition(graph.func, value)? {
                    InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Sextend, arg } => {
                        Some(arg)
                    }
                    _ => None,
                };
                notes.extensions.extend(extended(result).filter(|&it| is_narrow(it)).map(|_| inst));
                // C does its sums in a wider type.
                let (root, offset) = match dfg.insts[inst] {
                    InstructionData::Unary { opcode: Opcode::Ireduce, arg } => {
                        let Offset { root, offset } = graph.offset(arg);
                        (
                            root.and_then(extended)
                                .filter(|&it| dfg.value_type(it) == dfg.value_type(result)),
                            offset,
                        )
                    }
                    _ => (graph.offset(result).root, graph.offset(result).offset),
                };
                if let Some(counter) = root.filter(|&it| {
                    it != result && is_narrow(it) && graph.carrying_loop(it).is_some()
                }) {
                    let (range, spare) =
                        (ranges.range(counter), 64 - dfg.value_type(result).bits());
                    let added = i64::from(offset) << spare >> spare;
                    let fits = [false, true].map(|signed| {
                        let ((least, most), (floor, ceiling)) = (
                            range.bounds(signed),
                            crate::analysis::Range::full(range.bits()).bounds(signed),
                        );
                        floor <= least + added && most + added <= ceiling
                    });
                    notes.sums.insert(result, (counter, added, fits));
                }
            });

        // Each extension, with its counter and what is added to that.
        let mut wanted = FxHashMap::<(Value, Opcode, Type), Vec<(Inst, i64)>>::default();
        let mut order = Vec::new();
        let as_sum = |value: Value, opcode| match sums.get(&value) {
            Some(&(counter, added, fits)) => {
                fits[usize::from(opcode == Opcode::Sextend)].then_some((counter, added))
            }
            None => graph.carrying_loop(value).map(|_| (value, 0)),
        };
        for inst in extensions {
            let opcode = dfg.insts[inst].opcode();
            let Some((counter, added)) = as_sum(dfg.inst_args(inst)[0], opcode) else { continue };
            let key = (counter, opcode, dfg.ctrl_typevar(inst));
            let steps = || {
                graph
                    .sources(counter, true)
                    .all(|next| as_sum(next, opcode).is_some_and(|it| it.0 == counter))
            };
            if key.2 == self.model.word_type() && steps() {
                wanted
                    .entry(key)
                    .or_insert_with(|| {
                        order.push(key);
                        Vec::new()
                    })
                    .push((inst, added));
            }
        }
        let header = |counter| dfg.value_def(counter).unwrap_block();
        let plans: Vec<(_, Block, Vec<Block>)> = order
            .into_iter()
            .map(|key| {
                let mut preds = graph.cfg.preds(header(key.0)).to_vec();
                preds.dedup();
                (key, header(key.0), preds)
            })
            .collect();

        for (key @ (counter, opcode, ty), header, preds) in plans.iter().cloned() {
            let place = self.func.dfg.value_def(counter).num();
            let wide = self.func.dfg.append_block_param(header, ty);
            let mask = |added: i64| added & ((1 << ty.bits()) - 1);
            for last in Vec::from_iter(preds.into_iter().map(|pred| terminator(self.func, pred))) {
                for (edge, call) in destinations(self.func, last).to_vec().into_iter().enumerate() {
                    if call.block(&self.func.dfg.value_lists) != header {
                        continue;
                    }
                    let narrow = arguments(self.func, call)[place];
                    let step = sums
                        .get(&narrow)
                        .filter(|it| it.0 == counter)
                        .map(|it| it.1)
                        .or((narrow == counter).then_some(0));
                    let mut cursor = FuncCursor::new(self.func).at_inst(last);
                    cursor.use_srcloc(last);
                    let value = match step {
                        Some(step) => cursor.ins().iadd_imm_u(wide, mask(step)),
                        None => {
                            let (inst, dfg) = cursor.ins().Unary(opcode, ty, narrow);
                            dfg.first_result(inst)
                        }
                    };
                    let dfg = &mut self.func.stencil.dfg;
                    dfg.insts[last]
                        .branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
                        [edge]
                        .append_argument(value, &mut dfg.value_lists);
                }
            }
            for &(inst, added) in &wanted[&key] {
                let added = FuncCursor::new(self.func).at_inst(inst).ins().iconst(ty, mask(added));
                self.func.replace(inst).iadd(wide, added);
            }
        }
        if !plans.is_empty() {
            self.remove_dead_code();
        }
    }
}
