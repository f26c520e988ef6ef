//! The bits of integer and float literals.

use crate::ast::Limbs;

/// An integer in two's complement, cut to `bits`.
pub fn integer(text: &str, bits: u32) -> Option<Limbs> {
    let (digits, radix) = match text.strip_prefix("u0x") {
        Some(digits) => (digits, 16),
        None => (text.strip_prefix('-').unwrap_or(text), 10),
    };
    let mut limbs = Limbs::from_elem(0, bits.div_ceil(32) as usize);
    // A digit holds over three bits, so the bound only refuses numbers far too large for the type.
    if digits.is_empty() || digits.len() > bits as usize + 20 {
        return None;
    }
    for digit in digits.chars() {
        multiply_add(&mut limbs, radix, digit.to_digit(radix)?);
    }
    if text.starts_with('-') {
        limbs.iter_mut().for_each(|limb| *limb = !*limb);
        multiply_add(&mut limbs, 1, 1);
    }
    *limbs.last_mut()? &= u32::MAX >> (bits.wrapping_neg() % 32);
    Some(limbs)
}

fn multiply_add(limbs: &mut [u32], factor: u32, mut carry: u32) {
    for limb in limbs {
        (*limb, carry) = limb.carrying_mul(factor, carry);
    }
}

/// A float of `bits`. A literal that the type cannot hold exactly is refused, as LLVM refuses it.
pub fn float(text: &str, bits: u32) -> Option<u128> {
    let hex = |prefix| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    match bits {
        16 if text.starts_with("0xH") => return u16::try_from(hex("0xH")?).ok().map(u128::from),
        // The low half is written first.
        128 => return hex("0xL").map(|halves| halves.rotate_left(64)),
        _ => {}
    }
    // Every other literal is written as a double, whatever its type.
    let double = match hex("0x") {
        Some(bits) => u64::try_from(bits).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    match bits {
        16 => narrow(double, 5, 10),
        32 => narrow(double, 8, 23),
        _ => Some(double),
    }
    .map(u128::from)
}

/// A double in a narrower format. This is done on the bits, to keep a signalling NaN as it is.
fn narrow(double: u64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let sign = double >> 63 << (exponent_bits + fraction_bits);
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i32, double & ((1 << 52) - 1));
    let infinite = (1 << exponent_bits) - 1;
    let (exponent, fraction, extra_shift) = match exponent - 1023 + infinite / 2 {
        _ if double << 1 == 0 => (0, 0, 0),
        _ if exponent == 0x7ff => (infinite, fraction, 0),
        biased @ ..=0 => (0, fraction | 1 << 52, (1 - biased) as u32),
        biased if biased < infinite => (biased, fraction, 0),
        _ => return None,
    };
    let shift = 52 - fraction_bits + extra_shift;
    (fraction.trailing_zeros() >= shift)
        .then(|| sign | (exponent as u64) << fraction_bits | fraction >> shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_their_bits() {
        for value in
            [0.0f32, -0.0, 1.5, f32::MAX, f32::MIN_POSITIVE, f32::from_bits(1), f32::NEG_INFINITY]
        {
            let text = format!("0x{:016X}", f64::from(value).to_bits());
            assert_eq!(float(&text, 32), Some(value.to_bits().into()));
        }
        assert_eq!(float("0x7FF4000000000000", 32), Some(0x7fa0_0000));
        assert_eq!(float("-2.000000e+00", 16), Some(0xc000));
        assert_eq!(float("0xL00000000000000003FFF000000000000", 128), Some(0x3fff << 112));
        assert_eq!(float("0.1", 32), None);
        assert_eq!(float("1.0e+300", 32), None);
    }

    #[test]
    fn integers_wrap_to_their_width() {
        assert_eq!(integer("-2", 33).unwrap()[..], [0xffff_fffe, 1]);
        assert_eq!(
            integer("340282366920938463463374607431768211457", 130).unwrap()[..],
            [1, 0, 0, 0, 1]
        );
        assert_eq!(integer("1x", 8), None);
    }
}
