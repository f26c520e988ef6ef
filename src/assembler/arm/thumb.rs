//! The Thumb instructions that a template may hold. Of two forms that fit, the first is taken.

use super::forms::Needs::{self, *};
use super::forms::{Family, MCR, TWO_DOUBLES, TWO_SINGLES, family, run};
use super::slots::Slot::{self, *};
use crate::assembler::Run;

const RD: Slot = Wide(&[run(0, 8, 4)]);
const RN: Slot = Wide(&[run(0, 16, 4)]);
const RM: Slot = Wide(&[run(0, 0, 4)]);
const RT: Slot = Wide(&[run(0, 12, 4)]);
const RM_TWICE: Slot = Wide(&[run(0, 0, 4), run(0, 16, 4)]);
const L0: Slot = Low(&[run(0, 0, 3)]);
const L3: Slot = Low(&[run(0, 3, 3)]);
const L6: Slot = Low(&[run(0, 6, 3)]);
const L8: Slot = Low(&[run(0, 8, 3)]);
const ANY3: Slot = Any(&[run(0, 3, 4)]);
const BYTE: Slot = Number { least: 0, runs: &[run(0, 0, 8)] };
const BASE: Slot = Address { base: &RN, offset: &[] };
const SHIFT: &[Run] = &[run(0, 6, 2), run(2, 12, 3)];
const ROTATION: Slot = Shifted("ror", &[run(3, 4, 2)]);
const HALF: Slot =
    Number { least: 0, runs: &[run(0, 0, 8), run(8, 12, 3), run(11, 26, 1), run(12, 16, 4)] };
const WORDS: Slot = Address { base: &RN, offset: &[run(2, 0, 8)] };

