/* The gate for MSP430. Of each 32-bit word it uses the low half; the other stays zero. */

.macro save
.irp register, r10, r9, r8, r7, r6, r5, r4
    push \register
.endr
.endm

.macro restore
.irp register, r4, r5, r6, r7, r8, r9, r10
    pop \register
.endr
    ret
.endm

.macro gate
    save
    mov r12, r5
    mov STACK_LIMIT(r5), r11
    mov EXIT(r5), r15
    tst r15
    jne 1f
    mov STACK_SIZE(r5), r10
    sub #MARGIN, r10
    jlo .Lrefuse
    mov r1, r11
    sub r10, r11
    jhs 1f
    clr r11
1:  cmp r1, r11
    jhs .Lrefuse
    mov r11, STACK_LIMIT(r5)
    push r15
    mov r1, EXIT(r5)
    call r14
    clr r12
.Lleave:
    mov EXIT(r5), r1
    pop EXIT(r5)
.Lreturn:
    restore
.Lrefuse:
    clr TRAP_ADDRESS(r5)
    mov #STACK_OVERFLOW, r12
    jmp .Lreturn
.endm

.macro handler trap, is_last
.if \trap == INTERRUPTED
    clr INTERRUPT(r5)
.endif
    mov #\trap, r12
.if !\is_last
    jmp raise_status
.endif
.endm

.macro raise
raise_status:
    mov @r1, TRAP_ADDRESS(r5)
    mov TRACE(r5), r13
    tst r13
    jeq .Lleave
    mov r1, r14
    call @r13
    jmp .Lleave
.endm

.macro switch_in
    save
    mov r1, HOST_STACK_POINTER(r13)
    mov STACK_POINTER(r13), r1
    tst r14
    jeq 1f
    br r14
1:  restore
.endm

.macro switch_out
    save
    mov r1, STACK_POINTER(r13)
    mov HOST_STACK_POINTER(r13), r1
    restore
.endm
