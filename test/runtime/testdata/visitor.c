/* A library that calls back, and with -DPROGRAM the program that prints its stack from there and crashes. */
#ifdef PROGRAM
#include "backtrail.h"

int visit(int (*callback)(void));

__attribute__((noinline)) int callback(void)
{
    void *pcs[16];

    backtrail_print(1);
    /* This, visit, main and the C library's start. */
    return backtrail_capture(pcs, 16) < 4 ? 0 : *(volatile int *)0;
}

int main(int argc, char **argv)
{
    backtrail_install(argv[argc - 1]);
    return visit(callback) + 1;
}
#else
int visit(int (*callback)(void)) { return callback() + 1; }
#endif
