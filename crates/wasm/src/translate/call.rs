//! Direct, indirect and tail calls.

use super::Translator;
use crate::emit::{Emitter, Values, trap_code};
use crate::layout::{Space, Table, funcref};
use crate::parse::Origin;
use crate::program::{Constant, Routine};
use crate::{Linking, Trap, glue, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, JumpTableData, Value};
use cranelift_mcu::ext::Intrinsic;
use wasmparser::Operator;

/// The functions of a type in a constant table, in order, each with one of its indices.
fn candidates<'a>(e: &Emitter<'a>, table: u32, ty: u32) -> &'a [(u32, u32)] {
    match &e.env.layout.tables[table as usize] {
        Table::Constant { by_type, .. } => by_type.get(&ty).map_or(&[], Vec::as_slice),
        Table::Stored(_) => &[],
    }
}

/// Calls the function at `index` of a constant table, as a `switch` over direct calls.
///
/// The results go to the block `next`, or without one are returned.
pub(crate) fn dispatch(
    e: &mut Emitter,
    (table, ty): (u32, u32),
    index: Value,
    arguments: &[Value],
    next: Option<Block>,
) {
    let (mut cases, mut edges, mut arms) = (vec![index], Vec::new(), Vec::new());
    for entries in candidates(e, table, ty).chunk_by(|a, b| a.0 == b.0) {
        let arm = e.b.create_block();
        for &(_, index) in entries {
            cases.push(e.b.ins().iconst(I32, i64::from(index)));
            edges.push(e.b.func.dfg.block_call(arm, &[]));
        }
        arms.push((entries[0].0, arm));
    }
    let miss = e.b.create_block();
    e.b.set_cold_block(miss);
    let (case, default) =
        (e.intrinsic(Intrinsic::Cases, &cases, &[I32])[0], e.b.func.dfg.block_call(miss, &[]));
    let jumps = e.b.create_jump_table(JumpTableData::new(default, &edges));
    e.b.ins().br_table(case, jumps);
    for (function, arm) in arms {
        e.b.switch_to_block(arm);
        finish_with(e, Routine::Function(function), arguments, next);
    }
    e.b.switch_to_block(miss);
    e.diverge(Routine::Miss { table }, &[index]);
}

fn finish_with(e: &mut Emitter, routine: Routine, arguments: &[Value], next: Option<Block>) {
    match next {
        Some(next) => {
            let results = e.call(routine, arguments);
            jump(e, next, &results);
        }
        None => e.return_call(routine, arguments),
    }
}

fn jump(e: &mut Emitter, block: Block, values: &[Value]) {
    e.b.ins().jump(block, &values.iter().map(|&value| BlockArg::from(value)).collect::<Vec<_>>());
}

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, operator: &Operator) -> bool {
        let env = self.e.env;
        match *operator {
            Operator::Call { function_index } => {
                let arguments =
                    self.pop_many(env.module.function_type(function_index).params().len());
                match &env.module.functions[function_index as usize].origin {
                    &Origin::Import(import) if env.options.linking == Linking::Static => {
                        self.stack.extend(glue::call_import(self.e, import, &arguments));
                    }
                    _ => self
                        .stack
                        .extend(self.e.call(Routine::Function(function_index), &arguments)),
                }
            }
            Operator::ReturnCall { function_index } => {
                let arguments =
                    self.pop_many(env.module.function_type(function_index).params().len());
                self.e.return_call(Routine::Function(function_index), &arguments);
                self.skipping = Some(0);
            }
            Operator::CallIndirect { type_index, table_index } => {
                let next = self.e.b.create_block();
                let results: Values = types::all(env.module.types[type_index as usize].results())
                    .map(|ty| self.e.b.append_block_param(next, ty))
                    .collect();
                self.call_indirect(table_index, type_index, Some(next));
                self.e.b.seal_block(next);
                self.e.b.switch_to_block(next);
                self.stack.extend(results);
            }
            Operator::ReturnCallIndirect { type_index, table_index } => {
                self.call_indirect(table_index, type_index, None);
                self.skipping = Some(0);
            }
            _ => return false,
        }
        true
    }

    /// Calls a routine with operands from the stack.
    pub(super) fn call_routine(&mut self, routine: Routine, operands: usize) {
        let arguments = self.pop_many(operands);
        self.stack.extend(self.e.call(routine, &arguments));
    }

    fn call_indirect(&mut self, table: u32, ty: u32, next: Option<Block>) {
        let env = self.e.env;
        let ty = env.module.canonical[ty as usize];
        let count = env.module.types[ty as usize].params().len();
        match &env.layout.tables[table as usize] {
            Table::Stored(table) => self.call_stored(*table, ty, count, next),
            Table::Constant { functions, .. } => {
                let operands = self.pop_many(count + 1);
                let few = env.optimizes_for_speed()
                    && functions.len() <= 64
                    && candidates(self.e, table, ty).len() <= 3;
                if few {
                    dispatch(self.e, (table, ty), operands[count], &operands[..count], next);
                } else {
                    finish_with(self.e, Routine::Dispatch { table, ty }, &operands, next);
                }
            }
        }
    }

    fn call_stored(&mut self, table: Space, ty: u32, count: usize, next: Option<Block>) {
        let element = self.pop_element(table);
        let mut arguments = self.pop_many(count);
        let e = &mut *self.e;
        let function = e.load(I32, element, 0);
        e.b.ins().trapz(function, trap_code(Trap::NullFunction));

        let owner = e.load(I32, function, funcref::OWNER);
        let signature = e.load(I32, function, funcref::SIGNATURE);
        let expected = e.constant(Constant::Signature(ty));
        let ours = e.b.ins().icmp(IntCC::Equal, owner, e.context);
        let fits = e.b.ins().icmp(IntCC::Equal, signature, expected);
        let direct = e.b.ins().band(ours, fits);
        let foreign = e.begin_if(direct);

        let code = e.load(I32, function, funcref::CODE);
        let signature = e.b.import_signature(e.env.function_signature(ty));
        match next {
            Some(next) => {
                let call = e.b.ins().call_indirect(signature, code, &arguments);
                let results = Values::from(e.b.inst_results(call));
                jump(e, next, &results);
            }
            None => drop(e.b.ins().return_call_indirect(signature, code, &arguments)),
        }

        e.b.set_cold_block(foreign);
        e.b.switch_to_block(foreign);
        arguments.push(function);
        finish_with(e, Routine::Foreign { ty }, &arguments, next);
    }
}
