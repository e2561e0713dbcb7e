/* A program whose later builds differ in small ways. */
#include "backtrail.h"

#define NOINLINE __attribute__((noinline))

volatile int sink;
#ifdef MORE_DATA
volatile int more[64];
#endif

#define OUTER NOINLINE void outer(void) { sink = 1; sink = 2; sink = 3; sink = 4; sink = 5; sink = 6; inner(); sink++; }

void inner(void);

#ifdef REORDERED
OUTER
#endif

NOINLINE void inner(void)
{
#ifdef LONGER
    sink = 7;
#endif
    backtrail_print(1);
    sink++;
}

#ifndef REORDERED
OUTER
#endif

int main(void)
{
    outer();
    return 0;
}
