/* Prints the processor time, in nanoseconds, of one backtrail_capture and of one
 * glibc backtrace, at the depth that its first argument gives. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "backtrail.h"

static long repeats;
static volatile int sink;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double cost(int (*capture)(void **, int))
{
    void *pcs[256];
    double start = now();
    for (long i = 0; i < repeats; i++)
        sink = capture(pcs, 256);
    return (now() - start) / (double)repeats;
}

/* They take turns, and each one's best round counts. */
static void measure(void)
{
    double ours = 1e18, theirs = 1e18;
    void *pcs[256];
    if (backtrail_capture(pcs, 256) != backtrace(pcs, 256))
        exit(1);
    for (int round = 0; round < 9; round++) {
        double a = cost(backtrail_capture), b = cost(backtrace);
        ours = a < ours ? a : ours;
        theirs = b < theirs ? b : theirs;
    }
    printf("%.0f %.0f\n", ours, theirs);
}

__attribute__((noipa)) static int descend(int levels)
{
    volatile int locals[16] = {levels};
    int kept = sink;
    if (levels > 0)
        kept += descend(levels - 1);
    else
        measure();
    return kept + locals[0];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    repeats = atol(argv[2]);
    sink = descend(atoi(argv[1]));
    return 0;
}
