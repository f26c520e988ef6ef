; See shim.rs.
    .text

    .macro dump place
    .irp n, 4, 5, 6, 7, 8, 9, 10
    mov r\n, &\place+2*\n-8
    .endr
    mov r1, &\place+16
    .endm

    .macro fill place
    .irp n, 4, 5, 6, 7, 8, 9, 10
    mov &\place+2*\n-8, r\n
    .endr
    .endm

    .global through
through:
    pop &record+14
    dump record
    fill given
    call &callee
    dump record+DUMP
    fill record
    mov #0x5a5a, r11
    br &record+14

    .global scramble
scramble:
    mov r1, &record+2*DUMP
    .irp n, 11, 12, 13, 14, 15
    mov #0xa5a5, r\n
    .endr
    ret

; GCC's code widens bytes and returns through these.
    .global __mspabi_srai_8
__mspabi_srai_8:
    swpb r12
    sxt r12
    ret

    .global __mspabi_srli_8
__mspabi_srli_8:
    swpb r12
    mov.b r12, r12
    ret

    .macro epilogue count, register
    .global __mspabi_func_epilog_\count
__mspabi_func_epilog_\count:
    pop \register
    .endm
    epilogue 7, r4
    epilogue 6, r5
    epilogue 5, r6
    epilogue 4, r7
    epilogue 3, r8
    epilogue 2, r9
    epilogue 1, r10
    ret
