//! What printing a form never gives: old spellings, symbols, effects and messages.

use super::*;
use crate::code::RelocKind::*;

#[test]
fn old_spellings_agree_with_other_assemblers() {
    let cases = "flds s1, [r0, #4] / fldd d1, [r0] / fsts s1, [sp] / fstd d1, [r2, #-8] / fmrx r0, fpscr / \
        fmxr fpexc, r1 / fmrs r0, s1 / fmsr s1, r0 / fmrrd r0, r1, d2 / fmdrr d2, r0, r1 / \
        fldmias r0!, {s0-s3} / fldmiad r0, {d0-d3} / fldmfds sp!, {s0} / fldmfdd sp!, {d8-d15} / \
        fldmdbs r0!, {s1, s2} / fldmdbd r0!, {d1} / fldmeas r0!, {s1} / fldmead r0!, {d1} / \
        fstmias r0!, {s0-s3} / fstmiad r0, {d0-d3} / fstmfds sp!, {s0} / fstmfdd sp!, {d8-d15} / \
        fstmdbs r0!, {s1, s2} / fstmdbd r0!, {d1} / fstmeas r0!, {s1} / fstmead r0!, {d1} / \
        fldmfdx sp!, {d8} / fldmeax r0!, {d8} / fstmfdx sp!, {d8} / fstmeax r0!, {d8} / \
        fcvtds d0, s1 / fcvtsd s1, d2 / fsitod d0, s1 / fuitod d0, s1 / ftosid s1, d2 / ftouid s1, d2 / \
        ftosizd s1, d2 / ftouizd s1, d2 / vldr.32 s0, [r0] / vldr.64 d0, [r0] / vpush.64 {d8} / \
        vmov.f32 r0, s1 / vpush {q4-q5} / vadd.f s0, s1, s2 / vadd.d d0, d1, d2 / vcmp.f32 s0, #0.0 / \
        vmov.f32 s0, #1.500000e+00 / push {r4 - r7, LR} / pop {a1, v1-v8} / mov r0, FP / swi 3 / \
        ldr r0, [r1, #+8] / add r0, r1, 4 / lsl r0, r1, $3 / mov r0, r1, asl #2 / mrs r0, CPSR / \
        msr cpsr, r0 / msr CPSR_cxsf, r0 / msr spsr_all, r0 / msr cpsr_flg, r0 / msr APSR_nzcvq, r0 / \
        msr apsr_g, r0 / cpsid fi / dsb 0xf / dmb ISH / mcr p15, 0, r0, cr7, cr10, 4 / \
        it cs; movcs r0, r1 / it cc; movcc r0, r1 / movw r0, #:lower16:0x12345678 / \
        movt r0, :upper16:0x12345678 / ldr r0, =1 / ldr r0, =0x1234 / ldr r8, =-2 / ldr r0, =256";
    let mut cases: Vec<String> = cases.split(" / ").map(Into::into).collect();
    for (count, names) in [(3, "fadd fsub fmul fdiv fmac"), (2, "fcpy fneg fabs fsqrt fcmp fcmpe")]
    {
        for (name, bank) in names.split(' ').flat_map(|name| [(name, 's'), (name, 'd')]) {
            let operands: Vec<_> = (1..=count).map(|number| format!("{bank}{number}")).collect();
            cases.push(format!("{name}{bank} {}", operands.join(", ")));
        }
    }
    cases.extend(
        "fsito fuito ftosi ftoui ftosiz ftouiz".split(' ').map(|it| format!("{it}s s1, s2")),
    );
    let cases: Vec<_> = cases.iter().map(String::as_str).collect();
    let mut faults = Vec::new();
    for cpu in [A15, A15_THUMB] {
        let ours = Verdicts::default().judge(cpu, &cases, &mut faults);
        faults.extend(ours.into_iter().filter_map(Result::err));
    }
    assert_none(faults);
}

