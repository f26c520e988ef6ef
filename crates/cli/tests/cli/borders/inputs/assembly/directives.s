/* What does not depend on the instruction set. */
	.section .rodata.numbers, "a"
	.globl numbers, numbers_end
	.type numbers, %object
numbers:
	.byte 1, -1, 255, 'a', '\n', 0x7f, 017, 0b101
	.short 0x1234, -2
	.long 1 + 2 * 3, (1 + 2) * 3, 1 << 4 | 1, 7 & ~2, 1 | 2 + 4, 6 ^ 3, 17 % 5, -17 / 5
	.long 3 > 2, 3 < 2, 2 == 2, 2 != 2, 1 && 2, 0 || 0, !0, !5, 0x80 >> 3, - - 3
	.quad 0x0123456789abcdef, -1
	.word 7
	.float 1.5, -0.1
	.double 3.25e10
	.ascii "a;b@c//d", "\x41", "\101\t\"\\"
	.asciz "end"
	.string "one", "two"
	.uleb128 624485, 0
	.sleb128 -123456
	.balign 4, 0xee
	.space 3, 0x11
	.zero 2
	.fill 2, 2, 0xbeef
	.p2align 3
	.byte 1
	.p2align 4, 0x22, 2
	.byte later, numbers_end - numbers, 2f - 1f
1:	.skip later
2:	.org numbers + 0xc0, 0x33
	.long outside + 4, numbers + 2, 1b, .
numbers_end:
	.size numbers, . - numbers
	.equ later, 5

	.macro pair first, second=9, rest:vararg
	.byte \first, \second
	.ifnb \rest
	pair \rest
	.endif
	.endm
	.macro entry name:req, value
	.globl item_\name
item_\name\():
	.if \value > 10
	.byte 10
	.exitm
	.elseif \value == 3
	.byte 33
	.else
	.byte \value
	.endif
.Lunique\@:
	.byte 0
	.endm

	.data
	pair 1
	pair 2, 3, 4, 5, 6
	pair second=7, first=8
	pair 1 + 1 4
	entry a, 1
	entry b, 3
	entry c, 12
	.purgem pair
	.set counter, 0
	.rept 3
	.rept 2
	.byte counter
	.set counter, counter + 1
	.endr
	.endr
	.irp value, 5, 6, 7
	.byte \value * 2
	.endr
	.irpc digit, 123
	.byte \digit
	.endr
	.ifdef counter
	.byte 1
	.endif
	.ifndef nothing
	.byte 2
	.endif
	.ifc one,one
	.byte 3
	.endif
	.if 0
	.if 1
	.error "never"
	.else
	nonsense
	.endif
	.endif
width = 3
	.byte width

	.pushsection .table, "aw", %progbits
	.weak fallback
	.hidden fallback
fallback:
	.short 1
	.section .other, "a"
	.byte 2
	.previous
	.short 3
	.popsection
	.byte 4
	.globl second_name, limit
	.set second_name, fallback + 2
	.equiv limit, 0x1234
	.comm shared, 8, 4
	.section .zeros, "aw", %nobits
	.balign 8
room:	.space 24
