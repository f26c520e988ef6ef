/* The gate in Thumb-1, which has no negative offsets, and pushes only low registers. */

.macro save
    push {r3-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
.endm

.macro restore
    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r3-r7, pc}
.endm

/* Points a register at the lowest word that the gate uses, from which offsets then count. */
.macro state register
    mov \register, r9
    subs \register, #-LOWEST
.endm

.macro floats operation
.if HOST_FPU
    ldr r5, [r7, #HOST_FPU - LOWEST]
    cmp r5, #0
    beq 2f
.endif
.if FLOATS | HOST_FPU
    .arch armv7-m
    .fpu vfpv2
    \operation {d8-d15}
    .arch armv6-m
2:
.endif
.endm

.macro gate
    movs r3, r0
    subs r3, #-EXIT
    ldr r3, [r3]
    save
    mov r9, r0
    state r7
    ldr r5, [r7, #STACK_LIMIT - LOWEST]
    mov r6, sp
    cmp r3, #0
    bne 1f
    ldr r4, [r7, #STACK_SIZE - LOWEST]
.irp shift, 0, 8, 16, 24
  .if (MARGIN >> \shift) & 0xff
    movs r5, #((MARGIN >> \shift) & 0xff)
    .if \shift
    lsls r5, r5, #\shift
    .endif
    subs r4, r4, r5
    bls .Lrefuse
  .endif
.endr
    subs r5, r6, r4
    bhs 1f
    movs r5, #0
1:  cmp r6, r5
    bls .Lrefuse
    str r5, [r7, #STACK_LIMIT - LOWEST]
.if FLOATS | HOST_FPU
    floats vpush
    mov r6, sp
.endif
    str r6, [r7, #EXIT - LOWEST]
    blx r2
    movs r0, #0
.Lleave:
    ldr r3, [r7, #EXIT - LOWEST]
    mov sp, r3
    floats vpop
    ldr r3, [sp, #16]
    str r3, [r7, #EXIT - LOWEST]
.Lreturn:
    restore
.Lrefuse:
    str r6, [r7, #TRAP_ADDRESS - LOWEST]
    movs r0, #STACK_OVERFLOW
    b .Lreturn
.endm

.macro handler trap, is_last
.if \trap == INTERRUPTED
    state r7
    movs r0, #0
    str r0, [r7, #INTERRUPT - LOWEST]
.endif
    movs r0, #\trap
.if !\is_last
    b raise_status
.endif
.endm

.macro raise
raise_status:
    state r7
    mov r1, lr
    str r1, [r7, #TRAP_ADDRESS - LOWEST]
    ldr r1, [r7, #TRACE - LOWEST]
    cmp r1, #0
    beq .Lleave
    mov r2, sp
    ldr r3, [r1]
    blx r3
    b .Lleave
.endm
