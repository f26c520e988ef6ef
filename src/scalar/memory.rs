//! The plain ways to read and write memory, whichever instruction or call stands for them.

use super::Body;
use crate::ext::Intrinsic;
use cranelift_codegen::ir::types::{I8, I16, I32};
use cranelift_codegen::ir::{
    Endianness, ExternalName, Function, Inst, InstructionData, LibCall, Opcode, Type, Value,
};

/// An access that is not volatile, atomic or big-endian.
#[derive(Clone, Copy)]
pub(super) enum MemoryOp {
    /// A `ty` is read, and extended if the result is wider.
    Load {
        address: Value,
        offset: i64,
        ty: Type,
        signed: bool,
    },
    /// The low bits of `value` are written as a `ty`.
    Store {
        address: Value,
        offset: i64,
        ty: Type,
        value: Value,
    },
    Copy {
        to: Value,
        from: Value,
        length: Value,
        align: u8,
    },
    Fill {
        to: Value,
        byte: Value,
        length: Value,
    },
}

/// An `iconst`, extended by its sign.
pub fn integer(func: &Function, value: Value) -> Option<i64> {
    let value = func.dfg.resolve_aliases(value);
    let InstructionData::UnaryImm { imm, .. } = definition(func, value)? else { return None };
    Some(imm.sign_extend_from_width(func.dfg.value_type(value).bits()).bits())
}

pub(super) fn definition(func: &Function, value: Value) -> Option<InstructionData> {
    func.dfg.value_def(value).inst().map(|inst| func.dfg.insts[inst])
}

impl Body<'_> {
    pub(super) fn memory_op(&self, inst: Inst) -> Option<MemoryOp> {
        use Opcode::*;
        let dfg = &self.func.dfg;
        let is_little = |flags| dfg.mem_flags[flags].explicit_endianness() != Some(Endianness::Big);
        let is_sized = |ty: Type| (1..=16).contains(&ty.bytes());
        let narrow = |opcode| match opcode {
            Uload8 | Sload8 | Istore8 => Some(I8),
            Uload16 | Sload16 | Istore16 => Some(I16),
            Uload32 | Sload32 | Istore32 => Some(I32),
            _ => None,
        };
        match dfg.insts[inst] {
            InstructionData::Load { opcode, arg: address, offset, flags } if is_little(flags) => {
                let whole =
                    Some(dfg.ctrl_typevar(inst)).filter(|&ty| opcode == Load && is_sized(ty));
                let signed = matches!(opcode, Sload8 | Sload16 | Sload32);
                Some(MemoryOp::Load {
                    address,
                    offset: offset.into(),
                    ty: whole.or(narrow(opcode))?,
                    signed,
                })
            }
            InstructionData::Store { opcode, args: [value, address], offset, flags }
                if is_little(flags) =>
            {
                let ty =
                    narrow(opcode).or(Some(dfg.value_type(value)).filter(|&ty| is_sized(ty)))?;
                Some(MemoryOp::Store { address, offset: offset.into(), ty, value })
            }
            InstructionData::Call { opcode: Call, func_ref, .. } => {
                use {ExternalName as Name, Intrinsic::*};
                let &[to, second, length] = dfg.inst_args(inst) else { return None };
                let copy = |align| MemoryOp::Copy { to, from: second, length, align };
                let fill = MemoryOp::Fill { to, byte: second, length };
                let is_plain =
                    dfg.user_stack_map_entries(inst).is_none() && dfg.inst_results(inst).len() < 2;
                match (self.intrinsic(inst), &dfg.ext_funcs[func_ref].name) {
                    _ if !is_plain || !dfg.value_type(second).is_int() => None,
                    (Some(&(Memcpy(align) | Memmove(align) | InlineMemcpy(align))), _) => {
                        Some(copy(align))
                    }
                    (Some(Memset(_) | InlineMemset(_)), _)
                    | (_, Name::LibCall(LibCall::Memset)) => Some(fill),
                    (_, Name::LibCall(LibCall::Memcpy | LibCall::Memmove)) => Some(copy(1)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The address that an instruction's result is a constant distance from, and that distance.
    pub(super) fn displaced(&self, inst: Inst) -> Option<(Value, i64)> {
        let (func, dfg) = (&*self.func, &self.func.dfg);
        match dfg.insts[inst] {
            InstructionData::Binary { opcode: Opcode::Iadd, args: [a, b] } => {
                Some(a).zip(integer(func, b)).or_else(|| Some(b).zip(integer(func, a)))
            }
            InstructionData::Binary { opcode: Opcode::Isub, args: [a, b] } => {
                Some((a, integer(func, b)?.wrapping_neg()))
            }
            // Addresses have two widths on a 16-bit target.
            InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Ireduce, arg } => {
                let widths = [arg, dfg.first_result(inst)].map(|it| dfg.value_type(it).bits());
                widths.iter().all(|&bits| bits >= self.model.word_bits).then_some((arg, 0))
            }
            _ if self.intrinsic(inst) == Some(&Intrinsic::InBounds) => {
                Some((*dfg.inst_args(inst).get(1)?, 0))
            }
            _ => None,
        }
    }
}
