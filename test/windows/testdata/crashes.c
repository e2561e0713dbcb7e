/* Crashes in the way that its argument names. Each call is marked for the tests. */
#include <windows.h>

#include <assert.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

/* Each caller uses a result, so that no call becomes a jump. */
static volatile int zero, sink;
static int *volatile nowhere;
static int (*volatile no_function)(void);
static const char constant[] = "constant";

static inline __attribute__((always_inline)) void put(int *p, int value)
{
    *(volatile int *)p = value; /* @put */
}

KEEP int null_write(void)
{
    put(nowhere, 7); /* @null_write */
    return sink;
}

KEEP int null_read(void)
{
    return nowhere[4]; /* @null_read */
}

KEEP int write_constant(void)
{
    return *(volatile char *)constant = 'k'; /* @write_constant */
}

KEEP int null_call(void)
{
    return no_function() + 1; /* @null_call */
}

KEEP int divide(void)
{
    return sink / zero; /* @divide */
}

KEEP int illegal(void)
{
    __asm__ volatile("ud2"); /* @illegal */
    return sink;
}

KEEP int breakpoint(void)
{
    __asm__ volatile("int3; nop"); /* @breakpoint */
    return sink;
}

KEEP int cookie(void)
{
    __asm__ volatile("int $0x29; nop" : : "c"(2)); /* @cookie */
    return sink;
}

KEEP int heap(void)
{
    RaiseException(0xc0000374, EXCEPTION_NONCONTINUABLE, 0, NULL); /* @heap */
    return sink;
}

KEEP int recurse(int depth)
{
    volatile char room[200];
    room[depth & 63] = 1;
    return depth < zero ? 0 : recurse(depth + 1) + room[1]; /* @recurse */
}

KEEP int overflow(void)
{
    return recurse(0) + 1; /* @overflow */
}

KEEP int in_library(void)
{
    return (int)strtol((char *)nowhere + 16, NULL, 10) + 1; /* @in_library */
}

static KEEP int compare(const void *a, const void *b)
{
    return *nowhere + (a < b); /* @compare */
}

KEEP int callback(void)
{
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare); /* @callback */
    return numbers[0];
}

KEEP int variable_frame(void)
{
    volatile char *room = alloca(zero + 300);
    room[0] = 1;
    return null_read() + room[0]; /* @variable_frame */
}

KEEP int aligned_frame(void)
{
    _Alignas(64) volatile char room[64];
    room[zero] = 1;
    return null_read() + room[0]; /* @aligned_frame */
}

KEEP int large_frame(void)
{
    volatile char room[20000];
    room[zero] = 1;
    return null_read() + room[0]; /* @large_frame */
}

/* As the Universal C Runtime does, and Wine's does not. */
static void fail_fast(int signal)
{
    (void)signal;
    __asm__ volatile("int $0x29; nop" : : "c"(7)); /* @fail_fast */
}

KEEP int aborts(void)
{
    if (!zero)
        abort(); /* @aborts */
    return sink;
}

KEEP int asserts(void)
{
    assert(zero == 42); /* @asserts */
    return sink;
}

static DWORD WINAPI worker(void *unused)
{
    (void)unused;
    return null_read() + 1; /* @worker */
}

KEEP int thread(void)
{
    return WaitForSingleObject(CreateThread(NULL, 0, worker, NULL, 0, NULL), INFINITE) + 1; /* @thread */
}

/* Its arguments are pushed on x86, and it pops them itself. */
KEEP int __stdcall dispatch(int (*crash)(void), int a, int b, int c, int d, int e)
{
    return crash() + a + b + c + d + e; /* @dispatch */
}

KEEP int choose(const char *name)
{
#define CASE(function) {#function, function}
    static const struct {
        const char *name;
        int (*crash)(void);
    } cases[] = {
        CASE(null_write), CASE(null_read), CASE(write_constant), CASE(null_call), CASE(divide), CASE(illegal),
        CASE(breakpoint), CASE(cookie), CASE(heap), CASE(overflow), CASE(in_library), CASE(callback),
        CASE(variable_frame), CASE(aligned_frame), CASE(large_frame), CASE(aborts), CASE(asserts), CASE(thread),
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(name, cases[i].name) == 0)
            return dispatch(cases[i].crash, zero + 1, zero + 2, zero + 3, zero + 4, zero + 5) + 1; /* @choose */
    return 0;
}

int main(int argc, char **argv)
{
    signal(SIGABRT, fail_fast);
    return choose(argv[argc - 1]) + 1; /* @main */
}
