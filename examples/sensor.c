/* Firmware for QEMU's mps2-an385, a Cortex-M3. Its timer interrupt reads a sensor that is not there. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

void backtrail_putc(char c)
{
    while (REGISTER(0x40004004) & 1) {}
    REGISTER(0x40004000) = c;
}

static int read_sensor(int channel)
{
    return REGISTER(0x70000000 + 4 * channel);
}

void SysTick_Handler(void)
{
    read_sensor(2);
}

int main(void)
{
    REGISTER(0x40004008) = 1;       /* Turn the UART on. */
    REGISTER(0xe000ed04) = 1 << 26; /* Ask for the interrupt. */
    for (;;) {}
}

/* After its dump the handler resets the board, which ends QEMU. */
#define BACKTRAIL_AFTER_FAULT REGISTER(0xe000ed0c) = 0x05fa0004
#include "backtrail_fault.c"

__attribute__((section(".vectors"))) const void *const vectors[16] = {
    (void *)0x20004000, main, [3] = HardFault_Handler, [15] = SysTick_Handler,
};
