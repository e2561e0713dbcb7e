/* Linked into a program, this captures its stack at each SIGPROF, as a profiler would. */
#include <signal.h>

#include "backtrail.h"

/* It ends with a null. */
void *captured[64];

__attribute__((noinline)) void sampled(void) { __asm__ volatile("" : : : "memory"); }

#ifdef __x86_64__ /* QEMU 7 misaligns a handler's stack. */
__attribute__((force_align_arg_pointer))
#endif
static void sample(int number) {
    /* With a frame pointer, GCC for RISC-V does not return through code that the program shares. */
    __asm__ volatile("" : : "r"(number), "r"(__builtin_frame_address(0)));
    captured[backtrail_capture(captured, 63)] = 0;
    sampled();
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_handler = sample};
    sigaction(SIGPROF, &action, 0);
    sample(0);
}
