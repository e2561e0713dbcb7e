/* FLASH and RAM are given with --defsym. Like much firmware, it names no entry. */
SECTIONS {
    . = FLASH;
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.srodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    . = RAM;
    .bss (NOLOAD) : { *(.data*) *(.sdata*) *(.sbss*) *(.bss*) *(COMMON) }
    stack_top = RAM + 0x3000;
    /DISCARD/ : { *(.note*) *(.eh_frame*) }
}
