@ Takes each kind of exception on QEMU's Versatile board, and checks that it changed nothing.
@ It prints "passed", or else stops silently. DOUBLES is the number of d registers.
    .syntax unified
    .arm
    .equ VIC, 0x10140000
    .equ SELECT_FIQ, 0x0c
    .equ ENABLE, 0x10
    .equ RAISE, 0x18
    .equ CLEAR, 0x1c
    .equ SYSTEM_MODE, 0x1f
    .equ MASKED, 0xc0
    .equ ALIGNMENT_FAULTS, 2
    .equ FLAGS, 0xa0000000

    .section .vectors, "ax"
    .global _start
_start:
    b reset
    ldr pc, =on_undefined
    ldr pc, =on_svc
    ldr pc, =on_prefetch_abort
    ldr pc, =on_data_abort
    b stop
    ldr pc, =on_irq
    ldr pc, =on_fiq
    .ltorg

    @ `event` must add `step` to r0, and the instructions around it must run once each.
    .macro take step, event:vararg
    ldr lr, =pattern
    .if DOUBLES
    vldmia lr, {d0-d15}
    mov r0, #FLAGS
    vmsr fpscr, r0
    .endif
    .if DOUBLES > 16
    vldmia lr, {d16-d31}
    .endif
    ldm lr, {r0-r12}
    msr cpsr_f, #FLAGS
    add r1, r1, #1
    \event
    add r1, r1, #1
    sub r0, r0, #\step
    sub r1, r1, #2
    push {r0-r12, lr}
    bl compare
    .endm

    .macro control_register operation
    mrc p15, 0, r0, c1, c0, 0
    \operation r0, r0, #ALIGNMENT_FAULTS
    mcr p15, 0, r0, c1, c0, 0
    .endm

    .macro vic register, bits
    ldr r0, =VIC
    mov r1, #\bits
    str r1, [r0, #\register]
    .endm

    .text
reset:
    @ The stacks are misaligned and aligned in turn.
    .irp mode, 0x11, 0x12, 0x13, 0x17, 0x1b, SYSTEM_MODE
    msr cpsr_c, #\mode | MASKED
    ldr sp, =0x100000 + \mode * 0x1000 + (\mode + SKEW) % 2 * 4
    .endr
    .if DOUBLES
    mov r0, #0xf00000
    mcr p15, 0, r0, c1, c0, 2
    mov r0, #1 << 30
    vmsr fpexc, r0
    .endif

    @ The breakpoint comes first, since any handler removes it.
    take 4, patched: bkpt #0
    take 0, udf #0
    take 0, svc #1
    control_register orr
    take 4, ldr r2, [r0], #4
    vic ENABLE, 3
    vic SELECT_FIQ, 2
    .irp line, 1, 2
    vic RAISE, \line
    take 0, msr cpsr_c, #SYSTEM_MODE
    msr cpsr_c, #SYSTEM_MODE | MASKED
    .endr

    @ Nothing is taken while the compiler's code has interrupts masked, and all of it afterwards.
    msr cpsr_c, #SYSTEM_MODE
    ldr r0, =VIC + RAISE
    ldr r1, =raise_while_masked
    blx r1
    ldr r1, =taken
    ldr r1, [r1]
    cmp r0, #6
    cmpeq r1, #7
    bne stop
    mov r0, #4
    ldr r1, =passed
    svc 0x123456
stop:
    mov r0, #0x18
    ldr r1, =0x20026
    svc 0x123456

@ Pops what `take` pushed.
compare:
    mrs r0, cpsr
    and r0, r0, #0xf0000000
    cmp r0, #FLAGS
    bne stop
    ldr r1, =pattern
    ldr r0, [sp, #52]
    cmp r0, r1
    bne stop
    .macro same words
    ldr r1, =pattern
    mov r3, #\words
1:  pop {r0}
    ldr r2, [r1], #4
    cmp r0, r2
    bne stop
    subs r3, r3, #1
    bne 1b
    .endm
    same 13
    add sp, sp, #4
    .if DOUBLES
    vmrs r0, fpscr
    cmp r0, #FLAGS
    bne stop
    vpush {d0-d15}
    same 32
    .endif
    .if DOUBLES > 16
    vpush {d16-d31}
    same 32
    .endif
    bx lr

@ Removes the cause of any exception, and overwrites all that a function may.
    .global mend
    .type mend, %function
mend:
    tst sp, #7
    bne stop
    vic CLEAR, 3
    control_register bic
    ldr r0, =patched
    ldr r1, replacement
    str r1, [r0]
    ldr r0, =_start
    .if DOUBLES
    vldmia r0, {d0-d7}
    vmsr fpscr, r1
    .endif
    .if DOUBLES > 16
    vldmia r0, {d16-d31}
    .endif
    ldm r0, {r0-r3, r12}
    bx lr
replacement:
    add r0, r0, #4

    .data
    .balign 8
@ r0 is an odd address in `zeros`, from which r2 gets the value that it had.
pattern:
    .word zeros + 1, 0x1111, 0
    .rept 29
    .word .
    .endr
zeros:
    .word 0, 0
    .global taken
taken:
    .word 0
passed:
    .asciz "passed"
