//! Short ways to write CLIF.

use super::Builder;
use crate::layout::Scalar;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64};
use cranelift_codegen::ir::{
    Block, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value, types,
};
use std::cmp::Ordering;

impl Builder<'_> {
    /// The CLIF block that is being filled.
    pub(super) fn block(&self) -> Block {
        self.cursor.current_block().expect("the cursor is always in a block")
    }

    /// Makes an empty block, right after the current one and as cold as it.
    pub(super) fn new_block(&mut self) -> Block {
        let (current, func) = (self.block(), &mut *self.cursor.func);
        let new = func.dfg.make_block();
        func.layout.insert_block_after(new, current);
        if func.layout.is_cold(current) {
            func.layout.set_cold(new);
        }
        new
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    /// An integer constant, cut to its type.
    pub(super) fn int(&mut self, ty: Type, bits: u128) -> Value {
        if ty == types::I128 {
            let (low, high) = (self.int(types::I64, bits), self.int(types::I64, bits >> 64));
            return self.cursor.ins().iconcat(low, high);
        }
        self.cursor.ins().iconst(ty, (bits & Scalar::of(ty).mask()) as i64)
    }

    pub(super) fn constant(&mut self, scalar: Scalar, bits: u128) -> Value {
        match scalar.ty {
            types::F16 => self.cursor.ins().f16const(Ieee16::with_bits(bits as u16)),
            types::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits as u64)),
            types::F128 => {
                let constant = self.cursor.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
                self.cursor.ins().f128const(constant)
            }
            ty => self.int(ty, bits & scalar.mask()),
        }
    }

    /// The number in a value that [`Self::int`] made.
    pub(super) fn as_constant(&self, value: Value) -> Option<u128> {
        let dfg = &self.cursor.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => {
                Some((imm.bits() as u64).into())
            }
            InstructionData::Binary { opcode: Opcode::Iconcat, args: [low, high] } => {
                Some(self.as_constant(high)? << self.type_of(low).bits() | self.as_constant(low)?)
            }
            _ => None,
        }
    }

    pub(super) fn unary(&mut self, opcode: Opcode, value: Value) -> Value {
        self.convert(opcode, self.type_of(value), value)
    }

    pub(super) fn convert(&mut self, opcode: Opcode, to: Type, value: Value) -> Value {
        let (inst, dfg) = self.cursor.ins().Unary(opcode, to, value);
        dfg.first_result(inst)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        let (inst, dfg) = self.cursor.ins().Binary(opcode, ty, left, right);
        dfg.first_result(inst)
    }

    pub(super) fn binary_with(&mut self, opcode: Opcode, left: Value, right: u128) -> Value {
        let right = self.int(self.type_of(left), right);
        self.binary(opcode, left, right)
    }

    pub(super) fn compare_with(&mut self, condition: IntCC, left: Value, right: u128) -> Value {
        let right = self.int(self.type_of(left), right);
        self.cursor.ins().icmp(condition, left, right)
    }

    pub(super) fn shift_by(&mut self, opcode: Opcode, value: Value, count: u32) -> Value {
        if count == 0 {
            return value;
        }
        let count = self.int(self.word, count.into());
        self.binary(opcode, value, count)
    }

    pub(super) fn add_constant(&mut self, value: Value, constant: i128) -> Value {
        if constant == 0 { value } else { self.binary_with(Opcode::Iadd, value, constant as u128) }
    }

    pub(super) fn scale(&mut self, value: Value, factor: u128) -> Value {
        match factor & Scalar::of(self.type_of(value)).mask() {
            factor if factor.is_power_of_two() => {
                self.shift_by(Opcode::Ishl, value, factor.ilog2())
            }
            factor => self.binary_with(Opcode::Imul, value, factor),
        }
    }

    /// The same bits, as a value of another type of the same width.
    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            value
        } else {
            self.cursor.ins().bitcast(ty, MemFlagsData::new(), value)
        }
    }

    /// Extends or reduces an integer, by the width of its CLIF type.
    pub(super) fn ext_or_trunc(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        match ty.bits().cmp(&self.type_of(value).bits()) {
            Ordering::Equal => value,
            Ordering::Less => self.convert(Opcode::Ireduce, ty, value),
            Ordering::Greater => {
                self.convert(if signed { Opcode::Sextend } else { Opcode::Uextend }, ty, value)
            }
        }
    }

    /// Clears the spare bits.
    pub(super) fn zext_in_reg(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar.spare_bits() == 0 {
            value
        } else {
            self.binary_with(Opcode::Band, value, scalar.mask())
        }
    }

    /// Fills the spare bits with the sign if `signed`, so that CLIF sees the number that LLVM does.
    pub(super) fn ext_in_reg(&mut self, value: Value, scalar: Scalar, signed: bool) -> Value {
        match scalar.spare_bits() {
            spare if spare == 0 || !signed => value,
            _ if let Some(known) = self.as_constant(value) => {
                self.int(scalar.ty, scalar.signed(known) as u128)
            }
            _ if scalar.bits == 1 => self.unary(Opcode::Ineg, value),
            spare => {
                let high = self.shift_by(Opcode::Ishl, value, spare);
                self.shift_by(Opcode::Sshr, high, spare)
            }
        }
    }
}
