/* Compares backtrail_capture with glibc's backtrace, then runs it on stacks that
 * have been overwritten at random. Prints "ok", or what went wrong. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backtrail.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(0)))

static void *truth[512];
static int depth;
static jmp_buf escape;
static unsigned seed = 1;
static volatile int sink;

__attribute__((noipa)) static void compare(void)
{
    void *pcs[512];
    int count;
    depth = backtrace(truth, 512);
    errno = EDOM;
    count = backtrail_capture(pcs, 512);
    CHECK(errno == EDOM);
    /* On ARM glibc stops at the first frame that has no table. */
    CHECK(count >= depth && count <= depth + 2 && depth > 300);
    CHECK(memcmp(pcs + 1, truth + 1, (size_t)(depth - 1) * sizeof *pcs) == 0);
    pcs[2] = NULL;
    CHECK(backtrail_capture(pcs, 2) == 2 && pcs[1] == truth[1] && pcs[2] == NULL);
    CHECK(backtrail_capture(pcs, 0) == 0 && backtrail_capture(pcs, -1) == 0 && backtrail_capture(NULL, 5) == 0);
}

static uintptr_t junk(uintptr_t near)
{
    switch (rand_r(&seed) % 4) {
    case 0: return (uintptr_t)rand_r(&seed) * 0x10001001u;
    case 1: return near + (uintptr_t)(rand_r(&seed) % 40000000) - 20000000;
    case 2: return (uintptr_t)truth[rand_r(&seed) % depth] + (uintptr_t)(rand_r(&seed) % 3);
    }
    return 0;
}

__attribute__((noipa)) static void damage(void)
{
    void *pcs[64];
#ifdef __mips__ /* Its frame pointer is below the locals, and the saved gp. */
    uintptr_t *above = (uintptr_t *)__builtin_dwarf_cfa() - 2;
#else
    uintptr_t *above = (uintptr_t *)__builtin_frame_address(0);
#endif
    int i;
    for (i = 0; i < 12; i++)
        above[rand_r(&seed) % 64] = junk((uintptr_t)above);
    sink = backtrail_capture(pcs, 64);
    longjmp(escape, 1);
}

__attribute__((noipa)) static void descend(int levels, void (*last)(void))
{
    volatile char varying[levels % 5 + 1];
    varying[0] = 0;
    if (levels > 0)
        descend(levels - 1, last);
    else
        last();
    sink += varying[0];
}

int main(void)
{
    volatile int round;
    descend(300, compare);
    for (round = 0; round < 5000; round++)
        if (setjmp(escape) == 0)
            descend(30, damage);
    puts("ok");
    return 0;
}
