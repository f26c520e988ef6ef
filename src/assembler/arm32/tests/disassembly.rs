//! Completeness: whatever llvm-mc makes of random bits, and takes back, we assemble as it does.

use super::*;
use fastrand::Rng;

/// Fields are often all zeros or all ones, as many instructions want some to be.
fn encoding(thumb: bool, rng: &mut Rng) -> Vec<u8> {
    let nibble = |word: u32, _| {
        word << 4 | [0, 15, rng.u32(..16), rng.u32(..16), rng.u32(..16)][rng.usize(..5)]
    };
    let low = (0..5).fold(0, nibble);
    match (thumb, rng.u8(..8)) {
        (false, choice) => {
            ([14, 15, rng.u32(..16)][usize::from(choice % 3)] << 28 | rng.u32(..256) << 20 | low)
                .to_le_bytes()
                .into()
        }
        (true, 0) => {
            // An `it` would change the text of what follows.
            let half = Some(rng.u16(..0xe800)).filter(|it| it >> 8 != 0xbf || it & 15 == 0);
            half.unwrap_or(0).to_le_bytes().into()
        }
        (true, _) => (rng.u32(0xe80..=0xfff) << 20 | low).rotate_left(16).to_le_bytes().into(),
    }
}

fn compare(count: usize) {
    let (mut faults, mut rng) = (Vec::new(), Rng::with_seed(4));
    for cpu in [M0, M4F, M7, M33, R5, A15, A15_THUMB] {
        let features = cpu.features();
        let encodings: Vec<_> = (0..count).map(|_| encoding(features.thumb, &mut rng)).collect();
        let texts = tools::disassemble(cpu, encodings);
        // The table has only part of Advanced SIMD.
        let is_ours =
            |text: &&str| !text.starts_with('v') || features.fpu.is_none_or(|it| !it.neon);
        let texts: Vec<_> = texts.iter().map(String::as_str).filter(is_ours).collect();
        let mut verdicts = Verdicts::default();
        verdicts.judge(cpu, &texts, &mut faults);
        println!("{cpu:?}: {verdicts:?}");
        assert!(verdicts.same > count / 20);
    }
    assert_none(faults);
}

#[test]
fn random_disassembly_assembles() {
    compare(6000);
}

#[test]
#[ignore = "takes a minute"]
fn random_disassembly_assembles_at_length() {
    compare(150_000);
}
