/* Dies in the way that its argument names. A comment with an at sign marks each
 * line that a stack must show. */
#define _GNU_SOURCE
#include <alloca.h>
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../../../internal/testbed/testdata/asleep.h"

#ifdef __clang__
#define FUNCTION __attribute__((noinline)) void
#else
#define FUNCTION __attribute__((noipa)) void
#endif
#define INLINE static inline __attribute__((always_inline)) void
/* After a call, keeps it from becoming a jump. */
#define RETURNS_HERE __asm__ volatile("" ::: "memory")
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
/* The heap of a program at a fixed address starts anywhere in the next 32 MiB, or 1 GiB on a 64-bit CPU. */
#define WILD ((uintptr_t)0x210203040)

int *volatile nowhere;
void (*volatile no_function)(void);
volatile int zero, sink, large = 1000;
const int constant = 1;
int variable[16] = {1};

FUNCTION null_write(void) {
    *nowhere = 1; // @null_write
}

FUNCTION null_read(void) {
    sink = nowhere[2]; // @null_read
}

FUNCTION wild_read(void) {
    nowhere = (int *)WILD;
    sink = *nowhere; // @wild_read
}

FUNCTION constant_write(void) {
    nowhere = (int *)&constant;
    *nowhere = 2; // @constant_write
}

FUNCTION past_file(void) {
    nowhere = mmap(0, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
    sink = *nowhere; // @past_file
}

FUNCTION null_call(void) {
    no_function(); // @null_call
    RETURNS_HERE;
}

FUNCTION wild_call(void) {
    no_function = (void (*)(void))WILD;
    no_function(); // @wild_call
    RETURNS_HERE;
}

FUNCTION pong(void);

FUNCTION ping(void) {
    char room[200];
    KEEP(room);
    if (large)
        pong(); // @ping
    KEEP(room);
}

FUNCTION pong(void) {
    ping(); // @pong
    RETURNS_HERE;
}

FUNCTION aborts(void) {
    abort(); // @aborts
}

FUNCTION asserts(void) {
    assert(zero > large); // @asserts
}

FUNCTION frees_twice(void) {
    KEEP(malloc(40));
    nowhere = malloc(40);
    free(nowhere);
    free(nowhere); // @frees_twice
    RETURNS_HERE;
}

FUNCTION divides(void) {
    sink = large / zero; // @divides
}

FUNCTION illegal(void) {
#if defined __i386__ || defined __x86_64__
    __asm__ volatile("ud2"); // @illegal_x86
#elif defined __thumb__
    __asm__ volatile(".inst.n 0xdeff"); // @illegal_thumb
#elif defined __arm__
    __asm__ volatile(".inst 0xe7f000f0"); // @illegal_arm
#elif defined __riscv
    __asm__ volatile(".insn r 0x6b, 0, 0, x0, x0, x0"); // @illegal_riscv
#elif defined __mips__
    __asm__ volatile(".set push; .set mips64; dsra32 $0, $0, 0; .set pop"); // @illegal_mips
#else
    __asm__ volatile("udf #0"); // @illegal_arm64
#endif
    sink = 1;
}

FUNCTION traps(void) {
    raise(SIGTRAP); // @traps
    RETURNS_HERE;
}

FUNCTION in_libc(void) {
    memset(nowhere, 0, large); // @in_libc
    RETURNS_HERE;
}

FUNCTION in_vdso(void) {
    clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)(nowhere + 2)); // @in_vdso
    RETURNS_HERE;
}

int compare(const void *a, const void *b) {
    null_write(); // @compare
    return *(const int *)a - *(const int *)b;
}

FUNCTION in_callback(void) {
    qsort(variable, 16, sizeof *variable, compare); // @in_callback
    RETURNS_HERE;
}

FUNCTION with_alloca(void) {
    char *room = alloca(large);
    KEEP(room);
    null_write(); // @with_alloca
    KEEP(room);
}

FUNCTION faulty_handler(int signal) {
    sink = signal;
    null_write(); // @faulty_handler
    RETURNS_HERE;
}

FUNCTION in_handler(void) {
    signal(SIGUSR1, faulty_handler);
    raise(SIGUSR1); // @in_handler
    RETURNS_HERE;
}

FUNCTION raise_again(int signal, siginfo_t *info, void *context) {
    KEEP(info);
    KEEP(context);
    raise(signal); // @raise_again
    RETURNS_HERE;
}

FUNCTION handled(void) {
    static char stack[1 << 16];
    struct sigaction action = {.sa_sigaction = raise_again, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    sigaction(SIGSEGV, &action, 0);
    null_write(); // @handled
    RETURNS_HERE;
}

void *worker(void *argument) {
    await_main_thread();
    null_write(); // @worker
    return argument;
}

FUNCTION in_thread(void) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(null_write), CASE(null_read), CASE(wild_read), CASE(constant_write), CASE(past_file),
    CASE(null_call), CASE(wild_call), CASE(ping), CASE(aborts), CASE(asserts), CASE(frees_twice),
    CASE(divides), CASE(illegal), CASE(traps), CASE(in_libc), CASE(in_vdso), CASE(in_callback),
    CASE(with_alloca), CASE(in_handler), CASE(handled), CASE(in_thread),
};

INLINE dispatch(unsigned index) {
    cases[index].run(); // @dispatch
    RETURNS_HERE;
}

FUNCTION choose(const char *name) {
    for (unsigned i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, name) == 0)
            dispatch(i); // @choose
}

int main(int argc, char **argv) {
    choose(argv[argc - 1]); // @main
    return 0;
}
