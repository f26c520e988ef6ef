//! What each regular vector operator does, and to which lanes.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32X4, I64X2};
use cranelift_codegen::ir::{Opcode, Type};
use wasmparser::{MemArg, Operator};

pub(super) enum Form {
    Splat,
    Unary(Opcode),
    Binary(Opcode),
    Shift(Opcode),
    Compare(IntCC),
    CompareFloats(FloatCC),
    /// The second operand where it compares so with the first, and otherwise the first.
    Pick(FloatCC),
    Test(Opcode),
    Bitmask,
    WideningMultiply(Opcode),
    /// With the instructions that widen the low and the high half.
    AddPairs([Opcode; 2]),
    /// With the extension that a narrow lane needs.
    Extract(u8, Option<Opcode>),
    Replace(u8),
    LoadWiden(MemArg, Opcode, Type),
    LoadSplat(MemArg, Type),
    LoadZero(MemArg, Type),
    LoadLane(MemArg, Type, u8),
    StoreLane(MemArg, Type, u8),
}

macro_rules! define_name {
    ($(@$proposal:ident $name:ident $({ $($field:tt)* })? => $visit:ident $arity:tt)*) => {
        fn name(operator: &Operator) -> &'static str {
            match operator {
                $(Operator::$name { .. } => stringify!($name),)*
                _ => "",
            }
        }
    };
}
wasmparser::for_each_visit_simd_operator!(define_name);

/// The type of an operator's operands, which is the last shape in its name.
pub(super) fn operand_type(operator: &Operator) -> Type {
    let shapes = ["I8x16", "I16x8", "I32x4", "I64x2", "F32x4", "F64x2"].into_iter();
    let shapes = shapes.zip([I8X16, I16X8, I32X4, I64X2, F32X4, F64X2]);
    let found = shapes.filter_map(|(shape, ty)| Some((name(operator).rfind(shape)?, ty)));
    found.max_by_key(|&(position, _)| position).map_or(I8X16, |(_, ty)| ty)
}

