//! The A32 instructions that a template may hold. Of two forms that fit, the first is taken.

use super::forms::Needs::*;
use super::forms::{Family, MCR, TWO_DOUBLES, TWO_SINGLES, family, run};
use super::slots::Slot::{self, *};
use crate::assembler::Run;

/// Registers, by the bit that their field starts at.
const R0: Slot = Wide(&[run(0, 0, 4)]);
const R8: Slot = Wide(&[run(0, 8, 4)]);
const R12: Slot = Wide(&[run(0, 12, 4)]);
const R16: Slot = Wide(&[run(0, 16, 4)]);
const ANY0: Slot = Any(&[run(0, 0, 4)]);
const ANY12: Slot = Any(&[run(0, 12, 4)]);
const ANY16: Slot = Any(&[run(0, 16, 4)]);
const BASE: Slot = Address { base: &R16, offset: &[] };
const SHIFT: &[Run] = &[run(0, 7, 5)];
const ROTATION: Slot = Shifted("ror", &[run(3, 10, 2)]);
const SPLIT_HALF: Slot = Number { least: 0, runs: &[run(0, 0, 4), run(4, 8, 12)] };
const OPERATIONS: &str = "and ands eor eors sub subs rsb rsbs add adds adc adcs sbc sbcs rsc rscs - - - - - - - - orr orrs - - bic bics";
const MOVES: &str = "mov movs - - mvn mvns";
const TESTS: &str = "tst teq cmp cmn";

