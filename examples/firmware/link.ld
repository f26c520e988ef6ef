/* Both boards have at least this much memory. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 256K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
}

ENTRY(reset)
__stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > FLASH
  .text : { *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH
  .ramfunc : ALIGN(4) { __data_start = .; *(.ramfunc); . = ALIGN(4); } > RAM AT > FLASH
  .data : ALIGN(4) { *(.data .data.*); . = ALIGN(4); __data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss .bss.*); . = ALIGN(4); __bss_end = .; } > RAM
  __data_load = LOADADDR(.ramfunc);
}
