//! Conditional constant propagation, by the value range analysis. Beside what that finds, a load from
//! constant data becomes its value, and a call through a known address a direct call.

use super::memory::{MemoryOp, definition, integer};
use super::{Body, instructions};
use crate::analysis::SsaGraph;
use crate::analysis::value_ranges::ValueRanges;
use crate::ext::{Intrinsic, Unchecked};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    ExtFuncData, ExternalName, GlobalValueData, Inst, InstBuilder, InstructionData, Opcode,
    Signature, Type, UserExternalName, Value, types,
};

/// A value that means the same in every function of a module.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// An integer or a float of up to 64 bits.
    Bits(u64),
    Data {
        name: UserExternalName,
        offset: i64,
        colocated: bool,
    },
    Function {
        name: UserExternalName,
        signature: Signature,
        colocated: bool,
    },
}

/// An object that never changes.
pub struct ConstantData {
    pub bytes: Vec<u8>,
    /// What the linker fills in, by its offset, and the address that this is if it is a plain one.
    pub addresses: Vec<(u32, Option<Constant>)>,
}

impl Constant {
    /// Makes `result`, which nothing else defines, at the cursor.
    pub fn define(&self, cursor: &mut FuncCursor, result: Value) {
        let ty = cursor.func.dfg.value_type(result);
        match self.clone() {
            Self::Bits(bits) => match ty {
                types::F32 => {
                    cursor.ins().with_result(result).f32const(Ieee32::with_bits(bits as u32))
                }
                types::F64 => cursor.ins().with_result(result).f64const(Ieee64::with_bits(bits)),
                _ => cursor
                    .ins()
                    .with_result(result)
                    .iconst(ty, (bits & u64::MAX >> (64 - ty.bits())) as i64),
            },
            Self::Data { name, offset, colocated } => {
                let name = ExternalName::User(cursor.func.declare_imported_user_function(name));
                let symbol =
                    GlobalValueData::Symbol { name, offset: offset.into(), colocated, tls: false };
                let symbol = cursor.func.create_global_value(symbol);
                cursor.ins().with_result(result).symbol_value(ty, symbol)
            }
            Self::Function { name, signature, colocated } => {
                let name = ExternalName::User(cursor.func.declare_imported_user_function(name));
                let signature = cursor.func.import_signature(signature);
                let callee = cursor.func.import_function(ExtFuncData {
                    name,
                    signature,
                    colocated,
                    patchable: false,
                });
                cursor.ins().with_result(result).func_addr(ty, callee)
            }
        };
    }
}

fn has_constants(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64 || matches!(ty, types::F32 | types::F64)
}