#[rustfmt::skip]
pub(in crate::assembler) const FAMILIES: &[Family] = &[
    // Hints, exceptions and barriers
    family("nop yield wfe wfi sev",          0xe320_f000, 1,        V6K,    &[]),
    family("nop",                            0xe1a0_0000, 0,        Always, &[]),
    family("bkpt",                           0xe120_0070, 0,        V5,     &[]),
    family("bkpt",                           0xe120_0070, 0,        V5,     &[SPLIT_HALF]),
    family("udf",                            0xe7f0_00f0, 0,        Always, &[SPLIT_HALF]),
    family("svc",                            0xef00_0000, 0,        Always, &[Number { least: 0, runs: &[run(0, 0, 24)] }]),
    family("swi",                            0xef00_0000, 0,        Always, &[Number { least: 0, runs: &[run(0, 0, 24)] }]),
    family("cpsie cpsid",                    0xf108_0080, 1 << 18,  V6,     &[Word("i")]),
    family("cpsie cpsid",                    0xf108_0040, 1 << 18,  V6,     &[Word("f")]),
    family("cpsie cpsid",                    0xf108_00c0, 1 << 18,  V6,     &[Word("if")]),
    family("cpsie cpsid",                    0xf108_0100, 1 << 18,  V6,     &[Word("a")]),
    family("cps",                            0xf102_0000, 0,        V6,     &[Number { least: 0, runs: &[run(0, 0, 5)] }]),
    family("dsb dmb isb",                    0xf57f_f04f, 0x10,     Thumb2, &[]),
    family("dsb dmb isb",                    0xf57f_f04f, 0x10,     Thumb2, &[Word("sy")]),
    family("dsb dmb",                        0xf57f_f04b, 0x10,     Thumb2, &[Word("ish")]),
    family("dsb dmb isb",                    0xf57f_f040, 0x10,     Thumb2, &[Number { least: 0, runs: &[run(0, 0, 4)] }]),

    // Special registers
    family("mrs",                            0xe10f_0000, 0,        Always, &[R12, Special { write: false }]),
    family("msr",                            0xe120_f000, 0,        Always, &[Special { write: true }, R0]),
    family("msr",                            0xe320_f000, 0,        Always, &[Special { write: true }, Modified]),
    family("mcr mrc",                        0xee00_0f10, 1 << 20,  Always, MCR),
    family("vmsr",                           0xeee1_0a10, 0,        Fpu,    &[Word("fpscr"), R12]),
    family("vmrs",                           0xeef1_0a10, 0,        Fpu,    &[R12, Word("fpscr")]),
    family("vmsr",                           0xeee8_0a10, 0,        Fpu,    &[Word("fpexc"), R12]),
    family("vmrs",                           0xeef8_0a10, 0,        Fpu,    &[R12, Word("fpexc")]),

    // Branches
    family("b",                              0xea00_0000, 0,        Always, &[Target(24)]),
    family("bx",                             0xe12f_ff10, 0,        Always, &[ANY0]),

    // Memory
    family("str ldr - - strb ldrb",          0xe580_0000, 1 << 20,  Always, &[R12, Address { base: &R16, offset: &[run(0, 0, 12)] }]),
    family("strh ldrh",                      0xe1c0_00b0, 1 << 20,  Always, &[R12, Address { base: &R16, offset: &[run(0, 0, 4), run(4, 8, 4)] }]),
    family("ldrex",                          0xe190_0f9f, 0,        V6,     &[R12, BASE]),
    family("strex",                          0xe180_0f90, 0,        V6,     &[R12, R0, BASE]),
    family("ldrexb ldrexh",                  0xe1d0_0f9f, 1 << 21,  V6K,    &[R12, BASE]),
    family("strexb strexh",                  0xe1c0_0f90, 1 << 21,  V6K,    &[R12, R0, BASE]),
    family("clrex",                          0xf57f_f01f, 0,        V6K,    &[]),

    // Moves and arithmetic
    family(MOVES,                            0xe1a0_0000, 1 << 20,  Always, &[ANY12, ANY0]),
    family(MOVES,                            0xe3a0_0000, 1 << 20,  Always, &[ANY12, Modified]),
    family("movw movt",                      0xe300_0000, 1 << 22,  Thumb2, &[R12, Number { least: 0, runs: &[run(0, 0, 12), run(12, 16, 4)] }]),
    family(TESTS,                            0xe110_0000, 1 << 21,  Always, &[ANY16, ANY0]),
    family(TESTS,                            0xe310_0000, 1 << 21,  Always, &[ANY16, Modified]),
    family(OPERATIONS,                       0xe000_0000, 1 << 20,  Always, &[ANY12, ANY16, ANY0]),
    family(OPERATIONS,                       0xe200_0000, 1 << 20,  Always, &[ANY12, ANY16, Modified]),
    family("lsl lsr asr ror",                0xe1a0_0000, 0x20,     Always, &[R12, R0, Positive(SHIFT)]),
    family("lsls lsrs asrs rors",            0xe1b0_0000, 0x20,     Always, &[R12, R0, Positive(SHIFT)]),
    family("lsl lsr asr ror",                0xe1a0_0010, 0x20,     Always, &[R12, R0, R8]),
    family("lsls lsrs asrs rors",            0xe1b0_0010, 0x20,     Always, &[R12, R0, R8]),
    family("rrx",                            0xe1a0_0060, 0,        Always, &[R12, R0]),
    family("mul",                            0xe000_0090, 0,        Always, &[R16, R0, R8]),
    family("mla",                            0xe020_0090, 0,        Always, &[R16, R0, R8, R12]),
    family("umull umlal smull smlal",        0xe080_0090, 1 << 21,  Always, &[R12, R16, R0, R8]),
    family("clz",                            0xe16f_0f10, 0,        V5,     &[R12, R0]),
    family("rev rev16",                      0xe6bf_0f30, 0x80,     V6,     &[R12, R0]),
    family("revsh",                          0xe6ff_0fb0, 0,        V6,     &[R12, R0]),
    family("rbit",                           0xe6ff_0f30, 0,        Thumb2, &[R12, R0]),
    family("ssat",                           0xe6a0_0010, 0,        V6,     &[R12, Number { least: 1, runs: &[run(0, 16, 5)] }, R0]),
    family("usat",                           0xe6e0_0010, 0,        V6,     &[R12, Number { least: 0, runs: &[run(0, 16, 5)] }, R0]),

    // The DSP extension, and what Armv6 added to it
    family("qadd qsub qdadd qdsub",          0xe100_0050, 1 << 21,  Dsp,    &[R12, R0, R16]),
    family("smulbb smultb smulbt smultt",    0xe160_0080, 0x20,     Dsp,    &[R16, R0, R8]),
    family("smlabb smlatb smlabt smlatt",    0xe100_0080, 0x20,     Dsp,    &[R16, R0, R8, R12]),
    family("smulwb smulwt",                  0xe120_00a0, 0x40,     Dsp,    &[R16, R0, R8]),
    family("smlawb smlawt",                  0xe120_0080, 0x40,     Dsp,    &[R16, R0, R8, R12]),
    family("sadd16 qadd16 shadd16 - uadd16 uqadd16 uhadd16", 0xe610_0f10, 1 << 20, V6, &[R12, R16, R0]),
    family("sasx qasx shasx - uasx uqasx uhasx",             0xe610_0f30, 1 << 20, V6, &[R12, R16, R0]),
    family("ssax qsax shsax - usax uqsax uhsax",             0xe610_0f50, 1 << 20, V6, &[R12, R16, R0]),
    family("ssub16 qsub16 shsub16 - usub16 uqsub16 uhsub16", 0xe610_0f70, 1 << 20, V6, &[R12, R16, R0]),
    family("sadd8 qadd8 shadd8 - uadd8 uqadd8 uhadd8",       0xe610_0f90, 1 << 20, V6, &[R12, R16, R0]),
    family("ssub8 qsub8 shsub8 - usub8 uqsub8 uhsub8",       0xe610_0ff0, 1 << 20, V6, &[R12, R16, R0]),
    family("sel",                            0xe680_0fb0, 0,        V6,     &[R12, R16, R0]),
    family("smuad smuadx smusd smusdx",      0xe700_f010, 0x20,     V6,     &[R16, R0, R8]),
    family("smlad smladx smlsd smlsdx",      0xe700_0010, 0x20,     V6,     &[R16, R0, R8, R12]),
    family("smlald smlaldx smlsld smlsldx",  0xe740_0010, 0x20,     V6,     &[R12, R16, R0, R8]),
    family("smmul smmulr",                   0xe750_f010, 0x20,     V6,     &[R16, R0, R8]),
    family("smmla smmlar - - - - smmls smmlsr", 0xe750_0010, 0x20,  V6,     &[R16, R0, R8, R12]),
    family("usad8",                          0xe780_f010, 0,        V6,     &[R16, R0, R8]),
    family("usada8",                         0xe780_0010, 0,        V6,     &[R16, R0, R8, R12]),
    family("ssat16",                         0xe6a0_0f30, 0,        V6,     &[R12, Number { least: 1, runs: &[run(0, 16, 4)] }, R0]),
    family("usat16",                         0xe6e0_0f30, 0,        V6,     &[R12, Number { least: 0, runs: &[run(0, 16, 4)] }, R0]),
    family("sxtb16 uxtb16",                  0xe68f_0070, 1 << 22,  V6,     &[R12, R0]),
    family("sxtb16 uxtb16",                  0xe68f_0070, 1 << 22,  V6,     &[R12, R0, ROTATION]),
    family("sxtab16 uxtab16",                0xe680_0070, 1 << 22,  V6,     &[R12, R16, R0]),
    family("sxtab16 uxtab16",                0xe680_0070, 1 << 22,  V6,     &[R12, R16, R0, ROTATION]),
    family("pkhbt",                          0xe680_0010, 0,        V6,     &[R12, R16, R0]),
    family("pkhbt",                          0xe680_0010, 0,        V6,     &[R12, R16, R0, Shifted("lsl", SHIFT)]),
    family("pkhtb",                          0xe680_0010, 0,        V6,     &[R12, R0, R16]),
    family("pkhtb",                          0xe680_0050, 0,        V6,     &[R12, R16, R0, Shifted("asr", SHIFT)]),

    // Floating point
    family("vabs.f32 vsqrt.f32",             0xeeb0_0ac0, 1 << 16,  Fpu,    TWO_SINGLES),
    family("vabs.f64 vsqrt.f64",             0xeeb0_0bc0, 1 << 16,  DoubleFpu, TWO_DOUBLES),
];
