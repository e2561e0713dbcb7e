/* Ends in the ways that differ most between CPUs: each has its own signal, code or registers. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int zero;
static volatile double seed = 1.25;
static volatile float last;

__attribute__((noinline)) static void scales(double wide, float narrow, volatile int *nowhere) {
    *nowhere = 1;
    seed = wide;
    last = narrow;
}

__attribute__((noinline)) static void keeps(void) {
    double kept = seed * 3;
    errno = ENOTTY;
    getppid();
    scales(seed + 1, seed + 2, (int *)(long)zero);
    seed += kept;
}

static void on_fault(int number) {
    (void)number;
    abort();
}

int main(int count, char **arguments) {
    const char *how = arguments[count - 1];
    if (!strcmp(how, "handler")) signal(SIGSEGV, on_fault);
    if (!strcmp(how, "bus")) return *(volatile char *)mmap(0, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    if (!strcmp(how, "limit")) raise(SIGXFSZ);
    if (!strcmp(how, "user")) raise(SIGUSR1);
    keeps();
    return 0;
}
