/* Firmware that fails in the way that the word at RAM + 0x3000 selects. */
#include "board.h"

enum { READ, WRITE_IN_INTERRUPT, NULL_CALL, UNDEFINED, DIVIDE, IN_TASK, INTERRUPTED_TASK, BAD_PROCESS_STACK, BAD_MAIN_STACK, SMASH, RECURSION, STACK_LIMIT };

extern const uint32_t stack_top;
static uint64_t task_stack[128];
static void (*volatile callback)(void);
static volatile int sink;
volatile float level;

APART int read_device(volatile int *device)
{
    return *device + 1; /* @read */
}

APART int litter(int n)
{
    sink = n > 0 ? litter(n - 1) : read_device(&sink);
    return sink + 1;
}

APART int sample(int channel)
{
    volatile int stale[32];
    stale[0] = read_device((int *)0x70000000 + channel); /* @sample */
    return stale[0];
}

APART void store(volatile int *device)
{
    *device = 1; /* @write */
}

void PendSV_Handler(void)
{
    store((int *)0x70000010); /* @handler */
    sink++;
}

void SVC_Handler(void) {}
void SysTick_Handler(void) {}

APART void idle(void)
{
    level = level + 1;
    ICSR = PEND_SV; for (;;) continue; /* @idle */
}

APART void copy(volatile uint32_t *to, int words)
{
    while (words-- > 0)
        *to++ = 0x41414141;
}

APART int smash(int words)
{
    volatile uint32_t buffer[2];
    copy(buffer, words);
    return sample(1) + (int)buffer[0]; /* @smash */
}

APART int parse(void)
{
    volatile int room[8];
    room[0] = smash(sink + 4); /* @parse */
    return room[0];
}

APART int recurse(int n)
{
    sink = n > 0 ? recurse(n - 1) : sample(3); /* @recurse */
    return sink;
}

static void task(void)
{
    if (stack_top == INTERRUPTED_TASK)
        idle(); /* @task_idle */
    sink = sample(2); /* @task */
}

APART void fail(uint32_t how)
{
    if (how == READ)
        sink = sample(2); /* @fail_read */
    if (how == WRITE_IN_INTERRUPT)
        idle(); /* @fail_idle */
    if (how == NULL_CALL)
        callback(); /* @call */
    if (how == UNDEFINED)
        __asm__ volatile("udf 255"); /* @undefined */
    if (how == DIVIDE) {
        REGISTER(0xe000ed14) |= 16;
        sink = (int)how / sink; /* @divide */
    }
    if (how == IN_TASK || how == INTERRUPTED_TASK)
        start_task(task, task_stack + 128);
    if (how == BAD_PROCESS_STACK)
        start_task(task, (void *)0x70001000);
    if (how == BAD_MAIN_STACK)
        __asm__ volatile("mov sp, %0\n push {r0}" : : "l"(0x70001000));
    if (how == SMASH)
        sink = parse(); /* @fail_parse */
    if (how == RECURSION)
        sink = recurse(60); /* @fail_recurse */
#if __ARM_ARCH >= 8
    if (how == STACK_LIMIT) {
        __asm__ volatile("msr msplim, %0" : : "l"((uint32_t)&stack_top - 512));
        sink = recurse(1000);
    }
#endif
    sink = 0;
}

int main(void)
{
    litter(20);
    sink = 0;
    fail(stack_top); /* @main */
    power_off();
    return 0;
}
