//! Estimates how much code CLIF becomes on a target. Costs count halves of a short instruction.

use super::memory::{definition, integer};
use super::{instructions, intrinsic};
use crate::analysis::value_ranges::ValueRanges;
use crate::analysis::{Range, SsaGraph};
use crate::ext::{Extensions, Intrinsic};
use crate::target::model::TargetModel;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value, types};

/// One instruction.
pub const UNIT: u32 = 2;

#[derive(Clone, Copy)]
pub struct Estimator<'a> {
    pub func: &'a Function,
    pub extensions: &'a Extensions,
    pub model: &'a TargetModel,
}

impl Estimator<'_> {
    pub fn function(self) -> u32 {
        instructions(self.func).map(|inst| self.instruction(inst)).sum()
    }

    /// What is left of the function if some of its parameters are constants.
    pub fn specialised(self, arguments: &[Option<i64>]) -> u32 {
        let dfg = &self.func.dfg;
        let graph = dfg.exception_tables.is_empty().then(|| SsaGraph::new(self.func));
        let Some(graph) = graph.filter(|it| it.cfg.is_reducible) else { return self.function() };
        let params = dfg.block_params(graph.cfg.order[0]).iter().zip(arguments);
        let range =
            |(&param, argument): (&Value, &Option<i64>)| match (graph.width(param), argument) {
                (Some(bits), &Some(number)) => Range::exactly(bits, number as u32),
                (bits, _) => Range::full(bits.unwrap_or(32)),
            };
        let params: Vec<_> = params.map(range).collect();
        let count = |ranges: &mut ValueRanges, total: &mut u32, _, inst| {
            let is_known = |&value: &Value| {
                graph.width(value).is_some() && ranges.range(value).constant().is_some()
            };
            let folds = match dfg.insts[inst] {
                InstructionData::Brif { arg, .. } => is_known(&arg),
                _ => matches!(dfg.inst_results(inst), [result] if is_known(result)),
            };
            *total += if folds { 0 } else { self.instruction(inst) };
        };
        ValueRanges::compute(&graph, &params, count).1
    }

    fn words(self, value: Value) -> u32 {
        self.func.dfg.value_type(value).bytes().div_ceil(self.model.word_bytes())
    }

    /// An ordinary call, with the moves of its arguments and results.
    pub fn call(self, inst: Inst) -> u32 {
        let (dfg, words) = (&self.func.dfg, |&value: &Value| self.words(value));
        let arguments: u32 = dfg.inst_args(inst).iter().map(words).sum();
        let results: u32 = dfg.inst_results(inst).iter().map(words).sum();
        2 * UNIT + UNIT * (arguments + arguments.saturating_sub(4)) * 3 / 4 + results
    }

    pub fn instruction(self, inst: Inst) -> u32 {
        use Opcode::*;
        let (func, dfg, model) = (self.func, &self.func.dfg, self.model);
        let (args, results) = (dfg.inst_args(inst), dfg.inst_results(inst));
        let values = || args.iter().chain(results);
        let words = values().map(|&it| self.words(it)).max().unwrap_or(1);
        let is_soft = |value: &Value| match dfg.value_type(*value) {
            types::F32 => !model.f32,
            types::F64 => !model.f64,
            ty => ty.is_float(),
        };
        let has_constant = args.last().is_some_and(|&last| integer(func, last).is_some());
        match (dfg.insts[inst].opcode(), intrinsic(func, self.extensions, inst)) {
            (
                _,
                Some(
                    Intrinsic::InBounds
                    | Intrinsic::Pinned
                    | Intrinsic::Undefined
                    | Intrinsic::Cases,
                ),
            ) => 0,
            (_, Some(Intrinsic::VolatileLoad | Intrinsic::VolatileStore)) => UNIT * words,
            (_, Some(Intrinsic::Unchecked(_))) => {
                UNIT * (2 * words - 1 + u32::from(!model.barrel_shifter))
            }
            (Iconst | Jump | Return | Nop | Ireduce | Bitcast | StackAddr, _) => 0,
            (BrTable, _) => UNIT * (4 + crate::analysis::destinations(func, inst).len() as u32 / 2),
            (SymbolValue | FuncAddr | F32const | F64const, _) => 2 * UNIT,
            (opcode, _) if opcode.is_call() => self.call(inst),
            (opcode, _) if opcode.can_load() || opcode.can_store() => UNIT * words,
            _ if values().any(is_soft) => self.call(inst),
            (Uextend | Sextend, _) => match definition(func, args[0]) {
                Some(InstructionData::Load { .. }) => words - 1,
                _ => words,
            },
            // Most of these are an address's offset.
            (Iadd, _) if has_constant && words == 1 => 1,
            (Udiv | Sdiv | Urem | Srem, _) if !model.divide || words > 1 => self.call(inst),
            (Imul, _) if !model.multiply || words > 1 && !model.multiply_wide => self.call(inst),
            (Select, _) => UNIT * (1 + words),
            _ => UNIT * words,
        }
    }
}
