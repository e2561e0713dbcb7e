/* Where sensor.c goes in the board's memory. */
ENTRY(main)
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    .bss 0x20000000 : { *(.bss*) }
}
