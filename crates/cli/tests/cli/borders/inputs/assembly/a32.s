	.syntax unified
	.section .vectors, "ax"
	.arm
	.globl vectors
vectors:
	b reset
	ldr pc, 1f
	bleq outside
	b .
1:	.word outside
	.type reset, %function
reset:	mrs r0, cpsr
	msr cpsr_c, #0xd2
	ldr sp, =outside + 0x100
	ldr r1, =0xff000000
	adr r2, 1b
	mrc p15, 0, r0, c1, c0, 0
	stmfd sp!, {r0-r3, lr}
	bl in_thumb
	blx in_thumb
	.balign 32
	subs pc, lr, #4
	.thumb
	.thumb_func
in_thumb:
	adds r0, #1
	bl reset
	bx lr
	.arm
	.fpu vfpv3-d16
	vadd.f64 d0, d1, d2
	.inst 0xe7f000f0
