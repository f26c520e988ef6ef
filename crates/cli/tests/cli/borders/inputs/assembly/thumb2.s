	.syntax unified
	.equ SMALL, 3
	.cfi_sections .debug_frame
	.section .vectors, "a"
	.word outside, reset, local, handler, plain, .Lnear
	.word reset - ., outside - . + 8

	.section .text.reset, "ax"
	.globl reset
	.type reset, %function
	.thumb_func
reset:
	.fnstart
	.cfi_startproc
	.save {r4-r7, lr}
	push {r4-r7, lr}
	.cfi_adjust_cfa_offset 20
	.cfi_rel_offset lr, 16
	.cfi_offset r4, -20
	.setfp r7, sp, #12
	add r7, sp, #12
	.cfi_def_cfa r7, 8
	.vsave {d8-d9}
	vpush {d8-d9}
	.pad #24
	sub sp, #24
	ldr r0, =outside          @ a comment; with a separator
	ldr r1, =0x12345678 ; ldr r2, =0x12345678
	ldr r3, =42
	ldr r8, =local
	ldr r4, table
	adr r5, table
	movw r6, #:lower16:outside + 8
	movt r6, #:upper16:outside + 8
1:	cbz r0, 2f
	CMP R0, #SMALL
	ITE EQ
	moveq r0, #1
	addne r0, r0, #LARGE
	bne 1b
	beq far
	bl local
	bl outside
	bgt outside
	b .Lnear
2:	tbb [pc, r0]
3:	.byte (1b + 0x100 - 1b) / 0x40, (.Lnear - 3b) / 2
.Lnear:
	b outside
	.ltorg
	.balign 8
table:	.word 1, 2
	.rept 130
	nop
	.endr
far:	.inst.n 0xde01
	.inst.w 0xf7f0a000
	.cfi_endproc
	.fnend
	.size reset, . - reset

	.equ LARGE, 0x1000
count	.req r3
	.thumb_func
local:
	.fnstart
	.save {r4, lr}
	push {r4, lr}
	subs count, #1
	.unreq count
	.p2align 4
plain:	ldr r0, =SMALL + 0x12345
	pop {r4, pc}
	.fnend

	.weak handler
	.thumb_set handler, local

	.text
	.thumb_func
	.globl guarded
guarded:
	.fnstart
	.personality outside
	.save {r0, r4, r6, lr}
	.pad #0x400
	@ Each branch grows only because the next has.
	b 1f
	b 2f
	.space 2044
1:	b 3f
2:	.space 2050
3:	bx lr
	.handlerdata
	.word 0x11223344
	.fnend
	.thumb_func
bare:	.fnstart
	.cantunwind
	bx lr
	.fnend
