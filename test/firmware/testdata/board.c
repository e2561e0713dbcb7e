/* Start-up code, and a console by semihosting. */
#include "board.h"

extern char stack_top[];
int main(void);

#ifdef __riscv
__attribute__((naked, section(".vectors"))) void _start(void) { __asm__("la sp, stack_top\n call main\n 1: j 1b"); }
#else
static void semihost(uint32_t operation, const void *argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void backtrail_putc(char c) { semihost(3, &c); }

void power_off(void) { semihost(0x18, (void *)0x20026); }

void Reset_Handler(void)
{
#ifdef __ARM_FP
    REGISTER(0xe000ed88) |= 15 << 20;
    __asm__ volatile("dsb\n isb");
#endif
    main();
    for (;;)
        continue;
}

void task_exit(void)
{
    for (;;)
        continue;
}

/* Like a scheduler, it gives a task the process stack, and a function to return to. */
__attribute__((naked)) void start_task(void (*task)(void), void *top)
{
    __asm__(".syntax unified\n msr psp, r1\n ldr r2, =task_exit\n mov lr, r2\n movs r1, #2\n msr control, r1\n isb\n bx r0\n .ltorg");
}

__attribute__((weak)) void HardFault_Handler(void) { power_off(); }

__attribute__((section(".vectors"), used)) void (*const vectors[16])(void) = {
    (void (*)(void))stack_top, Reset_Handler, [3] = HardFault_Handler, [11] = SVC_Handler, [14] = PendSV_Handler, SysTick_Handler,
};
#endif
