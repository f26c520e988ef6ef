//! What CLIF's integer instructions mean, in the host's arithmetic.

use crate::ir::ones;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, TrapCode};

pub fn signed(x: u128, bits: u32) -> i128 {
    (x << (128 - bits)).cast_signed() >> (128 - bits)
}

pub fn compare(cc: IntCC, a: u128, b: u128, bits: u32) -> bool {
    let order = if cc == cc.unsigned() { a.cmp(&b) } else { signed(a, bits).cmp(&signed(b, bits)) };
    match cc.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// The result, and the overflow flag of an instruction that has one.
pub fn compute(opcode: Opcode, bits: u32, args: &[u128]) -> Result<(u128, bool), TrapCode> {
    use Opcode::*;
    let [a, b] = [0, 1].map(|index| args.get(index).copied().unwrap_or(0));
    let (x, y, count, padding) = (signed(a, bits), signed(b, bits), b as u32 % bits, 128 - bits);
    let carry = args.get(2).is_some_and(|&carry| carry != 0);
    let unsigned = |(result, wrapped): (u128, bool)| (result, wrapped || result > ones(bits));
    let in_range = |(result, wrapped): (i128, bool)| {
        (result as u128, wrapped || signed(result as u128, bits) != result)
    };
    let (result, flag) = match opcode {
        Udiv | Urem | Sdiv | Srem if b == 0 => return Err(TrapCode::INTEGER_DIVISION_BY_ZERO),
        Sdiv if in_range(x.overflowing_div(y)).1 => return Err(TrapCode::INTEGER_OVERFLOW),
        Iadd | UaddOverflow | UaddOverflowCin => unsigned(a.carrying_add(b, carry)),
        Isub | UsubOverflow | UsubOverflowBin => unsigned(a.borrowing_sub(b, carry)),
        Imul | UmulOverflow => unsigned(a.overflowing_mul(b)),
        SmulOverflow => in_range(x.overflowing_mul(y)),
        SaddOverflow | SaddOverflowCin | SsubOverflow | SsubOverflowBin => {
            let step = if matches!(opcode, SaddOverflow | SaddOverflowCin) {
                i128::overflowing_add
            } else {
                i128::overflowing_sub
            };
            let (partial, first) = step(x, y);
            let (result, second) = step(partial, carry.into());
            in_range((result, first != second))
        }
        _ => {
            let high = || {
                let (low, high) = a.carrying_mul(b, 0);
                high << padding | low.unbounded_shr(bits)
            };
            let result =
                match opcode {
                    Umulhi => high(),
                    Smulhi => high()
                        .wrapping_sub(if x < 0 { b } else { 0 })
                        .wrapping_sub(if y < 0 { a } else { 0 }),
                    Udiv => a / b,
                    Urem => a % b,
                    Sdiv => (x / y) as u128,
                    Srem => x.wrapping_rem(y) as u128,
                    Umin => a.min(b),
                    Umax => a.max(b),
                    Smin => x.min(y) as u128,
                    Smax => x.max(y) as u128,
                    Bxor => a ^ b,
                    Ishl => a << count,
                    Ushr => a >> count,
                    Sshr => (x >> count) as u128,
                    Rotl => a << count | a.unbounded_shr(bits - count),
                    Rotr => a >> count | a.unbounded_shl(bits - count),
                    Ineg => a.wrapping_neg(),
                    Iabs => x.unsigned_abs(),
                    Clz => (a.leading_zeros() - padding).into(),
                    Cls => ((x ^ x >> 127).leading_zeros() - padding - 1).into(),
                    Ctz => a.trailing_zeros().min(bits).into(),
                    Popcnt => a.count_ones().into(),
                    Bitrev => a.reverse_bits() >> padding,
                    Bswap => a.swap_bytes() >> padding,
                    _ => panic!("`{opcode}` is not modelled"),
                };
            (result, false)
        }
    };
    Ok((result & ones(bits), flag))
}
