//! The vector instructions that the interpreter lacks or gets wrong, from their documentation.

use cranelift_codegen::ir::{Opcode, Type};

/// The bits that an instruction of type `ty` gives for those of its arguments, if it is one of
/// these.
pub(super) fn result(opcode: Opcode, ty: Type, args: &[u128]) -> Option<u128> {
    let width = ty.lane_bits();
    let lane = |arg: usize, index: u32| args[arg] >> (index * width) & ((1 << width) - 1);
    let each = |result: &dyn Fn(u32) -> u128| {
        Some((0..ty.lane_count()).map(|index| result(index) << (index * width)).sum())
    };
    match opcode {
        Opcode::ScalarToVector => Some(args[0]),
        Opcode::AvgRound => each(&|at| (lane(0, at) + lane(1, at)).div_ceil(2)),
        Opcode::Blendv => each(&|at| lane(if lane(0, at) >> (width - 1) == 1 { 1 } else { 2 }, at)),
        Opcode::X86Pshufb => {
            each(&|at| if lane(1, at) < 0x80 { lane(0, lane(1, at) as u32 % 16) } else { 0 })
        }
        _ => None,
    }
}

/// What an extending load of a vector makes of the 64 bits in memory.
pub(super) fn extended(ty: Type, stored: u128, signed: bool) -> u128 {
    let (width, half) = (ty.lane_bits(), ty.lane_bits() / 2);
    let lane = |index: u32| {
        let raised = stored >> (index * half) << (128 - half);
        let wide =
            if signed { (raised.cast_signed() >> half).cast_unsigned() } else { raised >> half };
        wide >> (128 - width) << (index * width)
    };
    (0..ty.lane_count()).map(lane).sum()
}
