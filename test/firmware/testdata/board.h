/* What the test firmware needs of any of QEMU's boards. */
#include <stdint.h>

#define APART __attribute__((noinline))
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define ICSR REGISTER(0xe000ed04)
#define PEND_TICK (1u << 26)
#define PEND_SV (1u << 28)

#ifdef __cplusplus
extern "C" {
#endif
void SVC_Handler(void), PendSV_Handler(void), SysTick_Handler(void), HardFault_Handler(void);
void start_task(void (*task)(void), void *top), backtrail_putc(char c), power_off(void);
#ifdef __cplusplus
}
#endif
