//! Constants, with a taste for the edges.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use fastrand::Rng;

/// The bits of a random value of type `ty`. Those above its width are junk.
pub(super) fn random_bits(rng: &mut Rng, ty: Type) -> u128 {
    if ty.is_vector() {
        let unused = 128 - ty.lane_bits();
        return (0..ty.lane_count()).fold(0, |all, _| {
            all << ty.lane_bits() | random_bits(rng, ty.lane_type()) << unused >> unused
        });
    }
    if matches!(ty, types::F32 | types::F64) && rng.u8(..8) != 0 {
        let float = random_float(rng, ty);
        return if ty == types::F32 {
            (float as f32).to_bits().into()
        } else {
            float.to_bits().into()
        };
    }
    let place = rng.u32(..ty.bits());
    let bits = match rng.u8(..12) {
        0 => rng.u128(..3),
        1 | 2 => rng.u128(..34),
        3 => rng.u128(..300),
        4 => 1 << place,
        5 => (1 << place) - 1,
        6 => ((2u128 << rng.u32(..ty.bits())).wrapping_sub(1)) << place,
        7 => rng.u128(..256) << place,
        8 => (1u128 << (place | 7) << rng.u8(..2)).wrapping_add(rng.u128(..3)).wrapping_sub(1),
        9 => rng.u128(..) >> (127 - place),
        _ => rng.u128(..),
    };
    if rng.u8(..4) == 0 { !bits } else { bits }
}

fn random_float(rng: &mut Rng, ty: Type) -> f64 {
    let (least, most) = if ty == types::F32 {
        (f32::MIN_POSITIVE.into(), f32::MAX.into())
    } else {
        (f64::MIN_POSITIVE, f64::MAX)
    };
    let magnitude = match rng.u8(..16) {
        0 => [0.0, 1.0, f64::INFINITY, f64::NAN][rng.usize(..4)],
        1 => [least * 2.0, most][rng.usize(..2)] * rng.f64(),
        2..5 => {
            2f64.powi([7, 8, 15, 16, 31, 32, 63, 64, 127][rng.usize(..9)])
                + f64::from(rng.i8(-2..3)) / 2.0
        }
        5..10 => f64::from(rng.u8(..20)) / 2.0,
        _ => rng.f64() * 2f64.powi(rng.i32(-8..40)),
    };
    if rng.u8(..3) == 0 { -magnitude } else { magnitude }
}

/// The constant of type `ty` that has the low ones of `bits`.
pub(in crate::clif) fn constant(at: &mut FuncCursor, ty: Type, bits: u128) -> Value {
    match ty {
        types::F16 => at.ins().f16const(Ieee16::with_bits(bits as u16)),
        types::F32 => at.ins().f32const(Ieee32::with_bits(bits as u32)),
        types::F64 => at.ins().f64const(Ieee64::with_bits(bits as u64)),
        types::I128 => {
            let [low, high] = [bits, bits >> 64].map(|half| constant(at, types::I64, half));
            at.ins().iconcat(low, high)
        }
        _ if ty.is_int() => {
            at.ins().iconst(ty, (bits as u64 & u64::MAX >> (64 - ty.bits())) as i64)
        }
        _ => {
            let handle =
                at.func.dfg.constants.insert(bits.to_le_bytes()[..ty.bytes() as usize].into());
            if ty.is_vector() { at.ins().vconst(ty, handle) } else { at.ins().f128const(handle) }
        }
    }
}
