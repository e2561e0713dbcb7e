/* Stops at every instruction of a call, by the x86 trap flag, and leaves a core at the one that argv[1] counts to. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int steps;

int leaf(int first, int second)
{
    int sum = first + second;
    return sum;
}

int middle(int outer)
{
    int twice = leaf(outer, 2222);
    return twice;
}

static void stepped(int signal)
{
    if (--steps == 0)
        abort();
}

int main(int argc, char **argv)
{
    steps = atoi(argv[1]);
    signal(SIGTRAP, stepped);
#ifdef __x86_64__
    __asm__ volatile("pushf; orl $0x100, (%rsp); popf");
#else
    __asm__ volatile("pushf; orl $0x100, (%esp); popf");
#endif
    middle(1111);
    for (;;)
        continue;
}
