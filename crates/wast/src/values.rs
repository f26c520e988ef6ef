//! A script's values, as the bytes of slots.

use anyhow::{Result, bail};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

const SLOT: usize = 8;

/// A host's reference is its number plus one, as zero is null.
fn external(number: u32) -> [u8; 4] {
    number.wrapping_add(1).to_le_bytes()
}

pub(crate) fn arguments(values: &[WastArg]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for value in values {
        match value {
            WastArg::Core(WastArgCore::I32(value)) => bytes.extend(value.to_le_bytes()),
            WastArg::Core(WastArgCore::I64(value)) => bytes.extend(value.to_le_bytes()),
            WastArg::Core(WastArgCore::F32(value)) => bytes.extend(value.bits.to_le_bytes()),
            WastArg::Core(WastArgCore::F64(value)) => bytes.extend(value.bits.to_le_bytes()),
            WastArg::Core(WastArgCore::V128(value)) => bytes.extend(value.to_le_bytes()),
            WastArg::Core(WastArgCore::RefNull(_)) => bytes.extend([0; 4]),
            WastArg::Core(WastArgCore::RefExtern(number)) => bytes.extend(external(*number)),
            _ => bail!("the argument {value:?} is not supported"),
        }
        bytes.resize(bytes.len().next_multiple_of(SLOT), 0);
    }
    Ok(bytes)
}

/// What the bytes of one result must be.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// Each byte, and the bits of it that matter.
    Bits(Vec<(u8, u8)>),
    NotNull,
}

fn exactly(bytes: impl IntoIterator<Item = u8>) -> Vec<(u8, u8)> {
    bytes.into_iter().map(|byte| (byte, 0xff)).collect()
}

/// A float of `size` bytes, whose canonical NaN is `nan`.
fn float<T>(
    pattern: &NanPattern<T>,
    bits: impl Fn(&T) -> u64,
    nan: u64,
    size: usize,
) -> Vec<(u8, u8)> {
    let (value, mask) = match pattern {
        NanPattern::Value(value) => (bits(value), u64::MAX),
        NanPattern::CanonicalNan => (nan, !(1 << (8 * size - 1))),
        NanPattern::ArithmeticNan => (nan, nan),
    };
    value.to_le_bytes().into_iter().zip(mask.to_le_bytes()).take(size).collect()
}

fn single(pattern: &NanPattern<F32>) -> Vec<(u8, u8)> {
    float(pattern, |value| value.bits.into(), 0x7fc0_0000, 4)
}

fn double(pattern: &NanPattern<F64>) -> Vec<(u8, u8)> {
    float(pattern, |value| value.bits, 0x7ff8 << 48, 8)
}

impl Pattern {
    pub fn of(result: &WastRet) -> Result<Self> {
        let WastRet::Core(core) = result else { bail!("the result {result:?} is not supported") };
        Ok(Self::Bits(match core {
            WastRetCore::I32(value) => exactly(value.to_le_bytes()),
            WastRetCore::I64(value) => exactly(value.to_le_bytes()),
            WastRetCore::F32(pattern) => single(pattern),
            WastRetCore::F64(pattern) => double(pattern),
            WastRetCore::V128(V128Pattern::I8x16(lanes)) => {
                exactly(lanes.iter().flat_map(|lane| lane.to_le_bytes()))
            }
            WastRetCore::V128(V128Pattern::I16x8(lanes)) => {
                exactly(lanes.iter().flat_map(|lane| lane.to_le_bytes()))
            }
            WastRetCore::V128(V128Pattern::I32x4(lanes)) => {
                exactly(lanes.iter().flat_map(|lane| lane.to_le_bytes()))
            }
            WastRetCore::V128(V128Pattern::I64x2(lanes)) => {
                exactly(lanes.iter().flat_map(|lane| lane.to_le_bytes()))
            }
            WastRetCore::V128(V128Pattern::F32x4(lanes)) => lanes.iter().flat_map(single).collect(),
            WastRetCore::V128(V128Pattern::F64x2(lanes)) => lanes.iter().flat_map(double).collect(),
            WastRetCore::RefNull(_) => exactly([0; 4]),
            WastRetCore::RefExtern(Some(number)) => exactly(external(*number)),
            WastRetCore::RefExtern(None) | WastRetCore::RefFunc(None) => return Ok(Self::NotNull),
            _ => bail!("the result {result:?} is not supported"),
        }))
    }

    fn size(&self) -> usize {
        match self {
            Self::Bits(bytes) => bytes.len(),
            Self::NotNull => 4,
        }
    }

    fn matches(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Bits(wanted) => {
                wanted.iter().zip(bytes).all(|(&(value, mask), byte)| byte & mask == value & mask)
            }
            Self::NotNull => bytes != [0; 4],
        }
    }
}

/// Says how the results in `slots` differ from the patterns, if they do.
pub(crate) fn mismatch(patterns: &[Pattern], mut slots: &[u8]) -> Option<String> {
    let hex = |bytes: &mut dyn DoubleEndedIterator<Item = u8>| {
        bytes.rev().map(|byte| format!("{byte:02x}")).collect::<String>()
    };
    for (index, pattern) in patterns.iter().enumerate() {
        let Some(bytes) = slots.get(..pattern.size()) else {
            return Some(format!("result {index} is missing"));
        };
        if !pattern.matches(bytes) {
            let wanted = match pattern {
                Pattern::Bits(wanted) => format!("0x{}", hex(&mut wanted.iter().map(|it| it.0))),
                Pattern::NotNull => "a reference".into(),
            };
            return Some(format!(
                "result {index} is 0x{}, not {wanted}",
                hex(&mut bytes.iter().copied())
            ));
        }
        slots = slots.get(pattern.size().next_multiple_of(SLOT)..).unwrap_or_default();
    }
    None
}
