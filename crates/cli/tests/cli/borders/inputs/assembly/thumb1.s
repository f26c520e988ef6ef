	.syntax unified
	.text
	.globl start
	.thumb_func
start:	ldr r0, =outside
	ldr r1, =0x20001000
	adr r2, 1f
0:	ldm r2!, {r3, r4}
	subs r1, #1
	bne 0b
	bl outside
	b 2f
	.align 2
1:	.word start, outside
2:	mrs r0, psp
	mov r8, r0
	.p2align 3
	bx lr
