/* The gate in Thumb-2 and A32. */

.macro save
    push {r3-r11, lr}
.endm

.macro restore
.if THUMB
    pop {r3-r11, pc}
.else
    pop {r3-r11, lr}                /* On Armv4T only `bx` can return to Thumb. */
    bx lr
.endif
.endm

.macro call register
.if THUMB
    blx \register
.else
    mov lr, pc
    bx \register
.endif
.endm

.macro branch_if condition, register, label
.if THUMB
  .ifc \condition, eq
    cbz \register, \label
  .else
    cbnz \register, \label
  .endif
.else
    cmp \register, #0
    b\condition \label
.endif
.endm

.macro floats operation
.if FLOATS
    \operation {d8-d15}
.elseif HOST_FPU
    ldr r7, [r9, #HOST_FPU]
    branch_if eq, r7, 2f
    .fpu vfpv2
    \operation {d8-d15}
2:
.endif
.endm

.macro gate
    ldr r3, [r0, #EXIT]
    save
    mov r9, r0
.if THUMB
    ldrd r4, r5, [r0, #STACK_SIZE]
.else
    ldr r4, [r0, #STACK_SIZE]
    ldr r5, [r0, #STACK_LIMIT]
.endif
    mov r6, sp
    branch_if ne, r3, 1f
.irp bits, 0x3fc, 0x3fc00, 0x3fc0000, 0xfc000000
  .if MARGIN & \bits
    subs r4, r4, #(MARGIN & \bits)
    bls .Lrefuse
  .endif
.endr
    subs r5, r6, r4
    it lo
    movlo r5, #0
1:  cmp r6, r5
    bls .Lrefuse
.if FLOATS | HOST_FPU
    floats vpush
    mov r6, sp
.endif
.if THUMB
    strd r5, r6, [r0, #STACK_LIMIT]
.else
    str r5, [r0, #STACK_LIMIT]
    str r6, [r0, #EXIT]
.endif
    call r2
    movs r0, #0
.Lleave:
    ldr sp, [r9, #EXIT]
    floats vpop
    ldr r3, [sp]
    str r3, [r9, #EXIT]
.Lreturn:
    restore
.Lrefuse:
    str lr, [r9, #TRAP_ADDRESS]
    movs r0, #STACK_OVERFLOW
    b .Lreturn
.endm

.macro handler trap, is_last
.if \trap == INTERRUPTED
    movs r0, #0
    str r0, [r9, #INTERRUPT]
.endif
    movs r0, #\trap
.if !\is_last
    b raise_status
.endif
.endm

.macro raise
raise_status:
    str lr, [r9, #TRAP_ADDRESS]
    ldr r1, [r9, #TRACE]
    branch_if eq, r1, 1f
    mov r2, sp
    ldr r3, [r1]
    call r3
1:  b .Lleave
.endm
