/* Leaves frames by longjmp, then makes the calls that are easiest to misplace. */
#include <setjmp.h>
#include <stdlib.h>

#ifndef ATTRIBUTE
#define ATTRIBUTE __attribute__((noinline))
#endif

static jmp_buf back;
volatile int sink;

ATTRIBUTE static void leaf(void) { sink++; }
ATTRIBUTE static void leap(void) { if (!sink || sink) longjmp(back, 1); }
ATTRIBUTE static void fall(void) { leap(); sink++; }
ATTRIBUTE static void trip(void) { leap(); sink--; }
__attribute__((noinline)) static void drop(void) { leap(); sink ^= 1; }

__attribute__((noinline)) static void large(void)
{
    volatile char room[3000];

    room[0] = 1;
    leaf();
    sink += room[0];
}

__attribute__((noinline)) int wide(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l)
{
    return sink = a + b + c + d + e + f + g + h + i + j + k + l;
}

__attribute__((noinline)) static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

__attribute__((noinline)) static void dive(int depth)
{
    if (depth == 2 && setjmp(back))
        return;
    if (depth == 0)
        longjmp(back, 1);
    if (depth > 0)
        dive(depth - 1);
    sink++;
}

__attribute__((noinline)) static void stretch(int size)
{
    volatile char *room = __builtin_alloca(size);

    room[0] = 1;
    leaf();
    if (!setjmp(back))
        fall();
    leaf();
}

void (*volatile table[])(void) = {fall, trip, large};

int main(void)
{
    static int i, pair[] = {2, 1};

    for (i = 0; i < 2; i++) {
        if (!setjmp(back))
            fall();
    }
    large();
    if (!setjmp(back))
        fall();
    wide(sink, sink, sink, sink, sink, sink, sink, sink, sink, sink, sink, sink);
    if (!setjmp(back))
        drop();
    qsort(pair, 2, sizeof pair[0], compare);
    for (i = 0; i < 3; i++) {
        if (!setjmp(back))
            table[i]();
    }
    dive(3);
    stretch(5000 + !sink);
    stretch(50 + !sink);
    return 0;
}