#[test]
fn two_spellings_are_one_instruction() {
    for (cpu, odd, usual) in [
        (ARM7, "ldreqb r0, [r1]", "ldrbeq r0, [r1]"),
        (ARM7, "ldmnefd sp!, {r4, pc}", "popne {r4, pc}"),
        (ARM7, "addeqs r0, r1, r2", "addseq r0, r1, r2"),
        (ARM7, "umullgts r0, r1, r2, r3", "umullsgt r0, r1, r2, r3"),
        (M0, "adds r5, r5, #-6", "subs r5, r5, #6"),
        (M0, "subs r5, #-200", "adds r5, #200"),
        (M0, "sub sp, #-8", "add sp, #8"),
        (M3, "sub r8, #-300", "add r8, #300"),
        (M3, "sub r8, #-4001", "addw r8, #4001"),
        (M3, "sub r8, pc, #4", "subw r8, pc, #4"),
        (M0, "ldr r0, =1", "ldr r0, [pc, #60]"),
        (M3, "ldr r0, =0x12345678", "ldr r0, [pc, #60]"),
        (M3, "ldr pc, =4", "ldr pc, [pc, #60]"),
        (M3, "nop; ldr r8, =far", "ldr r8, [pc, #62]"),
        (M4F, "vldr s0, =0x3f800000", "vldr s0, [pc, #60]"),
        (ARM7, "ldr r0, =0x1234", "ldr r0, [pc, #56]"),
    ] {
        let features = cpu.features();
        assert_eq!(bytes(&features, odd), Ok(bytes(&features, usual).unwrap()), "{odd}");
    }
}

#[test]
fn symbols_are_left_to_the_linker() {
    for (cpu, text, kind, size) in [
        (M0, "b far", ThumbJump11, 2),
        (M0, "beq far", ThumbJump8, 2),
        (M0, "bl far", ThumbCall, 4),
        (M0, "adds r0, #:upper0_7:far", ThumbByte(2), 2),
        (M23, "b far", ThumbJump24, 4),
        (M3, "beq far", ThumbJump19, 4),
        (M3, "b.n far", ThumbJump11, 2),
        (M3, "it eq; beq far", ThumbJump24, 4),
        (M3, "movt r0, #:upper16:far", ThumbMovt, 4),
        (R5, "movw r0, :lower16:far", ArmMovw, 4),
        (R5, "bl far", ArmCall, 4),
        (R5, "blne far", ArmJump24, 4),
    ] {
        let Encoded { halfwords, fixups, .. } = last_of(&cpu.features(), text, 0).unwrap();
        let kinds: Vec<_> = fixups.iter().map(|fixup| fixup.kind).collect();
        assert_eq!((kinds, 2 * halfwords.len()), (vec![kind], size), "{text}");

        // A relocation puts a distance where the table does.
        if text.starts_with('b') {
            let far = if size == 2 { -200 } else { -0x5_4320 };
            let mut linked = bytes(&cpu.features(), text).unwrap();
            kind.apply(&mut linked, 0, far as u32).unwrap();
            assert_eq!(
                Ok(linked),
                bytes(&cpu.features(), &text.replace("far", &format!(".{far}")))
            );
        }
    }
    assert_eq!(last_of(&M3.features(), "b .+4", 4).unwrap().halfwords.len(), 2);
    assert_eq!(last_of(&M0.features(), "b .+4", 4).unwrap().halfwords.len(), 1);
}

