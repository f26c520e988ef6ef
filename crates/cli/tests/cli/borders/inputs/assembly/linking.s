	.syntax unified
	.text
	.arch armv6-m
	mov r0, r8
	.cpu cortex-m3
	udiv r0, r1, r2
	.arch armv7e-m
	.fpu fpv5-d16
	vadd.f64 d0, d1, d2
	.arch armv8-m.main
	lda r0, [r1]
	.cpu cortex-m4
	.eabi_attribute Tag_ABI_align_preserved, 1
	.thumb_func
raw:	.fnstart
	.personalityindex 1
	.unwind_raw 4, 0xb1, 0x01
	.pad #0x80
	.reloc ., R_ARM_NONE, outside
	bx lr
	.fnend

	.section .text.shared, "axG", %progbits, shared, comdat
	.weak shared
	.type shared, %function
shared:	b.w alias
	.set alias, raw
	.section .rodata.beside, "ao", %progbits, shared
	.word shared, absent, outside(prel31)
	.weakref absent, nowhere
	.section .rodata.str, "aMS", %progbits, 1
	.asciz "merged"
	.section .rodata.kept, "aR"
	.word scratch
	.lcomm scratch, 12
