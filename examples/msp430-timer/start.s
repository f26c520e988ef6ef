        .text
        .global _start, halt
_start: mov #0x400, sp
        call #main
halt:   jmp halt
        nop

        .section .resetvec, "a"
        .short _start
