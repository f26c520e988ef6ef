/* A board with TrustZone starts in its secure memory, which is at an offset. */
MEMORY {
  FLASH : ORIGIN = SECURE_OFFSET, LENGTH = 256K
  RAM : ORIGIN = SECURE_OFFSET + 0x20000000, LENGTH = 16K
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > FLASH
  .data : { data_start = .; *(.data .data.*) data_end = .; } > RAM AT > FLASH
  .bss (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) bss_end = .; } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }
}
data_image = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
