/* From one stack to another on Arm.

   On Cortex-M a task's stack becomes the process stack, so that handlers keep to the main one.
   The processor ignores that in a handler, where `mov sp` does the work. Armv8-M's limits are off
   while the stack pointers move, and then guard the stack that is in use. */

.macro switch_floats operation
.if FLOATS
    floats \operation
.endif
.endm

.macro with_limit_registers
.if THUMB2
    .arch armv8-m.main
  .if FLOATS
    .fpu fpv5-sp-d16
  .endif
.else
    .arch armv8-m.base
.endif
.endm

.macro switch_in
    save
    switch_floats vpush
.if M_PROFILE
    with_limit_registers
    mrs r4, control
    mrs r5, psp
    ldr r3, [r1, #HAS_STACK_LIMITS]
    cmp r3, #0
    beq 1f
    mrs r6, psplim
    mrs r7, msplim
    movs r3, #0
    msr psplim, r3
    msr msplim, r3
1:  push {r4-r7}
.endif
    mov r3, sp
    str r3, [r1, #HOST_STACK_POINTER]
    ldr r3, [r1, #STACK_POINTER]
.if M_PROFILE
    msr psp, r3
    movs r5, #2                     /* SPSEL */
    orrs r4, r5
    msr control, r4
    isb
.endif
    mov sp, r3
.if M_PROFILE
    ldr r3, [r1, #HAS_STACK_LIMITS]
    cmp r3, #0
    beq 3f
    ldr r3, [r1, #STACK]
    msr psplim, r3
    mrs r4, ipsr
    cmp r4, #0
    beq 1f
    mov r7, r3
1:  msr msplim, r7
3:
.endif
    cmp r2, #0
    beq 1f
    bx r2
1:  switch_floats vpop
    restore
.endm

.macro switch_out
    save
    switch_floats vpush
    mov r3, sp
    str r3, [r1, #STACK_POINTER]
    ldr r2, [r1, #HOST_STACK_POINTER]
.if M_PROFILE
    with_limit_registers
    ldm r2!, {r4-r7}
    ldr r1, [r1, #HAS_STACK_LIMITS]
    cmp r1, #0
    beq 1f
    movs r3, #0
    msr psplim, r3
    msr msplim, r3
1:  mrs r3, control                 /* Only SPSEL goes back: FPCA may have been set since. */
    eors r4, r3
    lsls r4, r4, #30
    lsrs r4, r4, #31
    lsls r4, r4, #1
    eors r3, r4
    msr control, r3
    isb
.endif
    mov sp, r2
.if M_PROFILE
    msr psp, r5
    cmp r1, #0
    beq 1f
    msr psplim, r6
    msr msplim, r7
1:
.endif
    switch_floats vpop
    restore
.endm