#[test]
fn jumps_and_the_stack_are_followed() {
    use Flow::*;
    use StackEffect::{Lower, Unknown};
    let (named, still) = (Some(Reference(0)), StackEffect::None);
    for (cpu, text, flow, stack) in [
        (M4F, "push {r4, lr}", Next, Lower(8)),
        (M4F, "push {r8}", Next, Lower(4)),
        (M4F, "pop {r4, pc}", Return, Lower(-8)),
        (M4F, "vpush {d8-d9}", Next, Lower(16)),
        (M4F, "vldmia sp!, {s0-s2}", Next, Lower(-12)),
        (M4F, "stmdb sp!, {r8}", Next, Lower(4)),
        (M4F, "stmdb r0!, {r4, r5}", Next, still),
        (M4F, "strd r0, r1, [sp, #-8]!", Next, Lower(8)),
        (M4F, "ldr pc, [sp], #4", Return, Lower(-4)),
        (M4F, "ldr r0, [sp, #4]", Next, still),
        (M4F, "str sp, [r0]", Next, still),
        (M4F, "ldr sp, [r0]", Next, Unknown),
        (M4F, "sub sp, #16", Next, Lower(16)),
        (M4F, "add sp, #-1", Next, Lower(1)),
        (M4F, "add sp, sp, #4000", Next, Lower(-4000)),
        (M4F, "add r0, sp, #4", Next, still),
        (M4F, "add sp, r0", Next, Unknown),
        (M4F, "mov sp, r0", Next, Unknown),
        (M4F, "mov.w sp, r0", Next, Unknown),
        (M4F, "msr msp, r0", Next, Unknown),
        (M4F, "msr primask, r0", Next, still),
        (M4F, "cmp sp, r0", Next, still),
        (M4F, "bx lr", Return, still),
        (M4F, "bx r0", Jump(None), still),
        (M4F, "mov pc, r0", Jump(None), still),
        (M4F, "ldr pc, =far", Jump(None), still),
        (M4F, "cbz r0, .+8", Jump(named), still),
        (M4F, "bl far", Call(named), still),
        (M4F, "blx r3", Call(None), still),
        (R5, "subs pc, lr, #4", Return, still),
        (R5, "sub pc, r0, lr", Jump(None), still),
        (R5, "ldmfd sp!, {r0, pc}^", Return, Lower(-8)),
        (R5, "ldm sp, {r0-r14}^", Next, Unknown),
        (R5, "stmfa sp!, {r0, r1}", Next, Lower(-8)),
        (R5, "str r0, [sp], r1", Next, Unknown),
        (R5, "msr cpsr_c, #0xd3", Next, Unknown),
        (R5, "msr cpsr_f, r0", Next, still),
        (R5, "tst sp, r0", Next, still),
        (R5, "ldrt r0, [sp], #4", Next, Lower(-4)),
        (R5, "cps #19", Next, Unknown),
        (R5, "rfeia sp!", Return, Unknown),
    ] {
        let encoded = last_of(&cpu.features(), text, 0).unwrap();
        assert_eq!((encoded.flow, encoded.stack), (flow, stack), "{text}");
    }
}

#[test]
fn refusals_say_why() {
    for (cpu, text, message) in [
        (M0, "frob r0", "unknown instruction `frob`"),
        (M3, "rsc r0, r1, r2", "`rsc` is not in Thumb"),
        (M0, "clz r0, r1", "needs Armv7 or Armv8-M Mainline, which this processor lacks"),
        (M0, "mrs r0, basepri", "needs Armv7"),
        (M3, "vadd.f32 s0, s1, s2", "needs a floating-point unit"),
        (M4F, "vadd.f64 d0, d1, d2", "needs a double-precision unit"),
        (M7, "vldr d16, [r0]", "needs the registers d16 to d31"),
        (M3, "mov r0, #0x12345", "cannot encode `#74565`"),
        (M7, "vpush {d0, d5}", "cannot encode `{d0, d5}`"),
        (M3, "mov r0, #far", "`far` is not a constant"),
        (M3, "mov r0, #0x100000000", "does not fit in 32 bits"),
        (M3, "mov r0", "has no form with the operands `r0`"),
        (M3, "mov r0, [r1", "has no form"),
        (M3, "adds.n r8, r1, r2", "cannot encode `r8`"),
        (M3, "muls r0, r1, r2", "cannot set the flags"),
        (M3, "ldr r0, [r0], #4", "unpredictable: a register that it writes is named twice"),
        (M3, "and r0, sp, r1", "unpredictable: sp cannot be used here"),
        (M3, "pop {lr, pc}", "both lr and pc"),
        (R5, "ldrd r1, r2, [r3]", "must be even"),
        (M3, "moveq r0, r1", "must be in an IT block"),
        (M3, "ite eq; moveq r0, r1; moveq r0, r2", "the condition of its IT block, `ne`"),
        (M3, "itt eq; bxeq lr", "must be the last of its IT block"),
        (M3, "it eq; cbz r0, .+8", "cannot be in an IT block"),
        (M0, "beq .+300", "out of reach"),
        (M3, "cbz r0, far", "`far` must be a label of this section"),
        (M3, "b 0x100", "`0x100` is not a label"),
        (M3, "b =4", "cannot load a literal"),
    ] {
        let problem = bytes(&cpu.features(), text).unwrap_err();
        assert!(problem.contains(message), "{text}: {problem}");
    }
}
