//! The build attributes, from which a linker learns the instruction set and the ABI.

use crate::Target;
use crate::target::Isa;
use crate::target::arm::{self, Architecture::*, Fpu};

/// The type of the section, on both machines.
pub(super) const SHT_ATTRIBUTES: u32 = 0x7000_0003;

/// The section's name and contents.
pub(super) fn section(target: &Target) -> (&'static str, Vec<u8>) {
    const TAG_FILE: u8 = 1;
    const TAG_CPU_NAME: u8 = 5;
    let (name, vendor, mut body) = match target.isa() {
        Isa::Arm(_) => (
            ".ARM.attributes",
            "aeabi\0",
            [&[TAG_CPU_NAME], target.cpu().as_bytes(), &[0]].concat(),
        ),
        Isa::Msp430(_) => (".MSP430.attributes", "mspabi\0", Vec::new()),
    };
    body.extend(tags(target).into_iter().flat_map(|(tag, value)| [tag, value]));
    let with_length =
        |before: &[u8], after: &[u8]| ((before.len() + 4 + after.len()) as u32).to_le_bytes();
    let file = [&[TAG_FILE][..], &with_length(&[TAG_FILE], &body), &body].concat();
    (name, [&b"A"[..], &with_length(vendor.as_bytes(), &file), vendor.as_bytes(), &file].concat())
}

/// The numeric attributes. All tags and values are below 128, so each is one byte.
pub(super) fn tags(target: &Target) -> Vec<(u8, u8)> {
    match target.isa() {
        // The instruction set, and the small code and data models.
        Isa::Msp430(features) => vec![(4, 1 + u8::from(features.extended)), (6, 1), (8, 1)],
        Isa::Arm(features) => arm_tags(features, target.flags().is_pic()),
    }
}

fn arm_tags(features: &arm::Features, is_pic: bool) -> Vec<(u8, u8)> {
    const VFP_ARGUMENTS: u8 = 28;
    let &arm::Features { architecture, fpu, .. } = features;
    let (version, profile, thumb) = match architecture {
        V4T => (2, 0, 1),
        V5TE => (4, 0, 1),
        V6 if features.v6k => (9, 0, 1),
        V6 => (6, 0, 1),
        V7A => (10, b'A', 2),
        V7R => (10, b'R', 2),
        V7M => (10, b'M', 2),
        V6M => (12, b'M', 1),
        V7EM => (13, b'M', 2),
        V8MBase => (16, b'M', 3),
        V8MMain => (17, b'M', 3),
    };
    let unit = |describe: fn(Fpu) -> u8| fpu.map_or(0, describe);
    let divide_is_extra = features.divide && (architecture == V7A || !features.thumb);
    let mut tags = vec![
        (6, version),
        (7, profile),
        (8, u8::from(!architecture.is_m_profile())), // A32
        (9, thumb),
        (
            10,
            unit(|fpu| if fpu.version == 2 { 2 } else { 2 * fpu.version - 2 - u8::from(fpu.d32) }),
        ),
        (12, unit(|fpu| if fpu.neon { fpu.version - 2 } else { 0 })), // Advanced SIMD
        (14, if features.reserve_r9 { 3 } else { 0 }),
        (17, 1 + u8::from(is_pic)), // imported data: direct, or through the GOT
        (20, 1),                    // IEEE subnormals
        (23, 3),                    // all of IEEE's numbers
        (24, 1),                    // needs 8-byte alignment
        (25, 1),                    // and keeps it
        (27, unit(|fpu| u8::from(!fpu.double))), // single precision only
        (VFP_ARGUMENTS, u8::from(features.hard_float)),
        (34, u8::from(features.unaligned)),
        (44, if divide_is_extra { 2 } else { 0 }),
        (46, u8::from(features.dsp && architecture == V8MMain)),
    ];
    // Zero is the default, but LLD sees a clash of float ABIs only if both sides state theirs.
    tags.retain(|&(tag, value)| value != 0 || tag == VFP_ARGUMENTS);
    tags
}