impl Body<'_> {
    pub fn constant(&self, mut value: Value) -> Option<Constant> {
        /// How many sums an address may be from its symbol.
        const DEPTH: usize = 4;
        let (func, mut added) = (&*self.func, 0i64);
        let user = |name: &ExternalName| match *name {
            ExternalName::User(name) => Some(func.params.user_named_funcs()[name].clone()),
            _ => None,
        };
        let is_wide = func.dfg.value_type(value).bits() > 32;
        for depth in 0..if is_wide { 1 } else { DEPTH } {
            value = func.dfg.resolve_aliases(value);
            return Some(match definition(func, value)? {
                InstructionData::UnaryImm { imm, .. } if depth == 0 => Constant::Bits(imm.bits() as u64),
                InstructionData::UnaryIeee32 { imm, .. } => Constant::Bits(imm.bits().into()),
                InstructionData::UnaryIeee64 { imm, .. } => Constant::Bits(imm.bits()),
                InstructionData::UnaryGlobalValue { opcode: Opcode::SymbolValue, global_value } => {
                    let GlobalValueData::Symbol { ref name, offset, colocated, tls: false } = func.global_values[global_value] else { return None };
                    Constant::Data { name: user(name)?, offset: added.wrapping_add(offset.bits()), colocated }
                }
                InstructionData::FuncAddr { func_ref, .. } if added == 0 => {
                    let ExtFuncData { ref name, signature, colocated, .. } = func.dfg.ext_funcs[func_ref];
                    Constant::Function { name: user(name)?, signature: func.dfg.signatures[signature].clone(), colocated }
                }
                _ => {
                    let (base, distance) = self.displaced(func.dfg.value_def(value).inst()?)?;
                    (value, added) = (base, added.wrapping_add(distance));
                    continue;
                }
            })
            .filter(|it| !matches!(it, Constant::Data { offset, .. } if i16::try_from(*offset).is_err()));
        }
        None
    }

    /// Says whether it has made constants or jumps that the analysis did not know of.
    pub(super) fn fold_constants(&mut self) -> bool {
        let graph = SsaGraph::new(self.func);
        if graph.cfg.is_reducible {
            let ranges = ValueRanges::compute(&graph, &[], |_, (), _, _| {}).0;
            let (constants, folds) = (ranges.constants(), ranges.folds);
            folds.apply_with(self.func, self.extensions);
            for (value, bits) in constants {
                self.replace(value, &Constant::Bits(bits.into()));
            }
        }
        let mut uncovered = false;
        for inst in Vec::from_iter(instructions(self.func)) {
            uncovered |= self.fold(inst).is_some();
        }
        uncovered
    }

    /// Gives all uses of a value a constant. What made the value stays, with another result.
    pub fn replace(&mut self, value: Value, constant: &Constant) {
        let (ty, mut cursor) = (self.func.dfg.value_type(value), FuncCursor::new(self.func));
        match cursor.func.dfg.value_def(value) {
            cranelift_codegen::ir::ValueDef::Param(block, _) => {
                cursor.func.dfg.replace_block_param(value, ty);
                cursor.goto_first_insertion_point(block);
            }
            definition => {
                cursor.func.dfg.replace_result(value, ty);
                cursor.goto_inst(definition.unwrap_inst());
                cursor.use_srcloc(definition.unwrap_inst());
            }
        }
        constant.define(&mut cursor, value);
    }

    fn fold(&mut self, inst: Inst) -> Option<()> {
        let (func, dfg) = (&*self.func, &self.func.dfg);
        match (dfg.insts[inst], self.intrinsic(inst)) {
            (InstructionData::BranchTable { arg, table, .. }, _) => {
                let (table, index) = (&dfg.jump_tables[table], self.chosen_case(arg)?);
                let destination = *table.as_slice().get(index).unwrap_or(&table.default_block());
                self.func.dfg.insts[inst] =
                    InstructionData::Jump { opcode: Opcode::Jump, destination };
            }
            (InstructionData::Brif { arg, blocks, .. }, _) => {
                let destination = blocks[usize::from(integer(func, arg)? == 0)];
                self.func.dfg.insts[inst] =
                    InstructionData::Jump { opcode: Opcode::Jump, destination };
            }
            (InstructionData::Ternary { opcode: Opcode::Select, args: [condition, a, b] }, _) => {
                let (chosen, result) =
                    (if integer(func, condition)? == 0 { b } else { a }, dfg.first_result(inst));
                self.func.dfg.clear_results(inst);
                self.func.dfg.change_to_alias(result, chosen);
                self.func.layout.remove_inst(inst);
            }
            (InstructionData::CallIndirect { opcode: Opcode::CallIndirect, sig_ref, .. }, _) => {
                let (&callee, arguments) = dfg.inst_args(inst).split_first()?;
                let InstructionData::FuncAddr { func_ref, .. } = definition(func, callee)? else {
                    return None;
                };
                (dfg.signatures[dfg.ext_funcs[func_ref].signature] == dfg.signatures[sig_ref])
                    .then_some(())?;
                let arguments = arguments.to_vec();
                self.func.replace(inst).call(func_ref, &arguments);
            }
            (_, Some(&Intrinsic::Unchecked(operation))) => {
                let (&[a, b], &[result]) = (dfg.inst_args(inst), dfg.inst_results(inst)) else {
                    return None;
                };
                let (ty, by) = (dfg.value_type(result), integer(func, b).filter(|&by| by >= 0)?);
                let divides = || by > 0 && integer(func, a).is_some();
                let opcode = match operation {
                    _ if ty != dfg.value_type(a) || !ty.is_int() => return None,
                    Unchecked::Ishl => Opcode::Ishl,
                    Unchecked::Ushr => Opcode::Ushr,
                    Unchecked::Sshr => Opcode::Sshr,
                    Unchecked::Udiv if divides() => Opcode::Udiv,
                    Unchecked::Urem if divides() => Opcode::Urem,
                    Unchecked::Sdiv if divides() => Opcode::Sdiv,
                    Unchecked::Srem if divides() => Opcode::Srem,
                    _ => return None,
                };
                self.func.replace(inst).Binary(opcode, ty, a, b);
            }
            (InstructionData::Load { .. }, _) if !self.facts.constants.is_empty() => {
                let (result, constant) = (dfg.first_result(inst), self.loaded_constant(inst)?);
                self.replace(result, &constant);
                self.func.layout.remove_inst(inst);
            }
            _ => return None,
        }
        Some(())
    }

    /// The entry of its table that a `br_table` takes.
    fn chosen_case(&self, index: Value) -> Option<usize> {
        let cases = self
            .func
            .dfg
            .value_def(index)
            .inst()
            .filter(|&it| self.intrinsic(it) == Some(&Intrinsic::Cases));
        let Some(cases) = cases else { return Some(integer(self.func, index)? as u32 as usize) };
        let numbers = self.func.dfg.inst_args(cases).iter().map(|&it| integer(self.func, it));
        let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
        let (value, cases) = numbers.split_first()?;
        Some(cases.iter().position(|case| case == value).unwrap_or(usize::MAX))
    }

    fn loaded_constant(&self, inst: Inst) -> Option<Constant> {
        let MemoryOp::Load { address, offset, ty, signed } = self.memory_op(inst)? else {
            return None;
        };
        let Constant::Data { name, offset: start, .. } = self.constant(address)? else {
            return None;
        };
        let ConstantData { bytes, addresses } =
            self.facts.constants.get(&name).filter(|_| has_constants(ty))?;
        let start = u32::try_from(start + offset).ok()?;
        let (end, word) = (start.checked_add(ty.bytes())?, self.model.word_bytes());
        let bytes = bytes.get(start as usize..end as usize)?;
        // No relocation is wider than four bytes.
        let near = &addresses[addresses.partition_point(|it| it.0 + 4 <= start)..];
        let overlaps =
            |it: &&(u32, Option<Constant>)| it.0 < end && (it.1.is_none() || start < it.0 + word);
        if let Some((at, address)) = near.iter().take(4).find(overlaps) {
            let is_whole = *at == start
                && ty == self.model.word_type()
                && ty == self.func.dfg.value_type(self.func.dfg.first_result(inst));
            return address.clone().filter(|_| is_whole);
        }
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let spare = if signed { 64 - ty.bits() } else { 0 };
        Some(Constant::Bits(((bits << spare) as i64 >> spare) as u64))
    }
}
