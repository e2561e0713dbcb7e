/* Overflows a buffer across the frames of its callers, then crashes or returns. */
#include <string.h>

#define NOINLINE __attribute__((noinline))

static volatile int crash, size = 160;
static void *(*volatile fill)(void *, int, size_t) = memset;

NOINLINE void spill(void)
{
    char buffer[16];

    fill(buffer, 'A', size);
    if (crash)
        *(volatile int *)0 = 0;
}

static inline __attribute__((always_inline)) void inlined(void) { spill(); /* @spill */ }

NOINLINE void middle(void) { inlined(); }

int main(int argc, char **argv)
{
    (void)argv;
    crash = argc > 1;
    middle(); /* @middle */
    return 0;
}