pub(super) fn form(operator: &Operator) -> Option<Form> {
    use Form::*;
    use Opcode as O;
    use Operator::*;
    Some(match *operator {
        I8x16Splat | I16x8Splat | I32x4Splat | I64x2Splat | F32x4Splat | F64x2Splat => Splat,
        I8x16Abs | I16x8Abs | I32x4Abs | I64x2Abs => Unary(O::Iabs),
        I8x16Neg | I16x8Neg | I32x4Neg | I64x2Neg => Unary(O::Ineg),
        I8x16Popcnt => Unary(O::Popcnt),
        F32x4Abs | F64x2Abs => Unary(O::Fabs),
        F32x4Neg | F64x2Neg => Unary(O::Fneg),
        F32x4Sqrt | F64x2Sqrt => Unary(O::Sqrt),
        F32x4Ceil | F64x2Ceil => Unary(O::Ceil),
        F32x4Floor | F64x2Floor => Unary(O::Floor),
        F32x4Trunc | F64x2Trunc => Unary(O::Trunc),
        F32x4Nearest | F64x2Nearest => Unary(O::Nearest),
        V128Not => Unary(O::Bnot),
        I16x8ExtendLowI8x16S | I32x4ExtendLowI16x8S | I64x2ExtendLowI32x4S => Unary(O::SwidenLow),
        I16x8ExtendLowI8x16U | I32x4ExtendLowI16x8U | I64x2ExtendLowI32x4U => Unary(O::UwidenLow),
        I16x8ExtendHighI8x16S | I32x4ExtendHighI16x8S | I64x2ExtendHighI32x4S => {
            Unary(O::SwidenHigh)
        }
        I16x8ExtendHighI8x16U | I32x4ExtendHighI16x8U | I64x2ExtendHighI32x4U => {
            Unary(O::UwidenHigh)
        }
        F32x4DemoteF64x2Zero => Unary(O::Fvdemote),
        F64x2PromoteLowF32x4 => Unary(O::FvpromoteLow),

        V128And => Binary(O::Band),
        V128Or => Binary(O::Bor),
        V128Xor => Binary(O::Bxor),
        I8x16Swizzle => Binary(O::Swizzle),
        I8x16Add | I16x8Add | I32x4Add | I64x2Add => Binary(O::Iadd),
        I8x16Sub | I16x8Sub | I32x4Sub | I64x2Sub => Binary(O::Isub),
        I16x8Mul | I32x4Mul | I64x2Mul => Binary(O::Imul),
        I8x16AddSatS | I16x8AddSatS => Binary(O::SaddSat),
        I8x16AddSatU | I16x8AddSatU => Binary(O::UaddSat),
        I8x16SubSatS | I16x8SubSatS => Binary(O::SsubSat),
        I8x16SubSatU | I16x8SubSatU => Binary(O::UsubSat),
        I8x16MinS | I16x8MinS | I32x4MinS => Binary(O::Smin),
        I8x16MinU | I16x8MinU | I32x4MinU => Binary(O::Umin),
        I8x16MaxS | I16x8MaxS | I32x4MaxS => Binary(O::Smax),
        I8x16MaxU | I16x8MaxU | I32x4MaxU => Binary(O::Umax),
        I8x16AvgrU | I16x8AvgrU => Binary(O::AvgRound),
        I16x8Q15MulrSatS => Binary(O::SqmulRoundSat),
        F32x4Add | F64x2Add => Binary(O::Fadd),
        F32x4Sub | F64x2Sub => Binary(O::Fsub),
        F32x4Mul | F64x2Mul => Binary(O::Fmul),
        F32x4Div | F64x2Div => Binary(O::Fdiv),
        F32x4Min | F64x2Min => Binary(O::Fmin),
        F32x4Max | F64x2Max => Binary(O::Fmax),
        I8x16NarrowI16x8S | I16x8NarrowI32x4S => Binary(O::Snarrow),
        I8x16NarrowI16x8U | I16x8NarrowI32x4U => Binary(O::Unarrow),

        I8x16Shl | I16x8Shl | I32x4Shl | I64x2Shl => Shift(O::Ishl),
        I8x16ShrS | I16x8ShrS | I32x4ShrS | I64x2ShrS => Shift(O::Sshr),
        I8x16ShrU | I16x8ShrU | I32x4ShrU | I64x2ShrU => Shift(O::Ushr),
        I8x16Eq | I16x8Eq | I32x4Eq | I64x2Eq => Compare(IntCC::Equal),
        I8x16Ne | I16x8Ne | I32x4Ne | I64x2Ne => Compare(IntCC::NotEqual),
        I8x16LtS | I16x8LtS | I32x4LtS | I64x2LtS => Compare(IntCC::SignedLessThan),
        I8x16LtU | I16x8LtU | I32x4LtU => Compare(IntCC::UnsignedLessThan),
        I8x16GtS | I16x8GtS | I32x4GtS | I64x2GtS => Compare(IntCC::SignedGreaterThan),
        I8x16GtU | I16x8GtU | I32x4GtU => Compare(IntCC::UnsignedGreaterThan),
        I8x16LeS | I16x8LeS | I32x4LeS | I64x2LeS => Compare(IntCC::SignedLessThanOrEqual),
        I8x16LeU | I16x8LeU | I32x4LeU => Compare(IntCC::UnsignedLessThanOrEqual),
        I8x16GeS | I16x8GeS | I32x4GeS | I64x2GeS => Compare(IntCC::SignedGreaterThanOrEqual),
        I8x16GeU | I16x8GeU | I32x4GeU => Compare(IntCC::UnsignedGreaterThanOrEqual),
        F32x4Eq | F64x2Eq => CompareFloats(FloatCC::Equal),
        F32x4Ne | F64x2Ne => CompareFloats(FloatCC::NotEqual),
        F32x4Lt | F64x2Lt => CompareFloats(FloatCC::LessThan),
        F32x4Gt | F64x2Gt => CompareFloats(FloatCC::GreaterThan),
        F32x4Le | F64x2Le => CompareFloats(FloatCC::LessThanOrEqual),
        F32x4Ge | F64x2Ge => CompareFloats(FloatCC::GreaterThanOrEqual),
        F32x4PMin | F64x2PMin => Pick(FloatCC::LessThan),
        F32x4PMax | F64x2PMax => Pick(FloatCC::GreaterThan),

        V128AnyTrue => Test(O::VanyTrue),
        I8x16AllTrue | I16x8AllTrue | I32x4AllTrue | I64x2AllTrue => Test(O::VallTrue),
        I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask => Bitmask,
        I16x8ExtMulLowI8x16S | I32x4ExtMulLowI16x8S | I64x2ExtMulLowI32x4S => {
            WideningMultiply(O::SwidenLow)
        }
        I16x8ExtMulLowI8x16U | I32x4ExtMulLowI16x8U | I64x2ExtMulLowI32x4U => {
            WideningMultiply(O::UwidenLow)
        }
        I16x8ExtMulHighI8x16S | I32x4ExtMulHighI16x8S | I64x2ExtMulHighI32x4S => {
            WideningMultiply(O::SwidenHigh)
        }
        I16x8ExtMulHighI8x16U | I32x4ExtMulHighI16x8U | I64x2ExtMulHighI32x4U => {
            WideningMultiply(O::UwidenHigh)
        }
        I16x8ExtAddPairwiseI8x16S | I32x4ExtAddPairwiseI16x8S => {
            AddPairs([O::SwidenLow, O::SwidenHigh])
        }
        I16x8ExtAddPairwiseI8x16U | I32x4ExtAddPairwiseI16x8U => {
            AddPairs([O::UwidenLow, O::UwidenHigh])
        }

        I8x16ExtractLaneS { lane } | I16x8ExtractLaneS { lane } => Extract(lane, Some(O::Sextend)),
        I8x16ExtractLaneU { lane } | I16x8ExtractLaneU { lane } => Extract(lane, Some(O::Uextend)),
        I32x4ExtractLane { lane }
        | I64x2ExtractLane { lane }
        | F32x4ExtractLane { lane }
        | F64x2ExtractLane { lane } => Extract(lane, None),
        I8x16ReplaceLane { lane }
        | I16x8ReplaceLane { lane }
        | I32x4ReplaceLane { lane }
        | I64x2ReplaceLane { lane }
        | F32x4ReplaceLane { lane }
        | F64x2ReplaceLane { lane } => Replace(lane),

        V128Load8x8S { memarg } => LoadWiden(memarg, O::SwidenLow, I8X16),
        V128Load8x8U { memarg } => LoadWiden(memarg, O::UwidenLow, I8X16),
        V128Load16x4S { memarg } => LoadWiden(memarg, O::SwidenLow, I16X8),
        V128Load16x4U { memarg } => LoadWiden(memarg, O::UwidenLow, I16X8),
        V128Load32x2S { memarg } => LoadWiden(memarg, O::SwidenLow, I32X4),
        V128Load32x2U { memarg } => LoadWiden(memarg, O::UwidenLow, I32X4),
        V128Load8Splat { memarg } => LoadSplat(memarg, I8X16),
        V128Load16Splat { memarg } => LoadSplat(memarg, I16X8),
        V128Load32Splat { memarg } => LoadSplat(memarg, I32X4),
        V128Load64Splat { memarg } => LoadSplat(memarg, I64X2),
        V128Load32Zero { memarg } => LoadZero(memarg, I32X4),
        V128Load64Zero { memarg } => LoadZero(memarg, I64X2),
        V128Load8Lane { memarg, lane } => LoadLane(memarg, I8X16, lane),
        V128Load16Lane { memarg, lane } => LoadLane(memarg, I16X8, lane),
        V128Load32Lane { memarg, lane } => LoadLane(memarg, I32X4, lane),
        V128Load64Lane { memarg, lane } => LoadLane(memarg, I64X2, lane),
        V128Store8Lane { memarg, lane } => StoreLane(memarg, I8X16, lane),
        V128Store16Lane { memarg, lane } => StoreLane(memarg, I16X8, lane),
        V128Store32Lane { memarg, lane } => StoreLane(memarg, I32X4, lane),
        V128Store64Lane { memarg, lane } => StoreLane(memarg, I64X2, lane),
        _ => return None,
    })
}
