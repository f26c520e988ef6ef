/* A Cortex-M starts by reading its stack pointer and its first address from address 0. */
ENTRY(reset)
SECTIONS {
  .vectors 0 : { LONG(0x20004000) KEEP(*(.vectors)) }
  .text : { *(.text .text.* .rodata .rodata.*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
