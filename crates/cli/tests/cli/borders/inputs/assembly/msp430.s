	.equ ONE, 1
	.section .text.start, "ax", @progbits
	.globl start
	.type start, @function
start:	mov #outside + 2, sp   ; a comment
	mov #ONE, r12 { mov #0x5a80, &0x120
1:	clr.b table(r12)
	dec r12
	jnz 1b
	jeq 2f
	call #outside
	jmp $+4
	nop
2:	push #local
local:	add @r12+, 4(r13)
	reti
	.size start, . - start
	.section .rodata
table:	.word start, outside
	.long local
	.byte 3
	.equ UNUSED, 1
