/* Linked into a program, this captures its stack at each SIGPROF, as a profiler would. */
#include <signal.h>

#include "backtrail.h"

/* It ends with a null. */
void *captured[64];

__attribute__((noinline)) void sampled(void) { __asm__ volatile("" : : : "memory"); }

static void sample(int number) {
    (void)number;
    captured[backtrail_capture(captured, 63)] = 0;
    sampled();
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_handler = sample};
    sigaction(SIGPROF, &action, 0);
    sample(0);
}