#[rustfmt::skip]
pub(in crate::assembler) const FAMILIES: &[Family] = &[
    // Hints, exceptions and barriers
    family("nop yield wfe wfi sev",          0xbf00,      0x10,     Always,   &[]),
    family("bkpt",                           0xbe00,      0,        Always,   &[]),
    family("bkpt",                           0xbe00,      0,        Always,   &[BYTE]),
    family("udf svc",                        0xde00,      0x100,    Always,   &[BYTE]),
    family("cpsie cpsid",                    0xb662,      0x10,     Always,   &[Word("i")]),
    family("cpsie cpsid",                    0xb661,      0x10,     Thumb2,   &[Word("f")]),
    family("cpsie cpsid",                    0xb663,      0x10,     Thumb2,   &[Word("if")]),
    family("dsb dmb isb",                    0xf3bf_8f4f, 0x10,     Always,   &[]),
    family("dsb dmb isb",                    0xf3bf_8f4f, 0x10,     Always,   &[Word("sy")]),
    family("dsb dmb",                        0xf3bf_8f4b, 0x10,     Always,   &[Word("ish")]),
    family("dsb dmb isb",                    0xf3bf_8f40, 0x10,     Always,   &[Number { least: 0, runs: &[run(0, 0, 4)] }]),

    // Special registers
    family("mrs",                            0xf3ef_8000, 0,        Always,   &[RD, Special { write: false }]),
    family("msr",                            0xf380_8000, 0,        Always,   &[Special { write: true }, RN]),
    family("vmrs",                           0xeef1_0a10, 0,        Fpu,      &[RT, Word("fpscr")]),
    family("vmsr",                           0xeee1_0a10, 0,        Fpu,      &[Word("fpscr"), RT]),
    family("mcr mrc",                        0xee00_0f10, 1 << 20,  Thumb2,   MCR),
    family("tt ttt tta ttat",                0xe840_f000, 0x40,     V8,       &[RD, RN]),

    // Branches
    family("beq bne bcs bcc bmi bpl bvs bvc bhi bls bge blt bgt ble", 0xd000, 0x100, Always, &[Target(8)]),
    family("bhs blo",                        0xd200,      0x100,    Always,   &[Target(8)]),
    family("b",                              0xe000,      0,        Always,   &[Target(11)]),
    family("bx",                             0x4700,      0,        Always,   &[ANY3]),
    family("bxns",                           0x4704,      0,        V8,       &[ANY3]),

    // Memory
    family("str ldr",                        0x6000,      0x800,    Always,   &[L0, Address { base: &L3, offset: &[run(2, 6, 5)] }]),
    family("strh ldrh",                      0x8000,      0x800,    Always,   &[L0, Address { base: &L3, offset: &[run(1, 6, 5)] }]),
    family("strb ldrb",                      0x7000,      0x800,    Always,   &[L0, Address { base: &L3, offset: &[run(0, 6, 5)] }]),
    family("strb.w ldrb.w strh.w ldrh.w str.w ldr.w", 0xf880_0000, 1 << 20, Thumb2, &[RT, Address { base: &RN, offset: &[run(0, 0, 12)] }]),
    family("strbt ldrbt strht ldrht strt ldrt", 0xf800_0e00, 1 << 20, Thumb2, &[RT, Address { base: &RN, offset: &[run(0, 0, 8)] }]),
    family("ldrex",                          0xe850_0f00, 0,        Baseline, &[RT, WORDS]),
    family("strex",                          0xe840_0000, 0,        Baseline, &[RD, RT, WORDS]),
    family("ldrexb ldrexh",                  0xe8d0_0f4f, 0x10,     Baseline, &[RT, BASE]),
    family("strexb strexh",                  0xe8c0_0f40, 0x10,     Baseline, &[RM, RT, BASE]),
    family("clrex",                          0xf3bf_8f2f, 0,        Baseline, &[]),
    family("ldab ldah lda - ldaexb ldaexh ldaex", 0xe8d0_0f8f, 0x10, V8,      &[RT, BASE]),
    family("stlb stlh stl",                  0xe8c0_0f8f, 0x10,     V8,       &[RT, BASE]),
    family("stlexb stlexh stlex",            0xe8c0_0fc0, 0x10,     V8,       &[RM, RT, BASE]),

    // Moves and arithmetic
    family("mov",                            0x4600,      0,        Always,   &[Any(&[run(0, 0, 3), run(3, 7, 1)]), ANY3]),
    family("movs",                           0x0000,      0,        Always,   &[L0, L3]),
    family("movs cmp adds subs",             0x2000,      0x800,    Always,   &[L8, BYTE]),
    family("adds subs",                      0x1800,      0x200,    Always,   &[L0, L3, L6]),
    family("adds subs",                      0x1c00,      0x200,    Always,   &[L0, L3, Number { least: 0, runs: &[run(0, 6, 3)] }]),
    family("lsls lsrs asrs",                 0x0000,      0x800,    Always,   &[L0, L3, Positive(&[run(0, 6, 5)])]),
    family("ands eors lsls lsrs asrs adcs sbcs rors tst - cmp cmn orrs - bics mvns", 0x4000, 0x40, Always, &[L0, L3]),
    family("mov.w movs.w mvn.w mvns.w",      0xf04f_0000, 1 << 20,  Thumb2,   &[RD, Modified]),
    family("movw movt",                      0xf240_0000, 1 << 23,  Baseline, &[RD, HALF]),
    family("tst.w",                          0xf010_0f00, 0,        Thumb2,   &[RN, Modified]),
    family("cmp.w",                          0xf1b0_0f00, 0,        Thumb2,   &[RN, Modified]),
    family("and ands bic bics orr orrs orn orns eor eors", 0xf000_0000, 1 << 20, Thumb2, &[RD, RN, Modified]),
    family("add.w adds.w - - adc adcs sbc sbcs - - sub.w subs.w rsb.w rsbs.w", 0xf100_0000, 1 << 20, Thumb2, &[RD, RN, Modified]),
    family("and.w ands.w bic.w bics.w orr.w orrs.w orn orns eor.w eors.w", 0xea00_0000, 1 << 20, Thumb2, &[RD, RN, RM]),
    family("add.w adds.w - - adc.w adcs.w sbc.w sbcs.w - - sub.w subs.w rsb rsbs", 0xeb00_0000, 1 << 20, Thumb2, &[RD, RN, RM]),
    family("rev rev16 - revsh",              0xba00,      0x40,     Always,   &[L0, L3]),
    family("rev.w rev16.w rbit revsh.w",     0xfa90_f080, 0x10,     Thumb2,   &[RD, RM_TWICE]),
    family("clz",                            0xfab0_f080, 0,        Thumb2,   &[RD, RM_TWICE]),
    family("rrx",                            0xea4f_0030, 0,        Thumb2,   &[RD, RM]),
    family("ssat",                           0xf300_0000, 0,        Thumb2,   &[RD, Number { least: 1, runs: &[run(0, 0, 5)] }, RN]),
    family("usat",                           0xf380_0000, 0,        Thumb2,   &[RD, Number { least: 0, runs: &[run(0, 0, 5)] }, RN]),

    // The DSP extension
    family("sadd8 qadd8 shadd8 - uadd8 uqadd8 uhadd8",       0xfa80_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("sadd16 qadd16 shadd16 - uadd16 uqadd16 uhadd16", 0xfa90_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("sasx qasx shasx - uasx uqasx uhasx - sel",        0xfaa0_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("ssub8 qsub8 shsub8 - usub8 uqsub8 uhsub8",       0xfac0_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("ssub16 qsub16 shsub16 - usub16 uqsub16 uhsub16", 0xfad0_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("ssax qsax shsax - usax uqsax uhsax",             0xfae0_f000, 0x10, Dsp, &[RD, RN, RM]),
    family("qadd qdadd qsub qdsub",          0xfa80_f080, 0x10,     Dsp,      &[RD, RM, RN]),
    family("smulbb smuad smulwb smusd smmul - usad8",        0xfb10_f000, 1 << 20, Dsp, &[RD, RN, RM]),
    family("smulbt smuadx smulwt smusdx smmulr",             0xfb10_f010, 1 << 20, Dsp, &[RD, RN, RM]),
    family("smlabb smlad smlawb smlsd smmla smmls usada8",   0xfb10_0000, 1 << 20, Dsp, &[RD, RN, RM, RT]),
    family("smlabt smladx smlawt smlsdx smmlar smmlsr",      0xfb10_0010, 1 << 20, Dsp, &[RD, RN, RM, RT]),
    family("smlald smlsld",                  0xfbc0_00c0, 1 << 20,  Dsp,      &[RT, RD, RN, RM]),
    family("smlaldx smlsldx",                0xfbc0_00d0, 1 << 20,  Dsp,      &[RT, RD, RN, RM]),
    family("ssat16",                         0xf320_0000, 0,        Dsp,      &[RD, Number { least: 1, runs: &[run(0, 0, 4)] }, RN]),
    family("usat16",                         0xf3a0_0000, 0,        Dsp,      &[RD, Number { least: 0, runs: &[run(0, 0, 4)] }, RN]),
    family("sxtb16 uxtb16",                  0xfa2f_f080, 1 << 20,  Dsp,      &[RD, RM]),
    family("sxtb16 uxtb16",                  0xfa2f_f080, 1 << 20,  Dsp,      &[RD, RM, ROTATION]),
    family("sxtab16 uxtab16",                0xfa20_f080, 1 << 20,  Dsp,      &[RD, RN, RM]),
    family("sxtab16 uxtab16",                0xfa20_f080, 1 << 20,  Dsp,      &[RD, RN, RM, ROTATION]),
    family("pkhbt",                          0xeac0_0000, 0,        Dsp,      &[RD, RN, RM]),
    family("pkhbt",                          0xeac0_0000, 0,        Dsp,      &[RD, RN, RM, Shifted("lsl", SHIFT)]),
    family("pkhtb",                          0xeac0_0000, 0,        Dsp,      &[RD, RM, RN]),
    family("pkhtb",                          0xeac0_0020, 0,        Dsp,      &[RD, RN, RM, Shifted("asr", SHIFT)]),

    // Floating point
    family("vabs.f32 vsqrt.f32",             0xeeb0_0ac0, 1 << 16,  Fpu,      TWO_SINGLES),
    family("vabs.f64 vsqrt.f64",             0xeeb0_0bc0, 1 << 16,  DoubleFpu, TWO_DOUBLES),
];

/// Cortex-M's special registers, with their numbers.
#[rustfmt::skip]
pub(in crate::assembler) const SPECIAL_REGISTERS: &[(&str, u32, Needs)] = &[
    ("apsr", 0, Always), ("iapsr", 1, Always), ("eapsr", 2, Always), ("xpsr", 3, Always),
    ("ipsr", 5, Always), ("epsr", 6, Always), ("iepsr", 7, Always),
    ("msp", 8, Always), ("psp", 9, Always), ("msplim", 10, V8), ("psplim", 11, V8),
    ("primask", 16, Always), ("basepri", 17, Thumb2), ("basepri_max", 18, Thumb2), ("faultmask", 19, Thumb2), ("control", 20, Always),
    ("msp_ns", 0x88, V8), ("psp_ns", 0x89, V8), ("msplim_ns", 0x8a, V8), ("psplim_ns", 0x8b, V8),
    ("primask_ns", 0x90, V8), ("basepri_ns", 0x91, V8Main), ("faultmask_ns", 0x93, V8Main), ("control_ns", 0x94, V8), ("sp_ns", 0x98, V8),
];
