@ See shim.rs. Only Thumb-1's instructions are used, so that it suits every core.
    .syntax unified
    .if THUMB
    .thumb
    .else
    .arm
    .endif
    .text

    .macro dump place
    ldr r0, =\place
    stmia r0!, {r4-r7}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stmia r0!, {r4-r7}
    .if FPU
    vstmia r0!, {d8-d15}
    .endif
    mov r4, lr
    mov r5, sp
    stmia r0!, {r4, r5}
    .endm

    @ It leaves r0 at the return address.
    .macro fill place
    ldr r0, =\place + 16
    ldmia r0!, {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    .if FPU
    vldmia r0!, {d8-d15}
    .endif
    ldr r1, =\place
    ldmia r1!, {r4-r7}
    .endm

    .global through
    .type through, %function
through:
    push {r0, r1}
    dump record
    fill given
    ldr r0, =callee
    ldr r0, [r0]
    mov ip, r0
    pop {r0, r1}
    bl 1f
    push {r0, r1}
    dump record + DUMP
    fill record
    ldr r0, [r0]
    mov lr, r0
    pop {r0, r1}
    bx lr
1:  bx ip

    .global scramble
    .type scramble, %function
scramble:
    ldr r0, =record + 2 * DUMP
    mov r1, sp
    str r1, [r0]
    ldr r0, =given + 128
    .if FPU
    vldmia r0, {d0-d7}
    .endif
    ldmia r0!, {r1-r3}
    mov ip, r0
    bx lr
