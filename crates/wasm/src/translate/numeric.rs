//! Constants, arithmetic, comparisons and conversions. CLIF's semantics are WebAssembly's.

use super::Translator;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, InstructionData, MemFlagsData, Opcode, Type};
use wasmparser::Operator;

enum Form {
    Unary(Opcode),
    Binary(Opcode),
    Compare(IntCC),
    CompareFloats(FloatCC),
    /// To this type.
    Convert(Opcode, Type),
    /// From the low bits that make this type.
    ExtendSign(Type),
    Reinterpret(Type),
}

fn form(operator: &Operator) -> Option<Form> {
    use Form::*;
    use Opcode as O;
    use Operator::*;
    Some(match operator {
        I32Clz | I64Clz => Unary(O::Clz),
        I32Ctz | I64Ctz => Unary(O::Ctz),
        I32Popcnt | I64Popcnt => Unary(O::Popcnt),
        F32Abs | F64Abs => Unary(O::Fabs),
        F32Neg | F64Neg => Unary(O::Fneg),
        F32Ceil | F64Ceil => Unary(O::Ceil),
        F32Floor | F64Floor => Unary(O::Floor),
        F32Trunc | F64Trunc => Unary(O::Trunc),
        F32Nearest | F64Nearest => Unary(O::Nearest),
        F32Sqrt | F64Sqrt => Unary(O::Sqrt),

        I32Add | I64Add => Binary(O::Iadd),
        I32Sub | I64Sub => Binary(O::Isub),
        I32Mul | I64Mul => Binary(O::Imul),
        I32DivS | I64DivS => Binary(O::Sdiv),
        I32DivU | I64DivU => Binary(O::Udiv),
        I32RemS | I64RemS => Binary(O::Srem),
        I32RemU | I64RemU => Binary(O::Urem),
        I32And | I64And => Binary(O::Band),
        I32Or | I64Or => Binary(O::Bor),
        I32Xor | I64Xor => Binary(O::Bxor),
        I32Shl | I64Shl => Binary(O::Ishl),
        I32ShrS | I64ShrS => Binary(O::Sshr),
        I32ShrU | I64ShrU => Binary(O::Ushr),
        I32Rotl | I64Rotl => Binary(O::Rotl),
        I32Rotr | I64Rotr => Binary(O::Rotr),
        F32Add | F64Add => Binary(O::Fadd),
        F32Sub | F64Sub => Binary(O::Fsub),
        F32Mul | F64Mul => Binary(O::Fmul),
        F32Div | F64Div => Binary(O::Fdiv),
        F32Min | F64Min => Binary(O::Fmin),
        F32Max | F64Max => Binary(O::Fmax),
        F32Copysign | F64Copysign => Binary(O::Fcopysign),

        I32Eq | I64Eq => Compare(IntCC::Equal),
        I32Ne | I64Ne => Compare(IntCC::NotEqual),
        I32LtS | I64LtS => Compare(IntCC::SignedLessThan),
        I32LtU | I64LtU => Compare(IntCC::UnsignedLessThan),
        I32GtS | I64GtS => Compare(IntCC::SignedGreaterThan),
        I32GtU | I64GtU => Compare(IntCC::UnsignedGreaterThan),
        I32LeS | I64LeS => Compare(IntCC::SignedLessThanOrEqual),
        I32LeU | I64LeU => Compare(IntCC::UnsignedLessThanOrEqual),
        I32GeS | I64GeS => Compare(IntCC::SignedGreaterThanOrEqual),
        I32GeU | I64GeU => Compare(IntCC::UnsignedGreaterThanOrEqual),
        F32Eq | F64Eq => CompareFloats(FloatCC::Equal),
        F32Ne | F64Ne => CompareFloats(FloatCC::NotEqual),
        F32Lt | F64Lt => CompareFloats(FloatCC::LessThan),
        F32Gt | F64Gt => CompareFloats(FloatCC::GreaterThan),
        F32Le | F64Le => CompareFloats(FloatCC::LessThanOrEqual),
        F32Ge | F64Ge => CompareFloats(FloatCC::GreaterThanOrEqual),

        I32WrapI64 => Convert(O::Ireduce, I32),
        I64ExtendI32S => Convert(O::Sextend, I64),
        I64ExtendI32U => Convert(O::Uextend, I64),
        I32TruncF32S | I32TruncF64S => Convert(O::FcvtToSint, I32),
        I32TruncF32U | I32TruncF64U => Convert(O::FcvtToUint, I32),
        I64TruncF32S | I64TruncF64S => Convert(O::FcvtToSint, I64),
        I64TruncF32U | I64TruncF64U => Convert(O::FcvtToUint, I64),
        I32TruncSatF32S | I32TruncSatF64S => Convert(O::FcvtToSintSat, I32),
        I32TruncSatF32U | I32TruncSatF64U => Convert(O::FcvtToUintSat, I32),
        I64TruncSatF32S | I64TruncSatF64S => Convert(O::FcvtToSintSat, I64),
        I64TruncSatF32U | I64TruncSatF64U => Convert(O::FcvtToUintSat, I64),
        F32ConvertI32S | F32ConvertI64S => Convert(O::FcvtFromSint, F32),
        F32ConvertI32U | F32ConvertI64U => Convert(O::FcvtFromUint, F32),
        F64ConvertI32S | F64ConvertI64S => Convert(O::FcvtFromSint, F64),
        F64ConvertI32U | F64ConvertI64U => Convert(O::FcvtFromUint, F64),
        F32DemoteF64 => Convert(O::Fdemote, F32),
        F64PromoteF32 => Convert(O::Fpromote, F64),

        I32Extend8S | I64Extend8S => ExtendSign(I8),
        I32Extend16S | I64Extend16S => ExtendSign(I16),
        I64Extend32S => ExtendSign(I32),
        I32ReinterpretF32 => Reinterpret(I32),
        I64ReinterpretF64 => Reinterpret(I64),
        F32ReinterpretI32 => Reinterpret(F32),
        F64ReinterpretI64 => Reinterpret(F64),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    pub(super) fn numeric(&mut self, operator: &Operator) -> bool {
        let value = match *operator {
            Operator::I32Const { value } => self.e.int(value as u32),
            Operator::I64Const { value } => self.e.b.ins().iconst(I64, value),
            Operator::F32Const { value } => {
                self.e.b.ins().f32const(Ieee32::with_bits(value.bits()))
            }
            Operator::F64Const { value } => {
                self.e.b.ins().f64const(Ieee64::with_bits(value.bits()))
            }
            Operator::I32Eqz | Operator::I64Eqz | Operator::RefIsNull => {
                self.is_zero();
                return true;
            }
            _ => return form(operator).map(|form| self.apply(form)).is_some(),
        };
        self.stack.push(value);
        true
    }

    fn is_zero(&mut self) {
        let operand = self.pop_condition();
        let dfg = &self.e.b.func.dfg;
        let truth = match dfg.value_def(operand).inst().map(|inst| dfg.insts[inst]) {
            Some(InstructionData::IntCompare { cond, args: [a, b], .. }) => {
                self.e.b.ins().icmp(cond.complement(), a, b)
            }
            Some(InstructionData::FloatCompare { cond, args: [a, b], .. }) => {
                self.e.b.ins().fcmp(cond.complement(), a, b)
            }
            _ => {
                let zero = self.zero(self.type_of(operand));
                self.e.b.ins().icmp(IntCC::Equal, operand, zero)
            }
        };
        self.push_truth(truth);
    }

    fn apply(&mut self, form: Form) {
        let last = self.pop();
        let ty = self.type_of(last);
        let value = match form {
            Form::Unary(opcode) => self.unary(opcode, ty, last),
            Form::Binary(opcode) => {
                let first = self.pop();
                self.binary(opcode, first, last)
            }
            Form::Compare(condition) => {
                let first = self.pop();
                let truth = self.e.b.ins().icmp(condition, first, last);
                return self.push_truth(truth);
            }
            Form::CompareFloats(condition) => {
                let first = self.pop();
                let truth = self.e.b.ins().fcmp(condition, first, last);
                return self.push_truth(truth);
            }
            Form::Convert(opcode, to) => self.unary(opcode, to, last),
            Form::ExtendSign(from) => {
                let low = self.e.b.ins().ireduce(from, last);
                self.e.b.ins().sextend(ty, low)
            }
            Form::Reinterpret(to) => self.e.b.ins().bitcast(to, MemFlagsData::new(), last),
        };
        self.stack.push(value);
    }
}
