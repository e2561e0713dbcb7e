#include "chain.h"

extern volatile int total;

__attribute__((noinline)) void sink(int value) { total += value; }

__attribute__((noinline)) void fail(void)
{
    for (;;)
        total = 0;
}

__attribute__((noinline)) int other(const struct point *p) { return middle(p) + middle(p); }
