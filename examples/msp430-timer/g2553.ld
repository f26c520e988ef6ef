ENTRY(_start)
SECTIONS {
  .bss 0x200 (NOLOAD) : { *(.bss .bss.*) }
  .text 0xc000 : { *(.text .text.* .rodata .rodata.*) }
  .timer 0xfff2 : { KEEP(*(__interrupt_vector_10)) }
  .reset 0xfffe : { KEEP(*(.resetvec)) }
}
