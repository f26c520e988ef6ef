@ changed_registers(run, argument): how many callee-saved registers differ after run(argument).
    .syntax unified
    .arm
    .global changed_registers
    .type changed_registers, %function
changed_registers:
    push {r3-r11, lr}
    adr r2, patterns
    ldm r2!, {r4-r11}
#ifdef __ARM_FP
    vpush {d8-d15}
    vldm r2, {d8-d15}
    .set WORDS, 24
#else
    .set WORDS, 8
#endif
    mov r2, r0
    mov r0, r1
    blx r2
#ifdef __ARM_FP
    vpush {d8-d15}
#endif
    push {r4-r11}
    adr r2, patterns
    mov r0, #0
    .rept WORDS
    pop {r1}
    ldr r3, [r2], #4
    cmp r1, r3
    addne r0, #1
    .endr
#ifdef __ARM_FP
    vpop {d8-d15}
#endif
    pop {r3-r11, pc}
patterns:
    .rept 24
    .word 0x5a5a0000 + (. - patterns)
    .endr
    .section .note.GNU-stack, "", %progbits
