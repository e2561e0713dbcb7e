#include <stdlib.h>

static volatile int total;

static inline __attribute__((always_inline)) void poke(volatile char *bytes, int at)
{
    bytes[at] = 1; /* @poke */
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        poke(malloc(2), argc); /* @main */
    for (int i = 0; i < 30000000; i++) total += total / 3 + i; /* @spin */
    return 0;
}
